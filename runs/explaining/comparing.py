"""What differs between two runs. The run page, the API and the command line all ask here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import chain
from os.path import commonprefix
from typing import Any

from jobs.models import FlowVersion
from jobs.rules import durations
from jobs.rules.selection import top_level_key
from jobs.rules.states import RunState, TaskState
from jobs.spec.base import as_text
from jobs.spec.text import is_same_json
from jobs.versions.changes import DiffEntry, between
from runs.explaining.first_cause import Culprit, culprit_of_run
from runs.explaining.iterations import Iterations, as_they_stood
from runs.explaining.stages import RunStage
from runs.explaining.usual_times import TRIALS, executed, is_stand_in
from runs.models import Attempt, Run, TaskRun, Worker, outputs, resolved
from runs.models.packages import versions_of

_SUCCESSES_SEARCHED = 20
_UPSTREAM_TASKS = 20
_CHARACTERS, _LEAD = 400, 60


@dataclass(frozen=True)
class Changed:
    """A side is None if it has nothing of that name."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class TaskChange:
    before: TaskRun
    after: TaskRun

    @property
    def is_notable(self) -> bool:
        shorter, longer = sorted(self._seconds)
        return self.before.state != self.after.state or durations.is_notably_longer(longer, shorter)

    @property
    def slowdown(self) -> float:
        return self._seconds[1] - self._seconds[0]

    @property
    def _seconds(self) -> list[float]:
        if is_stand_in(self.before) or is_stand_in(self.after):
            return [0, 0]
        return [(task.duration or timedelta()).total_seconds() for task in (self.before, self.after)]


def last_success(stage: RunStage) -> Run | None:
    """The flow's last success before this run, and by preference one that executed the task that failed."""
    if not stage.run.flow_id:
        return None
    earlier = Run.objects.filter(flow=stage.run.flow_id, pk__lt=stage.run.pk, state=RunState.SUCCEEDED)
    ids = list(
        earlier.exclude(cause__in=TRIALS).order_by("-pk").values_list("pk", flat=True)[:_SUCCESSES_SEARCHED]
    )
    if ids and (culprit := culprit_of_run(stage)):
        worked = TaskRun.objects.filter(run__in=ids, key=culprit.key, batch=0, state=TaskState.SUCCEEDED)
        ids = list(executed(worked).values_list("run", flat=True)) or ids
    return Run.objects.filter(pk=max(ids)).first() if ids else None


