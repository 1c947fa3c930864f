"""Has pyspark's calls on tables use the catalog that tasks share.

Tables are Parquet, also where the code asks for Delta, which pyspark alone cannot write.
"""

import re
from collections.abc import Callable
from functools import partial, wraps
from typing import Any
from weakref import WeakKeyDictionary

from ..volumes import local_path
from . import spark_locations, spark_not_null, spark_paths, spark_saving, spark_statements, spark_streams
from .spark_choices import by_name, choices, note, refuse_delta_options, set_up_like
from .spark_staging import STREAM_LOG, StagedTable
from .spark_warehouse import Warehouse

_WAREHOUSE = "dbfs:/user/hive/warehouse"
#: What Spark's errors say when code needs Databricks, and what they mean here.
_CAUSES = {
    r"DATA_SOURCE_NOT_FOUND.*: (?i:delta)\b|DIRECT_QUERY.*delta|`delta`\.`\w*:?/": (
        "Delta at a path needs delta-spark in SQL, in a stream and at a URL. Use a table without a location, "
        "or spark.read.load and df.write.save with a path in /Volumes."
    ),
    r"DATA_SOURCE_NOT_FOUND.*: cloudFiles": "Auto Loader needs Databricks. Name the files' own format.",
    r"UNSUPPORTED_FEATURE\.(TIME_TRAVEL|TABLE_OPERATION)": (
        "Tables are Parquet here, and this needs Delta. Use saveAsTable, with overwrite to change columns."
    ),
    r"REQUIRES_SINGLE_PART_NAMESPACE": "There is no Unity Catalog here. Name the table as schema.table.",
}

#: By SparkContext. A session with a catalog of its own has none.
_warehouses: WeakKeyDictionary[Any, Warehouse] = WeakKeyDictionary()


def settings() -> dict[str, str]:
    return {
        "spark.sql.warehouse.dir": local_path(_WAREHOUSE),
        # Partitions are found from the folders, so the catalog need not list them.
        "spark.sql.hive.manageFilesourcePartitions": "false",
        "spark.sql.legacy.createHiveTableByDefault": "false",
    }


def keep(session: Any) -> None:
    warehouse = _warehouses[session.sparkContext] = Warehouse(session, local_path(_WAREHOUSE))
    if warehouse.working_folder:
        spark_locations.with_dbfs.add(session.sparkContext)


def adapt(sql: Any) -> None:
    from pyspark.sql import streaming

    writer, stream_writer = sql.DataFrameWriter, streaming.DataStreamWriter
    for owner, names, around in (
        (sql.SparkSession, ["sql"], _statement),
        (sql.SparkSession, ["table"], _read),
        (sql.DataFrameReader, ["table"], _read),
        (streaming.DataStreamReader, ["table"], _stream_from_table),
        (sql.Catalog, ["tableExists", "getTable", "listColumns", "cacheTable", "refreshTable"], _read),
        (sql.Catalog, ["databaseExists", "getDatabase", "listTables", "setCurrentDatabase"], _read_schema),
        (sql.Catalog, ["listDatabases"], _read_all),
        (sql.Catalog, ["setCurrentCatalog"], _use_catalog),
        (sql.Catalog, ["createTable"], _create_table),
        (stream_writer, ["toTable"], _stream_to_table),
        (sql.DataFrameWriterV2, ["__init__"], _note_table),
        (sql.DataFrameWriterV2, ["using", "option", "options", "tableProperty", "partitionedBy"], _note),
        (sql.DataFrameWriterV2, [*spark_saving.WRITE_TO], spark_saving.write_to),
        (sql.DataFrameWriterV2, ["overwrite", "overwritePartitions"], spark_saving.write_to_part),
        (writer, ["insertInto"], spark_saving.insert_into),
        (writer, ["saveAsTable"], spark_saving.save_as_table),
        (writer, ["mode", "format", "option", "options", "partitionBy"], _note),
        (sql.DataFrameReader, ["format", "option", "options"], _note),
        (streaming.DataStreamReader, ["option", "options"], _note),
        (stream_writer, ["format", "option", "options", "queryName"], _note),
        (stream_writer, ["outputMode", "trigger", "partitionBy", "clusterBy"], _note),
        (writer, ["save", *spark_paths.FORMATS], spark_paths.write),
        (sql.DataFrameReader, ["load", *spark_paths.FORMATS], spark_paths.read),
        (streaming.DataStreamReader, ["load", *spark_paths.FORMATS], _stream_from_path),
        (stream_writer, ["start"], _start_stream),
    ):
        for name in names:
            if hasattr(owner, name):  # older versions of pyspark lack `xml`
                setattr(owner, name, _wrapped(getattr(owner, name), around))


