"""What stands for a result or a parameter while a flow's body is read."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, get_origin

from headrace._shared.value_names import RETURN_VALUE

if TYPE_CHECKING:
    from headrace._api.graph import Node

_IF = "Python's `if` cannot test {}. Write `with if_(...):` and `with else_():`, and nest them for `and`."
_FOR = "Python cannot loop over or unpack {}. Write `some_task.map(items)`, or pass it whole to a task."
_SEVERAL = "For several results, annotate them as in `tuple[int, str]`, or return a dataclass."
_COMPUTE = "A flow's body cannot compute with {}. Do that in a task, or put it in an f-string."

#: Ends a placeholder's reference until the flow is compiled, to tell it from the same braces typed as text.
#: It is invisible, and `repr` leaves it as it is.
MARK = "\N{COMBINING GRAPHEME JOINER}"
#: By its reference, each placeholder that `ref` has made or that has been put in text. The command checks
#: them too, since only it knows which exist and where they are filled in.
written: dict[str, Placeholder] = {}
#: For each open `unforgiving` block, the errors that have been made in it.
_errors: list[list[FlowError]] = []


class FlowError(Exception):
    """A flow's body says something that cannot be a graph. The message shows the right way."""

    def __init__(self, message: str, place: tuple[str, int] | None = None) -> None:
        super().__init__(message)
        #: The file and line at fault, where the traceback would not show them.
        self.place = place
        for errors in _errors:
            errors.append(self)


@contextmanager
def unforgiving() -> Iterator[None]:
    """Raises the block's first FlowError even if it was caught, as by a library's `except Exception`."""
    _errors.append([])
    try:
        yield
    finally:
        if errors := _errors.pop():
            raise errors[0]


class Settled(str):
    """Text whose references have been checked, or that is a placeholder by itself and no f-string."""


def marked(path: str) -> str:
    return "{{" + path + MARK + "}}"


def _refusing(advice: str) -> Callable[..., NoReturn]:
    def refuse(self: Placeholder, *_: object) -> NoReturn:
        raise FlowError(advice.format(f"{self._what}, which is known only when the flow runs"))

    return refuse


def _comparing(op: str) -> Callable[[Any, object], Any]:
    return lambda self, other: Comparison(self, op, other)


