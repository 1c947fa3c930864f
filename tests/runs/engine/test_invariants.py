"""Random operations on random flows, with the engine's invariants checked after each one."""

import os
import random
from collections import Counter
from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from jobs.rules.marks import MARKED, RESULTS, Mark
from jobs.rules.simulation import End, Scenario, Simulation
from jobs.rules.states import UNSUCCESSFUL
from jobs.rules.states import TaskState as T
from jobs.spec.problems import Conflict
from jobs.spec.tasks import RunIf
from runs.engine import claiming, leases
from runs.engine.outcome import Outcome
from runs.engine.repairs.request import RepairRequest
from runs.models import Attempt, Cause, Run, Stream, StreamPoll, Table, TaskRun
from runs.operations.approving import Answer, decide
from runs.operations.canceling import cancel_run, cancel_task
from runs.operations.repairing import repair, retry_now
from runs.triggers.streams import store_poll
from tests.support.flows import HandWorker, ending, finish, flow, loop, start, task
from tests.support.threads import in_threads

SEEDS = range(*map(int, os.environ.get("HEADRACE_TEST_SEEDS", "0 8").split()))
UNDER_WAY = (T.RUNNING, T.WAITING, T.STOPPING)


def random_task(dice, key, earlier, calls):
    def policy():
        choices = {"max_retries": 1, "min_retry_interval_millis": 30_000, "timeout_seconds": 50}
        return {name: value for name, value in choices.items() if dice.random() < 0.35} | {
            "retry_on_timeout": dice.random() < 0.5
        }

    def work(key):
        kinds = [{}, {"pool": "one"}, *({"run_job_task": {"job": name}} for name in calls)]
        return task(key, **dice.choice(kinds), **policy())

    parents = dice.sample(earlier, dice.randint(0, min(2, len(earlier))))
    edges = [p["task_key"] + dice.choice([":true", ":false"]) * ("condition_task" in p) for p in parents]
    sources = [p.get("for_each_task", {"task": p})["task"]["task_key"] for p in parents]
    inputs = dice.choice([[], [1, 2, 3], [1, 2, 3], *(f"{{{{tasks.{s}.values.v}}}}" for s in sources)])
    check = {"job": "upstream", "on_unmet": "WAIT", "lane": "ANY", "start_offset": "-1d", "end_offset": "1d"}
    made = dice.choice(
        [
            work(key),
            work(key),
            loop(key, inputs, body=work(f"{key}_one"), concurrency=dice.randint(1, 3), **policy()),
            task(key, condition_task={"op": "EQUAL_TO", "left": "1", "right": dice.choice("12")}),
            task(key, dependency_check_task=check, **policy()),
            task(key, approval_task={"prompt": "Go on?"}, **policy()),
        ]
    )
    if edges:
        made |= {"depends_on": task(key, *edges)["depends_on"], "run_if": dice.choice(list(RunIf)).value}
    if dice.random() < 0.1:
        made["when"] = "SYSTEM$STREAM_HAS_DATA('changes')"
    return made | {"disabled": dice.random() < 0.08}


def random_flow(dice, name, size, calls=()):
    tasks = []
    for number in range(size):
        tasks.append(random_task(dice, f"t{number}", tasks, calls))
    if dice.random() < 0.5:
        tasks.append(random_task(dice, "last", [], calls) | {"finalizer": True})
    limits = {"max_concurrent_runs": dice.randint(1, 2), "timeout_seconds": dice.choice([0, 0, 100])}
    return flow(*tasks, name=name, queue={"enabled": dice.random() < 0.7}, **limits)


