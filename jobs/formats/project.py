"""The result of loading files: their jobs, errors and findings."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from headrace._shared import exact_json
from jobs.formats.document import Place, locate
from jobs.spec.job import Job
from jobs.spec.problems import Problem, Refused, did_you_mean
from jobs.spec.tables import StreamSpec, TableSpec

JOB_ID = re.compile(r"\$\{resources\.jobs\.([\w-]+)\.id\}")


@dataclass(frozen=True)
class Diagnostic:
    """An error or a finding. `file` is relative to the folder that was loaded."""

    message: str
    file: str | None = None
    line: int | None = None
    job: str | None = None
    task: str | None = None

    def as_data(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        where = ":".join(str(part) for part in (self.file, self.line) if part)
        about = ", ".join(f"{kind} {key}" for kind, key in (("job", self.job), ("task", self.task)) if key)
        return ": ".join(part for part in (where, about, self.message) if part)


@dataclass(frozen=True)
class Written:
    """A job as it is written in its files, before validation."""

    key: str
    node: Any
    place: Place
    #: Whether `node` is in the shape of a definition already, so that no field of it is to be converted.
    is_exact: bool = False

    def diagnostic(self, problem: Problem) -> Diagnostic:
        inside_task = problem.task is not None and problem.path[:1] == ("tasks",)
        message = str(Problem(problem.message, problem.path[2:]) if inside_task else problem)
        return Diagnostic(message, *locate(self.node, problem.path, self.place), self.key, problem.task)


@dataclass
class LoadedJob:
    """The paths in `job` are relative to the project's root."""

    key: str
    job: Job
    written: Written = field(repr=False)

    def diagnostic(self, problem: Problem) -> Diagnostic:
        """Places a problem that was found later, such as an unknown connection, at its file and line."""
        return self.written.diagnostic(problem)

    def with_ids(self, ids: Mapping[str, int]) -> Job:
        """The job with each `${resources.jobs.<key>.id}` in its text filled in from `ids`, by key."""
        text = exact_json.dumps(self.job.as_data())
        filled = JOB_ID.sub(lambda match: str(ids.get(match[1], match[0])), text)
        return self.job if filled == text else Job.model_validate(exact_json.loads(filled))


@dataclass(frozen=True)
class Build:
    """One of a bundle's `artifacts`."""

    name: str
    command: str
    folder: Path


@dataclass
class Sources:
    """Which files are the project's code. Every path is absolute."""

    #: The folder of the file that was loaded, to which `include` and `exclude` are relative.
    home: Path
    folders: list[Path] = field(default_factory=list)
    #: The files, folders and patterns that tasks name. They are uploaded even if ignored.
    named: list[Path] = field(default_factory=list)
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    builds: list[Build] = field(default_factory=list)


@dataclass
class Project:
    """A deployed flow is identified by `bundle`, `target`, its key and, in development mode, its user."""

    root: Path
    bundle: str
    target: str = "default"
    #: Whether the target has `mode: development`.
    is_development: bool = False
    #: The `BUNDLE_VAR_` variables that were looked for in the environment. One that was not set is None.
    exported: dict[str, str | None] = field(default_factory=dict)
    #: Other values that `bundle` may have had when these files were deployed before.
    former_names: list[str] = field(default_factory=list)
    #: The jobs that could be read. Use none of them unless `errors` is empty.
    jobs: list[LoadedJob] = field(default_factory=list)
    #: Every job of the bundle, also when only one of its files was loaded. A deploy archives the others.
    declared_keys: set[str] = field(default_factory=set)
    tables: list[TableSpec] = field(default_factory=list)
    streams: list[StreamSpec] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    findings: list[Diagnostic] = field(default_factory=list)
    #: Source files that are not there: findings for `validate`, errors for `deploy` and `run`.
    missing: list[Diagnostic] = field(default_factory=list)
    #: Branches, tags and commits that are not checked out. They stop a deploy or a run unless it is forced.
    mismatches: list[Diagnostic] = field(default_factory=list)
    #: None for a project that was loaded from text.
    sources: Sources | None = None

    @property
    def blockers(self) -> list[Diagnostic]:
        """What stops a deploy or a run."""
        return self.errors + self.missing

    @property
    def all_findings(self) -> list[Diagnostic]:
        """What `validate` reports besides errors."""
        return self.missing + self.mismatches + self.findings

    def error(self, message: str, place: Place) -> None:
        self.errors.append(Diagnostic(message, *place))

    def finding(self, message: str, place: Place) -> None:
        self.findings.append(Diagnostic(message, *place))

    def mismatch(self, message: str, place: Place) -> None:
        self.mismatches.append(Diagnostic(message, *place))

    def choose(self, wanted: str | None = None) -> LoadedJob:
        """The job with this key or name, or the only one. Raises Refused."""
        keys = [loaded.key for loaded in self.jobs]
        matches = [loaded for loaded in self.jobs if wanted in (None, loaded.key)]
        matches = matches or [loaded for loaded in self.jobs if loaded.job.name == wanted]
        if len(matches) == 1:
            return matches[0]
        fault = (
            "Name one job." if matches else f"There is no job '{wanted}'.{did_you_mean(wanted or '', keys)}"
        )
        raise Refused(f"{fault} The jobs are: {', '.join(keys)}." if keys else "The files hold no job.")

    def as_data(self) -> dict[str, Any]:
        """What `validate --json` prints."""
        return {
            "jobs": [{"key": loaded.key, "settings": loaded.job.as_data()} for loaded in self.jobs],
            "errors": [error.as_data() for error in self.errors],
            "findings": [finding.as_data() for finding in self.all_findings],
        }
