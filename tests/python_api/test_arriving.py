"""What a function is given on a real worker is what plain Python would give it, or the task fails."""

import re
import runpy
import sys
import textwrap
from datetime import date
from decimal import Decimal
from importlib import import_module

import pytest

from headrace import FlowError
from headrace.testing import Stub, run_flow
from jobs.formats.loading import load
from runs.engine.repairs.request import RepairRequest
from runs.operations.repairing import repair
from tests.python_api.test_files import write
from tests.python_api.test_running import deployed, printed
from tests.support.flows import ended, row, start, values

CLASSES = """\
import dataclasses, enum, functools, typing, uuid
from collections import Counter
from dataclasses import InitVar, dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
import attrs, pydantic
from headrace import flow, if_, length, ref, shell, sql, step, task

class Mode(enum.Enum):
    FULL = "full"

@dataclass
class Table:
    name: str
    def __post_init__(self): self.name = f"raw_{self.name}"

@dataclass
class Wide(Table):
    extra: object = (1, {2: {3}}, Decimal("1.10"))

@dataclass(frozen=True, slots=True)
class Frozen:
    table: Table
    salt: InitVar[int]
    total: int = field(init=False)
    def __post_init__(self, salt): object.__setattr__(self, "total", salt + 1)

@dataclass
class Filter:
    region: str | None
    day: date | None = None

class Pair(typing.NamedTuple):
    table: Table
    n: int

@attrs.frozen(cache_hash=True)
class Scaled:
    _n: int = attrs.field(converter=lambda n: n * 10)

class Price(pydantic.BaseModel, extra="allow"):
    cents: int = pydantic.Field(validation_alias="euros", serialization_alias="c")
    url: pydantic.HttpUrl = pydantic.HttpUrl("https://example.com/a")
    _seen: int = 0
    @pydantic.field_validator("cents")
    @classmethod
    def to_cents(cls, euros): return euros * 100
    def model_post_init(self, _): self._seen += 1
    def __repr__(self): return f"{super().__repr__()} {self._seen} {sorted(self.model_fields_set)}"

class Prices(pydantic.RootModel[list[Price]]): ...

@pydantic.dataclasses.dataclass
class Doubled:
    n: typing.Annotated[int, pydantic.AfterValidator(lambda n: n * 2)]

def objects():
    return [
        Table("a"), Wide("b"), Frozen(Table("c"), 1), Pair(Table("d"), 1), {Scaled(1): Mode.FULL},
        Price(euros=5, note="x"), Prices([{"euros": 1}]), Doubled(2), Counter("aab"),
        {(1, 2): date(2026, 1, 1)},
        Path("a"), uuid.UUID(int=1), timedelta(1), datetime(2026, 1, 1), frozenset({1}), 1.0,
    ]

@task
def made(): return objects()
@task
def table() -> Table: return Table("north")
@task
def tables() -> tuple[Table, ...]: return (Table("a"), Wide("b"))
@task
def price() -> Price: return Price(euros=5)
@task
def prices() -> Prices: ...
@task
def pair() -> Pair: return Pair(Table("a"), 1)
@task
def raw() -> dict: return {"euros": 5}
@task
def nothing() -> str | None: return None
@task
def truth() -> bool: return True
@task
def word() -> str: return "north"
@task
def blob() -> dict[str, bytes]: ...
@task
def filters() -> list[Filter]: ...
@task
def where() -> Filter: ...
@task
def same(value): return value
@task
def show(*given, **named): return repr([given, named])
@task
def typed(
    t: Table = None, p: Price = None, f: Filter = None, o: str | None = "", s: str = "", at: Path = None
):
    return repr([t, p, f, o, s, at])
@flow
def child(t: Table = None, text: str | None = None): show(t, text)
"""
FLOW = """
@flow
def f(
    region: str = "north", empty: str = "", none: str | None = None, limit: int | None = None, dry=False,
    ratio: float = 1, mode: Mode = Mode.FULL, at: datetime = datetime(2027, 1, 2, 3),
    sizes: tuple[int, ...] = (1,), given: Table = None, several: list[Table] = [], out: Path = Path("out"),
):
    return [{}]
"""
CASES = """
show(objects())
show(made())
show(same(made()))
show(same.map(made()))
show(same.map(objects()))
show(same.map(same.map(made())))
show(typed.map(tables()), typed.map([Table("a")]), same.map(several))
typed(Table(region), price(), Filter(none))
typed(table(), Price(euros=1), Filter(word(), date(2026, 1, 1)))
typed(pair().table, o=empty)
typed(Wide(word()), o=none, s=none)
typed(given, s=mode)
show(none, empty, [none], {"a": none}, Filter(none), key=none)
show(given, several, mode, sizes, out, at, (region, limit), {1: region})
show(f"limit {limit}", f"{limit} ", f"{none}", f"x_{nothing()}", f"{nothing()}", str(same(12)))
typed(s=f"{nothing()}", at=Path(f"out/{none}"))
show(f"{dry} {truth()} {ratio} {at} {mode} {sizes} {given} {out}/a {same([1.0, None, 'a'])} {table()}")
show(Path("out") / f"dt={region}", Table(f"{limit}"))
show("{{bizdate}}", " {{ run_id }}", "{{tasks.gone.values.x}}", "{{secrets/a/b}}", "{{len(input)}}")
show(region, "{{job.parameters.region}}", "{{{job.parameters.region}}}" + f" is {region}", "{{ user.name }}")
typed(Table("{{bizdate}}"), f=Filter("{{job.id}}"), s="{{input}}", at=Path("{{bizdate}}/a"))
show(same.map(["{{bizdate}}", {"a": "{{input}}"}, Table("{{job.id}}")]), {"{{bizdate}}": 1})
""".strip().splitlines()


