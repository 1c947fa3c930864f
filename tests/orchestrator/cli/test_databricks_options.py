"""Options that CI scripts for Databricks pass."""

import json

import pytest

from runs.models import Run
from tests.support.flows import reach, task
from tests.support.waiting import wait_for

NAP = task("a", shell_task={"command": "sleep $PARAM_seconds"})


def write_bundle(headrace, *tasks, **job):
    job |= {"tasks": list(tasks), "parameters": [{"name": "seconds", "default": "60", "type": "integer"}]}
    headrace.write("databricks.yml", {"bundle": {"name": "b"}, "resources": {"jobs": {"j": job}}})


def started(headrace):
    return Run.objects.get(pk=headrace.json("bundle", "run", "j", "--no-wait")["run_id"])


def run_states():
    return list(Run.objects.order_by("pk").values_list("state", flat=True))


def test_strict_validation_fails_on_a_finding(headrace):
    write_bundle(headrace, NAP)
    headrace("bundle", "validate", "--strict")
    write_bundle(headrace, NAP, task("cleanup", "a", run_if="ALL_DONE"))
    headrace("bundle", "validate")
    assert "--strict allows no findings" in headrace("bundle", "validate", "--strict", code=2)
    assert len(headrace.json("bundle", "validate", "--strict", code=2)["findings"]) == 1


@pytest.mark.parametrize("option", [("-o", "json"), ("--output", "json"), ("--output=JSON",)])
def test_output_json_is_the_same_as_json(headrace, option):
    write_bundle(headrace, NAP)
    assert json.loads(headrace.stdout("bundle", "validate", *option)) == headrace.json("validate")
    assert "message" in json.loads(headrace.stdout("bundle", "run", "nothing", *option, code=2))


def test_output_is_text_or_json(headrace):
    write_bundle(headrace, NAP)
    assert "Created" in headrace("bundle", "deploy", "-o", "text")
    assert "run_id" in json.loads(headrace.stdout("jobs", "run-now", "j", "--no-wait", "-o", "json"))
    assert "'yaml' is not one of" in headrace("bundle", "validate", "-o", "yaml", code=2)
    assert "not both" in headrace("bundle", "validate", "-o", "text", "--json", code=2)


def test_a_restart_begins_once_the_running_and_queued_runs_have_ended(remote):
    write_bundle(remote, NAP, max_concurrent_runs=2)
    remote("deploy")
    first, *_ = (started(remote) for _ in range(3))
    reach(first, "a", "RUNNING")
    assert "Canceling 3 active runs" in remote("bundle", "run", "j", "--restart", "--params", "seconds=0")
    assert run_states() == ["CANCELED"] * 3 + ["SUCCEEDED"]
    *old, new = Run.objects.order_by("pk")
    assert max(run.ended_at for run in old) <= new.started_at


def test_a_restart_of_a_continuous_flow_gets_the_next_turn(remote):
    write_bundle(remote, NAP, continuous={}, queue={"enabled": False})
    remote("deploy")
    wait_for(lambda: run_states() == ["RUNNING"], "the continuous run")
    remote("bundle", "run", "j", "--restart", "--params", "seconds=0")
    assert run_states()[:2] == ["CANCELED", "SUCCEEDED"]


def test_a_restart_that_is_refused_cancels_nothing(headrace):
    write_bundle(headrace, NAP)
    restart = ("bundle", "run", "j", "--restart")
    assert "No run is canceled" in headrace(*restart, "--params", "seconds=0")
    headrace("deploy")
    started(headrace)
    before = run_states()
    for mistake in ("--only=b", "--params=seconds=x", "--sql-params=a=1", "--stub=a"):
        headrace(*restart, mistake, code=2)
    assert run_states() == before
    headrace(*restart, "--params", "seconds=0")
    assert run_states() == ["SUCCEEDED", "CANCELED", "SUCCEEDED"]
