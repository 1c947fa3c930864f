"""Fails a stream whose table has been rewritten, as Delta does.

Spark takes each new file for new rows, and so would read the rows that a DELETE has kept a second time.
"""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from . import spark_delta, spark_rewrites
from .spark_choices import choices
from .spark_warehouse import Warehouse

_REWRITTEN = (
    "The table {} has had more than appends since this stream began on it. DELETE, UPDATE, MERGE and "
    "overwrites write its rows anew here, so the stream would read them twice, whatever skipChangeCommits, "
    "ignoreChanges or ignoreDeletes say. Call readStream again with a new checkpoint and rebuild the "
    "stream's target, or read the table without a stream."
)


def guarded(warehouse: Warehouse, frame: Any) -> Any:
    """`frame` is from `readStream`. The result fails at the first row of any later rewrite."""
    from pyspark.sql.functions import input_file_name, raise_error, when

    if not (source := _source(warehouse, frame)):
        return frame
    if not (table := warehouse.catalog.table_at(source)):
        if any(map(spark_delta.is_table, (source, *source.parents))):
            raise NotImplementedError(
                f"{source} was saved as Delta, and a stream of its files could read rows twice. "
                "Save it with saveAsTable, and use readStream.table."
            )
        return frame
    with warehouse.catalog.commits.reading({table.name}):
        known = spark_rewrites.marks(table.folder)
    is_later = input_file_name().contains(f"/{spark_rewrites.REWRITTEN}")
    for mark in known:
        is_later &= ~input_file_name().contains(f"/{mark}")
    return frame.where(when(is_later, raise_error(_REWRITTEN.format(table.key))).otherwise(True))


def require_only_appends(warehouse: Warehouse, writer: Any, given: dict[str, Any]) -> None:
    """Since the stream last ran. `given` are the arguments of the call that starts it."""
    folders: dict[Path, list[Path]] = defaultdict(list)
    for file in _files_read(writer._spark, _checkpoint(writer, given)):
        folders[file.parent].append(file)
    for folder, files in folders.items():
        # Files that are no table's, as in a landing folder, may well be cleared away once they are read.
        if not all(map(Path.exists, files)) and (table := warehouse.catalog.table_at(folder)):
            with warehouse.catalog.commits.reading({table.name}):  # an append moves them for a moment
                if not all(map(Path.exists, files)):
                    raise ValueError(_REWRITTEN.format(table.key))


def _source(warehouse: Warehouse, frame: Any) -> Path | None:
    """None for a stream that is not of files on a disk, and for a temporary view of another stream."""
    plan = frame._jdf.queryExecution().analyzed()
    while plan.nodeName() == "SubqueryAlias":
        plan = plan.child()
    if plan.nodeName() != "StreamingRelation" or (path := plan.dataSource().options().get("path")).isEmpty():
        return None
    uri = frame.sparkSession._jvm.org.apache.hadoop.fs.Path(path.get()).toUri()
    if (uri.getScheme() or (warehouse.working_folder and "file")) != "file":
        return None
    return Path(os.path.normpath(os.path.join(warehouse.working_folder or "/", uri.getPath())))


def _checkpoint(writer: Any, given: dict[str, Any]) -> str | None:
    chosen = choices(writer) | {name.lower(): value for name, value in given.items() if value is not None}
    if "checkpointlocation" in chosen:
        return str(chosen["checkpointlocation"])
    root = writer._spark.conf.get("spark.sql.streaming.checkpointLocation", None)
    return f"{root}/{chosen['queryname']}" if root and "queryname" in chosen else None


def _files_read(session: Any, checkpoint: str | None) -> set[Path]:
    entries = [json.loads(line) for line in _source_logs(session, checkpoint)] if checkpoint else []
    urls = (urlparse(entry["path"]) for entry in entries)
    return {Path(unquote(url.path)) for url in urls if url.scheme == "file"}


def _source_logs(session: Any, checkpoint: str) -> Iterator[str]:
    """Their lines that name a file. Java reads them, as a checkpoint may be at a URL."""
    apache = session._jvm.org.apache
    sources = apache.hadoop.fs.Path(checkpoint, "sources")
    system = sources.getFileSystem(session._jsparkSession.sessionState().newHadoopConf())
    for source in system.listStatus(sources) if system.exists(sources) else ():
        logs = {each.getPath().getName(): each.getPath() for each in system.listStatus(source.getPath())}
        batches = [name for name in logs if name.removesuffix(".compact").isdigit()]
        for name in sorted(batches, key=lambda name: -int(name.removesuffix(".compact"))):
            stream = system.open(logs[name])
            try:
                text = apache.commons.io.IOUtils.toString(stream, "UTF-8")
            finally:
                stream.close()
            yield from (line for line in text.split("\n") if line.startswith('{"path":'))
            if name.endswith(".compact"):  # it repeats all that came before
                break
