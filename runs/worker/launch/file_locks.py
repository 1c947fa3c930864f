"""Locks that hold between threads, and between workers that share a home."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def locked(path: Path | str, pause: Callable[[], None] | None = None) -> Iterator[None]:
    """While the lock is held elsewhere, `pause` is called repeatedly. It may raise to stop waiting."""
    with _opened(path) as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if pause else 0))
                break
            except BlockingIOError:
                if pause:
                    pause()
        yield


@contextmanager
def in_use(path: Path | str) -> Iterator[None]:
    """Any number may hold it at once."""
    with _opened(path) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def unless_in_use(path: Path | str, action: Callable[[], None]) -> bool:
    """Does the action while no one can begin to use the path. Returns False if someone already does."""
    with _opened(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        action()
        return True


def _opened(path: Path | str) -> BinaryIO:
    """Unbuffered, which halves the system calls of a lock."""
    return open(path, "ab", buffering=0)
