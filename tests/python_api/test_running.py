"""Python flows on a real worker."""

import re

import pytest

from jobs.formats.loading import load
from jobs.formats.uploads import collect
from jobs.models import TaskFlow
from jobs.versions import code
from orchestrator.access.accounts import first_admin
from runs.engine.repairs.request import RepairRequest
from runs.models import LogChunk
from runs.operations.deploying import deploy
from runs.operations.repairing import repair
from tests.docs.pages import ROOT, TUTORIAL, blocks, save
from tests.support.flows import ended, iteration_states, log, row, start, states, values
from tests.support.people import connection, person

PYTHON, PEERS = ROOT / "docs/python.md", ROOT / "docs/airflow-and-prefect.md"


def deployed(project, user=None):
    """Its last flow."""
    assert project.blockers == []
    done = deploy(user or first_admin(), project, code.listing(code.store(collect(project))))
    return TaskFlow.objects.get(pk=done[-1].job_id)


def printed(run):
    return "".join(LogChunk.objects.filter(attempt__task__run=run).values_list("text", flat=True))


def test_values_arrive_as_their_annotations_say(engine, loaded):
    project = loaded("""
        class Size(Enum):
            BIG = 2

        @dataclass
        class Order:
            day: date
            price: Decimal
            files: tuple[Path, ...] = ()

        @task
        async def orders(order: Order, size: Size, text: str, at: datetime | None) -> list[Order]:
            assert (size, text, at) == (Size.BIG, "{{tasks.x.values.y}}", None)
            return [order, Order(date(2026, 2, 1), Decimal("0.10"), (Path("a"),))]

        @task
        def price(order: Order, /, *extra: date, **named: Decimal) -> Decimal:
            assert type(order.day) is date and extra == (date(2026, 1, 1),)
            return order.price + named["tax"]

        @task
        def same(item):
            return item

        @task
        def check(prices: list[Decimal], found: dict[str, list[Order]], count, items, label) -> None:
            assert prices == [Decimal("2.10"), Decimal("1.10")] and str(prices[0]) == "2.10"
            assert found["all"][1].files == (Path("a"),)
            assert (count, items, label) == (3, ["12", 12, None], "3 of 2")

        @task
        def texts(*given: str) -> None:
            assert given == ("12", "['a', 1]", "3")

        @flow
        def typed(order: Order, text: str, size: Size = Size.BIG, at: datetime | None = None, count: int = 3):
            found = orders(order, size, text, at)
            prices = price.map(found, date(2026, 1, 1), tax=Decimal("1"))
            check(prices, {"all": found}, count, same.map(["12", 12, None]), f"{count} of {length(found)}")
            texts(str(same(12)), f"{same(['a', 1])}", str(count))
    """)
    given = {"order": '{"day": "2026-01-31", "price": 1.10}', "text": "{{tasks.x.values.y}}"}
    run = ended(start(deployed(project), parameters=given))
    assert run.state == "SUCCEEDED", printed(run)


def test_info_records_are_logged_and_timedeltas_and_nan_arrive(engine, loaded):
    project = loaded("""
        import logging
        from datetime import timedelta

        @task
        def mean() -> dict[str, float]:
            return {"mean": float("nan")}

        @task
        def show(found: dict[str, float], window: timedelta, grace: timedelta) -> None:
            logging.getLogger(__name__).debug("Unseen")
            logging.getLogger(__name__).info("%s, %s, %s", found, window.days, grace.seconds)

        @flow
        def logged(window: timedelta = timedelta(days=7)):
            show(mean(), window, timedelta(minutes=1))
    """)
    assert printed(ended(start(deployed(project)))) == "{'mean': nan}, 7, 60\n"


def test_failures_name_their_cause_and_when_sees_a_result(engine, loaded):
    project = loaded("""
        @task
        def broken():
            raise KeyError("gone")

        @task
        def word() -> str:
            return "soon"

        @task
        def day(day: date): ...

        @task
        def odd():
            return object()

        @flow
        def faults():
            day.options(task_key="unset", run_if="ALL_DONE")(broken())
            day(said := word())
            odd.options(when="SYSTEM$GET_PREDECESSOR_RETURN_VALUE('word') = 'soon'").after(said)()
    """)
    run = ended(start(deployed(project)))
    assert values(row(run, "word")) == {"return_value": "soon"}
    assert re.findall(r'File ".*/(.*)", line (\d+)', log(row(run, "broken"))) == [("flows.py", "11")]
    assert "of 'broken', which that task has not set" in row(run, "unset").attempt.error
    assert "The argument 'day' must be a date" in row(run, "day").attempt.error
    assert "What 'odd' returned cannot be kept" in row(run, "odd").attempt.error


def test_a_function_s_open_file_is_written_when_it_ends(engine, loaded, tmp_path):
    project = loaded(f"""
        out = open({str(tmp_path / "out.txt")!r}, "a")

        @task
        def write() -> None:
            out.write("kept")

        @flow
        def writing():
            write()
    """)
    assert ended(start(deployed(project))).state == "SUCCEEDED"
    assert (tmp_path / "out.txt").read_text() == "kept"


