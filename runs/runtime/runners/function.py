"""Imports a file, and calls one of its functions."""

from __future__ import annotations

import os
import sys

from headrace._api import FlowError
from headrace._api.annotations import converted
from headrace._api.classes import annotation_from
from headrace._api.invoking import Text, invoke, unfit
from headrace._api.packing import Arrival, restored
from headrace._api.parameters import from_text
from headrace._shared import exact_json, typed_values
from headrace._shared.modules import import_file
from headrace._shared.value_names import RETURN_VALUE, advice_to_rerun

from .. import project_files
from ..channel import worker
from ..databricks.dbutils import dbutils
from ..failures import TaskError
from ..process import main_module, shutdown
from ..values import decode, fetch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..channel import LaunchRequest


def run(request: LaunchRequest) -> None:
    path, name = project_files.find(request["file"]), request["function"]
    main_module.enter(request, None)
    if "warm" in request:
        main_module.choose_parent(request, [project_files.read(path)])
    module = import_file(path, request["module"] or os.path.basename(path).removesuffix(".py"))
    if request["flow_folder"]:
        sys.path.append(os.path.normpath(os.path.join(os.path.dirname(path), request["flow_folder"])))
    shutdown.scripts.append(module.__name__)
    if not callable(function := getattr(module, name, None)):
        raise TaskError(f"{request['file']} has no function '{name}'.", "ResourceNotFound")
    _show_info_records()
    try:
        values = invoke(function, _arguments(request), request["fields"])
    except FlowError as error:
        raise TaskError(str(error)) from None
    for key, value in values.items():
        try:
            dbutils.jobs.taskValues.set(key, value)
        except (TypeError, ValueError) as error:
            raise TaskError(f"What '{name}' returned cannot be kept. {error}") from None
    if request["sets_result"] and isinstance(
        result := _unwrapped(values.get(RETURN_VALUE)), (str, int, float)
    ):
        worker.report("set_result", result if isinstance(result, str) else exact_json.dumps(result))


def _unwrapped(result: Any) -> Any:
    """A `when` reads an enum or a path as its value."""
    return result["value"] if typed_values.is_typed(result) else result


def _show_info_records() -> None:
    """Unless the file has set logging up. It adds no handler, so `basicConfig` still works in a function."""
    if (logging := sys.modules.get("logging")) and not logging.root.handlers:
        if logging.root.level == logging.WARNING:
            logging.root.setLevel(logging.INFO)
        logging.lastResort.setLevel(logging.NOTSET)


def _arguments(request: LaunchRequest) -> dict[str, Any]:
    for (*above, last), source, *details in request["sources"]:
        holder = request["given"]
        for step in above:
            holder = holder[step]
        try:
            holder[last] = Arrival(_SOURCES[source](holder[last], *details))
        except ValueError as error:
            raise unfit(above[0] if above else last, error) from None
        is_untyped = source == "cell" or (source == "text" and details == ["string", None])
        if is_untyped and not above and holder[last].value is not None:
            holder[last] = Text(holder[last].value)
    return request["given"]


def _text(text: str, type_name: str, annotation: list[Any] | None) -> Any:
    return from_text(text, type_name, annotation_from(annotation) if annotation else object)


def _cell(first_row: str, column: str) -> str | None:
    if column not in (cells := exact_json.loads(first_row)):
        raise TaskError(f"It takes the column '{column}', and the query's are {', '.join(cells)}.")
    return cells[column]


def _item(_reference: str, maker: str | None, annotation: list[Any] | None) -> Any:
    item = _decoded(worker.ask("get_input"), maker)
    return converted(item, annotation_from(annotation)) if annotation else item


def _value(
    _reference: str, task_key: str, name: str, is_optional: bool, maker: str | None, is_field: bool
) -> Any:
    is_set, data = fetch(task_key, name)
    if is_field and not is_set and fetch(task_key, RETURN_VALUE)[0]:
        raise TaskError(f"The result of '{task_key}' was kept without '{name}'. {advice_to_rerun(task_key)}")
    if not (is_set or is_optional):
        raise TaskError(
            f"It takes '{name}' of '{task_key}', which that task has not set in this run. If it may not run "
            "or may fail, give this task a Run if, and annotate the argument with `| None`."
        )
    return _decoded(data, maker) if is_set else None


def _decoded(data: Any, maker: str | None) -> Any:
    """`maker` is the task to rerun for new objects. Without one the data may be from outside, so it may not
    name a class to import.
    """
    if not maker:
        return decode(data)
    try:
        return restored(decode(data, keeps_objects=True))
    except FlowError as error:
        raise TaskError(f"{error} {advice_to_rerun(maker)}") from None


_SOURCES: dict[str, Callable[..., Any]] = {"text": _text, "cell": _cell, "input": _item, "value": _value}
