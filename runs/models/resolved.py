"""How `Attempt.resolved` is stored: masked, with null in place of each long text.

Its `apart` lists those texts, each as its path and its pieces. A piece is text, or the digest of a LargeValue
in a list. So a long value that many attempts are given is stored once, whatever each has around it.
"""

from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

from headrace._shared.typed_values import TAG, in_brief
from jobs.secrets.vault import Sealed, Vault
from jobs.spec.problems import Path
from jobs.spec.text import json_or_text
from runs.models.large_values import LARGE_BYTES, LargeValues, large_value, set_apart

Piece = str | list[str]


def pack(settings: dict[str, Any], inserted: Collection[str], vault: Vault, large: LargeValues) -> Sealed:
    """`inserted` has the long texts that references stood for. Long pieces are added to `large`."""
    known = sorted((vault.seal(text)["shown"] for text in inserted), key=len, reverse=True)
    long: list[tuple[Path, str]] = []
    shown = _without_long_texts(vault.seal(settings)["shown"], (), long)
    apart = [
        [path, [[set_apart({"shown": t}, large)] if is_long(t) else t for t in _split(text, known) if t]]
        for path, text in long
    ]
    return {"shown": shown, "apart": apart} if apart else {"shown": shown}


def unpack(run_id: int, stored: Sealed | None) -> dict[str, Any]:
    settings: dict[str, Any] = deepcopy(stored["shown"]) if stored else {}
    for (*parents, last), pieces in (stored or {}).get("apart", ()):
        reduce(getitem, parents, settings)[last] = "".join(_text(run_id, piece) for piece in pieces)
    return settings


def flattened(settings: dict[str, Any]) -> dict[str, Any]:
    """With each entry of a mapping as a setting of its own."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= (
            {f"{name}.{key}": each for key, each in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    return flat


def each_in_brief(named: Mapping[str, Any]) -> dict[str, Any]:
    """For a person to read. A reference may have left JSON as text, as in a loop's inputs."""
    return {
        name: in_brief(json_or_text(value) if isinstance(value, str) and TAG in value else value)
        for name, value in named.items()
    }


def is_long(value: Any) -> bool:
    return isinstance(value, str) and len(value) > LARGE_BYTES


def _without_long_texts(value: Any, path: Path, long: list[tuple[Path, str]]) -> Any:
    """They are added to `long`."""
    if isinstance(value, dict):
        return {name: _without_long_texts(each, (*path, name), long) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_long_texts(each, (*path, index), long) for index, each in enumerate(value)]
    if not is_long(value):
        return value
    long.append((path, value))
    return None


def _split(text: str, known: list[str]) -> Iterator[str]:
    separator = next((each for each in known if is_long(each) and each in text), None)
    if separator is None:
        yield text
        return
    for index, between in enumerate(text.split(separator)):
        if index:
            yield separator
        yield from _split(between, known)


def _text(run_id: int, piece: Piece) -> str:
    return piece if isinstance(piece, str) else large_value(run_id, piece[0])["shown"]
