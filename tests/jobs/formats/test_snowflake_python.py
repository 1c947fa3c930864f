"""Scripts that use the real snowflake.core package."""

import socket

import pytest

from jobs.formats.loading import load
from tests.docs.pages import ROOT, blocks
from tests.jobs.formats.projects import edges, flow, loaded, messages

pytestmark = pytest.mark.slow

HEAD = """\
from datetime import timedelta
from snowflake.core import Root
from snowflake.core.task import Cron, Task
from snowflake.core.task.dagv1 import DAG, DAGOperation, DAGTask
"""
TASKS = r"""
from snowflake.core.stream import Stream, StreamSourceTable
schema = root.databases["shop"].schemas["etl"]
schema.streams.create(Stream(name="news", stream_source=StreamSourceTable(name="orders")))
schema.tasks["first"].suspend()
first = schema.tasks.create(Task(
    "first", r"select 'it''s \d';", warehouse="wh", schedule=Cron("0 6 * * *", "Europe/Oslo"), comment="Bo's",
    user_task_timeout_ms=5000, allow_overlapping_execution=True, session_parameters={"TIMEZONE": "UTC"},
))
schema.tasks.create(Task("second", "select 1", predecessors=["first"],
    condition="SYSTEM$STREAM_HAS_DATA('news')"))
schema.tasks.create(Task("gone", "select 1")).drop()
second = schema.tasks["SECOND"].fetch()
second.definition = "begin select 2; select 3; end"
schema.tasks["second"].create_or_alter(second)
schema.tasks["second"].resume_async().result()
first.resume()
"""
SAME_IN_SQL = r"""
use schema shop.etl;
create stream news on table orders;
create task first warehouse = wh schedule = 'USING CRON 0 6 * * * Europe/Oslo' comment = 'Bo''s'
  user_task_timeout_ms = 5000 allow_overlapping_execution = true timezone = 'UTC' as select 'it''s \d';
create task second after first when SYSTEM$STREAM_HAS_DATA('news') as begin select 2; select 3; end;
select system$task_dependents_enable('first');
"""
GRAPH = """
import sys
from snowflake.snowpark import Session, functions

def main():
    with Session.builder.configs({"password": "x", "database": "shop", "schema": "etl"}).create() as session:
        session.sql("create table t (n int)").collect()
        schema = Root(session).databases[session.get_current_database()].schemas[sys.argv[1]]
        with DAG("daily", schedule=timedelta(days=1), warehouse="wh") as dag:
            DAGTask("a", "select 1") >> [DAGTask("b", "select 2"), DAGTask("c", "select 3")]
            DAGTask("tidy", "select 4", is_finalizer=True)
        DAGOperation(schema).deploy(dag, mode="orreplace")
        assert DAGOperation(schema).iter_dags(like="DAI%") == ["daily"]
        print(f"{session.get_current_role()}:", session.sql("alter task if exists daily suspend").collect())
        DAGOperation(schema).deploy(dag, mode="orreplace")
        DAGOperation(schema).run(dag)

if __name__ == "__main__":
    sys.exit(main())
"""


@pytest.fixture
def script(write):
    return lambda text: write({"graph.py": HEAD + text}) / "graph.py"


def test_a_script_becomes_the_flow_that_its_sql_would(script):
    project = loaded(script(TASKS))
    assert project.choose().job == flow(SAME_IN_SQL)
    assert "SELECT" not in messages(project.findings)
    assert [(stream.name, stream.table) for stream in project.streams] == [
        ("shop.etl.news", "shop.etl.orders")
    ]


def test_a_dag_is_deployed_twice_through_a_session(script):
    project = loaded(script(GRAPH), variables={"args": "etl"})
    job = project.choose("daily").job
    assert {key: list(before) for key, before in edges(job).items() if before} == {
        "daily_a": ["daily"],
        "daily_b": ["daily_a"],
        "daily_c": ["daily_a"],
    }
    assert [task.task_key for task in job.tasks if task.finalizer] == ["daily_tidy"]
    assert job.trigger.pause_status == "UNPAUSED"
    assert "graph.py:11: CREATE TABLE is not carried over" in messages(project.findings)


