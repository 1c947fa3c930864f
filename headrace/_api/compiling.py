"""Calls a flow's body with placeholders, and gives the definition that YAML would."""

import inspect
import os
from typing import Annotated, Any, get_args, get_origin

from headrace._api.annotations import choices_of, may_be_none, parameter_type
from headrace._api.calls import description_of, file_of
from headrace._api.decorators import Flow
from headrace._api.graph import Graph, as_definition, building
from headrace._api.habits import FLOW_SETTINGS, check_settings
from headrace._api.handovers import check_reached
from headrace._api.parameters import as_text, check_arrives, kinds_of_parameters
from headrace._api.placeholders import FlowError, Placeholder, unforgiving, written
from headrace._api.writing import refuse_typed_references, unmarked


def compiled(flow: Flow[...]) -> dict[str, Any]:
    """The flow's key, its definition, the lines of the flow and of each task, and the references used."""
    function = flow.function
    graph, line = Graph(file_of(function)), inspect.unwrap(function).__code__.co_firstlineno
    try:
        check_settings(flow.settings, FLOW_SETTINGS)
        parameters, arguments = _parameters(flow)
        settings = as_definition({"name": function.__name__, **description_of(function), **flow.settings})
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise FlowError(
                "A flow's body only connects tasks, so it is a plain function. Tasks may be async."
            )
        if own := settings.keys() & {"tasks", "parameters"}:
            raise FlowError(f"A flow's {min(own)} come from its function, and are no setting.")
    except FlowError as error:
        raise FlowError(str(error), (graph.file, line)) from None
    graph.parameters = kinds_of_parameters(function)
    token = building.set(graph)
    try:
        with unforgiving():
            function(*arguments.args, **arguments.kwargs)
        check_reached(graph)
    finally:
        building.reset(token)
    if isinstance(settings.get("schedule"), str):
        settings["schedule"] = {"quartz_cron_expression": settings["schedule"]}
    settings |= {"written_in": os.path.basename(graph.file)} | (
        {"parameters": parameters} if parameters else {}
    )
    settings["tasks"] = [node.as_data() for node in graph.nodes]
    return {
        "key": function.__name__,
        "settings": unmarked(settings),
        "line": line,
        "task_lines": [node.line for node in graph.nodes],
        "references": unmarked(sorted(written)),
    }


def _parameters(flow: Flow[...]) -> tuple[list[dict[str, Any]], inspect.BoundArguments]:
    signature, kinds = inspect.signature(flow.function), kinds_of_parameters(flow.function)
    declared, arguments = [], signature.bind_partial()
    for name, argument in signature.parameters.items():
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            raise FlowError(f"Each of a flow's parameters has a name, so it cannot take {argument}.")
        if argument.default is not argument.empty:
            refuse_typed_references(as_text(argument.default), f"The parameter '{name}'")
            check_arrives(name, argument.default, kinds[name])
        declared.append(_declared(name, kind := kinds[name], argument.default))
        arguments.arguments[name] = Placeholder(f"job.parameters.{name}", f"the parameter '{name}'", kind)
    return declared, arguments


def _declared(name: str, kind: Any, default: Any) -> dict[str, Any]:
    is_absent = default is inspect.Parameter.empty
    noted = [each for each in (kind, *get_args(kind)[:1]) if get_origin(each) is Annotated]
    notes = get_args(noted[0])[1:] if noted and (noted[0] is kind or default is None) else ()
    fields = {
        "name": name,
        "default": "" if is_absent else as_text(default),
        "type": None if (type_name := parameter_type(kind)) == "string" else type_name,
        "choices": [as_text(choice) for choice in choices_of(kind)],
        "description": next((note for note in notes if isinstance(note, str)), None),
        "required": is_absent and not may_be_none(kind),
    }
    return {field: value for field, value in fields.items() if value}
