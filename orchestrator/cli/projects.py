"""Commands that check and publish a project's files."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jobs.spec.problems import Refused
from jobs.spec.words import counted
from orchestrator.cli import client, options
from orchestrator.cli.output import BAD_INPUT, note, print_json, say

if TYPE_CHECKING:
    from jobs.formats.project import Diagnostic, Project
    from orchestrator.cli.sources import Source

#: Matches settings that name something on a server. If there are none, `validate` does not start Django.
_NAMES_THE_OUTSIDE = re.compile(
    r'"(default_connection|run_as|permissions|access_control_list|'
    r'\w+_notifications|file_arrival|table_update|updates_tables)":|secrets/|stream_has_data',
    re.IGNORECASE,
)


def validate(
    path: options.ProjectPath = Path(),
    target: options.Target = None,
    variables: options.Variables = None,
    connection: options.Connection = None,
    dialect: options.Dialect = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if there is a finding, too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Check a file or a bundle, and change nothing."""
    from orchestrator.cli.sources import Source

    project = _examined(Source(str(path), target, options.pairs("--var", variables), connection, dialect))
    findings = project.all_findings
    if as_json:
        print_json(project.as_data())
    else:
        for error in project.errors:
            say(f"Error: {error}")
        _show_findings(findings)
        for loaded in () if project.errors else project.jobs:
            say(f"{loaded.key}: {loaded.job.name}, {counted(len(loaded.job.tasks), 'task')}")
        verdict = f"Not valid: {counted(len(project.errors), 'error')}" if project.errors else "Valid"
        say(f"{verdict}, with {counted(len(findings), 'finding')}." if findings else f"{verdict}.")
    if fails_strictly := strict and findings and not project.errors:
        note(f"Error: --strict allows no findings, and this has {len(findings):,}.")
    raise typer.Exit(BAD_INPUT if project.errors or fails_strictly else 0)


def deploy(
    path: options.ProjectPath = Path(),
    target: options.Target = None,
    variables: options.Variables = None,
    paused: Annotated[bool, typer.Option("--paused", help="Let no schedule or trigger fire.")] = False,
    preview: options.Preview = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Update the flows that this file deployed from elsewhere.")
    ] = False,
    separate: Annotated[
        bool, typer.Option("--separate", help="Make new flows beside those that look the same.")
    ] = False,
    force: options.Force = False,
    connection: options.Connection = None,
    dialect: options.Dialect = None,
    as_json: options.Json = False,
    # CI scripts for Databricks pass these. A deploy asks nothing, and leaves no lock behind.
    _auto_approve: Annotated[bool, typer.Option("--auto-approve", hidden=True)] = False,
    _force_lock: Annotated[bool, typer.Option("--force-lock", hidden=True)] = False,
) -> None:
    """Publish a file's or a bundle's jobs, with their code."""
    from jobs.formats import checkout
    from jobs.formats.uploads import build_artifacts
    from orchestrator.cli import sources

    if take_over and separate:
        raise Refused("Give --take-over or --separate, not both.")
    source = sources.Source(str(path), target, options.pairs("--var", variables), connection, dialect)
    sources.refuse_for((project := source.load()).blockers)
    project = source.reload_for(server := client.connect(), project)
    sources.refuse_for(project.blockers + ([] if force else project.mismatches))
    git = checkout.state(project.root)  # before a build writes its own files
    build_artifacts(project)
    answer = server.post(
        "/deploy",
        **sources.as_request(project, project.jobs),
        files=sources.upload(server, project, contents=not preview),
        declared_keys=sorted(project.declared_keys),
        former_names=project.former_names,
        lookalikes="take_over" if take_over else "separate" if separate else "refuse",
        git=git,
        paused=paused,
        preview=preview,
    )
    sources.add_findings(project, answer["findings"])
    if as_json:
        print_json(answer | {"findings": [finding.as_data() for finding in project.findings]})
        return
    _show_findings(project.findings)
    _show_deployed(answer["flows"], preview)
    for error in answer["table_errors"]:
        note(error)
    if not (preview or server.is_running):
        note("No server is running, so nothing fires yet. `headrace up` starts one.")


def schema() -> None:
    """Print the JSON Schema of a job file, for your editor."""
    from jobs.formats.schema import file_schema

    print_json(file_schema())


def _examined(source: "Source") -> "Project":
    """Loads the project with its findings, including the server's if it can be asked."""
    from jobs.rules.findings import findings
    from orchestrator.cli import sources

    project = source.load()
    request = sources.as_request(project, project.jobs)
    try:
        server = client.running()
        bodies = (task.body for loaded in project.jobs for task in loaded.job.by_key.values())
        names_stored = any(body.names_stored_objects for body in bodies)
        if not project.errors and (server or names_stored or _NAMES_THE_OUTSIDE.search(json.dumps(request))):
            project = source.reload_for(server := server or client.connect(), project)
            answer = server.post("/validate", **sources.as_request(project, project.jobs))
            sources.add_findings(project, answer["findings"])
            return project
    except client.ApiError as error:
        note(f"Connections, secrets and other flows were not checked. {error}")
    for loaded in project.jobs:
        project.findings += map(loaded.diagnostic, findings(loaded.job).problems(loaded.job))
    return project


def _show_findings(findings: list["Diagnostic"]) -> None:
    """Prints equal findings once, since hundreds of tasks may name the same missing connection."""
    alike: dict[str, list[Diagnostic]] = {}
    for finding in findings:
        alike.setdefault(finding.message, []).append(finding)
    for first, *others in alike.values():
        say(f"Finding: {first}" + f" (Also in {counted(len(others), 'other place')}.)" * bool(others))


def _show_deployed(flows: list[dict[str, Any]], preview: bool) -> None:
    for flow in flows:
        parts = [flow["name"], *(["(paused)"] if flow["paused"] else []), flow["url"] or ""]
        say(f"{flow['action'].capitalize():<10} {' '.join(parts)}".rstrip())
        for change in flow["changes"]:
            say(f"{'':<10}   {change}")
    changed = sum(flow["action"] != "unchanged" for flow in flows)
    if preview:
        say(f"A deploy would change {counted(changed, 'flow')}. Nothing was changed.")
    else:
        say(f"Deployed: {counted(changed, 'flow')} changed." if changed else "No flow changed.")