def _wrapped(method: Callable[..., Any], around: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Any, /, *arguments: Any, **options: Any) -> Any:
        from pyspark import SparkContext

        context = SparkContext._active_spark_context
        if context is None or context not in _warehouses:
            return method(self, *arguments, **options)
        try:
            return around(_warehouses[context], partial(method, self), *arguments, **options)
        except Exception as error:
            for pattern, cause in _CAUSES.items():
                if found := re.search(rf".*(?:{pattern}).*", str(error)):
                    raise NotImplementedError(f"{cause} Spark said: {found[0]}") from None
            raise

    return call


def _session(call: partial) -> Any:
    """The session of the reader, writer or catalog that was called, or that session itself."""
    owner = call.args[0]
    return getattr(owner, "_spark", None) or getattr(owner, "_sparkSession", owner)


def _statement(warehouse: Warehouse, call: partial, /, sqlQuery: str, *arguments: Any, **options: Any) -> Any:
    return spark_statements.execute(
        warehouse, _session(call), sqlQuery, lambda text: call(text, *arguments, **options)
    )


def _read(warehouse: Warehouse, call: partial, /, tableName: str, *arguments: Any, **options: Any) -> Any:
    if not isinstance(tableName, str):
        return call(tableName, *arguments, **options)
    refuse_delta_options(call.args[0])
    name = warehouse.names.table(_session(call), tableName)
    with warehouse.catalog.reading(_session(call), name):
        return call(name, *arguments, **options)


def _read_schema(
    warehouse: Warehouse, call: partial, /, dbName: str | None = None, *arguments: Any, **options: Any
) -> Any:
    name = dbName and warehouse.names.schema(_session(call), dbName).strip("`")
    return _read_all(warehouse, call, name, *arguments, **options)


def _read_all(warehouse: Warehouse, call: partial, /, *arguments: Any, **options: Any) -> Any:
    with warehouse.catalog.reading(_session(call), ""):
        return call(*arguments, **options)


def _use_catalog(warehouse: Warehouse, call: partial, /, catalogName: str) -> None:
    warehouse.names.use_catalog(_session(call), catalogName)


def _create_table(
    warehouse: Warehouse, call: partial, /, tableName: str, *arguments: Any, **options: Any
) -> Any:
    def create() -> Any:
        result = call(name, *arguments, **options)
        if schema := by_name(call, (name, *arguments), options).get("schema"):
            spark_not_null.keep(_session(call), name, spark_not_null.in_schema(schema))
        return result

    name = warehouse.names.table(_session(call), tableName, creates=True)
    return warehouse.write(_session(call), name, lambda table: NotImplemented, create)


def _stream_from_table(warehouse: Warehouse, call: partial, /, tableName: str) -> Any:
    return spark_streams.guarded(warehouse, _read(warehouse, call, tableName))


def _stream_from_path(warehouse: Warehouse, call: partial, /, *arguments: Any, **options: Any) -> Any:
    return spark_streams.guarded(warehouse, call(*arguments, **options))


def _start_stream(warehouse: Warehouse, call: partial, /, *arguments: Any, **options: Any) -> Any:
    spark_streams.require_only_appends(warehouse, call.args[0], by_name(call, arguments, options))
    return call(*arguments, **options)


def _stream_to_table(
    warehouse: Warehouse,
    call: partial,
    /,
    tableName: str,
    format: str | None = None,
    *rest: Any,
    **options: Any,
) -> Any:
    writer = call.args[0]

    def check(table: StagedTable) -> Any:
        nonlocal writer
        if table.folder and any(table.folder.rglob("part-*")) and not (table.folder / STREAM_LOG).exists():
            raise ValueError(
                f"Without Delta, a stream would hide the rows that {table.key} has. Use foreachBatch."
            )
        if table.not_null:
            rows = spark_not_null.guarded(writer._df, table.not_null, table.key)
            writer = set_up_like(rows.writeStream, writer)
        return NotImplemented

    name = warehouse.names.table(_session(call), tableName, creates=True)
    if (format or choices(writer).get("format", "")).lower() == "delta":
        format = "parquet"
    spark_streams.require_only_appends(warehouse, writer, by_name(call, (name, format, *rest), options))
    return warehouse.write(
        _session(call), name, check, lambda: call.func(writer, name, format, *rest, **options)
    )


def _note(warehouse: Warehouse, call: partial, /, *arguments: Any, **options: Any) -> Any:
    return note(call, *arguments, **options)


def _note_table(warehouse: Warehouse, call: partial, /, df: Any, table: str) -> None:
    call(df, table)
    choices(call.args[0])["table"] = table
