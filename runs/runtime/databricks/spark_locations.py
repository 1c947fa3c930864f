"""What a path means to Spark, which must find the files that `dbutils.fs` does."""

import os
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any
from weakref import WeakSet

from ..volumes import local_path
from . import fs_paths
from .spark_text import FLAGS, blanked, literal, strings, without_comments

_PATH_OPTIONS = ("path", "paths", "checkpointlocation")
_DEFINITION = re.compile(r"\s*(CREATE|REPLACE|ALTER)\b", FLAGS)
_BEFORE_LOCATION = re.compile(r"""(\bLOCATION|\bOPTIONS\s*\([^)]*\bpath['"`]?\s*=?)\s*\Z""", FLAGS)
_FILES_AS_TABLE = re.compile(r"\b(?:avro|binaryFile|csv|json|orc|parquet|text|xml)\.`([^`]+)`", FLAGS)

#: The SparkContexts in which a path without a scheme can be in DBFS. Any other is as its author set it up.
with_dbfs: WeakSet[Any] = WeakSet()


def local(path: Any) -> Any:
    """Returns anything that is not a path in DBFS or in a volume as it is."""
    if isinstance(path, list):
        return [local(each) for each in path]
    return local_path(mapped) if isinstance(path, str) and (mapped := _in_storage(path)) else path


def with_local_paths(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(self: Any, /, *arguments: Any, **options: Any) -> Any:
        options |= {name: local(options[name]) for name in options if name.lower() in _PATH_OPTIONS}
        return method(self, *map(local, arguments), **options)

    return call


def with_local_option(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def option(self: Any, key: str, value: Any) -> Any:
        return method(self, key, local(value) if key.lower() in _PATH_OPTIONS else value)

    return option


def in_sql(sql: str) -> str:
    """Spark takes a table whose folder it does not find for an empty one."""
    for string in reversed(strings(sql) if _DEFINITION.match(blanked(sql)) else []):
        before, path = sql[: string.start()], string[0][1:-1]
        is_location = path.startswith(("/", "dbfs:")) and _BEFORE_LOCATION.search(without_comments(before))
        if is_location and (mapped := _in_storage(path)):
            # The path is already escaped, and the folder that it is mapped to is not.
            root = literal(local_path("/Volumes"))[1:-1]
            sql = f"{before}{string[0][0]}{local_path(mapped, root)}{sql[string.end() - 1 :]}"
    code = blanked(sql)
    for files in reversed(list(_FILES_AS_TABLE.finditer(sql))):
        if code[files.start()] == files[0][0]:  # else it is in a string or a comment
            sql = sql[: files.start(1)] + local(files[1]).replace("`", "``") + sql[files.end(1) :]
    return sql


def _in_storage(path: str) -> str | None:
    """The path in a form that `local_path` maps, if it is in DBFS or in a volume."""
    import pyspark

    if path.startswith(("/Volumes/", "dbfs:")):
        return path
    # In a user's tests, a session can outlast `fake_dbutils` and its DBFS.
    if not (with_dbfs and "HEADRACE_VOLUMES_ROOT" in os.environ and path.startswith("/")):
        return None
    has_dbfs = pyspark.SparkContext._active_spark_context in with_dbfs
    return f"dbfs:{path}" if has_dbfs and _is_in_dbfs(path) else None


def _is_in_dbfs(path: str) -> bool:
    """It is where more of it exists. A path that is new to both is in DBFS, as on Databricks."""
    if path == "/" or fs_paths.is_real_path(path):
        return False
    for place in map(str, (Path(path), *Path(path).parents)):
        if place in fs_paths.USUAL_IN_DBFS:
            break
        is_on_disk, is_in_dbfs = os.path.lexists(place), os.path.lexists(local_path(f"dbfs:{place}"))
        if is_on_disk and is_in_dbfs:
            raise ValueError(
                f"Both DBFS and the worker's disk have {place}. Write dbfs:{path} or file:{path}."
            )
        if is_on_disk or is_in_dbfs:
            return is_in_dbfs
    return True
