"""Tells the code that guards watch from a library's, which may not be handed what is not known yet."""

import gc
import sys
from collections.abc import Iterator
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any, get_origin

from headrace._api.unknowns import guarded_modules, holds

#: The only functions of Python's own that may be given what is not known, since they just hold or join it.
#: With each is how many of its first arguments it looks into, and so takes no such text for.
CARRIERS = {
    f"{module}.{name}": looks_into
    for module, names, looks_into in [
        ("builtins", "print from_iterable append items keys values copy reverse clear popitem", 0),
        ("builtins", "__iter__ __next__ send close", 0),
        ("itertools", "__iter__ __next__", 0),
        ("builtins", "get pop setdefault insert next replace", 1),
        ("builtins", "getattr setattr __setattr__", 2),
        ("builtins", "len list tuple dict zip enumerate reversed iter range sum bool", None),
        ("builtins", "join extend update __init__", None),
        ("itertools", "chain pairwise product zip_longest islice batched", None),
        ("dataclasses", "asdict replace field", 0),
        ("collections", "append _replace _asdict", 0),
        ("functools", "partial", 0),
        ("types", "SimpleNamespace", 0),
        ("typing", "cast", 0),
        ("logging", "debug info warning error", 0),
        ("pprint", "pprint", 0),
    ]
    for name in names.split()
}
#: Modules that call the project's code, and only pass on or print what it returns.
_RELAYS = ("contextlib", "dataclasses", "functools", "logging", "typing")
#: Classes that only hold what they are given, and the metaclasses that add nothing to that.
_PLAIN_CLASSES = {
    f"{module}.{name}"
    for module, names in [
        ("builtins", "object type super tuple list dict"),
        ("collections", "defaultdict OrderedDict"),
        ("types", "SimpleNamespace"),
        ("abc", "ABC ABCMeta"),
        ("typing", "Generic Protocol _ProtocolMeta _TypedDictMeta"),
    ]
    for name in names.split()
}


def module_of(function: Any) -> str:
    """A method that is written in C has that of its class."""
    owner = getattr(function, "__objclass__", None) or type(getattr(function, "__self__", function))
    return str(getattr(function, "__module__", None) or owner.__module__)


def is_watched(function: Any) -> bool:
    """Goes by the code that a call would run, since a wrapper or a subclass has the project's name."""
    if isinstance(cls := get_origin(function) or function, type):
        start: Any = cls.__init__  # type: ignore[misc]
        is_plain = type(start) is not FunctionType or is_watched(start) or start.__module__ == "typing"
        return _is_watched_module(cls.__module__) and _may_hold(cls) and is_plain
    if type(function) is MethodType:
        return is_watched(function.__func__)
    if type(function) is not FunctionType:
        call = type(function).__call__
        return type(call) is FunctionType and is_watched(call)
    module = function.__globals__.get("__name__", "")
    if module == "contextlib" and hasattr(function, "__wrapped__"):
        return is_watched(function.__wrapped__)
    # A library that generates a method may give it a copy of the module's names.
    names = getattr(sys.modules.get(module), "__dict__", None)
    return _is_watched_module(module) and function.__globals__ is names


def belongs_to_a_library(value: object) -> bool:
    if issubclass(type(value), ModuleType):
        return not _is_watched_module(getattr(value, "__name__", ""))
    cls: Any = value if issubclass(type(value), type) else type(value)
    return not _may_hold(cls)


def kept_by(owner: object, seen: set[int]) -> Iterator[object]:
    """What a library's object has at any depth, short of modules, classes and the project's code."""
    waiting = [owner]
    while waiting:
        kind = type(each := waiting.pop())
        if id(each) in seen or issubclass(kind, ModuleType | type | FrameType):
            continue
        seen.add(id(each))
        if type(each) is FunctionType:
            waiting += () if is_watched(each) else each.__closure__ or ()
        elif holds(each) or belongs_to_a_library(each):
            waiting += gc.get_referents(each)
        if not holds(each):
            yield each


def only_passes_on(module: str) -> bool:
    """Whether its code may be given what a function of the project returns."""
    return _is_watched_module(module) or module in _RELAYS


def _may_hold(cls: type) -> bool:
    return all(
        _is_watched_module(each.__module__) or f"{each.__module__}.{each.__name__}" in _PLAIN_CLASSES
        for each in (*cls.__mro__, type(cls))
    )


def _is_watched_module(name: str) -> bool:
    return name in guarded_modules or name.startswith("headrace.")
