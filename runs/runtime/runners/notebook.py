"""Runs a notebook's cells in one namespace, on IPython."""

from __future__ import annotations

import atexit
import os
import re
import shlex
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

from headrace._shared.notebook_cells import EXTENSIONS, Cell

from .. import failures, project_files
from ..channel import worker
from ..databricks.dbutils import dbutils
from ..failures import TaskError
from ..notebooks import cells, magics
from ..notebooks.shell import shell
from ..output import displays, sending
from ..process import inline_multiprocessing, main_module

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..channel import LaunchRequest

_PYTHON = ("python", "py")
_REHEARSAL = "%matplotlib inline\nrehearsal = [1]\nlen(rehearsal);"
#: Python specializes a function's code once it has been called about this often.
_REHEARSALS = 10


def preload() -> None:
    """Has a warm parent do what IPython would otherwise do in each task."""
    for _ in range(_REHEARSALS):
        shell().run_cell(_REHEARSAL)
    displays.formatted([1])
    shell().find_cell_magic("time")
    shell().enter(ModuleType("__main__"))
    for name in ("IPython.display", "IPython.utils.timing"):
        import_module(name)


def run(request: LaunchRequest) -> None:
    path = request["file"] = project_files.find(request["file"], EXTENSIONS)
    # IPython is loaded before the project is on the path, where its files could stand in for modules.
    ipython = shell()
    main_module.enter(request, path)
    dbutils.widgets.defaults = request.get("widget_defaults", {})
    # Under this name, a process that multiprocessing spawns does not run the whole notebook again.
    main_module.namespace()["__spec__"] = ModuleSpec("__main__", None)
    inline_multiprocessing.make_default()
    main_module.choose_parent(request, _first_python_cells(path))
    sending.keep_the_log()
    runner = NotebookRunner(request)
    magics.add(ipython, "run", lambda line: runner.include(line, []))
    ipython.enter(sys.modules["__main__"])
    atexit.register(ipython.leave)
    try:
        runner.run_file(path, request.get("resume", []))
    finally:
        ipython.close_event_loop()


def _first_python_cells(path: str) -> Iterator[str]:
    for cell in cells.read(path):
        if cell.language in _PYTHON:
            yield cell.text
        elif cell.language != "md":
            return


class NotebookRunner:
    def __init__(self, request: LaunchRequest) -> None:
        self._order = request
        #: The notebooks that are under way, outermost first, each with its current cell.
        self._stack: list[tuple[str, Cell]] = []

    def run_file(self, path: str, resume: list[int]) -> None:
        """After a restart, `resume` has the cell that asked for it, and before that the %run cells above."""
        if any(path == outer for outer, _ in self._stack):
            raise TaskError(f"{self._shown(path)} runs itself through %run.")
        all_cells = cells.read(path)
        self._order["wants_rows"] = self._order.get("wants_rows") or any(
            "_sqldf" in c.text for c in all_cells
        )
        # What another notebook shows belongs to the cell of the task's own that runs it.
        is_shown = not self._stack and not self._order.get("depth")
        if is_shown and not resume:
            self._announce(path, all_cells)
        for cell in all_cells:
            if resume and [cell.number] <= resume[:1] and not (cell.number == resume[0] and resume[1:]):
                continue
            if is_shown:
                sending.mark("cell", cell.number)
            self._stack.append((path, cell))
            try:
                self._run_cell(path, cell, resume[1:] if resume[:1] == [cell.number] else [])
                self._restart_if_wanted()
            except BaseException as error:
                if is_shown:
                    sending.mark("end")
                first_line = cell.line + cell.text[: -len(cell.text.lstrip())].count("\n")
                place = f"{self._shown(path)}, cell {cell.number}"
                failures.locate(error, place, self._code_name(path, cell), first_line)
                raise
            finally:
                self._stack.pop()
        if is_shown:
            sending.mark("done")

    def _announce(self, path: str, all_cells: list[Cell]) -> None:
        listed = [
            [cell.number, cell.language, cell.title, cell.text if cell.language == "md" else cell.source]
            for cell in all_cells
        ]
        worker.ask("notebook", self._shown(path), listed)

    def _run_cell(self, path: str, cell: Cell, resume: list[int]) -> None:
        if cell.language in _PYTHON:
            name = self._code_name(path, cell)
            if name != path:
                failures.remember(name, cell.text)
            shell().execute(cell.text, name, cell.line)
        elif cell.language == "run":
            self.include(cell.text, resume)
        elif cell.text.strip():
            magics.run_cell(cell.language, cell.text, cell.line)

    def include(self, text: str, resume: list[int]) -> None:
        target, *assignments = shlex.split(re.sub(r"(?m)(^|\s)#[^\n\"']*$", "", text)) or [""]
        if stray := next((word for word in assignments if not re.match(r"\$?[\w.-]+=", word)), None):
            raise TaskError(f"After its path, %run takes only $name=\"value\", not '{stray}'.")
        path = project_files.find(os.path.join(os.path.dirname(self._stack[-1][0]), target), EXTENSIONS)
        arguments = dict(assignment.removeprefix("$").partition("=")[::2] for assignment in assignments)
        outer = dbutils.widgets.passed
        dbutils.widgets.passed = outer | arguments
        try:
            self.run_file(path, resume)
        finally:
            dbutils.widgets.passed = outer

    def _restart_if_wanted(self) -> None:
        # A %run amid Python code cannot be resumed, so a restart within it waits for that cell to end.
        if dbutils.library.restart_wanted and all(cell.language == "run" for _, cell in self._stack[:-1]):
            from ..notebooks import subnotebook

            resume = [cell.number for _, cell in self._stack]
            subnotebook.restart(self._order | {"resume": resume, "widget_defaults": dbutils.widgets.defaults})

    def _code_name(self, path: str, cell: Cell) -> str:
        return f"<{self._shown(path)}, cell {cell.number}>" if path.endswith(".ipynb") else path

    def _shown(self, path: str) -> str:
        return path.removeprefix(self._order["root"] + os.sep)
