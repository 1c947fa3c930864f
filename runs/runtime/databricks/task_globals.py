"""The globals that Databricks gives a task, and the imports by which code asks for them."""

from __future__ import annotations

import builtins
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

from ..output.displays import display, displayHTML
from .dbutils import dbutils

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any


class _Lazy:
    """Stands for a part of Spark, which is started on first use."""

    def __init__(self, find: Callable[[], Any]) -> None:
        self._find = find

    def __getattr__(self, name: str) -> Any:
        # Debuggers and `inspect` probe every global for such names, and must not start a JVM.
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._find(), name)


def _session() -> Any:
    try:
        from pyspark.sql import SparkSession
    except ModuleNotFoundError:
        raise RuntimeError(
            "`spark` needs pyspark, and Java on the worker. Add pyspark to the task's packages."
        ) from None
    return SparkSession._instantiatedSession or SparkSession.builder.getOrCreate()


def _sql_context() -> Any:
    session = _session()
    return import_module("pyspark.sql").SQLContext._get_or_create(session.sparkContext)


def sql(*arguments: Any, **options: Any) -> Any:
    return _session().sql(*arguments, **options)


def table(tableName: str) -> Any:
    return _session().table(tableName)


def udf(*arguments: Any, **options: Any) -> Any:
    _session()
    return import_module("pyspark.sql.functions").udf(*arguments, **options)


GLOBALS = {
    "dbutils": dbutils,
    "display": display,
    "displayHTML": displayHTML,
    "getArgument": dbutils.widgets.getArgument,
    "spark": _Lazy(_session),
    "sc": _Lazy(lambda: _session().sparkContext),
    "sqlContext": _Lazy(_sql_context),
    "sql": sql,
    "table": table,
    "udf": udf,
}


class _DatabricksFinder:
    """Finds `databricks` and `databricks.sdk`, as empty packages if they are not installed.

    `import databricks.sdk.runtime` stops at our entry in `sys.modules`, so it sets neither `databricks.sdk`
    nor `sdk.runtime` as an attribute. These packages import them on first access.
    """

    _NEXT = {"databricks": "sdk", "databricks.sdk": "runtime"}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._NEXT:
            return None
        real = PathFinder.find_spec(name, path)
        spec = ModuleSpec(name, self, loader_state=real and real.loader)  # type: ignore[arg-type]
        spec.submodule_search_locations = real.submodule_search_locations if real else []
        if real and real.has_location:
            spec.origin, spec.has_location = real.origin, True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        def import_next(name: str) -> ModuleType:
            if (module.__name__, name) == ("databricks.sdk", "WorkspaceClient"):
                raise ModuleNotFoundError("WorkspaceClient needs databricks-sdk among the task's packages.")
            if name != self._NEXT[module.__name__]:
                raise AttributeError(f"module '{module.__name__}' has no attribute '{name}'")
            return import_module(f"{module.__name__}.{name}")

        module.__getattr__ = import_next
        if loader := module.__spec__.loader_state:
            loader.exec_module(module)
        if module.__name__ == "databricks.sdk" and "WorkspaceClient" in vars(module):
            from . import workspace_client

            workspace_client.adapt(module.WorkspaceClient)


class _SparkFinder:
    """Adapts pyspark as it is imported, so that a task without it pays nothing."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name in ("pyspark.sql", "delta.tables") else None
        if spec:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                from . import delta_tables, spark

                execute(module)
                (spark if name == "pyspark.sql" else delta_tables).adapt(module)

            spec.loader.exec_module = exec_module
        return spec


class _MissingDeltaFinder:
    """Comes last, to say what to do when no other finder has `delta`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        # Libraries ask `importlib.util.find_spec` whether a package is there, and expect no error.
        if name == "delta" and sys._getframe(2).f_globals["__name__"] != "importlib.util":
            from .delta_tables import INSTEAD

            raise ModuleNotFoundError(f"No module named 'delta'. {INSTEAD}", name=name)


def provide() -> None:
    vars(builtins).update(GLOBALS)
    # `from a.b.c import x` looks no further than this entry, which saves a second of importing the SDK.
    _module("databricks.sdk.runtime", __all__=list(GLOBALS), **GLOBALS)
    _module("pyspark.dbutils", DBUtils=lambda spark=None: dbutils)
    sys.meta_path[:0] = [_DatabricksFinder(), _SparkFinder()]
    sys.meta_path.append(_MissingDeltaFinder())


def _module(name: str, **contents: Any) -> None:
    module = sys.modules[name] = type(sys)(name)
    vars(module).update(contents, __spec__=ModuleSpec(name, None))
