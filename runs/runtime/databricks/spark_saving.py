"""Saves a DataFrame in one of the tables that tasks share: `saveAsTable`, `insertInto` and `writeTo`."""

from functools import partial
from typing import Any

from . import spark_columns, spark_not_null
from .spark_choices import (
    choices,
    chose,
    is_dynamic,
    merges_schema,
    options_of,
    refuse_checks,
    refuse_delta_options,
    set_up,
)
from .spark_staging import OWN_LOCATION, StagedTable
from .spark_text import literal, parts, quoted
from .spark_warehouse import Warehouse

#: The mode that each method of `writeTo` stands for, and whether its table must exist.
WRITE_TO = {
    "create": ("error", False),
    "createOrReplace": ("overwrite", False),
    "replace": ("overwrite", True),
    "append": ("append", True),
}
#: Spark keeps a write's options with the table that it makes, where they would rule every later write.
_FOR_ONE_WRITE = {"partitionoverwritemode", "overwriteschema"}
_PARTITIONS = (
    "To replace partitions, set spark.sql.sources.partitionOverwriteMode to dynamic, and use insertInto."
)


def insert_into(
    warehouse: Warehouse, call: partial, /, tableName: str, overwrite: bool | None = None
) -> None:
    writer = call.args[0]
    session = writer._spark
    refuse_delta_options(writer)
    if is_dynamic(writer) != is_dynamic(session.range(0).write):
        raise ValueError(
            f"Without Delta, insertInto ignores the option partitionOverwriteMode. {_PARTITIONS}"
        )

    def write(target: str) -> None:
        call(target, overwrite)

    name = warehouse.names.table(session, tableName)
    warehouse.write_rows(session, name, lambda table: table.change(write), lambda: write(name))


def save_as_table(
    warehouse: Warehouse,
    call: partial,
    /,
    name: str,
    format: str | None = None,
    mode: str | None = None,
    partitionBy: Any = None,
    **options: Any,
) -> None:
    _save(warehouse, set_up(call.args[0], format, mode, partitionBy, **options), name)


def write_to(warehouse: Warehouse, call: partial, /) -> None:
    given, (mode, must_exist) = call.args[0], WRITE_TO[call.func.__name__]
    chosen, frame = choices(given), given._df
    partitions = [_column_name(each, frame) for each in chosen.get("partitionby", ())]
    options = options_of(given) | {name: chosen[name] for name in chosen.keys() & {"path"}}
    # A table is replaced whole, whatever the session says of partitions.
    options |= {"partitionoverwritemode": "static", "overwriteschema": "true"}
    writer = set_up(frame.write, chosen.get("using"), mode, partitions or None, **options)
    refuse_checks(" ".join(properties := chosen.get("properties", {})))
    choices(writer)["properties"] = properties
    _save(warehouse, writer, chosen["table"], must_exist)


def write_to_part(warehouse: Warehouse, call: partial, /, *arguments: Any, **options: Any) -> None:
    raise NotImplementedError(
        f"Tables are Parquet here, and writeTo's {call.func.__name__} needs Delta. {_PARTITIONS} "
        "To replace other rows, use MERGE."
    )


def _save(warehouse: Warehouse, writer: Any, name: str, must_exist: bool = False) -> None:
    session, chosen = writer._spark, choices(writer)
    refuse_delta_options(writer)
    if "path" in chosen:
        raise NotImplementedError(OWN_LOCATION)
    if chose(writer, "format", "delta"):
        writer._jwrite.format("parquet")
    name = warehouse.qualified(session, warehouse.names.table(session, name, creates=not must_exist))

    def create(staged: str, not_null: spark_not_null.Columns) -> None:
        writer._jwrite.saveAsTable(staged)
        spark_not_null.keep(session, staged, not_null)
        if passing := chosen.keys() & _FOR_ONE_WRITE:
            warehouse.catalog.remove_options(".".join(parts(staged)), passing)
        for key, value in chosen.get("properties", {}).items():
            session._jsparkSession.sql(
                f"ALTER TABLE {staged} SET TBLPROPERTIES ({literal(key)} = {literal(value)})"
            )

    def stage(table: StagedTable) -> Any:
        if must_exist and not table.exists:
            session._jsparkSession.table(name)  # raises Spark's own error
        if table.exists and chose(writer, "mode", "append"):
            return _append(writer, table)
        if not table.can_be_replaced or (table.exists and not chose(writer, "mode", "overwrite")):
            return NotImplemented
        if table.exists and not table.folder:
            raise NotImplementedError(OWN_LOCATION)
        if table.exists and is_dynamic(writer) and table.layout.partitions:
            raise ValueError(
                f"Without Delta, saveAsTable would replace all of {table.key}, not a part of it. "
                + _PARTITIONS
            )
        if not (table.exists and _keeps_definition(writer)):
            return table.replace(partial(create, not_null=[]))
        kept = spark_columns.kept_partitions(writer._df, table.layout.partitions)
        if kept and "partitionby" not in chosen:
            writer.partitionBy(kept)
        return table.replace(partial(create, not_null=table.not_null))

    warehouse.write_rows(session, name, stage, lambda: writer._jwrite.saveAsTable(name))


def _keeps_definition(writer: Any) -> bool:
    """As in Delta, an overwrite keeps partition columns and NOT NULL unless it is told otherwise."""
    return chose(writer, "format", "delta", "") and not chose(writer, "overwriteschema", "true")


def _append(writer: Any, table: StagedTable) -> Any:
    if not table.folder:
        return table.change(writer._jwrite.saveAsTable)
    layout = table.layout
    schema = writer._spark.table(quoted(*table.key.split("."))).schema
    spark_columns.require_partitions(choices(writer).get("partitionby"), layout.partitions, table.key)
    frame, added = spark_columns.fitted(writer._df, schema, table.key, merges_schema(writer))
    if added or len(frame.columns) != len(writer._df.columns):
        writer = frame.write.mode("append").options(**options_of(writer))
    # Spark wants an append to repeat the table's layout, where Delta does not.
    if layout.partitions:
        writer.partitionBy(layout.partitions)
    if layout.clustering:
        writer.clusterBy(layout.clustering)
    java = writer._jwrite.format(layout.format)
    fields = [frame._jdf.schema().apply(field.name) for field in added]
    columns = [f"{quoted(field.name())} {field.dataType().asNullable().sql()}" for field in fields]
    return table.change(java.saveAsTable, new_columns=columns)


def _column_name(column: Any, frame: Any) -> str:
    name = column if isinstance(column, str) else column._jc.toString()
    if name.lower() not in map(str.lower, frame.columns):
        raise NotImplementedError(
            f"Tables are partitioned by their columns here, and {name} is none. Add it with withColumn."
        )
    return name
