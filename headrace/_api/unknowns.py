"""Finds what is known only when the flow runs: a placeholder, or text that one was put in."""

import gc
import os
import re
from collections import deque
from collections.abc import Iterator, MappingView
from functools import partial
from pathlib import PurePath
from types import (
    BuiltinMethodType,
    CellType,
    MappingProxyType,
    MethodType,
    MethodWrapperType,
    SimpleNamespace,
)
from typing import Any

from headrace._api.placeholders import Comparison, Placeholder, written

REFERENCE = re.compile(r"\{\{[^{}]+\}\}")
#: Modules that were rewritten. They may be given anything, since guards see what they do with it.
guarded_modules: set[str] = set()

_BOUND = (partial, MethodType, BuiltinMethodType, MethodWrapperType)
#: A cell is reached only through a generator, which keeps the variables of its surroundings in them.
_HOLDERS = (list, tuple, dict, deque, MappingView, MappingProxyType, SimpleNamespace, CellType, *_BOUND)
_MAKE_ITERATORS = ("builtins", "itertools", "collections", "_collections")


def in_text(value: Any) -> Placeholder | None:
    """The first placeholder that was put in this text or path."""
    if not (written and issubclass(type(value), str | PurePath)):
        return None
    return next((written[each] for each in REFERENCE.findall(os.fspath(value)) if each in written), None)


def unknowns(value: object, *, bare: bool = True) -> Iterator[str]:
    """Names each that the value is or holds, at any depth. Without `bare`, only text counts."""
    waiting, seen = [value], set()
    while waiting:
        kind = type(each := waiting.pop())
        if (source := in_text(each)) is not None:
            yield f"text that holds {source._what}"
        elif issubclass(kind, Placeholder | Comparison):
            yield from [getattr(each, "_what", "a comparison")] * bare
        elif holds(each) and id(each) not in seen:
            seen.add(id(each))
            waiting += gc.get_referents(each)  # its items and attributes, without running any of its code


def is_plain_iterator(value: Any) -> bool:
    """Whether it is a generator, or another iterator of Python's own."""
    return type(value).__module__ in _MAKE_ITERATORS and hasattr(type(value), "__next__")


def holds(value: Any) -> bool:
    """Whether it is a container, an iterator, a class of the project or an object of one."""
    cls = value if issubclass(type(value), type) else type(value)
    is_own = getattr(cls, "__module__", None) in guarded_modules
    return is_own or issubclass(type(value), _HOLDERS) or is_plain_iterator(value)
