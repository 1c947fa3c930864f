"""Sets pyspark up so that code from Databricks finds its Python, its volumes and its tables.

It applies to `spark`, and to a session that the code builds itself.
"""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

from ..output.displays import display
from . import spark_scratch, spark_tables
from .spark_locations import with_local_option, with_local_paths
from .spark_paths import FORMATS

#: A session with one of these keeps its tables where its author says.
_OWN_CATALOG = ("spark.sql.catalog", "spark.sql.warehouse.dir", "spark.sql.extensions")


def adapt(sql: Any) -> None:
    """`sql` is the module `pyspark.sql`, which has just been imported."""
    sql.DataFrame.display = display
    builder = sql.SparkSession.Builder
    builder.getOrCreate = _with_defaults(builder.getOrCreate)
    # The wrappers of tables and folders see a batch's paths as they were written, and the others' as mapped.
    _map_paths(sql.DataFrameReader, "load", *FORMATS)
    _map_paths(sql.DataFrameWriter, "save", *FORMATS)
    spark_tables.adapt(sql)
    _map_paths(sql.Catalog, "createTable")
    for owner in (sql.streaming.DataStreamReader, sql.streaming.DataStreamWriter):
        _map_paths(owner, "load", "start", "toTable", "options", *FORMATS)
        owner.option = with_local_option(owner.option)
    context = getattr(sys.modules["pyspark"], "SparkContext", None)  # Spark Connect's client has none
    _map_paths(context, "textFile", "wholeTextFiles", "binaryFiles")


def _map_paths(owner: Any, *methods: str) -> None:
    for name in methods:
        if hasattr(owner, name):  # older versions of pyspark lack `xml`
            setattr(owner, name, with_local_paths(getattr(owner, name)))


def _with_defaults(get_or_create: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @wraps(get_or_create)
    def create(builder: Any) -> Any:
        from pyspark import SparkContext

        options = builder._options
        is_remote = "spark.remote" in options or "SPARK_REMOTE" in os.environ
        # In a user's tests, pyspark stays adapted after the block of `fake_dbutils` has ended.
        is_in_task = "HEADRACE_VOLUMES_ROOT" in os.environ
        if SparkContext._active_spark_context or is_remote or not is_in_task:
            return get_or_create(builder)
        _choose_python()
        # Spark's web page would listen on every address with no sign-in, and its progress bar garbles a log.
        defaults = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
        is_local = options.get("spark.master", "local").startswith("local")
        keeps_tables = is_local and not any(name.startswith(_OWN_CATALOG) for name in options)
        if is_local:
            defaults |= _local_settings()
        if keeps_tables:
            defaults |= spark_tables.settings()
        # A copy, because older versions of pyspark share the options among all builders.
        builder._options = defaults | options
        try:
            session = get_or_create(builder)
        finally:
            builder._options = options
        if keeps_tables:
            spark_tables.keep(session)
        return session

    return create


def _local_settings() -> dict[str, str]:
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # Java would use /tmp whatever TMPDIR says, and a confined task cannot write there.
        "spark.driver.defaultJavaOptions": f'"-Djava.io.tmpdir={spark_scratch.own_folder()}"',
    }


def _choose_python() -> None:
    """Many job files name the Python of a Databricks cluster, which means the task's own."""
    for name in ("PYSPARK_PYTHON", "PYSPARK_DRIVER_PYTHON"):
        named = os.environ.get(name)
        if not named or (named.startswith("/databricks/") and not os.path.exists(named)):
            os.environ[name] = sys.executable
