import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.flows import ended, flow, start, task

pytestmark = pytest.mark.slow


def test_the_admin_is_accessible(page, admin):
    run = ended(start(flow(task("a"))))
    for path in ("", "jobs/taskflow/", f"runs/run/{run.pk}/change/", f"auth/user/{admin.pk}/change/"):
        assert page.goto(f"/admin/{path}").ok
        assert_accessible(page)


def test_the_dashboard_stays_dark_after_a_visit_to_the_admin(page):
    page.emulate_media(color_scheme="dark")
    for path in ("/admin/", "/runs/"):
        page.goto(path)
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
