"""In a flow that is written in Python, a reference may not turn a value into text that means another.

What annotations tell is refused when the file is read. This refuses the rest, once the value is there.
"""

from typing import Any

from headrace._shared.typed_values import TAG, is_stored, stored_in
from jobs.spec.references import Reference, Unresolvable
from jobs.spec.tasks import Task
from jobs.spec.templating import task_references


def require_text(taker: Task, reference: Reference, value: Any) -> None:
    """A reference writes None as `null`, and only describes a table or bytes. Raises Unresolvable."""
    if reference.counts:
        if is_stored(value):
            raise Unresolvable(f"it is of the type {value[TAG]}. Have a task return its `len`.")
    elif (fault := _fault_in(value)) and not _gets_the_value_itself(taker, reference):
        raise Unresolvable(f"'{taker.task_key}' takes it as text, and {fault}")


def _fault_in(value: Any) -> str | None:
    if value is None:
        return 'it is None, NaN or NULL. Have the task that gives it return "" in its place.'
    for _, part in stored_in(value):
        return (
            f"it has a value of the type {part[TAG]}. Have a task write that to a file, and return its path."
        )
    return None


def _gets_the_value_itself(taker: Task, reference: Reference) -> bool:
    """A loop only hands its items on, and each is checked where it is used."""
    is_an_argument = any(each == reference for _, each in task_references(taker))
    return bool(taker.loop) or (is_an_argument and taker.body.reads_itself(reference))
