"""What a browser tab remembers is one user's."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from jobs.models import Level
from tests.browser.editing import Editor
from tests.support.flows import flow, task
from tests.support.people import grant, person

pytestmark = pytest.mark.slow

PASSWORD = "correct-horse"


@pytest.fixture
def edited(admin):
    made = flow(task("a", python="# saved"), task("b"))
    for name in ("ada", "bob"):
        grant(made, person(name, password=PASSWORD), Level.MANAGE)
    return made


@pytest.fixture
def tab(open_page, edited):
    """Ada has made an edit in it, and has unsaved input."""
    sign_in(page := open_page(None), "ada")
    page.on("dialog", lambda dialog: dialog.accept())
    (editor := Editor(page, edited)).select("b")
    page.keyboard.press("x")
    editor.select("a")
    editor.write("# private")
    expect(editor.node("a")).to_have_attribute("data-unsaved", "")
    return page


def sign_in(page, name):
    page.goto("/sign-in/")
    page.locator("[name=username]").fill(name)
    page.locator("[name=password]").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="User menu")).to_be_visible()


def test_the_next_user_gets_no_input_and_no_undo(tab, edited):
    tab.get_by_role("button", name="User menu").click()
    tab.get_by_role("button", name="Sign out").click()
    tab.wait_for_url("**/sign-in/")
    sign_in(tab, "bob")
    assert tab.evaluate("Object.keys(sessionStorage)") == ["user"]
    Editor(tab, edited).select("a")
    expect(tab.locator(".CodeMirror")).to_contain_text("# saved")
    expect(tab.get_by_role("button", name="Undo")).to_be_disabled()


def test_input_outlasts_a_sign_in_that_has_expired(tab, edited):
    tab.goto("about:blank")
    Session.objects.all().delete()
    sign_in(tab, "ada")
    Editor(tab, edited).select("a")
    expect(tab.locator(".CodeMirror")).to_contain_text("# private")
    expect(tab.get_by_role("button", name="Undo")).to_be_enabled()


def test_a_page_left_open_saves_nothing_as_the_next_user(tab, edited, console_errors):
    tab.context.clear_cookies()
    sign_in(tab.context.new_page(), "bob")
    with tab.expect_response("**/tasks/a/") as saving:
        tab.get_by_role("button", name="Save task").click()
    assert saving.value.status == 401
    expect(tab.locator("#signed-out")).to_be_visible()
    assert not edited.versions.filter(definition__contains="private").exists()
    tab.close()
    console_errors[:] = [error for error in console_errors if "401" not in error]
