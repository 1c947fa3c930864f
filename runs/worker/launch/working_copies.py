"""Working copies: one folder for each run, made from a cache of the versions' files.

`copies/<run>` is the copy. A link of the same name in `active/` or `kept/` gives its state, and the
link's target is the digest that it was made from, and the time at which its run was created. The time tells
apart two runs with one id, as after a restore. All of it is on disk, so that a restart forgets nothing.
`tmp/<run>` is the temporary folder of the run's confined tasks. It is kept and discarded with the copy.
"""

import filecmp
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

from runs.worker.launch import copy_stamps, copy_updates
from runs.worker.launch.assignment import Assignment, Host
from runs.worker.launch.caches import Cached, changed_at, remove
from runs.worker.launch.code_cache import NO_FILES, CodeCache, Original, Originals, copy_out
from runs.worker.launch.file_locks import locked
from runs.worker.launch.spare_copies import Spares, is_large
from runs.worker.launch.task_settings import TaskSettings

KEEP_SECONDS = 7 * 86_400
#: The name of uv's cache in a run's temporary folder. It is not worth keeping for a repair.
INSTALLER_CACHE = ".installer-cache"
_LOCKS = 64


class WorkingCopies:
    def __init__(
        self,
        settings: TaskSettings,
        prepare_spare: Callable[[Path], None],
        before_new_copy: Callable[[int], None],
    ) -> None:
        self._settings, self._before_new_copy = settings, before_new_copy
        self.folder, self._temporary = settings.folder("copies"), settings.folder("tmp")
        self._active, self._kept, self._staging, self._locks = map(
            settings.private_folder, ("active", "kept", "staging", "locks")
        )
        self._code, self._spares = CodeCache(settings), Spares(settings, prepare_spare)
        # A repair may start between the worker's seeing that a run has ended and its release of the copy.
        self._guard = threading.Lock()
        self._in_use: list[int] = []
        #: For each active copy of a repaired run, the latest repair that has used it.
        self._repairs: dict[int, int] = {}
        #: The stamps of the copies that may serve another run. After a restart none may.
        self._stamps: dict[int, str] = {}

    @contextmanager
    def provided(self, assignment: Assignment, host: Host) -> Iterator[str]:
        run_id, repairs = assignment.run_id, assignment.repairs
        digest, created = assignment.snapshot or NO_FILES, assignment.run_created
        copy, active, _ = self._places(run_id)
        with self._guard:
            self._in_use.append(run_id)
            if repairs > self._repairs.get(run_id, 0):
                self._repairs[run_id] = repairs
        try:
            if _made_for(active) != (digest, created):
                with self._locked(run_id), self._making(run_id):
                    self._remove_another_runs(run_id, created)
                    # An attempt that was claimed before a repair must not bring the old code back.
                    if repairs >= self._repairs.get(run_id, 0) or not _digest(active):
                        self._activate(run_id, digest, created, host)
            yield copy
        except BaseException:
            self.never_reuse(run_id)
            raise
        finally:
            with self._guard:
                self._in_use.remove(run_id)

    def originals(self, snapshot: str | None) -> Originals:
        """Of a version that a copy is `provided` from."""
        return self._code.originals(snapshot or NO_FILES)

    def never_reuse(self, run_id: int) -> None:
        """For a copy to which something might still write after its run has ended."""
        self._stamps.pop(run_id, None)

    @contextmanager
    def _making(self, run_id: int) -> Iterator[None]:
        """Keeps the code from being evicted, and leaves no half-made copy on a full disk."""
        try:
            with self._code.held():
                yield
        except OSError:
            if not (self._active / str(run_id)).is_symlink():  # or it may hold what was carried over
                remove(self._staging / str(run_id))
            raise

    def active(self) -> list[int]:
        return sorted(map(int, os.listdir(self._active)))

    def kept(self) -> list[int]:
        return sorted(map(int, os.listdir(self._kept)))

    def release(self, run_id: int) -> Path | None:
        """Leaves a spare for the version's next run, if it is a large one."""
        copy, active, kept = map(Path, self._places(run_id))
        with self._locked(run_id):
            with self._guard:
                if digest := run_id not in self._in_use and _digest(active):
                    os.utime(active, follow_symlinks=False)
                    active.rename(kept)
                    self._repairs.pop(run_id, None)
            if not digest:
                return copy if kept.is_symlink() else None
            remove(self._temporary / copy.name / INSTALLER_CACHE)
            if has_temporary_files := _has_entries(self._temporary / copy.name):
                self.never_reuse(run_id)
            if self._made_spare(run_id, digest):
                return None
            originals = self._code.originals(digest)
            if not (is_written := has_temporary_files or any(_written(copy, originals))):
                kept.unlink()
                remove(copy)
        if self._spares.is_worth_making(digest, originals):
            self._make_new_spare(digest)
        return copy if is_written else None

    def _made_spare(self, run_id: int, digest: str) -> bool:
        copy, stamp = self.folder / str(run_id), self._stamps.pop(run_id, "")
        if not (stamp and self._spares.has_place_for(digest) and copy_stamps.is_restored(copy, stamp)):
            return False
        with self._code.held():
            (self._kept / copy.name).unlink()
            self._spares.add(digest, copy, stamp)
        return True

    def _make_new_spare(self, digest: str) -> None:
        with locked(self._locks / "spare"), self._code.held():
            fresh = self._staging_path("spare")
            with suppress(OSError):  # the next run then makes its own copy, and reports what is wrong
                if originals := self._code.originals(digest):
                    self._spares.add(digest, fresh, self._copy(originals, fresh))
            remove(fresh)

    def prune(self, now: float) -> None:
        """Removes the copies kept for a week, and the spares and code that have been unused for a week."""
        for run_id in set(self._stamps).difference(self.active()):  # another worker released them
            self.never_reuse(run_id)
        for cached in self.unused():
            if cached.used_at < now - KEEP_SECONDS:
                cached.evict()

    def unused(self) -> Iterator[Cached]:
        """The spares, the kept copies, and then the code, which stays while a copy of it exists."""
        yield from self._spares.cached()
        for link in self._kept.iterdir():
            yield Cached(changed_at(link), self.folder / link.name, partial(self.discard, int(link.name)))
            if (temporary := self._temporary / link.name).exists():
                yield Cached(changed_at(link), temporary, partial(self._discard_temporary, temporary))
        yield from self._code.cached(self._copied)

    def _copied(self) -> set[str]:
        links = [link for folder in (self._active, self._kept) for link in folder.iterdir()]
        # A release may move a link from the first folder to the second between the listing and the reading.
        digests = (_digest(link) or _digest(self._kept / link.name) for link in links)
        return {digest for digest in digests if digest} | self._spares.snapshots()

    def discard(self, run_id: int) -> bool:
        """Removes a run's copy, if it is a kept one."""
        with self._locked(run_id):
            if is_kept := (link := self._kept / str(run_id)).is_symlink():
                self._remove(link)
            return is_kept

    def _remove_another_runs(self, run_id: int, created: str) -> None:
        for link in self._places(run_id)[1:]:
            if _made_for(link)[1] not in ("", created):
                self._remove(Path(link))

    def _places(self, run_id: int) -> tuple[str, str, str]:
        """The copy, and its links as active and as kept. As paths, they would double a small copy's cost."""
        return f"{self.folder}/{run_id}", f"{self._active}/{run_id}", f"{self._kept}/{run_id}"

    def _remove(self, link: Path) -> None:
        remove(self._temporary / link.name)
        remove(self.folder / link.name)
        link.unlink()

    def _discard_temporary(self, temporary: Path) -> bool:
        """It may just have gone with its copy, and its size must then still be counted as freed."""
        return self.discard(int(temporary.name)) or not temporary.exists()

    def _activate(self, run_id: int, digest: str, created: str, host: Host) -> None:
        copy, active, kept = self._places(run_id)
        if was_kept := os.path.islink(kept):
            os.rename(kept, active)
        before = _digest(active)
        if before == digest:
            return
        fresh = self._staging_path(str(run_id))
        if (stamp := self._spares.take(digest, fresh)) is None:
            stamp = self._copy(self._code.fetch(digest, host), fresh)
        else:
            self._code.touch(digest)
        if before:
            self.never_reuse(run_id)
        else:
            self._before_new_copy(run_id)
        if before and not was_kept and os.path.isdir(copy):
            self._update(run_id, self._code.originals(before), fresh, self._code.originals(digest))
        else:
            if before:
                _carry_over(Path(copy), self._code.originals(before), fresh, self._code.originals(digest))
                self._hand_over(fresh)
            remove(copy)
            os.rename(fresh, copy)
        if before:
            os.unlink(active)
        os.symlink(f"{digest} {created}", active)
        if stamp and not before:
            self._stamps[run_id] = stamp

    def _update(self, run_id: int, old: Originals, fresh: Path, new: Originals) -> None:
        """For a run that is repaired while it is under way, whose running tasks must keep their folder."""
        copy = self.folder / str(run_id)
        written = {str(path) for path, _ in _written(copy, old, new)}
        if self._in_use.count(run_id) == 1:  # else a running task may still need what the new code lacks
            copy_updates.remove_files(copy, old.keys() - new.keys() - written)
        copy_updates.update(copy, old, fresh, new, written)
        remove(fresh)

    def _copy(self, originals: Originals, fresh: Path) -> str:
        """Returns the copy's stamp, if it gets one."""
        copy_out(originals, fresh)
        self._hand_over(fresh)
        return copy_stamps.first_stamp(fresh) if is_large(originals) else ""

    def _hand_over(self, fresh: Path) -> None:
        if self._settings.user:
            for path in (*fresh.rglob("*"), fresh):
                self._settings.hand_over(path)

    def _staging_path(self, name: str) -> Path:
        """A free place to build a folder in, so that a crash never leaves half of one in use."""
        remove(path := self._staging / name)
        return path

    def _locked(self, run_id: int) -> AbstractContextManager[None]:
        return locked(f"{self._locks}/run-{run_id % _LOCKS}")


