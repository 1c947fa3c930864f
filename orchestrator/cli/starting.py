"""Commands that run a project's files, or a published flow."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jobs.spec.problems import Refused
from jobs.spec.words import listed
from orchestrator.cli import client, options, restarting, task_parameters
from orchestrator.cli.flows import AsScheduled, find
from orchestrator.cli.output import Format, note

if TYPE_CHECKING:
    from jobs.spec.job import Job
    from orchestrator.cli.sources import Source

Only = Annotated[
    list[str] | None,
    typer.Option(metavar="TASK", help="Run just this. +TASK adds what is before, TASK+ after."),
]
Stubs = Annotated[
    list[str] | None,
    typer.Option(
        "--stub",
        metavar="TASK[=FILE]",
        help="Count it as succeeded without executing it, with the values in a JSON file.",
    ),
]
StubUnsupported = Annotated[
    bool, typer.Option("--stub-unsupported", help="Stub each task that needs a Databricks service.")
]
JobKey = Annotated[str | None, typer.Argument(help="The job's key or name, if there are several.")]


def run(
    path: Annotated[
        str, typer.Argument(help="A file or a bundle's folder; or, inside a bundle, a job.")
    ] = ".",
    job: JobKey = None,
    target: options.Target = None,
    variables: options.Variables = None,
    params: options.Params = None,
    only: Only = None,
    stubs: Stubs = None,
    stub_unsupported: StubUnsupported = False,
    as_scheduled: AsScheduled = "",
    force: options.Force = False,
    connection: options.Connection = None,
    dialect: options.Dialect = None,
    wait: options.Wait = True,
    as_json: options.Json = False,
    debug: Annotated[bool, typer.Option("--debug", help="Stop at breakpoint() and at a failure.")] = False,
) -> None:
    """Run a job from its files, and publish nothing. It needs no server."""
    from orchestrator.cli.sources import Source

    options.refuse_unused("with --no-wait or --json", {"--debug": debug and (as_json or not wait)})
    source = Source(path, target, options.pairs("--var", variables), connection, dialect)
    may_be_a_key = job is None and not os.path.isfile(path) and re.fullmatch(r"[\w-]+", path)
    if may_be_a_key and path in (here := replace(source, path=".")).load().declared_keys:
        source, job = here, path
    Launch(source, job, params, only, _stubs(stubs), stub_unsupported, force).go(
        wait, as_json, deployed=False, debug=debug, as_scheduled=as_scheduled
    )


def bundle_run(
    context: typer.Context,
    job: JobKey = None,
    arguments: task_parameters.Arguments = None,
    target: options.Target = None,
    variables: options.Variables = None,
    params: options.Params = None,
    only: Only = None,
    stubs: Stubs = None,
    stub_unsupported: StubUnsupported = False,
    as_scheduled: AsScheduled = "",
    force: options.Force = False,
    wait: options.Wait = True,
    as_json: options.Json = False,
    restart: Annotated[
        bool, typer.Option("--restart", help="First cancel the deployed flow's runs, and wait for them.")
    ] = False,
    notebook_params: task_parameters.Named = None,
    python_params: task_parameters.Listed = None,
    python_named_params: task_parameters.Named = None,
    sql_params: task_parameters.Named = None,
    dbt_commands: task_parameters.Listed = None,
    jar_params: task_parameters.Listed = None,
    spark_submit_params: task_parameters.Listed = None,
    pipeline_params: task_parameters.Named = None,
) -> None:
    """Run a job of this folder's bundle: the deployed flow if there is one, else the files."""
    from orchestrator.cli.sources import Source

    source = Source(".", target, options.pairs("--var", variables), None, None)
    launch = Launch(source, job, params, only, _stubs(stubs), stub_unsupported, force)
    fields = task_parameters.request_fields(launch.project.choose(job).job, context.params)
    launch.parameters |= fields.pop("job_parameters", {})
    deployed = not (stubs or stub_unsupported)
    options.refuse_unused("with stubs, as the local files are run", {"--restart": restart and not deployed})
    launch.go(wait, as_json, deployed=deployed, restart=restart, as_scheduled=as_scheduled, overrides=fields)


def run_now(
    flow: Annotated[
        str | None, typer.Argument(help="Its id, name or key, unless the request has it.")
    ] = None,
    request: Annotated[str, typer.Option("--json", help="The request's other fields, or @FILE.")] = "{}",
    idempotency_token: Annotated[str | None, typer.Option(help="A repeat gets the first run.")] = None,
    as_scheduled: AsScheduled = "",
    target: options.Target = None,
    wait: options.Wait = True,
    # Scripts for Databricks pass this. The run is printed as JSON in any case, as it is there.
    _output: Annotated[Format | None, typer.Option("--output", "-o", hidden=True)] = None,
) -> None:
    """Run a published flow, and print the run as JSON."""
    from orchestrator.cli.progress import start_and_follow

    body = options.json_object(Path(request[1:]) if request.startswith("@") else request, "--json")
    options.refuse_unused("without a flow's name", {"--target": flow is None and target})
    server = client.connect()
    if flow is not None:
        job_id = find(server, flow, target)[1]["job_id"]
        if str(body.setdefault("job_id", job_id)) != str(job_id):
            raise Refused(f"'{flow}' is flow {job_id}, but --json has another job_id. Give just one of them.")
    body |= {"idempotency_token": idempotency_token} if idempotency_token else {}
    body |= {"as_scheduled": as_scheduled} if as_scheduled else {}
    start_and_follow(server, "2.2/jobs/run-now", body, wait=wait, as_json=True)