def written(tmp_path, body):
    (tmp_path / "flows.py").write_text(CLASSES + FLOW.format(body))
    return tmp_path / "flows.py"


def test_each_value_is_what_plain_python_gives(engine, tmp_path, monkeypatch):
    calls = [case.replace("(", f".options(task_key='case_{n}')(", 1) for n, case in enumerate(CASES)]
    file = written(tmp_path, ", ".join(calls))
    given = {"given": '{"name": "a"}', "several": '[{"name": "b"}]', "out": "out/"}
    run = ended(start(deployed(load(file)), parameters=given))
    assert run.state == "SUCCEEDED", printed(run)
    monkeypatch.setitem(sys.modules, "flows", None)
    names = runpy.run_path(file, run_name="flows")
    plain = names["f"].function(ratio=1.0, given=names["Table"]("a"), several=[names["Table"]("b")])
    arrived = [values(row(run, f"case_{n}"))["return_value"] for n in range(len(CASES))]
    assert dict(zip(CASES, arrived, strict=True)) == dict(zip(CASES, plain, strict=True))


def test_what_was_never_an_object_is_built_once(engine, tmp_path):
    body = 'typed({"name": region}, raw(), Filter("a", ref("bizdate"))), child({"name": "b"}, region)'
    run = ended(start(deployed(load(written(tmp_path, body)))))
    assert run.state == "SUCCEEDED", printed(run)
    shown = values(row(run, "typed"))["return_value"]
    assert "'raw_north'" in shown and "cents=500," in shown and "day=datetime.date(" in shown


def test_a_loop_has_the_objects_of_a_list_that_is_in_the_store(engine, loaded):
    project = loaded("""
        @dataclass
        class Page:
            text: str
            def __post_init__(self): self.text += "!"
        @task
        def pages(): return [Page("a" * 3_000_000), Page("b" * 3_000_000)]
        @task
        def show(page): print(page.text[-2:])
        @flow
        def f(): show.map(pages())
    """)
    assert sorted(printed(ended(start(deployed(project)))).split()) == ["a!", "b!"]


