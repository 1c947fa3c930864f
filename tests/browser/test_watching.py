import re

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from jobs.versions.drafts import edit_draft
from orchestrator.api.task_objects import TaskEntries
from orchestrator.servers.web import WebServer
from runs.operations.draft_runs import try_run
from tests.browser.accessibility import assert_accessible
from tests.support.flows import ended, flow, loop, reach, row, start, task
from tests.support.waiting import wait_for

HOSTILE = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>\"'"


@pytest.fixture
def gate(tmp_path):
    """`gate.code` holds a task up until `gate.open()`."""

    class Gate:
        code = f"import os, time\nwhile not os.path.exists({str(tmp_path / 'open')!r}): time.sleep(0.01)\n"
        open = (tmp_path / "open").touch

    yield Gate
    Gate.open()


def node(page, key):
    return page.locator(f"#node-{key}")


def watch(page, url):
    page.goto(url)
    expect(page.locator("body[data-live]")).to_be_attached()
    page.evaluate("window.notReloaded = true")
    return page.locator("#panel")


def test_states_and_output_arrive_without_a_reload_and_why_finds_the_first_cause(page, gate):
    talk = f"print('\\x1b[32mstarted\\x1b[0m', flush=True)\n{gate.code}print('finished')"
    run = start(
        flow(
            task("first", python=talk),
            task("good", "first"),
            task("bad", "first", python="raise ValueError('no such day')"),
            task("join", "good", "bad"),
            task("report", "join"),
            task("handler", "good", run_if="AT_LEAST_ONE_FAILED"),
        )
    )
    panel = watch(page, run.get_absolute_url())
    expect(node(page, "first")).to_contain_text("Running")
    node(page, "first").click()
    expect(panel.locator(".log .ansi-fg2")).to_have_text("started")

    gate.open()
    expect(panel.get_by_role("log")).to_have_text("started finished", use_inner_text=True)
    ends = {"first": "Succeeded", "bad": "Failed", "report": "Upstream failed", "handler": "Excluded"}
    for key, words in ends.items():
        expect(node(page, key)).to_contain_text(words)
    expect(page.locator("#run-state")).to_contain_text("Failed")
    expect(page.locator(f"#recent-{run.pk}").get_by_label("Failed")).to_be_visible()
    expect(panel.locator("header")).to_contain_text("Succeeded")

    node(page, "report").click()
    expect(panel.locator(".trouble")).to_contain_text("ValueError: no such day")
    expect(node(page, "bad")).to_have_attribute("data-cause", "first")
    expect(page.locator(".edge[data-cause]")).to_have_count(2)
    assert page.evaluate("window.notReloaded")

    panel.get_by_text("Open the log").click()
    expect(node(page, "bad")).to_have_attribute("aria-current", "true")
    page.go_back()
    expect(panel.get_by_role("heading", name="report")).to_be_visible()
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator("#row-first.critical")).to_be_visible()
    expect(panel.get_by_role("heading", name="report")).to_be_visible()
    page.locator("#row-good").click()
    expect(panel.get_by_role("heading", name="good")).to_be_visible()


