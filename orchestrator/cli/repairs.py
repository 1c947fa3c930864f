"""Commands that step into a run: repair, mark and retry-now."""

import os
from typing import Annotated, Any

from typer import Argument, Option

from jobs.rules.states import RunState
from jobs.spec.problems import Refused
from jobs.spec.words import joined, listed
from orchestrator.cli import client, options
from orchestrator.cli.output import note, print_json, say

_HEADINGS = {"mark": "Mark", "rerun": "Rerun", "decide_again": "Decide again"}
_HEADINGS_OF_THE_REST = {"keep": "Keep", "go_on": "Go on"}
Dependants = Annotated[bool, Option(help="Decide again the tasks downstream that had executed.")]


def repair(
    run_id: options.RunId,
    tasks: Annotated[
        list[str] | None,
        Option("--task", metavar="TASK", help="Rerun this. By default, what did not succeed."),
    ] = None,
    afresh: Annotated[
        list[str] | None,
        Option(metavar="TASK", help="Keep none of the finished work of this loop, Run job or dbt task."),
    ] = None,
    dependants: Dependants = True,
    params: options.Params = None,
    reset_params: Annotated[bool, Option("--reset-params", help="Forget earlier repairs' --params.")] = False,
    publish: Annotated[bool, Option("--publish", help="Publish the flow's draft first.")] = False,
    preview: options.Preview = False,
    wait: options.Wait = True,
    as_json: options.Json = False,
) -> None:
    """Rerun part of a run, ended or under way, with today's settings and code."""
    server, path = client.connect(), f"/runs/{run_id}/repair"
    body: dict[str, Any] = {"tasks": options.listed_keys(tasks), "afresh": options.listed_keys(afresh)}
    body |= {"dependants": dependants, "reset_parameters": reset_params, "publish": publish}
    plan = server.post(path, **body, preview=True)
    if plan["unpublished"] and not publish:
        note("The flow has unpublished changes, which a repair does not use. --publish publishes them first.")
    if lost := plan.get("lost_by_publishing"):
        note(f"Publishing takes away {joined(lost)}, which the draft's last editor lacks.")
    given: dict[str, Any] = {"job_parameters": options.pairs("--params", params, plan["parameters"])}
    # Only a server on this machine may point at files here.
    if plan["source"] and server.is_local:
        given |= _todays_settings(server, **plan["source"])
    if any(given.values()):
        plan = server.post(path, **body, **given, preview=True)
    _show_and_do(server, run_id, path, body | given, plan, preview=preview, wait=wait, as_json=as_json)


def mark(
    run_id: options.RunId,
    task: Annotated[str, Argument(help="The task's key.")],
    result: Annotated[str, Argument(help="succeeded, failed or skipped.")],
    reason: Annotated[str, Option(metavar="TEXT", help="Why. It is shown with the result.")] = "",
    values: Annotated[
        list[str] | None, Option("--value", metavar="NAME=VALUE", help="A task value: JSON, or else text.")
    ] = None,
    outcome: Annotated[str, Option(metavar="true|false", help="For an If/else.")] = "",
    dependants: Dependants = False,
    preview: options.Preview = False,
    wait: Annotated[
        bool | None,
        Option(help="Show progress until the run ends. By default, unless other branches are under way."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Set the result of a task, stopping it if need be, and go on with what follows it."""
    from jobs.rules.marks import typed_value

    if not (reason or preview):
        raise Refused("Say why with --reason.")
    server, path = client.connect(), f"/runs/{run_id}/mark"
    body: dict[str, Any] = {
        "task": task,
        "result": result,
        "reason": reason,
        "outcome": outcome,
        "dependants": dependants,
    }
    body["values"] = dict(map(typed_value, values or ()))
    plan = server.post(path, **body, preview=True)
    wait = not plan["go_on"] if wait is None else wait
    _show_and_do(server, run_id, path, body, plan, preview=preview, wait=wait, as_json=as_json)


def retry_now(
    run_id: options.RunId,
    task: Annotated[str, Argument(help="The task's key.")],
    iteration: options.Iteration = None,
) -> None:
    """Start the next attempt of a task that waits to retry."""
    server = client.connect()
    found = server.get(f"/runs/{run_id}/task", task=task, iteration=iteration and iteration - 1)
    server.post(f"/runs/{found['run_id']}/retry-now")
    say(f"{task} is queued for its next attempt.")


def _show_and_do(
    server: client.Server,
    run_id: int,
    path: str,
    body: dict[str, Any],
    plan: dict[str, Any],
    *,
    preview: bool,
    wait: bool,
    as_json: bool,
) -> None:
    from orchestrator.cli.progress import start_and_follow

    for line in _in_words(plan, in_full=preview):
        say(line, err=as_json)
    if not preview:
        seen = {name: plan[name] for name in ("after_repairs", "fingerprint")}
        start_and_follow(server, path, body | seen, wait=wait, as_json=as_json, run_id=run_id)
    elif as_json:
        print_json(plan)


def _in_words(plan: dict[str, Any], in_full: bool) -> list[str]:
    headings, forecast = _HEADINGS | (_HEADINGS_OF_THE_REST if in_full else {}), plan["forecast"]
    lines = [f"{heading}: {', '.join(plan[name])}" for name, heading in headings.items() if plan[name]]
    lines += [f"  {task['task_key']}: {task['note']}" for task in forecast["tasks"] if task["note"]]
    lines += filter(None, [plan["graph_note"]])
    if in_full and forecast["state"]:
        lines.append(f"If nothing more fails, the run ends as {RunState(forecast['state']).label}.")
    elif in_full:
        lines.append(f"How the run ends depends on {listed(forecast['depends_on'])}.")
    return lines


def _todays_settings(server: client.Server, key: str, **where: Any) -> dict[str, Any]:
    from jobs.formats.uploads import build_artifacts
    from orchestrator.cli.sources import Source, refuse_for, with_deployed_ids, with_those_it_starts

    source = Source(**where)
    for name, value in source.exported.items():
        if os.environ.get(name, value) != value:
            note(f"{name} is ignored, since a repair keeps the variables that the run began with.")
    refuse_for((project := source.reload_for(server, source.load())).errors)
    build_artifacts(project)
    jobs = with_those_it_starts(project, key := project.choose(key).key)
    called = {name: with_deployed_ids(server, project, loaded).job.as_data() for name, loaded in jobs.items()}
    return {"settings": called.pop(key), "called": called}
