"""Which of a task's settings take references, and how a value enters each of them."""

import json
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote

from jobs.spec.problems import Path
from jobs.spec.references import (
    Lookup,
    Reference,
    Unresolvable,
    references_in,
    sole_reference,
    spelt,
    substitute,
)
from jobs.spec.task_types.body import Body, first_line
from jobs.spec.tasks import Task

_ORIGIN = re.compile(r"(?:[a-zA-Z]+://)?(?:\{\{[^{}]*\}\}|[^/?#])*")
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+"?)', re.DOTALL)


def origin_end(url: str) -> int:
    """Where a URL's scheme and host end. Up to there, only a secret may be referred to."""
    match = _ORIGIN.match(url)
    return match.end() if match else 0


def templated_texts(task: Task) -> Iterator[tuple[Path, str]]:
    """Each text that may hold references, with its path in the task."""
    body = task.body
    for name in body.templated:
        field = type(body).model_fields[name].alias or name
        yield from _texts(getattr(body, name), (task.type, field))


def task_references(task: Task) -> Iterator[tuple[Path, Reference]]:
    for path, text in templated_texts(task):
        for _, reference in references_in(text):
            yield path, reference


def rewrite(task: Task, change: Callable[[str], str]) -> Task:
    """The task with `change` applied to each text that may hold references."""
    return _with(task, {name: _mapped(getattr(task.body, name), change) for name in task.body.templated})


def resolve(task: Task, lookup: Lookup) -> Task:
    """The task with its references replaced. Raises Unresolvable."""
    if not any("{{" in text for _, text in templated_texts(task)):
        return task
    return _with(task, {name: _resolve_field(task.body, name, lookup) for name in task.body.templated})


def _resolve_field(body: Body, field: str, lookup: Lookup) -> Any:
    value, change = getattr(body, field), partial(_resolver(body, field), lookup=lookup)
    if field != body.parameters_field or not isinstance(value, dict):
        return _mapped(value, change)

    def in_force(name: str, text: str) -> str:
        """What a job parameter overrides is never used, so its references need no value."""
        if any(references_in(text)):
            with suppress(Unresolvable):
                return lookup(Reference(f"{{{{job.parameters.{spelt(name)}}}}}", ("job", "parameters", name)))
        return change(text)

    return {name: in_force(name, text) for name, text in value.items()}


def _resolve_url(url: str, lookup: Lookup) -> str:
    def encoded(reference: Reference) -> str:
        text = quote(lookup(reference), safe="")
        return text.replace(".", "%2E") if text in (".", "..") else text  # These would change the URL's path.

    split = origin_end(url)
    return substitute(url[:split], lookup) + substitute(url[split:], encoded)


def resolve_json(text: str, lookup: Lookup) -> str:
    """A value between quotes stays inside them, so it cannot add items to a loop."""

    def escaped(reference: Reference) -> str:
        return json.dumps(lookup(reference), ensure_ascii=False)[1:-1]

    pieces = enumerate(_JSON_STRING.split(text))
    return "".join(substitute(piece, escaped if index % 2 else lookup) for index, piece in pieces)


def _resolve_command(command: str, lookup: Lookup) -> str:
    """The command is split into words before values enter them, so no value can add or end a word."""
    values: list[str] = []

    def marker(reference: Reference) -> str:
        values.append(value := lookup(reference))
        return f"\0{len(values) - 1}\0" if value else ""

    marked = substitute(command.replace("\0", "").replace("\\\n", ""), marker)
    try:
        words = shlex.split(marked)
    except ValueError as error:
        raise Unresolvable(f"The command {first_line(command)} cannot be read: {error}.") from None
    filled = (re.sub(r"\0([0-9]+)\0", lambda found: values[int(found[1])], word) for word in words)
    return shlex.join(filled) if values else command


def _resolve_unless_read(body: Body, text: str, lookup: Lookup) -> str:
    if not (reference := sole_reference(text)):
        return substitute(text, lookup)
    return text if body.reads_itself(reference) else substitute(body.picks_from(reference) or text, lookup)


def _resolver(body: Body, field: str) -> Callable[..., str]:
    if field in body.command_fields:
        return _resolve_command
    if field in body.url_fields:
        return _resolve_url
    return resolve_json if field in body.json_fields else partial(_resolve_unless_read, body)


def _with(task: Task, fields: dict[str, Any]) -> Task:
    changed = {name: value for name, value in fields.items() if value != getattr(task.body, name)}
    return task.model_copy(update={task.type: task.body.model_copy(update=changed)}) if changed else task


def _texts(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*path, step))


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
