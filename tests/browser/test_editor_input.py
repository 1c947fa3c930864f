"""Typed input through saves, changes of type, undo, copies and other people's edits."""

import pytest
from playwright.sync_api import expect

from jobs.models import Level
from jobs.versions import code
from jobs.versions.drafts import edit_draft
from tests.browser.accessibility import assert_accessible
from tests.browser.editing import Editor
from tests.support.flows import flow, task
from tests.support.people import grant, person

pytestmark = pytest.mark.slow


def draft(of):
    of.refresh_from_db()
    return of.draft_job.by_key


def test_a_task_keeps_its_input_through_types_renames_and_undo(page):
    editor = Editor(page, edited := flow(task("a"), task("b", "a")))
    editor.select("b")
    editor.write("dbutils.jobs.taskValues.get('a', 'n')")
    for label, shown in [("Shell", None), ("Python", "get('a', 'n')"), ("Shell", "echo"), ("Python", "get(")]:
        editor.panel.get_by_label("Type", exact=False).first.select_option(label=label)
        editor.settle()
        if shown:
            expect(page.locator(".CodeMirror")).to_contain_text(shown)
        else:
            editor.write("echo")

    editor.node("a").click()
    page.keyboard.press("Enter")
    page.keyboard.type("axed")
    page.keyboard.press("Control+s")
    editor.select("b")
    expect(editor.panel).to_contain_text("a was renamed to axed")
    editor.save()
    assert draft(edited)["b"].as_data() == task(
        "b", "axed", python="dbutils.jobs.taskValues.get('axed', 'n')"
    )

    editor.add("Shell", "added", "echo typed")
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#dialog [data-unsaved-warning]")).to_have_attribute("hidden", "")
    expect(editor.node("shell_1")).to_have_count(0)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Redo").click()
    expect(editor.panel.get_by_label("Task name")).to_have_value("added")
    editor.panel.get_by_role("button", name="Delete").click()
    page.keyboard.press("Control+z")
    editor.settle()
    expect(page.locator(".CodeMirror")).to_contain_text("echo typed")
    editor.panel.get_by_role("button", name="Cancel").click()
    expect(editor.panel.get_by_label("Task name")).to_have_value("shell_1")
    expect(page.locator("[data-unsaved]")).to_have_count(0)


def test_the_other_tabs_save_by_key_and_a_try_run_uses_an_unsaved_file(page):
    editor, edited = Editor(page), flow(task("a", python_task={"file": "x.py"}), files={"x.py": "pass"})

    def go(path):
        page.goto(edited.get_absolute_url() + path)
        expect(page.locator("form[data-keep]")).to_be_visible()
        expect(page.locator("[data-busy], [data-unsaved]")).to_have_count(0)

    go("parameters/")
    page.get_by_role("button", name="Add parameter").click()
    page.keyboard.type("day\n")
    expect(page.locator("#toasts")).to_contain_text("Saved")
    go("yaml/")
    page.locator(".CodeMirror").click()
    page.keyboard.press("Control+End")
    page.keyboard.type("description: mine")
    page.keyboard.press("Control+s")
    expect(page.locator("#toasts")).to_contain_text("Saved")
    go("files/?path=")
    page.get_by_label("Path").fill("words.py")
    editor.write("WORD = 'o")
    page.keyboard.press("Control+s")
    page.keyboard.type("nward'", delay=20)
    page.get_by_role("link", name="words.py").wait_for()
    for path in ("parameters/", "yaml/", "files/?path=x.py"):
        go(path)
    editor.write("import words; print('said', words.WORD)")
    page.get_by_role("button", name="Try Run").click()
    page.locator("#dialog footer .btn-primary").click()
    expect(page.locator("main")).to_contain_text("said onward")
    edited.refresh_from_db()
    assert list(code.listing(edited.draft.snapshot_id)) == ["words.py", "x.py"]
    assert edited.draft_job.description == "mine"


def test_several_tasks_are_selected_by_a_box_and_pasted_into_another_flow(page):
    editor, other = (
        Editor(page, flow(task("a"), task("b", "a"), task("c", "b"))),
        flow(task("b"), name="other"),
    )
    page.context.grant_permissions(["clipboard-read"])
    top, bottom = (editor.node(key).bounding_box() for key in "bc")
    page.keyboard.down("Shift")
    editor.drag((top["x"] - 40, top["y"] + 5), (bottom["x"] + 20, bottom["y"] + 20))
    page.keyboard.up("Shift")
    expect(editor.panel).to_contain_text("2 tasks selected")
    assert_accessible(page)
    page.keyboard.press("Control+c")
    expect(page.locator("#toasts")).to_contain_text("Copied 2 tasks")
    assert page.evaluate("navigator.clipboard.readText()").startswith("tasks:\n  - task_key: b\n")
    editor.panel.get_by_role("button", name="Disable").click()
    expect(page.locator(".node.off")).to_have_count(2)
    editor.select("a")
    page.keyboard.press("Control+a")
    expect(editor.panel).to_contain_text("3 tasks selected")
    editor.select("a")
    editor.write("# only this text is selected")
    editor.settle()
    expect(page.locator(".node[aria-current]")).to_have_count(1)
    editor.panel.get_by_role("button", name="Cancel").click()

    editor = Editor(page, other)
    page.keyboard.press("Control+v")
    expect(page.locator(".node[aria-current]")).to_have_count(2)
    assert editor.edges() == {"b_2>c"}


