"""validate, deploy, run and what-if, on a project's files."""

import json

import pytest
from django.contrib.auth.models import Permission

from jobs.models import Blob, FlowVersion, TaskFlow
from jobs.spec.problems import Refused
from jobs.versions import code
from orchestrator.cli.options import pairs
from orchestrator.models import Token
from runs.models import Run, Table
from tests.support.flows import ended, flow, log, row, start, states, task
from tests.support.people import person

BROKEN = """\
    name: broken
    tasks:
      - task_key: a
        run_if: ALL_SUCESS
        shell_task: {command: "true"}
      - task_key: b
        depends_on: [aa]
        shell_task: {command: "true"}
"""
BUNDLE = """\
    bundle: {name: shop}
    variables: {word: {default: hello}}
    targets:
      dev: {default: true, mode: development}
      prod: {}
    resources:
      jobs:
        load:
          name: load-${bundle.target}
          parameters: [{name: day, default: monday}]
          schedule: {quartz_cron_expression: "0 0 2 * * ?", timezone_id: UTC}
          tasks:
            - {task_key: say, python_task: {file: src/say.py, parameters: {word: "${var.word}"}}}
        nightly:
          tasks:
            - {task_key: call, run_job_task: {job_id: "${resources.jobs.load.id}"}}
"""
SAY = "print(dbutils.widgets.get('word'), dbutils.widgets.get('day'))\n"


@pytest.fixture
def bundle(headrace):
    headrace.write("databricks.yml", BUNDLE)
    headrace.write("src/say.py", SAY)


@pytest.mark.parametrize("command", ["validate", "deploy", "run"])
def test_a_bad_definition_gets_every_error_with_its_line_and_changes_nothing(headrace, command):
    headrace.write("job.yml", BROKEN)
    errors = headrace.json(command, "job.yml", code=2)["errors"]
    assert [(error["file"], error["line"], error["task"]) for error in errors] == [
        ("job.yml", 4, "a"),
        ("job.yml", 7, "b"),
    ]
    assert (
        "job.yml:4" in (text := headrace(command, "job.yml", code=2)) and "Did you mean ALL_SUCCESS?" in text
    )
    assert "no such file" in headrace(command, "absent.yml", code=2)
    assert not FlowVersion.objects.exists()


def test_validate_places_what_the_database_lacks_at_its_line(headrace):
    headrace.write(
        "job.yml",
        """\
        tasks:
          - {task_key: a, python_task: {file: absent.py}}
          - {task_key: b, sql_task: {connection: warehouse, sql: SELECT 1}}
        run_as: {user_name: nobody@example.com}
        """,
    )
    report = headrace.json("validate", "job.yml")
    assert [job["key"] for job in report["jobs"]] == ["job"] and report["errors"] == []
    assert [finding["line"] for finding in report["findings"]] == [2, 3, 4]
    assert "no connection 'warehouse'" in report["findings"][1]["message"]
    assert "absent.py" in headrace("deploy", "job.yml", code=2)


def test_jobs_that_start_each_other_are_not_valid(headrace):
    jobs = {a: {"tasks": [task("call", run_job_task={"job": b})]} for a, b in ("xy", "yx")}
    headrace.write("jobs.json", {"resources": {"jobs": jobs}})
    assert "x → y → x" in headrace("validate", "jobs.json", code=2)


def test_run_with_no_server_executes_only_its_own_run_and_children(headrace, bundle):
    others = start(flow(task("a")))
    headrace.write("src/say.py", SAY + "open('made-here', 'w').close()\n")
    run = headrace.json("run", "nightly", "--var", "word=hi", "--params", "day=a, b")
    assert (run["state"]["result_state"], run["headrace"]["cause"]) == ("SUCCESS", "LOCAL")
    assert log(row(Run.objects.get(parent_task=run["tasks"][0]["run_id"]), "say")) == "hi a, b\n"
    assert (headrace.folder / "src/made-here").exists()
    assert (states(others), TaskFlow.objects.count()) == ({"a": "QUEUED"}, 1)


def test_a_local_run_shows_progress_and_is_repaired_from_the_corrected_file(headrace):
    tasks = [task("a", python="print('\\x1b[2Jfirst')"), task("b", "a", python="1 / 0"), task("c", "b")]
    headrace.write("job.json", {"tasks": tasks})
    shown = headrace("run", "job.json", code=1)
    assert "│ first" in shown and "ZeroDivisionError" in shown and "Upstream failed" in shown
    run = Run.objects.get()
    assert (
        headrace("repair", run.pk, "--preview")
        == "Rerun: b\nDecide again: c\nKeep: a\nIf nothing more fails, the run ends as Succeeded.\n"
    )
    headrace.write("job.json", {"tasks": [tasks[0], task("b", "a", python="print('mended')"), tasks[2]]})
    shown = headrace("repair", run.pk)
    assert "│ mended" in shown and "first" not in shown
    assert set(states(run).values()) == {"SUCCEEDED"}
    assert headrace("logs", run.pk, "b") == "mended\n"
    assert "ZeroDivisionError" in headrace("logs", run.pk, "b", "--attempt", 1)
    assert "Nothing in run" in headrace("repair", run.pk, code=2)


