"""What a worker's slot asks of the engine: the next attempt, and a record of the last one."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from jobs.models.transactions import sharing_a_commit, writing
from jobs.rules.states import RunState, TaskState
from jobs.secrets.vault import Sealed, Vault
from runs.engine import attempts, large_values, leases, pauses, progress, timers
from runs.engine.change import HOLDING_A_SLOT, Change, needed_to_end
from runs.engine.locking import changing
from runs.engine.outcome import Outcome
from runs.infra import broker, pubsub
from runs.infra.rows import table
from runs.infra.sql import Query, marks, query, read, together
from runs.models import Attempt, LogChunk, OutputChunk, Pool, Run, TaskRun
from runs.models.large_values import LargeValues
from runs.models.workers import ALL_QUEUES, PRIVATE, serves

# States are part of the text, not parameters, or the database could not use the partial indexes on them.
_WANTS_A_SLOT = f"state = '{RunState.RUNNING}' AND ready > 0"
_QUEUED = f"runs_taskrun.state = '{TaskState.QUEUED}'"
_POOL_USE = (
    "(SELECT COUNT(*) FROM runs_taskrun held WHERE held.pool = runs_pool.name AND held.pool > '' "
    f"AND held.state IN ('{TaskState.RUNNING}', '{TaskState.STOPPING}'))"
)
_CLAIMABLE = (
    f"{_QUEUED} AND (queue IN ({{queues}}){{or_any}}) "
    f"AND (pool = '' OR pool NOT IN (SELECT name FROM runs_pool WHERE slots <= {_POOL_USE})) "
    f"AND queue NOT IN {pauses.PAUSED_QUEUES} "
    # A lost worker learns of its loss only at its next heartbeat, and must claim nothing until then.
    "AND EXISTS (SELECT 1 FROM runs_worker WHERE id = %s AND ended_at IS NULL "
    f"AND NOT {pauses.WORKER_IS_PAUSED})"
)
_UNENDED_ATTEMPT = "EXISTS (SELECT 1 FROM runs_attempt WHERE id = %s AND ended_at IS NULL)"


@dataclass(frozen=True)
class Slot:
    worker_id: int
    number: int
    queues: Sequence[str]

    @property
    def claimable(self) -> str:
        """A condition on task rows, which takes `parameters`."""
        any_named = f" OR (queue > '' AND queue NOT LIKE '{PRIVATE}%%')" if ALL_QUEUES in self.queues else ""
        return _CLAIMABLE.format(queues=marks(self.queues), or_any=any_named)

    @property
    def parameters(self) -> list[str | int]:
        return [*self.queues, self.worker_id]


@dataclass(frozen=True)
class Claim:
    """The run and the task as they stood when the attempt was claimed."""

    run: Run
    task: TaskRun
    attempt_id: int
    worker_id: int


@dataclass
class Report:
    """What a running attempt has to store. Storing it twice does no harm."""

    #: Masked text, by chunk number.
    log: dict[int, str]
    resolved: Sealed | None = None
    #: What `resolved` refers to.
    large: LargeValues = field(default_factory=dict)
    #: By chunk number, the `line` and `at` of its LogChunk.
    places: dict[int, tuple[int, datetime]] = field(default_factory=dict)
    #: By number, the `entries` of each OutputChunk.
    output: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Ending:
    claim: Claim
    outcome: Outcome
    report: Report
    vault: Vault
    #: The slot that the attempt has freed, or None if the slot is to claim nothing more.
    slot: Slot | None


def claim(slot: Slot) -> Claim | None:
    while True:
        read(first := _first_in_line(slot))
        if not first.rows:
            return None
        run_id = first.rows[0][0]
        with changing(run_id) as change:
            claimed = _claim_in(change, [slot])
        if claimed:
            return claimed[slot.number]


def report(claim: Claim, report: Report) -> None:
    """A log has one writer and changes no state, so it does not wait for the run's lock."""
    if report.log or report.output:
        with writing(), together(commit=True):
            for model, rows in _chunks(claim, report).items():
                if rows:
                    table(model).insert_missing(rows, _UNENDED_ATTEMPT, [claim.attempt_id])
            pubsub.publish(pubsub.run_topic(claim.run.pk))
    if report.resolved:
        with changing(claim.run.pk) as change:
            if still_held(change, claim):
                _store_settings(change, claim, report)


