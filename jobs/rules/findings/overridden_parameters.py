"""A value that a task gives to another flow, and that its own flow's parameter replaces."""

from collections.abc import Iterator

from jobs.rules.findings.finding import Finding, FindingKind
from jobs.rules.findings.samples import Samples
from jobs.spec.parameters import Parameter
from jobs.spec.references import sole_reference
from jobs.spec.task_types.run_job import RunJobTask
from jobs.spec.words import listed


def overridden_parameters(samples: Samples) -> Iterator[Finding]:
    for task in samples.job.tasks:
        caller = task.loop.task if task.loop else task
        if not isinstance(caller.body, RunJobTask):
            continue
        given = caller.body.job_parameters
        names = [each.name for each in samples.job.parameters if _differs(each, given.get(each.name))]
        if names and (example := samples.example(samples.runs[task.task_key])):
            message = (
                f"{caller.task_key} sets {listed(names)} for {caller.body.target}, but that has no effect: "
                "a parameter of this flow overrides an entry of the same name. Rename one of the two."
            )
            yield Finding(FindingKind.OVERRIDDEN_PARAMETER, task.task_key, message, example)


def _differs(parameter: Parameter, text: str | None) -> bool:
    """An entry that only hands the parameter on gives the value that the called flow gets anyway."""
    if text is None:
        return False
    reference = sole_reference(text)
    return not reference or reference.counts or reference.path != ("job", "parameters", parameter.name)
