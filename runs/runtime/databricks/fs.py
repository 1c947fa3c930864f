"""`dbutils.fs`, on this machine's files and on URLs. See `fs_paths` for what a path means."""

import errno
import os
import shutil
from collections import namedtuple
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

from ..volumes import MARK
from . import fs_paths
from .fs_urls import Location

_Path = str | os.PathLike[str]


class FileInfo(namedtuple("FileInfo", "path name size modificationTime")):
    def isDir(self) -> bool:
        return self.name.endswith("/")

    def isFile(self) -> bool:
        return not self.isDir()


def _also_named(**names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Databricks' notebooks and its SDK's client have different names for some arguments."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            return function(*arguments, **{names.get(name, name): value for name, value in options.items()})

        return call

    return decorate


@_also_named(dir="path")
def ls(path: _Path = "/") -> list[FileInfo]:
    if url := _url(path):
        return [FileInfo(*fields) for fields in url.entries()]
    path = _existing(path)
    if os.path.isfile(path):
        return [_info(path)]
    found = []
    for name in sorted(name for name in os.listdir(path) if not name.startswith(MARK)):
        try:
            found.append(_info(os.path.join(path, name)))
        except FileNotFoundError:
            # Another task has just moved it, or it is a broken link.
            continue
    return found


@_also_named(maxBytes="max_bytes")
def head(file: _Path, max_bytes: int = 65536) -> str:
    if url := _url(file):
        return url.head(max_bytes).decode(errors="replace")
    with open(_existing(file), "rb") as opened:
        return opened.read(max_bytes).decode(errors="replace")


def put(file: _Path, contents: str, overwrite: bool = False) -> bool:
    data = contents.encode()
    if url := _url(file):
        url.put(data, overwrite)
        return True
    with open(_with_parents(file), "wb" if overwrite else "xb") as opened:
        opened.write(data)
    return True


def mkdirs(dir: _Path) -> bool:
    if url := _url(dir):
        url.make_folder()
    else:
        os.makedirs(_local(dir), exist_ok=True)
    return True


@_also_named(from_="source", to="dest")
def cp(source: _Path, dest: _Path, recurse: bool = False) -> bool:
    if _has_url(source, dest):
        _anywhere(source).copy_to(_anywhere(dest), recurse)
        return True
    path = _existing(source)
    if _is_tree(path, recurse):
        shutil.copytree(path, _outside(path, dest), dirs_exist_ok=True)
    else:
        shutil.copy(path, _with_parents(dest))
    return True


@_also_named(from_="source", to="dest")
def mv(source: _Path, dest: _Path, recurse: bool = False) -> bool:
    if _has_url(source, dest):
        if url := _url(source):
            url.require_removable()
        else:
            _removable(_existing(source))
        return cp(source, dest, recurse) and rm(source, recurse)
    path, target = _removable(_existing(source)), _with_parents(dest)
    if not _is_tree(path, recurse):
        shutil.move(path, os.path.join(target, os.path.basename(path)) if os.path.isdir(target) else target)
    elif os.path.exists(_outside(path, dest)):
        cp(source, dest, recurse)
        shutil.rmtree(path)
    else:
        shutil.move(path, target)
    return True


def rm(dir: _Path, recurse: bool = False) -> bool:
    if url := _url(dir):
        url.require_removable()
        return url.remove(recurse)
    path = _removable(_local(dir))
    fs_paths.refuse_sparks_folder(os.fspath(dir))
    if not os.path.lexists(path):
        return False
    if os.path.islink(path) or not os.path.isdir(path):
        os.unlink(path)
    elif not os.listdir(path) or _is_tree(path, recurse):
        shutil.rmtree(path)
    return True


def mounts() -> list[Any]:
    return []


def refreshMounts() -> bool:
    return True


def __getattr__(name: str) -> NoReturn:
    if name in ("mount", "updateMount", "unmount"):
        raise AttributeError(f"dbutils.fs.{name} needs a Databricks workspace. Use the storage's own URL.")
    raise AttributeError(f"dbutils.fs has no '{name}'.")


def _has_url(*paths: _Path) -> bool:
    return any(fs_paths.is_url(os.fspath(path)) for path in paths)


def _url(path: _Path) -> Location | None:
    return Location(os.fspath(path)) if _has_url(path) else None


def _anywhere(path: _Path) -> Location:
    return _url(path) or Location(_local(path) + "/" * os.fspath(path).endswith("/"))


def _local(path: _Path) -> str:
    return fs_paths.on_disk(os.fspath(path))


def _existing(path: _Path) -> str:
    local = _local(path)
    if not os.path.lexists(local):
        hint = f" For the one on the worker's own disk, write file:{os.path.abspath(path)}."
        raise FileNotFoundError(errno.ENOENT, f"{path} does not exist.{hint if os.path.exists(path) else ''}")
    return local


def _removable(path: str) -> str:
    if fs_paths.is_root(path):
        raise ValueError("The root of DBFS, of the volumes, of the project or of the disk is never removed.")
    return path


def _with_parents(path: _Path) -> str:
    local = _local(path)
    os.makedirs(local if os.fspath(path).endswith("/") else os.path.dirname(local), exist_ok=True)
    return local


def _is_tree(path: str, recurse: bool) -> bool:
    if os.path.isdir(path) and not recurse:
        raise IsADirectoryError(f"{path} is a folder: pass recurse=True.")
    return os.path.isdir(path)


def _outside(folder: str, dest: _Path) -> str:
    target = _local(dest)
    if f"{os.path.realpath(target)}/".startswith(f"{os.path.realpath(folder)}/"):
        raise ValueError(f"{folder} cannot be copied or moved into itself.")
    return target


def _info(path: str) -> FileInfo:
    stat = os.stat(path)
    slash = "/" if os.path.isdir(path) else ""
    size = 0 if slash else stat.st_size
    name = os.path.basename(path) + slash
    return FileInfo(fs_paths.dbutils_path(path) + slash, name, size, stat.st_mtime_ns // 1_000_000)
