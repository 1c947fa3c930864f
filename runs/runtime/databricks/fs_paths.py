"""What a path means to `dbutils.fs`.

As on Databricks, one without a scheme is in DBFS. The exceptions are the real paths that Headrace itself
hands to a task: those in the volumes' folder, in the project's, and in one that a file trigger watches.
"""

import os
from functools import cache
from pathlib import Path

from ..channel import worker
from ..volumes import is_inside, local_path
from .dbutils import dbutils

#: Notebooks use these in DBFS, so they stay there even when a job file is run from a real one of that name.
USUAL_IN_DBFS = ("/", "/tmp", "/mnt", "/user", "/FileStore")
#: What Spark leaves in the folder of a write, of a stream's rows, and of a stream's checkpoint.
_SPARKS_MARKS = ("_SUCCESS", "_spark_metadata", "offsets/[0-9]*")


def is_url(path: str) -> bool:
    return "://" in path and not path.startswith(("file:", "dbfs:", "/"))


def on_disk(path: str) -> str:
    if not path:
        raise ValueError("dbutils.fs was given an empty path.")
    if path.startswith(("file:", "dbfs:")):
        local = _normal(local_path(path))
    elif path.partition("/")[0] in (".", ".."):
        # This is how ${workspace.file_path} arrives.
        local = os.path.abspath(path)
        if not any(is_inside(local, folder) for folder in _project()):
            raise ValueError(
                f"'{path}' leads out of the project. For the worker's own disk, write file:{local}."
            )
    elif path.startswith("/") and is_real_path(path):
        local = _normal(path)
    else:
        local = _normal(local_path(f"dbfs:{path}"))
    if local in _storage_roots():
        os.makedirs(local, exist_ok=True)
    return local


def refuse_sparks_folder(path: str) -> None:
    """A notebook that clears a folder to start afresh must not go on with Spark's old rows or checkpoint."""
    if not path.startswith("/") or path.rstrip("/") in USUAL_IN_DBFS or is_real_path(path):
        return
    if any(any(Path(path).glob("*/" * depth + mark)) for depth in range(3) for mark in _SPARKS_MARKS):
        raise ValueError(
            f"Spark has written to {path} on the worker's disk, and dbutils.fs means another place by "
            f"that path. To remove Spark's files, write file:{path}."
        )


def dbutils_path(local: str) -> str:
    """Returns a path that `on_disk` maps back to `local`, and if possible one that `open` takes too."""
    return local if is_real_path(local) else f"file:{local}"


def is_root(local: str) -> bool:
    return local in ("/", *_storage_roots(), *_project())


def is_real_path(path: str) -> bool:
    folders = (*_storage_roots(), *(folder for folder in _project() if folder not in USUAL_IN_DBFS))
    return any(is_inside(_normal(path), folder) for folder in (*folders, *_watched()))


def _storage_roots() -> tuple[str, str]:
    return _normal(local_path("/Volumes")), _normal(local_path("dbfs:/"))


def _project() -> set[str]:
    """`os.getcwd()` gives the folder with its links resolved."""
    root = dbutils.request["root"]
    return {_normal(root), os.path.realpath(root)}


@cache
def _watched() -> list[str]:
    folders = map(local_path, worker.ask("watched_folders"))
    return [_normal(folder) for folder in folders if folder.startswith("/")]


def _normal(path: str) -> str:
    return os.path.normpath("/" + path.lstrip("/"))
