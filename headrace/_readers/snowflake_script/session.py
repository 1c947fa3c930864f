"""What a script gets in place of a connection or a Snowpark session."""

from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, Self

from headrace._api.placeholders import Placeholder
from headrace._readers.snowflake_script.account import UNKNOWN_PATH, Account


class Unanswered(Placeholder):
    """Whatever only Snowflake knows, or comes of that. It may be printed, but may decide nothing."""

    def __init__(self, on_action: Callable[[], object] = lambda: None) -> None:
        super().__init__(UNKNOWN_PATH, "an answer from Snowflake", object | None)
        self._on_action = on_action

    def __getattr__(self, name: str) -> Self:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ("collect", "collect_nowait", "show", "first", "count", "to_pandas"):
            self._on_action()
        return self

    def __exit__(self, *_: object) -> None:
        pass


def _derived(answer: Unanswered, *_: Any, **__: Any) -> Unanswered:
    return answer


# Snowpark builds its expressions with operators. Those that must give a plain value still refuse.
_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_OTHERS = ("call", "getitem", "setitem", "enter", "neg", "pos", "abs", "round", "invert")
for _name in (*_OPERATORS, *(f"r{each}" for each in _OPERATORS), *_COMPARISONS, *_OTHERS):
    setattr(Unanswered, f"__{_name}__", _derived)


class Session:
    """It is also its own builder, connection and cursor."""

    builder: ClassVar["Session"]

    def __init__(self, account: Account) -> None:
        self._account = account
        self._current: dict[str, str] = {}
        self.connection = self

    def __getattr__(self, name: str) -> Any:
        return self._current.get(name) or Unanswered()

    def __iter__(self) -> NoReturn:
        self._account.refuse_to_answer()

    def __exit__(self, *_: object) -> None:
        pass

    def _itself(self, *_: Any, **__: Any) -> Self:
        return self

    cursor = create = getOrCreate = app_name = __enter__ = _itself

    def configs(self, options: dict[str, Any] | None = None, **named: Any) -> Self:
        for kind in ("database", "schema", "warehouse"):
            if name := ((options or {}) | named).get(kind):
                self._use(kind, name)
        return self

    def config(self, name: str, value: Any) -> Self:
        return self.configs({name: value})

    def execute(self, statement: str, params: Any = None, *_: Any, **__: Any) -> Self:
        self._account.execute(str(statement), params)
        return self

    def execute_string(self, statements: str, *_: Any, **__: Any) -> Unanswered:
        self.execute(statements)
        return Unanswered()

    def sql(self, query: str, params: Any = None, *_: Any, **__: Any) -> Unanswered:
        """As in Snowpark, nothing is sent until an action such as `collect`."""
        return Unanswered(lambda: self.execute(query, params))

    def use_database(self, database: str) -> None:
        self._use("database", database)

    def use_schema(self, schema: str) -> None:
        self._use("schema", schema)

    def use_warehouse(self, warehouse: str) -> None:
        self._use("warehouse", warehouse)

    def get_current_database(self) -> str:
        return self._current.get("database") or self._account.refuse_to_answer()

    def get_current_schema(self) -> str:
        return self._current.get("schema") or self._account.refuse_to_answer()

    def get_current_warehouse(self) -> str | Unanswered:
        return self._current.get("warehouse") or Unanswered()

    def _use(self, kind: str, name: str) -> None:
        self._current[kind] = name
        self._account.record(f"USE {kind} {name}")
