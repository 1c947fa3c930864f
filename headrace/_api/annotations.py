"""Reads annotations, and turns values into plain data and back into what an annotation says."""

import dataclasses
import operator
import sys
import typing
from collections import abc
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from headrace._shared import exact_json, parameter_types

#: The type of parameter for each class. A subclass comes before its base.
_PARAMETER_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    datetime: "datetime",
    date: "date",
    Decimal: "decimal",
    PurePath: "path",
}
#: How a reference writes JSON.
_AS_IN_TEXT: dict[str, Any] = {"ensure_ascii": False, "separators": (",", ":")}
_SEQUENCES = (list, tuple, set, frozenset)
#: What makes each kind of collection from a list.
_COLLECTIONS: dict[Any, abc.Callable[[list[Any]], Any]] = {
    **dict.fromkeys((list, abc.Sequence, abc.Iterable, abc.Collection), list),
    tuple: tuple,
    set: set,
    abc.Set: set,
    frozenset: frozenset,
    abc.Iterator: iter,
}


def annotations_of(owner: Any) -> dict[str, Any]:
    """One that names what is imported only for type checkers counts as absent."""
    if isinstance(owner, type):
        scopes = [(vars(sys.modules[base.__module__]), base) for base in reversed(owner.__mro__)]
    else:
        scopes = [(vars(sys.modules[owner.__module__]), owner)]
    found: dict[str, Any] = {}
    for names, each in scopes:
        for name, written in getattr(each, "__annotations__", {}).items():
            holder: Any = lambda: None  # noqa: E731
            holder.__annotations__ = {name: written}
            try:
                found |= typing.get_type_hints(holder, names, include_extras=True)
            except (NameError, TypeError, AttributeError):
                continue
    return found


