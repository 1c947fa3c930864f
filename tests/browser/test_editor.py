import re

import pytest
from playwright.sync_api import expect

from jobs.models import Level
from tests.browser.accessibility import assert_accessible
from tests.browser.editing import Editor
from tests.support.flows import flow, loop, task
from tests.support.people import grant
from tests.support.waiting import wait_for

GATE = {"left": "1", "op": "EQUAL_TO", "right": "1"}


def draft(of):
    of.refresh_from_db()
    return of.draft_job.by_key


def test_a_diamond_is_built_by_clicking_and_watched_live(page, tmp_path):
    go = tmp_path / "go"
    editor = Editor(page)
    editor.create("diamond")
    editor.add("Shell", "start", f"until [ -e {go} ]; do sleep 0.02; done")
    expect(editor.panel.get_by_text("Depends on")).to_have_count(0)
    editor.save()
    for name, after, code, run_if in [
        ("left", ["start"], "print('fine')", None),
        ("right", ["start"], "1 / 0", None),
        ("join", ["left", "right"], "pass", None),
        ("handler", ["left"], "pass", "At least one failed"),
        ("cleanup", ["join", "handler"], "pass", "All done"),
    ]:
        editor.select(after[0])
        editor.add("Python", name, code)
        for other in after[1:]:
            editor.pick("Depends on", other)
        if run_if:
            editor.panel.get_by_label("Run if dependencies").select_option(label=run_if)
            expect(page.locator("#sentence")).to_contain_text(
                re.compile("left fails|whether they succeed or fail")
            )
        editor.save()
    page.get_by_role("button", name="Publish").click()
    expect(page.locator("#dialog .node.added")).to_have_count(6)
    page.locator("#dialog").get_by_role("button", name="Publish").click()
    expect(page.locator("#flow-status")).to_have_text("Published")
    expect(page.get_by_role("button", name="Publish")).to_have_count(0)
    page.get_by_role("button", name="Run now").click()
    page.locator("#dialog").get_by_role("button", name="Run", exact=True).click()

    expect(editor.node("start")).to_contain_text("Running")
    page.evaluate("window.notReloaded = true")
    go.touch()
    ends = {"left": "Succeeded", "right": "Failed", "join": "Upstream failed", "handler": "Excluded"}
    for key, words in (ends | {"cleanup": "Succeeded"}).items():
        expect(editor.node(key)).to_contain_text(words)
    assert page.evaluate("window.notReloaded")


def test_the_mouse_adds_connects_removes_and_undoes(page):
    edited = flow(task("a"), task("b", "a"), task("gate", condition_task=GATE))
    editor = Editor(page, edited)
    place = editor.node("a").bounding_box()
    editor.select("b")
    editor.drag(editor.type_in_list("Shell"), editor.middle_of_edge("a", "b"))
    assert editor.edges() == {"a>shell_1", "shell_1>b"}
    assert editor.node("a").bounding_box() == pytest.approx(place, abs=1)

    page.mouse.click(300, 750)
    editor.drag(editor.type_in_list("HTTP"), (320, 700))
    expect(editor.node("http_1")).to_contain_text("Not set up yet")
    editor.connect("gate", "http_1", "false")
    editor.connect("b", "a")
    expect(page.locator("#toasts")).to_contain_text("a → shell_1 → b")
    assert editor.edges() == {"a>shell_1", "shell_1>b", "gate:false>http_1"}

    page.mouse.click(*editor.middle_of_edge("a", "shell_1"))
    page.get_by_role("button", name="Remove this dependency").click()
    assert editor.edges() == {"shell_1>b", "gate:false>http_1"}
    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Undo").click()
    assert editor.edges() == {"a>shell_1", "shell_1>b"}
    page.get_by_role("button", name="Redo").click()
    assert "gate:false>http_1" in editor.edges()

    editor.node("b").click(button="right")
    page.locator("#node-menu").get_by_text("Duplicate").click()
    editor.panel.get_by_role("heading", name="b_2").wait_for()
    editor.settle()
    editor.panel.get_by_role("button", name="Disable").click()
    expect(editor.node("b_2")).to_contain_text("Disabled")
    editor.node("shell_1").dblclick()
    expect(editor.panel.get_by_label("Task name")).to_be_focused()
    editor.panel.get_by_role("button", name="Delete").click()
    assert editor.edges() == {"a>b", "a>b_2", "gate:false>http_1"}

    editor.node("gate").hover()
    editor.node("gate").locator("[data-outcome=true]").click()
    page.locator("#type-menu").get_by_text("SQL").click()
    assert "gate:true>sql_1" in editor.edges()

    before = editor.node("a").bounding_box()
    editor.drag((260, 700), (300, 720))
    wait_for(lambda: editor.node("a").bounding_box()["x"] == pytest.approx(before["x"] + 40, abs=1), "a pan")
    page.get_by_label("Switch between top-down and left-right").click()
    expect(page.locator("#graph")).to_have_attribute("data-direction", "right")


