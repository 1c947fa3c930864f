"""The arguments and options that commands share, and reading their values."""

import re
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, prompt

from headrace._shared import exact_json
from jobs.spec.problems import Refused, nearest

ProjectPath = Annotated[Path, Argument(help="A YAML, JSON, Python or SQL file, or a bundle's folder.")]
Flow = Annotated[str, Argument(help="A flow's id, name or key.")]
RunId = Annotated[int, Argument(min=0, help="A run's id.")]
TaskKey = Annotated[str | None, Argument(help="The key of one of its tasks.")]
Iteration = Annotated[int | None, Option(min=1, help="Which iteration of a loop. The first is 1.")]
Target = Annotated[str | None, Option("--target", "-t", help="The bundle's target.")]
Variables = Annotated[list[str] | None, Option("--var", metavar="NAME=VALUE", help="A bundle variable.")]
Connection = Annotated[str | None, Option(help="For a Snowflake script: the connection that its tasks use.")]
Dialect = Annotated[str | None, Option(help="For a Snowflake script: translate its SQL to this dialect.")]
Params = Annotated[list[str] | None, Option("--params", metavar="NAME=VALUE", help="A job parameter.")]
Wait = Annotated[bool, Option(help="Show progress until the run ends. Ctrl-C then cancels it.")]
Preview = Annotated[bool, Option("--preview", help="Show what would happen, and change nothing.")]
Force = Annotated[
    bool, Option("--force", help="Use the files on disk, whichever branch or tag they ask for.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON value, and nothing else.")]

_NEXT_PAIR = re.compile(r",(?=[\w.-]+=)")
_QUOTED_PAIR = r'"[^"=,]+=(?:[^"]|"")*"'
#: Other quotes, as in JSON, make all of a text's quotes part of its values.
_CSV = re.compile(rf'(?:{_QUOTED_PAIR}|[^",]*)(?:,(?:{_QUOTED_PAIR}|[^",]*))*')


def pairs(option: str, texts: Iterable[str] | None, declared: Collection[str] = ()) -> dict[str, str]:
    """As in Databricks, one text may hold `a=1,"b=2,3"`. If names are `declared`, only they end a value."""
    found: dict[str, str] = {}
    for text in texts or ():
        name = ""
        for piece in _pieces(text):
            is_quoted = re.fullmatch(_QUOTED_PAIR, piece)
            own, equals, value = (piece[1:-1].replace('""', '"') if is_quoted else piece).partition("=")
            if not (own and equals) or '"' in own:
                raise Refused(f"{option} takes NAME=VALUE, not '{text[:200]}'.")
            if declared and own not in declared and (meant := nearest(own, declared, 0.8)):
                raise Refused(f"The job has no parameter '{own}'. Did you mean '{meant}'?")
            if name and declared and own not in declared:
                found[name] += f",{piece}"
            else:
                found[name := own] = value
    return found


def _pieces(text: str) -> list[str]:
    """Each pair of the text as it is written."""
    if '"' not in text or not _CSV.fullmatch(text):
        return _NEXT_PAIR.split(text)
    pieces: list[str] = []
    for part in filter(None, re.split(rf"(?:^|,)({_QUOTED_PAIR})", text)):
        pieces += [part] if part.startswith('"') else _NEXT_PAIR.split(part.removeprefix(","))
    return pieces


def refuse_unused(when: str, given: Mapping[str, object]) -> None:
    """Refuses the first of these options that has a value, since the command could only ignore it."""
    for option in filter(given.get, given):
        raise Refused(f"{option} has no effect {when}.")


def json_object(text: str | Path, what: str) -> dict[str, Any]:
    """Parses a JSON object from a text, or from the file at a path."""
    try:
        data = exact_json.loads(text.read_bytes() if isinstance(text, Path) else text)
    except OSError as error:
        raise Refused(f"{text} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise Refused(f"{what} is not JSON: {error}.") from None
    if not isinstance(data, dict):
        raise Refused(f'{what} must be a JSON object, such as {{"name": "value"}}.')
    return data


def listed_keys(texts: Iterable[str] | None) -> list[str]:
    return [key.strip() for text in texts or () for key in text.split(",")]


def hidden(what: str) -> str:
    """Reads a secret from a prompt or standard input. An argument would show in `ps` and the history."""
    if sys.stdin.isatty():
        return prompt(what, hide_input=True, err=True)
    try:
        # The line break that `echo` adds is no part of it.
        return sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError:
        raise Refused("Standard input is not UTF-8 text. Encode a binary value as base64.") from None
