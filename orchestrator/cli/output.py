"""What commands print, and their exit codes."""

import inspect
from collections.abc import Callable, Iterable
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

import typer

from headrace._shared import exact_json
from jobs.spec.printable import printable
from jobs.spec.problems import Refused

Command = Callable[..., None]
FAILED, BAD_INPUT, SUCCEEDED_WITH_FAILURES = 1, 2, 3


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class Failure(Exception):
    """An error that ends a command. `body` is what --json prints."""

    def __init__(self, message: str, exit_code: int = FAILED, body: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.exit_code, self.body = exit_code, body or {"message": message}


def print_json(value: Any) -> None:
    print(exact_json.dumps(value, indent=2))


def print_table(headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(printable(str(cell))) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 10_000
    console.print(table)


def seconds(millis: int) -> str:
    return f"{millis / 1000:,.1f} s"


def say(text: str, *, err: bool = False) -> None:
    typer.echo(printable(text), err=err)


def note(text: str) -> None:
    """Prints a message to standard error, since standard output is kept for the result."""
    say(text, err=True)


def taking_output(command: Command) -> Command:
    """Gives a command that has --json the spelling of Databricks' CLI too."""
    signature = inspect.signature(command)
    if "as_json" not in signature.parameters:
        return command

    @wraps(command)
    def with_output(output: Format | None, as_json: bool, **options: Any) -> None:
        if as_json and output is Format.TEXT:
            raise typer.BadParameter("Give --json or --output text, not both.")
        command(as_json=as_json or output is Format.JSON, **options)

    option = typer.Option("--output", "-o", case_sensitive=False, help="`-o json` is the same as --json.")
    added = inspect.Parameter(
        "output", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[Format | None, option]
    )
    vars(with_output)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), added])
    with_output.__annotations__ = command.__annotations__ | {added.name: added.annotation}
    return with_output


def reporting_errors(command: Command) -> Command:
    @wraps(command)
    def reported(**options: Any) -> None:
        try:
            command(**options)
        except (Refused, Failure) as error:
            failure = error if isinstance(error, Failure) else Failure(str(error), BAD_INPUT)
            note(f"Error: {failure}")
            if options.get("as_json"):
                print_json(failure.body)
            raise typer.Exit(failure.exit_code) from None

    return reported