def test_a_task_and_then_the_run_are_canceled_at_phone_width(open_page, admin, gate):
    page = open_page(admin, viewport={"width": 390, "height": 800})
    run = start(flow(task("one", python=gate.code), task("two", python=gate.code), task("after", "one")))
    panel = watch(page, run.get_absolute_url())
    node(page, "one").click()
    panel.get_by_role("button", name="Cancel task").click()
    page.locator("#dialog").get_by_role("button", name="Cancel task").click()
    expect(node(page, "after")).to_contain_text("Upstream canceled")
    expect(node(page, "two")).to_contain_text("Running")

    page.locator("#run-actions").get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Cancel run").click()
    expect(page.locator("#run-state")).to_contain_text("Canceled")
    page.get_by_role("link", name="Repair").click()
    expect(page.locator("#plan")).to_contain_text("rerun one and two")
    expect(node(page, "one")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_repair_previews_its_plan_and_keeps_the_original(page, admin):
    picky = "assert dbutils.widgets.get('item') != dbutils.widgets.get('hated')"
    each = task("one", python_task={"code": picky, "parameters": {"item": "{{input}}"}})
    made = flow(
        task("setup"),
        task("aside"),
        loop("each", ["a", "b", "c"], "setup", body=each),
        task("last", "each"),
        parameters=[{"name": "hated", "default": "b"}],
    )
    run = ended(start(made))
    edit_draft(admin, made, lambda data: data["tasks"][3].update(python_task={"code": "print('new')"}), "")
    panel = watch(page, run.get_absolute_url())
    expect(node(page, "each")).to_contain_text("2 / 3")
    node(page, "each").click()
    panel.get_by_role("link", name="Failures (1)").click()
    expect(panel.locator(".rows > a")).to_have_count(1)

    page.get_by_role("link", name="Repair").click()
    expect(node(page, "each")).to_contain_text("Rerun 1 of 3")
    expect(node(page, "last")).to_contain_text("Decide again")
    expect(node(page, "aside")).to_contain_text("Keep")
    node(page, "aside").click()
    expect(node(page, "aside")).to_contain_text("Rerun")
    page.get_by_label("hated").fill("z")
    page.get_by_label("Publish them first").check()
    page.get_by_role("button", name="Repair run").click()

    expect(page.locator("#run-state")).to_contain_text("Succeeded")
    assert [row(run, key).executions for key in ("setup", "aside")] == [1, 2]
    assert list(run.tasks.filter(key="one").order_by("position").values_list("executions", flat=True)) == [
        1,
        2,
        1,
    ]
    node(page, "last").click()
    expect(panel.get_by_role("log")).to_have_text("new")
    page.get_by_role("link", name="Original").click()
    expect(node(page, "last")).to_contain_text("Upstream failed")


def test_a_page_catches_up_after_a_lost_server_and_says_when_the_sign_in_is_gone(
    page, gate, console_errors, monkeypatch
):
    monkeypatch.setattr("orchestrator.pages.runs.live.stream.RECHECK_SECONDS", 0.1)
    run = start(flow(task("slow", python=gate.code), task("next", "slow")))
    reach(run, "slow", "RUNNING")
    (server := WebServer("127.0.0.1", 0)).start()
    try:
        watch(page, server.url + run.get_absolute_url())
        server.close()
        expect(page.locator("#offline")).to_be_visible()
        gate.open()
        ended(run)
        (server := WebServer("127.0.0.1", int(server.url.rpartition(":")[2]))).start()
        expect(node(page, "next")).to_contain_text("Succeeded")
        expect(page.locator("#offline")).to_be_hidden()

        for hidden, streams in (("true", 0), ("false", 1)):
            page.evaluate(
                f"Object.defineProperty(document, 'hidden', {{value: {hidden}, configurable: true}})"
            )
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
            expect(page.locator("body[data-live]")).to_have_count(streams)

        Session.objects.all().delete()
        expect(page.locator("#signed-out")).to_be_visible()
        assert page.evaluate("window.notReloaded")
        page.close()
    finally:
        server.close()
    console_errors[:] = [error for error in console_errors if "Failed to load resource" not in error]


def test_lists_follow_runs_and_keep_their_filters_in_the_address(page, gate):
    orders = flow(task("load", python=gate.code + "1 / 0"), name="orders", tags={"team": "sales"})
    flow(task("call", run_job_task={"job": "orders"}), name="billing")
    watch(page, "/")
    run = start(orders)
    expect(page.locator("#group-running")).to_contain_text("orders")
    page.get_by_label("Tag", exact=True).select_option("team: sales")
    expect(page.get_by_role("link", name="billing", exact=True)).to_be_hidden()
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(1)

    page.get_by_role("button", name="Run orders now").click()
    expect(page.locator("#dialog .ts-control")).to_be_visible()

    watch(page, "/map/")
    expect(node(page, orders.pk)).to_contain_text("Running")
    gate.open()
    expect(node(page, orders.pk)).to_contain_text("Failed")

    page.keyboard.press("Control+k")
    page.get_by_placeholder("A flow's name").press_sequentially(str(run.pk))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"Run {run.pk}")


def test_a_long_log_is_searched_linked_and_read_in_blocks(open_page, page, admin):
    run = ended(
        start(flow(task("noisy", python="for n in range(1, 3001): print('line number', n, '.' * 90)")))
    )
    panel = watch(page, f"{run.get_absolute_url()}?task=noisy")
    blocks, chosen = panel.locator(".log-block"), panel.locator(".log [aria-current]")
    expect(panel.locator('[data-line="3000"]')).to_contain_text("line number 3000")
    (earlier := panel.get_by_role("button", name="Show earlier output")).scroll_into_view_if_needed()
    line = panel.locator(f'[data-line="{panel.locator("[data-line]").nth(1).get_attribute("data-line")}"]')
    place = line.bounding_box()["y"]
    earlier.click()
    expect(blocks).to_have_count(2)
    assert line.bounding_box()["y"] == pytest.approx(place, abs=2)

    panel.get_by_role("button", name="Full width").click()
    wait_for(lambda: panel.locator(".panel").evaluate("e => e.clientWidth") == 1440, "a full-width log")
    panel.get_by_label("Search the whole log").fill("NUMBER 234")
    for step, number in (
        ("Enter", 234),
        ("Enter", 2340),
        ("Previous match", 234),
        ("Previous match", 2349),
    ):
        page.keyboard.press(step) if step == "Enter" else panel.get_by_role("button", name=step).click()
        expect(chosen).to_contain_text(f"line number {number} .")
        expect(chosen).to_be_in_viewport()
    panel.get_by_role("button", name="All matches").click()
    panel.get_by_role("link", name="2,345").click()
    expect(chosen).to_contain_text("line number 2345")
    panel.get_by_label("Go to a line").fill("77")
    page.keyboard.press("Enter")
    expect(chosen).to_contain_text("line number 77 .")

    panel.get_by_role("button", name="Times").click()
    assert re.search(
        r"77 .*\d\d:\d\d:\d\d\.\d{3}", chosen.evaluate("e => getComputedStyle(e, '::before').content")
    )
    panel.get_by_role("button", name="Wrap").click()
    expect(chosen).to_have_css("white-space", "pre")
    panel.locator('[data-line="80"]').click(position={"x": 20, "y": 5})
    phone = open_page(admin, viewport={"width": 390, "height": 800})
    phone.goto(page.url)
    expect(phone.locator(".log [aria-current]")).to_contain_text("line number 80 .")
    expect(phone.locator(".log [aria-current]")).to_be_in_viewport()


