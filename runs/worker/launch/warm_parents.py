"""The worker's side of the warm parents and their supervisors."""

import json
import math
import os
import select
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

from runs.runtime import main
from runs.runtime.process import messages
from runs.worker.launch.lease_clock import LeaseClock
from runs.worker.launch.process_limits import TASK_OPEN_FILES
from runs.worker.launch.task_settings import TaskSettings

#: Idle processes cost memory. Spare supervisors go first, then the parent, except for the default one.
_SPARE_SUPERVISOR_SECONDS = 10
_IDLE_PARENT_SECONDS = 600
_PARENT_CHECK_MILLISECONDS = 50
#: Tasks count as coming one at a time once no two have overlapped for this long.
_ALONE_SECONDS = 0.1


@dataclass(frozen=True)
class ParentKind:
    """What a warm parent is started with: an interpreter, and the runners and libraries that it imports."""

    python: str
    runners: tuple[str, ...]
    imports: tuple[str, ...] = ()


class SupervisorHandle:
    """The socket to one supervisor. Once it is closed, the supervisor kills its task and exits."""

    def __init__(self, parent: "WarmParent", connection: socket.socket, sent: socket.socket) -> None:
        self.parent = parent
        self.connection = connection
        #: The other end, until the parent has it. macOS may shut down a socket that is closed on its way.
        self._sent: socket.socket | None = sent
        self.idle_since = monotonic()

    def take_process(self) -> tuple[socket.socket, int]:
        """The channel and output of the process that the supervisor has forked in advance."""
        self._await_receipt()
        ready, fds, *_ = socket.recv_fds(self.connection, messages.READY.size, 2)
        if len(fds) != 2:
            raise ConnectionError("the warm parent ended")
        [self.pid] = messages.READY.unpack(ready)
        for fd in fds:
            os.set_inheritable(fd, False)
        channel = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, fds[0])
        return channel, fds[1]

    def _await_receipt(self) -> None:
        if not self._sent:
            return
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        # While the other end is open here, the socket does not show that the parent has died.
        while not poller.poll(_PARENT_CHECK_MILLISECONDS) and self.parent.alive:
            pass
        self._sent.close()
        self._sent = None
        self.connection.recv(len(messages.RECEIVED))

    def close(self) -> None:
        self.connection.close()
        if self._sent:
            self._sent.close()

    def begin(self, seconds: float, memory_bytes: int) -> None:
        if memory_bytes:
            self.connection.sendall(messages.MESSAGE.pack(messages.MEMORY_LIMIT, memory_bytes))
        is_alone = monotonic() - self.parent.shared_at > _ALONE_SECONDS
        begin = messages.BEGIN_ALONE if is_alone else messages.BEGIN
        self.connection.sendall(messages.MESSAGE.pack(begin, seconds))

    def stop(self, at_once: bool) -> None:
        with suppress(OSError):
            self.connection.sendall(
                messages.MESSAGE.pack(messages.STOP, 0 if at_once else messages.GRACE_SECONDS)
            )

    def read_exit(self) -> tuple[bytes, int, int, float] | None:
        """See `messages.EXIT`. None if the supervisor itself has gone."""
        with suppress(ConnectionError):
            if message := self.connection.recv(messages.EXIT.size):
                return messages.EXIT.unpack(message)
        return None