def test_stubs_stand_in_and_a_masked_failure_exits_with_3(headrace):
    tasks = [
        task("pipeline", pipeline_task={"pipeline_id": "p"}),
        task("count", "pipeline", python_task={"file": "absent.py"}),
        task("use", "count", python="assert dbutils.jobs.taskValues.get('count', 'rows') == 7"),
        task("tidy", "use", run_if="ALL_DONE"),
    ]
    headrace.write("job.json", {"tasks": tasks})
    headrace.write("count.json", {"rows": 7})
    run = headrace.json("run", "job.json", "--stub", "count=count.json", "--stub-unsupported")
    assert [entry["headrace"].get("stubbed") for entry in run["tasks"]] == [True, True, None, None]
    assert "needs a Databricks service" in headrace("run", "job.json", "--stub", "count", code=3)
    run = headrace.json("run", "job.json", "--stub", "count", "--only", "tidy")
    assert [entry["state"]["result_state"] for entry in run["tasks"]] == ["DISABLED"] * 3 + ["SUCCESS"]
    assert "Did you mean 'count'?" in headrace("run", "job.json", "--stub", "count", "--stub", "cont", code=2)


def test_a_bundle_is_deployed_to_a_server_and_run_there(remote, bundle, monkeypatch):
    assert "its local files are run" in (shown := remote("bundle", "run", "load", "-t", "prod"))
    assert "hello monday" in shown and Run.objects.get().inputs.folder == ""
    assert "would change 2 flows" in remote("bundle", "deploy", "-t", "prod", "--preview")
    assert not TaskFlow.objects.exists()
    remote("bundle", "deploy", "-t", "prod")
    assert "No flow changed" in remote("bundle", "deploy", "-t", "prod")

    remote.write("src/say.py", "print('changed')")
    assert "hello friday" in remote("bundle", "run", "load", "-t", "prod", "--params", "day=friday")
    load = TaskFlow.objects.get(key="load")
    run = json.loads(remote.stdout("jobs", "run-now", load.pk, "--json", '{"job_parameters": {"day": "x"}}'))
    assert (run["job_id"], remote("logs", run["tasks"][0]["run_id"])) == (load.pk, "hello x\n")

    sent, keep = [], code.keep
    monkeypatch.setattr(code, "keep", lambda contents: keep(contents) or sent.extend(contents.values()))
    assert "changed the file src/say.py" in remote("deploy", "-t", "prod")
    assert sent == [b"print('changed')"] and Blob.objects.count() == 3


def test_development_mode_is_named_after_the_owner_of_the_token(remote, bundle, monkeypatch):
    editor = person("data.editor@example.com")
    monkeypatch.setenv("HEADRACE_TOKEN", Token.issue(editor))
    assert "may neither create nor manage" in remote("deploy", code=1)
    editor.user_permissions.add(Permission.objects.get(codename="add_taskflow"))
    [load, _] = remote.json("deploy")["flows"]
    assert (load["name"], load["paused"]) == ("[dev data_editor] load-dev", True)


def test_commands_find_the_callers_own_copy_of_a_development_target(remote, bundle, monkeypatch):
    ids = {}
    for user in (person("ada", is_superuser=True), person("bob", is_superuser=True)):
        monkeypatch.setenv("HEADRACE_TOKEN", Token.issue(user))
        [load, _] = remote.json("deploy")["flows"]
        ids[user.username] = load["job_id"]
        assert remote.json("bundle", "run", load["key"], "--no-wait")["job_id"] == load["job_id"]
        assert remote("pause", load["key"]) == f"[dev {user.username}] load-dev is paused.\n"
    assert ids["ada"] != ids["bob"]


def test_what_if_plays_a_file(headrace):
    headrace.write("job.json", {"tasks": [task("a"), task("b", "a"), task("c", "a", run_if="ALL_FAILED")]})
    answer = headrace.json("what-if", "job.json", "--fail", "a")
    assert [each["state"] for each in answer["tasks"]] == ["FAILED", "UPSTREAM_FAILED", "SUCCEEDED"]
    assert headrace("what-if", "job.json").endswith("The run would end as Succeeded.\n")


