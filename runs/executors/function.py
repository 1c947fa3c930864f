"""A Python function."""

from collections.abc import Iterator
from typing import Any

from jobs.spec.job import Job
from jobs.spec.references import sole_reference
from jobs.spec.task_types.function import FunctionTask
from jobs.spec.templating import templated_texts
from jobs.spec.text import json_or_text
from runs.engine.outcome import Outcome
from runs.executors.context import AttemptContext
from runs.executors.for_each import source_of_objects
from runs.executors.registry import register


def execute(attempt: AttemptContext, body: FunctionTask) -> Outcome:
    return attempt.run(
        "function",
        parent=("function",),
        file=body.file,
        module=body.module,
        flow_folder=body.flow_folder,
        function=body.function,
        given=body.arguments,
        sources=list(_sources(attempt.job, attempt.task.task_key, body)),
        fields=body.fields,
        sets_result=attempt.job.has_when,
        arguments=[],
        **attempt.widgets({}),
    )


def _sources(job: Job, key: str, body: FunctionTask) -> Iterator[list[Any]]:
    """For each argument, or part of one, that is just a reference: its path, and where its value is.

    They are found in the task as it is written, so a value that looks like a reference stays a value.
    """
    for (_, *path), text in templated_texts(job.by_key[key]):
        if not (reference := sole_reference(text)):
            continue
        annotation = body.annotations.get(".".join(reference.path))
        match reference.path:
            case ("input",) if body.reads_itself(reference):
                yield [path[1:], "input", _maker_of_items(job, key), annotation]
            case (_, source, _, name) if body.reads_itself(reference):
                giver, is_optional = job.by_key[source].body, body.may_lack(tuple(path))
                maker = job.loop_of.get(source, source) if giver.passes_objects else None
                is_field = isinstance(giver, FunctionTask) and name in giver.fields
                yield [path[1:], "value", source, name, is_optional, maker, is_field]
            case (*_, column) if body.picks_from(reference):
                yield [path[1:], "cell", column]
            case ("tasks", _, "output", "rows" | "first_row") if not reference.counts:
                yield [path[1:], "text", "json", None]
            case ("job", "parameters", name) if not reference.counts:
                declared = next(each.type for each in job.parameters if each.name == name)
                yield [path[1:], "text", declared, annotation]
            case _:
                yield [path[1:], "text", "integer" if reference.counts else "string", None]


def _maker_of_items(job: Job, key: str) -> str | None:
    """The function that gave the items, or the loop itself if the definition lists them."""
    loop = job.by_key[job.loop_of[key]].loop
    assert loop
    if source := source_of_objects(job, loop):
        return job.loop_of.get(source[0], source[0])
    return job.loop_of[key] if isinstance(json_or_text(loop.inputs), list) else None


register(FunctionTask, execute)
