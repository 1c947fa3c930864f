"""From a slow or failing task in the grid to what changed, and the same lists on a phone."""

from datetime import timedelta

import pytest
from django.db.models import F
from playwright.sync_api import expect

from runs.models import TaskRun
from tests.browser.accessibility import assert_accessible
from tests.support.flows import ended, flow, loop, start, task

pytestmark = pytest.mark.slow

CHECK = {"command": 'test "$PARAM_day" = monday'}


def test_a_slow_task_is_traced_to_what_changed(page, open_page, admin):
    tasks = (
        task("extract"),
        loop("each", '["oslo", "rome", "riga"]'),
        task("load", "extract", shell_task=CHECK),
    )
    nightly = flow(*tasks, parameters=[{"name": "day", "default": "monday"}])
    runs = [ended(start(nightly)) for _ in range(11)] + [ended(start(nightly, parameters={"day": "friday"}))]
    slow = TaskRun.objects.filter(run__in=runs[8:], key="extract")
    slow.update(started_at=F("started_at") - timedelta(hours=1))

    page.goto(f"{nightly.get_absolute_url()}runs/")
    page.get_by_label("Results").press("ArrowRight")
    expect(page.locator(".history tr", has_text="extract")).to_contain_text("times slower")
    assert_accessible(page)
    page.get_by_label("Only runs in which this task failed").fill("load")
    expect(page.locator(".history-bar")).to_have_count(1)
    assert "zone=UTC" in page.url
    page.get_by_role("link", name="extract", exact=True).press("Enter")
    expect(page.locator(".trend-findings")).to_contain_text(f"times slower since Run {runs[8].pk}")
    assert_accessible(page)
    page.get_by_label("Task", exact=True).select_option("load")
    expect(page.locator(".trend-findings")).to_contain_text(f"Failing since Run {runs[-1].pk}")
    page.get_by_role("link", name="See what changed").first.press("Enter")
    expect(page.locator(".differing").first).to_contain_text("friday")
    assert_accessible(page)

    page.goto(f"{runs[0].get_absolute_url()}?task=each")
    page.get_by_label("Find an input").fill("R")
    page.keyboard.press("Enter")
    expect(page.locator(".rows > a")).to_have_count(2)
    expect(page.get_by_label("Find an input")).to_be_focused()
    page.get_by_label("Order of the iterations").select_option("Slowest first")
    page.wait_for_url("**slowest=1*")
    page.locator("#panel").get_by_role("link", name="Timeline").click()
    expect(page.locator("a.gantt-row")).to_have_count(2)
    assert_accessible(page)
    page.locator("a.gantt-row", has_text="riga").click()
    expect(page.locator("#panel h2")).to_have_text("each_one #3")

    page = open_page(admin, viewport={"width": 360, "height": 800})
    page.goto(f"{nightly.get_absolute_url()}runs/")
    names, frame = (page.locator(part).first.bounding_box() for part in (".history tbody th", ".grid-frame"))
    boxes = [bar.bounding_box() for bar in page.locator(".history-bar").all()]
    left, right = names["x"] + names["width"], frame["x"] + frame["width"]
    assert all(left <= box["x"] <= right - box["width"] for box in boxes[-10:])
    listed = page.locator(f"#run-{runs[-1].pk}")
    expect(listed.get_by_text("Run now")).to_be_visible()
    expect(listed.locator("td").nth(5)).to_be_visible()
    expect(listed.get_by_text(runs[-1].reason)).to_be_visible()
