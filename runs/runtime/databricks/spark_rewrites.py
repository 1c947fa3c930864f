"""Marks the files that take other files' place, so that a stream can tell them from an append's."""

import re
import uuid
from pathlib import Path

_DATA = "part-"
#: Begins the name of such a file. The write's id follows.
REWRITTEN = f"{_DATA}rewrite"


def mark(old: Path | None, new: Path) -> None:
    """Unless the folder `new` only adds to `old`, which is None for a table that is yet to be made."""
    before, after = _data_files(old) if old else set(), _data_files(new)
    if old and before <= after:
        return
    prefix = f"{REWRITTEN}{uuid.uuid4().hex[:8]}-"
    for file in after - before:
        for name in (file.name, f".{file.name}.crc"):
            if (path := new / file.with_name(name)).exists():
                path.rename(path.with_name(name.replace(_DATA, prefix, 1)))


def marks(folder: Path) -> set[str]:
    """How the names of its marked files begin."""
    return {found[0] for file in _data_files(folder) if (found := re.match(rf"{REWRITTEN}\w+-", file.name))}


def _data_files(folder: Path) -> set[Path]:
    return {each.relative_to(folder) for each in folder.rglob(f"{_DATA}*") if each.is_file()}