@dataclass
class Comparison:
    before: RunStage
    after: RunStage
    #: The task whose inputs, packages and worker are compared. See `key` for the default.
    asked_key: str = ""

    @cached_property
    def versions(self) -> tuple[FlowVersion, FlowVersion]:
        found = FlowVersion.objects.in_bulk([self.before.version_id, self.after.version_id])
        return found[self.before.version_id], found[self.after.version_id]

    @cached_property
    def code(self) -> list[DiffEntry]:
        return [] if self.before.version_id == self.after.version_id else between(*self.versions)

    @property
    def has_unstored_files(self) -> bool:
        """A local run uses its project's own folder."""
        return bool(self.before.run.inputs.folder or self.after.run.inputs.folder)

    @cached_property
    def parameters(self) -> list[Changed]:
        return _changed(self.before.parameters, self.after.parameters)

    @cached_property
    def tasks(self) -> list[TaskChange]:
        """Those that ended differently, or took notably more or less time."""
        return [change for change in self._shared_tasks if change.is_notable]

    @cached_property
    def key(self) -> str | None:
        """The task that was asked for, or else a run's first cause, or else the one that slowed most."""
        if self.asked_key:
            return top_level_key(self.after.job, self.asked_key)
        for stage in (self.after, self.before):
            if (culprit := culprit_of_run(stage)) and culprit.key in self.after.tasks:
                return culprit.key
        executed_twice = [
            each for each in self._shared_tasks if _own_attempt(each.before) and _own_attempt(each.after)
        ]
        slowest = max(executed_twice, key=lambda change: change.slowdown, default=None)
        return slowest.after.key if slowest else None

    @cached_property
    def rows(self) -> tuple[TaskRun | None, TaskRun | None]:
        """The task in each run. For a loop, the iteration that failed and its counterpart."""
        was, now = (stage.tasks.get(self.key or "") for stage in (self.before, self.after))
        if not (was and now and was.detail.has_inputs and now.detail.has_inputs):
            return was, now
        iteration = Culprit(self.after, now).iteration or Iterations(self.after, now).first(())
        other = iteration and _counterpart(Iterations(self.before, was), iteration)
        return (other, iteration) if other else (was, now)

    @cached_property
    def attempts(self) -> tuple[Attempt, Attempt] | None:
        """None unless both runs executed the task."""
        was, now = ids = [_own_attempt(row) for row in self.rows]
        if not (was and now):
            return None
        found = Attempt.objects.defer("output", "trace").in_bulk(ids)
        return found[was], found[now]

    @cached_property
    def inputs(self) -> list[Changed]:
        """Its settings as resolved, an iteration's input, and the values of the nearest tasks before it."""
        if not self.attempts:
            return []
        sides = zip((self.before, self.after), self.rows, self.attempts, strict=True)
        own = [
            resolved.flattened(resolved.unpack(stage.run.pk, attempt.resolved))
            | ({"input": outputs.masked(row.item)} if row and row.item else {})
            for stage, row, attempt in sides
        ]
        return [*_changed(*own), *self._upstream_values()]

    @cached_property
    def packages(self) -> list[Changed] | None:
        """None unless both attempts recorded theirs."""
        digests = [attempt.packages for attempt in self.attempts or ()]
        if not digests or not all(digests):
            return None
        if digests[0] == digests[1]:
            return []
        was, now = map(versions_of, digests)
        return None if was is None or now is None else sorted(_changed(was, now), key=lambda each: each.name)

    @cached_property
    def worker(self) -> Changed | None:
        """Both workers, even if they are the same. None for a task that needs none."""
        ids = [attempt.worker_id for attempt in self.attempts or () if attempt.worker_id]
        names = dict(Worker.objects.filter(pk__in=ids).values_list("pk", "name"))
        return Changed("worker", *map(names.get, ids)) if len(ids) == 2 else None

    @property
    def summary(self) -> list[str]:
        """A few words for each kind of thing that differs."""
        files = sum(entry.kind == "file" for entry in self.code)
        tasks = sum(entry.kind == "task" for entry in self.code)
        counts = {
            "task definition": tasks,
            "file": files,
            "setting": len(self.code) - files - tasks,
            "parameter": len(self.parameters),
            "input value": len(self.inputs),
            "package": len(self.packages or ()),
        }
        words = [f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count]
        return words + ["the worker"] * bool(self.worker and self.worker.before != self.worker.after)

    @cached_property
    def _shared_tasks(self) -> list[TaskChange]:
        earlier = self.before.tasks
        return [TaskChange(earlier[key], task) for key, task in self.after.tasks.items() if key in earlier]

    def _upstream_values(self) -> Iterator[Changed]:
        """Code can read any of them, so they count even where no reference names them."""
        graph, stages = self.after.job.graph, (self.before, self.after)
        above = graph.ancestors(self.key or "") & self.before.tasks.keys() - {self.key}
        keys = [key for key in graph.order if key in above]
        ids = {key: [stage.tasks[key].attempt_id or 0 for stage in stages] for key in keys}
        setters = Attempt.objects.filter(pk__in=list(chain(*ids.values())), output__isnull=False)
        with_values = set(setters.values_list("pk", flat=True))
        keys = [key for key in keys if with_values.intersection(ids[key])]
        keys = sorted(keys, key=graph.dependencies[self.key or ""].__contains__)[-_UPSTREAM_TASKS:]
        nearest = Attempt.objects.filter(pk__in=[pk for key in keys for pk in ids[key]])
        stored = dict(nearest.values_list("pk", "output"))
        for key in keys:
            was, now = map(stored.get, ids[key])
            if not is_same_json(was, now):
                yield from _changed(_values(self.before, key, was), _values(self.after, key, now))


def _own_attempt(task: TaskRun | None) -> int | None:
    """A mark or a stub is an attempt too, but has no inputs, packages or worker."""
    return task.attempt_id if task and not is_stand_in(task) else None


def _values(stage: RunStage, key: str, stored: Any) -> dict[str, Any]:
    parts = outputs.parts(outputs.unpack(stage.run.pk, stored))
    return {".".join(("tasks", key, *path)): part for path, part in parts}


def _counterpart(iterations: Iterations, of: TaskRun) -> TaskRun | None:
    """The iteration with the same input, or else in the same place, or else the first."""
    rows = iterations.rows()
    found = rows.filter(item=of.item).first() or rows.filter(position=of.position).first() or rows.first()
    return as_they_stood(iterations.stage, [found])[0] if found else None


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Changed]:
    found, shown = [], [resolved.each_in_brief(side) for side in (before, after)]
    for name in {**after, **before}:
        if name in before and name in after and is_same_json(before[name], after[name]):
            continue
        texts = [as_text(side[name]) if name in side else None for side in shown]
        if texts[0] == texts[1] and as_text(before[name]) != as_text(after[name]):
            texts[1] = f"{texts[1]}, with other content"
        differs_at = len(commonprefix([text or "" for text in texts]))  # noqa: RUF071
        found.append(Changed(name, *(text and _excerpt(text, differs_at) for text in texts)))
    return found


def _excerpt(text: str, differs_at: int) -> str:
    """Of a long text, the part where it begins to differ."""
    start = max(differs_at - _LEAD, 0) if len(text) > _CHARACTERS else 0
    return "…" * bool(start) + text[start : start + _CHARACTERS] + "…" * (len(text) > start + _CHARACTERS)
