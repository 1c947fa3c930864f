import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from jobs.models import Connection
from jobs.secrets.vault import encrypt
from tests.browser.accessibility import assert_accessible
from tests.support.flows import flow, task
from tests.support.inboxes import WebInbox

pytestmark = pytest.mark.slow


def fill(page, button, **fields):
    page.get_by_role("button", name=button).click()
    for label, value in fields.items():
        page.locator(f"#dialog [name={label}]").fill(value)


def save(page):
    with page.expect_event("load"):
        page.locator("#dialog").get_by_role("button", name="Save").click()


def test_a_table_trigger_is_set_up_fires_and_notifies(page, admin, tmp_path):
    Connection.objects.create(name="shop", encrypted=encrypt(f"sqlite:///{tmp_path}/shop.db"))
    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as shop, WebInbox() as web:
        shop.execute("CREATE TABLE orders (id)")
        told = {"on_success": [{"id": "data-team"}, {"id": "pager"}]}
        mart = flow(task("build"), name="Daily mart", webhook_notifications=told)

        page.goto("/destinations/")
        fill(page, "Add a destination", name="data-team", url="nonsense")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("alert")).to_contain_text("not an http(s) address")
        page.get_by_label("URL").fill(f"{web.url}/T0KEN")
        page.get_by_label("Default for failures").check()
        assert_accessible(page)
        save(page)
        page.get_by_role("button", name="Send test").click()
        expect(page.get_by_text("data-team accepted the test.")).to_be_visible()

        page.goto("/tables/")
        fill(page, "Register a SQL table", name="orders", query="SELECT COUNT(*) FROM orders")
        save(page)
        fill(page, "Add a stream", name="new_orders", table="orders")
        save(page)
        page.get_by_role("button", name="Check").click()
        expect(page.get_by_text("orders is at version 0.", exact=True)).to_be_visible()

        page.goto(f"/flows/{mart.pk}/schedule/")
        page.get_by_label("This flow starts").select_option("tables")
        expect(page.get_by_label("Folder or URL")).to_be_hidden()
        for name in ("orders", "payments"):
            page.locator("[data-for=tables] .ts-control input").press_sequentially(name)
            page.keyboard.press("Enter")
        page.get_by_label("Start when", exact=False).last.select_option("ALL_UPDATED")
        assert_accessible(page)
        with page.expect_event("load"):
            page.get_by_role("button", name="Save", exact=True).click()
        expect(page.locator("#in-force")).to_contain_text("Nothing starts this flow by itself")
        expect(page.get_by_text("Nothing registers or updates the table 'payments'")).to_be_visible()
        page.get_by_role("button", name="Review and publish").click()
        page.locator("#dialog").get_by_role("button", name="Publish").click()
        expect(page.locator("#in-force")).to_contain_text("When tables are updated")
        expect(page.get_by_text("Waiting for an update of orders and payments")).to_be_visible()
        shop.execute("INSERT INTO orders VALUES (1)")
        expect(page.get_by_text("orders updated, waiting for payments")).to_be_visible()
        assert_accessible(page)

        page.goto("/tables/")
        assert_accessible(page)
        page.on("dialog", lambda question: question.accept())
        with page.expect_event("load"):
            page.get_by_role("row", name="payments").get_by_role("button", name="Mark updated").click()

        page.emulate_media(color_scheme="dark")
        page.goto("/destinations/")
        expect(page.get_by_role("row", name="succeeded data-team")).to_contain_text("Sent")
        expect(page.get_by_role("row", name="succeeded pager")).to_contain_text("There is no destination")
        page.get_by_role("button", name="Retry now").press("Enter")
        expect(page.get_by_role("row", name="succeeded pager")).to_contain_text("after 2 tries")
        assert_accessible(page)
        assert "T0KEN" not in page.content()
        assert [body["event_type"] for body in web.bodies] == ["jobs.test", "jobs.on_success"]
