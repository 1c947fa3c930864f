"""Stands in for Delta at a path, with Parquet files and a file that lists their columns."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from . import spark_columns
from .spark_choices import choices, chose, is_dynamic, merges_schema, options_of
from .spark_folders import StagedFolder
from .spark_text import quoted

_COLUMNS, _REAL_LOG = "_headrace_columns.json", "_delta_log"


def is_table(folder: Path) -> bool:
    return (folder / _COLUMNS).exists() or (folder / _REAL_LOG).exists()


def applies(folder: Path, format: str | None) -> bool:
    """Delta is Databricks' default format."""
    return format == "delta" or (format is None and is_table(folder))


def load(session: Any, folder: Path) -> Any:
    if not (stored := _stored(folder)):
        # Notebooks catch this to learn that a table has yet to be made.
        from pyspark.errors import AnalysisException

        raise AnalysisException(f"[PATH_NOT_FOUND] Path does not exist, or is not a Delta table: {folder}.")
    schema = stored[0]
    # Spark puts the partition columns last.
    return session.read.schema(schema).parquet(str(folder)).select(*map(quoted, schema.names))


def save(writer: Any, target: StagedFolder) -> None:
    name, frame, given = str(target.folder), writer._df, choices(writer).get("partitionby")
    if not (stored := _stored(target.folder)):
        if target.folder.exists() and any(each.name[0] not in "._" for each in target.folder.iterdir()):
            raise ValueError(
                f"{name} has files that were not saved as Delta. Remove them, or use another path."
            )
        return target.append(partial(_write, writer, frame, given or []))
    schema, partitions = stored
    if chose(writer, "mode", "ignore"):
        return None
    if not chose(writer, "mode", "append", "overwrite"):
        from pyspark.errors import AnalysisException

        raise AnalysisException(
            f'[PATH_ALREADY_EXISTS] {name} already exists. Use mode("append") or "overwrite".'
        )
    overwrites, starts_anew = chose(writer, "mode", "overwrite"), chose(writer, "overwriteschema", "true")
    if overwrites and not (is_dynamic(writer) and partitions):
        kept = [] if starts_anew else spark_columns.kept_partitions(frame, partitions)
        return target.replace(partial(_write, writer, frame, given or kept))
    spark_columns.require_partitions(given, partitions, name)
    frame, _ = spark_columns.fitted(frame, schema, name, merges_schema(writer))
    spark_columns.require_types(frame, schema, name)
    commit = target.replace_partitions if overwrites else target.append
    return commit(partial(_write, writer, frame, partitions))


def _write(writer: Any, frame: Any, partitions: list[str], folder: Path) -> None:
    frame.write.options(**options_of(writer)).partitionBy(partitions)._jwrite.parquet(str(folder))
    folder.mkdir(exist_ok=True)
    (folder / _COLUMNS).write_text(json.dumps({"schema": frame.schema.jsonValue(), "partitions": partitions}))


def _stored(folder: Path) -> tuple[Any, list[str]] | None:
    """The table's schema and its partition columns."""
    from pyspark.sql.types import StructType

    if (folder / _REAL_LOG).exists():
        # Its folder also has the files of deleted rows.
        raise NotImplementedError(
            f"{folder} is a real Delta table, which needs delta-spark. Build a session with that, "
            "or use the deltalake package."
        )
    if not (folder / _COLUMNS).exists():
        return None
    stored = json.loads((folder / _COLUMNS).read_text())
    return StructType.fromJson(stored["schema"]), stored["partitions"]
