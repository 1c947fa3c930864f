"""The files of the versions that a worker has run. Each content is stored once, and no task can reach it.

`code/<snapshot>.json.gz` lists a version's files, and `contents/<digest>` holds a content. Release 0.1.0
cached a version as the folder `code/<snapshot>`, which is read for as long as it is there.
"""

import gzip
import json
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from runs.engine.outcome import Outcome
from runs.worker.launch.assignment import Host
from runs.worker.launch.attempt_ended import AttemptEnded
from runs.worker.launch.caches import Cached, changed_at, remove
from runs.worker.launch.file_locks import in_use, locked, unless_in_use
from runs.worker.launch.task_settings import TaskSettings

NO_FILES = "none"
_LISTING = ".json.gz"
#: File times are coarse, so a version's is set back to differ from that of any write by a task.
_SET_BACK_SECONDS = 2


class Original(NamedTuple):
    """A file as it was uploaded."""

    source: str
    size: int
    mtime_ns: int
    executable: bool


Originals = dict[str, Original]


class CodeCache:
    def __init__(self, settings: TaskSettings) -> None:
        self._code, self._contents, self._staging, self._locks = map(
            settings.private_folder, ("code", "contents", "staging", "locks")
        )

    def held(self) -> AbstractContextManager[None]:
        """Nothing is evicted meanwhile."""
        return in_use(f"{self._locks}/code")

    def fetch(self, snapshot: str, host: Host) -> Originals:
        """Reads from the server only the contents that are not here yet."""
        if snapshot == NO_FILES or (self._code / snapshot).is_dir():
            return self.originals(snapshot)
        with locked(self._locks / f"code-{snapshot[:1]}"):
            # The listing comes first, so that a crash leaves no content that belongs to no version.
            if not (originals := self.originals(snapshot)):
                self._put(self._listing(snapshot), _encoded(host.listing(snapshot)), snapshot)
                originals = self.originals(snapshot)
            missing = {os.path.basename(each.source) for each in originals.values() if not _is_whole(each)}
            for digest, content in host.contents(sorted(missing)):
                self._put(self._contents / digest, content, snapshot)
        self.touch(snapshot)
        return originals

    def touch(self, snapshot: str) -> None:
        """Records a use of the version."""
        if (listing := self._listing(snapshot)).exists():
            os.utime(listing)

    def originals(self, snapshot: str) -> Originals:
        """By path. It is empty if the version is not cached."""
        if snapshot == NO_FILES:
            return {}
        if (folder := self._code / snapshot).is_dir():
            return dict(_in_folder(folder))
        try:
            mtime_ns, files = json.loads(gzip.decompress(self._listing(snapshot).read_bytes()))
        except (FileNotFoundError, EOFError, ValueError):  # a power cut may have left it short
            return {}
        # Files of one size are a second apart, so that one which is moved over another shows as a change.
        seconds: defaultdict[int, Iterator[int]] = defaultdict(partial(count, mtime_ns, -(10**9)))
        return {
            path: Original(f"{self._contents}/{digest}", size, next(seconds[size]), executable)
            for path, digest, size, executable in files
        }

    def cached(self, needed: Callable[[], set[str]]) -> Iterator[Cached]:
        """Every version. One that is `needed` counts towards the budget, but is not evicted."""
        needed_now = needed()
        for path in self._code.iterdir():
            evict = partial(self._evict, path, needed_now.copy if _snapshot(path) in needed_now else needed)
            yield Cached(changed_at(path), path, evict, shared=self._contents)

    def _evict(self, path: Path, needed: Callable[[], set[str]]) -> bool:
        def unless_needed() -> None:
            if _snapshot(path) not in needed():
                self._remove(path)

        return unless_in_use(self._locks / "code", unless_needed) and not path.exists()

    def _remove(self, path: Path) -> None:
        if path.is_dir():
            remove(doomed := self._staging / path.name)
            remove(path.rename(doomed))
            return
        path.unlink(missing_ok=True)
        others = map(_snapshot, self._code.glob(f"*{_LISTING}"))
        wanted = {each.source for snapshot in others for each in self.originals(snapshot).values()}
        for content in self._contents.iterdir():
            if str(content) not in wanted:
                content.unlink()

    def _listing(self, snapshot: str) -> Path:
        return self._code / f"{snapshot}{_LISTING}"

    def _put(self, target: Path, content: bytes, snapshot: str) -> None:
        """A crash or a full disk never leaves half of a file in use."""
        staged = self._staging / f"content-{snapshot[:1]}"
        try:
            staged.write_bytes(content)
            staged.rename(target)
        except OSError:
            staged.unlink(missing_ok=True)
            raise


def copy_out(originals: Originals, folder: Path) -> None:
    """Makes the folder. Its files share nothing with the cache, so a task may write into them."""
    folder.mkdir()
    for inner in {os.path.dirname(path) for path in originals}:
        os.makedirs(folder / inner, exist_ok=True)
    for path, original in originals.items():
        target = shutil.copyfile(original.source, f"{folder}/{path}")
        os.chmod(target, 0o755 if original.executable else 0o644)
        os.utime(target, ns=(original.mtime_ns, original.mtime_ns))


def _encoded(listing: dict[str, dict[str, Any]]) -> bytes:
    for path in listing:
        if {"", ".", ".."} & set(path.split("/")):
            raise AttemptEnded(Outcome.failed(f"The flow's file {path} lies outside its project."))
    files = [(path, entry["digest"], entry["size"], entry["executable"]) for path, entry in listing.items()]
    mtime_ns = (int(time.time()) - _SET_BACK_SECONDS) * 10**9  # some file systems keep whole seconds only
    return gzip.compress(json.dumps([mtime_ns, files]).encode(), compresslevel=1)


def _is_whole(original: Original) -> bool:
    try:
        return os.stat(original.source).st_size == original.size
    except FileNotFoundError:
        return False


def _in_folder(folder: Path) -> Iterator[tuple[str, Original]]:
    for path in filter(Path.is_file, folder.rglob("*")):
        stat = path.stat()
        original = Original(str(path), stat.st_size, stat.st_mtime_ns, bool(stat.st_mode & 0o100))
        yield str(path.relative_to(folder)), original


def _snapshot(path: Path) -> str:
    return path.name.removesuffix(_LISTING)
