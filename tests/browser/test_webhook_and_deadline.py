import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.flows import flow, task

pytestmark = pytest.mark.slow


def test_a_webhook_is_set_up_and_its_run_is_late_in_maintenance(page):
    made = flow(task("build"), name="Docs", parameters=[{"name": "branch"}])
    page.goto(f"/flows/{made.pk}/settings/")
    page.get_by_label("Or within this many seconds").fill("1")
    with page.expect_response(lambda response: response.request.method == "POST"):
        page.get_by_role("button", name="Save").click()

    page.goto(f"/flows/{made.pk}/schedule/")
    page.get_by_label("This flow starts").select_option("webhook")
    page.get_by_role("button", name="Add").click()
    page.keyboard.type("branch")
    page.keyboard.press("Tab")
    page.keyboard.type("ref")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Review and publish").click()
    page.locator("#dialog").get_by_role("button", name="Publish").click()
    page.get_by_role("button", name="Make URL").click()
    url = page.locator("#webhook-url").inner_text()
    assert httpx.post(url, json={}, trust_env=False).status_code == 400
    page.get_by_role("link", name="Done").click()
    expect(page.locator("#in-force")).to_contain_text("The body has no field ref.")
    assert_accessible(page)

    page.goto("/workers/")
    page.get_by_role("button", name="Maintenance").click()
    page.get_by_label("Reason").fill("A new disk")
    page.keyboard.press("Enter")
    expect(page.locator("#health")).to_contain_text("A new disk")
    page.goto("/flows/")
    assert httpx.post(url, json={"ref": "main"}, trust_env=False).is_success
    expect(page.locator("#late")).to_contain_text("Late")
    assert_accessible(page)
    page.locator("#late a").click()

    page.goto("/workers/")
    page.get_by_role("button", name="Resume everything").click()
    expect(page.get_by_text("Resumed everything.")).to_be_visible()
    page.goto("/flows/")
    expect(page.locator("#late")).to_have_count(0)
