"""Makes a draft follow a file that was moved, or a job parameter that was renamed."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from headrace._shared.notebook_cells import Cell
from headrace._shared.sql_tokens import Unclosed, tokenize
from jobs.formats.document import tasks_in
from jobs.formats.paths import change_paths
from jobs.spec.inline_code import with_widget_renamed
from jobs.spec.references import Reference, spelt, substitute
from jobs.spec.tasks import TASK_TYPES
from orchestrator.pages.editor.content import Content
from orchestrator.pages.editor.scripts import PYTHON, file_at, with_code_changed
from runs.runtime.sql.parameters import find_parameters


def with_file_moved(content: Content, old: str, new: str, files: Collection[str]) -> Content:
    """`files` are those before the move."""
    definition = deepcopy(content.definition)
    change_paths(definition, lambda path: new if file_at(path, files) == file_at(old, files) else path)
    return Content(definition, content.snapshot)


def with_parameters_renamed(content: Content, renamed: Mapping[str, str]) -> Content:
    definition, snapshot = content.definition, content.snapshot
    for old, new in renamed.items():
        definition = _in_references(definition, old, new)
        if old in (given := definition.get("trigger", {}).get("webhook", {}).get("parameters", {})):
            given[new] = given.pop(old)
        for suffixes, rename in _FILES:
            snapshot = with_code_changed(snapshot, suffixes, partial(rename, old=old, new=new))
        for body, field in _inline_code(definition):
            body[field] = _FIELDS[field](body[field], old, new)
    return Content(definition, snapshot)


def with_parameter_and_uses_renamed(content: Content, old: str, new: str) -> Content:
    """For an edit that began before the rename. Content that has no parameter `old` stays as it is."""
    parameters = content.definition.get("parameters", [])
    if {each["name"] for each in parameters} & {old, new} != {old}:
        return content
    renamed = [each | {"name": new} if each["name"] == old else each for each in parameters]
    definition = content.definition | {"parameters": renamed}
    return with_parameters_renamed(Content(definition, content.snapshot), {old: new})


def _inline_code(definition: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """The settings of each task that holds code, and the name of that field."""
    for _, task in tasks_in(definition):
        for kind in filter(task.get, TASK_TYPES):
            fields = TASK_TYPES[kind].code_fields.keys() & _FIELDS.keys()
            yield from ((task[kind], field) for field in fields if task[kind].get(field))


def _in_references(value: Any, old: str, new: str) -> Any:
    def respelt(reference: Reference) -> str:
        if reference.path != ("job", "parameters", old):
            return reference.written
        path = f"job.parameters.{spelt(new)}"
        return "{{" + (f"len({path})" if reference.counts else path) + "}}"

    if isinstance(value, dict):
        return {name: _in_references(item, old, new) for name, item in value.items()}
    if isinstance(value, list):
        return [_in_references(item, old, new) for item in value]
    return substitute(value, respelt) if isinstance(value, str) else value


def _in_shell(command: str, old: str, new: str) -> str:
    before, after = (re.sub(r"\W", "_", name) for name in (old, new))
    return re.sub(rf"(\$\{{?[#!]?PARAM_){before}\b", lambda match: match[1] + after, command)


def _in_sql(script: str, old: str, new: str) -> str:
    """Strings, comments and casts stay as they are."""
    if old not in script:
        return script
    with suppress(Unclosed):
        for use in reversed(list(find_parameters(script, tokenize(script, ""), "", is_block=False))):
            if use.name == old:
                script = script[: use.start] + script[use.start :].replace(old, new, 1)
    return script


def _in_cell(language: str, text: str, old: str, new: str) -> str:
    """`language` is that of a cell with no magic. A `%sh` cell is given no parameters, so it names none."""
    match Cell(1, language, text).language:
        case "sql":
            return _in_sql(text, old, new)
        case "python" | "py" | "time":
            return with_widget_renamed(text, old, new)
    return text


def _in_file(language: str, leader: str, text: str, old: str, new: str) -> str:
    """A script, a Jupyter cell, or a notebook as Databricks saves it, with other languages in comments."""
    mark = f"{leader} MAGIC "

    def in_magic_cell(match: re.Match[str]) -> str:
        lines = match[0].split("\n")
        cell = _in_cell(language, "\n".join(line.removeprefix(mark) for line in lines), old, new)
        pairs = zip(lines, cell.split("\n"), strict=True)
        return "\n".join(mark * line.startswith(mark) + changed for line, changed in pairs)

    text = re.sub(rf"(?m)^{mark}%.*(?:\n{leader} MAGIC.*)*", in_magic_cell, text)
    return _in_cell(language, text, old, new)


#: How each field that holds inline code names a parameter, and how files with each ending do.
_FIELDS = {"code": with_widget_renamed, "command": _in_shell, "sql": _in_sql}
_FILES: list[tuple[tuple[str, ...], Callable[..., str]]] = [
    (PYTHON, partial(_in_file, "python", "#")),
    ((".sql",), partial(_in_file, "sql", "--")),
    ((".sh",), _in_shell),
]