def finish(*endings: Ending) -> dict[int, Claim]:
    """Ends attempts of one worker, and decides their dependants. Only on SQLite may their runs differ.

    Returns, by slot number, the next attempt of each slot that has one in the same run. If a run has
    ended, one of its slots may have an attempt of another.
    """
    by_run: dict[int, list[Ending]] = {}
    for ending in endings:
        by_run.setdefault(ending.claim.run.pk, []).append(ending)
    may_end_the_run = endings[0].claim.run.unended <= sum(not each.claim.task.loop_id for each in endings)
    claims: dict[int, Claim] = {}
    with broker.holding_back() as wake_ups:
        with sharing_a_commit() if may_end_the_run or len(by_run) > 1 else nullcontext():
            for of_a_run in by_run.values():
                more, free = _finish(of_a_run)
                claims |= more
        # Without this the slot would wake another for the work that it is about to claim itself.
        if free and not claims and wake_ups and (claimed := claim(free)):
            wake_ups[claimed.task.queue] -= 1
            return {free.number: claimed}
        return claims


def _finish(endings: Sequence[Ending]) -> tuple[dict[int, Claim], Slot | None]:
    """Also returns the slot that has ended the run, unless it has a claim."""
    run = endings[0].claim.run
    # A pool's slot is free only once this commits, and then other runs must have their chance at it.
    slots = [ending.slot for ending in endings if ending.slot and not ending.claim.task.pool]
    rivals = [_rival(slot, run.pk) for slot in slots[:1]]
    needed = needed_to_end(run, [ending.claim.task for ending in endings])
    with changing(run.pk, reading=[*rivals, *needed]) as change:
        for rows in needed:
            change.adopt(table(TaskRun).found_by(rows))
        for ending in endings:
            if not _end(change, ending):
                slots = []  # the slots may belong to a worker that was declared lost
        change.run.served_at = change.now
        progress.settle(change)
        rival = rivals[0].rows if slots else []
        claims = _claim_beside(change, slots, rival[0][1]) if rival else _claim_in(change, slots)
        change.fires_flow_timer = bool(slots and run.flow_id and change.run.state.ended)
    if not change.fires_flow_timer:
        return claims, None
    claims = _admit_and_claim(change, [] if rival else slots[:1])
    return claims, None if claims else slots[0]


def _end(change: Change, ending: Ending) -> bool:
    """False if the worker has lost the attempt."""
    if task := still_held(change, ending.claim):
        for model, rows in _chunks(ending.claim, ending.report).items():
            for row in rows:
                change.add(model, **row)
        _store_settings(change, ending.claim, ending.report)
        attempts.end(change, task, ending.outcome, ending.vault)
    return bool(task) and ending.outcome.error_code != leases.WORKER_LOST


def _claim_beside(change: Change, slots: Sequence[Slot], rivals_slots: int) -> dict[int, Claim]:
    """Claims only until this run holds as many slots as the run that is first in line."""
    claims = _claim_in(change, slots[: max(0, rivals_slots - change.run.running)])
    if len(slots[0].queues) == 1:
        # A slot that yields to another run claims again at once, so it needs no wake-up for this queue.
        ours = [pk for pk, task in change.readied.items() if serves(slots[0].queues, task.queue)]
        for pk in ours[: len(slots) - len(claims)]:
            del change.readied[pk]
    return claims


def _admit_and_claim(ended: Change, slots: Sequence[Slot]) -> dict[int, Claim]:
    """Starts the flow's next queued run. A scheduler and a wake-up would take longer than a small run."""
    claims: dict[int, Claim] = {}

    def claim_first(admitted: Change) -> None:
        # A pool's lock comes last in the order, and the admission may go on to lock other runs.
        if not claims and not any(task.pool for task in admitted.job.by_key.values()):
            claims.update(_claim_in(admitted, slots))

    return claims if timers.fire_flow_timer(ended.run.flow_id or 0, ended.now, claim_first) else {}