def test_the_keyboard_does_the_same(page):
    editor = Editor(page, flow(task("a"), task("b", "a"), task("c", "b"), task("lone")))

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
            editor.settle()

    page.locator(".canvas-window").focus()
    press("/", "b", "Enter")
    expect(page.locator(".node[data-kin]")).to_have_text([re.compile(r"^\s*a"), re.compile(r"^\s*c")])
    press("ArrowUp", "c", "ArrowRight", "Enter")
    assert editor.edges() == {"a>b", "b>c", "a>lone"}
    press("e", "Delete")
    assert editor.edges() == {"a>b", "b>c"}
    press("Control+z", "x")
    expect(editor.node("lone")).to_contain_text("Disabled")
    press("a", "Enter")
    editor.name("typed")
    press("Enter")
    assert editor.edges() == {"a>b", "b>c", "a>lone", "lone>typed"}


def test_typed_input_is_completed_kept_and_never_overwritten(page, open_page, admin):
    edited = flow(task("a", python="dbutils.jobs.taskValues.set('rows', 1)"), task("b", "a"))
    editor = Editor(page, edited)
    editor.select("b")
    editor.write("mine")
    page.get_by_role("button", name="Add parameter").click()
    page.keyboard.type("n")
    page.keyboard.press("Tab")
    page.keyboard.type("{{values.ro")
    page.get_by_role("option", name="tasks.a.values.rows").wait_for()
    page.keyboard.press("Enter")

    editor.select("a")
    expect(editor.node("b")).to_have_attribute("data-unsaved", "")
    page.get_by_role("link", name="YAML", exact=True).click()
    page.get_by_role("button", name="Run now").click()
    expect(page.locator("#dialog")).to_contain_text("Unsaved input is not included: b.")
    page.go_back()
    editor.settle()
    editor.select("b")
    expect(page.get_by_label("Value of the parameter")).to_have_value("{{tasks.a.values.rows}}")

    other = Editor(open_page(admin), edited)
    other.select("b")
    other.write("theirs")
    other.save()
    editor.panel.get_by_role("button", name="Save task").click()
    expect(editor.panel.get_by_role("alert")).to_contain_text("changed 'code' of b")
    page.get_by_role("button", name="Save mine over it").click()
    expect(editor.node("b")).to_contain_text("mine")
    expect(page.locator("[data-unsaved]")).to_have_count(0)
    assert draft(edited)["b"].python_task.parameters == {"n": "{{tasks.a.values.rows}}"}


def test_the_task_inside_a_loop_completes_by_part_and_marks_the_loop_unsaved(page):
    sets = "dbutils.jobs.taskValues.set('all', []); dbutils.jobs.taskValues.set('count', 1)"
    editor = Editor(page, flow(task("discover", python=sets), loop("each", [1], "discover")))
    editor.select("each")
    editor.panel.get_by_role("button", name="The task inside").click()
    editor.panel.get_by_role("button", name="Add parameter").click()
    page.get_by_label("Value of the parameter").last.fill("{{co")
    expect(page.locator("#references [aria-selected=true]")).to_contain_text("values.count")
    editor.select("discover")
    expect(editor.node("each")).to_have_attribute("data-unsaved", "")


