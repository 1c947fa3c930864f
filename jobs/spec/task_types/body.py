"""Everything that the rest of the code may ask of a task type. The defaults suit one that runs code."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, ClassVar, Self

from jobs.spec.base import Part
from jobs.spec.inline_code import values_set_in
from jobs.spec.references import Reference


class Body(Part):
    """The settings of one task type."""

    #: The task's field that holds these settings, such as `shell_task`.
    type_name: ClassVar[str]
    label: ClassVar[str]
    #: The name of a Tabler icon.
    icon: ClassVar[str]
    #: Types are listed in this order, and control types after the others.
    position: ClassVar[int] = 100
    #: The settings of a task that has just been added in the editor. Each value is text.
    blank: ClassVar[dict[str, Any]] = {}

    #: Fields that take `{{references}}`.
    templated: ClassVar[tuple[str, ...]] = ()
    #: The templated field of named parameters, each of which a job parameter of its name overrides.
    parameters_field: ClassVar[str | None] = None
    #: The templated fields that hold a URL, and those that hold JSON text. Values are escaped to suit.
    url_fields: ClassVar[tuple[str, ...]] = ()
    json_fields: ClassVar[tuple[str, ...]] = ()
    #: The templated fields that hold command lines. A value stays within one word.
    command_fields: ClassVar[tuple[str, ...]] = ()
    #: Fields that hold code, each with advice on how to pass a value to it. Code is never templated.
    code_fields: ClassVar[dict[str, str]] = {}
    #: The field that holds inline Python, which is searched for the task values that it sets and reads.
    python_field: ClassVar[str | None] = None
    #: The way through the settings to the field that names a file of the project.
    path_field: ClassVar[tuple[str, ...]] = ()
    #: The field that names a folder of the project.
    folder_field: ClassVar[str | None] = None

    #: Whether a worker executes it. If not, it is a control task.
    has_process: ClassVar[bool] = True
    #: Whether workers start processes for it although it is a control task, as they do for a Wait's polls.
    uses_a_worker: ClassVar[bool] = False
    #: Whether its process runs the project's code, and so has the project's packages and folder.
    runs_project_code: ClassVar[bool] = True
    #: The outcomes that the edges from it must choose between, if it is a branch.
    outcomes: ClassVar[tuple[str, ...]] = ()
    can_be_retried: ClassVar[bool] = True
    can_be_in_loop: ClassVar[bool] = True
    #: Whether it can be Waiting.
    waits: ClassVar[bool] = False
    #: Whether it starts and waits only while its run is admitted. If not, its wait frees the run's place.
    needs_admission: ClassVar[bool] = True
    #: The timeout of a task that sets none. 0 means no limit.
    default_timeout_seconds: ClassVar[int] = 0
    sets_values: ClassVar[bool] = True
    #: Whether it takes and gives Python's objects, such as dataclasses, as they are.
    passes_objects: ClassVar[bool] = False
    #: What What if calls its success and its failure.
    ending_words: ClassVar[tuple[str, str]] = ("Succeeds", "Fails")
    #: Whether `{{tasks.<key>.output}}` can refer to its rows.
    returns_rows: ClassVar[bool] = False
    #: Whether its references may name job parameters that the flow does not declare.
    takes_undeclared_parameters: ClassVar[bool] = False
    #: Whether it names something that only the database knows, such as a connection or another flow.
    names_stored_objects: ClassVar[bool] = False
    #: Whether its file is SQL, into which its `parameters` are bound.
    file_is_sql: ClassVar[bool] = False
    file_is_notebook: ClassVar[bool] = False
    #: If its process builds on its earlier attempts, how a repair's preview says so.
    work_kept: ClassVar[str] = ""
    #: Whether it reports dbt's models and tests, which its panel and its output in the API then show.
    has_dbt_nodes: ClassVar[bool] = False

    @property
    def path(self) -> str | None:
        value: Any = self if self.path_field else None
        for name in self.path_field:
            value = value and getattr(value, name)
        return value

    @property
    def summary(self) -> str:
        """One line for the task's node."""
        return PurePosixPath(self.path).name if self.path else self.label

    @property
    def default_time_limit(self) -> int:
        return self.default_timeout_seconds

    @property
    def awaited(self) -> str:
        """What it waits for, to follow those words in a sentence."""
        return ""

    @property
    def is_blank(self) -> bool:
        """Whether the task was added in the editor and has not been set up yet."""
        settings = self.as_data()
        return bool(self.blank) and all(
            str(settings.get(name)).strip() == value for name, value in self.blank.items()
        )

    @property
    def unsupported(self) -> str | None:
        """The name of the Databricks service that these settings need, if any."""
        return None

    @property
    def python_code(self) -> str:
        return (self.python_field and getattr(self, self.python_field)) or ""

    @property
    def function_name(self) -> str | None:
        """The one function of its file that it calls, if it does not run all of the file."""
        return None

    @property
    def known_values(self) -> list[str]:
        """The keys of the task values that it is known to set. The editor offers them as references."""
        return values_set_in(self.python_code)

    @property
    def connections(self) -> list[str | None]:
        """The names of the connections that it needs. None stands for the flow's default connection."""
        return []

    @property
    def api_output(self) -> dict[str, Any]:
        """The fields that `runs/get-output` has for every attempt of this type."""
        return {}

    def findings(self) -> Iterator[str]:
        """What is valid in these settings, but probably not what their author meant."""
        if self.unsupported:
            yield f"{self.unsupported} needs a Databricks service, so this task fails when it is reached."

    def reads_itself(self, reference: Reference) -> bool:
        """Whether a text that is just this reference stays, as its process reads the value."""
        return False

    def picks_from(self, reference: Reference) -> str | None:
        """A reference to take the place of a text that is just this one, as its process picks the part."""
        return None

    def may_lack(self, path: tuple[str | int, ...]) -> bool:
        """Whether it can do without the task value that the reference at this path names."""
        return False

    def field_overridden_by(self, kind: str) -> str | None:
        """The field that one of Databricks' older kinds of run parameters, such as `sql_params`, changes."""
        return None

    def _exactly_one(self, *names: str) -> Self:
        present = [name for name in names if getattr(self, name) is not None]
        if len(present) != 1:
            raise ValueError(f"Give {'only ' if present else ''}one of {' or '.join(names)}.")
        return self


class ControlBody(Body):
    """The settings of a control task, which the engine carries out by itself."""

    has_process = False
    runs_project_code = False
    sets_values = False


def first_line(code: str) -> str:
    return next((line.strip()[:80] for line in code.splitlines() if line.strip()), "")
