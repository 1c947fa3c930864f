"""Decides whether an attempt is confined, and gives it its rule sets and its temporary folder."""

import os
import platform
import re
import shutil
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from runs.engine.outcome import Outcome
from runs.infra import health
from runs.worker.launch.assignment import Assignment
from runs.worker.launch.attempt_ended import AttemptEnded
from runs.worker.launch.confinement import landlock, seccomp
from runs.worker.launch.confinement.landlock import READ, WRITE, Rule, Ruleset
from runs.worker.launch.confinement.policy import Policy
from runs.worker.launch.confinement.survey import Survey
from runs.worker.launch.package_environments import Environment
from runs.worker.launch.task_settings import TaskSettings
from runs.worker.launch.working_copies import INSTALLER_CACHE

T = TypeVar("T")
_CANNOT_CONFINE = (
    "This task must be confined, because someone who is not an admin edited its flow or is its Run as user. "
    "This worker cannot confine it: that needs Linux 6.12 or later with Landlock, on x86-64 or ARM64. "
    "An admin can set HEADRACE_CONFINE_TASKS=false on the worker, which lets every editor read the server's "
    "key and database."
)
_WHY_DENIED = (
    "The task is confined, so it writes only to its working copy, $TMPDIR and /Volumes (in a shell, "
    "$HEADRACE_VOLUMES_ROOT), and reads no credentials. An admin can open a path with HEADRACE_TASK_WRITE or "
    "HEADRACE_TASK_READ."
)
#: SQLite has its own words for a closed path. A file with a relative path is read-only for another reason.
_DENIED = re.compile(r"Permission denied|unable to open database file|readonly database(?!\. A relative)")
_CACHED_RULESETS = 32


class _Rulesets:
    """The rule sets for the machine's folders as they were at one time."""

    def __init__(self, policy: Policy) -> None:
        self.survey = Survey()
        rules = policy.rules(self.survey)
        self.protected = rules.protected
        self.shared = Ruleset(landlock.READ_FILE | landlock.REFER, rules.without_credentials)

        @lru_cache(_CACHED_RULESETS)
        def of_run(own: tuple[Rule, ...], _inodes: tuple[int, ...]) -> Ruleset:
            """A rule holds for an inode, and a repair may put a new working copy at the same path."""
            return Ruleset(landlock.EVERYTHING, [*rules.outside_home, *own], isolates_processes=True)

        self.of_run = of_run


@dataclass
class Confinement:
    """What confines the processes of one attempt."""

    #: Attempts share package environments only if this is the same.
    owner: str
    temporary: str
    #: The seccomp filter, in hexadecimal.
    _call_filter: str
    _own: tuple[Rule, ...]
    _current: Callable[[], _Rulesets]
    closed_ports: frozenset[int]
    #: Keeps open the descriptors that launch requests name.
    _open: list[Ruleset] = field(default_factory=list)

    def launch(
        self, *, environment: Environment | None = None, writable: str | None = None
    ) -> dict[str, Any]:
        """The part of a launch request that confines its process."""
        rulesets = self._rulesets(writable) + ([_closing(self.closed_ports)] if self.closed_ports else [])
        self._open += rulesets
        return {
            "rulesets": [ruleset.fd for ruleset in rulesets],
            "call_filter": self._call_filter,
            "variables": {"HOME": self.temporary, "TMPDIR": self.temporary},
            "environment": environment and [environment.python, environment.packages],
        }

    @property
    def installer_variables(self) -> dict[str, str]:
        """Linked files would let a task change an environment through the cache."""
        return {"UV_CACHE_DIR": f"{self.temporary}/{INSTALLER_CACHE}", "UV_LINK_MODE": "copy"}

    def protected_in(self, folder: str) -> str | None:
        """A path that a container would expose if it mounted the folder, since Landlock ends at its edge."""
        real = os.path.realpath(folder)
        return min(
            (path for path in self._current().protected if Path(path).is_relative_to(real)), default=None
        )

    def _rulesets(self, writable: str | None = None) -> list[Ruleset]:
        own = (*self._own, (writable, WRITE)) if writable else self._own
        current = self._current()
        return [current.of_run(own, tuple(os.stat(path).st_ino for path, _ in own)), current.shared]

    def with_its_rights(self, function: Callable[[], T]) -> T:
        """Calls a function of the worker's that reads paths for the task, in a thread that is confined too.

        The thread is still part of the worker, so /proc would show it the worker's environment.
        """
        rulesets = [*self._rulesets(), _without_proc()]

        def call() -> T:
            for ruleset in rulesets:
                ruleset.restrict_this_thread()
            return function()

        with ThreadPoolExecutor(1, "confined") as thread:
            return thread.submit(call).result()


