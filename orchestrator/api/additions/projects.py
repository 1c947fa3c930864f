"""Validating, deploying and running a project's files. The client reads them, and sends their jobs."""

import tarfile
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from ninja import Router
from pydantic import Field, StringConstraints

from jobs.access.permissions import flows_for, may_create, require_create
from jobs.formats.document import Place
from jobs.formats.project import LoadedJob, Project, Written
from jobs.models import Level, TaskFlow
from jobs.models.transactions import writing
from jobs.spec import limits
from jobs.spec.overrides import overrides_in
from jobs.spec.problems import InvalidDefinition, Problem, Refused
from jobs.spec.tables import StreamSpec, TableSpec
from jobs.spec.validation import Validated, validate
from jobs.versions import code
from jobs.versions.drafts import loose_version
from orchestrator.access.callers import local_worker, site_url
from orchestrator.api.access import ApiRequest
from orchestrator.api.as_scheduled import AsScheduled
from orchestrator.api.inputs import Input, Settings, Storable, Text, TextMap, ValueMap
from orchestrator.api.run_actions import Overrides
from runs.engine.outcome import Outcome
from runs.engine.starting import Request, siblings_of, submit_run
from runs.models import Cause
from runs.operations import deploying
from runs.operations.taking_over import Lookalikes
from runs.operations.validating import project_findings
from runs.triggers.readings import check_new_queries

router = Router(tags=["Projects"])
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Name = Annotated[Text, StringConstraints(min_length=1, max_length=200)]
_ARCHIVE = {"application/x-tar": {"schema": {"type": "string", "format": "binary"}}}
_STORED_AT_ONCE = 8 * limits.MIB


class Digests(Input):
    digests: list[Digest]


class File(Input):
    digest: Digest
    size: int = Field(ge=0, le=limits.CODE_BYTES)
    executable: bool = False


class KeyedJob(Input):
    key: Name
    settings: Settings


class ProjectJobs(Input):
    bundle: Annotated[Text, StringConstraints(max_length=300)] = ""
    target: Name = "default"
    development: bool = Field(False, description="Whether the target has `mode: development`.")
    jobs: list[KeyedJob]
    tables: list[Annotated[TableSpec, Storable]] = []
    streams: list[Annotated[StreamSpec, Storable]] = []

    def read(self) -> tuple[Project, list[Validated]]:
        """A project with the valid jobs, and the result of validating each job that was sent."""
        project = Project(
            Path(), self.bundle, self.target, self.development, tables=self.tables, streams=self.streams
        )
        if len({job.key for job in self.jobs}) < len(self.jobs):
            raise Refused("jobs: Each job needs a key of its own.")
        results = [validate(job.settings) for job in self.jobs]
        project.jobs = [
            LoadedJob(sent.key, result.job, Written(sent.key, sent.settings, Place(sent.key)))
            for sent, result in zip(self.jobs, results, strict=True)
            if result.job
        ]
        return project, results

    def valid_project(self) -> Project:
        project, results = self.read()
        errors = [
            replace(error, path=("jobs", index, "settings", *error.path))
            for index, result in enumerate(results)
            for error in result.errors
        ]
        if errors:
            raise InvalidDefinition(errors)
        return project


class WithCode(Input):
    files: dict[Text, File] = Field({}, description="By path. Upload their contents first.")

    def listing(self) -> code.Listing:
        return {path: file.model_dump() for path, file in self.files.items()}


class Git(Input):
    commit: Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
    clean: bool = Field(description="Whether the files had no uncommitted changes.")


class Deploy(ProjectJobs, WithCode):
    bundle: Annotated[Text, StringConstraints(min_length=1, max_length=300)]
    declared_keys: list[Text] = Field([], description="Jobs that were not sent, and are not to be archived.")
    former_names: list[Text] = Field([], max_length=10, description="Earlier names of this bundle.")
    lookalikes: Lookalikes = Field(
        "refuse", description="What to do if a job looks like a flow from another file with no bundle name."
    )
    git: Git | None = None
    paused: bool = False
    preview: bool = False


class RunFiles(ProjectJobs, WithCode, Overrides, AsScheduled):
    key: Name = Field(description="The job to run. Its Run job tasks can start the others.")
    folder: Text = Field("", description="For admins: a folder on the worker to use instead of `files`.")
    source: ValueMap = Field({}, description="With `folder`: how the client can read the files again.")
    only: list[Text] = []
    stubs: dict[Text, ValueMap] = Field({}, description="Tasks that succeed at once, each with its values.")
    stub_results: TextMap = Field({}, description="The return values of stubbed tasks, for `when`.")
    stub_rows: dict[Text, list[dict[Text, Text | None]]] = Field(
        {}, description="The rows of stubbed SQL tasks."
    )
    stub_errors: TextMap = Field({}, description="The stubbed tasks that fail instead, each with its error.")

    def stub_output(self, key: str) -> dict[str, Any]:
        if key in self.stub_errors:
            return {"values": self.stubs[key], "error": self.stub_errors[key]}
        outcome = Outcome(values=self.stubs[key], result=self.stub_results.get(key))
        if (rows := self.stub_rows.get(key)) is not None:
            columns = list(dict.fromkeys(column for row in rows for column in row))
            cells = [list(map(row.get, columns)) for row in rows]
            outcome.table = {"columns": columns, "rows": cells, "truncated": False}
        return {"values": {}} | outcome.output


