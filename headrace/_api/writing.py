"""Writes a setting as a definition has it. The run fills in its references."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, ReprEnum
from pathlib import PurePath
from typing import Any, Literal, get_args, get_origin

from headrace._api.annotations import members, plain
from headrace._api.placeholders import MARK, Comparison, FlowError, Placeholder, Settled, written
from headrace._api.unknowns import REFERENCE
from headrace._shared.braces import BRACES, namespace_of


def as_definition(value: Any) -> Any:
    """The value as JSON, with a reference for each placeholder."""
    return plain(value, _leaf)


def unmarked(data: Any) -> Any:
    """A finished definition, with its references as YAML spells them."""
    if isinstance(data, dict):
        return {unmarked(key): unmarked(item) for key, item in data.items()}
    if isinstance(data, list):
        return list(map(unmarked, data))
    return data.replace(MARK + "}}", "}}") if isinstance(data, str) else data


def is_typed_reference(text: str) -> bool:
    """Whether it is braces that no placeholder made, and that a run would fill in all the same."""
    return text not in written and bool((found := BRACES.fullmatch(text)) and namespace_of(found[1]))


def refuse_typed_references(data: Any, where: str) -> None:
    for braces in filter(is_typed_reference, REFERENCE.findall(repr(data))):
        raise FlowError(
            f"{where} cannot hold the text {braces}, since the run would fill it in. For its value, write "
            f'`ref("{braces.strip("{} ")}")`. For the text, have a task return it.'
        )


def _leaf(value: Any) -> Any:
    if isinstance(value, Comparison):
        raise FlowError("A comparison works only in `with if_(...):`. Elsewhere, compare in a task.")
    if isinstance(value, Placeholder | Settled):
        return Settled(value)
    if isinstance(value, Decimal | str):
        return _checked(str(value))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if value is None or isinstance(value, int) or (isinstance(value, float) and abs(value) < 1e309):
        return value
    raise FlowError(
        f"{repr(value)[:60]} cannot be written in a flow's definition. Have a task make it, and pass "
        "that task's result. To get a task's result, call it."
    )


def _checked(text: str) -> str:
    """Refuses an f-string that the run would fill in otherwise than Python, as with `true` for True."""
    for source in (written[each] for each in REFERENCE.findall(text) if each in written):
        if not all(_reads_alike(kind, source) for kind in members(source._kind)):
            raise FlowError(
                f"Only a function's argument can have {source._what} in text as Python writes it, unless it "
                "is annotated as str, int, date or Path, and is never None. Pass it by itself, or have a "
                "task make the text."
            )
    return text


def _reads_alike(kind: Any, source: Placeholder) -> bool:
    if get_origin(kind) is Literal:
        return all(_reads_alike(type(choice), source) for choice in get_args(kind))
    if kind is Any:
        return not source._is_of_a_function
    if not isinstance(kind, type) or issubclass(kind, bool | datetime):
        return False
    if issubclass(kind, Enum):
        return issubclass(kind, ReprEnum)
    if kind is float:
        return bool(source._node)  # A parameter keeps its spelling, such as `1` for 1.0.
    return issubclass(kind, str | int | date | time | Decimal | PurePath) or kind.__name__ == "UUID"
