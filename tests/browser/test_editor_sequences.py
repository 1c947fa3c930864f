"""Seeded random sequences of real keys and clicks in the editor, checked against a model.

Like a quick user, most steps do not wait for the server. What is typed is full of the canvas's own keys.
"""

import random
import re
from copy import deepcopy
from dataclasses import dataclass

import pytest
from playwright.sync_api import expect

from tests.browser.editing import Editor
from tests.support.flows import flow, task

pytestmark = pytest.mark.slow

SHOWN = """() => ({
    nodes: Object.fromEntries([...document.querySelectorAll("#graph .node")].map((node) => [
        node.dataset.key, [".off", "[data-unsaved]", "[aria-current]"].map((mark) => node.matches(mark)),
    ])),
    form: document.querySelector("#panel h2").textContent.trim(),
    code: document.querySelector("#panel .CodeMirror")?.CodeMirror.getValue() ?? null,
})"""


@dataclass
class Task:
    saved: str
    #: What its form holds.
    typed: str
    disabled: bool = False


class Model:
    """Each step does one thing in the browser, and the same to plain data."""

    def __init__(self, page, seed):
        self.tasks = {key: Task("# ", "# ") for key in ("a", "b", "c")}
        self.flow = flow(*(task(key, python="# ") for key in self.tasks))
        self.page, self.editor, self.random = page, Editor(page, self.flow), random.Random(seed)
        self.selected, self.undone, self.redone, self.log = set(), [], [], []
        #: Whether the focus is in the code. Otherwise it is on the canvas.
        self.in_code = False

    def step(self):
        steps = [self.click] * 2 + [self.shift_click] if self.tasks else []
        if len(self.selected) == 1:
            steps += [self.type] * 4 + [self.save_and_type_on] * 3 + [self.undo_typing]
        if self.selected:
            steps += [self.disable, self.enable] + [self.duplicate] * 2 * (len(self.tasks) < 6)
            steps += [self.delete] * 2 * (len(self.tasks) > len(self.selected))
        steps += [self.undo] * 2 * bool(self.undone) + [self.redo] * 2 * bool(self.redone)
        step = self.random.choice(steps)
        self.log.append(f"{step.__name__} with {sorted(self.selected)}")
        step()

    def click(self, modifiers=()):
        key = self.random.choice(sorted(self.tasks))
        self.editor.settle()  # An edit may move the nodes.
        self.page.locator("[data-tool=fit]").evaluate("button => button.click()")
        self.editor.node(key).click(modifiers=modifiers, position={"x": 15, "y": 15})
        self.selected, self.in_code = self.selected ^ {key} if modifiers else {key}, False

    def shift_click(self):
        self.click(["Shift"])

    def type(self):
        if not self.in_code:
            self.editor.settle()
            self.page.locator(".CodeMirror").click()
            self.page.keyboard.press("Control+End")
        self.in_code, text = True, "".join(self.random.choices("dxace 0/", k=4))
        self.page.keyboard.type(text + "d")
        self.page.keyboard.press("Backspace")
        self.tasks[min(self.selected)].typed += text

    def save_and_type_on(self):
        self.type()
        self.editor.settle()
        self.page.keyboard.press("Control+s")
        self._save_selected()
        self.type()

    def undo_typing(self):
        self.type()
        self.page.keyboard.press("Control+z")
        self.page.keyboard.press("Control+Shift+z")

    def disable(self, disabled=True):
        self._press("x" if disabled else "Shift+X")
        changed = {key for key in self.selected if self.tasks[key].disabled != disabled}
        self._record(dict.fromkeys(changed, ("disabled", not disabled)))
        for key in changed:
            self.tasks[key].disabled = disabled

    def enable(self):
        self.disable(False)

    def duplicate(self):
        self._press("d")
        self._save_selected()
        copies = []
        for key in [key for key in self.tasks if key in self.selected]:
            stem = re.sub(r"_\d+$", "", key)
            copies.append(next(name for n in range(2, 99) if (name := f"{stem}_{n}") not in self.tasks))
            self.tasks[copies[-1]] = deepcopy(self.tasks[key])
        self._record(dict.fromkeys(copies, ("task", None)))
        self.selected = set(copies)

    def delete(self):
        self._press("Delete")
        self._record({key: ("task", self.tasks.pop(key)) for key in self.selected})
        self.selected = set()

    def undo(self):
        self._revert("Control+z", self.undone, self.redone)

    def redo(self):
        self._revert("Control+Shift+z", self.redone, self.undone)

    def _press(self, key):
        if self.in_code:
            self.page.locator(".canvas-window").focus()
        self.in_code = False
        self.page.keyboard.press(key)

    def _record(self, changes):
        """`changes` says, for each task, which part to put back and to what."""
        if changes:
            self.undone.append(changes)
            self.redone.clear()

    def _save_selected(self):
        for key in sorted(self.selected):
            if (chosen := self.tasks[key]).typed != chosen.saved:
                self._record({key: ("saved", chosen.saved)})
                chosen.saved = chosen.typed

    def _revert(self, keys, source, other):
        # Taking back a save beneath newer typing is a clash, which the user would have to settle.
        if any(
            part == "saved" and self.tasks[key].typed != self.tasks[key].saved
            for key, (part, _) in source[-1].items()
        ):
            return
        self._press(keys)
        other.append(opposite := {})
        changes = source.pop()
        for key, (part, value) in changes.items():
            opposite[key] = (
                part,
                self.tasks.pop(key, None) if part == "task" else getattr(self.tasks[key], part),
            )
            if part == "saved":
                self.tasks[key].typed = value
            if part != "task":
                setattr(self.tasks[key], part, value)
        returned = {key: value for key, (part, value) in changes.items() if part == "task" and value}
        self.tasks |= returned
        self.selected = set(returned) or self.selected & self.tasks.keys()

    def check(self):
        self.editor.settle()
        shown, story = self.page.evaluate(SHOWN), "\n".join(self.log)
        nodes = {key: [t.disabled, t.typed != t.saved, key in self.selected] for key, t in self.tasks.items()}
        assert shown["nodes"] == nodes, story
        if len(self.selected) == 1:
            key = min(self.selected)
            assert (shown["form"], shown["code"]) == (key, self.tasks[key].typed), story
        self.flow.refresh_from_db()
        stored = {t.task_key: (t.python_task.code, t.disabled) for t in self.flow.draft_job.tasks}
        assert stored == {key: (t.saved, t.disabled) for key, t in self.tasks.items()}, story
        # Copies are named in the draft's order, which an undo may change.
        self.tasks = {key: self.tasks[key] for key in stored}


@pytest.mark.parametrize("seed", [1, 2])
def test_nothing_typed_is_lost_and_each_key_acts_on_the_selection(page, seed):
    model = Model(page, seed)
    for _ in range(30):
        model.step()
        if model.log[-1].startswith(("undo ", "redo ")) or model.random.random() < 0.4:
            model.check()
    model.check()
    page.reload()
    for key, expected in model.tasks.items():
        model.editor.settle()
        page.locator("[data-tool=fit]").click()
        model.editor.select(key)
        assert page.evaluate(SHOWN)["code"] == expected.typed
    expect(page.locator(".toast-note[data-level=error]")).to_have_count(0)