class Placeholder:
    """Its own names start with `_`, since any other is a field of the value that it stands for."""

    def __init__(self, path: str, what: str, kind: object = Any, node: Node | None = None) -> None:
        #: What is between the braces of its reference, how errors name it, and its annotation.
        self._path, self._what, self._kind = path, what, kind
        #: The task that a reader of it must wait for.
        self._node = node

    @property
    def _is_of_a_function(self) -> bool:
        """If so, only its annotation tells what it may be."""
        settings = self._node.settings if self._node else {}
        is_function = "function_task" in settings.get("for_each_task", {}).get("task", settings)
        return is_function and self._path.startswith("tasks.")

    def __str__(self) -> str:
        written[reference := marked(self._path)] = self
        return reference

    __repr__ = __str__

    def __format__(self, style: str) -> str:
        return _refusing("A format cannot be applied to {}. Do that in a task.")(self) if style else str(self)

    def __hash__(self) -> int:
        raise FlowError(
            f"{self._what} cannot be a key or be looked up. Pass it to a task, and do that there."
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._field(name)

    def __getitem__(self, name: object) -> Any:
        return self._field(name)

    def _field(self, name: object) -> Placeholder:
        raise FlowError(f"A part of {self._what} cannot be picked here. Pass all of it to a task.")

    __eq__, __ne__ = _comparing("EQUAL_TO"), _comparing("NOT_EQUAL")
    __gt__, __ge__ = _comparing("GREATER_THAN"), _comparing("GREATER_THAN_OR_EQUAL")
    __lt__, __le__ = _comparing("LESS_THAN"), _comparing("LESS_THAN_OR_EQUAL")
    __bool__ = _refusing(_IF)
    __iter__: Callable[..., Iterator[Any]] = _refusing(_FOR)
    __index__ = _refusing(_FOR)
    __len__ = _refusing("`len` cannot count {}. Write `length(items)`, which headrace exports.")
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refusing(_COMPUTE)
    __rtruediv__ = __floordiv__ = __mod__ = __neg__ = __and__ = __or__ = __invert__ = _refusing(_COMPUTE)
    __rand__ = __ror__ = __xor__ = __rxor__ = __pow__ = __rpow__ = __rfloordiv__ = _refusing(_COMPUTE)
    __int__ = __float__ = __contains__ = __call__ = __fspath__ = _refusing(_COMPUTE)
    __rshift__ = __lshift__ = __rrshift__ = __rlshift__ = _refusing(
        "`>>` cannot follow {}. Write `second.after(first())()`."
    )


class Result(Placeholder):
    """What a function will return. It can also set each field that the flow picks as a task value."""

    def _field(self, name: object) -> Placeholder:
        from headrace._api.annotations import field_kind, tuple_items

        assert self._node
        if type(name) is int and -len(items := tuple_items(self._kind)) <= name < len(items):
            return self._picked(*items[name])
        if self._node.inner or not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
            return super()._field(name)
        self._require_field(name)
        return self._picked(name, field_kind(self._kind, name))

    def __iter__(self) -> Iterator[Placeholder]:
        from headrace._api.annotations import tuple_items

        if not (items := tuple_items(self._kind)):
            _refusing(f"{_FOR} {_SEVERAL}")(self)
        return iter([self._picked(*each) for each in items])

    def _picked(self, name: str, kind: object) -> Placeholder:
        assert self._node
        fields = self._node.settings["function_task"].setdefault("fields", [])
        fields += [name] * (name not in fields)
        path = f"tasks.{self._node.key}.values.{name}"
        return Placeholder(path, f"'{name}' of {self._what}", kind, self._node)

    def _require_field(self, name: str) -> None:
        from difflib import get_close_matches

        from headrace._api.annotations import without_none
        from headrace._api.classes import declared_fields

        if name == RETURN_VALUE:
            raise FlowError(f"A field named '{name}' cannot be picked. Pass all of {self._what} to a task.")
        cls = get_origin(kind := without_none(self._kind)) or kind
        if (fields := declared_fields(cls)) is not None and name not in fields and not hasattr(cls, name):
            hint = "".join(f" Did you mean '{each}'?" for each in get_close_matches(name, fields, 1))
            raise FlowError(f"{cls.__name__}, which is {self._what}, declares no field '{name}'.{hint}")


class Comparison:
    def __init__(self, left: Placeholder, op: str, right: object) -> None:
        self.left, self.op, self.right = left, op, right

    def __bool__(self) -> NoReturn:
        _refusing(_IF)(self.left)

    def __and__(self, _other: object = None) -> NoReturn:
        raise FlowError(
            "`&`, `|` and `~` cannot combine comparisons. Nest `with if_(...):` blocks for `and`, use "
            "`with else_():` for `not`, or have a task decide, and return a bool."
        )

    __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __invert__ = __and__


def ref(reference: str) -> Any:
    """Any of the references that YAML has, such as `bizdate`, `job.run_id` or `secrets/shop/token`."""
    placeholder = Placeholder(reference.strip("{} " + MARK), f"the reference {reference}")
    written[str(placeholder)] = placeholder
    return placeholder


def length(items: Any) -> int:
    """`len` for a result or a parameter."""
    from headrace._api.annotations import is_collection, parameter_type

    if not isinstance(items, Placeholder):
        return len(items)
    if parameter_type(items._kind) and not is_collection(items._kind):
        raise FlowError(
            f"`length` counts the items of a list or a dict, and {items._what} is neither. "
            "Have a task return its `len`."
        )
    counted: Any = Placeholder(f"len({items._path})", f"the length of {items._what}", int, items._node)
    return counted