def test_a_colleagues_edits_arrive_while_one_types(page, open_page, django_user_model):
    edited, colleague = (
        flow(task("a"), task("b", "a", python="#")),
        django_user_model.objects.create(username="colleague"),
    )
    grant(edited, colleague, Level.MANAGE)
    mine, theirs = Editor(page, edited), Editor(open_page(colleague), edited)
    expect(page.locator("#present")).to_have_text("colleague is here")
    mine.select("b")
    mine.write("# begun")

    theirs.select("b")
    theirs.page.keyboard.press("x")
    expect(mine.panel.get_by_role("button", name="Enable")).to_be_visible()
    expect(mine.panel.get_by_label("Disabled", exact=True)).to_be_checked()
    page.keyboard.type(", continued")
    theirs.page.keyboard.press("Enter")
    theirs.page.keyboard.type("z")
    theirs.page.keyboard.press("Control+s")
    expect(mine.node("z")).to_have_attribute("aria-current", "true")
    expect(mine.node("z")).to_have_attribute("data-unsaved", "")
    expect(mine.panel).to_contain_text("b was renamed to z.")
    page.keyboard.type(" and ended")
    page.keyboard.press("Control+s")
    expect(theirs.page.locator(".CodeMirror")).to_contain_text("# begun, continued and ended")
    assert draft(edited)["z"].as_data() == task(
        "z", "a", python="# begun, continued and ended", disabled=True
    )


def test_a_nodes_menu_offers_only_what_applies_to_the_selection(page):
    editor, menu = Editor(page, flow(task("a"), task("b", "a"), task("c", "b"))), page.locator("#node-menu")
    editor.select("a")
    editor.node("b").click(modifiers=["Shift"])
    expect(editor.panel).to_contain_text("2 tasks selected")
    for key, is_alone in (("b", False), ("c", True)):
        editor.node(key).click(button="right", position={"x": 10, "y": 10})
        expect(menu).to_be_visible()
        expect(menu.get_by_text("Configure")).to_be_visible(visible=is_alone)
        page.keyboard.press("Escape")


def test_input_stays_with_a_deleted_task_whose_name_another_takes(page, open_page):
    edited = flow(task("a"), task("b", "a"), task("d", "a", python="# of d"))
    colleague = grant(edited, person("colleague"), Level.MANAGE)
    mine, theirs = Editor(page, edited), Editor(open_page(colleague), edited)
    mine.select("b")
    mine.write("# mine")
    theirs.select("b")
    theirs.page.keyboard.press("Delete")
    expect(mine.node("b")).to_have_count(0)
    theirs.select("d")
    theirs.panel.get_by_label("Task name").fill("b")
    theirs.save()
    expect(mine.node("d")).to_have_count(0)

    mine.panel.get_by_role("button", name="Save task").click()
    expect(mine.panel.get_by_role("alert")).to_contain_text("b was renamed or deleted")
    mine.select("b")
    expect(page.locator(".CodeMirror")).to_contain_text("# of d")
    page.keyboard.press("Escape")
    mine.panel.get_by_role("link", name="b_old3").click()
    expect(mine.panel).to_contain_text("b was deleted, and another task has taken its name")
    mine.panel.get_by_role("button", name="Save task").click()
    expect(mine.panel.get_by_role("alert")).to_be_visible()
    mine.panel.get_by_role("button", name="Save mine over it").click()
    expect(mine.node("b_old3")).to_be_visible()
    assert draft(edited)["b"].as_data() == task("b", "a", python="# of d")
    assert draft(edited)["b_old3"].as_data() == task("b_old3", "a", python="# mine")


def test_a_message_leaves_the_forms_buttons_free(page):
    editor = Editor(page, flow(task("a"), task("b", "a")))
    editor.connect("b", "a")
    editor.select("a")
    expect(message := page.locator(".toast-note")).to_contain_text("cycle")
    above, below = message.bounding_box(), editor.panel.locator("footer").bounding_box()
    assert above["y"] + above["height"] <= below["y"]


def test_a_link_opens_a_task_that_was_added_while_input_was_unsaved(page, admin):
    editor = Editor(page, edited := flow(task("a")))
    editor.select("a")
    editor.write("# mine")
    page.get_by_role("link", name="Versions").click()
    page.wait_for_url("**/versions/")
    edit_draft(admin, edited, lambda data: data["tasks"].append(task("b")), "Added b")
    page.goto(f"{edited.get_absolute_url()}?task=b")
    editor.settle()
    expect(editor.panel.get_by_label("Task name")).to_have_value("b")
    expect(editor.node("a")).to_have_attribute("data-unsaved", "")
