"""What rewritten code calls. Each guard passes a value on, unless its use needs what is not known yet."""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import NoneType
from typing import Any

from headrace._api.annotations import members
from headrace._api.graph import building
from headrace._api.libraries import belongs_to_a_library, is_watched
from headrace._api.placeholders import Comparison, FlowError, Placeholder, written
from headrace._api.unknowns import REFERENCE, in_text, is_plain_iterator, unknowns

_IN_A_TASK = "Pass it to a task, and cut, change or test it there."
_CHAIN = "To chain tasks, start with `previous = []`, and repeat `previous = some_task.after(previous)()`."
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Is": operator.is_,
    "IsNot": operator.is_not,
    "In": lambda item, items: item in items,
    "NotIn": lambda item, items: item not in items,
}


def known(
    value: Any, doing: str = "A flow's body cannot compute with", advice: str = "", *, bare: bool = True
) -> Any:
    for what in unknowns(value, bare=bare) if any_is_unknown() else ():
        raise FlowError(f"{doing} {what}, which is known only when the flow runs. {_IN_A_TASK}{advice}")
    return value


def any_is_unknown() -> bool:
    """Not so for most of a module's top level, which is thus hardly slowed."""
    return bool(written or building.get())


def compared(value: Any) -> Any:
    """Also a key. A placeholder that is compared answers for itself."""
    return known(value, "Python cannot compare or look up", bare=False)


def opened(value: Any) -> Any:
    """Its items or attributes are about to be read."""
    return value if in_text(value) is None else known(value)


def reached(owner: Any) -> Any:
    """Its attributes are about to be read. Those of a library's object may be lists or dicts to fill."""
    if (graph := building.get()) and belongs_to_a_library(owner):
        frame = sys._getframe(1)
        graph.reached[id(owner)] = owner, (frame.f_code.co_filename, frame.f_lineno)
    return opened(owner)


def tested(value: Any) -> Any:
    """Text that has more than references is rightly true."""
    may_be_empty = in_text(value) is not None and not REFERENCE.sub("", str(value))
    return known(value, "Python's `if` cannot test") if may_be_empty else value


def shown(value: Any) -> Any:
    """It is about to be put in text, where a list or the like would quote what it holds."""
    stays_whole = issubclass(type(value), str | Placeholder) or is_watched(type(value).__str__)
    return value if stays_whole else known(value, "Text cannot be made of a path, a list or the like with")


def compare(name: str, left: Any, right: Any) -> Any:
    if name in ("Is", "IsNot"):
        _check_identity(left, right)
        _check_identity(right, left)
    elif name in ("In", "NotIn"):
        compared(left)
        if not isinstance(right, dict | set | frozenset):  # whose keys have been checked
            right = handed(compared, right)
    elif not (isinstance(left, Placeholder) or isinstance(right, Placeholder)):
        compared([left, right])
    return _COMPARISONS[name](left, right)


def _check_identity(value: Any, other: Any) -> None:
    """Against a sentinel or another placeholder, `is` asks which object this is, and is right."""
    if (
        not isinstance(value, Placeholder | Comparison)
        or type(other) is object
        or isinstance(other, Placeholder)
    ):
        return
    if other is not None or isinstance(value, Comparison):
        known(value, "`is` cannot test")
    elif _may_turn_out_none(value):
        known(value, "`is None` cannot test")
    elif members(value._kind) == [NoneType]:
        raise FlowError(
            f"`is None` cannot test {value._what}, which stands for a task that returns None. {_CHAIN}"
        )
    elif members(value._kind)[0] in (Any, object) and value._path.startswith(
        ("tasks.", "input", "job.param")
    ):
        raise FlowError(
            f"`is None` cannot test {value._what}, which may turn out to be None. {_IN_A_TASK} {_CHAIN}"
        )


def _may_turn_out_none(value: Placeholder) -> bool:
    """Any other is rightly not None, as in `if previous is not None` when tasks are chained in a loop."""
    kinds, graph = members(value._kind), building.get()
    if NoneType in kinds:
        return len(kinds) > 1
    return bool(graph and value._node and set(value._node.branches) - set(graph.branches))


def handed(check: Callable[[Any], Any], value: Any) -> Any:
    """An iterator that can be checked as it is used may hold more than it gives."""
    return check(value) if (wrapped := lazily(check, value)) is value else wrapped


def lazily(check: Callable[[Any], Any], value: Any) -> Any:
    """What an iterator holds shows only as it is used."""
    return checking(check, value) if is_plain_iterator(value) and building.get() else value


def checking(check: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        yield check(item)


@contextmanager
def trying() -> Iterator[None]:
    nodes = graph.nodes if (graph := building.get()) else []
    before = len(nodes)
    yield
    if nodes[before:]:
        raise FlowError(
            f"Python's `try` cannot see '{nodes[before].key}' fail, since calling a task only adds it to the "
            'graph. Give a task `run_if="AT_LEAST_ONE_FAILED"` for `except`, or make it the finalizer.'
        )