class Launch:
    def __init__(
        self,
        source: "Source",
        job: str | None,
        params: list[str] | None,
        only: list[str] | None,
        stubs: dict[str, Any],
        stub_unsupported: bool,
        force: bool,
    ) -> None:
        from orchestrator.cli.sources import refuse_for

        self.source, self.params, self.stubs, self.force = source, params, stubs, force
        self.project = source.load()
        refuse_for(self.project.errors or ([] if self.project.jobs else self.project.blockers))
        chosen = self.project.choose(job)
        self.key, self.only = chosen.key, options.listed_keys(only)
        self.parameters = options.pairs("--params", params, [each.name for each in chosen.job.parameters])
        if stub_unsupported:
            self.stubs = {key: {} for key, task in chosen.job.by_key.items() if task.body.unsupported} | stubs

    def go(
        self,
        wait: bool,
        as_json: bool,
        *,
        deployed: bool,
        restart: bool = False,
        debug: bool = False,
        as_scheduled: str = "",
        overrides: Mapping[str, Any] = {},
    ) -> None:
        from orchestrator.cli.progress import start_and_follow
        from orchestrator.cli.sources import deployed_id

        server = client.with_debugger() if debug else client.connect()
        body: dict[str, Any] = {"job_parameters": self.parameters, "only": self.only, **overrides}
        body |= {"as_scheduled": as_scheduled} if as_scheduled else {}
        self.project = self.source.reload_for(server, self.project)
        job_id = deployed_id(server, self.project, self.key)
        if deployed and job_id:
            self._require_deployed_variables(server)
            path, body = "2.2/jobs/run-now", body | {"job_id": job_id}
            if restart:
                job = _deployed_job(server, job_id) or self.project.choose(self.key).job
                body = restarting.make_way(server, job, body)
        else:
            path, body = "/run", body | self.files(server)
            for each in body["jobs"] if debug else ():
                each["settings"].pop("timeout_seconds", None)  # it would pass at the debugger's prompt
            if job_id:
                note(f"The local files are run. `headrace jobs run-now {job_id}` runs the deployed flow.")
            elif deployed:
                note(
                    "This job is not deployed, so its local files are run." + " No run is canceled." * restart
                )
        start_and_follow(server, path, body, wait=wait, as_json=as_json)

    def _require_deployed_variables(self, server: client.Server) -> None:
        """A deploy fills in the variables, so a run of a deployed flow must be given the same values."""
        from orchestrator.cli import sources

        given = [f"--var {name}" for name in self.source.variables]
        given += [name for name in os.environ if name.startswith("BUNDLE_VAR_")]
        if not given:
            return
        project = self.project
        for key, loaded in sources.with_those_it_starts(project, self.key).items():
            job_id = sources.deployed_id(server, project, key)
            deployed = _deployed_job(server, job_id) if job_id else None
            wanted = sources.with_deployed_ids(server, project, loaded).job.as_data()
            if not deployed or deployed.as_data() != wanted:
                raise Refused(
                    f"{listed(given)} cannot change a deployed flow, and '{key}' was deployed with other "
                    f"values or settings. Deploy it again, or run the files with `headrace run {self.key}`."
                )

    def files(self, server: client.Server) -> dict[str, Any]:
        from jobs.formats.uploads import build_artifacts
        from orchestrator.cli import sources

        project = self.project
        jobs = sources.with_those_it_starts(project, self.key)
        stubbed = {(self.key, task) for task in self.stubs}
        needed = [m for m in project.missing if m.job in (None, *jobs) and (m.job, m.task) not in stubbed]
        sources.refuse_for(project.errors + needed + ([] if self.force else project.mismatches))
        build_artifacts(project)
        filled = [sources.with_deployed_ids(server, project, loaded) for loaded in jobs.values()]
        request = sources.as_request(project, filled) | {"key": self.key, "stubs": self.stubs}
        if not server.is_local:
            return request | {"files": sources.upload(server, project)}
        source = vars(self.source) | {"path": os.path.abspath(self.source.path), "key": self.key}
        # A repair may be asked for in another environment, which would choose another target or other values.
        source |= {"target": project.target, "exported": project.exported}
        return request | {"folder": str(project.root), "source": source}


def _deployed_job(server: client.Server, job_id: int) -> "Job | None":
    """None if this version of the command cannot read the server's definition."""
    from jobs.formats.loading import load_text

    jobs = load_text("flow.yml", server.call("GET", f"/jobs/{job_id}/export")).jobs
    return jobs[0].job if jobs else None


def _stubs(texts: list[str] | None) -> dict[str, Any]:
    stubs = {}
    for key, equals, file in (text.partition("=") for text in texts or ()):
        if equals and not file:
            raise Refused(f"--stub {key}= needs the name of a JSON file with the task's values.")
        stubs[key] = options.json_object(Path(file), file) if file else {}
    return stubs
