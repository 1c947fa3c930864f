"""What a worker keeps for later runs, and the order in which it gives that up."""

import os
import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

#: Even an empty file takes an inode.
_SMALLEST_FILE = 512


@dataclass(frozen=True, order=True)
class Cached:
    #: When it was last used. Its size is measured again only once this changes.
    used_at: float
    folder: Path
    #: Removes it unless it is in use. Returns whether it did.
    evict: Callable[[], bool] = field(compare=False)
    #: A folder with files that it shares with others, which counts once. Evicting may shrink it.
    shared: Path | None = field(default=None, compare=False)
    #: It only saves time, so it never pushes out anything else.
    goes_first: bool = field(default=False, compare=False)


class Caches:
    def __init__(self, *sources: Callable[[], Iterable[Cached]]) -> None:
        self._sources = sources
        self._sizes: dict[tuple[float, Path], int] = {}
        self._lock = threading.Lock()

    def trim(self, is_too_much: Callable[[int], bool]) -> None:
        """Evicts the longest unused first, for as long as their total size in bytes is too much."""
        with self._lock:
            found = [cached for source in self._sources for cached in source()]
            found.sort(key=lambda cached: (not cached.goes_first, cached))
            shared = {cached.shared for cached in found if cached.shared}
            keys = [*((each.used_at, each.folder) for each in found), *((changed_at(f), f) for f in shared)]
            self._sizes = {key: self._sizes.get(key) or _size(key[1]) for key in keys}
            sizes = {folder: size for (_, folder), size in self._sizes.items()}
            total = sum(sizes.values())
            for cached in found:
                if is_too_much(total) and cached.evict():
                    total -= sizes[cached.folder]
                    if folder := cached.shared:
                        before, sizes[folder] = sizes[folder], _size(folder)
                        total -= before - sizes[folder]


def remove(folder: Path | str) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def changed_at(path: Path) -> float:
    """Zero if it has gone. A link is not followed."""
    with suppress(FileNotFoundError):
        return path.lstat().st_mtime
    return 0


def _size(top: Path) -> int:
    if top.is_file():
        return _own_size(str(top))
    walk = os.walk(top)
    return sum(
        _own_size(f"{folder}/{name}") for folder, folders, files in walk for name in (*folders, *files)
    )


def _own_size(path: str) -> int:
    with suppress(OSError):
        return max(os.lstat(path).st_blocks * 512, _SMALLEST_FILE)
    return 0
