"""Every known reference: how it is spelt, what it means, and where its value comes from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache, reduce
from typing import Any, Protocol

from headrace._shared.typed_values import plain
from jobs.spec.base import as_text
from jobs.spec.job import Job
from jobs.spec.problems import did_you_mean
from jobs.spec.python_values import require_text
from jobs.spec.references import Reference, Unresolvable
from jobs.spec.text import json_or_text

WORKSPACE_ID = 1


@dataclass(frozen=True)
class TaskFacts:
    run_id: int
    executions: int
    retries: int
    result_state: str | None
    error_code: str
    started_at: datetime | None


class Facts(Protocol):
    """What references may know of a run. Whatever is missing raises Unresolvable."""

    job: Job
    job_id: int | None
    run_id: int
    repairs: int
    started_at: datetime
    planned_at: datetime
    zone: tzinfo
    trigger_type: str
    #: `files`, a list of paths; `tables`, from each updated name to its `version` and ISO `at`.
    trigger: Mapping[str, Any]
    workspace_url: str
    own_key: str

    def fire_time(self, earlier: bool) -> datetime | None: ...
    def parameter(self, name: str) -> str: ...
    def input(self) -> Any: ...
    def task(self, key: str) -> TaskFacts: ...
    def value(self, key: str, name: str) -> Any: ...
    def rows(self, key: str, first_only: bool = False) -> list[dict[str, str | None]]: ...
    def secret(self, scope: str, key: str) -> str: ...


@dataclass(frozen=True)
class Entry:
    """In `pattern`, `<name>` stands for one segment. A time is followed by one of TIME_PARTS."""

    pattern: str
    meaning: str
    get: Callable[..., Any]
    is_time: bool = False

    @property
    def may_be_list(self) -> bool:
        endings = (
            "<parameter>",
            "files",
            "updated_tables",
            "<value>",
            "rows",
            "<column>",
            "input",
            "<field>",
        )
        return self.pattern.endswith(endings)


TIME_PARTS: dict[str, Callable[[datetime], Any]] = {
    "iso_date": lambda at: at.date().isoformat(),
    "iso_datetime": lambda at: at.isoformat(timespec="seconds").replace("+00:00", "Z"),
    "year": lambda at: at.year,
    "month": lambda at: at.month,
    "day": lambda at: at.day,
    "hour": lambda at: at.hour,
    "minute": lambda at: at.minute,
    "second": lambda at: at.second,
    "iso_weekday": lambda at: at.isoweekday(),
    "is_weekday": lambda at: at.isoweekday() <= 5,
    "timestamp_ms": lambda at: int(at.timestamp() * 1000),
}


def bizdate(planned_at: datetime, zone: tzinfo) -> date:
    return planned_at.astimezone(zone).date() - timedelta(days=1)


def _present(value: Any, otherwise: str) -> Any:
    if value is None:
        raise Unresolvable(otherwise)
    return value


def _field(item: Any, name: str) -> Any:
    if not isinstance(item, dict) or name not in item:
        # The data is not quoted, because a secret that is cut short would not be masked.
        hint = did_you_mean(name, item) if isinstance(item, dict) else " The value is not an object."
        raise Unresolvable(f"there is no field '{name}'.{hint}")
    return item[name]


def _first_row(facts: Facts, key: str) -> dict[str, str | None]:
    return _present(next(iter(facts.rows(key, first_only=True)), None), f"'{key}' returned no rows.")


def _notebook(facts: Facts, key: str) -> str:
    body = facts.job.by_key[key].body
    return _present(body.path if body.file_is_notebook else None, f"'{key}' is not a notebook.")


def _location(facts: Facts) -> str:
    return _present(facts.job.starter.watched_folder, "the flow watches no folder.")


def _commit(facts: Facts, name: str | None = None) -> dict[str, Any]:
    tables = {table.lower(): commit for table, commit in facts.trigger.get("tables", {}).items()}
    if name is None and len(tables) > 1:
        raise Unresolvable("several tables were updated, so name one.")
    return _present(
        tables.get(name.lower() if name else next(iter(tables), "")),
        "no update of that table started this run.",
    )


def _committed_at(facts: Facts, name: str | None = None) -> datetime:
    return datetime.fromisoformat(_commit(facts, name)["at"]).astimezone(UTC)


def _result_state(facts: Facts, key: str) -> str:
    return _present(facts.task(key).result_state, f"'{key}' has not ended.").lower()


def _task_start(facts: Facts) -> datetime:
    return _present(facts.task(facts.own_key).started_at, "this task has not started.").astimezone(UTC)


def _bizdate_start(facts: Facts) -> datetime:
    return datetime.combine(bizdate(facts.planned_at, facts.zone), time(), facts.zone)


def _fire_time(facts: Facts, earlier: bool) -> datetime:
    missing = f"the flow has no fire time {'before' if earlier else 'after'} this run's planned time."
    return _present(facts.fire_time(earlier), missing).astimezone(UTC)


_TABLES = "job.trigger.table_update"
CATALOGUE = (
    Entry("job.id", "The flow's id", lambda f: f.job_id or 0),
    Entry("job.name", "The flow's name", lambda f: f.job.name),
    Entry("job.run_id", "This run's id", lambda f: f.run_id),
    Entry("job.repair_count", "Repairs so far", lambda f: f.repairs),
    Entry("job.parameters.<parameter>", "A job parameter", lambda f, name: f.parameter(name)),
    Entry("job.start_time", "When the run began, in UTC", lambda f: f.started_at.astimezone(UTC), True),
    Entry("job.trigger.time", "The planned time, in UTC", lambda f: f.planned_at.astimezone(UTC), True),
    Entry("job.trigger.previous_time", "The fire time before, in UTC", lambda f: _fire_time(f, True), True),
    Entry("job.trigger.next_time", "The fire time after, in UTC", lambda f: _fire_time(f, False), True),
    Entry("job.trigger.type", "What started the run", lambda f: f.trigger_type),
    Entry("job.trigger.file_arrival.location", "The watched folder", _location),
    Entry("job.trigger.file_arrival.files", "The new files", lambda f: f.trigger.get("files", [])),
    Entry(f"{_TABLES}.updated_tables", "The updated tables", lambda f: list(f.trigger.get("tables", ()))),
    Entry(f"{_TABLES}.version", "The table's version", lambda f: _commit(f)["version"]),
    Entry(f"{_TABLES}.<table>.version", "A table's version", lambda f, name: _commit(f, name)["version"]),
    Entry(f"{_TABLES}.commit_timestamp", "When the table changed", _committed_at, True),
    Entry(f"{_TABLES}.<table>.commit_timestamp", "When a table changed", _committed_at, True),
    Entry("bizdate", "The day before the planned time", lambda f: bizdate(f.planned_at, f.zone).isoformat()),
    Entry("bizdate", "The day before the planned time", _bizdate_start, True),
    Entry("backfill", "The backfill's planned time", lambda f: f.planned_at.astimezone(f.zone), True),
    Entry("task.name", "This task's key", lambda f: f.own_key),
    Entry("task.run_id", "This task run's id", lambda f: f.task(f.own_key).run_id),
    Entry("task.execution_count", "This task's attempts", lambda f: f.task(f.own_key).executions),
    Entry("task.retry_count", "This task's retries", lambda f: f.task(f.own_key).retries),
    Entry("task.start_time", "When this task began, in UTC", _task_start, True),
    Entry("task.notebook_path", "This task's notebook", lambda f: _notebook(f, f.own_key)),
    Entry("tasks.<task>.values.<value>", "A task value", lambda f, key, name: f.value(key, name)),
    Entry("tasks.<task>.result_state", "How a task ended", _result_state),
    Entry("tasks.<task>.error_code", "Why a task failed", lambda f, key: f.task(key).error_code),
    Entry("tasks.<task>.run_id", "A task run's id", lambda f, key: f.task(key).run_id),
    Entry("tasks.<task>.execution_count", "A task's attempts", lambda f, key: f.task(key).executions),
    Entry("tasks.<task>.notebook_path", "A task's notebook", _notebook),
    Entry("tasks.<task>.output.rows", "A SQL task's rows", lambda f, key: f.rows(key)),
    Entry("tasks.<task>.output.first_row", "A SQL task's first row", _first_row),
    Entry(
        "tasks.<task>.output.first_row.<column>",
        "A cell of a SQL task's first row",
        lambda f, key, column: _field(_first_row(f, key), column),
    ),
    Entry("input", "The loop's item", lambda f: plain(f.input())),
    Entry(
        "input.<field>",
        "A field of the loop's item",
        lambda f, *names: reduce(_field, names, plain(f.input())),
    ),
    Entry("workspace.id", "This server's id", lambda f: WORKSPACE_ID),
    Entry("workspace.url", "This server's address", lambda f: f.workspace_url),
    Entry("secrets.<scope>.<key>", "A secret", lambda f, scope, key: f.secret(scope, key)),
)


@lru_cache(maxsize=4096)
def identify(reference: Reference) -> tuple[Entry, tuple[str, ...]] | None:
    """The entry that a reference names, and the segments that fill its placeholders."""
    for entry in CATALOGUE:
        path, pattern = reference.path, entry.pattern.split(".")
        if entry.is_time and path and path[-1] in TIME_PARTS:
            path = path[:-1]
        elif entry.is_time or reference.shift is not None or reference.time_format is not None:
            continue
        if pattern[-1] == "<field>":
            pattern += pattern[-1:] * (len(path) - len(pattern))
        if len(path) == len(pattern):
            pairs = list(zip(pattern, path, strict=True))
            if all(expected[0] == "<" or expected == given for expected, given in pairs):
                return entry, tuple(given for expected, given in pairs if expected[0] == "<")
    return None


def look_up(facts: Facts, reference: Reference) -> str:
    entry, arguments = _present(identify(reference), "it is not a known reference.")
    if reference.counts and not entry.may_be_list:
        raise Unresolvable("len counts the items of a list, and this is never one.")
    value = entry.get(facts, *arguments)
    if entry.is_time:
        try:
            at = value + reference.shift if reference.shift else value
            value = (
                at.strftime(reference.time_format)
                if reference.time_format
                else TIME_PARTS[reference.path[-1]](at)
            )
        except (OverflowError, ValueError):
            raise Unresolvable("the date is out of range.") from None
    elif facts.job.written_in and (taker := facts.job.by_key.get(facts.own_key)):
        require_text(taker, reference, value)
    return as_text(_length(value) if reference.counts else value)


def _length(value: Any) -> int:
    """A parameter is always text, so a list that is written as JSON counts too."""
    items = json_or_text(value or "[]") if isinstance(value, str) else value
    if not isinstance(items, list | dict):
        raise Unresolvable("its value is not a list or an object, so it has no length.")
    return len(items)
