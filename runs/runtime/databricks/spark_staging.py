"""Writes a table under another name, and then commits it, so that it is the old one or the new one, whole."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import spark_not_null, spark_rewrites
from .spark_catalog import Layout, SharedCatalog
from .spark_commits import STAGED, Move
from .spark_text import quoted

#: Is given the name to write to.
Write = Callable[[str], Any]
#: If a table's folder has this, Spark reads only the files that it lists.
STREAM_LOG = "_spark_metadata"
OWN_LOCATION = (
    "Without Delta, a write to a table with a location of its own could be left half done. "
    "Leave the location out, or write to the path with df.write.save."
)


class StagedTable:
    """The caller holds the table's lock for writing."""

    def __init__(self, catalog: SharedCatalog, session: Any, schema: str, name: str) -> None:
        catalog.load()
        self._catalog, self._java = catalog, session._jsparkSession
        self._schema, self._name, self.key = schema, name, f"{schema}.{name}"
        self._home = catalog.schema_folder(schema)
        self.exists = catalog.has_table(self.key)
        self.folder = catalog.managed_folder(self.key)
        self.can_be_replaced = self._home is not None and not catalog.is_view(self.key)

    @property
    def layout(self) -> Layout:
        return self._catalog.layout(self.key)

    @property
    def not_null(self) -> spark_not_null.Columns:
        return self._catalog.not_null(self.key)

    def replace(self, create: Write) -> Any:
        """Makes the table anew. `create` may read the old one."""
        folder = self.folder or self._free_folder()
        with self._staged() as staged:
            result = create(quoted(self._schema, staged.name))
            self._prepare(staged)
            definition = self._catalog.moved_definition(f"{self._schema}.{staged.name}", self.key, folder)
            self._commit([*self._setting_aside(), (staged, folder), self._defining(definition)])
        return result

    def change(self, write: Write, keeps_rows: bool = True, new_columns: Sequence[str] = ()) -> Any:
        """`write` gets a copy. Files keep their paths, so a stream that reads them sees only new ones.

        Returns NotImplemented for a view or a missing table, which Spark refuses in its own words.
        """
        if not self.exists or self._catalog.is_view(self.key):
            return NotImplemented
        if not self.folder:
            raise NotImplementedError(OWN_LOCATION)
        if (self.folder / STREAM_LOG).exists():
            raise ValueError(f"Without Delta, only its stream can change {self.key}. Write to another table.")
        self._refresh()
        with self._staged() as staged:
            copy, copy_key = quoted(self._schema, staged.name), f"{self._schema}.{staged.name}"
            self._java.sql(self._catalog.statement_for_copy(self.key, copy_key))
            if new_columns:
                self._java.sql(f"ALTER TABLE {copy} ADD COLUMNS ({', '.join(new_columns)})")
            if keeps_rows and self.folder.exists():
                shutil.copytree(self.folder, staged, copy_function=_link, dirs_exist_ok=True)
            result = write(copy)
            self._prepare(staged)
            moves = [*self._setting_aside(), (staged, self.folder)]
            if new_columns:
                moves.append(self._defining(self._catalog.moved_definition(copy_key, self.key, self.folder)))
            self._commit(moves)
        return result

    def drop(self) -> None:
        self._commit([(self._catalog.file(self.key), None), *self._setting_aside()])
        self._clear_leftovers()

    def rename(self, new: "StagedTable") -> None:
        assert self.folder
        folder = new._free_folder()
        definition = new._defining(self._catalog.moved_definition(self.key, new.key, folder))
        self._commit([(self.folder, folder), definition, (self._catalog.file(self.key), None)], new._name)

    @contextmanager
    def _staged(self) -> Iterator[Path]:
        self._clear_leftovers()
        staged = self._spare_folder()
        try:
            yield staged
        finally:
            self._catalog.unlist(f"{self._schema}.{staged.name}")
            self._clear_leftovers()

    def _prepare(self, staged: Path) -> None:
        """All of a table's new rows pass here before their commit, but for a stream's."""
        if columns := self._catalog.not_null(f"{self._schema}.{staged.name}"):
            spark_not_null.require(self._java.table(quoted(self._schema, staged.name)), columns, self.key)
        spark_rewrites.mark(self.folder, staged)

    def _commit(self, moves: list[Move], *others: str) -> None:
        self._catalog.commits.commit({self._name, *others}, moves)
        self._catalog.load()
        self._refresh()

    def _refresh(self) -> None:
        """Spark would go on using the rows that `cache()` has kept, and a MERGE would write those back."""
        if self.folder:
            self._java.catalog().refreshByPath(str(self.folder))

    def _defining(self, definition: str) -> Move:
        return self._catalog.commits.draft(definition), self._catalog.file(self.key)

    def _setting_aside(self) -> list[Move]:
        return [(self.folder, self._spare_folder())] if self.folder and self.folder.exists() else []

    def _spare_folder(self) -> Path:
        """A new name each time, as the Java of a killed task may write on for a moment."""
        assert self._home
        return self._home / f"{STAGED}{uuid.uuid4().hex[:8]}_{self._name}"

    def _free_folder(self) -> Path:
        assert self._home
        folder = self._home / self._name
        if folder.exists():
            if any(folder.iterdir()):
                raise FileExistsError(f"{self.key} cannot be made, as there are other files in {folder}.")
            folder.rmdir()
        return folder

    def _clear_leftovers(self) -> None:
        assert self._home
        # An interrupted commit still needs its folders.
        self._catalog.commits.finish({self._name})
        for folder in self._home.glob(f"{STAGED}{'?' * 8}_{self._name}"):
            shutil.rmtree(folder, ignore_errors=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # some file systems have no links
        shutil.copy2(source, target)