def test_a_stub_s_object_and_its_fields_arrive_as_they_are(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    written(tmp_path, "typed(found := table(), s=found.name)").rename(tmp_path / "stubbed.py")
    module = import_module("stubbed")
    run = run_flow(module.f, stubs={"table": Stub(returns=module.Table("a"))})
    assert run["typed"].result == "[Table(name='raw_a'), None, None, '', 'raw_a', None]"
    with pytest.raises(FlowError, match="raw_raw_a"):
        run_flow(module.f, params={"given": module.Table("a")})


def test_a_test_reads_a_model_by_its_fields_with_their_types(loaded, tmp_path):
    loaded("""
        import pydantic
        class Total(pydantic.BaseModel, extra="allow"):
            net_sum: Decimal = pydantic.Field(alias="netSum")
        @task
        def total(): return [Total(netSum="1.10", day=date(2027, 1, 2))]
        @flow
        def f(): total()
    """)
    assert run_flow(tmp_path / "flows.py")["total"].result == [
        {"net_sum": Decimal("1.10"), "day": date(2027, 1, 2)}
    ]


def test_a_function_in_another_folder_finds_the_flow_s_classes(engine, tmp_path):
    tools = "from headrace import task\n@task\ndef show(*given): print(given)"
    daily = (
        CLASSES.partition("@flow")[0]
        + "from lib.tools import show"
        + FLOW.format("show(mode, table(), Table('a'))")
    )
    project = "[project]\nname = 'shop'\nversion = '1'"
    write(tmp_path, {"pyproject.toml": project, "lib/tools.py": tools, "flows/daily.py": daily})
    run = ended(start(deployed(load(tmp_path / "flows/daily.py"))))
    assert printed(run) == "(<Mode.FULL: 'full'>, Table(name='raw_north'), Table(name='raw_a'))\n"


def test_other_types_of_task_read_an_object_as_json(engine, tmp_path):
    body = """shell("s", 'echo "$T $P"', env={"T": table(), "P": ref("input")}, for_each=tables())"""
    run = ended(start(deployed(load(written(tmp_path, body)))))
    assert '{"name":"raw_north"} {"name":"raw_a"}\n' in printed(run)


UNANNOTATED = """
    import pandas as pd
    @task
    def give(name):
        return {
            "none": None, "nan": float("nan"), "word": "null", "raw": b"abc", "holes": [1, None],
            "tables": [pd.DataFrame({"a": [1]})], "rows": [{"name": "a", "day": None, "raw": b"abc"}],
        }[name]
    @task
    def show(*given): print(given[-1])
    @flow
    def child(text: str): show(text)
    def echo(key, value, **more): shell(key, 'echo "$A"', env={"A": value}, **more)
    @flow
    def f():
        none, raw, rows, tables = give("none"), give("raw"), give("rows"), give("tables")
        echo("none", none)
        echo("nan", give("nan"))
        echo("raw", raw)
        echo("tables", tables)
        echo("item", ref("input"), for_each=tables)
        echo("field", ref("input.day"), for_each=rows)
        echo("raw_field", ref("input.raw"), for_each=rows)
        echo("listed", ref("input.day"), for_each=[{"day": None}])
        sql("query", "select :a", connection="dw", parameters={"a": none})
        child(none)
        show.options(task_key="argument").map(rows, ref("input.day"))
        show.options(task_key="counted")(length(raw))
        show.options(task_key="variable", new_cluster={"spark_env_vars": {"A": none}})(1)

        echo("word", give("word"))
        echo("holes", give("holes"))
        echo("name", ref("input.name"), for_each=rows)
        echo("count", length(tables))
        show.options(task_key="joined")(f"{none} {raw}")
"""


def test_what_text_cannot_stand_for_fails_the_task_that_would_take_it_as_text(engine, loaded):
    run = ended(start(deployed(loaded(UNANNOTATED))))
    none = ("none", "nan", "each_field", "each_listed", "query", "child", "each_argument", "variable")
    faults = dict.fromkeys(none, "takes it as text, and it is None")
    faults |= dict.fromkeys(("raw", "each_raw_field"), "has a value of the type bytes")
    faults |= dict.fromkeys(("tables", "each_item"), "has a value of the type pandas.DataFrame")
    faults["counted"] = "of the type bytes. Have a task return its `len`"
    for key, fault in faults.items():
        assert fault in row(run, key).attempt.error, key
    assert {"null", "[1,null]", "a", "1", "None b'abc'"} <= set(printed(run).splitlines())
    assert {task.key for task in run.tasks.filter(batch=0).exclude(state="SUCCEEDED")} == set(faults)


def test_a_flow_in_yaml_reads_a_function_s_none_as_json(engine, tmp_path):
    flow = """
        name: f
        tasks:
          - {task_key: give, function_task: {file: tools.py, function: give}}
          - task_key: echo
            depends_on: [give]
            shell_task: {command: echo $A, env: {A: "{{tasks.give.values.return_value}}"}}
    """
    write(tmp_path, {"tools.py": "def give(): ...", "f.yml": textwrap.dedent(flow)})
    assert printed(ended(start(deployed(load(tmp_path / "f.yml"))))) == "null\n"


def test_a_parameter_cannot_name_a_class(engine, loaded):
    project = loaded("""
        @task
        def show(value): print(type(value).__name__)
        @flow
        def f(items: list):
            show.after(show.map(items))(items)
    """)
    items = '[{"$headrace": "python", "class": "pathlib:Path", "value": "a"}]'
    assert printed(ended(start(deployed(project), parameters={"items": items}))) == "str\nlist\n"


def test_an_object_that_cannot_arrive_fails_the_task_that_returns_it(engine, loaded):
    project = loaded("""
        @task
        def make():
            @dataclass
            class Local: ...
            return Local()
        @flow
        def f(): make()
    """)
    assert "could not import the class Local" in row(ended(start(deployed(project))), "make").attempt.error


CHANGING = """
    import enum, typing, attrs, pydantic
    @dataclass
    class Data:
        rows: int = 0
    class Model(pydantic.BaseModel):
        rows: int = 0
    class Named(typing.NamedTuple):
        rows: int = 0
    @attrs.define
    class Attrs:
        rows: int = 0
    Level = Enum("Level", "LOW HIGH TOP")
    @dataclass
    class Old: ...
    @task
    def make(n): return [Data(9), Model(rows=9), Named(9), Attrs(9), Level.HIGH, Level.TOP, Old()][n]
    @task
    def several(): return [Data(9)]
    @task
    def stats() -> Data: return Data(9)
    @task
    def show(value: object | None): raise ValueError
    @flow
    def f():
        for n in range(7):
            show.options(task_key=f"show{n}")(make.options(task_key=f"make{n}")(n))
        show.options(task_key="item").map(several())
        show.options(task_key="listed")(make.options(task_key="looped").map([0]))
        show.options(task_key="field", run_if="ALL_DONE")((made := stats()).rows)
        shell("text", "echo $N; false", env={"N": made.rows})
"""


def test_a_result_that_the_code_has_outgrown_is_refused_until_it_is_made_again(engine, loaded):
    flow = deployed(loaded(CHANGING))
    run, text = ended(start(flow)), CHANGING
    edits = {
        "rows": "n",
        "Old": "New",
        "LOW HIGH TOP": "HIGH TOP",
        "; false": "",
        "raise ValueError": "print(value)",
    }
    for old, new in edits.items():
        text = text.replace(old, new)
    deployed(loaded(text))
    repair(flow.owner, run, RepairRequest())
    renamed = "that was made with other fields: the class has lost 'rows', gained 'n'"
    expected = {
        "show0": (f"Data {renamed}", "make0"),
        "show1": (f"Model {renamed}", "make1"),
        "show2": (f"Named {renamed}", "make2"),
        "show3": (f"Attrs {renamed}", "make3"),
        "show4": ("no longer has the member HIGH = 2", "make4"),
        "show5": ("no longer has the member TOP = 3", "make5"),
        "show6": ("It takes a Old, and 'flows' has no such class", "make6"),
        "each_item": (renamed, "several"),
        "listed": (renamed, "each_looped"),
        "field": ("kept without 'n'", "stats"),
        "text": ("has set no value 'n'", "stats"),
    }
    assert ended(run).state == "FAILED"
    for key, (fault, maker) in expected.items():
        error = row(run, key).attempt.error
        assert fault in error and f"Repair with '{maker}' ticked" in error, key
    repair(flow.owner, run, RepairRequest([maker for _, maker in expected.values()], dependants=True))
    assert ended(run).state == "SUCCEEDED"
    assert {"Data(n=9)", "n=9", "Named(n=9)", "Attrs(n=9)", "9"} <= set(printed(run).splitlines())


@pytest.mark.parametrize("base", ["", "(pydantic.BaseModel)"])
def test_an_object_is_refused_once_its_class_has_gained_a_field(engine, loaded, base):
    text = f"""
        import pydantic
        {"" if base else "@dataclass"}
        class Config{base}:
            table: str  # more
        @task
        def make(): return Config(table="t")
        @task
        def show(config): raise ValueError
        @flow
        def f(): show(make())
    """
    run = ended(start(flow := deployed(loaded(text))))
    deployed(loaded(text.replace("  # more", "; mode: str = 'full'")))
    repair(flow.owner, run, RepairRequest())
    assert "the class has gained 'mode'. Rerun" in row(ended(run), "show").attempt.error


def test_sql_gets_null_by_the_way_that_the_refusal_shows(tmp_path):
    body = """sql("q", "select coalesce(nullif(:limit, ''), 100) as n -- not :none", connection="dw")"""
    assert run_flow(written(tmp_path, body), "f", connections={"dw": "sqlite://"})["q"].result == "100"


def test_a_table_in_an_object_is_described_in_a_few_words(engine, loaded, client):
    project = loaded("""
        import pandas as pd
        @dataclass
        class Batch:
            table: pd.DataFrame
            def __post_init__(self): self.raw = b"abc"
        @task
        def make(): return [Batch(pd.DataFrame({"a": [1, 2]}))]
        @task
        def show(batch): raise ValueError
        @flow
        def f(): show.map(make())
    """)
    run = ended(start(flow := deployed(project)))
    client.force_login(flow.owner)
    iteration = run.tasks.get(batch=1).pk
    tabs = [
        "make&tab=values",
        "each_show&tab=iterations",
        "each_show&tab=parameters",
        f"{iteration}&tab=parameters",
    ]
    pages = [client.get(f"/runs/{run.pk}/?task={tab}").text for tab in tabs]
    for page in [*pages, client.get(f"/runs/{run.pk}/?view=log").text]:
        assert "&lt;pandas.DataFrame, 2 rows&gt;" in page and "$headrace" not in page
    assert re.findall('<b class="mono">(.*?)</b>', pages[0]) == [
        "return_value[0].table",
        "return_value[0].raw",
    ]
