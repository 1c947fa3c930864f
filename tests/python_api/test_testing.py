"""`headrace.testing`, used as a project's tests use it."""

import builtins
import runpy
import subprocess
import sys
import textwrap
from datetime import date
from decimal import Decimal

import pandas
import pytest

from headrace import FlowError
from headrace.testing import Stub, fake_dbutils, run_flow, run_notebook, run_script, what_if
from tests.docs.pages import ROOT

SALES = """
from dataclasses import dataclass
from datetime import date
from headrace import flow, shell, task

@dataclass
class Counts:
    rows: int

@task
def fetch(day: date) -> list[bytes]:
    raise SystemExit("This needs the real shop.")

@task
def count() -> Counts:
    raise SystemExit("This needs the real shop.")

@task
def size(part: int) -> int:
    print("part", part)
    return 10 // part

@task(max_retries=5, min_retry_interval_millis=60_000)
def total(table, rows: int, sizes: list[int], day: date):
    return {"table": table.assign(n=table.n * rows), "sizes": sizes, "day": day}

@flow
def sales(day: date, parts: list[int] = [1, 2]):
    done = total(fetch(day), count().rows, size.map(parts), day)
    shell("alarm", "echo alarm", after=[done], run_if="AT_LEAST_ONE_FAILED")
"""
WAREHOUSE = """
name: warehouse
tasks:
  - {task_key: query, sql_task: {sql: select 1 as n, connection: dw}}
  - {task_key: ask, approval_task: {prompt: Publish it}, depends_on: [query]}
  - task_key: use
    depends_on: [ask]
    when: SYSTEM$GET_PREDECESSOR_RETURN_VALUE('ask') = 'go'
    python_task:
      parameters: {n: "{{tasks.query.output.first_row.n}}"}
      code: |
        dbutils.jobs.taskValues.set("seen", [dbutils.widgets.get("n"), dbutils.secrets.get("shop", "token")])
"""
SCRIPT = """
from databricks.sdk.runtime import dbutils as imported
assert imported is dbutils
dbutils.widgets.text("mode", "delta")
rows = dbutils.jobs.taskValues.get("extract", "rows")
dbutils.fs.put("/Volumes/out/note.txt", dbutils.secrets.get("shop", "token")[::-1])
display("shown")
dbutils.jobs.taskValues.set("seen", [dbutils.widgets.get("day"), dbutils.widgets.get("mode"), rows])
dbutils.notebook.exit("done")
raise SystemExit("not reached")
"""
GIVEN = {
    "widgets": {"day": date(2026, 12, 1)},
    "values": {"extract": {"rows": (Decimal("1.50"), b"raw")}},
    "secrets": {"shop/token": "opensesame"},
}
SEEN = {"seen": ["2026-12-01", "delta", [Decimal("1.50"), b"raw"]]}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name, text in (("sales.py", SALES), ("warehouse.yml", WAREHOUSE), ("script.py", SCRIPT)):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_sales(stubs=(), **params):
    usual = {"fetch": Stub(returns=pandas.DataFrame({"n": [1, 2]})), "count": Stub(returns={"rows": 3})}
    return run_flow("sales.py", params={"day": date(2026, 12, 1), **params}, stubs=usual | dict(stubs))


def test_values_keep_their_types_from_a_stub_through_the_flow_to_the_test():
    run = run_sales()
    assert run.state == "Succeeded"
    assert run["total"].result["table"].n.tolist() == [3, 6]
    assert run["total"].result["day"] == date(2026, 12, 1)
    assert run["size"].result == run["total"].result["sizes"] == [10, 5]
    assert [each.log for each in run["size"].iterations] == ["part 1\n", "part 2\n"]
    assert run.states["alarm"] == "Excluded"


def test_a_real_failure_a_stubbed_one_and_what_if_end_alike():
    real, stubbed = run_sales(parts=[1, 0]), run_sales({"size": Stub(fails="No {{size}}.")})
    assert "ZeroDivisionError" in real["size"].iterations[1].error
    assert stubbed["size"].iterations[0].error == "No {{size}}."
    assert real.states == stubbed.states == what_if("sales.py", fail="size").states
    assert real.states["total"] == "Upstream failed"


