"""A function's arguments as a definition has them, so that each arrives as plain Python would pass it."""

import re
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from headrace._api.annotations import may_be_none, members, without_none
from headrace._api.classes import annotation_as_data
from headrace._api.packing import packed, tagged
from headrace._api.placeholders import FlowError, Placeholder, Result, Settled, written
from headrace._api.unknowns import REFERENCE
from headrace._api.writing import as_definition, is_typed_reference, refuse_typed_references
from headrace._shared import scalars

_PARAMETER = "job.parameters."
#: A parameter's type says all that one of these annotations does.
_TOLD_BY_TYPE = (bool, int, float, date, datetime, Decimal, Path)


class Arguments:
    """Writes those of one call."""

    def __init__(self, function: str) -> None:
        self._function = function
        #: The flow's annotations of the references in them. See `FunctionTask.annotations`.
        self.annotations: dict[str, Any] = {}

    def write(self, value: Any) -> Any:
        return packed(value, self._leaf)

    def write_items(self, items: Any) -> Any:
        """The inputs of a loop around the function."""
        if not isinstance(items, Placeholder):
            listed = [self.write(item) for item in ([items] if isinstance(items, str) else items)]
            refuse_typed_references(listed, "A key in a loop's list")  # The list is filled in as one text.
            return listed
        kinds = [each for each in get_args(without_none(items._kind)) if each is not ...]
        if items._path.startswith(_PARAMETER) and len(kinds) == 1:
            self.annotations["input"] = annotation_as_data(kinds[0])
        return items

    def _leaf(self, value: Any) -> Any:
        if isinstance(value, Placeholder):
            return self._reference(value)
        if isinstance(value, str):
            return self._text(value)
        return scalars.encode(value) or as_definition(value)

    def _reference(self, value: Placeholder) -> str:
        if isinstance(value, Result) and members(value._kind) == [NoneType]:
            raise FlowError(
                f"An argument would be {value._what}, which returns None. "
                f"To wait for that task, write `{self._function}.after(...)(...)`."
            )
        cls = without_none(value._kind)
        says_more = may_be_none(value._kind) if cls is str else cls not in _TOLD_BY_TYPE
        if value._path.startswith(_PARAMETER) and says_more and value._kind is not Any:
            self.annotations[value._path] = annotation_as_data(value._kind)
        return Settled(value)

    def _text(self, text: str) -> Any:
        """The task's process joins text that holds a value, since a reference writes None as `null`.

        It also joins braces that were typed, which are kept apart until then so that nothing fills them in.
        """
        pieces = [written.get(each, each) for each in re.split(f"({REFERENCE.pattern})", text) if each]
        if all(_is_text(each) for each in pieces):
            return Settled(text)
        parts = [part for each in pieces for part in self._parts(each)]
        shown = REFERENCE.sub(lambda found: " ".join(_kept_apart(found[0])), text)
        return tagged(str, Settled(shown), parts=parts)

    def _parts(self, piece: Placeholder | str) -> list[str]:
        return [self._reference(piece)] if isinstance(piece, Placeholder) else _kept_apart(piece)


def _kept_apart(text: str) -> list[str]:
    return [text[:1], text[1:]] if is_typed_reference(text) else [text]


def _is_text(piece: Placeholder | str) -> bool:
    if isinstance(piece, str):
        return not is_typed_reference(piece)
    return piece._kind in (str, Any) and not re.match(r"tasks\.[\w-]+\.values\.|input$", piece._path)