class Confiner:
    """`confined/<run>` is a link that marks a working copy as used by confined tasks, and names its owner."""

    def __init__(
        self,
        settings: TaskSettings,
        environ: Mapping[str, str],
        server_files: Iterable[str],
        closed_ports: Iterable[int],
    ) -> None:
        self._settings, self._closed_ports = settings, frozenset(closed_ports)
        self._is_on = _is_on(environ)
        self._policy = Policy(settings, environ, server_files)
        self._marks, self._temporary = settings.folder("confined"), settings.folder("tmp")
        self._rulesets: _Rulesets | None = None
        self._lock = threading.Lock()
        self._in_use: Counter[int] = Counter()

    @contextmanager
    def provided(
        self, assignment: Assignment, root: str, elsewhere: Set[str]
    ) -> Iterator[Confinement | None]:
        """An admin's repair is confined too if confined tasks have run, since it may run what they wrote.

        `elsewhere` has the `owner` of each confined task whose files have come from another worker.
        """
        run_id = assignment.run_id
        if not self._is_on or not (assignment.untrusted_owner or elsewhere or self.has_confined(run_id)):
            yield None
            return
        if landlock.abi() < landlock.ABI_WITH_SIGNALS or platform.machine() not in seccomp.MACHINES:
            health.report(health.Kind.NO_CONFINEMENT, "It refused a non-admin's task.", health.EVENT_SECONDS)
            raise AttemptEnded(Outcome.failed(_CANNOT_CONFINE, "InvalidRunConfiguration"))
        with self._lock:
            users = assignment.untrusted_owner
            owner = self._mark(run_id, users if elsewhere <= {f"confined-{users}"} else "")
            temporary = self._own_folder(self._temporary / str(run_id))
            self._in_use[run_id] += 1
        try:
            # A local run's folder is a person's project, whose code they will run themselves.
            own = ((root, READ if assignment.folder else WRITE), (temporary, WRITE))
            environments = str(self._settings.folder(f"environments/{owner}"))
            call_filter = _call_filter(landlock.abi(), bool(self._closed_ports))
            rules = (*own, (environments, READ))
            yield Confinement(owner, temporary, call_filter, rules, self._current, self._closed_ports)
        finally:
            with self._lock:
                self._in_use -= Counter([run_id])

    def has_confined(self, run_id: int) -> bool:
        return os.path.lexists(f"{self._marks}/{run_id}")

    def release(self, run_id: int) -> None:
        """Removes an ended run's mark and temporary folder, once its working copy has gone."""
        with self._lock:
            if run_id in self._in_use or not self.has_confined(run_id):
                return
            mark = self._marks / str(run_id)
            if (self._settings.home / "copies" / mark.name).exists():
                return
            mark.unlink()
            if not (temporary := self._temporary / mark.name).exists():
                return
            doomed = temporary.rename(tempfile.mkdtemp(prefix="removed-", dir=self._temporary))
        shutil.rmtree(doomed, ignore_errors=True)

    def prune(self, active: Iterable[int]) -> None:
        for run_id in set(map(int, os.listdir(self._marks))).difference(active):
            self.release(run_id)
        for leftover in self._temporary.glob("removed-*"):
            shutil.rmtree(leftover, ignore_errors=True)

    def _mark(self, run_id: int, users: str) -> str:
        """Once a working copy has had two owners, its environments are shared with no other run."""
        mark, alone = self._marks / str(run_id), f"confined-run-{run_id}"
        owner = f"confined-{users}" if users else alone
        if not mark.is_symlink():
            mark.symlink_to(owner)
        elif os.readlink(mark) not in (owner, alone):
            mark.unlink()
            mark.symlink_to(alone)
        return os.readlink(mark)

    def _own_folder(self, folder: Path) -> str:
        with suppress(FileExistsError):
            folder.mkdir(0o700)
            self._settings.hand_over(folder)
        return str(folder)

    def _current(self) -> _Rulesets:
        rulesets = self._rulesets
        if not (rulesets and rulesets.survey.is_current()):
            rulesets = self._rulesets = _Rulesets(self._policy)
        return rulesets


def explained(outcome: Outcome, confinement: Confinement) -> Outcome:
    """For a confined task. The system's own error does not say why a path is closed."""
    if not _DENIED.search(outcome.error):
        return outcome
    error = f"{outcome.error.rstrip('.')}. {_WHY_DENIED}"
    if ports := " or ".join(map(str, sorted(confinement.closed_ports))):
        error += f" It cannot connect to port {ports} until the server's database and broker have passwords."
    return replace(outcome, error=error)


def _is_on(environ: Mapping[str, str]) -> bool:
    text = environ.get("HEADRACE_CONFINE_TASKS", "").strip().lower() or "true"
    if text not in ("true", "false"):
        raise ValueError(f"HEADRACE_CONFINE_TASKS must be true or false, not '{text}'.")
    return text == "true"


@lru_cache
def _call_filter(abi: int, closes_ports: bool) -> str:
    """Through a socket a task could have systemd or Docker act for it, and old kernels cannot tell which."""
    return seccomp.program(
        refuses_unix_sockets=abi < landlock.ABI_WITH_SOCKETS, closes_ports=closes_ports
    ).hex()


@lru_cache
def _closing(ports: frozenset[int]) -> Ruleset:
    return Ruleset(landlock.REFER, [("/", landlock.REFER)], closed_ports=ports)


@lru_cache
def _without_proc() -> Ruleset:
    return Ruleset(READ, [(path, READ) for path in Survey().around("/", ["/proc"])])