@router.post("/validate")
def validate_jobs(request: ApiRequest, asked: ProjectJobs) -> dict[str, Any]:
    """Errors and findings, including those about what this server lacks. Nothing is changed."""
    _require_editor(request.auth)
    project, results = asked.read()
    by_key = {job.key: result for job, result in zip(asked.jobs, results, strict=True)}
    return {
        "errors": _flat({key: result.errors for key, result in by_key.items()}),
        "findings": _flat({key: result.findings for key, result in by_key.items()})
        + _flat(project_findings(request.auth, project)),
    }


@router.post("/files/missing")
def missing_files(request: ApiRequest, asked: Digests) -> dict[str, list[str]]:
    """Which of these SHA-256 digests the server has no content for."""
    _require_editor(request.auth)
    return {"digests": sorted(set(asked.digests) - code.sizes(asked.digests).keys())}


@router.post("/files", openapi_extra={"requestBody": {"content": _ARCHIVE, "required": True}})
def upload_files(request: ApiRequest) -> dict[str, Any]:
    """Stores the content of each file in an uncompressed tar archive. Names are ignored."""
    _require_editor(request.auth)
    too_big = Refused(f"An upload holds at most {limits.CODE_BYTES // limits.MIB} MiB.")
    if int(request.META.get("CONTENT_LENGTH") or 0) > 2 * limits.CODE_BYTES:  # each file adds a header
        raise too_big
    contents: dict[str, bytes] = {}
    total = stored = 0
    try:
        with tarfile.open(fileobj=request, mode="r|") as archive:  # type: ignore[call-overload]
            for member in archive:
                if (total := total + max(member.size, 0)) > limits.CODE_BYTES:
                    raise too_big
                content = archive.extractfile(member).read() if member.isfile() else b""
                contents[sha256(content).hexdigest()] = content
                if total - stored > _STORED_AT_ONCE:
                    code.keep(contents)
                    contents, stored = {}, total
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise Refused(f"The body cannot be read as a tar archive: {error}.") from None
    code.keep(contents)
    return {}


@router.post("/deploy")
def deploy(request: ApiRequest, asked: Deploy) -> dict[str, Any]:
    """Publishes all of the jobs or none, and archives the other flows of this bundle and target."""
    _require_editor(request.auth)
    project = asked.valid_project()
    project.declared_keys = set(asked.declared_keys)
    project.former_names = [name for name in asked.former_names if name != project.bundle]
    done = deploying.deploy(
        request.auth,
        project,
        asked.listing(),
        paused=asked.paused,
        preview=asked.preview,
        lookalikes=asked.lookalikes,
        git=asked.git.model_dump() if asked.git else None,
    )
    site = site_url(request)
    return {
        "flows": [
            asdict(flow) | {"url": flow.job_id and site + TaskFlow(flow.job_id).get_absolute_url()}
            for flow in done
        ],
        "findings": _flat(project_findings(request.auth, project)),
        "table_errors": []
        if asked.preview
        else check_new_queries((t.name for t in project.tables), request.auth),
    }


@router.post("/run")
def run_files(request: ApiRequest, asked: RunFiles) -> dict[str, int]:
    """Starts a manual run of one of the jobs, and publishes nothing."""
    user = request.auth
    require_create(user)
    if asked.folder and not user.is_superuser:
        raise PermissionDenied("Only an admin may name a folder. Upload the files instead.")
    if asked.folder and not Path(asked.folder).is_absolute():
        raise Refused("folder: Give an absolute path.")
    project = asked.valid_project()
    key = project.choose(asked.key).key
    with writing():
        snapshot = code.store_uploaded(asked.listing())
        versions = {loaded.key: loose_version(user, loaded.job, snapshot) for loaded in project.jobs}
        wanted = Request(
            Cause.LOCAL,
            user,
            parameters=asked.job_parameters,
            overrides=overrides_in(asked),
            only=asked.only,
            stubs=list(asked.stubs),
            outputs={task: asked.stub_output(task) for task in asked.stubs},
            trigger={"source": asked.source} if asked.folder else {},
            folder=asked.folder,
            siblings=siblings_of(versions),
            worker_id=local_worker(request),
        ).as_scheduled(asked.planned_at(versions[key].job))
        return {"run_id": submit_run(versions[key], wanted).pk}


def _require_editor(user: User) -> None:
    if not may_create(user) and not flows_for(user, Level.MANAGE).exists():
        raise PermissionDenied(f"{user.username} may neither create nor manage a task flow.")


def _flat(problems: dict[str, list[Problem]]) -> list[dict[str, Any]]:
    return [{"job": key, **asdict(problem)} for key, found in problems.items() for problem in found]