@pytest.mark.parametrize(
    ("texts", "declared", "expected"),
    [
        (["a=1,b=2", "c="], (), {"a": "1", "b": "2", "c": ""}),
        (["a=1,2,3", "b=x=y"], (), {"a": "1,2,3", "b": "x=y"}),
        (["filter=x=1,y=2,day=3"], ["filter", "day"], {"filter": "x=1,y=2", "day": "3"}),
        (['"a=1,b=2"'], (), {"a": "1,b=2"}),
        (['a=1,2,"b=x,""y""","c=",d=4'], (), {"a": "1,2", "b": 'x,"y"', "c": "", "d": "4"}),
        (['a=1,"day=2,3","x=4"'], ["a", "day"], {"a": "1", "day": '2,3,"x=4"'}),
        (['a=["x","b=1","y"],c="2"'], (), {"a": '["x","b=1","y"]', "c": '"2"'}),
    ],
)
def test_pairs_are_split_at_commas_only_before_a_name(texts, declared, expected):
    assert pairs("--params", texts, declared) == expected


@pytest.mark.parametrize("text", ['"a=1', '"a"=1', '"a=1",2', '"a={"b":1}"'])
def test_a_stray_quote_never_becomes_part_of_a_name(text):
    with pytest.raises(Refused, match="takes NAME=VALUE"):
        pairs("--params", [text])


def test_a_misspelt_parameter_is_refused_rather_than_left_at_its_default(headrace, bundle):
    assert "Did you mean 'day'?" in headrace("run", "load", "--params", "days=friday", code=2)


def test_a_deployed_flow_is_run_only_with_the_variables_that_it_was_deployed_with(headrace, bundle):
    headrace("deploy", "--var", "word=hi")
    for key in ("load", "nightly"):
        assert "--var word cannot change" in headrace("bundle", "run", key, "--var", "word=bye", code=2)
    assert not Run.objects.exists()
    assert "hi monday" in headrace("bundle", "run", "load", "--var", "word=hi")


def test_a_local_run_gets_the_id_of_a_deployed_job_or_is_refused(headrace):
    say = task("a", shell_task={"command": "echo id=$ID", "env": {"ID": "${resources.jobs.x.id}"}})
    headrace.write("jobs.json", {"resources": {"jobs": {"x": {"tasks": [say]}}}})
    assert "Deploy it first" in headrace("run", "jobs.json", code=2)
    [deployed] = headrace.json("deploy", "jobs.json")["flows"]
    assert f"id={deployed['job_id']}" in headrace("run", "jobs.json")


@pytest.mark.parametrize(
    "command",
    [
        "cancel {run} --iteration 1",
        "logs {run} --attempt 1",
        "runs --target dev",
        "what-if {flow} --var a=1",
        "backfill {flow} --at 2026-01-01 --from 2025-01-01",
        "jobs run-now --target dev",
    ],
)
def test_an_option_that_could_only_be_ignored_is_refused(headrace, command):
    run = start(flow(task("a")))
    assert "has no effect" in headrace(*command.format(run=run.pk, flow=run.flow_id).split(), code=2)
    assert states(run) == {"a": "QUEUED"}


def test_a_flow_that_updates_the_table_it_watches_is_not_valid(headrace):
    trigger = {"table_update": {"table_names": ["orders"]}}
    headrace.write("mart.json", {"tasks": [task("a", updates_tables=["orders"])], "trigger": trigger})
    assert "without end: mart → the table orders → mart" in headrace("validate", "mart.json", code=2)


def test_a_development_target_and_a_run_of_files_mark_no_table_for_production(remote):
    jobs = {"load": {"tasks": [task("a", updates_tables=["orders"])]}}
    targets = {"dev": {"mode": "development", "default": True}, "prod": {}}
    remote.write(
        "databricks.yml", {"bundle": {"name": "shop"}, "resources": {"jobs": jobs}, "targets": targets}
    )
    remote("deploy", ".")
    assert ended(start(TaskFlow.objects.get())).state == "SUCCEEDED"
    remote("run", ".", "--target", "prod")
    table = Table.objects.get()
    sandbox = TaskFlow.objects.filter(target="dev")[0].sandbox
    assert (table.pushes, table.sandbox_pushes[sandbox]["count"]) == (0, 1)


def test_a_repair_reads_the_corrected_file_of_a_job_that_the_run_starts(headrace):
    def write(python):
        jobs = {
            "x": {"tasks": [task("call", run_job_task={"job": "y"})]},
            "y": {"tasks": [task("a", python=python)]},
        }
        headrace.write("jobs.json", {"resources": {"jobs": jobs}})

    write("1 / 0")
    run = headrace.json("run", "jobs.json", "x", code=1)
    write("pass")
    assert headrace.json("repair", run["run_id"])["state"]["result_state"] == "SUCCESS"
