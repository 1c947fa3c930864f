"""`%sql` cells in a task that has pyspark and no connection."""

import re
from collections.abc import Container

from headrace._shared.pasted_parameters import PASTED_IN_CELLS

from ..channel import worker
from ..databricks.dbutils import dbutils
from ..databricks.spark_text import blanked, strings, without_comments
from ..databricks.task_globals import sql
from ..failures import TaskError
from ..output.displays import display
from ..process import main_module


def run_cell(text: str) -> None:
    """As in Databricks, the last statement's result is shown, and is `_sqldf`."""
    widgets = dbutils.widgets.getAll()
    if "{{" in text:
        _refuse_references(text, list(widgets))
    result = None
    for found in re.finditer(r"[^;]+", blanked(text)):
        if found[0].strip():
            statement = _with_markers(text[found.start() : found.end()], widgets)
            names = re.findall(r"(?<!:):(\w+)", blanked(statement))
            result = sql(statement, {name: widgets[name] for name in names if name in widgets} or None)
    if result is not None and result.columns:
        main_module.namespace()["_sqldf"] = result
        display(result)


def _refuse_references(text: str, widgets: list[str]) -> None:
    try:
        worker.ask("check_sql", without_comments(text), widgets)
    except ValueError as error:
        raise TaskError(str(error)) from None


def _with_markers(statement: str, widgets: Container[str]) -> str:
    """Makes `:name` of `'${name}'`, which Spark would take for an empty string."""
    for string in reversed(strings(statement)):
        before, after = statement[: string.start()], statement[string.end() :]
        # Beside another quote, it is a part of a longer string.
        is_whole = string[0][0] not in (before[-1:], after[:1])
        pasted = PASTED_IN_CELLS.fullmatch(string[0][1:-1])
        if is_whole and pasted and (name := _widget(pasted, widgets)):
            statement = f"{before} :{name} {after}"
    for pasted in PASTED_IN_CELLS.finditer(without_comments(statement)):
        if name := _widget(pasted, widgets):
            raise TaskError(
                f"{pasted[0]} is not pasted into SQL. Write :{name}, outside any quotes, "
                f"or IDENTIFIER(:{name}) for a name."
            )
    return statement


def _widget(pasted: re.Match[str], widgets: Container[str]) -> str | None:
    """`${name}` is left to Spark if the notebook has set a variable of that name."""
    from pyspark.sql import SparkSession

    name, session = pasted[pasted.lastindex or 0], SparkSession.getActiveSession()
    is_sparks = pasted[0].startswith("${") and session and session.conf.get(name, None) is not None
    return name if name in widgets and not is_sparks else None
