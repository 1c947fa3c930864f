"""Chooses how one of the tables that tasks share is written."""

import re
from collections.abc import Callable
from typing import Any

from .spark_catalog import SharedCatalog
from .spark_commits import ANY_TABLE
from .spark_names import Names
from .spark_staging import StagedTable
from .spark_text import NAME, parts, quoted


class Warehouse:
    def __init__(self, session: Any, folder: str) -> None:
        self.catalog = SharedCatalog(session, folder)
        self.names = Names(self.catalog)
        is_on_disk = session._jsc.hadoopConfiguration().get("fs.defaultFS", "file:").startswith("file:")
        #: Where Spark's relative paths start. None if paths without a scheme are not on a disk.
        self.working_folder: str | None = session._jvm.System.getProperty("user.dir") if is_on_disk else None

    def write_rows(
        self, session: Any, name: str, stage: Callable[[StagedTable], Any], plain: Callable[[], Any]
    ) -> Any:
        """As `write`, but refuses a target that could not be staged."""
        place = self.locate(session, name)
        if not place or ("." not in name and _has_temporary_view(session, place[1])):
            raise ValueError(
                f"{name or 'The target'} is not a saved table's name, so a write to it could be left "
                "half done. Spell out schema.table, in letters, digits and underscores."
            )
        return self.write(session, name, stage, plain)

    def write(
        self, session: Any, name: str, stage: Callable[[StagedTable], Any], plain: Callable[[], Any]
    ) -> Any:
        """`stage` returns NotImplemented to leave it to Spark, which then must write no rows."""
        place = self.locate(session, name)
        if not place:
            return self.write_any(plain)
        with self.catalog.commits.writing(place[1]):
            is_temporary = "." not in name and _has_temporary_view(session, place[1])
            result = NotImplemented if is_temporary else stage(StagedTable(self.catalog, session, *place))
            if result is not NotImplemented:
                return result
            with self.catalog.changing(place[1]):
                return plain()

    def write_any(self, write: Callable[[], Any]) -> Any:
        """For a write whose tables are not known beforehand."""
        with self.catalog.commits.writing(ANY_TABLE), self.catalog.changing(ANY_TABLE):
            return write()

    def qualified(self, session: Any, name: str) -> str:
        """With its schema, so that it means the table even if a temporary view has the same name."""
        return quoted(*place) if (place := self.locate(session, name)) else name

    def locate(self, session: Any, name: str) -> tuple[str, str] | None:
        """The schema and the table, if the name tells them."""
        named = parts(name) if re.fullmatch(NAME, name) else []
        if len(named) == 1:
            named.insert(0, session.catalog.currentDatabase())
        if len(named) != 2 or not re.fullmatch(r"\w+", "".join(named), re.ASCII) or named[1] == "identifier":
            return None
        return named[0], named[1]


def _has_temporary_view(session: Any, name: str) -> bool:
    return session._jsparkSession.sessionState().catalog().getRawTempView(name).isDefined()
