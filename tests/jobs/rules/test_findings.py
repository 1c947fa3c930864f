from random import Random

import pytest

from jobs.rules.findings import apply_fix, findings
from jobs.rules.findings.finding import CUT_SHORT, FindingKind
from jobs.rules.findings.samples import Samples
from jobs.rules.run_if import RUN
from jobs.rules.simulation import Scenario, Simulation
from jobs.rules.states import RunState, TaskState
from jobs.spec.problems import Refused
from jobs.spec.tasks import RunIf
from jobs.spec.validation import parse
from jobs.spec.when_terms import Predecessors
from tests.jobs.definitions import flow, gate, predecessors, reader, sales_ingest
from tests.support.flows import loop, task

BRANCHES = gate("g"), task("yes", "g:true"), task("no", "g:false")
CHAIN = task("a"), task("b", "a")
VALUE = "{{tasks.yes.values.n}}"


def only_finding(job):
    (finding,) = findings(job).items
    return finding


def fixed(job):
    """The flow after the fix of its only finding, which must leave none."""
    job = parse(apply_fix(job, only_finding(job).id))
    assert findings(job).items == ()
    return job


@pytest.mark.parametrize(
    "job",
    [
        flow(),
        sales_ingest(),
        flow(*CHAIN, reader("handler", "b", "{{tasks.b.result_state}}", run_if="AT_LEAST_ONE_FAILED")),
        flow(*CHAIN, task("cleanup", finalizer=True)),
        flow(*CHAIN, task("cleanup", "b", run_if="ALL_DONE"), task("report", "b")),
        flow(*BRANCHES, task("join", "yes no", run_if="NONE_FAILED")),
        flow(task("a", disabled=True), task("b", "a")),
        flow(*CHAIN, task("off", "a", disabled=True)),
        flow(*CHAIN, task("off", "b", disabled=True), task("last", "off")),
        flow(task("a"), task("b", "a", when="SYSTEM$GET_PREDECESSOR_RETURN_VALUE()::int > 5")),
        flow(task("a"), task("b"), task("both_failed", "a b", run_if="ALL_FAILED")),
        flow(task("a"), task("alert", "a", when=predecessors("AT_LEAST_ONE_FAILED"))),
    ],
)
def test_sound_flows_have_no_findings(job):
    assert findings(job).problems(job) == []


@pytest.mark.parametrize("rule", [{}, {"when": predecessors("ALL_SUCCEEDED")}])
def test_a_join_of_both_branches_never_runs(rule):
    job = flow(*BRANCHES, task("join", "yes no", **rule), task("after", "join"))
    assert only_finding(job).id == "never-runs.join"
    assert only_finding(job).message.endswith("but yes and no are on opposite branches of g.")
    assert Simulation(fixed(job), Scenario()).states["after"] is TaskState.SUCCEEDED


@pytest.mark.parametrize(
    ("more", "label"),
    [((), "Make cleanup the finalizer"), ([task("alert", "b", run_if="ALL_FAILED")], "Add a last task")],
)
def test_a_cleanup_masks_a_failure(more, label):
    job = flow(*CHAIN, task("cleanup", "b", run_if="ALL_DONE"), *more)
    finding = only_finding(job)
    assert finding.message.startswith("If a or b fails")
    assert finding.fix.label.startswith(label)
    assert Simulation(job, finding.example).result[0] is RunState.SUCCEEDED_WITH_FAILURES
    assert Simulation(fixed(job), finding.example).result[0] is RunState.FAILED


@pytest.mark.parametrize("rule", ["ALL_SUCCESS", "ALL_DONE"])
def test_a_disabled_task_masks_a_failure(rule):
    job = flow(*CHAIN, task("off", "b", run_if=rule, disabled=True), task("last", "off", run_if="ALL_DONE"))
    finding = only_finding(job)
    assert finding.message.startswith("If a or b fails") and "because off is disabled" in finding.message
    assert Simulation(job, finding.example).result[0] is RunState.SUCCEEDED_WITH_FAILURES
    assert Simulation(fixed(job), finding.example).result[0] is RunState.FAILED


