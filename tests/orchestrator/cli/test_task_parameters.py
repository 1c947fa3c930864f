"""Parameters of a run that take the place of a task's own."""

import pytest

from tests.support.flows import task

UNSET = "{{tasks.choose.values.crate}}"
CHOOSE = task("choose", python_task={"code": "dbutils.jobs.taskValues.set('crate', 'c1')"})
SHOW = "print('got', dbutils.widgets.get('crate'))"


def write_bundle(headrace, body, **job):
    tasks = [CHOOSE, task("ship", "choose", **body)]
    headrace.write("databricks.yml", str({"resources": {"jobs": {"j": {"tasks": tasks, **job}}}}))
    headrace.write("nb.py", f"# Databricks notebook source\n{SHOW}\n")


def test_notebook_parameters_reach_local_files_and_the_deployed_flow(headrace):
    write_bundle(headrace, {"notebook_task": {"notebook_path": "nb.py", "base_parameters": {"crate": UNSET}}})
    run = ("bundle", "run", "j", "--only", "ship")
    assert "got c8" in headrace(*run, "--notebook-params", "crate=c8")
    headrace("deploy")
    assert "got c9" in headrace(*run, "--notebook-params", "other=1,crate=c9")
    assert "has no SQL task" in headrace(*run, "--sql-params", "a=1", code=2)
    assert "not clear which tasks" in headrace(*run, "--", "--crate=c9", code=2)


def test_a_scripts_arguments_come_from_the_option_and_after_dashes(headrace):
    write_bundle(
        headrace, {"python_task": {"code": "import sys; print(sys.argv[1:])", "parameters": [UNSET]}}
    )
    given = ("--python-params", 'a,"b,c"', "--", "--day", "1")
    assert "['a', 'b,c', '--day', '1']" in headrace("bundle", "run", "j", "--only", "ship", *given)
    assert "is not a list" in headrace("bundle", "run", "j", "--python-params", '"a', code=2)


@pytest.mark.parametrize("given", [("--params", "crate=c,9"), ("--", "--crate", "c,9")])
def test_what_a_job_parameter_overrides_is_not_resolved(given, headrace):
    body = {"python_task": {"code": SHOW, "parameters": {"crate": UNSET}}}
    write_bundle(headrace, body, parameters=[{"name": "crate", "default": ""}])
    assert "got c,9" in headrace("bundle", "run", "j", "--only", "ship", *given)
    assert "Did you mean 'crate'?" in headrace("bundle", "run", "j", "--", "--crates=1", code=2)


def test_a_repair_keeps_the_target_that_the_environment_chose(headrace, monkeypatch):
    job = {"tasks": [task("a", shell_task={"command": "test -e ${bundle.target}"})]}
    targets = {"dev": {"default": True}, "prod": {}}
    headrace.write("databricks.yml", {"resources": {"jobs": {"j": job}}, "targets": targets})
    monkeypatch.setenv("DATABRICKS_BUNDLE_TARGET", "prod")
    run_id = headrace.json("run", "j", code=1)["run_id"]
    monkeypatch.delenv("DATABRICKS_BUNDLE_TARGET")
    headrace.write("prod", "")
    headrace("repair", run_id)


def test_a_repair_keeps_the_variables_that_the_environment_gave(headrace, monkeypatch):
    def write(command, *names):
        job = {"tasks": [task("a", shell_task={"command": command})]}
        variables = {name: {"default": "file"} for name in names}
        headrace.write("databricks.yml", {"resources": {"jobs": {"j": job}}, "variables": variables})

    write("false", "unset", "changed", "late", "removed")
    for name in ("unset", "changed", "removed"):
        monkeypatch.setenv(f"BUNDLE_VAR_{name}", "run")
    run_id = headrace.json("run", "j", code=1)["run_id"]
    monkeypatch.delenv("BUNDLE_VAR_unset")
    for name in ("changed", "late", "new"):
        monkeypatch.setenv(f"BUNDLE_VAR_{name}", "repair")
    names = ("unset", "changed", "late", "new")
    write("echo got " + " ".join(f"${{var.{name}}}" for name in names), *names)
    said = headrace("repair", run_id)
    assert "got run run file repair" in said
    assert "BUNDLE_VAR_changed is ignored" in said and "BUNDLE_VAR_unset" not in said


def test_a_deploy_takes_the_options_of_databricks_ci_scripts(headrace):
    write_bundle(headrace, {"python_task": {"code": SHOW}})
    assert "Created" in headrace("bundle", "deploy", "--auto-approve", "--force-lock")
