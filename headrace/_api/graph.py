"""The graph that a flow's body builds as it is called."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from headrace._api.habits import TASK_SETTINGS, check_settings
from headrace._api.placeholders import FlowError, Placeholder, written
from headrace._shared.typed_values import replaced

#: In a For each, these settings are the loop's. All others are those of the task inside it.
_OF_THE_LOOP = ("depends_on", "run_if", "when", "finalizer", "disabled", "suspended")
#: An f-string leaves only the text of a reference, so edges are found in the text.
_READ = re.compile(r"\{\{\s*(?:len\(\s*)?tasks\.([\w-]+)\.")

building: ContextVar[Graph | None] = ContextVar("building", default=None)
#: An If/else, and the outcome that is followed.
Branch = tuple["Node", str]


class Node:
    def __init__(self, key: str, settings: dict[str, Any], line: int, branches: list[Branch]) -> None:
        self.key, self.settings, self.line, self.branches = key, settings, line, branches
        #: For each dependency, the outcome that it must have, if any.
        self.edges: dict[Node, str | None] = {}
        #: For a loop, the key of the task inside it.
        self.inner: str | None = None

    @property
    def needs_all_to_succeed(self) -> bool:
        return needs_all_to_succeed(self.settings)

    def as_data(self) -> dict[str, Any]:
        edges = [{"task_key": n.key, **({"outcome": o} if o else {})} for n, o in self.edges.items()]
        edges += self.settings.get("depends_on", ())
        return {"task_key": self.key, **self.settings, **({"depends_on": edges} if edges else {})}


def needs_all_to_succeed(settings: dict[str, Any]) -> bool:
    by_state = re.search("PREDECESSORS_STATE|COMPLETION_STATE", str(settings.get("when")), re.IGNORECASE)
    is_default = str(settings.get("run_if", "ALL_SUCCESS")).upper() == "ALL_SUCCESS"
    return is_default and not (by_state or settings.get("finalizer"))


class Graph:
    def __init__(self, file: str) -> None:
        #: The flow's file, to which the paths in its definition are relative.
        self.file = file
        #: The annotation of each of the flow's parameters.
        self.parameters: dict[str, Any] = {}
        self.nodes: list[Node] = []
        #: The `with` blocks that are open, outermost first.
        self.branches: list[Branch] = []
        #: The If/else that an `else_` would now belong to.
        self.just_closed: Node | None = None
        #: By id, each object of a library whose attributes the body has read, with the file and line.
        self.reached: dict[int, tuple[object, tuple[str, int]]] = {}
        #: Likewise each object that a library has made for the body.
        self.made: dict[int, tuple[object, tuple[str, int]]] = {}
        self._by_key: dict[str, Node | None] = {}
        self._uses: dict[str, int] = {}

    def add(
        self, name: str, settings: dict[str, Any], after: Iterable[object] = (), items: Any = None
    ) -> Node:
        """Adds a task, or with `items` a loop around it. A task that is called again is `name_2`."""
        check_settings(settings, TASK_SETTINGS)
        settings = as_definition(settings)
        key = self._new_key(settings.pop("task_key", None), name)
        loop_key, concurrency = settings.pop("loop_key", None), settings.pop("concurrency", 1)
        node = Node(key, settings, self._line(), list(self.branches))
        if items is not None:
            node.key, node.inner = self._new_key(loop_key, f"each_{key}"), key
            node.settings = {name: settings.pop(name) for name in _OF_THE_LOOP if name in settings}
            loop = {
                "inputs": _inputs(items),
                "concurrency": concurrency,
                "task": {"task_key": key, **settings},
            }
            node.settings["for_each_task"] = loop
        read = filter(None, map(self._by_key.get, _READ.findall(repr(node.settings))))
        self._connect(node, list(read), list(_nodes_in(after)))
        self._by_key[key] = self._by_key[node.key] = node
        self.nodes.append(node)
        self.just_closed = None
        return node

    def _new_key(self, chosen: str | None, name: str) -> str:
        if chosen in self._by_key:
            raise FlowError(f"The task_key '{chosen}' is used twice. Rename one.")
        key = chosen or name
        while key in self._by_key:
            self._uses[name] = self._uses.get(name, 1) + 1
            key = f"{name}_{self._uses[name]}"
        self._by_key[key] = None
        return key

    def _connect(self, node: Node, read: list[Node], after: list[Node]) -> None:
        if node.settings.get("finalizer"):
            if self.branches:
                raise FlowError("A finalizer runs whatever happens, so call it outside `with if_(...):`.")
            return
        # What the If/else has waited for needs no edge of its own.
        gates = [gate for gate, _ in self.branches if gate.needs_all_to_succeed]
        node.edges = {n: None for n in (*read, *after) if not any(n in gate.edges for gate in gates)}
        if not self.branches:
            return
        gate, outcome = branch = self.branches[-1]
        outside = [parent for parent in node.edges if branch not in parent.branches]
        if outside and not node.needs_all_to_succeed:
            raise FlowError(
                f"With its Run if, '{node.key}' could run after '{outside[0].key}' although its branch is "
                f"not taken. Have the branch wait for that task, as in `if_(..., after=[{outside[0].key}])`."
            )
        if len(outside) == len(node.edges):
            node.edges[gate] = outcome

    def _line(self) -> int:
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_filename != self.file:
            frame = frame.f_back
        return frame.f_lineno


def current(what: str) -> Graph:
    if graph := building.get():
        return graph
    raise FlowError(f"{what} works only in the body of a flow.")


def _nodes_in(results: Iterable[object]) -> Iterator[Node]:
    for result in results:
        if isinstance(result, list | tuple):
            yield from _nodes_in(result)
        elif isinstance(result, Placeholder) and result._node:
            yield result._node
        else:
            raise FlowError("`after` takes what calling a task gave, as in `second.after(first())()`.")


def _inputs(items: Any) -> Any:
    if not isinstance(items, Placeholder):
        items = [items] if isinstance(items, str) else list(items)
        if _READ.search(repr(data := as_definition(items))) or "{{job.parameters" in repr(data):
            raise FlowError("A loop's list cannot hold results or parameters. Have a task return the list.")
        replaced(data, _refuse_references)
    return as_definition(items)


def _refuse_references(typed: dict[str, Any]) -> None:
    """In an item they are filled in as text, whatever the annotation of their field."""
    if not isinstance(typed["value"], str) and any(each in repr(typed) for each in written):
        raise FlowError("An object in a loop's list cannot hold a reference. Have a task return the list.")


def as_definition(value: Any) -> Any:
    from headrace._api import writing  # `import headrace` does not pay for it.

    return writing.as_definition(value)
