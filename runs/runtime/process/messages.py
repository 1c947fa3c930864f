"""The messages between a worker and a supervisor. Each has a fixed size, and holds a kind and a number."""

from struct import Struct

MESSAGE = Struct("cd")
#: The one longer message: why a task ended, its exit code, its peak memory in bytes and its CPU seconds.
EXIT = Struct("ciqd")
#: The heartbeat file holds two monotonic times: when tasks are to be killed, and when suspended.
LEASE = Struct("dd")

GRACE_SECONDS = 5

# From the worker. The numbers are the seconds that the task may take, and the seconds from TERM to KILL.
BEGIN = b"b"
#: In place of BEGIN while tasks come one at a time. A core is then free for the next process to rehearse.
BEGIN_ALONE = b"l"
STOP = b"s"
#: Sent just before BEGIN for a task that has a limit, with its bytes.
MEMORY_LIMIT = b"m"

#: From the warm parent, first on each supervisor's socket: it now has its own descriptor for that socket.
RECEIVED = b"r"
#: From the supervisor: its process id, with the next process's channel and output attached.
READY = Struct("i")

# From the supervisor, with the exit code: why the process ended.
EXITED = b"x"
STOPPED = b"k"
TIMED_OUT = b"t"
ABANDONED = b"a"
PAST_MEMORY_LIMIT = b"p"
OOM_KILLED = b"o"