def test_a_join_reads_a_value_of_one_branch():
    finding = only_finding(flow(*BRANCHES, reader("join", "yes no", VALUE, run_if="NONE_FAILED")))
    assert finding.message == f"join reads {VALUE}, but if g is false, join runs and yes does not."
    assert finding.example == Scenario(branches={"g": "false"})


def test_code_reads_a_value_of_a_task_that_it_does_not_wait_for():
    def reading(arguments):
        return flow(task("a"), task("b", python_task={"code": f"dbutils.jobs.taskValues.get({arguments})"}))

    assert fixed(reading("'a', 'n'")).graph.dependencies["b"] == ["a"]
    assert findings(reading("'a', 'n', default=0")).items == ()


@pytest.mark.parametrize(
    ("condition", "said"), [("AT_LEAST_ONE_FAILED", "does not run"), ("NONE_FAILED", "runs anyway")]
)
def test_a_when_misses_an_indirect_failure(condition, said):
    job = flow(*CHAIN, task("c", "b", when=predecessors(condition)))
    assert only_finding(job).message.startswith(f"c {said} if a fails")
    assert fixed(job).by_key["c"].run_if == condition


def test_a_when_that_names_the_upstream_task_too_misses_nothing():
    when = predecessors("AT_LEAST_ONE_FAILED") + " OR SYSTEM$TASK_COMPLETION_STATE('a') = 'FAILED'"
    assert findings(flow(*CHAIN, task("c", "b", when=when))).items == ()


def test_the_fix_of_a_finding_that_is_gone_is_refused():
    with pytest.raises(Refused, match="no longer applies"):
        apply_fix(flow(*CHAIN), "never-runs.b")


def random_flow(seed, size, reach=4):
    random, tasks = Random(seed), []
    for number in range(size):
        parents = random.sample(tasks[-reach:], min(len(tasks), random.choice([0, 1, 1, 1, 2, 2, 2, 3])))
        after = " ".join(
            parent["task_key"] + (random.choice([":true", ":false"]) if "condition_task" in parent else "")
            for parent in parents
        )
        fields = {"disabled": random.random() < 0.04}
        if parents and random.random() < 0.25:
            named = f"SYSTEM$TASK_COMPLETION_STATE('{parents[0]['task_key']}')"
            more = ["", "", " AND NOT SYSTEM$STREAM_HAS_DATA('s')", f" AND {named} = 'CANCELLED'"]
            fields["when"] = predecessors(random.choice(list(Predecessors))) + random.choice(more)
        else:
            fields["run_if"] = random.choice([*RunIf, *["ALL_SUCCESS"] * 4])
        text = f"{{{{tasks.t{random.randrange(size)}.values.n}}}}" if random.random() < 0.2 else "1"
        tasks.append(random.choice([gate, reader, reader])(f"t{number}", after, text, **fields))
    return flow(*tasks)


def executed(played):
    return {key for key, decision in played.decisions.items() if decision.state is RUN}


def every_run(job):
    """Brute force: each task that runs ends in every way that it can."""
    for has_data in (True, False):
        scenarios = [Scenario(streams={"s": has_data})]
        for key in job.graph.order:
            for old in list(scenarios):
                if key in executed(Simulation(job, old)):
                    ends = [{**old.ends, key: end} for end in (TaskState.FAILED, TaskState.CANCELED)]
                    scenarios += [Scenario(each, old.branches, streams=old.streams) for each in ends]
                    if job.by_key[key].condition_task:
                        scenarios.append(
                            Scenario(old.ends, {**old.branches, key: "false"}, streams=old.streams)
                        )
        yield from (Simulation(job, scenario) for scenario in scenarios)


