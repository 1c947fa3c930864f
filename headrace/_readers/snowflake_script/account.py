"""Takes the place of Snowflake's REST API, and records each request as SQL."""

import os
import re
import traceback
from importlib import import_module
from typing import Any, NoReturn

from headrace._api.placeholders import Placeholder
from headrace._readers.snowflake_script import sql

UNKNOWN_PATH = "not known without Snowflake"
#: The text of a value that only Snowflake knows. Making it turns the guards on.
UNKNOWN = str(Placeholder(UNKNOWN_PATH, "an answer from Snowflake"))
NEEDS_AN_ANSWER = (
    "This needs an answer from Snowflake, and nothing connects while a script is loaded. "
    "Write the value in the script, or give it as an argument with --var args=..."
)
_CHANGES_A_TASK = re.compile(r"\b(CREATE|REPLACE|ALTER|DROP)\s+TASK\b", re.IGNORECASE)
_VERBS = {"orReplace": "CREATE OR REPLACE {}", "ifNotExists": "CREATE {} IF NOT EXISTS"}


class Refused(Exception):
    place: tuple[str, int] | None = None


class Account:
    def __init__(self, script: str, root: str) -> None:
        self.script, self.root = script, root
        self.statements: list[tuple[str, str, int]] = []
        self.refusal: Refused | None = None
        #: By full name, for a script that fetches what it has created.
        self.tasks: dict[str, dict[str, Any]] = {}
        self._has_tasks_from_sql = False

    def execute(self, statement: str, parameters: Any) -> None:
        """A statement that the script itself has written."""
        if _CHANGES_A_TASK.search(statement):
            self._has_tasks_from_sql = True
            if parameters:
                self.refuse("Only Snowflake can bind this statement's values. Write them in the statement.")
        self.record(statement)

    def record(self, statement: str) -> None:
        if UNKNOWN in statement:
            self.refuse_to_answer()
        self.statements.append((statement, *self._place()))

    def refuse(self, message: str) -> NoReturn:
        self.refusal = Refused(message)
        self.refusal.place = self._place()
        raise self.refusal

    def refuse_to_answer(self, *_: Any, **__: Any) -> NoReturn:
        self.refuse(NEEDS_AN_ANSWER)

    def request(self, method: str, path: str, names: dict[str, str], query: dict[str, Any], body: Any) -> Any:
        """`path` is a template, such as `/api/v2/databases/{database}/schemas/{schema}/tasks`."""
        path, _, action = path.partition(":")
        collection = [step for step in path.split("/") if "{" not in step][-1]
        own = names.get("name") or (body.get("name") if isinstance(body, dict) else None)
        name = ".".join(filter(None, (names.get("database"), names.get("schema"), own)))
        if method == "GET":
            return self._fetched(collection, name, bool(own), query)
        kind = collection.upper().replace("-", " ").removesuffix("S")
        if method == "DELETE":
            self.record(f"DROP {kind} IF EXISTS {name}")
            if kind == "TASK":
                self.tasks.pop(sql.folded(name), None)
        elif action:
            self._act(kind, name, action)
        else:
            verb = _VERBS.get(query.get("createMode", ""), "CREATE {}")
            self._create(kind, name, "CREATE OR ALTER {}" if method == "PUT" else verb, body)
        return {"status": "Recorded"}

    def _create(self, kind: str, name: str, verb: str, body: dict[str, Any]) -> None:
        head = f"{verb.format(kind)} {name}"
        if kind == "TASK":
            self.record(f"{head} {sql.task_clauses(body)}")
            if "EXISTS" not in verb or sql.folded(name) not in self.tasks:
                self.tasks[sql.folded(name)] = body | {"state": "suspended"}
        elif kind == "STREAM":
            self.record(f"{head} ON TABLE {sql.stream_source(body['stream_source'], name)}")
        else:
            self.record(head)

    def _act(self, kind: str, name: str, action: str) -> None:
        if kind != "TASK" or action not in ("resume", "suspend"):
            self.record(f"{action.upper().replace('-', '_')} {kind} {name}")
            return
        # Scripts suspend what an earlier deploy left, before they replace it.
        self.record(f"ALTER TASK {'IF EXISTS ' * (action == 'suspend')}{name} {action}")
        if task := self.tasks.get(sql.folded(name)):
            task["state"] = "started" if action == "resume" else "suspended"

    def _fetched(self, collection: str, name: str, is_one: bool, query: dict[str, Any]) -> Any:
        if collection not in ("tasks", "dependents"):
            self.refuse_to_answer()
        if self._has_tasks_from_sql and not _is_deploying_a_dag():
            self.refuse(
                "Tasks cannot be fetched or listed once the script has changed one with SQL. "
                "Make that change through the API, or name each task, as in `tasks['load'].resume()`."
            )
        name = sql.folded(name)
        if not is_one:
            listed = [task for full, task in self.tasks.items() if full.startswith(f"{name}.")]
            return [task for task in listed if sql.is_listed(task, query)]
        if name not in self.tasks:
            raise import_module("snowflake.core.exceptions").NotFoundError(None, 404, f"No task {name}")
        if collection == "tasks":
            return self.tasks[name]
        family = [name]
        for member in family:
            family += [full for full in self.tasks if full not in family and member in self._parents(full)]
        return [self.tasks[member] for member in family]

    def _parents(self, name: str) -> list[str]:
        task = self.tasks[name]
        parents = filter(None, (*task.get("predecessors", ()), task.get("finalize")))
        return [sql.folded(sql.beside(parent, name)) for parent in parents]

    def _place(self) -> tuple[str, int]:
        """The innermost line of the project's own code."""
        for frame, line in traceback.walk_stack(None):
            file = frame.f_code.co_filename
            is_ours = frame.f_globals.get("__name__", "").startswith("headrace.")
            if file.startswith(self.root + os.sep) and "-packages" not in file and not is_ours:
                return file, line
        return self.script, 1


def _is_deploying_a_dag() -> bool:
    """That looks for what an earlier deploy has left."""
    return any(frame.f_code.co_qualname == "DAGOperation.deploy" for frame, _ in traceback.walk_stack(None))