def test_a_live_progress_bar_stays_one_line_and_a_failed_click_leaves_the_selection(
    page, gate, console_errors
):
    bar = f"print('go\\n10%', end='\\r', flush=True)\n{gate.code}print('50%', end='\\r'); print('100%')"
    run = start(flow(task("bar", python=bar), task("silent", python=gate.code)))
    reach(run, "bar", "RUNNING"), reach(run, "silent", "RUNNING")
    panel, other = watch(page, f"{run.get_absolute_url()}?task=bar"), page.context.new_page()
    silent = watch(other, f"{run.get_absolute_url()}?task=silent")
    expect(panel.locator("[data-line]")).to_have_text(["go", "10%"])
    expect(silent.get_by_text("No output so far.")).to_be_visible()
    gate.open()
    expect(panel.locator("[data-line]")).to_have_text(["go", "100%"])
    expect(silent.get_by_text("It printed nothing.")).to_be_visible()

    page.route("**/*task=silent*", lambda route: route.abort())
    with page.expect_event("requestfailed"):
        node(page, "silent").click()
    expect(node(page, "bar")).to_have_attribute("aria-current", "true")
    expect(panel.get_by_role("heading", name="bar")).to_be_visible()
    page.close()
    console_errors[:] = [
        each for each in console_errors if not re.search("Failed to load|htmx:|undefined", each)
    ]


@pytest.mark.slow
def test_every_page_is_accessible_and_shows_hostile_text_as_text(page, admin):
    code = "text = dbutils.widgets.get('p'); "
    code += "dbutils.jobs.taskValues.set(text, text); print(text); raise Exception(text)"
    made = flow(
        task("gate", condition_task={"op": "EQUAL_TO", "left": "{{job.parameters.p}}", "right": "x"}),
        task("echo", "gate:false", python=code, pool="db", updates_tables=["orders"]),
        task("unused", "gate:true"),
        loop("each", [HOSTILE]),
        task("after", "echo"),
        name=HOSTILE,
        tags={HOSTILE: HOSTILE},
        parameters=[{"name": "p", "default": HOSTILE}],
    )
    url = ended(try_run(admin, made)).get_absolute_url()
    ends = ("?task=after", "?view=timeline&task=echo&tab=log", "?view=list&task=each", "repair/")
    ends += ("?view=events&task=echo&tab=parameters", "?view=log")
    for path in (
        "/flows/",
        "/runs/",
        f"/flows/{made.pk}/runs/",
        "/map/",
        "/workers/",
        *(url + end for end in ends),
    ):
        page.goto(path)
        expect(page.locator("#panel" if "task=" in path else "main")).to_contain_text(
            "Held by" if path == "/workers/" else HOSTILE
        )
        assert page.evaluate("window.hacked") is None
        assert_accessible(page)
        if path.endswith("view=log"):
            assert page.locator("#execution-log").inner_text().splitlines()[-1] == "status FAILED"


def test_an_attempt_shows_its_memory_limit_and_what_it_used(page, admin):
    code = "import time; print('loading'); held = b'x' * (90 << 20); time.sleep(60)"
    run = ended(start(flow(task("load", python=code, max_memory_mb=50))))
    attempt = row(run, "load").attempt
    used = TaskEntries(admin, "").one(run, row(run, "load"), None)["headrace"]
    assert used["peak_memory_bytes"] > 50 << 20 and used["cpu_millis"] == attempt.cpu_millis > 0
    for tab in ("log", "attempts"):
        panel = watch(page, f"{run.get_absolute_url()}?task=load&tab={tab}")
        expect(panel).to_contain_text("past its memory limit of 50 MB")
        expect(panel).to_contain_text(f"Peak memory {attempt.peak_memory_bytes / 2**20:.1f} MB · CPU time")