def recover(slot: Slot) -> Claim | None:
    """An attempt that was claimed by a transaction whose commit the worker never heard of."""
    unended = Attempt.objects.filter(worker_id=slot.worker_id, slot=slot.number, ended_at=None)
    attempt = unended.select_related("task__run").first()
    return Claim(attempt.task.run, attempt.task, attempt.pk, slot.worker_id) if attempt else None


def unclaimed_queues() -> list[str]:
    """Queues with work that a worker could take now."""
    ready = f"SELECT id FROM runs_run WHERE {_WANTS_A_SLOT}"
    sql = f"SELECT DISTINCT queue FROM runs_taskrun WHERE {_QUEUED} AND run_id IN ({ready})"
    return [queue for (queue,) in query(sql, by_index=True) if queue]


def _first_in_line(slot: Slot, besides: int = 0) -> Query:
    """The id and slot count of the run that is served next: that with the fewest, then the longest wait."""
    return Query(
        f"SELECT id, running FROM runs_run WHERE {_WANTS_A_SLOT} AND id <> %s AND EXISTS "
        f"(SELECT 1 FROM runs_taskrun WHERE run_id = runs_run.id AND {slot.claimable}) "
        "ORDER BY running, served_at LIMIT 1",
        [besides, *slot.parameters],
        by_index=True,
    )


def _rival(slot: Slot, run_id: int) -> Query:
    """A pause counts as a rival with no slots. The slot then yields, and its next claim heeds the pause."""
    first = _first_in_line(slot, besides=run_id)
    sql = f"SELECT * FROM ({first.sql}) rival UNION ALL SELECT 0, 0 {pauses.IN_FORCE} ORDER BY 2 LIMIT 1"
    return Query(sql, first.params, by_index=True)


def _claim_in(change: Change, slots: Sequence[Slot]) -> dict[int, Claim]:
    """Claims a task of this run for each slot. All the slots must serve the same queues."""
    run = change.run
    claims: dict[int, Claim] = {}
    if not slots or run.state is not RunState.RUNNING:
        return claims
    queues = slots[0].queues
    candidates = [task for task in change.readied.values() if serves(queues, task.queue)]
    if run.ready > len(change.readied):
        older = f"run_id = %s AND {slots[0].claimable} ORDER BY id LIMIT {len(slots)}"
        candidates[:0] = change.select(older, [run.pk, *slots[0].parameters])
    for slot, task in zip(
        slots, (task for task in candidates if task.state is TaskState.QUEUED), strict=False
    ):
        if task.pool and not _pool_has_room(task.pool):
            break
        attempts.begin(change, task, slot.worker_id, slot.number)
        claims[slot.number] = Claim(run, task, task.attempt_id or 0, slot.worker_id)
        run.served_at = change.now
        # A second claim could deadlock on another pool's lock, or miss this claim when it counts the pool.
        if task.pool:
            break
    return claims


def _pool_has_room(name: str) -> bool:
    """Counts under the pool's lock, which is held until the claim commits."""
    Pool.objects.select_for_update().get_or_create(name=name)
    return bool(query(f"SELECT 1 FROM runs_pool WHERE name = %s AND slots > {_POOL_USE}", [name]))


def still_held(change: Change, claim: Claim) -> TaskRun | None:
    """The claimed task, or None if its worker has lost the lease, whose late reports are discarded."""
    task = change.task(claim.task.pk)
    return task if task.attempt_id == claim.attempt_id and task.state in HOLDING_A_SLOT else None


def _chunks(claim: Claim, report: Report) -> dict[type, list[dict[str, Any]]]:
    log = [
        {"attempt_id": claim.attempt_id, "number": number, "text": text, "line": line, "at": at}
        for number, text in report.log.items()
        for line, at in [report.places.get(number, (0, None))]
    ]
    output = [
        {"attempt_id": claim.attempt_id, "number": number, "entries": entries}
        for number, entries in report.output.items()
    ]
    return {LogChunk: log, OutputChunk: output}


def _store_settings(change: Change, claim: Claim, report: Report) -> None:
    if report.resolved:
        large_values.store(change, report.large)
        change.update_attempt(claim.attempt_id, resolved=report.resolved)
        change.publish(pubsub.run_topic(claim.run.pk))
