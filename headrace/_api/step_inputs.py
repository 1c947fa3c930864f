"""A task that is no function reads text. This refuses what text cannot stand for."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any, get_args

from headrace._api.annotations import field_kind, may_be_none, without_none
from headrace._api.graph import Graph, Node
from headrace._api.parameters import check_can_be_text
from headrace._api.placeholders import FlowError, Placeholder, marked, written
from headrace._api.unknowns import REFERENCE
from headrace._shared.notebook_cells import EXTENSIONS, cells_in

#: The older spellings of `:name`. A notebook has more of them.
_IN_TASKS = r"\{\{ *\w+ *\}\}"
_IN_CELLS = _IN_TASKS + r"|\$\{\w+\}|\$\w+"
_RUN_TARGET = re.compile(r"""^[ \t]*("[^"]*"|'[^']*'|[^#\s]\S*)""", re.MULTILINE)


def check_inputs(graph: Graph, node: Node, items: Any) -> None:
    task = node.settings["for_each_task"]["task"] if node.inner else node.settings
    if task.keys() & {"function_task", "for_each_task"}:
        return
    taker, query = f"The task '{node.inner or node.key}'", task.get("sql_task", task.get("wait_task"))
    advice = " In SQL, `nullif(:name, '')` makes that NULL." if "sql_task" in task else ""
    for source in (written[each] for each in REFERENCE.findall(repr(task)) if each in written):
        first, *fields = source._path.split(".")
        if first == "input" and node.inner:
            for kind in _kinds_of_items(items):
                check_can_be_text(taker, source, reduce(field_kind, fields, kind), advice)
        elif source._is_of_a_function:
            check_can_be_text(taker, source, source._kind, advice)
    if isinstance(query, dict):
        _check_parameters(graph, query.get("parameters", {}), _statements(graph, query), _IN_TASKS)
    if isinstance(notebook := task.get("notebook_task"), dict):
        cells = list(_sql_cells(Path(graph.file).parent, str(notebook.get("notebook_path")), set()))
        _check_parameters(graph, notebook.get("base_parameters", {}), cells, _IN_CELLS)


def _kinds_of_items(items: Any) -> list[Any]:
    if isinstance(items, Placeholder):
        return [each for each in get_args(without_none(items._kind)) if each is not ...]
    return list(dict.fromkeys(map(type, items)))


def _check_parameters(graph: Graph, given: dict[str, Any], scripts: list[str], pasted: str) -> None:
    """A flow's parameter is empty for None, and is a statement's `:name` without being passed."""
    kinds = dict(graph.parameters)
    for name, value in given.items():
        if value is None and scripts:
            raise FlowError(f"A SQL parameter is text, so '{name}' cannot be None. Write NULL in its place.")
        if name in graph.parameters and value != marked(f"job.parameters.{name}"):
            raise FlowError(f"The flow's parameter '{name}' would override this one of the task. Rename one.")
        if isinstance(value, str) and value in written:
            kinds.setdefault(name, written[value]._kind)
    for name in (name for script in scripts for name in _bare_uses(script, pasted)):
        if may_be_none(kinds.get(name, Any)):
            raise FlowError(
                f"A SQL parameter is text, so :{name} would be empty for None, and not NULL. "
                f"Write `nullif(:{name}, '')`, and cast that where its type matters."
            )


def _bare_uses(script: str, pasted: str) -> list[str]:
    """The parameters that it reads outside comments, longer strings and `nullif(:name, '')`."""
    use = rf"(?<!:):\w+|{pasted}|'(?:{pasted})'"
    skipped = r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/"""
    found = re.findall(rf"(?is)nullif\s*\(\s*(?:{use})\s*,\s*''\s*\)|({use})|{skipped}", script)
    return [each.strip(":'${} ") for each in found if each]


def _statements(graph: Graph, query: dict[str, Any]) -> list[str]:
    with suppress(OSError, KeyError, TypeError):  # The command reports a file that is missing.
        return [(Path(graph.file).parent / query["file"]["path"]).read_text(errors="replace")]
    return [str(query["sql"])] if "sql" in query else []


def _sql_cells(folder: Path, notebook: str, seen: set[Path]) -> Iterator[str]:
    """With those of the notebooks that it includes by %run."""
    for extension in ("", *EXTENSIONS):
        path = (folder / f"{notebook}{extension}").resolve()
        try:
            cells = [] if path in seen else cells_in(path.read_text("utf-8-sig"), str(path))
        except (OSError, ValueError):
            continue
        seen.add(path)
        for cell in cells:
            if cell.language == "sql":
                yield cell.text
            elif cell.language == "run" and (target := _RUN_TARGET.search(cell.text)):
                yield from _sql_cells(path.parent, target[0].strip(" \t\"'"), seen)
        return
