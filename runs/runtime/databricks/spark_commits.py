"""Changes the files of Spark's tables all at once, as far as any task can tell.

A commit is a list of renames, which is saved before the first of them. If its task is killed,
the next task to use a table does the rest.
"""

import fcntl
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

#: Stands for a table whose name is not known before the statement runs.
ANY_TABLE = "*"

#: Begins the name under which a table or a folder is written before it takes its place.
STAGED = "headrace_staged_"

#: From where to where. A file with no target is deleted.
Move = tuple[Path, Path | None]


class Commits:
    """Tables are named without their schemas. The lock for `writing` comes first, and the others by name."""

    def __init__(self, warehouse: Path) -> None:
        self._locks, self._pending = warehouse / "_locks", warehouse / "_commits"
        for folder in (self._locks, self._pending):
            folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def writing(self, *tables: str) -> Iterator[None]:
        """Keeps other writers out, but no reader."""
        with (
            self._locked(["all"], fcntl.LOCK_EX if ANY_TABLE in tables else fcntl.LOCK_SH),
            self._locked((f"{table}.write" for table in tables if table != ANY_TABLE), fcntl.LOCK_EX),
        ):
            self.finish(None if ANY_TABLE in tables else set(tables))
            yield

    @contextmanager
    def reading(self, tables: set[str]) -> Iterator[None]:
        """The tables are whole, and stay as they are, until the block ends."""
        while True:
            with self._locked((f"{table}.read" for table in tables), fcntl.LOCK_SH):
                if not self._unfinished(tables):
                    yield
                    return
            self.finish(tables)

    def commit(self, tables: set[str], moves: list[Move]) -> None:
        record = self._pending / f"{uuid.uuid4().hex}.{'.'.join(tables)}.json"
        with self._without_readers(tables):
            os.replace(self.draft(json.dumps(moves, default=str)), record)
            _carry_out(record)

    def finish(self, tables: set[str] | None = None) -> None:
        """Completes the commits of tasks that were killed."""
        for record in self._unfinished(tables):
            with self._without_readers(_tables(record)):
                if record.exists():  # or its task was alive, and has done it
                    _carry_out(record)

    def draft(self, text: str) -> Path:
        """A file to be renamed, so that nobody reads half of it."""
        file = self._pending / f"{uuid.uuid4().hex}.draft"
        file.write_text(text)
        return file

    def _unfinished(self, tables: set[str] | None) -> list[Path]:
        return [each for each in self._pending.glob("*.json") if tables is None or tables & _tables(each)]

    def _without_readers(self, tables: set[str]) -> AbstractContextManager[None]:
        return self._locked((f"{table}.read" for table in tables), fcntl.LOCK_EX)

    @contextmanager
    def _locked(self, names: Iterable[str], kind: int) -> Iterator[None]:
        with ExitStack() as held:
            for name in sorted(set(names)):
                fcntl.flock(held.enter_context((self._locks / name).open("a+")), kind)
            yield


def _tables(record: Path) -> set[str]:
    return set(record.stem.split(".")[1:])


def _carry_out(record: Path) -> None:
    """May be repeated: a move is done if its source is gone, or is a folder whose target is there."""
    for source, target in json.loads(record.read_text()):
        if target is None:
            Path(source).unlink(missing_ok=True)
        elif os.path.exists(source) and not (os.path.isdir(source) and os.path.exists(target)):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(source, target)
    record.unlink()
