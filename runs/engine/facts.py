"""What a run knows: the answers to references, task values and `when` functions."""

from collections.abc import Callable
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any

from django.conf import settings

from headrace._shared import exact_json, typed_values
from headrace._shared.value_names import RETURN_VALUE, advice_to_rerun
from jobs.rules.states import UNSUCCESSFUL, TaskState
from jobs.secrets.vault import Sealed, Vault
from jobs.spec import limits
from jobs.spec.caching import cached_up_to
from jobs.spec.catalogue import TaskFacts, look_up
from jobs.spec.problems import Refused, did_you_mean
from jobs.spec.references import Reference, Unresolvable
from jobs.spec.tasks import Task
from runs.engine import loop_values
from runs.models import Attempt, Run, RunInputs, TaskRun, outputs, resolved, run_parameters
from runs.models.large_values import LargeValues, json_bytes
from runs.store.run_store import RunStore

#: Gives the slot before a run's planned time, or else the one after it.
SlotReader = Callable[[Run, bool], datetime | None]
_slot_reader: SlotReader


def register_slot_reader(reader: SlotReader) -> SlotReader:
    global _slot_reader
    _slot_reader = reader
    return reader


class RunFacts:
    """With no task, only what a job parameter's default may use is known."""

    def __init__(
        self,
        run: Run,
        own: TaskRun | None = None,
        *,
        inputs: RunInputs | None = None,
        vault: Vault | None = None,
        before_query: Callable[[], None] = lambda: None,
    ) -> None:
        self.inputs = inputs = inputs or run.inputs
        self.vault = vault or Vault(inputs.acting_user_id, inputs.editor_id)
        self._own, self._before_query = own, before_query
        self.job, self.job_id, self.run_id, self.repairs = run.job, run.flow_id, run.pk, run.repairs
        self.planned_at = run.planned_at
        self.started_at = run.planned_at if inputs.replays else run.created_at
        self.zone: tzinfo = run.zone
        self.trigger_type, self.trigger = run.cause.trigger.lower(), inputs.trigger
        self.workspace_url = settings.PUBLIC_URL
        self._run = run
        self.own_key = own.key if own else ""
        self._ended_rows: dict[str, TaskRun] = {}
        #: The long texts that references have stood for.
        self._inserted: set[str] = set()

    def look_up(self, reference: Reference) -> str:
        text = look_up(self, reference)
        if resolved.is_long(text):
            self._inserted.add(text)
        return text

    def settings_to_store(self, task: Task, large: LargeValues) -> Sealed | None:
        """The settings that take references, once these facts have resolved them. See `resolved.pack`."""
        body = task.body
        fields = type(body).model_fields
        found = {fields[name].alias or name: each for name in body.templated if (each := getattr(body, name))}
        return resolved.pack(found, self._inserted, self.vault, large) if found else None

    @cached_property
    def parameters(self) -> dict[str, str]:
        return run_parameters.unsealed(self.inputs.parameters, self.vault)

    def fire_time(self, earlier: bool) -> datetime | None:
        given = self._run.previous_at if earlier else None
        return given or _slot_reader(self._run, earlier)

    def parameter(self, name: str) -> str:
        if name not in self.parameters:
            raise Unresolvable(f"the run has no parameter '{name}'.")
        return self.parameters[name]

    def input(self) -> Any:
        if not self._own or self._own.item is None:
            raise Unresolvable("this task is not inside a For each.")
        return self.vault.unseal(self._own.item)

    def secret(self, scope: str, key: str) -> str:
        return self.vault.secret(scope, key)

    def task(self, key: str) -> TaskFacts:
        own = self._own if key == self.own_key else None
        task = own or self._row(key)
        code = ""
        if task.attempt_id and task.state in UNSUCCESSFUL:
            code = Attempt.objects.values_list("error_code", flat=True).get(pk=task.attempt_id)
        started_at = task.attempt_started_at
        return TaskFacts(
            task.attempt_id or task.pk,
            task.executions,
            task.retries,
            task.state.result_state,
            code,
            started_at,
        )

    def value(self, key: str, name: str) -> Any:
        """As plain JSON, for a reference."""
        room = limits.LOOP_VALUE_BYTES

        def plain(typed: dict[str, Any]) -> Any:
            nonlocal room
            typed_values.require_kept(typed)
            if not (typed_values.is_stored(typed) and typed[typed_values.TAG] == typed_values.LARGE_JSON):
                return typed_values.plain(typed)
            store = RunStore(self.run_id)
            if (room := room - store.find(typed["digest"]).size) < 0:
                limit = limits.LOOP_VALUE_BYTES // limits.MIB
                raise Refused(f"It passes a reference's limit of {limit} MiB. Read it with taskValues.get.")
            return typed_values.plain(exact_json.loads(store.read(typed["digest"])))

        value = self.typed_value(key, name)
        try:
            return typed_values.replaced(value, plain)
        except (Refused, ValueError) as error:
            raise Unresolvable(f"the value '{name}' of '{key}' cannot be used. {error}") from None

    def typed_value(self, key: str, name: str) -> Any:
        """The whole value, with the types that a reference drops."""
        is_set, value, following = self.value_page(key, name)
        size = json_bytes(value) if following else 0
        value = list(value) if following else value
        while following:
            has_more, page, following = self.value_page(key, name, following)
            is_set |= has_more
            value += page
            if (size := size + json_bytes(page)) > limits.LOOP_VALUE_BYTES:
                raise Unresolvable(
                    f"the values '{name}' of all iterations of '{key}' pass a reference's limit of "
                    f"{limits.LOOP_VALUE_BYTES // limits.MIB} MiB. Read them with taskValues.get."
                )
        if is_set:
            return value
        task = self._row(key)
        if not task.attempt_id and key not in self.supplied_outputs:
            raise Unresolvable(f"'{key}' has not run in this run: it is {task.state.label}.")
        batch = self._batch(key)
        names = loop_values.names(batch) if batch else list(self._part(key, "values") or ())
        is_outdated = RETURN_VALUE in names and name in self.job.by_key[key].body.known_values
        advice = f" {advice_to_rerun(task.key)}" if is_outdated else did_you_mean(name, names)
        raise Unresolvable(f"'{key}' has set no value '{name}'.{advice}")

    def value_page(self, key: str, name: str, start: int = 0) -> tuple[bool, Any, int]:
        """Whether the value is set, the value, and 0. Never write to the result.

        For the task inside a loop it is a part of the list, and the last is where the next part starts.
        """
        if (batch := self._batch(key)) and batch.total:
            page = loop_values.page(batch, name, start)
            return page.is_set, self.vault.unseal(page.items), page.following
        if name in (values := self._part(key, "values", name) or {}):
            return True, values[name], 0
        loop = self._row(key)
        if key in self.job.loop_of and loop.state is TaskState.SUCCEEDED and not loop.detail.total:
            return True, [], 0
        return False, None, 0

    def result(self, key: str) -> str | None:
        return self._part(key, "result")

    def rows(self, key: str, first_only: bool = False) -> list[dict[str, str | None]]:
        """NULL is empty text, as in Databricks, and None in a flow that is written in Python."""
        if (result := self._part(key, "table")) is None:
            raise Unresolvable(f"'{key}' has returned no result in this run.")
        if result.get("truncated") and not first_only:
            raise Unresolvable(f"'{key}' returned more than the {len(result['rows']):,} rows that are kept.")
        return _records(result, None if self.job.written_in else "")

    def loop_output(self, key: str) -> dict[str, Any]:
        """The output of the task inside a loop, without any list that is past its limit."""
        batch = self._batch(key)
        return {"values": loop_values.whole(batch, self.vault) if batch else self._part(key, "values") or {}}

    def assume(self, key: str, output: dict[str, Any]) -> None:
        """For a preview: answers as if this were the task's output."""
        self._ended_rows[key] = TaskRun(run_id=self.run_id, key=key, state=TaskState.SUCCEEDED)
        self.supplied_outputs = self.supplied_outputs | {key: output}

    def _part(self, key: str, *path: str) -> Any:
        """One entry of Outcome.output. Of its large parts, only the one at exactly this path is read."""
        task = self._row(key)
        if self._is_supplied(key, task):
            return self.supplied_outputs[key].get(path[0])
        if not task.attempt_id or key in self.job.loop_of:
            return None
        stored = (_final_output if task.ended_at else _stored_output)(task.attempt_id, task.ended_at)
        return outputs.unpack(self.run_id, stored, self.vault.unseal, path.__eq__).get(path[0])

    def _batch(self, key: str) -> loop_values.Batch | None:
        """The iterations whose values count, if this is the task inside a loop."""
        if key not in self.job.loop_of or self._is_supplied(key, loop := self._row(key)):
            return None
        if not loop.attempt_id or loop.detail.opened_by != loop.attempt_id:
            return None
        return loop_values.Batch(self.run_id, key, loop.detail.batch, loop.detail.total, loop.ended_at)

    def _is_supplied(self, key: str, task: TaskRun) -> bool:
        return key in self.supplied_outputs and (not task.attempt_id or task.detail.stubbed)

    @cached_property
    def supplied_outputs(self) -> dict[str, dict[str, Any]]:
        """The outputs that stand in for tasks that are left out or stubbed."""
        return self.vault.unseal(self.inputs.outputs)

    def _row(self, key: str) -> TaskRun:
        """For the task inside a loop, the loop's row."""
        if key not in self.job.by_key:
            raise Unresolvable(f"the flow has no task '{key}'.{did_you_mean(key, self.job.by_key)}")
        if key in self._ended_rows:
            return self._ended_rows[key]
        self._before_query()
        task = TaskRun.objects.get(run_id=self.run_id, key=self.job.loop_of.get(key, key), batch=0)
        if task.state.ended:
            self._ended_rows[key] = task
        return task


def _stored_output(attempt_id: int, _ended_at: datetime | None) -> Sealed | None:
    return Attempt.objects.filter(pk=attempt_id).values_list("output", flat=True).first()


#: Without this cache, each iteration of a loop would fetch and parse the output of an earlier task.
_final_output = cached_up_to(mib=16)(_stored_output)


def _records(result: dict[str, Any], null: str | None) -> list[dict[str, str | None]]:
    return [
        {column: null if cell is None else cell for column, cell in zip(result["columns"], row, strict=True)}
        for row in result["rows"]
    ]
