"""A folder for Java's temporary files, such as shuffled rows. Java is killed before it can tidy up."""

import atexit
import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

_PREFIX = "headrace-spark-"


@cache
def own_folder() -> str:
    """It goes when this process ends, or if that is killed, when another asks for its own."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, or another user's
            _remove_unless_locked(other)
    # It is locked before it gets the name by which others find it.
    made = Path(tempfile.mkdtemp())
    fcntl.flock(os.open(made, os.O_RDONLY), fcntl.LOCK_EX)
    folder = made.rename(made.with_name(_PREFIX + made.name))
    atexit.register(_remove_own, folder, os.getpid())
    return str(folder)


def _remove_unless_locked(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder)
    finally:
        os.close(fd)


def _remove_own(folder: Path, pid: int) -> None:
    if os.getpid() == pid:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)
