"""The panel beside a run: the selected task or iteration, or else the run as a whole."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from headrace._shared.typed_values import in_brief, plain
from jobs.models import FlowVersion
from jobs.rules.states import UNSUCCESSFUL, TaskState
from jobs.spec.base import as_text
from jobs.spec.problems import Missing
from jobs.spec.text import whole_number
from jobs.versions.functions import function_code
from orchestrator.pages.common.paging import typed
from orchestrator.pages.common.signed_in import user_of
from orchestrator.pages.runs import values, why
from orchestrator.pages.runs.compare import since_it_worked
from orchestrator.pages.runs.dbt_tab import dbt_context
from orchestrator.pages.runs.live.feeds import DBT, OUTPUT, THE_RUN, TROUBLE
from orchestrator.pages.runs.log_tab import log_context
from orchestrator.pages.runs.logs import Log
from orchestrator.pages.runs.output.tab import output_context
from orchestrator.pages.runs.repair import default_plan
from orchestrator.pages.runs.stages import Stage
from orchestrator.pages.runs.value_trends import numbers_in
from runs.access.other_flows import Reader
from runs.access.permissions import runs_for
from runs.explaining import iteration_search
from runs.explaining.first_cause import by_blame, culprit_of_run
from runs.explaining.iterations import CANCELED, FAILED, Iterations, as_they_stood
from runs.explaining.lateness import standings_of
from runs.explaining.usual_times import expected_end, is_slow, usual_times
from runs.models import Attempt, DbtNode, TaskRun, outputs, resolved

#: The parts of a run page's query that belong to the panel.
PANEL_QUERY = (
    "task",
    "tab",
    "attempt",
    "items",
    "failures",
    "canceled",
    "input",
    "slowest",
    "find",
    "go",
    "from",
    "line",
    "full",
)
_PAGE = 50
_FAILURES_SHOWN = 4
_VALUE_CHARACTERS = 10_000
_TABLE_ROWS = 200


def panel_context(request: HttpRequest, stage: Stage) -> dict[str, Any]:
    outer = request.GET.copy()
    for name in PANEL_QUERY:
        outer.pop(name, None)
    if not (chosen := typed(request, "task")):
        return {"outer": outer, **_overview(request, stage)}
    here = outer.copy()
    here["task"] = chosen
    return {"outer": outer, "here": here, **TaskPanel(request, stage, _task_named(stage, chosen)).context()}


def _overview(request: HttpRequest, stage: Stage) -> dict[str, Any]:
    failed = [task for task in stage.tasks.values() if task.state in UNSUCCESSFUL]
    first = culprit_of_run(stage)
    others = sorted((task for task in failed if task is not first), key=by_blame)
    waiting = [task for task in stage.tasks.values() if task.state is TaskState.WAITING]
    reader = Reader(user_of(request))
    repairs = stage.run.repair_history.filter(number__lte=stage.number)
    return {
        "first_cause": first and why.trouble(reader, stage, first),
        "troubles": [why.trouble(reader, stage, task) for task in others[:_FAILURES_SHOWN]],
        "more_troubles": max(len(others) - _FAILURES_SHOWN, 0),
        "waiting": [why.trouble(reader, stage, task) for task in waiting[:_FAILURES_SHOWN]],
        "blocking_runs": why.blocking_runs(stage),
        "parameters": shown_pairs(stage.parameters),
        "plan": default_plan(stage) if failed else None,
        "repairs": repairs.select_related("user").defer("tasks_before") if stage.number else [],
        "watched": f"{THE_RUN} {TROUBLE}",
        "deadlines": standings_of(stage.run, timezone.now()),
        "comparison": since_it_worked(stage),
        **_outlook(stage),
        **(values.written_files(stage.run, request.GET.get("items")) if stage.is_latest else {}),
    }


def _outlook(stage: Stage) -> dict[str, Any]:
    now, tasks = timezone.now(), stage.tasks.values()
    if not (stage.is_latest and (end := expected_end(stage.run, tasks, now))):
        return {}
    usual = usual_times(stage.run)
    slow = [task for task in tasks if not task.state.ended and is_slow(task, usual.get(task.key))]
    return {"expected_end": end, "time_left": end - now, "slow_tasks": slow[:_FAILURES_SHOWN]}


def _task_named(stage: Stage, name: str) -> TaskRun:
    """By id, which may be that of an iteration or an attempt, or else by key."""
    rows = stage.run.tasks
    if (number := whole_number(name)) and name not in stage.tasks:
        row = rows.filter(pk=number).first() or rows.filter(attempts=number).first()
        if row:
            return as_they_stood(stage, [row])[0] if row.loop_id else stage.tasks[row.key]
    if task := stage.tasks.get(stage.job.loop_of.get(name, name)):
        return task
    raise Missing(f"Run {stage.run.pk} has no task '{name}'.")


@dataclass
class TaskPanel:
    request: HttpRequest
    stage: Stage
    task: TaskRun

    def context(self) -> dict[str, Any]:
        task, job = self.task, self.stage.job
        top = self.stage.tasks[self._loop_key or task.key]
        # A repair may have renamed the task inside a loop, whose earlier iterations remain.
        spec = job.by_key.get(task.key) or job.by_key[top.key]
        displays = spec.body.runs_project_code and not (spec.loop or spec.body.has_dbt_nodes)
        tabs: dict[str, Callable[[], dict[str, Any]]] = {
            "why": self._why,
            **({"models": self._models} if spec.body.has_dbt_nodes else {}),
            **({"iterations": self._iterations} if spec.loop else {"log": self._log}),
            **({"code": self._code} if spec.body.function_name else {}),
            **({"output": self._output} if displays else {}),
            "parameters": self._parameters,
            **({} if spec.loop or spec.body.has_dbt_nodes else {"values": self.values}),
            "attempts": self._attempts,
        }
        asked = self.request.GET.get("tab", "")
        tab = asked if asked in tabs else self._default_tab(bool(spec.loop))
        if asked not in tabs and "models" in tabs and self._shows_models:
            tab = "models"
        shared: dict[str, Any] = {
            "task": task,
            "top": top,
            "spec": spec,
            "tabs": list(tabs),
            "tab": tab,
            "watched": top.key,
        }
        if not task.loop_id and (tab == "why" or task.state is TaskState.RUNNING):
            usual = usual_times(self.stage.run).get(task.key)
            shared |= {"usual": usual, "is_slow": is_slow(task, usual)}
        return shared | {"attempt": self.attempt, "tab_template": f"runs/panel/{tab}.html"} | tabs[tab]()

    @property
    def _loop_key(self) -> str | None:
        return self.task.loop.key if self.task.loop else None

    @cached_property
    def attempt(self) -> Attempt | None:
        number = whole_number(self.request.GET.get("attempt")) or self.task.attempt_id
        if not (number and self.task.pk):
            return None
        return self.task.attempts.filter(pk=number).defer("output", "resolved").first()

    def _default_tab(self, is_loop: bool) -> str:
        """The tab that someone who selects the task most likely wants to see."""
        if is_loop:
            return "iterations" if self.task.started_at else "why"
        at_work = self.task.queue and self.task.state in (TaskState.RUNNING, TaskState.SUCCEEDED)
        return "log" if at_work and self.attempt else "why"

    def _why(self) -> dict[str, Any]:
        stage, task, user = self.stage, self.task, user_of(self.request)
        links = [] if task.loop_id else why.chain(stage, task.key)
        cause = stage.tasks[links[-1].key] if len(links) > 1 else task
        child = task.detail.child if task.started_at else None
        reader = Reader(user)
        spec = stage.job.by_key.get(task.key)
        inner = spec.loop.task if spec and spec.loop else spec
        has_runs = bool(inner and inner.job_call and task.started_at and not task.state.ended)
        return {
            "reason": reader.in_full(task.reason.get("text", ""), task.detail, task.attempt_id),
            "chain": links,
            "steps": links[1:-1][-20:],
            "steps_left_out": max(len(links) - 22, 0),
            "trouble": why.trouble(reader, stage, cause),
            "deadlines": standings_of(stage.run, timezone.now(), task.key),
            "queue_reason": why.queue_reason(user, stage.run, cause),
            # The page fetches a check's rounds again when this hash changes. It uses a secret key, so
            # that it reveals nothing about a flow that the user may not see.
            "rounds_mark": salted_hmac("rounds", repr((task.state, task.reason, task.detail))).hexdigest()[
                :8
            ],
            "child": child and runs_for(user).filter(pk=child).first(),
            "has_runs": has_runs,
            "waiting_below": why.waiting_below(reader, task) if has_runs else [],
            "plan": default_plan(stage) if cause.state in UNSUCCESSFUL else None,
            "watched": " ".join([THE_RUN, self._loop_key or task.key, *(link.key for link in links)]),
        }

    @property
    def _shows_models(self) -> bool:
        """Whether they say more than the Why tab, which explains a failure outside any model."""
        if not self.attempt or self.task.state is TaskState.RUNNING:
            return bool(self.attempt)
        nodes = self.attempt.dbt_nodes.exclude(kind=DbtNode.COMMAND)
        return (nodes if self.task.state is TaskState.SUCCEEDED else nodes.filter(state="FAILED")).exists()

    def _models(self) -> dict[str, Any]:
        watched = f"{self._loop_key or self.task.key} {DBT}"
        return dbt_context(self.request, self.attempt) | {"watched": watched} if self.attempt else {}

    def _log(self) -> dict[str, Any]:
        if not self.attempt:
            return {}
        return log_context(self.request, Log(self.task.run_id, self.attempt.pk))

    def _output(self) -> dict[str, Any]:
        if not self.attempt:
            return {}
        watched = f"{self._loop_key or self.task.key} {OUTPUT}"
        return output_context(self.request, self.task.run_id, self.attempt) | {"watched": watched}

    def _iterations(self) -> dict[str, Any]:
        asked, counted = self.request.GET, Iterations(self.stage, self.task)
        states = FAILED if asked.get("failures") else CANCELED if asked.get("canceled") else ()
        ids = iteration_search.find(counted, states, typed(self.request, "input"), bool(asked.get("slowest")))
        page = Paginator(ids, _PAGE).get_page(asked.get("items"))
        rows = [
            (row, why.short_input_of(row), why.short_reason_of(self.stage, row))
            for row in iteration_search.load(counted, page)
        ]
        return {"page": page, "iterations": rows, "counted": counted}

    def _code(self) -> dict[str, Any]:
        body = self.stage.job.by_key[self.task.key].body
        snapshot = FlowVersion.objects.values_list("snapshot", flat=True).get(pk=self.stage.version_id)
        return {"code": function_code(snapshot, body.path or "", body.function_name or "")}

    def _parameters(self) -> dict[str, Any]:
        settings = in_brief(resolved.unpack(self.task.run_id, self.attempt.resolved)) if self.attempt else {}
        return {
            "item": self.task.item and [("input", shown(why.input_of(self.task)))],
            "settings": shown_pairs(resolved.each_in_brief(resolved.flattened(settings))),
            "parameters": shown_pairs(self.stage.parameters),
        }

    def values(self) -> dict[str, Any]:
        stored = self.attempt.output if self.attempt else None
        output = outputs.unpack(self.task.run_id, stored, outputs.masked_with_types)
        table, typed_values = output.get("table"), output.get("values", {})
        return {
            "values": [(name, shown(value), kind) for name, value, kind in values.small_values(typed_values)],
            **values.stored_values(self.task.run_id, typed_values),
            "result": [("result", shown(output["result"]))] if "result" in output else [],
            "table": table,
            "has_numbers": not self.task.loop_id and any(numbers_in(plain(output))),
            "rows": table and table["rows"][:_TABLE_ROWS],
        }

    def _attempts(self) -> dict[str, Any]:
        attempts = Attempt.objects.filter(task=self.task.pk or 0).defer("output", "resolved", "trace")
        attempts = attempts.filter(repair__lte=self.stage.number)
        pages = Paginator(attempts.prefetch_related("worker").order_by("-number"), _PAGE)
        return {"page": pages.get_page(self.request.GET.get("items"))}


def shown(value: Any) -> str:
    text = as_text(value)
    cut = len(text) - _VALUE_CHARACTERS
    return f"{text[:_VALUE_CHARACTERS]}… ({cut:,} more characters)" if cut > 0 else text


def shown_pairs(values: dict[str, Any]) -> list[tuple[str, str]]:
    return [(name, shown(value)) for name, value in values.items()]
