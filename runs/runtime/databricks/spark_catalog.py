"""Keeps the definitions of Spark's schemas, tables and views in files, which all tasks share.

Spark's own lasting catalog is a database that one process at a time can open. So each session has a catalog
in memory, which is brought up to date before a call that uses it, and whose changes are saved after the call.
"""

import json
import os
import re
import sys
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from . import spark_not_null
from .spark_commits import ANY_TABLE, STAGED, Commits
from .spark_folders import Folders
from .spark_text import literal, quoted

_OWN_FOLDER = re.compile(r"\bLOCATION 'file:(/[^']*)'")
_VIEW = '"CREATE VIEW '
#: With one of these words, a statement can read a table that it does not spell out.
_COMPUTED_NAMES = {"identifier", "execute"}
#: The places of two fields of Spark's CatalogTable, and of one of its storage.
_TYPE, _STORAGE, _OPTIONS = 1, 2, 5


class Layout(NamedTuple):
    format: str
    partitions: list[str]
    clustering: list[str]


class Place(NamedTuple):
    key: str
    name: str
    folder: Path


class SharedCatalog:
    """Its keys are `schema` and `schema.table`."""

    def __init__(self, session: Any, warehouse: str) -> None:
        self._java = session._jsparkSession
        self._types = session._jvm.org.apache.spark.sql.catalyst.catalog.CatalogTableType
        self._memory = self._java.sharedState().externalCatalog()
        self.commits = Commits(Path(warehouse))
        self.folders = Folders(Path(warehouse))
        self._definitions = Path(warehouse, "_catalog")
        self._definitions.mkdir(exist_ok=True)
        self._guard = threading.RLock()
        #: The text of each file that this session has loaded or written.
        self._texts: dict[str, str] = {}
        #: Java's hash of each table as it was then, by which a change is noticed.
        self._hashes: dict[str, int] = {}
        self._unloadable: set[str] = set()
        #: The tables whose definitions this session's threads are changing.
        self._busy: list[str] = []
        #: The words in the definitions of temporary views and functions, which read when they are used.
        self._temporary: set[str] = set()

    @contextmanager
    def reading(self, session: Any, text: str) -> Iterator[None]:
        """Holds off commits to the tables in `text`, as Spark lists their files in such a call."""
        words = _words(text)
        if words & {"temp", "temporary"} and words & {"view", "function"}:
            self._temporary |= words
        self.commits.finish()
        while True:
            tables = self._named(words)
            with self.commits.reading(tables), self.folders.reading(self._own_folders(tables)):
                self.load()
                # Each session remembers a table's files, to which another may have added.
                session._jsparkSession.sessionState().catalog().invalidateAllCachedTables()
                if self._named(words) <= tables:  # or another task has just made one of them
                    yield
                    return

    def _named(self, words: set[str]) -> set[str]:
        stored = [(key.partition(".")[2], text) for key, text in self._stored().items() if "." in key]
        found, more = set[str](), words | self._temporary
        while more:
            found |= more
            views = [json.loads(text)["sql"] for name, text in stored if name in more and _VIEW in text]
            more = _words(" ".join(views)) - found
        return {name for name, _ in stored if name in found or found & _COMPUTED_NAMES}

    def _own_folders(self, tables: set[str]) -> list[Path]:
        """The folders of those that have a location of their own, and so are written by their path."""
        files = [file for name in tables for file in self._definitions.glob(f"*.{name}.json")]
        found = []
        for file in files:
            with suppress(FileNotFoundError):  # another task has just dropped it
                if not (definition := json.loads(file.read_text())).get("managed"):
                    found += _OWN_FOLDER.findall(definition["sql"])
        return [Path(os.path.realpath(folder)) for folder in found]

    @contextmanager
    def changing(self, table: str | None) -> Iterator[None]:
        """Saves what Spark changes in the block. `table` has no schema, and is None for other changes."""
        self.load()
        self._busy.append(table or "")
        try:
            yield
        finally:
            with self._guard:
                self._busy.remove(table or "")
                self._save()

    def file(self, key: str, suffix: str = "json") -> Path:
        return self._definitions / f"{key}.{suffix}"

    def has_schema(self, schema: str) -> bool:
        return schema == "default" or self.file(schema).exists()

    def has_table(self, key: str) -> bool:
        return self.file(key).exists()

    def tables_in(self, schema: str) -> list[str]:
        return [key.partition(".")[2] for key in self._stored() if key.startswith(f"{schema}.")]

    def layout(self, key: str) -> Layout:
        table = self._memory.getTable(*key.split("."))
        columns = table.partitionColumnNames()
        clustering = table.properties().get("clusteringColumns")
        return Layout(
            table.provider().get(),
            [columns.apply(index) for index in range(columns.size())],
            [quoted(*each) for each in json.loads(clustering.get())] if clustering.isDefined() else [],
        )

    def not_null(self, key: str) -> spark_not_null.Columns:
        if not self._memory.tableExists(*key.split(".")):
            return []
        kept = self._memory.getTable(*key.split(".")).properties().get(spark_not_null.PROPERTY)
        return json.loads(kept.get()) if kept.isDefined() else []

    def is_view(self, key: str) -> bool:
        return _VIEW in self._texts.get(key, "")

    def managed_folder(self, key: str) -> Path | None:
        """None for a view, for a table with a location of its own, and for one that is not on a disk."""
        with self._guard:
            if key not in self._texts:
                return None
            table = self._memory.getTable(*key.split("."))
            return _folder(table.location()) if table.tableType().name() == "MANAGED" else None

    def schema_folder(self, schema: str) -> Path | None:
        return _folder(self._memory.getDatabase(schema).locationUri()) if self.has_schema(schema) else None

    def table_at(self, path: Path) -> Place | None:
        """The managed table whose folder has that path. In the warehouse, also one that is gone."""
        self.load()
        homes = {self.schema_folder(schema): schema for schema in _names(self._memory.listDatabases())}
        for folder in (path, *path.parents):
            if folder.parent in homes:
                key = f"{homes[folder.parent]}.{folder.name}"
                if folder.is_relative_to(self._definitions.parent) or self.managed_folder(key) == folder:
                    return Place(key, folder.name, folder)
        return None

    def moved_definition(self, key: str, new_key: str, folder: Path) -> str:
        """The definition that a managed table would have under another name."""
        return json.dumps(_managed(self.statement_for_copy(key, new_key), f"file:{folder}"))

    def statement_for_copy(self, key: str, new_key: str) -> str:
        """Makes an empty table like a managed one. `LIKE` would leave out its comment and its properties."""
        name = ".".join(f"`{part}`" for part in new_key.split("."))
        return re.sub(r"^CREATE TABLE \S+", f"CREATE TABLE {name}", self._create_statement(key))

    def remove_options(self, key: str, names: Container[str]) -> None:
        """Takes them out of a table in this session. `names` are in lower case."""
        with self._guard:
            table = self._memory.getTable(*key.split("."))
            options = table.storage().properties()
            for name in _names(options.keys()):
                if name.lower() in names:
                    options = getattr(options, "$minus")(name)
            storage = _with_field(table.storage(), _OPTIONS, options)
            self._memory.alterTable(_with_field(table, _STORAGE, storage))

    def unlist(self, key: str) -> None:
        """Takes a table out of this session, and leaves its files."""
        schema, _, name = key.partition(".")
        with self._guard:
            if self._memory.tableExists(schema, name):
                if self._memory.getTable(schema, name).tableType().name() == "MANAGED":
                    self._set_type(schema, name, self._types.EXTERNAL())
                self._memory.dropTable(schema, name, True, False)

    def load(self) -> None:
        with self._guard:
            stored = self._stored()
            for key in [key for key in self._texts if stored.get(key) != self._texts[key]]:
                if not self._is_busy(key):
                    self._forget(key)
            waiting = [key for key in stored if key not in self._texts and not self._is_busy(key)]
            errors: dict[str, str] = {}
            # A view can be made only after what it reads.
            while waiting:
                errors = {key: error for key in waiting if (error := self._restore(key, stored[key]))}
                waiting = list(errors) if len(errors) < len(waiting) else []
            for key in errors.keys() - self._unloadable:
                print(f"Spark could not open {key}: {errors[key]}", file=sys.stderr)
            self._unloadable = set(errors)

    def _is_busy(self, key: str) -> bool:
        return "." in key and (key.partition(".")[2] in self._busy or ANY_TABLE in self._busy)

    def _stored(self) -> dict[str, str]:
        """Schemas, tables, and then views from the oldest, since Spark logs each failure to restore one."""
        found = []
        for file in self._definitions.glob("*.json"):
            with suppress(FileNotFoundError):  # another task has just dropped it
                text = file.read_text()
                found.append(("." in file.stem, _VIEW in text, file.stat().st_mtime, file.stem, text))
        return {key: text for *_, key, text in sorted(found)}

    def _restore(self, key: str, text: str) -> str | None:
        """Returns the error, if there is one. One broken view must not keep a task from the other tables."""
        schema, _, name = key.partition(".")
        try:
            definition = json.loads(text)
            if not (name and self._memory.databaseExists(schema) and self._memory.tableExists(schema, name)):
                self._java.sql(definition["sql"])
            if definition.get("managed"):
                self._set_type(schema, name, self._types.MANAGED())
        except Exception as error:
            return str(error).partition("\n")[0]
        self._texts[key] = text
        self._hashes[key] = self._memory.getTable(schema, name).hashCode() if name else 0
        return None

    def _forget(self, key: str) -> None:
        del self._texts[key]
        # Dropping a schema would delete its folder. It stays in `_hashes`, so that it is not saved as new.
        if "." in key:
            del self._hashes[key]
            self.unlist(key)

    def _set_type(self, schema: str, name: str, table_type: Any) -> None:
        self._memory.alterTable(_with_field(self._memory.getTable(schema, name), _TYPE, table_type))

    def _save(self) -> None:
        hashes = {}
        for schema in _names(self._memory.listDatabases()):
            hashes[schema] = 0
            for name in _names(self._memory.listTables(schema)):
                if not name.startswith(STAGED) and not self._is_busy(f"{schema}.{name}"):
                    hashes[f"{schema}.{name}"] = self._memory.getTable(schema, name).hashCode()
        for key in self._hashes.keys() - hashes.keys():
            if not self._is_busy(key):
                for suffix in ("json", "catalog"):
                    self.file(key, suffix).unlink(missing_ok=True)
                self._texts.pop(key, None)
                del self._hashes[key]
        for key, current in hashes.items():
            if key != "default" and self._hashes.get(key) != current:
                self._texts[key], self._hashes[key] = json.dumps(self._definition(key)), current
                os.replace(self.commits.draft(self._texts[key]), self.file(key))

    def _definition(self, key: str) -> dict[str, Any]:
        schema, _, name = key.partition(".")
        if not name:
            location = _location(_url(self._memory.getDatabase(schema).locationUri()))
            return {"sql": f"CREATE SCHEMA IF NOT EXISTS `{schema}` {location}"}
        sql, table = self._create_statement(key), self._memory.getTable(schema, name)
        return (
            _managed(sql, _url(table.location())) if table.tableType().name() == "MANAGED" else {"sql": sql}
        )

    def _create_statement(self, key: str) -> str:
        return self._java.sql("SHOW CREATE TABLE `{}`.`{}`".format(*key.split("."))).first().getString(0)


def _with_field(record: Any, place: int, value: Any) -> Any:
    """Calls Scala's `copy`, whose arguments differ between Spark's versions but for the first few."""
    fields = [record.productElement(index) for index in range(record.productArity())]
    return record.copy(*fields[:place], value, *fields[place + 1 :])


def _managed(sql: str, url: str) -> dict[str, Any]:
    """Spark makes no managed table in a folder that has files, so it is restored as an external one first."""
    return {"sql": f"{sql} {_location(url)}", "managed": True}


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _names(sequence: Any) -> list[str]:
    return sequence.mkString(" ").split()


def _folder(uri: Any) -> Path | None:
    return Path(uri.getPath()) if uri.getScheme() == "file" else None


def _url(uri: Any) -> str:
    return f"{uri.getScheme()}:{uri.getSchemeSpecificPart()}"


def _location(url: str) -> str:
    return f"LOCATION {literal(url)}"
