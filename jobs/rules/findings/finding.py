"""A finding, its fix, and the result of a search for findings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from jobs.rules.simulation import Scenario
from jobs.spec.job import Job
from jobs.spec.problems import Problem

CUT_SHORT = "The search for findings was cut short, so there may be others."


class FindingKind(StrEnum):
    NEVER_RUNS = "never-runs"
    MASKED_FAILURE = "masked-failure"
    UNSET_VALUE = "unset-value"
    INDIRECT_FAILURE = "indirect-failure"
    OVERRIDDEN_PARAMETER = "overridden-parameter"
    CIRCLE = "circle"


@dataclass(frozen=True)
class Fix:
    #: The text of the button that applies the fix.
    label: str
    #: New values for fields of the finding's task. None removes the field.
    fields: Mapping[str, Any] = field(default_factory=dict)
    new_task: Mapping[str, Any] | None = None

    def applied(self, job: Job, key: str) -> dict[str, Any]:
        definition = job.as_data()
        tasks = [
            {name: value for name, value in (task | dict(self.fields)).items() if value is not None}
            if task["task_key"] == key
            else task
            for task in definition["tasks"]
        ]
        return definition | {"tasks": [*tasks, dict(self.new_task)] if self.new_task else tasks}


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    #: A node of the graph, so never the task inside a loop.
    task: str
    message: str
    example: Scenario
    fix: Fix | None = None
    #: The other task concerned, where one task can have several findings of a kind.
    about: str = ""

    @property
    def id(self) -> str:
        """An id that is safe in a URL, and stays the same through edits that do not remove the finding."""
        return ".".join(filter(None, (self.kind, self.task, self.about)))


@dataclass(frozen=True)
class Findings:
    items: tuple[Finding, ...] = ()
    cut_short: bool = False

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(self.items + other.items, self.cut_short or other.cut_short)

    def problems(self, job: Job) -> list[Problem]:
        """In the form of the findings of validation, with a last one if the search was cut short."""
        paths = {task.task_key: path for path, task in job.walk()}
        problems = [Problem(item.message, paths[item.task], item.task) for item in self.items]
        return [*problems, Problem(CUT_SHORT)] if self.cut_short else problems