class Trial:
    def __init__(self, seed, admin, clock):
        self.dice, self.admin, self.clock, self.hand = random.Random(seed), admin, clock, HandWorker()
        table = Table.objects.create(name="source", owner=admin)
        Stream.objects.create(name="changes", table=table, owner=admin, offset={})
        self.upstream = flow(task("a"), name="upstream")
        random_flow(self.dice, "child", self.dice.randint(1, 2))
        self.top = random_flow(self.dice, "top", self.dice.randint(2, 5), ["child"])
        self.claimed = set()
        #: By the id of each repair or mark, the tasks that it may execute again although they had succeeded.
        self.asked = {}
        #: Each decision that was accepted: its attempt, and whether it approved.
        self.decided = []

    def steps(self):
        often = (
            [self.claim] * 3
            + [self.end] * 7
            + [self.tick] * 6
            + [self.repair, self.repair_live, self.mark, self.wait, self.decide] * 2
        )
        seldom = [self.start, self.cancel_task, self.cancel_run, self.lose_worker, self.retry_now]
        steps = [*often, *seldom, self.look_at_streams, self.release_checks]
        return [self.start, *self.dice.choices(steps, k=50)]

    def rival(self):
        """Another worker, scheduler and user of the same flows."""
        other = copy(self)
        other.dice, other.hand = random.Random(self.dice.random()), HandWorker()
        return other

    def pick(self, rows):
        return self.dice.sample(rows := list(rows.order_by("pk")), min(1, len(rows)))

    def some_keys(self, job, chance):
        return [self.dice.choice(job.tasks).task_key] if self.dice.random() < chance else []

    def start(self):
        job = self.top.live_job
        start(self.top, only=[f"{key}+" for key in self.some_keys(job, 0.2)], stubs=self.some_keys(job, 0.2))

    def hold(self, claim):
        if claim:
            assert claim.attempt_id not in self.claimed
            self.claimed.add(claim.attempt_id)
            self.hand.held.append(claim)
        return claim

    def claim(self):
        return self.hold(claiming.claim(self.hand.slot))

    def end(self):
        if held := self.hand.held or (self.claim() and self.hand.held):
            ends = [Outcome(values={"v": [1, 2]})] * 3 + [Outcome.failed("it broke"), Outcome(T.TIMED_OUT)]
            run = self.dice.choice(held).run
            may_share = [claim for claim in held if claim.run == run or connection.vendor == "sqlite"]
            together = self.dice.sample(may_share, min(len(may_share), self.dice.choice([1, 1, 3])))
            held[:] = [claim for claim in held if claim not in together]
            slots = (replace(self.hand.slot, number=n) for n in range(3))
            endings = [ending(claim, self.dice.choice(ends), next(slots)) for claim in together]
            for claim in claiming.finish(*endings).values():
                self.hold(claim)

    def tick(self):
        self.hand.tick()

    def wait(self, seconds=40):
        self.clock.shift(timedelta(seconds=seconds))

    def look_at_streams(self):
        for look in StreamPoll.objects.filter(position=None, error=""):
            store_poll(look, None, "its table cannot be read.")

    def release_checks(self):
        if self.dice.random() < 0.3:
            start(self.upstream)

    def cancel_task(self):
        for chosen in self.pick(TaskRun.objects.filter(ended_at=None)):
            with suppress(Conflict):
                cancel_task(self.admin, chosen)

    def cancel_run(self):
        for run in self.pick(Run.objects.filter(ended_at=None)):
            cancel_run(self.admin, run)

    def lose_worker(self):
        """What it held is reported late, and must be discarded."""
        leases.leave(self.hand.row.pk)
        for claim in self.hand.held:
            finish(claim)
            assert Attempt.objects.get(pk=claim.attempt_id).state is not T.SUCCEEDED
        self.hand = HandWorker()

    def repair(self):
        for run in self.pick(Run.objects.exclude(ended_at=None)):
            self.step_in(run, RepairRequest(self.some_keys(run.job, 0.5) or None))

    def repair_live(self):
        for run in self.pick(Run.objects.filter(ended_at=None, tasks__state__in=UNSUCCESSFUL)):
            self.step_in(run, RepairRequest(self.some_keys(run.job, 0.3) or None))

    def mark(self):
        for chosen in self.pick(TaskRun.objects.filter(batch=0)):
            result = self.dice.choice(list(RESULTS))
            branches = result == "succeeded" and chosen.run.job.by_key[chosen.key].is_branch
            outcome = self.dice.choice(["true", "false"]) if branches else ""
            self.step_in(chosen.run, RepairRequest(mark=Mark(chosen.key, result, "why", outcome=outcome)))

    def step_in(self, run, request):
        request.dependants = self.dice.random() < 0.5
        with suppress(Conflict):
            record = repair(self.admin, run, request)
            self.asked[record.pk] = asked_again(run.job, record, request.dependants) | set(
                request.tasks or ()
            )

    def decide(self):
        """Mostly of an approval that waits. Of any other, a decision must be refused."""
        asked = TaskRun.objects.filter(detail__contains='"prompt"')
        for chosen in self.pick(asked.filter(state=T.WAITING) if self.dice.random() < 0.8 else asked):
            answer = Answer(self.dice.random() < 0.7, attempt_id=chosen.attempt_id)
            with suppress(Conflict):
                self.decided.append((decide(self.admin, chosen, answer).attempt_id, answer.approves))

    def retry_now(self):
        for chosen in self.pick(TaskRun.objects.filter(state=T.RETRYING)):
            with suppress(Conflict):
                retry_now(self.admin, chosen)

    def drain(self):
        for _ in range(1000):
            self.tick()
            self.look_at_streams()
            if self.hand.held or self.claim():
                self.end()
            elif Run.objects.filter(ended_at=None).exists():
                self.decide()
                self.wait(100_000)
            else:
                return
        pytest.fail(
            f"Stuck: {list(TaskRun.objects.filter(ended_at=None).values_list('run', 'key', 'state'))}"
        )