def test_the_manuals_script_loads(write):
    [(_, text)] = blocks(ROOT / "docs/snowflake.md", "python")
    job = loaded(write({"tasks.py": text}) / "tasks.py", connection="warehouse").choose().job
    assert list(edges(job)["note_failure"]) == ["load_orders"] and job.default_connection == "warehouse"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "root.databases['d'].schemas['s'].tasks.create(Task('t', 'select 1', predecessors=['x']))",
            "no task",
        ),
        (
            "try: list(session.sql('show tables').limit(1).collect())\nexcept Exception: pass",
            "needs an answer",
        ),
        ("import snowflake.core.task as t; t.StoredProcedureCall(print)", "be a `StoredProcedureCall`"),
        ("session.sql(f'create task t as select {session.call(1)}').collect()", "needs an answer"),
        ("session.sql(f'create task t as select {session.call(1)}'.upper()).collect()", "needs an answer"),
        ("Task('t', 'select 1', warehouse=session.get_current_warehouse().lower())", "needs an answer"),
        ("name = 'a' if 'PROD' in str(session.get_current_role()) else 'b'", "needs an answer"),
        ("is_new = session.cursor().execute('show tasks').fetchone() is None", "needs an answer"),
        ("from snowflake.snowpark import functions as f; Task('t', f'call {f.lit(1)}')", "needs an answer"),
        ("is_unset = session.get_current_warehouse() is None", "needs an answer"),
        (
            "from snowflake.snowpark.types import StringType; import snowflake.core.task as t; "
            "t.StoredProcedureCall(print, return_type=StringType())",
            "be a `StoredProcedureCall`",
        ),
        ("session.cursor().execute('create task t as select %s', [1])", "Write them in the statement"),
        (
            "session.sql('create task t as select 1').collect(); "
            "list(root.databases['d'].schemas['s'].tasks.iter())",
            "with SQL",
        ),
        (
            "d = DAG('d'); DAGTask('t', lambda session: 1, dag=d); "
            "DAGOperation(root.databases['d'].schemas['s']).deploy(d)",
            "CALL its_name()",
        ),
        ("raise SystemExit('no password')", "no password"),
    ],
)
def test_a_fault_has_its_line(script, line, message):
    [error] = load(script(line)).errors
    assert message in error.message and error.line == (None if "Exit" in line else 5)


@pytest.mark.parametrize(
    "use",
    [
        "if table.count(): pass",
        "if table.count() > 0: pass",
        "if table.first()[0] == 'a': pass",
        "if table.first() is None: pass",
        "if 'a' in table.columns: pass",
        "n = len(table.collect())",
        "for row in table.collect(): pass",
        "n = int(f.sproc(print)())",
        "session.sql('create task t as select %s' % (table.count() + 1)).collect()",
    ],
)
def test_nothing_is_decided_by_an_object_of_snowpark(script, use):
    head = "from snowflake.snowpark import Table, functions as f; table = Table('t', session)\n"
    [error] = load(script(head + use)).errors
    assert "needs an answer" in error.message and error.line == 6


def test_snowpark_may_be_used_where_no_task_depends_on_it(script):
    text = """
from typing import Optional
from snowflake.snowpark import DataFrame, Window
from snowflake.snowpark.functions import col, udf
from snowflake.snowpark.types import IntegerType, StructField, StructType

@udf(return_type=IntegerType())
def double(n): return 2 * n

def recent(frame: DataFrame | None) -> Optional[DataFrame]:
    return frame.filter((col("a") > 1) & ~(frame["b"] == 2 * double(col("c")))).sort(Window.order_by("a"))

print(recent(session.create_dataframe([], StructType([StructField("a", IntegerType())]))).collect()[0][0])
root.databases["d"].schemas["s"].tasks.create(Task("t", "select 1"))
"""
    assert list(loaded(script(text)).choose().job.by_key) == ["t"]


def test_every_session_is_an_instance_of_snowparks_class(script):
    text = """
from snowflake.snowpark import Session, context
for n, each in enumerate([session, Session.builder.create(), context.get_active_session(), "text"]):
    if isinstance(each, Session):
        root.databases["d"].schemas["s"].tasks.create(Task(f"t{n}", "select 1", predecessors=["t0"][:n]))
"""
    assert list(loaded(script(text)).choose().job.by_key) == ["t0", "t1", "t2"]


def test_nothing_connects(script):
    with socket.create_server(("127.0.0.1", 0)) as server:
        text = f"import socket; socket.socket().connect({server.getsockname()})"
        assert "graph.py:5: This uses the network" in messages(load(script(text)).errors)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
