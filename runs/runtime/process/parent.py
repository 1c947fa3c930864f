"""The warm parent. It forks supervisors on request, and cleans up after one that was killed or stopped."""

import _signal
import _socket
import gc
import os
import resource
import select
import sys

from . import descendants, hiding, messages, rehearsal, supervisor, task


def main(
    worker_fd: str, heartbeat_fd: str, lease_seconds: str, open_files: str, imports: str, *runners: str
) -> None:
    # The worker's thread may block signals, and its descriptors may be too high for `select`.
    _signal.pthread_sigmask(_signal.SIG_SETMASK, ())
    worker = _socket.socket(fileno=os.dup(int(worker_fd)))
    os.close(int(worker_fd))
    hiding.hide_server()
    task.prepare()
    for runner in runners:
        if preload := getattr(task.import_runner(runner), "preload", None):
            preload()
    if imports:
        from ..warm import choice

        choice.preload.load(imports.split(), worker)
    # A child's garbage collector skips frozen objects, so their memory pages stay shared.
    gc.collect()
    gc.freeze()
    # `_serve` and `serve` each return only in a newly forked process.
    connection = _serve(worker)
    above = supervisor.Supervisor(connection, int(heartbeat_fd), float(lease_seconds))
    channel_fd = above.serve()
    # The worker raises this limit for itself, but a program that uses `select` fails past 1,024 files.
    # Supervisors keep the high one, which also bounds the descriptors that all of them have sent unread.
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (int(open_files), resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    if above.is_alone:
        rehearsal.rehearse(channel_fd)
    task.run(channel_fd)


def _serve(worker: _socket.socket) -> _socket.socket:
    descendants.adopt_orphans()
    child_signals = descendants.watch_children()
    supervisors: set[int] = set()
    sources = [child_signals[0], worker.fileno()]
    while supervisors or worker.fileno() in sources:
        if child_signals[0] in select.select(sources, [], [])[0]:
            os.read(child_signals[0], 4096)
            _reap_supervisors(supervisors)
        elif not (attached := worker.recvmsg(1, _socket.CMSG_LEN(4))[1]):
            sources.remove(worker.fileno())
        else:
            connection = _socket.socket(fileno=int.from_bytes(attached[0][2], sys.byteorder))
            try:
                connection.send(messages.RECEIVED)
            except OSError:  # the worker no longer wants this supervisor
                connection.close()
                continue
            if not (pid := os.fork()):
                descendants.unwatch_children(child_signals)
                worker.close()
                return connection
            supervisors.add(pid)
            connection.close()
    os._exit(0)


def _reap_supervisors(supervisors: set[int]) -> None:
    while supervisors:
        pid, status = os.waitpid(-1, os.WNOHANG | os.WUNTRACED)
        if not pid:
            return
        if os.WIFSTOPPED(status):
            os.kill(pid, _signal.SIGCONT)
            continue
        supervisors.discard(pid)
        if status:
            descendants.kill_children(spared=supervisors)
