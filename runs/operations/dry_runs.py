"""Dry Run: a successful scheduled run, with nothing executed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User
from django.utils import timezone

from jobs.access.permissions import require
from jobs.models import Level, TaskFlow
from jobs.models.transactions import lock, writing
from jobs.rules.rounds import Record
from jobs.rules.slots import Slot
from jobs.rules.states import RunState, TaskState
from jobs.rules.windows import Window
from jobs.spec import limits
from jobs.spec.problems import Conflict, Refused
from runs.access.permissions import runs_for
from runs.checks import waits
from runs.checks.upstream import Question
from runs.engine import progress
from runs.engine.attempts import because
from runs.engine.locking import changing
from runs.engine.starting import Request, create_run, runnable_version
from runs.models import Cause, Lane, Run, TaskRun
from runs.operations.past_slots import PastSlots

_CHECKS_NAMED = 20


@dataclass(frozen=True)
class Effect:
    """What a Dry Run would do to the checks that wait for its runs."""

    released: list[TaskRun]
    still_waiting: list[TaskRun]
    #: Those that the user may not see, or that are too many to name.
    others: int


def dry_run(user: User, flow: TaskFlow, times: Sequence[datetime] = ()) -> list[Run]:
    """With no times, for the latest past fire time, else for now."""
    require(user, Level.MANAGE, flow)
    with writing():
        version = runnable_version(lock(flow))
        # Nothing reads them, and a default that only a real trigger can resolve must not fail the record.
        parameters = {parameter.name: parameter.default for parameter in version.job.parameters}
        slots = checked_slots(flow, times)
        requests = (Request(Cause.DRY_RUN, user, parameters, planned_at=s.at, zone=s.zone) for s in slots)
        runs = [_succeed(create_run(flow, version, request), user) for request in requests]
        waits.recheck(flow.pk, slots[0].at, slots[-1].at)
    return runs


def checked_slots(flow: TaskFlow, times: Sequence[datetime]) -> list[Slot]:
    """Oldest first."""
    now, past = timezone.now(), PastSlots(flow)
    if len(times) > limits.DRY_RUN_TIMES:
        raise Refused(f"A Dry Run covers at most {limits.DRY_RUN_TIMES} times.")
    times = sorted(set(times or [slot.at for slot in past.latest(now, 1)] or [now]))
    window = Window(times[0], times[-1], past.today.zone)
    if window.last > now:
        raise Refused(f"{window.shown(window.last)} has not come yet. A Dry Run is for past times.")
    if active := flow.runs.filter(lane=Lane.AUTO, planned_at__in=times, ended_at=None).first():
        shown = window.shown(active.planned_at)
        raise Conflict(f"Run {active.pk} of {shown} has not ended. Wait for it, or cancel it first.")
    known = past.choose(times).exact
    unknown = [at for at in times if at not in known]
    if unknown and flow.live_job.starter.has_fixed_times and window.last != now:
        meant = past.choose(unknown[:1]).slots[0].at
        hint = f" That day's is {window.shown(meant)}." if meant != unknown[0] else ""
        raise Refused(f"{window.shown(unknown[0])} is not a fire time of '{flow.name}'.{hint}")
    return [known.get(at) or Slot(at, window.zone) for at in times]


def effect(user: User, flow: TaskFlow, times: Sequence[datetime]) -> Effect:
    """`times` are those of `checked_slots`."""
    require(user, Level.VIEW, flow)
    waiting, now = waits.waiting_on(flow.pk, times[0], times[-1]), timezone.now()
    records = [Record(2**63, at, False, RunState.SUCCEEDED, node=TaskState.SUCCEEDED) for at in times]
    named = waiting.filter(task__run__in=runs_for(user)).select_related("task__run").order_by("pk")
    released: list[TaskRun] = []
    still_waiting: list[TaskRun] = []
    for task in (wait.task for wait in named[:_CHECKS_NAMED]):
        check = task.run.job.by_key[task.key].check
        assert check
        verdict = Question.of(task.run, check, flow).answer(now, supposing=records)
        (released if verdict.state is TaskState.SUCCEEDED else still_waiting).append(task)
    return Effect(released, still_waiting, waiting.count() - len(released) - len(still_waiting))


def _succeed(run: Run, user: User) -> Run:
    text = f"Dry Run by {user.username}: nothing was executed."
    with changing(run.pk) as change:
        progress.ensure_tasks(change)
        for task in change.top_level():
            change.move(task, TaskState.SUCCEEDED, text, reason=because("dry_run", text))
        change.run.started_at = change.now
        progress.end_run(change, RunState.SUCCEEDED, text)
    return change.run
