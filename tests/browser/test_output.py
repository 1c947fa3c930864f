"""The Output tab, while a notebook runs."""

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.runs.launching import source_notebook
from tests.support.flows import flow, start, task

pytestmark = pytest.mark.slow

PROBE = """
<div style="height: 300px" id="said"></div>
<script>
  const tried = (act) => Promise.resolve().then(act).then(() => "open", () => "closed");
  const acts = [() => document.cookie, () => parent.document.title, () => localStorage.length];
  acts.push(() => fetch("/flows/"));
  Promise.all(acts.map(tried)).then((results) => (said.textContent = results.join(" ")));
</script>
"""


def test_a_notebook_is_followed_live_and_its_html_is_sandboxed(page, console_errors, tmp_path):
    figure = {"application/vnd.plotly.v1+json": {"data": [{"type": "bar", "y": [1, 2]}], "layout": {}}}
    cells = (
        "display([{'n': n} for n in (9, 10, 2)])",
        f"import os, time\nprint('waiting')\nwhile not os.path.exists('{tmp_path}/go'): time.sleep(0.02)",
        f"displayHTML({PROBE!r})\ndisplay({figure!r}, raw=True)",
        "1 / 0",
    )
    run = start(
        flow(task("t", notebook_task={"notebook_path": "n"}), files={"n.py": source_notebook(*cells)})
    )
    page.goto(f"/runs/{run.pk}/?task=t&tab=output")
    expect(page.locator(".notebook-cell").nth(1)).to_contain_text("Running")
    expect(page.locator(".notebook-cell .console")).to_have_text("waiting")
    page.locator(".output-table th button").press("Enter")
    expect(page.locator(".output-table td")).to_have_text(["2", "9", "10"])
    expect(page.locator(".output-table th button")).to_be_focused()

    (tmp_path / "go").touch()
    expect(page.locator(".notebook-cell.failing")).to_contain_text("ZeroDivisionError")
    expect(page.locator(".output-table td")).to_have_text(["2", "9", "10"])
    page.get_by_label("Full width").click()
    expect(page.locator(".panel.full")).to_be_visible()
    page.get_by_role("link", name="Go to cell 4").click()
    frames = page.locator(".output iframe")
    expect(frames.last.content_frame.locator(".bars .point")).to_have_count(2)
    frames.first.scroll_into_view_if_needed()
    expect(frames.first.content_frame.locator("#said")).to_have_text("closed closed closed closed")
    expect(frames.first).to_have_css("height", "316px")
    assert_accessible(page)
    assert page.goto(frames.first.get_attribute("src")).status == 400
    console_errors[:] = [error for error in console_errors if "/flows/" not in error and "400" not in error]
