"""Runs SQL statements in one transaction, for a SQL task or a notebook's cell."""

import re
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from importlib import import_module
from typing import Any

import sqlalchemy

from headrace._shared import exact_json
from headrace._shared.pasted_parameters import PASTED_IN_CELLS, PASTED_IN_TASKS
from headrace._shared.sql_tokens import Unclosed, without_comments

from .. import project_files
from ..channel import worker
from ..databricks.dbutils import dbutils
from ..failures import TaskError
from ..output import TABLE, TEXT, bundles, displays
from ..process import main_module
from ..sql import database_files, databases, mysql_scripts, results, return_values, schemas, statements
from ..sql.quoting_modes import refuse_other_quoting
from ..sql.results import ResultTable
from ..sql.sessions import Session, open_session
from ..sql.statements import Statement
from ..sql.transactions import in_transactions

_ROWS_LOGGED = 20
_WIDGET = re.compile(r"""(?is)CREATE\s+WIDGET\s+\w+\s+`?(\w+)`?\s+DEFAULT\s+(['"])(.*?)\2""")


def preload() -> None:
    """Has a warm parent do what SQLAlchemy would otherwise do on each task's first statement."""
    if sys.platform != "darwin":  # Apple's SQLite may crash in the fork of a process that has used it
        with databases.connect("sqlite://") as connection:
            results.execute(connection, statements.split("SELECT 1", "sqlite")[0], {}, keep_all=False)
    statements.split("SELECT 1", "postgresql")
    with suppress(ImportError):
        import_module("sqlalchemy.dialects.postgresql")
        sqlalchemy.create_engine("postgresql+psycopg://")


def run(request: dict[str, Any]) -> None:
    text = request["sql"] if request["file"] is None else project_files.read(request["file"])
    dbutils.widgets.passed = request["widgets"]
    session = _session_of(request)
    schemas.enter(session.connection, request["database"], request["schema"])
    if session.connection.dialect.driver == "psycopg":
        _keep_times_as_written(session.connection.connection.driver_connection)
    try:
        with closing(session.connection):
            table, result = _run_script(session, text, 1, PASTED_IN_TASKS, _print, keep_all=False)
    except TaskError as error:
        raise TaskError(f"{error} (statement at line {error.line})", error.code, error.trace) from None
    if table:
        worker.ask("set_table", table.columns, table.rows, table.total > len(table.rows))
        if not result and table.first_cell is not None:
            worker.report("set_result", table.first_cell)


def run_cell(text: str, line: int, request: dict[str, Any]) -> None:
    session = _session_of(request)
    keep_all = request["wants_rows"]
    table, _ = _run_script(session, text, line, PASTED_IN_CELLS, _display, keep_all=keep_all)
    if table:
        main_module.namespace()["_sqldf"] = table.records


def _as_text(table: ResultTable) -> str:
    return bundles.as_text(table.columns, table.rows[:_ROWS_LOGGED], table.total)


def _print(table: ResultTable) -> None:
    print(_as_text(table))


def _display(table: ResultTable) -> None:
    shown = {"columns": table.columns, "rows": table.rows, "total": table.total}
    displays.publish({TABLE: shown, TEXT: _as_text(table)})


def _session_of(request: dict[str, Any]) -> Session:
    return _session(request["connection"], request["root"], request["root_lasts"], *request["attempt"])


@cache
def _session(
    name: str | None, root: str, root_lasts: bool, task: str, attempt: int, is_first: bool
) -> Session:
    """All of a notebook's cells share one session, so that temporary tables last."""
    if not name:
        message = "SQL needs a connection: name one in the task, or give the flow a default_connection."
        raise TaskError(message, "InvalidRunConfiguration")
    try:
        url = databases.parse(dbutils.connections.url(name))
    except ValueError as error:
        raise TaskError(str(error), "ResourceNotFound") from None
    session = open_session(database_files.resolve(url, root, root_lasts), task, attempt)
    if not is_first:
        session.end_earlier_attempts()
    if session.connection.dialect.driver == "psycopg":
        driver: Any = session.connection.connection.driver_connection
        driver.add_notice_handler(lambda notice: print(f"{notice.severity}: {notice.message_primary}"))
        import_module("psycopg.types.json").set_json_loads(exact_json.loads, driver)
    return session