@pytest.mark.parametrize(
    "block", [text for _, text in blocks(PEERS, "python")], ids=lambda text: text.split()[1]
)
def test_each_pattern_for_airflow_and_prefect_prints_what_it_says(engine, tmp_path, block):
    save(block, tmp_path)
    run = ended(start(deployed(load(tmp_path / block.split()[1]))))
    assert run.state.startswith("SUCCEEDED"), printed(run)
    assert set(block.rpartition("# Prints: ")[2].strip().split(", ")) <= set(printed(run).splitlines())


def test_the_manual_s_parameters_arrive(engine, tmp_path):
    save(blocks(PYTHON, "python")[1][1], tmp_path)
    run = ended(start(deployed(load(tmp_path / "sales.py")), parameters={"day": "2026-01-31"}))
    assert printed(run) == "delta load of Saturday, limit None\n"


def test_the_tutorial_s_flow_ends_alike_in_python_and_yaml(engine, tmp_path):
    [(_, python), *_], scripts = blocks(PYTHON, "python"), blocks(TUTORIAL, "python")
    assert len(python.splitlines()[1:]) < 30
    for name, texts in {"inbox": ("10.00\n5.50", "20.00"), "broken": ("1", "12,40", "2")}.items():
        (tmp_path / name).mkdir()
        for number, text in enumerate(texts):
            (tmp_path / name / f"{number}.txt").write_text(text)
    for _, block in [*scripts[:2], *blocks(TUTORIAL, "yaml"), ("", python)]:
        save(block, tmp_path)

    def ending(run, gate, loop):
        found = states(ended(run))
        found |= {"gate": found.pop(gate), "loop": found.pop(loop)}
        attempts = list(
            run.tasks.filter(key="add_up").order_by("position").values_list("executions", flat=True)
        )
        said = re.findall(r"^(?:Totals|No files|A file|ValueError).*", printed(run).replace(", ", ","), re.M)
        return run.state, found, iteration_states(run, loop), attempts, sorted(said)

    def endings(file, mended, *keys):
        flow = deployed(load(tmp_path / file))
        found = []
        for folder in ("inbox", "outbox", "broken"):
            found.append(ending(run := start(flow, parameters={"folder": folder}), *keys))
        save(mended, tmp_path)
        deployed(load(tmp_path / file))
        repair(flow.owner, run, RepairRequest())
        return [*found, ending(run, *keys)]

    in_yaml = endings("takings.yml", scripts[2][1], "any_files", "each_file")
    mended = python.replace("float(amount)", "float(amount.replace(',', '.'))")
    assert endings("takings.py", mended, "if_find", "each_add_up") == in_yaml
    assert [each[0] for each in in_yaml] == ["SUCCEEDED", "SUCCEEDED", "FAILED", "SUCCEEDED"]
    assert in_yaml[-1][3] == [1, 2, 1] and "Totals are [1.0,12.4,2.0]" in in_yaml[-1][4]


def test_the_dashboard_shows_each_function(engine, loaded, client):
    flow = deployed(loaded("@task\ndef a():\n    return '<b>'\n@task\ndef b(): ...\n@flow\ndef f(): a()"))
    run = ended(start(flow))
    client.force_login(flow.owner)
    for url in (f"/runs/{run.pk}/?task=a&tab=code", f"/flows/{flow.pk}/panel/?task=a"):
        page = client.get(url).text
        assert "@task\ndef a():\n    return &#x27;&lt;b&gt;&#x27;</pre>" in page, url
    assert "This flow is edited in Python" in client.get(f"/flows/{flow.pk}/").text


def test_a_table_passes_between_a_non_admin_s_functions(engine, loaded):
    project = loaded("""
        import pandas as pd

        @task
        def make() -> pd.DataFrame:
            return pd.DataFrame({"n": [1, 2]})

        @task
        def add_up(table: pd.DataFrame) -> int:
            return table.n.sum()

        @flow
        def tables():
            with if_(add_up(make()) == 3):
                shell("three", "true")
    """)
    run = ended(start(deployed(project, person("analyst", creates=True))))
    assert states(run)["three"] == "SUCCEEDED", printed(run)


def test_a_tuple_is_unpacked_if_its_annotation_tells_its_length(engine, loaded):
    project = loaded("""
        from typing import NamedTuple

        class Span(NamedTuple):
            first: date
            days: int

        @task
        def split(*extra: int) -> tuple[int, Path]:
            return 3, Path("a"), *extra

        @task
        def span() -> Span:
            return Span(date(2026, 1, 31), 7)

        @task
        def show(*given) -> None:
            print(*map(repr, given))

        @flow
        def unpacking():
            rows, path = split()
            first, _ = found = span()
            with if_(rows > 2):
                show(rows, path, first, found[-1])
            split.options(task_key="longer")(4)[0]
    """)
    run = ended(start(deployed(project)))
    assert log(row(run, "show")) == "3 PosixPath('a') datetime.date(2026, 1, 31) 7\n"
    assert "not the tuple of 2" in row(run, "longer").attempt.error


