"""Dependency checks, the ways to run, and the schedule tab, as a user meets them."""

import re
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from jobs.versions.drafts import edit_draft
from runs.models import Timetable
from runs.operations.dry_runs import dry_run
from runs.operations.publishing import amend
from runs.schedules.timetables import set_paused
from tests.browser.accessibility import assert_accessible
from tests.support.clock import check, cron
from tests.support.flows import ended, flow, reach, start, task

pytestmark = pytest.mark.slow

YEARLY = "0 0 0 1 1 ?"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_try_run_fails_with_the_reason_until_a_test_run_makes_the_record(page):
    flow(task("export"), name="orders")
    report = flow(task("build"), name="report", schedule=cron("0 0 2 * * ?", pause_status="PAUSED"))
    page.goto(report.get_absolute_url())
    button(page, "Check for Task Flow Dependency").click()
    page.get_by_role("combobox", name="Task Flow").click()
    page.locator(".ts-dropdown").get_by_text("orders (never completed)").click()
    expect(page.locator(".first-record")).to_be_visible()
    button(page, "Dry Run orders").click()
    button(page, "Record success").click()
    expect(page.locator(".check-timeline")).to_contain_text("Only scheduled runs exist")
    expect(page.locator(".first-record")).to_have_count(0)
    expect(page.locator("#div_id_body-target")).not_to_contain_text("never completed")
    page.get_by_role("combobox", name="Task Flow").focus()
    page.locator(".ts-dropdown").get_by_text("report (this flow)").click()
    expect(page.locator("[name=body-task_key] [value=build]")).to_be_attached()  # the form has been redrawn
    page.get_by_role("radio", name="Last 7 days").click()
    expect(page.get_by_label("Start Time Offset")).to_have_value("-6d")
    expect(page.locator(".check-timeline section").first).to_contain_text("Runs from")
    assert_accessible(page)
    page.get_by_role("radio", name="Previous cycle").click()
    expect(page.get_by_label("Start Time Offset")).to_have_value("")
    expect(page.get_by_label("If a run failed or is missing")).to_have_value("WAIT")
    page.get_by_label("Start Time Offset").fill("-1x")
    expect(page.locator(".check-timeline")).to_contain_text("'-1x' is not an offset")
    page.get_by_label("Start Time Offset").fill("")
    button(page, "Save task").click()
    expect(page.locator("flow-canvas")).to_contain_text("report · last round")

    button(page, "Try Run").click()
    expect(page.locator("#dialog")).to_contain_text("see only the manual runs of report")
    page.get_by_label("Check as a scheduled run would").check()
    expect(page.get_by_label("Planned time, in UTC")).to_have_value(re.compile("T02:00"))
    assert_accessible(page)
    page.get_by_label("Check as a scheduled run would").uncheck()
    button(page, "Start Try Run").click()
    results, log = page.locator("#results"), page.locator("#execution-log")
    expect(results.get_by_role("alert")).to_contain_text("report has no manual run before")
    results.get_by_role("link", name="Run").click()
    page.get_by_role("link", name="Execution log").click()
    expect(log).to_contain_text("failed: report has no manual run before")
    expect(log).to_have_text(re.compile(r"\nstatus FAILED\s*$"))

    page.goto(f"{report.get_absolute_url()}?task=build")
    button(page, "Test runs").click()
    page.get_by_role("button", name="Test run current node").click()
    expect(page.locator("#dialog")).to_contain_text("Executes build from the draft")
    assert_accessible(page)
    button(page, "Start test run").click()
    expect(results.locator("header")).to_contain_text("Succeeded")

    page.goto(f"{report.get_absolute_url()}settings/")
    button(page, "Try Run").click()
    button(page, "Start Try Run").click()
    expect(log).to_contain_text("manual run of report succeeded")
    expect(log).to_contain_text("status SUCCEEDED")


def test_dry_run_releases_a_waiting_run_and_times_are_in_each_viewers_zone(open_page, admin):
    page = open_page(admin, timezone_id="America/New_York")
    orders = flow(task("export"), name="orders", schedule=cron(YEARLY))
    orders.versions.update(published_at=timezone.now() - timedelta(days=400))
    waits = check("orders", start_offset="-1y", lane="ANY", on_unmet="WAIT")
    run = start(flow(waits, task("build", "check"), name="report"))
    reach(run, "check", "WAITING")
    page.goto(f"{run.get_absolute_url()}?task=check")
    both_zones = re.compile(r"-01-01 00:00 UTC \(\d{4}-12-31 19:00 EST\)\s+Missing")
    expect(page.locator(".check-rounds li")).to_contain_text(both_zones)
    expect(page.locator("#node-check")).to_contain_text(re.compile(r"Awaits \d{4}-01-01 00:00 UTC"))
    expect(button(page, "Dry Run orders")).to_be_visible()
    assert_accessible(page)

    other = open_page(admin)
    other.goto(orders.get_absolute_url())
    button(other, "Ways to run").click()
    other.get_by_role("button", name="Dry Run").click()
    expect(other.locator("#dry-run-effect")).to_contain_text(f"report / check, run {run.pk}")
    expect(other.locator("#dialog time").first).to_have_text(re.compile(r"-01-01 00:00 UTC$"))
    assert_accessible(other)
    button(other, "Record success").click()

    expect(page.locator("#node-build")).to_contain_text("Succeeded")
    expect(page.locator(".check-rounds li")).to_contain_text("Dry Run")


