"""Enforces NOT NULL, as Delta does. Spark forgets it for Parquet, so a property of the table keeps it."""

import json
from collections.abc import Iterator
from typing import Any

from .spark_text import literal, quoted

PROPERTY = "headrace.notNull"
#: Each is a column's name, and then those of the fields that lead into its structs.
Columns = list[list[str]]


def declared(result: Any) -> Columns:
    """By the CREATE TABLE that gave this DataFrame."""
    plan = result._jdf.queryExecution().logical()
    if plan.nodeName().endswith("ParameterizedQuery"):
        plan = plan.child()
    return in_schema(plan.tableSchema()) if plan.nodeName() == "CreateTable" else []


def in_schema(schema: Any) -> Columns:
    """It is a StructType, of Python or of Java."""
    return list(_required(json.loads(schema.json())))


def keep(session: Any, table: str, columns: Columns) -> None:
    if columns:
        value = literal(json.dumps(columns))
        session._jsparkSession.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('{PROPERTY}' = {value})")


def require(rows: Any, columns: Columns, table: str) -> None:
    """`rows` is a DataFrame in Java. Parquet counts its nulls, so few rows are read."""
    _require_present(list(rows.columns()), columns, table)
    if columns and not rows.where(" OR ".join(map(_is_null, columns))).isEmpty():
        raise _violation(next(each for each in columns if not rows.where(_is_null(each)).isEmpty()), table)


def guarded(frame: Any, columns: Columns, table: str) -> Any:
    """A stream that fails at a null. Spark could move a filter to before the step that drops the row."""
    from pyspark.sql.functions import col, expr, raise_error, when

    _require_present(frame.columns, columns, table)
    for column in columns:
        name = next(each for each in frame.columns if each.lower() == column[0].lower())
        failure = raise_error(str(_violation(column, table)))
        frame = frame.withColumn(name, when(expr(_is_null(column)), failure).otherwise(col(quoted(name))))
    return frame


def _required(struct: dict[str, Any], *above: str) -> Iterator[list[str]]:
    for field in struct["fields"]:
        if not field["nullable"]:
            yield [*above, field["name"]]
        if isinstance(field["type"], dict) and field["type"]["type"] == "struct":
            yield from _required(field["type"], *above, field["name"])


def _require_present(names: list[str], columns: Columns, table: str) -> None:
    for column in columns:
        if column[0].lower() not in map(str.lower, names):
            raise _violation(column, table)


def _is_null(column: list[str]) -> str:
    return f"{quoted(*column)} IS NULL"


def _violation(column: list[str], table: str) -> ValueError:
    return ValueError(
        f"[DELTA_NOT_NULL_CONSTRAINT_VIOLATED] The column {'.'.join(column)} of {table} is NOT NULL, and a "
        "row has no value for it. Fill it in, or leave such rows out."
    )
