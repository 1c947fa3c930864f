"""A flow whose values would not arrive as plain Python would pass them is refused when it is read."""

import sys
from importlib import import_module

import pytest

from headrace import FlowError
from headrace._api.compiling import compiled
from jobs.formats.loading import load
from tests.python_api.test_arriving import CLASSES, FLOW, written


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    """Reads a flow with this body in this process."""

    def read(body, flow=FLOW):
        monkeypatch.syspath_prepend(tmp_path)
        (tmp_path / "refused.py").write_text(CLASSES + flow.format(body))
        try:
            with pytest.raises(FlowError) as raised:
                compiled(import_module("refused").f)
        finally:
            sys.modules.pop("refused", None)
        return str(raised.value)

    return read


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("table().nam", "declares no field 'nam'. Did you mean 'name'?"),
        ("prices()['rot']", "Did you mean 'root'?"),
        ("pair().m", "declares no field 'm'"),
        ("word().size", "declares no field 'size'"),
        ("raw()['return_value']", "cannot be picked"),
        ("length(region)", "is neither"),
        ("length(table())", "is neither"),
        ("if_(nothing() != 'x').__enter__()", "may be None"),
        ("if_(region == nothing()).__enter__()", "may be None"),
        ("if_(none == '').__enter__()", "may be None"),
        ("if_(none == empty).__enter__()", "may be None"),
        ("if_(limit == '3').__enter__()", "is int, and the other side is str"),
        ("if_(dry == 0).__enter__()", "is bool, and the other side is int"),
        ("if_(mode == 'full').__enter__()", "is Mode, and the other side is str"),
        ("if_(same('3') == 3).__enter__()", "Annotate it"),
        ("if_(mode).__enter__()", "not known what makes"),
        ("if_(out == Path('a')).__enter__()", "return a bool"),
        *[
            (f"shell('s', 'true', env={{'A': f'x{{{each}}}'}})", "have a task make the text")
            for each in ("none", "dry", "ratio", "mode", "at", "sizes", "nothing()", "truth()", "same(1)")
        ],
        ("child(text=f'{limit}')", "have a task make the text"),
        ("child(text='')", "it would arrive as None"),
        ("child(text=nothing())", "may be None"),
        ("shell('s', 'true', env={'A': nothing()})", "may be None"),
        ("shell('s', 'true', env={'A': where().region})", "may be None"),
        ("shell('s', 'true', env={'A': ref('input.day')}, for_each=filters())", "may be None"),
        ("shell('s', 'true', env={'A': ref('input')}, for_each=iter(['a', None]))", "may be None"),
        ("sql('s', 'select :a', parameters={'a': nothing()})", "`nullif(:name, '')` makes that NULL"),
        ("sql('s', 'select :a', parameters={'a': None})", "Write NULL"),
        ("sql('s', 'select :a', parameters={'a': limit})", "Write `nullif(:a, '')`"),
        ("sql('s', 'select coalesce(:limit, 100)')", "Write `nullif(:limit, '')`"),
        ("sql('s', 'select {{ limit }}')", "Write `nullif(:limit, '')`"),
        ("""sql('s', "select '{{none}}'")""", "Write `nullif(:none, '')`"),
        ("step('s', wait_task={'sql': 'select :limit is null'})", "Write `nullif(:limit, '')`"),
        ("step('s', wait_task={'sql': 'select :a', 'parameters': {'a': limit}})", "Write `nullif(:a, '')`"),
        ("step('s', notebook_task={'base_parameters': {'region': word()}})", "would override"),
        ("child(text='{{bizdate}}')", 'write `ref("bizdate")`'),
        ("child.map([{'name': '{{bizdate}}'}])", 'write `ref("bizdate")`'),
        ("same.map([{'{{bizdate}}': 1}])", "A key in a loop's list cannot hold the text {{bizdate}}"),
        ("shell('s', 'true', env={'A': blob()})", "of the type bytes"),
        ("sql('s', 'select :region', parameters={'region': word()})", "would override"),
        ("child(text=blob())", "of the type bytes"),
        ("child(Table('a'))", "Table(name='raw_raw_a')"),
        ("child.map([Table('a')])", "Table(name='raw_raw_a')"),
        ("child(table())", "built a second time"),
        ("child.map(tables())", "built a second time"),
        ("same.map([Filter('a', ref('bizdate'))])", "cannot hold a reference"),
    ],
)
def test_what_would_differ_is_refused_when_the_flow_is_read(refusal, body, advice):
    assert advice in refusal(body)


@pytest.mark.parametrize(
    "parameter", ["t: Table = Table('a')", "p: Price = Price(euros=1)", "s: str | None = ''"]
)
def test_a_default_that_would_arrive_changed_is_refused(refusal, parameter):
    assert "A parameter is text, so it would" in refusal(parameter, "@flow\ndef f({}): ...")


def test_a_table_is_refused_where_only_text_goes(loaded):
    text = "import pandas as pd\n@task\ndef frames() -> list[pd.DataFrame]: ...\n@flow\ndef f(): "
    [error] = loaded(text + "shell('s', 'true', env={'D': ref('input')}, for_each=frames())").errors
    assert "of the type DataFrame" in error.message


def test_a_sql_file_is_refused_if_it_would_read_none_as_empty(refusal, tmp_path):
    (tmp_path / "q.sql").write_text("select :limit")
    assert "nullif(:limit, '')" in refusal("step('q', sql_task={'file': {'path': 'q.sql'}})")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("n.sql", "select '${limit}'"),
        ("n.py", "# Databricks notebook source\nx[:none]\n# COMMAND ----------\n# MAGIC %sql select $limit"),
        ("n.ipynb", '{"cells": [{"cell_type": "code", "source": ["%sql select :limit"]}]}'),
    ],
)
def test_a_notebook_is_refused_if_its_sql_would_read_none_as_empty(refusal, tmp_path, file, text):
    (tmp_path / file).write_text(text)
    assert "nullif(:limit, '')" in refusal("step('n', notebook_task={'notebook_path': 'n'})")


def test_each_spelling_of_a_parameter_may_be_in_nullif(tmp_path):
    body = """sql("q", "select nullif({{limit}}, ''), NULLIF('{{none}}', ''), 'a :none'", connection="dw")"""
    assert load(written(tmp_path, body)).errors == []


def test_a_default_that_looks_like_a_reference_is_refused(refusal):
    assert 'write `ref("bizdate")`' in refusal("day='{{bizdate}}'", "@flow\ndef f({}): ...")


def test_a_misspelt_field_is_refused_at_its_line(tmp_path):
    file = written(tmp_path, "table().nam")
    [error] = load(file).errors
    assert (error.file, error.line) == ("flows.py", len(file.read_text().splitlines()))


def test_sql_in_a_notebook_that_is_included_is_checked_for_none(loaded, tmp_path):
    head = "# Databricks notebook source\n# MAGIC "
    (tmp_path / "parts").mkdir()
    (tmp_path / "outer.py").write_text(f'{head}%run "./parts/a loop"\n')
    (tmp_path / "parts/a loop.py").write_text(
        f"{head}%run ../outer\n\n# COMMAND ----------\n\n# MAGIC %sql\n# MAGIC select :most\n"
    )
    project = loaded("""
        @flow
        def f(most: int | None = None):
            step("report", notebook_task={"notebook_path": "outer"})
    """)
    assert "nullif(:most, '')" in str(project.blockers)
