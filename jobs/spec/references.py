"""Parses `{{references}}`, and substitutes their values."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from dateutil.relativedelta import relativedelta

from headrace._shared.braces import BRACES, LENGTH, OLD_NAMES, namespace_of

_SEGMENT = r"`[^`]+`|\[[^\]]+\]|[\w-]+"
_PATH = rf"(?:{_SEGMENT})(?:\.(?:{_SEGMENT}))*"
_STEP = r"\s*([+-])\s*(\d{1,6})\.(second|minute|hour|day|week|month|year)s?"
_ARITHMETIC = re.compile(rf"\(\s*(?P<path>[a-z_.]+)(?P<steps>(?:{_STEP})+)\s*\)\.(?P<part>\w+)")
_FORMAT = re.compile(r"""(?P<time>.+?)\.format\(\s*(?P<quote>['"]?)(?P<format>.*?)(?P=quote)\s*\)""")


class Unresolvable(Exception):
    """A reference has no value. The message says why."""


@dataclass(frozen=True)
class Reference:
    """`path` is empty when the text starts like a reference, but cannot be read as one."""

    written: str
    path: tuple[str, ...]
    shift: relativedelta | None = None
    #: Whether it is inside `len(...)`, and so stands for the number of items in a list.
    counts: bool = False
    #: What is in `.format(...)` after a time. The path then ends in `iso_datetime`.
    time_format: str | None = None


Lookup = Callable[[Reference], str]


@lru_cache(maxsize=4096)
def _read(written: str) -> Reference | None:
    """Returns None for text in braces that is not a reference, such as a Jinja variable."""
    inner = written[2:-2].strip()
    if inner in OLD_NAMES:
        return Reference(written, OLD_NAMES[inner])
    if length := LENGTH.fullmatch(inner):
        counted = _read("{{" + length[1] + "}}")
        if counted and counted.counts:
            return Reference(written, ())
        return counted and replace(counted, written=written, counts=True)
    if not (namespace := namespace_of(inner)):
        return None
    if namespace == "secrets":
        return Reference(written, tuple(inner.split("/")))
    if formatted := _FORMAT.fullmatch(inner):
        time = _read("{{" + formatted["time"] + ".iso_datetime}}")
        return time and replace(time, written=written, time_format=formatted["format"])
    if sum_ := _ARITHMETIC.fullmatch(inner):
        shift = relativedelta()
        for sign, number, unit in re.findall(_STEP, sum_["steps"]):
            shift += relativedelta(**{f"{unit}s": int(sign + number)})  # type: ignore[arg-type]
        return Reference(written, (*sum_["path"].split("."), sum_["part"]), shift)
    if not re.fullmatch(_PATH, inner):
        return Reference(written, ())
    return Reference(written, tuple(part.strip("`[]") for part in re.findall(_SEGMENT, inner)))


def spelt(name: str) -> str:
    """A name as one segment of a reference."""
    return name if re.fullmatch(r"[\w-]*", name) else f"`{name}`"


def sole_reference(text: str) -> Reference | None:
    """The reference, if the text consists of just that."""
    return _read(text.strip()) if BRACES.fullmatch(text.strip()) else None


def foreign_braces(text: str) -> list[str]:
    """What is between double braces and is no reference, and so stays as it is written."""
    return [match[0] for match in BRACES.finditer(text) if not _read(match[0])]


def references_in(text: str) -> Iterator[tuple[int, Reference]]:
    """Each reference, with its position."""
    for match in BRACES.finditer(text):
        if reference := _read(match[0]):
            yield match.start(), reference


def substitute(text: str, lookup: Lookup) -> str:
    """Makes a single pass, so a value that itself looks like a reference stays as it is."""

    def value_of(match: re.Match[str]) -> str:
        reference = _read(match[0])
        try:
            return lookup(reference) if reference else match[0]
        except Unresolvable as error:
            raise Unresolvable(f"{match[0]} cannot be resolved: {error}") from None

    return BRACES.sub(value_of, text)
