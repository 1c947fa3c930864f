"""Puts stand-ins between a script and Snowflake. `snowflake.core` itself is the real package."""

import inspect
import sys
from concurrent.futures import Future
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

from headrace._readers.snowflake_script.account import Account
from headrace._readers.snowflake_script.session import Session, Unanswered


def install(account: Account) -> dict[str, Any]:
    """Returns the names that a Snowflake worksheet has without defining them."""

    def refuse_the_network(event: str, _: Any) -> None:
        if event in ("socket.connect", "socket.getaddrinfo"):
            account.refuse("This uses the network, and nothing connects while a script is loaded.")

    def refuse_a_function(*_: Any, **__: Any) -> None:
        account.refuse(
            "A task's definition cannot be a `StoredProcedureCall` or a Python function, since nothing is "
            "uploaded to Snowflake. Create the procedure there, and give the task the definition "
            "'CALL its_name()'. Or have the function run here, as a `@task` of a flow in Python."
        )

    core, connector = import_module("snowflake.core"), import_module("snowflake.connector")
    sys.addaudithook(refuse_the_network)
    session = Session(account)
    Session.builder = session
    sys.meta_path.insert(0, _Snowpark(session))
    for name in [name for name in sys.modules if name.startswith("snowflake.snowpark")]:
        del sys.modules[name]
    vars(sys.modules["snowflake"]).pop("snowpark", None)
    vars(connector).update(connect=session.configs, Connect=session.configs)
    tasks: Any = import_module("snowflake.core.task")
    tasks.StoredProcedureCall.__init__ = refuse_a_function
    # The script gets a class that is no library's, or a guard would first refuse Snowpark's types for it.
    tasks.StoredProcedureCall = type("StoredProcedureCall", (), {"__init__": refuse_a_function})
    _record_requests(core, account, session)
    return {"root": core.Root(session), "session": session}


def _record_requests(core: Any, account: Account, session: Any) -> None:
    client = import_module("snowflake.core._generated.api_client").ApiClient
    as_json = import_module("snowflake.core._http_requests").sanitize_for_serialization
    signature, construct = inspect.signature(client.call_api), core.Root.__init__

    def call_api(self: Any, *arguments: Any, **named: Any) -> Any:
        call = signature.bind(self, *arguments, **named).arguments
        answer = account.request(
            call["method"],
            call["resource_path"],
            call.get("path_params") or {},
            dict(call.get("query_params") or ()),
            as_json(call.get("body")),
        )
        if call["method"] == "GET":
            task = import_module("snowflake.core.task._generated.models").Task.from_dict
            answer = list(map(task, answer)) if isinstance(answer, list) else task(answer)
        elif call["response_types_map"].get("200", "SuccessResponse") != "SuccessResponse":
            answer = Unanswered()  # such as the result of a function
        future: Future[Any] = Future()
        future.set_result(answer)
        return future if call.get("async_req") else answer

    def construct_root(self: Any, *_: Any, **__: Any) -> None:
        unconnected = MagicMock()
        unconnected._conn._conn.rest._host = unconnected._conn._conn.host = "snowflake.invalid"
        construct(self, unconnected)

    client.call_api, core.Root.__init__ = call_api, construct_root
    core.Root._query_for_client_info = lambda _: None
    core.Root.session = core.Root.connection = session


class _Absent(type):
    """Makes any other class of Snowpark. An annotation may name it, and what it gives is unanswered."""

    def __call__(cls, *_: Any, **__: Any) -> Unanswered:
        return Unanswered()

    def __getattr__(cls, name: str) -> Unanswered:
        if name.startswith("_"):
            raise AttributeError(name)
        return Unanswered()

    def __getitem__(cls, _parameters: Any) -> type:
        return cls


class _Snowpark:
    """Imports every module of Snowpark, of which a script that defines tasks needs only the session."""

    def __init__(self, session: Any) -> None:
        self.names = {
            "Session": Session,
            "get_active_session": lambda: session,
        }

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        loader: Any = self
        is_snowpark = f"{name}.".startswith("snowflake.snowpark.")
        return ModuleSpec(name, loader, is_package=True) if is_snowpark else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def attribute(name: str) -> Any:
            if name.startswith("__"):
                raise AttributeError(name)
            if name in ("context", "session"):
                return import_module(f"snowflake.snowpark.{name}")
            if name.endswith("Exception"):
                return type(name, (Exception,), {})
            is_a_class = name[0].isupper() and not name.isupper()
            return _Absent(name, (), {}) if is_a_class else Unanswered()

        vars(module).update(self.names, __getattr__=attribute)