def is_true(finding, job):
    played, key = Simulation(job, finding.example), finding.task
    parents = [played.states[parent] for parent in job.graph.dependencies[key]]
    match finding.kind:
        case FindingKind.NEVER_RUNS:
            return not any(key in executed(run) for run in every_run(job))
        case FindingKind.MASKED_FAILURE:
            hides = played.states[key] == ("DISABLED" if "is disabled" in finding.message else "SUCCEEDED")
            return hides and played.result[0] is RunState.SUCCEEDED_WITH_FAILURES
        case FindingKind.UNSET_VALUE:
            awaited = finding.about in job.graph.ancestors(key)
            return key in executed(played) and not (awaited and played.states[finding.about] == "SUCCEEDED")
        case FindingKind.OVERRIDDEN_PARAMETER:
            return key in executed(played) and key == "call"
    return TaskState.UPSTREAM_FAILED in parents and (key in executed(played)) == ("anyway" in finding.message)


def with_a_caller(job):
    call = caller("call", region="eu") | {"depends_on": [{"task_key": "t2"}]}
    if job.by_key["t2"].is_branch:
        call["depends_on"][0]["outcome"] = "false"
    return flow(*job.as_data()["tasks"], call, parameters=[{"name": "region"}])


def test_findings_are_true_and_their_fixes_work_on_random_flows():
    kinds = set()
    for seed in range(270):
        job = random_flow(seed, 6) if seed < 250 else with_a_caller(random_flow(seed, 5))
        for finding in findings(job).items:
            kinds.add(finding.kind)
            assert is_true(finding, job), (seed, finding)
            if finding.fix:
                after = findings(parse(apply_fix(job, finding.id))).items
                assert (finding.id, finding.message) not in [(f.id, f.message) for f in after], (
                    seed,
                    finding,
                )
    assert kinds == set(FindingKind) - {FindingKind.CIRCLE}


def test_each_sample_is_what_the_simulation_gives():
    for seed in range(40):
        samples = Samples(job := random_flow(seed, 7))
        for world in (1 << bit for bit in range(samples.everything.bit_length())):
            ends = {k: end for k in samples.ends for end, worlds in samples.ends[k].items() if worlds & world}
            assert Simulation(job, samples.example(world)).ends == ends


def test_a_large_plain_flow_is_searched_whole():
    steps = [task(f"t{n}", f"t{n - 1} t{n // 2}" if n else "yes") for n in range(1000)]
    found = findings(flow(*BRANCHES, *steps, task("join", "t999 no")))
    assert ([finding.id for finding in found.items], found.cut_short) == (["never-runs.join"], False)


def test_a_search_that_cannot_try_every_branch_says_so():
    job = flow(*(gate(f"g{n}") for n in range(40)), *BRANCHES, task("join", "yes no"))
    first, last = findings(job).problems(job)
    assert (first.task, first.field, last.message) == ("join", "tasks[43]", CUT_SHORT)


def test_a_search_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr("jobs.rules.findings.worlds._STEPS", 5)
    assert findings(sales_ingest()).cut_short


def caller(key, **given):
    return task(key, run_job_task={"job": "child", "job_parameters": given})


def test_a_run_jobs_entry_that_the_flows_own_parameter_overrides_is_found():
    parameters = [{"name": "region"}, {"name": "day"}]
    job = flow(caller("call", region="eu", day="{{job.parameters.region}}", size="1"), parameters=parameters)
    assert only_finding(job).kind is FindingKind.OVERRIDDEN_PARAMETER
    assert only_finding(job).message.startswith("call sets region and day for child, but that has no effect")
    looped = flow(loop("each", "[1, 2]", body=caller("call", region="{{input}}")), parameters=parameters)
    assert only_finding(looped).task == "each"


@pytest.mark.parametrize("given", [{"region": "{{ job.parameters.region }}"}, {"area": "eu"}, {}])
def test_handing_a_parameter_on_or_setting_another_is_no_finding(given):
    assert findings(flow(caller("call", **given), parameters=[{"name": "region"}])).items == ()