def asked_again(job, record, dependants):
    blocked = [t.key for t in record.earlier_tasks() if t.state in (T.UPSTREAM_FAILED, T.UPSTREAM_CANCELED)]
    below = job.graph.descendants(*record.rerun, *blocked) if dependants else set()
    return below | {each.task_key for each in job.tasks if each.finalizer}


def check_nothing_reran_unasked(asked):
    """A success ends only by a mark, or by a repair that asks for it. A parent asks for its child."""
    for run in Run.objects.all():
        records, last = list(run.repair_history.order_by("number")), {}
        for event in run.events.exclude(task=None).select_related("task").order_by("number"):
            if last.get(event.task_id) == T.SUCCEEDED != event.state and "marked it as" not in event.text:
                record = [each for each in records if each.events_before < event.number][-1]
                assert event.task.key in asked.get(record.pk, asked_again(run.job, record, True))
            last[event.task_id] = event.state


def check_each_decision_counted_once(decided):
    """And nothing else lets an approval succeed, apart from a mark or a stub."""
    by_people = Attempt.objects.filter(log__text__regex=r"^admin (approved|rejected) it")
    assert sorted(decided) == sorted((each.pk, each.state is T.SUCCEEDED) for each in by_people)
    asked = Attempt.objects.filter(log__text__startswith="It waits for a decision", state=T.SUCCEEDED)
    assert {each.pk for each in asked} == {pk for pk, approves in decided if approves}


def check_invariants():
    tasks, runs = list(TaskRun.objects.all()), list(Run.objects.select_related("flow"))
    attempting = Attempt.objects.filter(ended_at=None).values_list("pk", flat=True)
    assert set(attempting) == {t.attempt_id for t in tasks if t.state in UNDER_WAY}
    assert sum(t.pool == "one" and t.state in UNDER_WAY for t in tasks) <= 1
    for holder, places in Counter(run.flow for run in runs if run.state == "RUNNING").items():
        assert places <= holder.live_job.max_concurrent_runs
    for run in runs:
        own = [t for t in tasks if t.run_id == run.pk]
        check_tallies(run, own)
        check_order(run, own)
        check_events(run, own)
        if run.state.ended and own and not run.stop:
            check_decisions(run, [t for t in own if not t.loop_id])
    by_id = {t.pk: t for t in tasks}
    for run in runs:
        if run.cause is Cause.RUN_JOB and not run.state.ended and not run.repairs:
            assert by_id[run.parent_task_id].state in UNDER_WAY


