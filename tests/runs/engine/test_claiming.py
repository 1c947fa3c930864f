import re
from dataclasses import replace

from django.db import connection
from django.test.utils import CaptureQueriesContext

from runs.engine import claiming, leases
from runs.engine.claiming import Report
from runs.infra import broker
from runs.models import Attempt, Pool, Timer
from tests.support.flows import HandWorker, ended, ending, finish, flow, log, loop, row, start, states, task
from tests.support.threads import in_threads


def test_the_transaction_that_ends_a_task_claims_the_next(hand):
    start(flow(task("a"), task("b", "a")))
    assert finish(claiming.claim(hand.slot), slot=hand.slot).task.key == "b"


def test_ending_a_task_costs_the_same_few_statements_in_any_graph(hand):
    counts = []
    for size in (3, 300):
        start(flow(task("t0"), *(task(f"t{n}", f"t{n - 1}") for n in range(1, size)), name=str(size)))
        claim = finish(claiming.claim(hand.slot), slot=hand.slot)
        with CaptureQueriesContext(connection) as queries:
            finish(claim, slot=hand.slot)
        # pg_notify and set_config share their round trip with another statement.
        counts.append(sum(not re.search("SAVEPOINT|pg_notify|set_config", q["sql"]) for q in queries))
    assert counts[0] == counts[1] <= 10


def test_attempts_that_end_together_share_a_transaction_and_pass_no_limit(hand):
    slots = [replace(hand.slot, number=n) for n in range(3)]
    pooled = [task(f"p{n}", "each", pool="one") for n in range(3)]
    run = start(flow(loop("each", list(range(5)), concurrency=3), *pooled))
    claims, held = {slot.number: claiming.claim(slot) for slot in slots}, []
    while claims:
        held.append([str(claim.task) for claim in claims.values()])
        claims = claiming.finish(*(ending(claim, slot=slots[n]) for n, claim in claims.items()))
    assert held == [[f"each_one #{n}" for n in numbers] for numbers in ((1, 2, 3), (4, 5))] + [["p0"]]
    assert (hand.finish(), ended(run).state) == (["p1", "p2"], "SUCCEEDED")


def test_runs_that_end_together_each_pass_their_slot_to_a_queued_one(hand):
    slots = [replace(hand.slot, number=n) for n in range(2)]
    queueing = flow(task("a"), max_concurrent_runs=2, queue={"enabled": True})
    runs = [start(queueing).pk for _ in range(5)]
    claims, held = {slot.number: claiming.claim(slot) for slot in slots}, []
    while claims:
        held.append([claim.run.pk for claim in claims.values()])
        endings = [ending(claim, slot=slots[n]) for n, claim in claims.items()]
        batches = [endings] if connection.vendor == "sqlite" else [[each] for each in endings]
        claims = {n: claim for batch in batches for n, claim in claiming.finish(*batch).items()}
    assert held == [runs[:2], runs[2:4], runs[4:]]
    assert [run.state for run in queueing.runs.all()] == ["SUCCEEDED"] * 5


def test_a_small_flow_started_later_gets_the_next_free_slot(hand):
    start(flow(*(task(f"big{n}") for n in range(20))))
    first, _second = claiming.claim(hand.slot), claiming.claim(hand.slot)
    start(flow(task("small"), name="small"))
    assert finish(first, slot=hand.slot) is None
    assert claiming.claim(hand.slot).task.key == "small"


def test_a_task_goes_only_to_a_worker_of_its_queue(hand):
    start(flow(task("here"), task("there", queue_name="gpu")))
    assert hand.claim_all() == ["here"]
    assert claiming.unclaimed_queues() == ["gpu"]
    assert HandWorker(["gpu"]).claim_all() == ["there"]


def test_a_pool_caps_tasks_across_flows_and_blocks_no_other(hand):
    Pool.objects.create(name="db", slots=2)
    start(flow(task("a", pool="db"), task("b", pool="db")))
    start(flow(task("c", pool="db"), task("free"), name="other"))
    assert sorted(hand.claim_all()) == ["a", "c", "free"]
    hand.end("c")
    assert sorted(hand.claim_all()) == ["a", "b", "free"]