def test_a_stub_that_fails_is_not_retried():
    run = run_sales({"total": Stub(fails="Down.")})
    assert (run["total"].attempts, run["alarm"].log) == (1, "alarm\n")


def test_a_yaml_flow_gets_only_the_rows_secrets_and_connections_of_its_own_test(monkeypatch):
    monkeypatch.setenv("HEADRACE_URL", "not even a URL")
    go, secrets = {"ask": Stub(returns="go")}, GIVEN["secrets"]
    run = run_flow("warehouse.yml", stubs=go, secrets=secrets, connections={"dw": "sqlite://"})
    assert run["use"].values == {"seen": ["1", "opensesame"]}
    assert "no connection" in run_flow("warehouse.yml", stubs=go)["query"].error
    run = run_flow("warehouse.yml", stubs=go | {"query": Stub(rows=[{"n": 7}])}, secrets=secrets)
    assert run["use"].values["seen"][0] == "7"
    assert run_flow("warehouse.yml", stubs=go | {"query": Stub(fails="Down.")}).state == "Failed"


def test_a_stubbed_querys_none_is_null(project):
    (project / "nulls.py").write_text(
        "from headrace import flow, sql, task\n"
        "@task\ndef take(rows): return rows\n"
        "@flow\ndef nulls(): take(sql('query', 'select 1', connection='dw').rows)\n"
    )
    run = run_flow("nulls.py", stubs={"query": Stub(rows=[{"n": 7, "gone": None}])})
    assert run["take"].result == [{"n": "7", "gone": None}]


def test_a_run_that_waits_names_the_task_to_stub():
    with pytest.raises(TimeoutError, match="waits for: ask"):
        run_flow("warehouse.yml", stubs={"query": Stub()}, timeout=0.3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run_sales({"totl": Stub()}), "Did you mean 'total'"),
        (lambda: run_sales({"each_size": Stub()}), "Stub the task inside it, 'size'"),
        (lambda: run_sales({"count": Stub(returns=3)}), "reads 'rows'"),
        (lambda: run_sales({"count": 3}), "must be a Stub"),
        (lambda: run_sales(day="banana"), "day"),
        (lambda: run_flow("absent.yml"), "absent.yml"),
        (lambda: what_if("warehouse.yml", fail="qery"), "Did you mean 'query'"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(FlowError, match=message):
        call()


@pytest.mark.parametrize("run", [run_script, run_notebook])
def test_a_file_runs_as_a_task(run, project):
    task = run("script.py", volumes=project / "volumes", **GIVEN)
    assert (task.state, task.result, task.values) == ("Succeeded", "done", SEEN)
    assert (project / "volumes/out/note.txt").read_text() == "emasesnepo"


def test_code_in_the_tests_own_process_gets_the_same_dbutils_for_one_block(capsys):
    with fake_dbutils(**GIVEN) as task:
        runpy.run_path("script.py")
    assert (task.result, task.values) == ("done", SEEN)
    assert (task.volumes / "out/note.txt").read_text() == "emasesnepo"
    assert "shown" in capsys.readouterr().out
    assert not hasattr(builtins, "dbutils")
    with fake_dbutils() as task:
        assert task.dbutils.widgets.getAll() == {}
        with pytest.raises(ValueError, match="no secret shop/token"):
            task.dbutils.secrets.get("shop", "token")


@pytest.mark.slow
def test_the_manuals_tests_pass_in_a_project_that_has_its_own_jobs_and_runs(project):
    for page in ("python.md", "testing.md"):
        for block in (ROOT / "docs" / page).read_text().split("```python\n# ")[1:]:
            name, _, code = block.partition("```")[0].partition("\n")
            if name.endswith(".py"):
                (project / name).write_text(textwrap.dedent(code))
    for name in ("jobs.py", "runs.py"):
        (project / name).write_text("raise SystemExit('not ours')")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:django", "-W", "error"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=150)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "5 passed" in done.stdout
