"""Tasks of the other types: shell, SQL, and any that YAML has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from headrace._api.graph import Node, current
from headrace._api.placeholders import Placeholder

if TYPE_CHECKING:
    from typing import Unpack

    from headrace._api.settings import StepSettings, TaskSettings


class Step(Placeholder):
    """A task that is no function. `step["name"]` is its task value of that name."""

    def __init__(self, node: Node) -> None:
        self._key = node.inner or node.key
        super().__init__(f"tasks.{self._key}.result_state", f"the state of '{self._key}'", str, node)

    def _field(self, name: object) -> Placeholder:
        return self._part(f"values.`{name}`" if "." in str(name) else f"values.{name}")

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The last result of a SQL task. Its cells are text, or None for NULL."""
        return self._part("output.rows", list[dict[str, str]])

    def first_row(self, column: str) -> Any:
        """One cell of a SQL task's last result."""
        return self._part(f"output.first_row.`{column}`")

    def _part(self, path: str, kind: object = Any) -> Any:
        return Placeholder(f"tasks.{self._key}.{path}", f"a value of '{self._key}'", kind, self._node)


def step(
    task_key: str,
    /,
    *,
    after: Iterable[object] = (),
    for_each: Iterable[object] | None = None,
    **settings: Unpack[StepSettings],
) -> Step:
    """A task of any type, with YAML's settings. With `for_each`, its item is `ref("input")`."""
    from headrace._api.step_inputs import check_inputs  # `import headrace` does not pay for it.

    graph = current("A shell, SQL or other step")
    items = list(for_each) if isinstance(for_each, Iterator) else for_each
    node = graph.add(task_key, dict(settings), after, items)
    check_inputs(graph, node, items)
    return Step(node)


def shell(
    task_key: str,
    command: str,
    /,
    *,
    env: Mapping[str, object] | None = None,
    after: Iterable[object] = (),
    for_each: Iterable[object] | None = None,
    **settings: Unpack[TaskSettings],
) -> Step:
    """A bash command. Results and parameters reach it through `env`."""
    body = _given(command=command, env=env)
    return step(task_key, after=after, for_each=for_each, shell_task=body, **settings)


def sql(
    task_key: str,
    statements: str,
    /,
    *,
    connection: str | None = None,
    parameters: Mapping[str, object] | None = None,
    after: Iterable[object] = (),
    for_each: Iterable[object] | None = None,
    **settings: Unpack[TaskSettings],
) -> Step:
    """SQL on a connection. Results reach it through `parameters`, as `:name`."""
    body = _given(sql=statements, connection=connection, parameters=parameters)
    return step(task_key, after=after, for_each=for_each, sql_task=body, **settings)


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
