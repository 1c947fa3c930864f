"""Has `df.write` and `spark.read` at a path on a disk see each write whole or not at all."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from ..volumes import local_path
from . import fs_paths, spark_delta, spark_locations
from .spark_choices import by_name, choices, chose, is_dynamic, refuse_delta_options, set_up
from .spark_folders import StagedFolder
from .spark_staging import STREAM_LOG
from .spark_warehouse import Warehouse

#: The formats that have a method of their own.
FORMATS = ("csv", "json", "orc", "parquet", "text", "xml")


def read(warehouse: Warehouse, call: partial, /, *arguments: Any, **options: Any) -> Any:
    reader, given = call.args[0], by_name(call, arguments, options)
    paths = given.get("path") or given.get("paths") or arguments or choices(reader).get("path")
    named = [
        each for each in (paths if isinstance(paths, (list, tuple)) else [paths]) if isinstance(each, str)
    ]
    format = _format(call, given)
    folders = [folder for path in named if (folder := _folder(warehouse, path, format))]
    with warehouse.catalog.folders.reading(folders):
        if not any(spark_delta.applies(folder, format) for folder in folders):
            if folders and paths is choices(reader).get("path"):
                reader._jreader.option("path", str(folders[0]))
            return call(*arguments, **options)
        if len(named) > 1:
            raise ValueError("A Delta table is loaded from one path. Load each, and use unionByName.")
        reader.options(**{name: given[name] for name in given.keys() - {"path", "format", "schema"}})
        refuse_delta_options(reader)
        return spark_delta.load(reader._spark, folders[0])


def write(warehouse: Warehouse, call: partial, /, *arguments: Any, **options: Any) -> None:
    writer, given = call.args[0], by_name(call, arguments, options)
    path, format = given.pop("path", None) or choices(writer).get("path"), _format(call, given)
    has_files = format in (None, "delta", "avro", *FORMATS)
    if not (has_files and isinstance(path, str) and (folder := _folder(warehouse, path, format))):
        return call(*arguments, **options)
    given.pop("format", None)
    known = {name: value for name, value in given.items() if value is not None}
    set_up(writer, format, known.pop("mode", None), known.pop("partitionBy", None), **known)
    refuse_delta_options(writer)
    with warehouse.catalog.folders.writing(folder) as target:
        if chose(writer, "mode", "append") and (folder / STREAM_LOG).exists():
            raise ValueError(f"Only its stream can add rows to {folder}. Write to another path.")
        if spark_delta.applies(folder, format):
            spark_delta.save(writer, target)
        else:
            _save_files(writer, target)
    # Spark would go on using the rows that `cache()` has kept.
    writer._spark._jsparkSession.catalog().refreshByPath(str(folder))
    return None


def _save_files(writer: Any, target: StagedFolder) -> None:
    def save(folder: Path) -> None:
        if "path" in choices(writer):
            writer._jwrite.option("path", str(folder)).save()
        else:
            writer._jwrite.save(str(folder))

    if not target.folder.exists():
        target.replace(save)
    elif not chose(writer, "mode", "append", "overwrite"):
        save(target.folder)  # Spark refuses it, or does nothing
    elif chose(writer, "mode", "overwrite") and not (
        is_dynamic(writer) and choices(writer).get("partitionby")
    ):
        target.replace(save)
    elif spark_delta.is_table(target.folder):
        raise ValueError(f'{target.folder} was saved as Delta. Change it with format("delta") too.')
    elif chose(writer, "mode", "append"):
        target.append(save)
    else:
        target.replace_partitions(save)


def _format(call: partial, given: dict[str, Any]) -> str | None:
    if (method := call.func.__name__) in FORMATS:
        return method
    return (given.get("format") or choices(call.args[0]).get("format", "")).lower() or None


def _folder(warehouse: Warehouse, path: str, format: str | None) -> Path | None:
    """None for a path that is not on a disk."""
    in_dbfs = Path(local_path(f"dbfs:{path}"))
    if not fs_paths.is_url(path) and spark_delta.applies(in_dbfs, format):
        # Notebooks start such a table afresh with `dbutils.fs.rm`, which must find the same folder.
        path = fs_paths.on_disk(path)
    elif path.startswith(("/Volumes/", "dbfs:", "file:")):
        path = local_path(path)
    elif ":/" in path or not path or not warehouse.working_folder:
        return None
    else:
        path = spark_locations.local(path)
    return Path(os.path.realpath(os.path.join(warehouse.working_folder or "/", path)))