def test_a_schedule_is_set_resumed_and_its_paused_times_backfilled(page, admin):
    day = [{"name": "day", "default": "{{bizdate}}"}]
    # It is midday there, so no midnight adds a planned time during the test.
    zone = f"Etc/GMT{timezone.now().hour - 12:+}"
    nightly = flow(task("a"), name="nightly", schedule=cron("0 0 0 * * ?", timezone_id=zone), parameters=day)
    set_paused(admin, nightly, True)
    midnight = timezone.localtime(timezone=ZoneInfo(zone)).replace(hour=0, minute=0, second=0, microsecond=0)
    Timetable.objects.update(next_at=midnight - timedelta(days=2))
    page.goto(f"{nightly.get_absolute_url()}schedule/")
    page.get_by_label("This flow starts").select_option("weekly")
    page.get_by_label("Thu").check()
    page.get_by_label("At", exact=True).fill("06:30")
    expect(page.locator("#schedule-preview")).to_contain_text(f"On Monday and Thursday at 06:30 {zone}")
    expect(page.locator("#schedule-preview li")).to_have_count(5)
    button(page, "Save").click()
    expect(page.get_by_text("The draft starts differently")).to_be_visible()

    button(page, "Resume").click()
    page.get_by_role("listitem").get_by_role("button", name="Backfill").click()
    expect(page.locator("#backfill-plan")).to_contain_text("3 runs.")
    button(page, "Start backfill").click()
    expect(page.locator("#backfill")).to_contain_text("3 of 3 succeeded")
    expect(page.locator("#backfill tbody tr")).to_have_count(3)
    assert_accessible(page)
    page.get_by_role("link", name="Schedule and triggers").click()
    expect(page.locator("#backfills")).to_contain_text("3 times, 3 since made up")
    assert_accessible(page)

    button(page, "Backfill").click()
    expect(page.locator("#backfill-plan")).to_contain_text(
        re.compile(r"4 runs\..*Left out: 3 that have", re.S)
    )
    page.get_by_label("Also rerun").check()
    expect(page.locator("#backfill-plan")).to_contain_text("7 runs.")
    assert_accessible(page)

    page.get_by_label("Also rerun").uncheck()
    amend(admin, nightly, "Slower", tasks=[task("a", python="import time; time.sleep(60)")])
    dry_run(admin, nightly, [midnight - timedelta(days=4)])
    page.get_by_label("From", exact=True).fill(str(midnight.date() - timedelta(days=9)))
    expect(page.locator("#backfill-plan")).to_contain_text("6 runs.")
    page.get_by_label("Run these too").press("Space")
    expect(page.locator("#backfill-plan")).to_contain_text("7 runs.")
    expect(page.get_by_label("Run these too")).to_be_focused()
    page.get_by_label("From", exact=True).press("Enter")
    page.get_by_role("button", name="Pause backfill").press("Enter")
    expect(page.locator("#backfill")).to_contain_text("Its backfill is paused.")
    page.once("dialog", lambda confirmation: confirmation.accept())
    page.get_by_role("button", name="Cancel backfill").click()
    expect(page.locator("#backfill .time-rows")).to_contain_text("canceled")


def test_a_failed_round_is_repaired_from_the_check_with_the_draft_published_first(page, admin):
    mode = [{"name": "mode", "default": "full"}]
    broken = task("export", python="assert dbutils.widgets.get('mode') == 'quick'")
    orders = flow(broken, task("tell", "export"), name="orders", parameters=mode)
    page.goto(orders.get_absolute_url())
    button(page, "Try Run").click()
    page.locator("#dialog").get_by_label("mode").fill("quick")
    assert_accessible(page)
    button(page, "Start Try Run").click()
    expect(page.locator("#node-tell")).to_contain_text("Succeeded")

    failed = ended(start(orders))
    run = start(flow(check("orders", on_unmet="WAIT"), name="report"))
    reach(run, "check", "WAITING")
    fixed = [task("export"), task("tell", "export", disabled=True)]
    edit_draft(admin, orders, lambda draft: draft.update(tasks=fixed), "Fixed")
    page.goto(f"{run.get_absolute_url()}?task=check")
    page.locator(".check-rounds").get_by_role("link", name="Repair").click()
    expect(page.locator("#node-tell")).to_contain_text("Will be Disabled")
    page.get_by_label("Publish them first").uncheck()
    expect(page.locator("#node-tell")).to_contain_text("Decide again")
    page.get_by_label("Publish them first").check()
    expect(page.locator("#node-tell")).to_contain_text("Will be Disabled")
    button(page, "Repair run").click()
    page.wait_for_url(failed.get_absolute_url())
    reach(run, "check", "SUCCEEDED")


def test_a_backfill_has_pickers_for_typed_parameters_and_fits_a_phone(page):
    typed = [
        {"name": "day", "type": "date", "default": "{{bizdate}}"},
        {"name": "region", "choices": ["eu", "us"], "default": "eu"},
    ]
    nightly = flow(task("a"), schedule=cron("@daily", pause_status="PAUSED"), parameters=typed)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{nightly.get_absolute_url()}schedule/")
    button(page, "Backfill").click()
    page.get_by_label("From", exact=True).fill("2026-03-05")
    page.get_by_label("Through", exact=True).fill("2026-03-05")
    page.get_by_label("region").select_option("us")
    expect(page.locator(".slots tbody")).to_contain_text(re.compile(r"day=2026-03-04\s*region=us"))
    assert page.locator(".dialog-body").evaluate("body => body.scrollWidth <= body.clientWidth")
    button(page, "Edit all as text").press("Enter")
    expect(page.get_by_label("day", exact=True)).to_be_focused()
    page.get_by_label("day", exact=True).fill("{{backfill.iso_date}}")
    button(page, "Start backfill").click()
    expect(page.locator("#backfill")).to_contain_text("1 of 1 succeeded")
    assert nightly.runs.get().inputs.parameters["shown"] == {"day": "2026-03-05", "region": "us"}