def test_a_pools_slot_returns_when_its_holder_is_lost(hand):
    start(flow(task("a", pool="one"), task("b", pool="one")))
    assert hand.claim_all() == ["a"]
    leases.leave(hand.row.pk)
    assert HandWorker().claim_all() == ["b"]


def test_racing_slots_claim_each_task_once_and_pass_no_pool(transactional_db):
    start(flow(*(task(f"t{n}") for n in range(12)), *(task(f"p{n}", pool="one") for n in range(4))))
    start(flow(*(task(f"q{n}", pool="one") for n in range(4)), name="other"))
    claims = filter(None, in_threads(claiming.claim, [HandWorker().slot] * 24))
    assert len({claim.task.key for claim in claims}) == Attempt.objects.count() == 13


def test_parents_that_end_together_start_their_join_once(transactional_db):
    hand, parents = HandWorker(), [f"p{n}" for n in range(8)]
    joined = flow(*map(task, parents), task("join", *parents))
    for _ in range(5):
        run = start(joined)
        hand.claim_all()
        in_threads(finish, hand.held)
        hand.held.clear()
        assert hand.finish() == ["join"]
        assert ended(run).state == "SUCCEEDED"


def test_a_loss_uses_one_retry_and_the_late_result_is_discarded(hand):
    run = start(flow(task("a", max_retries=1)))
    hand.claim_all()
    leases.leave(hand.row.pk)
    leases.fail_lost_attempts()
    other = HandWorker()
    assert other.claim_all() == ["a"]
    hand.end("a", values={"late": True})
    assert states(run) == {"a": "RUNNING"}
    other.end("a")
    first, second = row(run, "a").attempts.order_by("number")
    assert (first.error, first.output) == ("Its worker, by hand, was lost while it ran.", None)
    assert second.state == ended(run).state == "SUCCEEDED"
    assert not leases.renew(hand.row.pk, 30)


def test_a_worker_that_has_yet_to_learn_of_its_loss_spends_no_retry(hand):
    start(flow(task("a", max_retries=1)))
    hand.claim_all()
    leases.leave(hand.row.pk)
    assert claiming.claim(hand.slot) is None
    assert HandWorker().claim_all() == ["a"]


def test_the_report_of_a_loss_claims_no_retry_under_the_lost_name(hand):
    start(flow(task("a", max_retries=1)))
    assert finish(claiming.claim(hand.slot), leases.loss("by hand"), hand.slot) is None
    assert HandWorker().claim_all() == ["a"]


def test_a_claim_that_committed_unheard_is_recovered(hand):
    start(flow(task("a")))
    assert claiming.recover(hand.slot) is None
    assert claiming.claim(hand.slot).attempt_id == claiming.recover(hand.slot).attempt_id


def test_a_report_that_is_repeated_doubles_no_output(hand):
    run = start(flow(task("a")))
    claim = claiming.claim(hand.slot)
    claiming.report(claim, Report({0: "one "}))
    claiming.report(claim, Report({0: "one ", 1: "two"}))
    assert log(row(run, "a")) == "one two"


def test_a_lost_workers_log_is_discarded(hand):
    run = start(flow(task("a")))
    claim = claiming.claim(hand.slot)
    leases.leave(hand.row.pk)
    claiming.report(claim, Report({0: "late"}))
    assert log(row(run, "a")) == ""


def test_the_slot_that_ends_a_run_starts_the_next_and_wakes_others_only_for_the_rest(
    transactional_db, hand, monkeypatch, settings
):
    queued = flow(task("a"), task("b"), queue={"enabled": True})
    runs = [start(queued) for _ in range(3)]
    finish(claiming.claim(hand.slot))
    settings.EMBEDDED_BROKER, sent = False, []
    monkeypatch.setattr(broker, "_send", lambda *wake_up: sent.append(wake_up))
    claim = finish(claiming.claim(hand.slot), slot=hand.slot)
    assert (claim.run, sent) == (runs[1], [("default", 1)])
    assert [run.state for run in queued.runs.order_by("pk")] == ["SUCCEEDED", "RUNNING", "QUEUED"]
    assert not Timer.objects.exists()


def test_a_late_result_is_discarded_while_another_run_wants_the_slot(hand):
    start(flow(task("a")))
    late = claiming.claim(hand.slot)
    start(flow(task("rival"), name="other"))
    leases.leave(hand.row.pk)
    assert finish(late, slot=hand.slot) is None
