"""Guards for each way to hand a library a value: as an argument, an operand or a result, or by storing it."""

import inspect
import operator
import re
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from types import FrameType, FunctionType, GeneratorType
from typing import Any

from headrace._api.graph import Graph, building
from headrace._api.guards import any_is_unknown, checking, handed, known, lazily, opened, shown
from headrace._api.libraries import (
    CARRIERS,
    belongs_to_a_library,
    is_watched,
    kept_by,
    module_of,
    only_passes_on,
)
from headrace._api.placeholders import Comparison, FlowError, Placeholder
from headrace._api.unknowns import REFERENCE, holds, in_text

#: In a template, a field that would cut, pad or quote its text.
_STYLED_PERCENT = re.compile(r"%(\([^)]*\))?([-#0 +*.\d]+s|[-#0 +*.\d]*[ra])")
_STYLED_BRACES = re.compile(r"\{[^{}]*[!:.\[]")
_CALLED_BACK = "A function that a library calls cannot give it"
_WHOLE_PATH = ' Or write the whole path as one f-string, as in `Path(f"out/{day}.csv")`.'

#: The frames that are in a call of a library. One that is written in C has no frame of its own to tell by.
_in_a_library: set[FrameType] = set()


def call(function: Any, /, *arguments: Any, **named: Any) -> Any:
    """The call, ready to be made. Its result then goes to `made`."""
    while type(function) is partial:
        function, arguments, named = function.func, (*function.args, *arguments), function.keywords | named
    if not callable(function):
        return function
    if any_is_unknown():
        _in_a_library.discard(frame := sys._getframe(1))  # Its last call may have raised.
        if (carried := _carried(function, arguments, named)) is None:
            arguments, named = _checked(function, arguments, named)
            _in_a_library.add(frame)
        else:
            arguments = carried
    return partial(function, *arguments, **named)


def made(result: Any) -> Any:
    if not _in_a_library or (frame := sys._getframe(1)) not in _in_a_library:
        return result
    _in_a_library.remove(frame)
    if (graph := building.get()) and belongs_to_a_library(result) and not holds(result):
        graph.made.setdefault(id(result), (result, (frame.f_code.co_filename, frame.f_lineno)))
    # An iterator such as that of `filter` calls back later.
    return result if type(result) is GeneratorType else lazily(known, result)


def _carried(function: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...] | None:
    """The arguments, if the function may be given what is not known. Otherwise None."""
    name = f"{module_of(function).partition('.')[0]}.{getattr(function, '__name__', '')}"
    owner = getattr(function, "__self__", None)
    if is_watched(function):
        if isinstance(function, type) and not _has_a_constructor(function):
            _open_all(arguments)  # as `list` or `dict` would
    elif name in CARRIERS:
        _open_all(arguments[: CARRIERS[name]])
        if name == "builtins.join" and len(arguments) == 1 and isinstance(arguments[0], Iterable):
            return (list(map(_joined, arguments[0])),)
        if function is setattr and arguments:
            return (target(arguments[0]), *arguments[1:])
    elif function is str and len(arguments) == 1:
        shown(arguments[0])
    elif function is isinstance:
        bare = [each for each in arguments if isinstance(each, Placeholder | Comparison)]
        known(bare, "`isinstance` cannot take")
    elif name == "builtins.format" and isinstance(owner, str):
        _check_filling(owner, [*arguments, *named.values()], _STYLED_BRACES)
    elif name in ("builtins.map", "_functools.reduce") and arguments:
        return (lambda *each: yielded(made(call(arguments[0], *each)())), *map(opened, arguments[1:]))
    elif not _is_whole_path(function, arguments):
        return None
    return arguments


def _has_a_constructor(cls: Any) -> bool:
    return FunctionType in (type(cls.__new__), type(cls.__init__))


def _open_all(values: Iterable[Any]) -> None:
    for value in values:
        opened(value)


def _joined(part: Any) -> Any:
    bare = part if isinstance(part, Placeholder | Comparison) else None
    known(bare, "`join` takes text, and not", ' Or put it in an f-string, as in `f"{day}"`.')
    return part


def _is_whole_path(function: Any, arguments: tuple[Any, ...]) -> bool:
    """A path may only keep such text as it is. To join parts, it must know which of them are absolute."""
    if getattr(function, "__func__", None) is PurePath.joinpath:
        return _may_be_joined(function.__self__, *arguments)
    if not any(function is each for each in (Path, PurePath, PurePosixPath)):
        return False
    return _is_kept(arguments[0]) if len(arguments) == 1 else _may_be_joined(*arguments)


