"""Runs a flow, a script or a notebook on the real engine, and asks What if."""

import inspect
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict, Unpack

from headrace._api import Flow, FlowError
from headrace._api.packing import packed
from headrace._api.parameters import as_text, check_arrives, kinds_of_parameters
from headrace.testing._engine import ask, new_folder
from headrace.testing._results import FlowResult, TaskResult
from headrace.testing._runtime import Store

Place = str | os.PathLike[str]
Keys = str | Iterable[str]
_NOTHING: Any = object()
_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Stub:
    """Stands in for a task, which then executes nothing."""

    #: A function's result, or another task's return value.
    returns: Any = _NOTHING
    values: Mapping[str, Any] = field(default_factory=dict)
    #: A SQL task's result.
    rows: Sequence[Mapping[str, object]] | None = None
    #: The task fails with this message, and is not retried.
    fails: str | None = None


class Surroundings(TypedDict, total=False):
    #: By "scope/key".
    secrets: Mapping[str, str]
    #: SQLAlchemy URLs, by name.
    connections: Mapping[str, str]
    #: The folder that stands for /Volumes. By default it is a new one.
    volumes: Place
    #: In seconds. A run that has not ended by then is canceled, and raises TimeoutError.
    timeout: float


def run_flow(
    flow: "Flow[...] | Place",
    job: str | None = None,
    *,
    params: Mapping[str, object] = {},
    stubs: Mapping[str, Stub] = {},
    only: Keys = (),
    target: str | None = None,
    variables: Mapping[str, str] = {},
    **surroundings: Unpack[Surroundings],
) -> FlowResult:
    """Runs a `@flow`, a file or a bundle's folder, as `headrace run` does. `job` picks one of several."""
    source = _source(flow, job, target, variables)
    for name, kind in kinds_of_parameters(flow.function).items() if isinstance(flow, Flow) else ():
        if not isinstance(value := params.get(name, ""), str):
            check_arrives(name, value, kind)
    return _run("run_flow", params, stubs, surroundings, source=source, only=_listed(only))


def run_script(
    path: Place,
    arguments: Sequence[str] = (),
    *,
    widgets: Mapping[str, object] = {},
    values: Mapping[str, Mapping[str, Any]] = {},
    **surroundings: Unpack[Surroundings],
) -> TaskResult:
    """Runs a Python file as a task. `values` are those of upstream tasks, by task and name."""
    body = {"python_file": os.path.abspath(path), "parameters": list(arguments)}
    return _run_alone({"spark_python_task": body}, widgets, values, surroundings)


def run_notebook(
    path: Place,
    *,
    widgets: Mapping[str, object] = {},
    values: Mapping[str, Mapping[str, Any]] = {},
    **surroundings: Unpack[Surroundings],
) -> TaskResult:
    """Runs a notebook as a task. `values` are those of upstream tasks, by task and name."""
    body = {"notebook_path": os.path.abspath(path)}
    return _run_alone({"notebook_task": body}, widgets, values, surroundings)


def what_if(
    flow: "Flow[...] | Place",
    job: str | None = None,
    *,
    fail: Keys = (),
    cancel: Keys = (),
    skip: Keys = (),
    branches: Mapping[str, bool] = {},
    returns: Mapping[str, object] = {},
    empty_streams: Keys = (),
    target: str | None = None,
    variables: Mapping[str, str] = {},
) -> FlowResult:
    """How a run would end, as `headrace what-if` says. Nothing is executed."""
    scenario = {"fail": _listed(fail), "cancel": _listed(cancel), "skip": _listed(skip)}
    scenario["empty_stream"] = _listed(empty_streams)
    for name, pairs in (("branch", branches), ("returns", returns)):
        scenario[name] = [f"{key}={as_text(value)}" for key, value in pairs.items()]
    return FlowResult(ask("what_if", source=_source(flow, job, target, variables), scenario=scenario))


def _source(
    flow: "Flow[...] | Place", job: str | None, target: str | None, variables: Mapping[str, str]
) -> dict[str, Any]:
    if isinstance(flow, Flow):
        job, flow = flow.function.__name__, inspect.getfile(inspect.unwrap(flow.function))
    return {"path": os.path.abspath(flow), "job": job, "target": target, "variables": dict(variables)}


def _listed(keys: Keys) -> list[str]:
    return [keys] if isinstance(keys, str) else list(keys)


def _run_alone(
    task: dict[str, Any],
    widgets: Mapping[str, object],
    values: Mapping[str, Mapping[str, Any]],
    surroundings: Surroundings,
) -> TaskResult:
    stubs = {key: Stub(values=each) for key, each in values.items()}
    return _run("run_task", widgets, stubs, surroundings, task=task)["task_under_test"]


def _run(
    question: str,
    params: Mapping[str, object],
    stubs: Mapping[str, Stub],
    surroundings: Surroundings,
    **what: Any,
) -> FlowResult:
    if unknown := surroundings.keys() - Surroundings.__annotations__.keys():
        raise TypeError(f"There is no argument '{min(unknown)}'.")
    store, volumes = Store(), Path(surroundings.get("volumes") or new_folder()).resolve()
    trial = {
        "parameters": {name: as_text(value) for name, value in params.items()},
        "stubs": {key: _as_data(key, stub, store) for key, stub in stubs.items()},
        "secrets": dict(surroundings.get("secrets", {})),
        "connections": dict(surroundings.get("connections", {})),
        "timeout": (timeout := surroundings.get("timeout", _TIMEOUT_SECONDS)),
        "volumes": str(volumes),
        "store": str(store.folder),
    }
    answer = ask(question, trial=trial, **what)
    if "under_way" in answer:
        raise TimeoutError(
            f"The run has not ended after {timeout:g} s, and waits for: {', '.join(answer['under_way'])}. "
            "Stub those, or give a longer `timeout`."
        )
    return FlowResult(answer, store.decode, volumes)


def _as_data(key: str, stub: Stub, store: Store) -> dict[str, Any]:
    if not isinstance(stub, Stub):
        raise FlowError(f"The stub of '{key}' must be a Stub, such as Stub(returns=...) or Stub(values=...).")
    data: dict[str, Any] = {"values": store.encode(dict(stub.values)), "fails": stub.fails}
    if stub.rows is not None:
        data["rows"] = [
            {name: None if cell is None else as_text(cell) for name, cell in row.items()} for row in stub.rows
        ]
    if stub.returns is not _NOTHING:
        data["returns"] = store.encode(packed(stub.returns))
    return data
