"""A supervisor watches one task at a time, so any orphan that it adopts belongs to that task.

It enforces the task's timeout, its memory limit and the worker's lease itself, so they hold when the worker
is busy or frozen.
"""

import _signal
import _socket
import os
import select
from struct import pack
from time import monotonic

from . import descendants, memory, messages, metering, suspension

NEVER = float("inf")
_LONGEST_WAIT = 3600
_SUSPENDED_POLL_SECONDS = 0.1


class Supervisor:
    def __init__(self, connection: _socket.socket, heartbeat_fd: int, lease_seconds: float) -> None:
        descendants.adopt_orphans()
        self._connection = connection
        self._heartbeat_fd = heartbeat_fd
        self._lease_seconds = lease_seconds
        self._child_signals = descendants.watch_children()
        self._meter = metering.Meter()
        self._oom_score = memory.OomScore()
        self._pid = 0
        self._status: int | None = None
        #: Whether its last task had no other beside it.
        self.is_alone = False

    def serve(self) -> int:
        """Returns only in a task's process, with the descriptor of its channel."""
        while True:
            their_end, channel = (end.detach() for end in _socket.socketpair())
            their_output, output = os.pipe()
            self._status = None
            self._pid = self._oom_score.fork()
            if not self._pid:
                self._become_task(output, (their_end, their_output, output, self._heartbeat_fd))
                return channel
            try:
                self._supervise(their_end, their_output)
            except (OSError, EOFError):
                self._kill_all()
                os._exit(0)
            # Closing these earlier would give the worker three events for a task's end instead of one.
            os.close(channel)
            os.close(output)

    def _become_task(self, output: int, unwanted: tuple[int, ...]) -> None:
        os.setsid()
        metering.enter_task()
        descendants.unwatch_children(self._child_signals)
        os.dup2(output, 1)
        os.dup2(output, 2)
        for fd in (*unwanted, self._connection.detach()):
            os.close(fd)

    def _supervise(self, channel: int, output: int) -> None:
        attached = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, pack("2i", channel, output))]
        self._connection.sendmsg([messages.READY.pack(os.getpid())], attached)
        deadline = self._await_begin()
        # The worker has them by now. macOS may shut down a socket that is closed while it is on its way.
        os.close(channel)
        os.close(output)
        cause = self._watch(deadline)
        code = self._kill_all()
        self._connection.sendall(self._meter.report(cause, code))

    def _await_begin(self) -> float:
        """Returns the task's deadline. A stop that arrives here was meant for the previous task."""
        memory_limit = 0.0
        while True:
            if self._wait(NEVER):
                kind, number = self._receive()
                if kind == messages.MEMORY_LIMIT:
                    memory_limit = number
                elif kind in (messages.BEGIN, messages.BEGIN_ALONE):
                    self.is_alone = kind == messages.BEGIN_ALONE
                    self._meter.start(memory_limit)
                    return monotonic() + number
            elif not self._reap():
                raise EOFError

    def _watch(self, deadline: float) -> bytes:
        """Returns why the task ends. If it exits just as a stop arrives, the exit counts."""
        while True:
            if cause := self._await_end(min(deadline, self._lease_end(), self._meter.due)):
                return cause
            now = monotonic()
            kill_at, suspend_at = self._lease()
            if now >= kill_at:
                return messages.ABANDONED
            if now >= suspend_at:
                if cause := self._suspend():
                    return cause
                deadline += monotonic() - suspend_at
            elif now >= deadline:
                self._terminate(messages.GRACE_SECONDS)
                return messages.TIMED_OUT
            elif self._meter.is_past_limit():
                return messages.PAST_MEMORY_LIMIT

    def _suspend(self) -> bytes | None:
        """Holds the task until the lease is renewed. Returns why it ends instead, if it does."""
        stopped = suspension.suspend(self._pid)
        while True:
            now = monotonic()
            kill_at, suspend_at = self._lease()
            # A worker that lost its lease sends its stops before it records a new one. So the lease is read
            # first, and a task that has been retried elsewhere never resumes.
            if cause := self._await_end(now if now < suspend_at else now + _SUSPENDED_POLL_SECONDS):
                return cause
            if now >= kill_at:
                return messages.ABANDONED
            if now < suspend_at:
                suspension.resume(stopped)
                return None

    def _await_end(self, until: float) -> bytes | None:
        """Waits once. Returns the cause if the task has exited, or the worker has stopped it."""
        has_message = self._wait(until)
        self._reap()
        if self._status is not None:
            return messages.EXITED
        if has_message:
            self._terminate(self._receive()[1])
            return messages.STOPPED
        return None

    def _terminate(self, grace: float) -> None:
        """Sends TERM, and waits until every process has gone, or the grace period or the lease is over."""
        deadline = monotonic() + grace
        warned: set[int] = set()
        if not descendants.send(-self._pid, 0):
            # The task has only just been forked, and has no process group of its own yet.
            descendants.send(self._pid, _signal.SIGTERM)
        while self._reap() and monotonic() < (until := min(deadline, self._lease_end())):
            for group in {self._pid, *descendants.children().values()} - warned - {os.getpgrp()}:
                descendants.send(-group, _signal.SIGTERM)
                descendants.send(-group, _signal.SIGCONT)
                warned.add(group)
            if self._wait(until):
                deadline = min(deadline, monotonic() + self._receive()[1])

    def _kill_all(self) -> int:
        """Returns the task's exit code."""
        descendants.send(-self._pid, _signal.SIGKILL)
        if self._status is None:
            descendants.send(self._pid, _signal.SIGKILL)
            self._status = os.waitpid(self._pid, 0)[1]
        if self._reap():
            descendants.kill_children()
        return os.waitstatus_to_exitcode(self._status)

    def _reap(self) -> bool:
        """Collects the children that have ended. Returns True if others are left."""
        try:
            while (ended := self._meter.wait())[0]:
                if ended[0] == self._pid:
                    self._status = ended[1]
        except ChildProcessError:
            return False
        return True

    def _wait(self, until: float) -> bool:
        """Waits for a child to change state or for a message from the worker. Returns True for a message."""
        seconds = min(max(until - monotonic(), 0), _LONGEST_WAIT)
        ready = select.select([self._connection.fileno(), self._child_signals[0]], [], [], seconds)[0]
        if self._connection.fileno() in ready:
            # A child's signal that came with the message stays in the pipe, for the next wait.
            return True
        if ready:
            os.read(self._child_signals[0], 4096)
        return False

    def _receive(self) -> tuple[bytes, float]:
        message = self._connection.recv(messages.MESSAGE.size, _socket.MSG_WAITALL)
        if not message:
            raise EOFError
        return messages.MESSAGE.unpack(message)

    def _lease_end(self) -> float:
        return min(self._lease())

    def _lease(self) -> tuple[float, float]:
        """When the task is to be killed, and when suspended."""
        if self._lease_seconds == NEVER:
            return NEVER, NEVER
        return messages.LEASE.unpack(os.pread(self._heartbeat_fd, messages.LEASE.size, 0))