def _keep_times_as_written(driver: Any) -> None:
    """Python has no `infinity` and no 24:00, and would make 30 days of a month."""
    from psycopg.types.string import TextLoader

    for name in ("date", "time", "timetz", "timestamp", "timestamptz", "interval"):
        driver.adapters.register_loader(name, TextLoader)


def _split(connection: sqlalchemy.Connection, text: str, line: int) -> tuple[list[Statement], bool]:
    """Returns the statements, and whether they were read with MySQL's NO_BACKSLASH_ESCAPES."""
    try:
        ignores = mysql_scripts.ignores_backslashes(connection, text)
        return statements.split(text, connection.dialect.name, line, ignores_backslashes=ignores), ignores
    except Unclosed as error:
        raise _failure(error, error.line) from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        raise _failure(error, line) from None


def _refuse_references(all_statements: list[Statement]) -> None:
    """Only the worker knows what a reference is."""
    for statement in all_statements:
        if "{{" in statement.text:
            code = without_comments(statement.script, statement.tokens)
            try:
                worker.ask("check_sql", code, list(dbutils.widgets.getAll()))
            except ValueError as error:
                raise _failure(error, statement.line) from None


def _run_script(
    session: Session,
    text: str,
    line: int,
    pasted: re.Pattern[str],
    show: Callable[[ResultTable], None],
    *,
    keep_all: bool,
) -> tuple[ResultTable | None, bool]:
    """Returns the last result, and whether a statement has set the return value."""
    connection, last, has_result = session.connection, None, False
    all_statements, ignored_backslashes = _split(connection, text, line)
    _refuse_references(all_statements)
    may_change_mode = "sql_mode" in text.lower()
    try:
        with session.ended_on_stop():
            for statement in in_transactions(connection, all_statements):
                line = statement.line
                if _handled_here(connection, statement):
                    continue
                if may_change_mode:
                    mysql_scripts.refuse_changed_mode(connection, statement.text, ignored_backslashes)
                refuse_other_quoting(connection, statement)
                query, values = return_values.as_query(statement), dbutils.widgets.getAll()
                (query or statement).mark_pasted(pasted, values)
                table = results.execute(connection, query or statement, values, keep_all=keep_all)
                if query and table:
                    has_result = True
                    _set_result(table)
                elif table:
                    last = table
                    show(table)
    except (sqlalchemy.exc.SQLAlchemyError, TaskError, ValueError) as error:
        with suppress(sqlalchemy.exc.SQLAlchemyError):
            connection.rollback()
        raise _failure(database_files.explain(error, connection.engine.url), line) from None
    return last, has_result


def _failure(error: Exception, line: int) -> TaskError:
    reason = databases.reason(error)
    failure = TaskError(reason.partition("\n")[0], trace=reason if "\n" in reason else "")
    failure.line = line
    return failure


def _handled_here(connection: sqlalchemy.Connection, statement: Statement) -> bool:
    if widget := _WIDGET.match(statement.text):
        dbutils.widgets.text(widget[1], widget[3])
        return True
    opens = statement.begins_transaction and connection.dialect.name != "postgresql"
    return opens or bool(statement.ending) or statement.words[:2] == ["REMOVE", "WIDGET"]


def _set_result(table: ResultTable) -> None:
    if table.total and not table.rows:
        raise TaskError(f"The return value is over the limit of {results.ROW_BYTES >> 20} MiB.")
    if table.first_cell is not None:
        worker.report("set_result", table.first_cell)
