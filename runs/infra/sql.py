"""Plain SQL, executed as cheaply as each database allows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

Params = Sequence[Any]
#: Each of our sessions shares the advisory lock with this key, which tells it from other programs' sessions.
SESSION_MARK = 0x48656164
_CURSORS_KEPT = 64
_NO_SEQUENTIAL_SCANS = "SELECT set_config('enable_seqscan', 'off', true)"
#: The server then drops a statement whose client has given up on it. On Windows it cannot.
_END_IF_ABANDONED = (
    "DO $$ BEGIN SET client_connection_check_interval = 1000; "
    "EXCEPTION WHEN invalid_parameter_value THEN NULL; END $$"
)


@receiver(connection_created)
def _configure_session(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """These are statements because connection poolers refuse settings among the start-up parameters."""
    if connection.vendor == "postgresql":
        idle_ms = int(longest_idle_seconds() * 1000)
        with connection.wrap_database_errors:
            # Compiling a query takes far longer than any of ours runs.
            connection.connection.execute(
                f"SET idle_in_transaction_session_timeout = {idle_ms}; SET jit = off; {_END_IF_ABANDONED}; "
                f"SELECT pg_advisory_lock_shared({SESSION_MARK}, 0)"
            )


def longest_idle_seconds() -> float:
    """A frozen process must not hold a run's lock for longer than its lease."""
    return float(max(settings.LEASE_SECONDS, 5))


def marks(values: Sequence[object]) -> str:
    return ", ".join(["%s"] * len(values))


@dataclass
class Query:
    """With `by_index`, PostgreSQL avoids sequential scans in this statement and the rest of its transaction.

    These statements are prepared, so a plan that was made while a table was tiny is kept as it grows.
    """

    sql: str
    params: Params = ()
    by_index: bool = False
    #: The answer, once it has been `read`.
    rows: list[tuple[Any, ...]] = field(init=False)


def query(sql: str, params: Params = (), *, by_index: bool = False) -> list[tuple[Any, ...]]:
    read(only := Query(sql, params, by_index))
    return only.rows


def read(*queries: Query) -> None:
    """Executes them in order, in one round trip. No two may have the same text."""
    database = transaction.get_connection()
    if database.vendor == "sqlite":
        for each in queries:
            each.rows = _in_sqlite(database, each.sql, [each.params])
        return
    by_index = any(each.by_index for each in queries)
    if len(queries) == 1 and not by_index:
        queries[0].rows = _send(database, queries[0].sql, [queries[0].params]).fetchall()
        return
    with together():
        if by_index:
            _send(database, _NO_SEQUENTIAL_SCANS, [()])
        cursors = [_send(database, each.sql, [each.params]) for each in queries]
    for each, cursor in zip(queries, cursors, strict=True):
        each.rows = cursor.fetchall()


def execute(sql: str, each: Sequence[Params]) -> None:
    """Once for each set of parameters."""
    if each:
        database = transaction.get_connection()
        (_in_sqlite if database.vendor == "sqlite" else _send)(database, sql, each)


@contextmanager
def together(*, commit: bool = False) -> Iterator[None]:
    """Sends the statements inside to PostgreSQL without waiting for each one's answer.

    If they are the first of a transaction, its BEGIN goes with them. `commit` says that they are the last of
    their atomic block, and if that is the outermost, the COMMIT goes with them too.
    """
    database = transaction.get_connection()
    if database.vendor != "postgresql" or (driver := _driver(database)).pgconn.pipeline_status:
        yield
        return
    with database.wrap_database_errors:
        if begins := database.in_atomic_block and driver.info.transaction_status.name == "IDLE":
            driver.autocommit = True  # or psycopg would send a BEGIN of its own, and wait for the answer
        with driver.pipeline():
            if begins:
                driver.cursor_for("BEGIN").execute("BEGIN")
            yield
            if commit and len(database.atomic_blocks) == 1 and not database.needs_rollback:
                driver.cursor_for("COMMIT").execute("COMMIT")


def _in_sqlite(database: BaseDatabaseWrapper, sql: str, each: Sequence[Params]) -> list[tuple[Any, ...]]:
    """Django's cursor costs more than SQLite takes for most statements, so it is used only if watched."""
    if database.queries_logged:
        return _executed(database.cursor(), sql, each).fetchall()
    if database.connection is None:
        database.ensure_connection()
    database.validate_no_broken_transaction()
    with database.wrap_database_errors:
        cursor = database.connection.cursor()
        if database.execute_wrappers:
            cursor = database.make_cursor(cursor)
        return _executed(cursor, sql % (("?",) * len(each[0])), each).fetchall()


def _send(database: BaseDatabaseWrapper, sql: str, each: Sequence[Params]) -> Any:
    """Sends it to PostgreSQL, and returns the cursor."""
    if database.queries_logged:
        return _executed(database.cursor(), sql, each)
    driver = _driver(database)
    with database.wrap_database_errors:
        cursor = database.make_cursor(driver.cursor_for(sql))
    return _executed(cursor, sql, each)


def _executed(cursor: Any, sql: str, each: Sequence[Params]) -> Any:
    if len(each) == 1:
        cursor.execute(sql, each[0])
    else:
        cursor.executemany(sql, each)
    return cursor


def _driver(database: BaseDatabaseWrapper) -> Any:
    """The psycopg connection."""
    database.close_if_health_check_failed()
    database.ensure_connection()
    if not hasattr(database.connection, "cursor_for"):
        _prepare_statements_on(database.connection)
    return database.connection


def _prepare_statements_on(driver: Any) -> None:
    """Django's cursors send whole texts, and planning each anew is half of the server's work for a task.

    A cursor that repeats one statement also keeps what it has learnt of the columns.
    """
    from psycopg import Cursor  # imported late, to save start-up time on SQLite

    driver.prepare_threshold = 1
    driver.cursor_for = lru_cache(_CURSORS_KEPT)(lambda sql: Cursor(driver))