def test_a_map_over_nothing_gives_an_empty_list(engine, loaded):
    project = loaded("""
        @task
        def find() -> list[int]:
            return []

        @task
        def double(n: int) -> int:
            return 2 * n

        @task(run_if="ALL_DONE")
        def show(doubled: list[int], maybe: list[int] | None, left_out: list[int] | None) -> None:
            print(doubled, maybe, left_out)

        @flow
        def quiet_day():
            doubled = double.map(files := find())
            with if_(files):
                left_out = double.map(files)
            show(doubled, double.map(doubled), left_out)
    """)
    assert log(row(ended(start(deployed(project))), "show")) == "[] [] None\n"


def test_a_querys_null_arrives_as_none_and_is_refused_as_text(engine, loaded):
    connection("db", "sqlite://")
    project = loaded("""
        @dataclass
        class Row:
            n: int
            gone: int | None
            blank: str
            word: str

        @task
        def show(*given) -> None:
            print(given)

        @task
        def typed(n: int, gone: str | None, blank: str | None, word, rows: list[Row]) -> None:
            print((n, gone, blank, word, rows))

        @flow
        def querying():
            found = sql("query", "select 1 n, null gone, '' blank, 'null' word", connection="db")
            cells = [found.first_row(name) for name in ("n", "gone", "blank", "word")]
            show(cells, found.rows)
            typed(*cells, found.rows)
            show.options(task_key="row").map(found.rows)
            show.options(task_key="misspelt")(found.first_row("m"))
            shell("text", "true", env={"GONE": cells[1]})
    """)
    run = ended(start(deployed(project)))
    cells = {"n": "1", "gone": None, "blank": "", "word": "null"}
    assert log(row(run, "show")) == f"{(list(cells.values()), [cells])}\n"
    assert log(row(run, "typed")) == "(1, None, '', 'null', [Row(n=1, gone=None, blank='', word='null')])\n"
    assert f"{(cells,)}\n" in printed(run)
    assert "the column 'm', and the query's are n, gone, blank, word" in row(run, "misspelt").attempt.error
    assert "takes it as text, and it is None, NaN or NULL" in row(run, "text").attempt.error


def test_only_a_whole_result_is_advised_an_annotation_to_unpack_it(loaded):
    def error(body):
        head = "@task\ndef nested() -> tuple[int, tuple[int, int]]: ...\n@task\ndef bare(): ...\n"
        return loaded(f"{head}@flow\ndef f(): {body}").errors[0].message

    assert "annotate them" in error("a, b = bare()")
    inner = error("a, (b, c) = nested()")
    assert "'item_2_of_2' of the result of 'nested'" in inner and inner.endswith("pass it whole to a task.")


KEPT = """
    @dataclass
    class Row:
        n: int
        gone: int | None

    @task
    def split() -> tuple[int, str | None, str]:
        return 3, None, "{{bizdate}}"

    @task
    def show(items, gone: int | None, blank: str | None, rows: list[Row]) -> None:
        raise ValueError

    @flow
    def kept():
        count, nothing, text = split()
        found = sql("query", "select 1 n, null gone, '' blank", connection="db")
        row = sql("row", "select 1 n, null gone", connection="db")
        show([count, text], found.first_row("gone"), found.first_row("blank"), row.rows)
        show.options(task_key="other")([nothing], None, None, [])
"""


def test_a_repair_after_an_edit_passes_on_the_kept_items_of_a_tuple_and_null_cells(engine, loaded):
    connection("db", "sqlite://")
    run = ended(start(flow := deployed(loaded(KEPT))))
    assert states(run)["show"] == "FAILED"
    edited = KEPT.replace("raise ValueError", "print((items, gone, blank, rows))")
    deployed(loaded(edited.replace("return 3, None", "return 4, 'new'").replace("null gone", "5 gone")))
    repair(flow.owner, run, RepairRequest())
    assert ended(run).state == "SUCCEEDED", printed(run)
    assert log(row(run, "show")) == "([3, '{{bizdate}}'], None, '', [Row(n=1, gone=None)])\n"
    assert log(row(run, "other")) == "([None], None, None, [])\n"


@pytest.mark.parametrize("items", [(2, 3), (0, 1, 2, 3)], ids=["lost", "gained"])
def test_a_kept_tuple_is_not_unpacked_once_its_length_has_changed(engine, loaded, items):
    def text(items, body):
        return f"""
            @task
            def split() -> tuple[{", ".join("int" for _ in items)}]: return {items}
            @task
            def show(n): {body}
            @flow
            def shifted():
                {", ".join(f"n{each}" for each in items)} = split()
                show(n2)
        """

    run = ended(start(flow := deployed(loaded(text((1, 2, 3), "raise ValueError")))))
    deployed(loaded(text(items, "print(n)")))
    repair(flow.owner, run, RepairRequest())
    assert ended(run).state == "FAILED", log(row(run, "show"))
    assert "Repair with 'split' ticked" in row(run, "show").attempt.error
    repair(flow.owner, run, RepairRequest(["split"], dependants=True))
    assert log(row(ended(run), "show")) == "2\n"
