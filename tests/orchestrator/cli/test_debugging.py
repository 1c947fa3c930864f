"""`headrace run --debug` and `headrace debug`."""

import re

import pytest
from django.contrib.auth.models import Permission, User
from typer.testing import CliRunner

from orchestrator.cli import app
from orchestrator.models import Token
from runs.models import Attempt, Run

FLOW = """
from datetime import date
from pathlib import Path
from headrace import flow, ref, task

@task
def start() -> bytes:
    Path("note.txt").write_text("written")
    return b"raw"

@task(timeout_seconds=1)
def divide(part: int, day: date, raw: bytes, run: str) -> int:
    seen = f"{day:%A} {raw.decode()} {Path('note.txt').read_text()} run {run}"
    print("dividing by", part)
    return 10 // part

@flow
def shares(day: date):
    divide.map([5, 0], day, start(), ref("job.run_id"))
"""
STOPS = """
name: stops
timeout_seconds: 1
tasks:
  - task_key: look
    timeout_seconds: 1
    python_task:
      code: |
        token, n = dbutils.secrets.get("shop", "token"), 20
        print("before")
        breakpoint()
        n += 1
        print("n is", n)
"""


def typing(keys, *arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), input=keys, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def stops(headrace):
    headrace.write("stops.yml", STOPS)
    typing("opensesame", "secrets", "put", "shop/token")
    return headrace


def test_a_breakpoint_stops_for_as_long_as_is_needed_and_masks_secrets(stops):
    keys = "p token\n!import time; time.sleep(1.2)\nn\np n * 2\nc\n"
    output = typing(keys, "run", "stops.yml", "--debug")
    places = [output.index(text) for text in ("before", "-> n += 1", "(Pdb) 42\n", "n is 21")]
    assert places == sorted(places)
    assert "opensesame" not in output


@pytest.mark.parametrize("keys", ["q\n", ""])
def test_quitting_fails_the_task(stops, keys):
    assert "ended in the debugger" in typing(keys, "run", "stops.yml", "--debug", code=1)


def test_without_a_debugger_a_breakpoint_is_passed_over(stops):
    stops.write("stops.yml", STOPS.replace("timeout_seconds: 1", "timeout_seconds: 0"))
    assert "breakpoint() is passed over" in stops("run", "stops.yml")


def test_the_stack_and_stepping_hold_only_the_tasks_own_code(headrace):
    headrace.write(
        "shares.py", FLOW.replace('return b"raw"', 'breakpoint(); return b"raw"').replace("0]", "2]")
    )
    output = typing("w\nn\nn\n", "run", "shares.py", "--params", "day=2026-12-01", "--debug")
    assert set(re.findall(r"(\w+\.py)\(", output)) == {"shares.py"}


def test_a_failure_stops_where_it_happened(headrace):
    headrace.write("shares.py", FLOW)
    output = typing(
        "p seen.upper()\nc\n", "run", "shares.py", "--params", "day=2026-12-01", "--debug", code=1
    )
    assert "-> return 10 // part" in output
    assert "TUESDAY RAW WRITTEN" in output


def test_a_notebook_stops_in_its_own_code_when_dbutils_raises(headrace):
    headrace.write(
        "nb.py", "# Databricks notebook source\nn = 6\n# COMMAND ----------\ndbutils.widgets.get('x')"
    )
    headrace.write("nb.yml", "tasks: [{task_key: nb, notebook_task: {notebook_path: nb.py}}]")
    output = typing("p n * 7000\nq\n", "run", "nb.yml", "--debug", code=1)
    assert "-> dbutils.widgets.get('x')" in output
    assert "42000" in output


def test_a_remote_task_is_debugged_with_its_inputs_and_then_with_a_fix(remote):
    remote.write("shares.py", FLOW.replace("(timeout_seconds=1)", ""))
    run_id = remote.json("run", "shares.py", "--params", "day=2026-12-01", code=1)["run_id"]
    attempts = list(Attempt.objects.order_by("pk").values())
    remote.write("shares.py", FLOW.replace("// part", "// (part or 1)"))
    output = typing("p seen.upper()\nc\n", "debug", run_id, "divide", "--iteration", 2, code=1)
    assert output.index("dividing by 0") < output.index(f"TUESDAY RAW WRITTEN RUN {run_id}")
    remote.write("note.txt", "")
    assert "return_value = 10\nSucceeded." in remote(
        "debug", run_id, "divide", "--iteration", 2, "--folder", "."
    )
    assert list(Attempt.objects.order_by("pk").values()) == attempts
    assert "say which iteration" in remote("debug", run_id, "divide", code=2)
    assert "is a loop" in remote("debug", run_id, "each_divide", code=2)
    assert "headrace debug RUN TASK" in remote(
        "run", "shares.py", "--params", "day=2026-12-01", "--debug", code=2
    )


def test_a_secret_in_a_value_does_not_leave_the_server(stops):
    sets = "dbutils.jobs.taskValues.set('v', dbutils.secrets.get('shop', 'token'))"
    reads = "print(dbutils.jobs.taskValues.get('a', 'v')[::-1])"
    tasks = [{"task_key": "a", "python_task": {"code": sets}}]
    stops.write(
        "v.json", {"tasks": [*tasks, {"task_key": "b", "depends_on": ["a"], "python_task": {"code": reads}}]}
    )
    output = stops("debug", stops.json("run", "v.json")["run_id"], "b")
    assert "holds a secret, which the task gets masked" in output
    assert "emasesnepo" not in output


def test_a_colleagues_task_gets_no_more_here_than_on_a_worker(stops, remote, settings, monkeypatch):
    code = f"""
import os
print("confined" if os.system("ls {settings.HOME}") else "listed")
dbutils.secrets.get("shop", "token")
"""
    remote.write("own.json", {"tasks": [{"task_key": "own", "python_task": {"code": code}}]})
    colleague = User.objects.create_user("colleague")
    colleague.user_permissions.add(Permission.objects.get(codename="add_taskflow"))
    with monkeypatch.context() as as_colleague:
        as_colleague.setenv("HEADRACE_TOKEN", Token.issue(colleague))
        remote("run", "own.json", code=1)
    output = typing("p 6 * 7000\nc\n", "debug", Run.objects.get().pk, "own", code=1)
    assert "confined\n" in output
    assert "must be granted to you" in output
    assert "42000" in output
