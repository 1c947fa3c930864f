"""Rewrites MERGE, UPDATE and DELETE, which Parquet lacks, as a query for all of the table's new rows."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .spark_structs import reordered
from .spark_text import FLAGS, NAME, PART, blanked, outermost, parts, quoted, split, without_comments

#: Each column's name and its type in Java.
Columns = dict[str, Any]
#: SQL for the values of columns, by their names.
Values = dict[str, str]
#: Gives the type in Java of a query's only column.
TypeOf = Callable[[str], Any]

_ALIAS = rf"(?:\s+(?:AS\s+)?(?P<alias>{PART}))??"
_WHERE = r"(?:\s+WHERE\b(?P<where>.+))?"
_DELETE = rf"DELETE\s+FROM\s+(?P<name>{NAME}){_ALIAS}{_WHERE}"
_UPDATE = rf"UPDATE\s+(?P<name>{NAME}){_ALIAS}\s+(?P<action>SET\b.+?){_WHERE}"
_MERGE = (
    rf"(?P<with>WITH\b.+?)?MERGE\s+INTO\s+(?P<name>{NAME}){_ALIAS}\s+USING\b\s*(?P<source>{NAME}|\(\s*\))"
    rf"\s*(?:AS\s+)?(?P<source_alias>\b\w+|`[^`]+`)??\s*\bON\b(?P<on>.+)"
)
_CLAUSE = (
    r"(?P<not>NOT\s+)?MATCHED(?:\s+BY\s+(?P<by>SOURCE|TARGET))?(?:\s+AND\b(?P<condition>.+))?"
    r"\s*\bTHEN\s+(?P<action>DELETE|UPDATE\s+SET\b.+|INSERT\b.+)"
)
_INSERT = r"INSERT\s*(?P<columns>\(\s*\))\s*VALUES\s*(?P<values>\(\s*\))"
_TWICE = "MERGE found several rows of the source for one row of the table. Remove the duplicates first."


def new_rows(statement: str, columns: Columns, type_of: TypeOf) -> str:
    sql = without_comments(statement).strip().rstrip("; \n")
    if "?" in blanked(sql):
        raise NotImplementedError("Without Delta, this statement takes :name parameters, and not `?`.")
    found = _parsed(sql, _DELETE, _UPDATE, _MERGE)
    alias = found["alias"] or quoted(parts(found["name"])[-1])
    old = {name: f"{alias}.{quoted(name)}" for name in columns}
    if "source" in found:
        return _merged(found, alias, old, columns, type_of)
    table, changed = f"{found['name']} AS {alias}", "NULL"
    if "action" in found:
        assigned = _assigned(found["action"], alias, columns)
        changed = _row(old | _fitted(assigned, columns, f"FROM {table}", type_of), columns)
    row = f"CASE WHEN ({found['where'] or 'true'}) THEN {changed} ELSE {_row(old, columns)} END"
    return f"SELECT _new.* FROM (SELECT {row} AS _new FROM {table}) WHERE _new IS NOT NULL"


def copied(statement: str) -> str | None:
    """A query for the source of a MERGE that takes all its columns, with `SET *` or `INSERT *`."""
    found = _parsed(without_comments(statement).strip().rstrip("; \n"), _DELETE, _UPDATE, _MERGE)
    takes_all = "source" in found and re.search(r"\b(SET|INSERT)\s*\*", outermost(found["on"]), FLAGS)
    return f"{found['with']} SELECT * FROM {found['source']}" if takes_all else None


def _merged(merge: dict[str, str], alias: str, old: Values, columns: Columns, type_of: TypeOf) -> str:
    source = merge["source_alias"] or ("_source" if "(" in merge["source"] else parts(merge["source"])[-1])
    on, *texts = split(merge["on"], r"\bWHEN\s+(?=(?:NOT\s+)?MATCHED\b)")
    clauses = [_parsed(text, _CLAUSE) for text in texts]
    joined = f"""FROM (SELECT *, monotonically_increasing_id() AS _row FROM {merge["name"]}) AS {alias}
        FULL JOIN (SELECT *, true AS _found FROM {merge["source"]}) AS {source} ON {on}"""
    fit = partial(
        _fitted, columns=columns, rows=joined, type_of=lambda query: type_of(f"{merge['with']} {query}")
    )
    cases = " ".join(_cases(clauses, alias, source, old, columns, fit))
    on_match = [(each["condition"], each["action"].upper()) for each in clauses if not each["not"]]
    # As in Delta, several matches are harmless only if it cannot matter which of them counts.
    repeated = "false" if on_match in ([], [("", "DELETE")]) else f"raise_error('{_TWICE}')"
    return f"""{merge["with"]} SELECT _new.* FROM (
        SELECT CASE {cases} WHEN _row IS NOT NULL THEN {_row(old, columns)} END AS _new, _row,
            row_number() OVER (PARTITION BY _row ORDER BY _row) AS _match
        {joined}
    ) WHERE CASE WHEN _row IS NOT NULL AND _match > 1 THEN {repeated} ELSE _new IS NOT NULL END"""


def _cases(
    clauses: list[dict[str, str]],
    alias: str,
    source: str,
    old: Values,
    columns: Columns,
    fit: Callable[[Values], Values],
) -> Iterator[str]:
    given = {name: f"{source}.{quoted(name)}" for name in columns}
    for clause in clauses:
        action = clause["action"]
        if not clause["not"]:
            applies = "_row IS NOT NULL AND _found"
        else:
            applies = "_found IS NULL" if clause["by"].upper() == "SOURCE" else "_row IS NULL"
        if (applies == "_row IS NULL") != action.upper().startswith("INSERT"):
            raise ValueError(f"This clause of MERGE cannot {action}.")
        if action.upper() == "DELETE":
            row = "NULL"
        elif re.fullmatch(r"(UPDATE\s+SET|INSERT)\s*\*", action, FLAGS):
            row = _row(fit(given), columns)
        elif action.upper().startswith("UPDATE"):
            row = _row(old | fit(_assigned(action, alias, columns)), columns)
        else:
            row = _row(fit(_inserted(action, alias, given, columns)), columns)
        yield f"WHEN {applies} AND ({clause['condition'] or 'true'}) THEN {row}"


def _assigned(action: str, alias: str, columns: Columns) -> dict[str, str]:
    assignments = split(re.split(r"\bSET\b", action, maxsplit=1, flags=FLAGS)[1], ",")
    pairs = [_parsed(each, rf"(?P<column>{NAME})\s*=(?P<value>.+)") for each in assignments]
    return {_column(pair["column"], alias, columns): pair["value"] for pair in pairs}


def _inserted(action: str, alias: str, given: dict[str, str], columns: Columns) -> dict[str, str]:
    insert = _parsed(action, _INSERT)
    names, values = (split(insert[part][1:-1], ",") for part in ("columns", "values"))
    if len(names) != len(values):
        raise ValueError(f"MERGE inserts {len(values)} values into {len(names)} columns.")
    # A bare column is the source's here, though the table has one of that name.
    bare = {name.lower(): value for name, value in given.items()}
    return dict.fromkeys(columns, "NULL") | {
        _column(name, alias, columns): bare.get(value.strip("`").lower(), value)
        for name, value in zip(names, values, strict=True)
    }


def _column(name: str, alias: str, columns: Columns) -> str:
    for column in columns:
        if parts(name) in ([column.lower()], [*parts(alias), column.lower()]):
            return column
    raise ValueError(f"{name} is not one of the table's columns, which are {', '.join(columns)}.")


def _fitted(values: Values, columns: Columns, rows: str, type_of: TypeOf) -> Values:
    """With their structs' fields in the table's order. `rows` is the FROM clause that they are read from."""

    def fit(value: str, wanted: Any) -> str:
        if "STRUCT<" not in wanted.sql():
            return value
        given = type_of(f"SELECT ({value}) {rows}")
        return reordered(value, json.loads(given.json()), json.loads(wanted.json()))

    return {name: fit(value, columns[name]) for name, value in values.items()}


def _row(values: dict[str, str], columns: Columns) -> str:
    fields = (f"CAST(({values[name]}) AS {kind.sql()}) AS {quoted(name)}" for name, kind in columns.items())
    return f"struct({', '.join(fields)})"


def _parsed(sql: str, *patterns: str) -> dict[str, str]:
    for pattern in patterns:
        if match := re.fullmatch(pattern, outermost(sql), FLAGS):
            return {name: sql[slice(*match.span(name))].strip() for name in match.groupdict()}
    raise NotImplementedError(f"Without Delta, this form of MERGE, UPDATE or DELETE does not work: {sql}")