def members(kind: Any) -> list[Any]:
    """The alternatives of a union, or else the annotation alone, without `Annotated` and aliases."""
    if get_origin(kind) is Annotated:
        return members(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [member for each in get_args(kind) for member in members(each)]
    if type(kind).__name__ in ("TypeAliasType", "NewType"):
        return members(getattr(kind, "__supertype__", None) or kind.__value__)
    if isinstance(kind, dataclasses.InitVar):
        return members(kind.type)
    return [NoneType if kind is None else kind]


def may_be_none(kind: Any) -> bool:
    return NoneType in members(kind)


def without_none(kind: Any) -> Any:
    """`Any` if several alternatives remain."""
    others = [member for member in members(kind) if member is not NoneType]
    return others[0] if len(others) == 1 else Any


def choices_of(kind: Any) -> list[Any]:
    kind = without_none(kind)
    if get_origin(kind) is Literal:
        return [plain(choice) for choice in get_args(kind)]
    return [choice.value for choice in kind] if _is(kind, Enum) else []


def parameter_type(kind: Any) -> str | None:
    """None where the annotation does not tell."""
    kind = type(choices[0]) if (choices := choices_of(kind)) else without_none(kind)
    if kind in (Any, object):
        return None
    return next((name for cls, name in _PARAMETER_TYPES.items() if _is(kind, cls)), _other_type(kind))


def _other_type(kind: Any) -> str:
    return "string" if _is(kind, time) or getattr(kind, "__name__", "") == "UUID" else "json"


def is_collection(kind: Any) -> bool:
    """Whether it is a list or an object in JSON, with as many items. A table and bytes are not."""
    cls = get_origin(kind := without_none(kind)) or kind
    is_abstract = _is(cls, abc.Iterable) and cls.__module__ == "collections.abc"
    return is_abstract or any(_is(cls, each) for each in (dict, *_SEQUENCES))


def is_model(cls: Any) -> bool:
    """Whether it is pydantic's."""
    return hasattr(cls, "model_validate")


def is_record(cls: type) -> bool:
    """Whether it is a dataclass, a named tuple, or a class of pydantic or attrs."""
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    return is_named_tuple or dataclasses.is_dataclass(cls) or is_model(cls) or hasattr(cls, "__attrs_attrs__")


def field_kind(kind: Any, name: str) -> Any:
    kind = without_none(kind)
    if _is(get_origin(kind), abc.Mapping):
        return get_args(kind)[-1]
    return annotations_of(kind).get(name, Any) if isinstance(kind, type) else Any


def tuple_items(kind: Any) -> list[tuple[str, Any]]:
    """The name and the annotation of each item of a tuple. Empty unless the annotation tells how many.

    A position's name has the length too, so a repair takes no item from a kept tuple of another length.
    """
    kind = without_none(kind)
    if _is(kind, tuple) and hasattr(kind, "_fields"):
        return [(name, field_kind(kind, name)) for name in kind._fields]
    parts = get_args(kind) if get_origin(kind) is tuple else ()
    items = [(f"item_{number}_of_{len(parts)}", each) for number, each in enumerate(parts, 1)]
    return [] if ... in parts else items


def _is(kind: Any, cls: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, cls)


def _is_a(value: Any, kind: Any) -> bool:
    try:
        return isinstance(value, get_origin(kind) or kind)
    except TypeError:  # as for a TypedDict or a Literal
        return False


def plain(value: Any, leaf: abc.Callable[[Any], Any] = lambda value: value) -> Any:
    """The value with dataclasses, enums, paths and the like as JSON has them. `leaf` gets all the rest."""
    if isinstance(value, Enum):
        return plain(value.value, leaf)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    elif hasattr(type(value), "__attrs_attrs__"):
        value = {each.alias: getattr(value, each.name) for each in value.__attrs_attrs__ if each.init}
    elif is_model(type(value)):
        value = value.model_dump(mode="json", by_alias=True)
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {_key(key): plain(item, leaf) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)  # so that the same file gives the same definition
    if isinstance(value, list | tuple | range | abc.Generator):
        return [plain(item, leaf) for item in value]
    if isinstance(value, PurePath | time) or type(value).__name__ == "UUID":
        return leaf(str(value))
    return leaf(value)


def _key(key: Any) -> Any:
    return (
        key.isoformat() if isinstance(key := plain(key), date) else str(key) if type(key) is Decimal else key
    )


def converted(value: Any, kind: Any) -> Any:
    """The value as the annotation says, where it has lost that type on its way. Raises ValueError."""
    kinds = [each for each in members(kind) if each is not NoneType]
    if value is None or not kinds:
        return value
    if kinds == [str] and type(value) in (bool, int, float, exact_json.Number, Decimal, list, dict):
        return str(value) if isinstance(value, Decimal) else exact_json.dumps(value, **_AS_IN_TEXT)
    if len(kinds) == 1:
        return _as(value, kinds[0])
    if any(each in type(value).__mro__ for each in kinds):
        return value
    for each in kinds:
        try:
            result = _as(value, each)
        except (ValueError, TypeError):
            continue
        if result is not value or _is_a(value, each):
            return result
    return value


def _as(value: Any, kind: Any) -> Any:
    cls: Any = get_origin(kind) or kind
    parts = get_args(kind)
    if cls is Literal:
        return next((each for each in parts if plain(each) == value or str(each) == value), value)
    if not isinstance(cls, type) or cls is Any:
        return value
    if is_record(type(value)) or (_is_a(value, cls) and not parts and cls is not float):
        return value
    if issubclass(cls, Enum):
        return cls(next((each for each in cls if str(each.value) == str(value)), value))
    if (name := parameter_type(cls)) != "json":
        return _scalar(value, cls, name)
    if cls is timedelta and isinstance(value, int | float):
        return timedelta(seconds=value)
    if is_model(cls):
        return kind.model_validate(value)
    if isinstance(value, dict):
        return _from_mapping(value, cls, parts)
    if not (isinstance(value, _SEQUENCES) and (make := _COLLECTIONS.get(cls))):
        return value
    if cls is tuple and parts and ... not in parts:
        items = [converted(item, part) for item, part in zip(value, parts, strict=True)]
    else:
        items = [converted(item, parts[0]) for item in value] if parts else list(value)
    return value if _is_a(value, cls) and all(map(operator.is_, items, value)) else make(items)


def _scalar(value: Any, cls: type, name: str | None) -> Any:
    if name is None:
        return value
    if isinstance(value, str) and name == "string":
        return time.fromisoformat(value) if cls is time else cls(value)
    if isinstance(value, str):
        return parameter_types.read(name, value)
    if cls is Decimal and isinstance(value, int | float):
        return Decimal(repr(value))
    if cls is str and isinstance(value, date | Path):
        return value.isoformat() if isinstance(value, date) else str(value)
    return float(value) if cls is float and isinstance(value, exact_json.Number) else value


def _from_mapping(value: dict[str, Any], cls: Any, parts: tuple[Any, ...]) -> Any:
    if is_record(cls) or typing.is_typeddict(cls):
        kinds = annotations_of(cls)
        fields = {name: converted(item, kinds.get(name, Any)) for name, item in value.items()}
        try:
            return cls(**fields)
        except TypeError as error:
            raise ValueError(f"must have the fields of {cls.__name__}: {error}") from None
    if len(parts) != 2:
        return value
    found = {converted(key, parts[0]): converted(item, parts[1]) for key, item in value.items()}
    return value if all(map(operator.is_, (*found, *found.values()), (*value, *value.values()))) else found
