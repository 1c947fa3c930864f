"""Writes files beside the folder that they are for, and then commits them, so that it gets all or none."""

import os
import re
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from .spark_commits import STAGED, Commits, Move

#: Folders share this many locks, so that reading a long list of files does not open a lock for each.
_LOCKS = 128
#: The end of a path that picks a part of a folder's data: partitions, patterns and Spark's own files.
_PART = re.compile(r"(/[^/]*[=*?\[{].*|/part-[^/]*)$")


class Folders:
    """Its commits are apart from those of tables, which must not depend on access to any other folder."""

    def __init__(self, warehouse: Path) -> None:
        self._commits = Commits(warehouse / "_folders")

    def reading(self, folders: Iterable[Path]) -> AbstractContextManager[None]:
        return self._commits.reading(set(map(_lock, folders)))

    @contextmanager
    def writing(self, folder: Path) -> Iterator["StagedFolder"]:
        with self._commits.writing(_lock(folder)):
            yield StagedFolder(self._commits, folder)


class StagedFolder:
    """Each `write` is given a folder to make."""

    def __init__(self, commits: Commits, folder: Path) -> None:
        self._commits, self.folder = commits, folder
        # Spark's readers and file triggers skip a name that begins with a dot.
        self._prefix = f".{STAGED}{zlib.crc32(os.fsencode(folder.name)):08x}_"

    def replace(self, write: Callable[[Path], None]) -> None:
        self._commit(write, lambda staged: self._swaps(staged, [Path()]))

    def replace_partitions(self, write: Callable[[Path], None]) -> None:
        def moves(staged: Path) -> list[Move]:
            partitions = {file.parent for file in _files(staged)} - {Path()}
            return self._swaps(staged, partitions) + self._additions(staged, partitions)

        self._commit(write, moves)

    def append(self, write: Callable[[Path], None]) -> None:
        """Moves single files, so that those which another program puts there meanwhile stay."""
        self._commit(write, self._additions)

    def _swaps(self, staged: Path, parts: Iterable[Path]) -> list[Move]:
        aside = self._spare()
        moves: list[Move] = []
        for part in parts:
            if (self.folder / part).exists():
                moves.append((self.folder / part, aside / part))
            moves.append((staged / part, self.folder / part))
        return moves

    def _additions(self, staged: Path, moved: Iterable[Path] = ()) -> list[Move]:
        """`_SUCCESS` comes last, as other programs wait for it."""
        files = sorted(_files(staged), key=lambda file: file.name == "_SUCCESS")
        return [(staged / file, self.folder / file) for file in files if file.parent not in moved]

    def _commit(self, write: Callable[[Path], None], plan: Callable[[Path], list[Move]]) -> None:
        self._require_access()
        self._clear_leftovers()
        staged = self._spare()
        try:
            write(staged)
            moves = plan(staged) if self.folder.exists() else self._swaps(staged, [Path()])
            for _, target in moves:
                _require_folder_for(target or staged)
            self._commits.commit({_lock(self.folder)}, moves)
        finally:
            self._clear_leftovers()

    def _require_access(self) -> None:
        if os.path.ismount(self.folder):
            raise ValueError(
                f"{self.folder} is a mount point, and cannot change at once. Use a folder in it."
            )
        _require_folder_for(self.folder)
        if self.folder.is_dir():
            _require_folder_for(self.folder / "_")

    def _spare(self) -> Path:
        """A new name each time, as the Java of a killed task may write on for a moment."""
        return self.folder.with_name(self._prefix + uuid.uuid4().hex[:8])

    def _clear_leftovers(self) -> None:
        # An interrupted commit still needs its folders.
        self._commits.finish({_lock(self.folder)})
        for each in self.folder.parent.glob(f"{self._prefix}*"):
            shutil.rmtree(each, ignore_errors=True) if each.is_dir() else each.unlink()


def _require_folder_for(path: Path) -> None:
    """A commit that has begun cannot be undone, so it must be able to end."""
    folder = next(each for each in path.parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PermissionError(
            f"{path} cannot be written, as {folder} is no folder that this task may change."
        )


def _files(folder: Path) -> list[Path]:
    return [each.relative_to(folder) for each in folder.rglob("*") if each.is_file()]


def _lock(folder: Path) -> str:
    return str(zlib.crc32(os.fsencode(_PART.sub("", str(folder)))) % _LOCKS)