class WarmParent:
    def __init__(
        self, kind: ParentKind, settings: TaskSettings, heartbeat_fd: int, lease_seconds: float
    ) -> None:
        self.idle: list[SupervisorHandle] = []
        self.busy: set[SupervisorHandle] = set()
        #: When a task last began beside another.
        self.shared_at = -math.inf
        self._socket, theirs = socket.socketpair()
        path = os.pathsep.join([str(Path(kind.python).parent), settings.variables.get("PATH", os.defpath)])
        arguments = [
            "process.parent",
            str(theirs.fileno()),
            str(heartbeat_fd),
            str(lease_seconds),
            str(TASK_OPEN_FILES),
            " ".join(kind.imports),
            *kind.runners,
        ]
        with theirs:
            # In a session of its own, it outlives a signal to the worker's group, and can clean up.
            self._process = subprocess.Popen(
                [kind.python, "-P", main.__file__, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), heartbeat_fd),
                env=settings.variables | {"PATH": path},
                cwd="/",
                start_new_session=True,
                **settings.identity,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def verdict(self) -> dict[str, Any] | None:
        """What a parent with imports says of them, in `runs.runtime.warm.preload`. None until it does."""
        try:
            verdict: dict[str, Any] = json.loads(self._socket.recv(1 << 16, socket.MSG_DONTWAIT))
        except BlockingIOError:
            return None
        except (OSError, ValueError):
            return {"refused": "its warm parent ended"}
        return verdict

    def kill(self) -> None:
        """Only for a parent that has no supervisor."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._socket.close()
        self._process.wait()

    def new_supervisor(self) -> SupervisorHandle:
        ours, theirs = socket.socketpair()
        self._process.send_signal(signal.SIGCONT)
        # If the parent has just died, the supervisor's socket is found closed on first use.
        with suppress(ConnectionError):
            socket.send_fds(self._socket, [b"k"], [theirs.fileno()])
        return SupervisorHandle(self, ours, theirs)

    def close(self) -> None:
        """Kills the tasks. The socket of a busy supervisor is closed by the thread that reads it."""
        for supervisor in self.busy:
            with suppress(OSError):
                supervisor.connection.shutdown(socket.SHUT_WR)
        while self.idle:
            self.idle.pop().close()
        self._socket.close()
        self._process.send_signal(signal.SIGCONT)

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(messages.GRACE_SECONDS)


class ParentPool:
    def __init__(self, settings: TaskSettings, lease_seconds: float | None, default: ParentKind) -> None:
        self.closed = False
        self._settings = settings
        self.lease = LeaseClock(lease_seconds)
        self._default = default
        self._lock = threading.Lock()
        self._current: dict[ParentKind, WarmParent] = {}
        self._retired: list[WarmParent] = []

    def borrow(self, kind: ParentKind) -> SupervisorHandle:
        with self._lock:
            if self.closed:
                raise ConnectionError("the worker is stopping")
            parent = self._living(kind)
            if not parent:
                # No task waits for a parent to import libraries.
                kind = replace(kind, imports=())
                parent = self._current[kind] = self._living(kind) or self.start(kind)
            supervisor = parent.idle.pop() if parent.idle else parent.new_supervisor()
            if parent.busy:
                parent.shared_at = monotonic()
            parent.busy.add(supervisor)
            return supervisor

    def _living(self, kind: ParentKind) -> WarmParent | None:
        if kind in self._current and not self._current[kind].alive:
            self._retired.append(self._current.pop(kind))
        return self._current.get(kind)

    def start(self, kind: ParentKind) -> WarmParent:
        return WarmParent(kind, self._settings, self.lease.fileno(), self.lease.seconds)

    def adopt(self, kind: ParentKind, parent: WarmParent) -> None:
        """Takes over a parent that has done its imports. It goes like any other, once it is idle."""
        with self._lock:
            parent.idle.append(parent.new_supervisor())
            self._current[kind] = parent

    def has(self, kind: ParentKind) -> bool:
        with self._lock:
            return self._living(kind) is not None

    def is_busy(self, kind: ParentKind) -> bool:
        with self._lock:
            return kind in self._current and bool(self._current[kind].busy)

    def retire(self, kind: ParentKind) -> None:
        """The parent gets no more tasks, and goes once those that it has have ended."""
        with self._lock:
            if kind in self._current:
                self._retired.append(self._current.pop(kind))

    def give_back(self, supervisor: SupervisorHandle, *, reusable: bool) -> None:
        with self._lock:
            supervisor.parent.busy.remove(supervisor)
            if reusable and not self.closed:
                supervisor.idle_since = monotonic()
                supervisor.parent.idle.append(supervisor)
            else:
                supervisor.close()

    def heartbeat(self, at: float | None = None) -> None:
        self.lease.heartbeat(monotonic() if at is None else at)
        with self._lock:
            if not self.closed:
                self._retire_idle(monotonic())

    def _retire_idle(self, now: float) -> None:
        for kind, parent in list(self._current.items()):
            while len(parent.idle) > 1 and now - parent.idle[0].idle_since > _SPARE_SUPERVISOR_SECONDS:
                parent.idle.pop(0).close()
            unused = all(now - supervisor.idle_since > _IDLE_PARENT_SECONDS for supervisor in parent.idle)
            if unused and not parent.busy and kind != self._default:
                self._retired.append(self._current.pop(kind))
        for parent in [parent for parent in self._retired if not parent.busy]:
            parent.close()
            if not parent.alive:
                self._retired.remove(parent)

    def close(self) -> None:
        with self._lock:
            self.closed = True
            parents = [*self._current.values(), *self._retired]
            for parent in parents:
                parent.close()
            self.lease.close()
        for parent in parents:
            parent.wait()