def test_a_finding_opens_in_what_if_and_is_fixed_with_a_click(page):
    tasks = task("yes", "gate:true"), task("no", "gate:false"), task("join", "yes", "no")
    chain = [task(f"t{number}", f"t{number - 1}" if number else "yes") for number in range(7)]
    editor = Editor(page, edited := flow(task("gate", condition_task=GATE), *tasks, *chain))
    expect(page.locator(".findings")).to_be_visible()
    expect(editor.node("t6")).to_be_in_viewport(ratio=0.99)
    page.get_by_role("link", name="Show in What if").click()
    expect(page.locator("flow-canvas[data-ready]")).to_be_visible()
    expect(editor.node("join")).to_contain_text("Excluded")
    editor.node("gate").click()
    page.locator("#make-false").click()
    expect(editor.node("yes")).to_contain_text("Excluded")
    editor.node("no").click()
    expect(page.locator("#scenario header")).to_contain_text("no")
    expect(editor.node("no")).to_contain_text("Succeeded")
    page.locator("#make-fail").press("Enter")
    expect(editor.node("join")).to_contain_text("Upstream failed")
    page.reload()
    expect(page.locator(".verdict")).to_contain_text("Failed")

    page.get_by_role("link", name="Leave What if").click()
    page.locator("[data-fix]").click()
    expect(page.locator(".findings")).to_have_count(0)
    assert draft(edited)["join"].run_if != "ALL_SUCCESS"


def test_a_viewer_sees_the_settings_and_can_change_nothing(open_page, django_user_model):
    shown, viewer = (
        flow(task("a", python="secret_sauce()"), task("b", "a")),
        django_user_model.objects.create(),
    )
    grant(shown, viewer, Level.VIEW)
    editor = Editor(page := open_page(viewer), shown)
    editor.select("a")
    page.keyboard.press("Delete")
    expect(editor.panel).to_contain_text("secret_sauce")
    expect(editor.panel.get_by_label("Task name")).to_be_disabled()
    expect(page.get_by_role("button", name=re.compile("Save|Publish|Run now|Python"))).to_have_count(0)
    assert editor.edges() == {"a>b"}


@pytest.mark.slow
def test_the_pages_are_accessible_in_light_and_dark(page):
    tasks = task("gate", condition_task=GATE), task("a", "gate:true"), task("b", "a", run_if="ALL_DONE")
    shown = flow(*tasks, files={"src/a.py": "x = 1  # one"}, parameters=[{"name": "day"}])

    def check(ready):
        page.locator(ready).first.wait_for()
        assert_accessible(page)

    editor = Editor(page, shown)
    editor.select("b")
    editor.add("Python", "c", "import os")
    editor.save()
    check(".findings")
    main_action = page.locator(".main-action > .btn:visible").first
    expect(main_action).to_have_text("Publish")
    for button in (main_action, page.get_by_role("button", name="Run now")):
        page.get_by_role("button", name="Ways to run").click()
        check(".explained.show")
        button.click()
        check("#dialog form")
        page.keyboard.press("Escape")
    for path in (
        "what-if/?fail=a&task=b",
        "settings/",
        "parameters/",
        "yaml/",
        "files/?path=src/a.py",
        "versions/",
    ):
        page.goto(shown.get_absolute_url() + path)
        check("main")
    page.goto("/flows/import/")
    page.set_input_files("#file", "examples/hello/hello.yml")
    check("flow-canvas[data-ready]")


def test_a_file_is_written_chosen_for_a_task_and_tried(page):
    editor = Editor(page, edited := flow(task("a")))
    page.get_by_role("link", name="Files", exact=True).click()
    page.get_by_role("link", name="New file").click()
    page.get_by_label("Path").fill("src/load.py")
    editor.write("print('from the file')")
    page.keyboard.press("Control+s")
    page.get_by_role("link", name="load.py").wait_for()

    editor = Editor(page, edited)
    editor.select("a")
    page.get_by_label("A file").check()
    editor.pick("File", "load")
    page.get_by_role("button", name="Try Run").click()
    expect(page.locator("#results")).to_contain_text("from the file")
    assert draft(edited)["a"].python_task.as_data() == {"file": "src/load.py"}