def check_tallies(run, tasks):
    each, queued = Counter(t.state for t in tasks), Counter(t.state for t in tasks if t.queue)
    assert run.unended == sum(not t.state.ended and not t.loop_id for t in tasks)
    loops = run.tasks.filter(key__in=run.job.loop_of.values(), state__in=(T.RUNNING, T.STOPPING)).count()
    kept = sum(t.state is T.WAITING and not run.job.by_key[t.key].check for t in tasks)
    assert run.active == each[T.QUEUED] + each[T.RETRYING] + each[T.RUNNING] + each[T.STOPPING] - loops + kept
    assert (run.waiting, run.ready) == (each[T.WAITING], queued[T.QUEUED])
    assert run.running == queued[T.RUNNING] + queued[T.STOPPING]
    assert not run.running or run.state == "RUNNING"
    assert not run.state.ended or all(t.state.ended for t in tasks)


def check_events(run, tasks):
    """Each row is in the state that it was made with, or else in that of its last event."""
    last = dict(run.events.order_by("number").values_list("task", "state"))
    assert last.get(None, "QUEUED") == run.state
    assert {t.pk: last.get(t.pk, "PENDING") for t in tasks} == {t.pk: t.state for t in tasks}


def check_order(run, tasks):
    top = {t.key: t for t in tasks if not t.loop_id}
    for key, row in top.items():
        spec = run.job.by_key[key]
        live = [t for t in tasks if t.loop_id == row.pk and not t.state.ended and t.state is not T.PENDING]
        assert len(live) <= (spec.for_each_task.concurrency if live and row.state in UNDER_WAY else 0)
        if not row.state.ended and row.state is not T.PENDING:
            before = top.keys() - {key} if spec.finalizer else run.job.graph.ancestors(key)
            assert all(top[other].state.ended for other in before)
            assert not run.stop or spec.finalizer or row.state is T.STOPPING


def check_decisions(run, tasks):
    """Given how the tasks that were let run have ended, the pure rules give the same run."""
    since = run.repair_history.order_by("number").values_list("events_before", flat=True).last() or 0
    changed = set(run.events.filter(number__gt=since).values_list("task", flat=True))
    given = [t for t in tasks if t.pk not in changed or t.reason.get("rule") == MARKED]
    settled = {
        t.key: End(t.state, t.outcome) for t in tasks if t.state in (T.CANCELED, T.FAILED) or t in given
    }
    ends, branches = {t.key: t.state for t in tasks}, {t.key: t.outcome for t in tasks}
    executed = {t.key: t.state for t in tasks if t.attempt_id or t.state is T.TIMED_OUT}
    scenario = Scenario(executed, branches, selection=run.inputs.selection, settled=settled)
    assert Simulation(run.job, scenario).states == ends


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_happens_the_invariants_hold_and_every_run_ends(admin, caplog, seed):
    with time_machine.travel(timezone.now()) as clock:
        trial = Trial(seed, admin, clock)
        for step in (*trial.steps(), trial.drain):
            step()
            check_invariants()
        check_nothing_reran_unasked(trial.asked)
        check_each_decision_counted_once(trial.decided)
    assert [record.getMessage() for record in caplog.records if record.exc_info] == []


@pytest.mark.parametrize("seed", SEEDS[::8])
def test_racing_operations_neither_deadlock_nor_lose_a_timer(transactional_db, admin, caplog, seed):
    def play(rival):
        for step in rival.steps():
            step()
        while rival.hand.held:
            rival.end()

    with time_machine.travel(timezone.now()) as clock:
        trial = Trial(seed, admin, clock)
        in_threads(play, [trial.rival() for _ in range(4)])
        check_invariants()
        trial.drain()
        check_invariants()
        check_each_decision_counted_once(trial.decided)
        check_nothing_reran_unasked(trial.asked)
    assert [record.getMessage() for record in caplog.records if record.exc_info] == []
