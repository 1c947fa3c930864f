"""Loading a project's files, and sending its jobs and code to a server."""

import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any

from jobs.formats.loading import load
from jobs.formats.project import JOB_ID, Diagnostic, LoadedJob, Project
from jobs.spec.base import as_text
from jobs.spec.problems import Problem, Refused
from jobs.spec.words import counted
from orchestrator.cli.client import ApiError, Server
from orchestrator.cli.output import BAD_INPUT, Failure

#: Who `${workspace.current_user}` is until a server has been asked: the usual name of the first admin.
_ADMIN = "admin"
_SEEN_BY_TASKS = {"tasks", "parameters", "job_clusters", "environment_variables"}


@dataclass
class Source:
    path: str
    target: str | None
    variables: dict[str, str]
    connection: str | None
    dialect: str | None
    exported: dict[str, str | None] = field(default_factory=dict)

    def load(self, user_name: str = _ADMIN) -> Project:
        choices = {name: value for name, value in vars(self).items() if name != "path"}
        project = load(Path(self.path), user_name=user_name, **choices)
        tasks = (task for loaded in project.jobs for task in loaded.job.by_key.values())
        if any(task.job_call or task.updates_tables for task in tasks):
            project.errors += _cycles(project)
        return project

    def reload_for(self, server: Server, project: Project) -> Project:
        """Development mode and `${workspace.current_user}` depend on who the server says we are."""
        user_name = server.get("2.0/preview/scim/v2/Me")["userName"]
        return project if user_name == _ADMIN else self.load(user_name)


def _cycles(project: Project) -> list[Diagnostic]:
    from jobs.rules.findings.circles import linked, run_job_cycles
    from jobs.rules.table_circles import table_circle_errors

    flows = linked({loaded.key: loaded.job for loaded in project.jobs})
    errors = [(key, problem) for key in flows for problem in run_job_cycles(key, flows)]
    return [
        project.choose(str(key)).diagnostic(problem)
        for key, problem in (*errors, *table_circle_errors(flows))
    ]


def refuse_for(errors: list[Diagnostic]) -> None:
    if errors:
        message = "\n  ".join([f"The files have {counted(len(errors), 'error')}.", *map(str, errors)])
        raise Failure(message, BAD_INPUT, {"errors": [error.as_data() for error in errors]})


def as_request(project: Project, jobs: Iterable[LoadedJob]) -> dict[str, Any]:
    return {
        "bundle": project.bundle,
        "target": project.target,
        "development": project.is_development,
        "jobs": [{"key": loaded.key, "settings": loaded.job.as_data()} for loaded in jobs],
        "tables": [table.as_data() for table in project.tables],
        "streams": [stream.as_data() for stream in project.streams],
    }


def with_those_it_starts(project: Project, key: str) -> dict[str, LoadedJob]:
    named = {each.job.name: each for each in project.jobs} | {each.key: each for each in project.jobs}
    found, waiting = {}, [named[key]]
    while waiting:
        loaded = waiting.pop()
        found[loaded.key] = loaded
        called = {task.job_call.job for task in loaded.job.by_key.values() if task.job_call}
        waiting += [named[name] for name in called if name in named and named[name].key not in found]
    return found


def deployed_id(server: Server, project: Project, key: str) -> int | None:
    """The id of the flow that a job of these files is deployed as, if it is."""
    query = {"name": key, "target": project.target, "development": project.is_development}
    for bundle in (project.bundle, *project.former_names):
        try:
            return server.get("/jobs/find", bundle=bundle, **query)["job_id"]
        except ApiError as error:
            if error.status != 404:
                raise
    return None


def with_deployed_ids(server: Server, project: Project, loaded: LoadedJob) -> LoadedJob:
    """The job with each `${resources.jobs.<key>.id}` filled in. Raises Refused if a task would see one."""
    keys = project.declared_keys & set(JOB_ID.findall(as_text(loaded.job.as_data())))
    job = loaded.with_ids({key: found for key in keys if (found := deployed_id(server, project, key))})
    seen = as_text([value for name, value in job.as_data().items() if name in _SEEN_BY_TASKS])
    if awaited := keys & set(JOB_ID.findall(seen)):
        raise Refused(
            f"'{loaded.key}' needs the id of '{min(awaited)}', which has none yet. Deploy it first."
        )
    return replace(loaded, job=job)


def add_findings(project: Project, found: Iterable[Mapping[str, Any]]) -> None:
    """Gives the server's findings their file and line."""
    jobs = {loaded.key: loaded for loaded in project.jobs}
    placed = [jobs[f["job"]].diagnostic(Problem(f["message"], tuple(f["path"]), f["task"])) for f in found]
    project.findings = list(dict.fromkeys([*project.findings, *placed]))


def upload(server: Server, project: Project, *, contents: bool = True) -> dict[str, dict[str, Any]]:
    """Sends the contents that the server lacks. Returns the listing of all the files."""
    from jobs.formats.uploads import collect

    listing, by_digest = {}, {}
    for path, (content, executable) in collect(project).items():
        by_digest[digest := sha256(content).hexdigest()] = content
        listing[path] = {"digest": digest, "size": len(content), "executable": executable}
    missing = server.post("/files/missing", digests=list(by_digest))["digests"] if contents else []
    if missing:
        with tarfile.open(fileobj=(body := BytesIO()), mode="w") as archive:
            for digest in missing:
                member = tarfile.TarInfo(digest)
                member.size = len(by_digest[digest])
                archive.addfile(member, BytesIO(by_digest[digest]))
        server.call("POST", "/files", body=body.getvalue())
    return listing
