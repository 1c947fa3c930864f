import re
import shlex

import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect

from jobs.models import Level
from orchestrator.access.accounts import first_admin
from orchestrator.models import ServiceAccount, Token
from tests.browser.accessibility import assert_accessible
from tests.support.flows import flow, start, task
from tests.support.people import connection, grant, person, secret

pytestmark = pytest.mark.slow


def test_an_admin_signs_in_and_hands_out_rights(open_page):
    (admin := first_admin()).set_password("first passphrase")
    admin.save()
    start(nightly := flow(task("a"), name="Nightly load"))
    grant(nightly, person("vera"), Level.VIEW), person("ada"), ServiceAccount.objects.create_user("robot")
    secret("api_key", "correct-horse")
    page = open_page(None)

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    page.goto("/connections/")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill("wrong")
    press("Sign in")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    assert_accessible(page)
    page.get_by_label("Password").fill("first passphrase")
    press("Sign in")

    press("Add a connection")
    page.get_by_label("Name").fill("warehouse")
    page.get_by_label("Kind").select_option(label="SQLite")
    expect(page.get_by_label("Host")).to_be_hidden()
    page.get_by_label("File").fill("/Volumes/absent/a.db")
    press("Test")
    expect(page.locator("#tested")).to_contain_text("There is no folder")
    page.get_by_label("Kind").select_option(label="Oracle")
    page.get_by_label("Host").fill("127.0.0.1")
    page.get_by_label("Password").fill("hush")
    press("Save")
    expect(page.get_by_role("alert")).to_contain_text("A password needs a user")
    expect(page.get_by_label("Password")).to_have_value("hush")
    page.get_by_label("User", exact=True).fill("u")
    page.get_by_label("robot").check()
    assert_accessible(page)
    press("Save")
    press("Test warehouse")
    expect(page.get_by_role("row", name="warehouse")).to_contain_text(re.compile(r"robot.*pip install", re.S))
    assert_accessible(page)

    page.goto("/secrets/")
    assert_accessible(page)
    press("Delete s/api_key")
    press("Delete")
    expect(page.get_by_text("No secrets yet")).to_be_visible()

    page.goto("/tokens/")
    press("Make a token")
    page.get_by_label("What it is for").fill("Deploys")
    page.get_by_label("Acts as").select_option(label="robot")
    press("Make it")
    expect(page.locator("#token")).to_have_text(re.compile(r"^hr\w+$"))
    assert_accessible(page)
    page.context.grant_permissions(["clipboard-read"])
    press("Copy the curl command")
    _, _, header, url = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert page.request.get(url, headers=dict([header.split(": ")])).ok
    press("Done")
    expect(page.get_by_role("row", name="Deploys")).to_contain_text("robot")

    page.goto(f"/flows/{nightly.pk}/permissions/")
    page.get_by_label("User or group to add").select_option(label="ada")
    page.get_by_label("Permission to grant").select_option(label="Run")
    press("Grant")
    expect(page.get_by_label("Permission of ada", exact=True)).to_be_visible()
    page.get_by_role("combobox", name="Run as").select_option(label="robot (service account)")
    with page.expect_event("load"):
        press("Set Run as")
    press("Remove vera")
    expect(page.get_by_text("vera: none")).to_be_visible()
    assert_accessible(page)
    nightly.refresh_from_db()
    assert ([str(each) for each in nightly.grants.all()], nightly.run_as.username) == (["ada: Run"], "robot")

    page.goto("/password/")
    assert_accessible(page)
    for path in ("runs/run/", f"auth/user/{admin.pk}/change/"):
        page.goto(f"/admin/{path}")  # their scripts must pass the content security policy
    press("Sign out")
    expect(page.get_by_role("heading", name="Sign in to Headrace")).to_be_visible()


def test_on_a_phone_every_button_is_on_the_screen_and_the_admin_is_in_the_menu(open_page, admin):
    nightly = flow(task("q", sql_task={"sql": "SELECT 1", "connection": "warehouse"}), name="Nightly load")
    grant(nightly, vera := person("vera.with.a.long.name@example.com"), Level.VIEW)
    connection("warehouse", "postgresql://u:p@warehouse.eu-central-1.example.invalid/sales", vera)
    secret("api_key", "correct-horse", vera), Token.issue(admin), Group.objects.create(name="analysts")
    page = open_page(admin, viewport={"width": 360, "height": 740})
    off_screen = (
        "all => all.filter(each => each.getBoundingClientRect().right > innerWidth).map(e => e.outerHTML)"
    )
    for path in ("connections", "secrets", "tokens", "people", f"flows/{nightly.pk}/permissions", "system"):
        page.goto(f"/{path}/")
        assert page.locator("main :is(button, select, .btn)").evaluate_all(off_screen) == [], path
    expect(page.get_by_text("0 of 4 slots in use")).to_be_visible()
    assert page.locator(".topbar nav").evaluate("nav => nav.scrollWidth - nav.clientWidth") == 0
    assert_accessible(page)
    page.get_by_role("button", name="User menu").click()
    page.get_by_role("link", name="Admin").click()
    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("heading", name="Audit log")).to_be_visible()
