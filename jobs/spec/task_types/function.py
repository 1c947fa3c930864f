"""A function of a Python file. It is what `@task` compiles to."""

from pathlib import PurePosixPath

from headrace._shared.value_names import RETURN_VALUE
from jobs.spec.base import JsonData, Text
from jobs.spec.references import Reference, spelt
from jobs.spec.task_types.body import Body


class FunctionTask(Body):
    type_name = "function_task"
    label = "Python function"
    icon = "brand-python"
    position = 12
    blank = {"file": "", "function": ""}
    templated = ("arguments",)
    path_field = ("file",)
    passes_objects = True

    file: Text
    function: Text
    #: The name that the file is imported by, if that is not its own.
    module: Text | None = None
    #: From the file's folder, the one that the flow is imported from. Its classes may be among the arguments.
    flow_folder: Text | None = None
    arguments: dict[str, JsonData] = {}
    #: The arguments that are None if the task value that they name is not set.
    optional: list[Text] = []
    #: By reference, the flow's annotation of a parameter or a loop's item, if its type does not tell all.
    annotations: dict[str, JsonData] = {}
    #: The fields of the result that are also set as task values.
    fields: list[Text] = []

    @property
    def summary(self) -> str:
        return f"{PurePosixPath(self.file).name}: {self.function}"

    @property
    def function_name(self) -> str | None:
        return self.function

    @property
    def known_values(self) -> list[str]:
        return [RETURN_VALUE, *self.fields]

    def reads_itself(self, reference: Reference) -> bool:
        is_value = len(reference.path) == 4 and reference.path[::2] == ("tasks", "values")
        return (is_value or reference.path == ("input",)) and not reference.counts

    def picks_from(self, reference: Reference) -> str | None:
        """By itself, a cell's text could not tell NULL."""
        match reference.path:
            case ("tasks", key, "output", "first_row", _) if not reference.counts:
                return f"{{{{tasks.{spelt(key)}.output.first_row}}}}"
        return None

    def may_lack(self, path: tuple[str | int, ...]) -> bool:
        return len(path) == 2 and path[1] in self.optional
