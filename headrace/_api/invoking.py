"""Calls a task's function with the arguments that have arrived, and gives the task values of its result."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from types import NoneType
from typing import Any

from headrace._api.annotations import (
    annotations_of,
    converted,
    may_be_none,
    members,
    parameter_type,
    tuple_items,
)
from headrace._api.decorators import Task
from headrace._api.packing import packed, restored
from headrace._api.placeholders import FlowError
from headrace._shared import parameter_types
from headrace._shared.value_names import RETURN_VALUE


def invoke(
    target: Callable[..., Any], arguments: Mapping[str, Any], fields: Iterable[str] = ()
) -> dict[str, Any]:
    """`fields` of the result become task values too. Raises FlowError if an argument does not fit."""
    function = target.function if isinstance(target, Task) else target
    signature, kinds = inspect.signature(function), annotations_of(function)
    bound = signature.bind_partial()
    for name, value in arguments.items():
        if not (parameter := signature.parameters.get(name)):
            raise FlowError(f"'{function.__name__}' has no argument '{name}'.")
        kind = kinds.get(name, Any)
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            kind = list[kind] if parameter.kind is parameter.VAR_POSITIONAL else dict[str, kind]  # type: ignore[valid-type]
        try:
            bound.arguments[name] = converted(_read(restored(value), kind), kind)
        except ValueError as error:
            raise unfit(name, error) from None
    result = function(*bound.args, **bound.kwargs)
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    if result is None and members(kinds.get("return", Any)) == [NoneType]:
        return {}
    picked = {name: packed(_field(result, name, kinds.get("return", Any))) for name in fields}
    return {RETURN_VALUE: packed(result), **picked}


def unfit(name: str, error: ValueError) -> FlowError:
    why = error if str(error).startswith("must ") else f"does not fit its annotation: {error}"
    return FlowError(f"The argument '{name}' {why}.")


class Text(str):
    """An argument that a reference gave as text of no declared type. It may be JSON, or empty for None."""


def _read(value: Any, kind: Any) -> Any:
    if not isinstance(value, Text):
        return value
    wanted, text = parameter_type(kind) or "string", str.__str__(value)
    if not text and wanted != "string" and may_be_none(kind):
        return None
    return parameter_types.read(wanted, text)


def _field(result: Any, name: str, kind: Any) -> Any:
    if name in (names := [each for each, _ in tuple_items(kind)]):
        if not isinstance(result, tuple | list) or len(result) != len(names):
            raise FlowError(f"This task's result is not the tuple of {len(names)} that its annotation says.")
        return result[names.index(name)]
    try:
        return result[name] if isinstance(result, Mapping) else getattr(result, name)
    except (KeyError, AttributeError):
        raise FlowError(f"The flow reads '{name}' of this task's result, which has no such field.") from None
