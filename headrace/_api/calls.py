"""Turns a call in a flow's body into a task's settings."""

import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from headrace._api.annotations import annotations_of, may_be_none, without_none
from headrace._api.arguments import Arguments
from headrace._api.decorators import Flow, Task
from headrace._api.graph import Graph, building, needs_all_to_succeed
from headrace._api.habits import CONTEXT
from headrace._api.parameters import as_text, check_arrives, check_result_arrives, kinds_of_parameters
from headrace._api.placeholders import FlowError, Placeholder, Result, marked
from headrace._api.steps import Step
from headrace._api.writing import as_definition, refuse_typed_references
from headrace._shared.modules import import_root, module_name
from headrace._shared.value_names import RETURN_VALUE

ITEM = Placeholder("input", "a loop's item")


def add_function(
    graph: Graph, task: Task[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], items: Any = None
) -> Any:
    function, settings = task.function, task.task_settings
    body, kinds = _location(function, graph.file), annotations_of(function)
    writer = Arguments(function.__name__)
    if arguments := _bound(function, args, kwargs):
        body["arguments"] = {name: writer.write(value) for name, value in arguments.items()}
    items = None if items is None else writer.write_items(items)
    if writer.annotations:
        body["annotations"] = writer.annotations
    _refuse_unfilled_context(function, arguments)
    if not needs_all_to_succeed(settings):
        results = [
            name for name, value in arguments.items() if isinstance(value, Placeholder) and value._node
        ]
        if optional := [name for name in results if may_be_none(kinds.get(name, Any))]:
            body["optional"] = optional
    settings = {**description_of(function), **settings, "function_task": body}
    node = graph.add(function.__name__, settings, task.waits_for, items)
    key, returned = node.inner or node.key, kinds.get("return", Any)
    kind = list[returned] if node.inner else returned  # type: ignore[valid-type]
    return Result(f"tasks.{key}.values.{RETURN_VALUE}", f"the result of '{key}'", kind, node)


def add_run_job(flow: Flow[...], args: tuple[Any, ...], kwargs: dict[str, Any], items: Any = None) -> Step:
    name = flow.function.__name__
    if not (graph := building.get()):
        file = os.path.basename(file_of(flow.function))
        raise FlowError(f"A flow is called only by another flow. To run it: headrace run {file} {name}")
    arguments, kinds = _bound(flow.function, args, kwargs), kinds_of_parameters(flow.function)
    if not isinstance(items, Placeholder | str | None):
        items = list(items)
    refuse_typed_references(as_definition([arguments, items]), f"An argument of the flow '{name}'")
    for parameter, value in arguments.items():
        _check_given(parameter, value, items, kinds.get(parameter, Any))
    given = {name: as_text(value) for name, value in arguments.items()}
    for shared in sorted(graph.parameters.keys() & inspect.signature(flow.function).parameters.keys()):
        if given.get(shared) != marked(f"job.parameters.{shared}"):
            raise FlowError(
                f"Both flows have a parameter '{shared}', and a run passes its own value down. "
                f"Write `{name}({shared}={shared})`, or rename one."
            )
    # A flow of another file may be deployed apart from this one, and is then found by its name.
    job = name if file_of(flow.function) == graph.file else flow.settings.get("name", name)
    body = {"job": job, **({"job_parameters": given} if given else {})}
    return Step(graph.add(name, {**flow.task_settings, "run_job_task": body}, flow.waits_for, items))


def _check_given(name: str, value: Any, items: Any, kind: Any) -> None:
    if value is not ITEM:
        check_arrives(name, value, kind)
    elif isinstance(items, Placeholder):
        check_result_arrives(name, items, next(iter(get_args(without_none(items._kind))), Any), kind)
    elif isinstance(items, list):
        for item in items:
            if item is None:
                raise FlowError(f"A loop cannot give None to the parameter '{name}'. Give it \"\".")
            check_arrives(name, item, kind)


def description_of(function: Callable[..., Any]) -> dict[str, str]:
    return {"description": inspect.cleandoc(function.__doc__)} if function.__doc__ else {}


def file_of(function: Callable[..., Any]) -> str:
    return getattr(sys.modules.get(function.__module__), "__file__", None) or ""


def _bound(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(function)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        raise FlowError(f"The call of '{function.__name__}' does not fit it: {error}.") from None
    rest = [name for name, each in signature.parameters.items() if each.kind is each.VAR_POSITIONAL]
    return {name: list(value) if name in rest else value for name, value in given.items()}


def _refuse_unfilled_context(function: Callable[..., Any], arguments: dict[str, Any]) -> None:
    """Airflow fills in an argument such as `ds=None`. `params` and `ts` are too common to mean that."""
    for name, argument in inspect.signature(function).parameters.items():
        if argument.default is None and name in CONTEXT.keys() - {"params", "ts", *arguments}:
            raise FlowError(
                f"Unlike Airflow, nothing fills in the argument '{name}' of '{function.__name__}'. "
                f"Pass it {CONTEXT[name]}, or None."
            )


def _location(function: Callable[..., Any], flow_file: str) -> dict[str, Any]:
    """How a task's process finds the function again."""
    name, module, file = function.__name__, function.__module__, file_of(function)
    found = getattr(sys.modules.get(module), name, None)
    if (found.function if isinstance(found, Task) else found) is not function or not file.endswith(".py"):
        raise FlowError(
            f"A task's process could not import '{name}'. Define it at the top level of a file, under a "
            "name of its own, with @task above any other decorator."
        )
    if "-packages" in file:
        raise FlowError(f"'{name}' is in an installed package. Call it from a task of your own.")
    location = {"file": Path(os.path.relpath(file, os.path.dirname(flow_file))).as_posix(), "function": name}
    if (flow_root := import_root(flow_file, module_name(flow_file))) != import_root(file, module):
        location["flow_folder"] = Path(os.path.relpath(flow_root, os.path.dirname(file))).as_posix()
    return location if module == Path(file).stem else location | {"module": module}
