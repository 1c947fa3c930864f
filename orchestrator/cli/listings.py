"""Commands that list flows, runs and a run's tasks."""

from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Option

from orchestrator.cli import client, options
from orchestrator.cli.deadlines import show_deadlines
from orchestrator.cli.flows import find
from orchestrator.cli.output import print_json, print_table, say, seconds

_JOBS_PAGE, _RUNS_PAGE = 100, 25
#: `status` makes a request for each of so many failed tasks.
_FAILURES_READ = 20
_DAY = ["%Y-%m-%d"]


def flows(as_json: options.Json = False) -> None:
    """List flows, newest first."""
    found = list(in_pages(client.connect(), "2.2/jobs/list", "jobs", limit=_JOBS_PAGE))
    if as_json:
        return print_json(found)
    rows = [
        (job["job_id"], job["settings"]["name"], _starter(job["settings"]), _origin(job["headrace"]))
        for job in found
    ]
    return (
        print_table(("Id", "Flow", "Starts", "Deployed from"), rows) if rows else say("There are no flows.")
    )


def runs(
    flow: Annotated[str | None, Argument(help="A flow's id, name or key. By default all.")] = None,
    limit: Annotated[int, Option(min=1, max=10**9, help="How many at most.")] = 20,
    active: Annotated[bool, Option("--active", help="Only those that have not ended.")] = False,
    since: Annotated[
        datetime | None, Option(formats=_DAY, help="The first day, by when they started.")
    ] = None,
    until: Annotated[datetime | None, Option(formats=_DAY, help="The last day.")] = None,
    failed_task: Annotated[str | None, Option(help="Only those in which this task failed.")] = None,
    target: options.Target = None,
    as_json: options.Json = False,
) -> None:
    """List runs, newest first."""
    options.refuse_unused("without a flow's name", {"--target": not flow and target})
    server = client.connect()
    query = {"job_id": flow and find(server, flow, target)[1]["job_id"], "active_only": active}
    query |= {"start_time_from": _millis(since, time.min), "start_time_to": _millis(until, time.max)}
    query["failed_task"] = failed_task
    listed = in_pages(server, "2.2/jobs/runs/list", "runs", limit=min(limit, _RUNS_PAGE), **query)
    found = list(islice(listed, limit))
    print_json(found) if as_json else _show_runs(found)


def status(run_id: options.RunId, as_json: options.Json = False) -> None:
    """Show the state of a run and of each of its tasks, with the reasons."""
    from jobs.rules.states import TaskState
    from orchestrator.cli.progress import labelled

    server = client.connect()
    run = server.get("2.1/jobs/runs/get", run_id=run_id, only_latest=True)  # 2.1 is not paged
    if as_json:
        return print_json(run)
    if "task_key" not in run:
        _show_runs([run])
        say(f"{run['state']['state_message']} {run['run_page_url']}".lstrip() + "\n")
        if not run["end_time"]:
            _show_outlook(server, run)
        if deadlines := server.get(f"/runs/{run['run_id']}/deadlines")["deadlines"]:
            show_deadlines(deadlines)
            say("")
    if cause := run["headrace"].get("first_cause"):
        say(f"{cause['text']}\n{cause['url']}\n")
    tasks = [run] if "task_key" in run else run.get("tasks", [])
    failed = [task["run_id"] for task in tasks if task["headrace"]["state"] == TaskState.FAILED]
    printed = {each: _last_line(server, each) for each in failed[:_FAILURES_READ]}
    rows = [
        (task["task_key"], labelled(state), *_times(task), _why(task, printed.get(task["run_id"], "")))
        for task in tasks
        for state in [TaskState(task["headrace"]["state"])]
    ]
    return print_table(("Task", "State", "Queued", "Took", "Why"), rows) if rows else None


def _last_line(server: client.Server, task_run_id: int) -> str:
    """Of the process behind a task's failure, if its error says only how it ended."""
    cause = server.get("2.2/jobs/runs/get", run_id=task_run_id)["headrace"].get("first_cause", {})
    return cause.get("output", "").rpartition("\n")[2]


def _why(task: dict[str, Any], last_line: str) -> str:
    return task["state"]["state_message"] + f" Last line: {last_line}" * bool(last_line)


def _millis(day: datetime | None, of_day: time) -> int | None:
    """In this machine's zone. The API takes no time before 1970, and 0 as no limit."""
    if not day:
        return None
    day = min(max(day, datetime(1970, 1, 2)), datetime(8999, 1, 1))
    return int(datetime.combine(day, of_day).timestamp() * 1000)


def _show_outlook(server: client.Server, run: dict[str, Any]) -> None:
    found = server.get(f"/runs/{run['run_id']}/usual-times")
    for task in run.get("tasks", ()):
        if task["headrace"]["state"] == "RUNNING" and (usual := found["usual_millis"].get(task["task_key"])):
            say(f"{task['task_key']} usually takes {seconds(usual)}.")
    if end := found["expected_end_time"]:
        say(f"The run should end at about {datetime.fromtimestamp(end / 1000):%Y-%m-%d %H:%M:%S}.\n")


def in_pages(server: client.Server, path: str, field: str, **query: Any) -> Iterator[dict[str, Any]]:
    token: str | None = ""
    while token is not None:
        page = server.get(path, page_token=token, **query)
        yield from page[field]
        token = page.get("next_page_token")


def _starter(settings: dict[str, Any]) -> str:
    if starter := settings.get("schedule"):
        text = f"{starter['quartz_cron_expression']} {starter.get('timezone_id', '')}".strip()
    elif starter := settings.get("trigger"):
        text = ", ".join(kind.replace("_", " ") for kind in starter if kind != "pause_status")
    elif (starter := settings.get("continuous")) is not None:
        text = "continuous"
    else:
        return "by hand"
    return text + " (paused)" * (starter.get("pause_status") == "PAUSED")


def _origin(ours: dict[str, Any]) -> str:
    return " / ".join(filter(None, map(ours.get, ("bundle", "target", "key"))))


def _show_runs(found: list[dict[str, Any]]) -> None:
    from jobs.rules.states import RunState
    from orchestrator.cli.progress import labelled

    rows = [
        (
            run["run_id"],
            run["run_name"],
            labelled(RunState(run["headrace"]["state"])),
            f"{datetime.fromtimestamp(run['start_time'] / 1000):%Y-%m-%d %H:%M:%S}",
            *_times(run),
            run["headrace"]["cause"].replace("_", " ").lower(),
        )
        for run in found
    ]
    print_table(("Run", "Flow", "State", "Started", "Queued", "Took", "Cause"), rows) if rows else say(
        "There are no runs."
    )


def _times(run: dict[str, Any]) -> list[str]:
    """How long a run or a task waited in the queue, and how long it ran."""
    spans = (run["headrace"].get(name) for name in ("queue_millis", "run_millis"))
    return ["" if millis is None else seconds(millis) for millis in spans]
