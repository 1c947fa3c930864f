"""What changed since it last worked."""

from django.contrib.auth.models import User

from jobs.spec.validation import parse
from jobs.versions import code
from runs.explaining.comparing import Changed, Comparison, last_success
from runs.explaining.stages import RunStage
from runs.models import Cause
from runs.operations.publishing import publish_over
from runs.operations.repairing import RepairRequest, repair
from tests.runs.launching import wheel
from tests.support.flows import HandWorker, ended, flow, loop, start, task

SET = "dbutils.jobs.taskValues.set('rows', 'x' * 9000 + '{}')"


def shop(tool, rows, sql):
    """The definition and the files of a flow that fails with version 2.0 of its package."""
    command = {"command": "python -c 'import tool'", "env": {"DAY": "{{job.parameters.day}}"}}
    load = task("load", "count", shell_task=command, libraries=[{"whl": "dist/*.whl"}])
    parameters = [{"name": "day", "default": "monday"}, {"name": "region", "default": "north"}]
    job = parse(
        {"name": "shop", "tasks": [task("count", python=SET.format(rows)), load], "parameters": parameters}
    )
    files = wheel("tool", f"assert {tool} < 2", tool) | {"query.sql": sql.encode()}
    return job, code.store({path: (content, False) for path, content in files.items()})


def test_a_failed_run_shows_what_differs_from_the_last_success(engine, admin, read):
    nightly = flow(task("load"), name="shop")
    publish_over(admin, nightly, *shop("1.0", 7, "SELECT 1"), "")
    good = ended(start(nightly))
    assert good.state == "SUCCEEDED"
    assert ended(start(nightly, only=["count"])).state == "SUCCEEDED"
    publish_over(admin, nightly, *shop("2.0", 0, "SELECT <b>"), "")
    bad = ended(start(nightly, parameters={"day": "friday"}))

    summary = "Changed: 1 task definition, 3 files, 1 parameter, 2 input values, 1 package."
    panel = read(bad.get_absolute_url())
    assert f"Since it last worked Run {good.pk} succeeded" in panel
    assert summary in panel
    page = read(f"{bad.get_absolute_url()}?view=compare")
    for words in (
        "-SELECT 1 +SELECT &lt;b&gt;",
        "day monday friday",
        "env.DAY monday friday",
        "tool 1.0 2.0",
    ):
        assert words in page
    assert f"tasks.count.values.rows …{'x' * 60}7 …{'x' * 60}0" in page
    assert "region" not in page.partition("Job parameters")[2].partition("Results and times")[0]

    publish_over(admin, nightly, *shop("1.0", 7, "SELECT 1"), "")
    repair(admin, bad, RepairRequest())
    assert ended(bad).state == "SUCCEEDED"
    assert summary in read(f"{bad.get_absolute_url()}?stage=0")
    assert "Since it last worked" not in read(bad.get_absolute_url())
    assert "tool 1.0 2.0" not in read(f"{bad.get_absolute_url()}?view=compare&with={good.pk}&of=load")


def test_stored_values_are_described_as_on_the_run_page(engine):
    sets = "; ".join(
        f"dbutils.jobs.taskValues.set('{name}', dbutils.widgets.get('{name}').encode())" for name in "ab"
    )
    parameters = [{"name": name, "default": "x"} for name in "ab"]
    made = flow(task("make", python=sets), task("use", "make"), parameters=parameters)
    runs = [ended(start(made, parameters=given)) for given in ({}, {"a": "xyz", "b": "y"})]
    assert Comparison(*map(RunStage, runs), "use").inputs == [
        Changed("tasks.make.values.a", "<bytes, 1 byte>", "<bytes, 3 bytes>"),
        Changed("tasks.make.values.b", "<bytes, 1 byte>", "<bytes, 1 byte>, with other content"),
    ]


def test_a_loop_compares_its_failed_iteration_and_names_another_worker(hand, read):
    cities = flow(loop("each", "{{job.parameters.list}}"), parameters=[{"name": "list", "default": "[1, 2]"}])
    good = start(cities)
    hand.finish()
    start(cities, cause=Cause.TRY_RUN)
    hand.finish()
    other = HandWorker()
    other.row.name = "elsewhere"
    other.row.save(update_fields=["name"])
    bad = start(cities, parameters={"list": "[1, 3]"})
    other.end("each_one")
    other.end("each_one", "it broke")
    stage = RunStage(ended(bad))
    assert last_success(stage) == good
    found = Comparison(RunStage(ended(good)), stage)
    assert found.inputs == [Changed("input", "2", "3")]
    assert (found.worker, found.packages) == (Changed("worker", "by hand", "elsewhere"), None)
    assert "Not recorded for both runs" in read(f"{bad.get_absolute_url()}?view=compare")


def test_any_two_runs_are_compared_if_one_may_view_both(hand, client, read):
    owner = User.objects.create(username="owner")
    hidden, own = start(flow(task("a"), name="hidden")), start(flow(task("b"), name="own"))
    hand.finish("b")
    url = f"{own.get_absolute_url()}?view=compare"
    assert "No earlier success" in read(url)
    assert "b was not executed in both runs" in read(f"{url}&with={hidden.pk}")
    own.flow.owner = owner
    own.flow.save(update_fields=["owner"])
    client.force_login(owner)
    assert all("No such run" in read(f"{url}&with={other}") for other in (hidden.pk, "9" * 30, "x"))