def _is_kept(part: Any) -> bool:
    return in_text(part) is not None and str(PurePath(part)) == str(part)


def _may_be_joined(*parts: Any) -> bool:
    """One that starts with what is not known may turn out to be absolute, or empty."""
    return all(
        isinstance(part, str | PurePath)
        and (in_text(part) is None or (_is_kept(part) and not REFERENCE.match(str(part))))
        for part in parts
    )


def _checked(
    function: Any, arguments: tuple[Any, ...], named: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    name = getattr(function, "__name__", type(function).__name__)
    only_compares = function is sorted and ("key" not in named or is_watched(named["key"]))
    check = partial(known, doing=f"`{name}` cannot take", advice=_advice(function), bare=not only_compares)
    check([function, list(named)])
    by_name = {name: handed(check, each) for name, each in named.items()}
    return tuple(handed(check, each) for each in arguments), by_name


def _advice(function: Any) -> str:
    return _WHOLE_PATH if module_of(function).partition(".")[0] in ("pathlib", "posixpath") else ""


def operate(name: str, left: Any, right: Any) -> Any:
    """`name` is that in the module `operator`, such as `add` or `iadd`."""
    plain = name.removeprefix("i")
    if any_is_unknown() and not (plain == "truediv" and _may_be_joined(left, right)):
        if plain == "mod" and isinstance(left, str):
            is_by_name = "%(" in left and isinstance(right, dict)
            values = right.values() if is_by_name else right if isinstance(right, tuple) else [right]
            _check_filling(opened(left), values, _STYLED_PERCENT)
        for owner, each in ((left, name), (left, plain), (right, f"r{plain}")):
            method = getattr(type(owner), f"__{each}__", None)
            if method and module_of(method) != "builtins" and not is_watched(method):
                doing = f"A `{type(owner).__name__}` cannot be combined with"
                known([left, right], doing, _advice(method))
    return getattr(operator, f"__{name}__")(left, right)


def _check_filling(template: str, values: Iterable[Any], styled: re.Pattern[str]) -> None:
    for value in values:
        known(value, "A format cannot be applied to") if styled.search(template) else shown(value)


def returned(value: Any = None) -> Any:
    """A function of the project is about to return or yield. It may also have filled its arguments."""
    caller = sys._getframe(1).f_back if any_is_unknown() else None
    if caller and (caller.f_code is checking.__code__ or _is_a_library(caller)):
        known(value, _CALLED_BACK)
        names, rest, named, values = inspect.getargvalues(sys._getframe(1))
        known([values.get(name or "") for name in (*names, rest, named)], _CALLED_BACK, bare=False)
    return value


def yielded(item: Any) -> Any:
    """A generator expression or a `map` is about to give it, maybe to a library that has its `__next__`."""
    is_for_a_library = any_is_unknown() and (caller := sys._getframe(1).f_back) and _is_a_library(caller)
    return known(item, _CALLED_BACK) if is_for_a_library else item


def _is_a_library(caller: FrameType) -> bool:
    return caller in _in_a_library or not only_passes_on(caller.f_globals.get("__name__", ""))


def target(owner: Any) -> Any:
    """An item or an attribute of it is about to be set."""
    return _Borrowed(owner) if any_is_unknown() and belongs_to_a_library(owner) else owner


class _Borrowed:
    """Stands for a library's object in an assignment."""

    owner: Any

    def __init__(self, owner: Any) -> None:
        vars(self)["owner"] = owner

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.owner, name, _stored(self.owner, value))

    def __setitem__(self, key: Any, value: Any) -> None:
        self.owner[key] = _stored(self.owner, value)


def check_reached(graph: Graph) -> None:
    """A list or a dict does not tell whose it is, so those of libraries are checked when a body ends."""
    for owner, place in graph.reached.values():
        attributes = getattr(owner, "__dict__", {})
        _check_held(owner, [each for name, each in attributes.items() if not name.startswith("__")], place)
    seen: set[int] = set()
    for owner, place in graph.made.values():  # It may have kept one that the body has filled since.
        _check_held(owner, list(kept_by(owner, seen)), place)


def _check_held(owner: object, values: list[object], place: tuple[str, int]) -> None:
    try:
        _stored(owner, values)
    except FlowError as error:
        error.place = place
        raise


def _stored(owner: Any, value: Any) -> Any:
    return known(value, f"A library's `{type(owner).__name__}` cannot hold")