def _carry_over(copy: Path, old: Originals, fresh: Path, new: Originals) -> None:
    """A repair with new code keeps what tasks wrote, except in files that the new code has changed."""
    for path, folder_fd in _written(copy, old, new):
        was, now = old.get(str(path)), new.get(str(path))
        with suppress(OSError):
            if not now or (was and filecmp.cmp(was.source, now.source, shallow=False)):
                (fresh / path).parent.mkdir(parents=True, exist_ok=True)
                os.rename(path.name, fresh / path, src_dir_fd=folder_fd)


def _written(copy: Path, originals: Originals, *later: Originals) -> Iterator[tuple[Path, int]]:
    """Yields each path that tasks added or changed, with its open folder. Links are not followed.

    A new folder is yielded as a whole, unless `later` code has it too.
    """
    if not copy.is_dir():
        return
    with_files = {os.path.dirname(path) for each in (originals, *later) for path in each}
    known = {folder for path in map(Path, with_files) for folder in (path, *path.parents)}
    for folder, folders, files, folder_fd in os.fwalk(copy):
        inner = Path(folder).relative_to(copy)
        names = set(folders) - {"__pycache__"}
        folders[:] = [name for name in names if inner / name in known]
        added = list(names.difference(folders))
        changed = [name for name in files if _differs(name, folder_fd, originals.get(str(inner / name)))]
        yield from ((inner / name, folder_fd) for name in added + changed)


def _has_entries(folder: Path) -> bool:
    with suppress(OSError):
        return bool(os.listdir(folder))
    return False


def _made_for(link: Path | str) -> tuple[str, str]:
    """The digest and the run's time of creation. Each is empty if it is not known."""
    try:
        digest, _, created = os.readlink(link).partition(" ")
    except FileNotFoundError:
        return "", ""
    return digest, created


def _digest(link: Path | str) -> str:
    return _made_for(link)[0]


def _differs(name: str, folder_fd: int, original: Original | None) -> bool:
    try:
        stat = os.lstat(name, dir_fd=folder_fd)
    except OSError:
        return original is not None
    return not original or (stat.st_size, stat.st_mtime_ns) != (original.size, original.mtime_ns)
