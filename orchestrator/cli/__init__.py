"""The `headrace` command. Modules here import what is slow inside their commands, so that --help is quick."""

import atexit
import gc
from typing import Annotated

import typer

from orchestrator.cli import (
    accounts,
    approvals,
    backfills,
    comparing,
    credentials,
    deadlines,
    debugging,
    destinations,
    downloads,
    flows,
    listings,
    maintenance,
    pauses,
    people,
    projects,
    repairs,
    runs,
    serve,
    starting,
    webhooks,
)
from orchestrator.cli.output import Command, reporting_errors, taking_output


def _group(purpose: str, *commands: Command, **renamed: Command) -> typer.Typer:
    group = typer.Typer(
        help=purpose,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, command in ({command.__name__: command for command in commands} | renamed).items():
        group.command(name.replace("_", "-"))(taking_output(reporting_errors(command)))
    return group


app = _group(
    "Headrace runs graphs of tasks. Start with `headrace up`.",
    serve.up,
    accounts.login_link,
    projects.validate,
    projects.deploy,
    starting.run,
    listings.flows,
    listings.runs,
    listings.status,
    deadlines.late,
    comparing.compare,
    runs.logs,
    debugging.debug,
    downloads.download,
    runs.cancel,
    repairs.repair,
    repairs.mark,
    repairs.retry_now,
    approvals.approvals,
    approvals.approve,
    approvals.reject,
    flows.what_if,
    flows.try_run,
    flows.test_run,
    flows.dry_run,
    backfills.backfill,
    backfills.show_backfill,
    backfills.pause_backfill,
    backfills.resume_backfill,
    backfills.cancel_backfill,
    flows.pause,
    flows.resume,
    flows.export,
    flows.delete,
    projects.schema,
    flows.table_updated,
    serve.web,
    serve.worker,
    serve.scheduler,
    serve.migrate,
    maintenance.backup,
    maintenance.restore,
    maintenance.health,
)
app.add_typer(_group("People and service accounts.", **people.USERS), name="user")
app.add_typer(_group("Groups of accounts.", **people.GROUPS), name="group")
app.add_typer(_group("API tokens.", **accounts.TOKENS), name="token")
app.add_typer(_group("Secrets that tasks read.", **credentials.SECRETS), name="secrets")
app.add_typer(_group("Databases that SQL tasks use.", **credentials.CONNECTIONS), name="connections")
app.add_typer(_group("Where notifications go.", **destinations.COMMANDS), name="destinations")
app.add_typer(_group("The secret URL that starts a flow.", **webhooks.COMMANDS), name="webhook")
app.add_typer(_group("Pause all new work, or a queue or a worker.", **pauses.COMMANDS), name="maintenance")
app.add_typer(
    _group(
        "The same as in Databricks' CLI.",
        projects.validate,
        projects.deploy,
        projects.schema,
        run=starting.bundle_run,
    ),
    name="bundle",
)
app.add_typer(_group("The same as in Databricks' CLI.", starting.run_now), name="jobs")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"Headrace {version('headrace')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    atexit.register(gc.freeze)  # else the interpreter's last collection walks all that was imported
    app(prog_name="headrace")
