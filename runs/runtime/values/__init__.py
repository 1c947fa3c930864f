"""Turning what a task sets into JSON, and back. `headrace._shared.typed_values` describes the form.

Every warm parent imports this file, so all that plain JSON does not need is in the others.
"""

from __future__ import annotations

from headrace._shared import exact_json, typed_values

from ..channel import worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

#: The most that the worker keeps with an attempt, as `limits.VALUE_BYTES`.
INLINE_BYTES = 4 << 20
_PLAIN = frozenset({str, int, float, bool, type(None), exact_json.Number})


def encode(value: Any) -> Any:
    """Puts the large parts in the store. Raises TypeError or ValueError if it cannot be a task value."""
    data = _as_json(value)
    text = exact_json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    if len(text) <= INLINE_BYTES:
        return data
    from . import stored

    return stored.put_json(text, data)


def fetch(task_key: str, name: str) -> tuple[bool, Any]:
    """Whether the task has set the value, and its JSON."""
    is_set, value, following = worker.ask("get_value", task_key, name, 0)
    while following:  # a loop's list comes in parts, so that the worker never holds it whole
        has_more, part, following = worker.ask("get_value", task_key, name, following)
        is_set |= has_more
        value += part
    return is_set, value


def decode(data: Any, *, keeps_objects: bool = False) -> Any:
    """An object that a function returned becomes its nearest JSON, unless the caller will restore it."""
    return typed_values.replaced(data, lambda typed: _from_typed(typed, keeps_objects))


def _as_json(value: Any) -> Any:
    if type(value) in _PLAIN and (type(value) is not float or abs(value) < 1e309):
        return value
    if isinstance(value, dict):
        return {key if type(key) in _PLAIN else _key(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_as_json, value))
    from headrace._shared import scalars

    from . import stored

    if typed := scalars.encode(value) or stored.encode(value):
        return typed
    if isinstance(value, (str, int, float)):  # such as a member of a StrEnum
        return value
    raise TypeError(
        f"A task value cannot be of the type {type(value).__name__}. It takes JSON, dates and times, "
        "decimals, numpy's numbers, bytes, a file's Path, and pandas, polars and Arrow tables."
    )


def _key(key: Any) -> Any:
    """JSON's keys are text."""
    return typed_values.plain(_as_json(key)) if not isinstance(key, (tuple, bytes)) else key


def _from_typed(typed: dict[str, Any], keeps_objects: bool) -> Any:
    typed_values.require_kept(typed)
    if typed[typed_values.TAG] == typed_values.OBJECT:
        if keeps_objects:
            return {name: decode(part, keeps_objects=True) for name, part in typed.items()}
        return decode(typed.get("value"))
    from headrace._shared import scalars

    from . import stored

    if not typed_values.is_stored(typed):
        return scalars.decode(typed)
    value = stored.decode(typed)
    is_json = typed[typed_values.TAG] == typed_values.LARGE_JSON
    return decode(value, keeps_objects=keeps_objects) if is_json else value
