"""Whatever a flow's body does with a value that is not known yet, it is right or it is refused."""

import json
import re
import subprocess
import sys

import pytest

from jobs.formats.loading import load
from tests.docs.pages import ROOT

#: Each must give what plain Python gives, once the run has filled the values in.
RIGHT = r"""
text
"a" + str(day) + text * 2
"%s of %03d" % (text, 7) + "%(d)s" % {"d": day}
"{}/{name}".format(text, name=day)
"/".join([text, "x"]) + ",".join(map(str, [day, day])) + "".join(f"{n}{day}" for n in (1, 2))
"in/$".replace("$", text)
[Path(f"{Path('out') / 'new'}/{text}.csv"), Path(f"{day}/a")]
[Path("out") / text, Path("out") / f"dt={day}" / "a", "in" / Path(text)]
[Path("a", text), Path().joinpath(text)]
[helper.Pair(text, 1).left, helper.Fields(held=text), helper.Lazy(text).held, helper.Typed[str](text).held]
[helper.wrapped(text), helper.entered(text), helper.grown(text), helper.Table.ORDERS + text]
[re.sub("a", lambda _: "b", "a") + helper.same(text), sorted("ba", key=helper.same), {"a": text} | {"b": 1}]
[helper.same(text) for _ in filter(helper.same, [0, 1])] + list(map(helper.same, [text]))
[text or "none", "yes" if text else "no", text is None, day is None, isinstance(text, str)]
[len([text, day]), "a" in {"a": text}, sorted({"b": day, "a": day}), dict(a=text).get("a")]
[each for _, each in enumerate(reversed([text, "x"]))] + list(*zip([text]))
[Box(text).held, f"{Box(day).held}!", dataclasses.replace(Box(1), held=text).held]
[helper.same(text), functools.partial(helper.same, text)(), helper.Child(text).held]
[iter([text]).__next__(), (each for each in [text]).send(None), itertools.chain([text]).__next__()]
[sorted(name for name in {"b": text, "a": day}), max(iter({"a": text})), "a" in iter({"a": text})]
[installed.month_of(iter(["a"]).__next__), installed.first(items=(name for name in {"a": text}))]
helper.reusing(text)
"{text}".format(**{"text": locals()["text"]})
[limit is helper.ABSENT, "{{name}}".upper(), re.sub("a", "b", "banana")[:3], 7 % 4, 1 < 2 < 3]
""".strip().splitlines()

REFUSED = r"""
text.replace("-", "")
text[:7]
str(day)[:7]
("a" + str(day)).upper()
("a%s" % day).split("-")
"a{}".format(day).title()
"_".join(["a", str(day)]).endswith("1")
str.upper(text)
getattr(text, "upper")()
len(text)
text == "sales_2026-01-31"
"a" < text < "z"
"2026" in text
text in ("a", "b")
text in {"a": 1}
"a" in (each for each in [text])
[text] == ["a"]
Box(text) == Box("a")
1 if f"{day}" else 2
not str(day)
str(day) or "today"
[each for each in text]
[*text]
list(text)
"-".join(text)
{"a": 1}.get(text)
{"a": 1}[text]
{text: 1}
{text, "a"}
[text, "a"].index("a")
sorted([text, "a"])
max(f"{n}{day}" for n in (1, 2))
list(map(str.upper, [text]))
functools.partial(re.sub, "-", "")(text)
Path(text).stem
(Path("out") / text).with_suffix(".csv")
Path(text).exists()
Path("out") / f"{day}"
f"{day}" / Path("out")
Path(f"{day}") / "out"
Path("out", f"{day}")
Path("out").joinpath(f"{day}")
Path(f"./{day}")
os.path.join("out", f"{day}")
f"{Path(text)}.csv"
helper.descend(Box(Path("out")), f"{day}")
Path("out") / f"./{day}"
"-".join([day, "a"])
",".join(each for each in [limit])
(limit > 2) & (limit < 3)
~(limit > 2)
nothing() is None
re.sub("a", lambda _: text, "a")
sorted("ab", key=lambda each: f"{each}{day}")
sorted("ab", key={"a": text, "b": "b"}.get)
sorted([day, "a"], key=str)
list(itertools.groupby("ab", lambda _: text))
json.dumps(object(), default=lambda _: text)
installed.month_of(lambda: text)
installed.forgiving(lambda: text)
installed.month_of(Box(text).__repr__)
installed.month_of(iter([text]).__next__)
installed.month_of(reversed([text]).__next__)
installed.month_of(iter({"a": text}.values()).__next__)
installed.month_of(itertools.chain([text]).__next__)
installed.month_of(functools.partial(next, iter([text])))
installed.month_of((f"{day}" for _ in "a").__next__)
installed.month_of((f"{unannotated()}" for _ in "a").__next__)
installed.month_of(map(lambda _: text, "a").__next__)
installed.month_of(helper.giving([text]).__next__)
installed.first(items=iter([text]))
installed.first(zip([iter([text])]))
installed.first([iter([text])])
installed.filled(lambda found: found.update(day=text))
helper.filling(text, early=False)
helper.filling(text, early=True)
helper.declaring(text)
helper.lending(installed.Lazy, text)
helper.lending(installed.nested, text)
helper.lending(installed.closure, text)
helper.Encoder().encode(object())
helper.Month(text)
helper.Name(text)
helper.Letters(text)
helper.Model(name=text)
helper.Checked(text)
helper.cut(text)
installed.Month("") + text
setattr(installed.Month(""), "text", text)
helper.store(installed.Month(""), text)
helper.export(text)
helper.configure(text)
helper.suppressing(text)
os.path.basename(text)
re.sub("-", "", text)
json.dumps({"day": text})
urlencode({"day": day})
int(text)
hash(text)
repr(day)
f"{text:.7}"
f"{text!r}"
f"{day=}"
f"{day!s:>20}"
f"{'a':{limit}}"
f"{[day]}"
f"{limit > 1}"
str(Box(day))
"%.7s" % text
"%r" % (day,)
"{:.7}".format(text)
"{0[0]}".format(text)
(text + "{}").format(1)
limit is None
None is not limit
Box(limit).held is None
{"a": limit}["a"] is None
maybe() is None
unannotated() is None
count().held is None
flag is True
(limit > 1) is True
isinstance(day, str)
type(day)
helper.compact(text)
helper.or_ten(limit)
helper.kind_of(limit)
helper.forgiving(text)
helper.catching(maybe)
helper.after_a_branch(count)
installed.compact(text)
""".strip().splitlines()

HELPER = """
import collections, contextlib, enum, functools, json, os, typing
import installed, pydantic
from headrace import if_, ref
ABSENT = object()
def same(value): return value
def giving(items): yield from items
def compact(text): return text.replace("-", "")
def or_ten(limit): return 10 if limit is None else limit
def kind_of(value):
    match value:
        case None: return "none"
def forgiving(text):
    try: return text[:7]
    except Exception: return "unknown"
def catching(task):
    try: task()
    except ConnectionError: pass
def after_a_branch(task):
    with if_(ref("job.run_id") > 1): result = task()
    return result is None
class Parent:
    def __init__(self, held): self.held = held
class Child(Parent):
    def __init__(self, held): super().__init__(held)
class Pair(typing.NamedTuple):
    left: object
    right: object
class Fields(typing.TypedDict):
    held: object
class Lazy:
    def __init__(self, held): self._held = held
    @functools.cached_property
    def held(self): return self._held
class Typed(Parent, typing.Generic[typing.AnyStr]): ...
class Table(enum.StrEnum):
    ORDERS = "orders_"
@functools.wraps(installed.compact)
def wrapped(text): return text
@contextlib.contextmanager
def holding(text): yield text
def entered(text):
    with holding(text) as held: return held
def grown(text):
    box, keys = Parent(["a", "b"]), iter([0, 1])
    same = box.held
    box.held += [text]
    box.held[next(keys)] += text
    box.held[1:2] *= 2
    text += "!"
    return [same, text, next(keys)]
def descend(box, text): box.held /= text
class Encoder(json.JSONEncoder):
    def default(self, _): return f"{ref('bizdate')}"
class Month(installed.Month): ...
class Name(str): ...
class Letters(list): ...
class Model(pydantic.BaseModel, str_to_upper=True):
    name: str
@pydantic.dataclasses.dataclass(config={"str_to_upper": True})
class Checked:
    name: str
@installed.cutting
def cut(text): return text
def store(month, text): month.text = text
def export(text): os.environ["DAY"] = text
def configure(text): installed.SETTINGS["day"] = text
def filling(text, early):
    def fill(found):
        found["day"] = text
        if early: return
    return installed.filled(fill)
def lending(make, text):
    kept = make(items := [])
    items.append(text)
    return kept()
def reusing(text):
    copied, parsed, queue = installed.Lazy(list(items := ["a"])), json.loads("[]"), collections.deque()
    for each in (items, parsed, queue): each.append(text)
    return [copied(), items, parsed, list(queue)]
def declaring(text):
    class Options: day = text
    return installed.filled(Options)
def suppressing(text):
    with contextlib.suppress(Exception): return text[:7]
"""
INSTALLED = """
import functools
SETTINGS = {}
def compact(text): return text[:7]
def first(items): return next(iter(items))[:7]
def month_of(get): return get()[:7]
def forgiving(get):
    try: return get()[:7]
    except Exception: return "unknown"
def filled(fill):
    fill(found := {})
    return found["day"][:7]
def cutting(function): return functools.wraps(function)(lambda text: function(text[:7]))
class Lazy:
    __slots__ = ["items"]
    def __init__(self, items): self.items = items
    def __call__(self): return self.items[0][:7]
def nested(items): return Outer(Lazy(items))
class Outer:
    def __init__(self, inner): self.parts = [inner]
    def __call__(self): return self.parts[0]()
def closure(items): return lambda: items[0][:7]
class Month:
    def __init__(self, text): self.text = text[:7]
    def __add__(self, text): return text[:7]
"""
HEAD = """\
from __future__ import annotations
import dataclasses, functools, itertools, json, os, re
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlencode
from headrace import flow, task
import helper, installed
@dataclasses.dataclass
class Box:
    held: object
    shared: ClassVar[list] = []
@task
def maybe() -> int | None: ...
@task
def nothing() -> None: ...
@task
def unannotated(): ...
@task
def count() -> Box: ...
@task
def use(value): return value
"""
CASE = """\
@flow
def case_{}(day: str, flag: bool = False, limit: int | None = None):
    text = f"sales_{{day}}"
    return use([{}])
"""
#: One process reads all the cases, each as the command would, and also calls it as plain Python.
READER = """
import json, sys
from headrace._api.compiling import compiled
from headrace._api.rewriting import guard_imports
from headrace._readers.__main__ import _fault
from headrace._shared.typed_values import plain as as_json
folder = sys.argv[1]
sys.path += [folder, folder + "/site-packages"]
import cases
plain = [getattr(cases, f"case_{n}").function("2026-01-31") for n in range(int(sys.argv[2]))]
del sys.modules["cases"], sys.modules["helper"], sys.modules["installed"]
guard_imports()
import cases
def outcome(flow):
    try:
        return as_json(compiled(flow)["settings"]["tasks"][-1]["function_task"]["arguments"]["value"])
    except Exception as error:
        return _fault(error, folder) | {"type": type(error).__name__}
read = [outcome(flow) for name, flow in vars(cases).items() if name.startswith("case_")]
print(json.dumps([plain, read], default=str))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("unknown"), RIGHT + REFUSED
    (folder / "helper.py").write_text(HELPER)
    (folder / "site-packages").mkdir()
    (folder / "site-packages/installed.py").write_text(INSTALLED)
    (folder / "cases.py").write_text(HEAD + "".join(CASE.format(*each) for each in enumerate(cases)))
    command = [sys.executable, "-c", READER, folder, str(len(RIGHT))]
    plain, read = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    return dict(zip(RIGHT, plain, strict=True)), dict(zip(cases, read, strict=True))


@pytest.mark.parametrize("case", RIGHT)
def test_holding_and_joining_give_what_python_gives(outcomes, case):
    plain, read = outcomes
    assert json.dumps(read[case]).replace("{{job.parameters.day}}", "2026-01-31") == json.dumps(plain[case])


@pytest.mark.parametrize("case", REFUSED)
def test_what_needs_the_value_is_refused_at_its_line(outcomes, case):
    fault = outcomes[1][case]
    assert fault["type"] == "FlowError" and "a task" in fault["error"]
    file, line = fault["place"]
    with open(file) as source:
        at_fault = source.readlines()[line - 1]
    calls_a_class_or_library = re.match(r"helper\.(cut|Month|Name|Letters|Model|Checked)\(", case)
    is_in_helper = case.startswith("helper.") and not calls_a_class_or_library
    assert file.endswith("helper.py") if is_in_helper else case in at_fault


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("a(f'sales_{day}'[:7])", "cut, change or test it there"),
        ("a(Path('out') / f'{day}')", 'one f-string, as in `Path(f"out/{day}.csv")`'),
        ("a(dict(zip([f'a{day}'], [1])))", "A key of x must be known"),
        ("a.options(updates_tables=[f't_{day}'])(1)", "updates_tables must be known"),
        ("sql('q', 'select 1', connection=f'dw_{day}')", "connection must be known"),
        ("shell('s', 'true', env={'A': f'x{a(1)}'})", "have a task make the text"),
    ],
)
def test_loading_refuses_text_that_would_not_arrive_as_written(loaded, body, advice):
    [error] = loaded(f"@task\ndef a(x): ...\n@flow\ndef f(day: str):\n    {body}").errors
    assert (error.file, error.line) == ("flows.py", 12) and advice in error.message


def test_a_bundle_s_helper_is_guarded_although_its_bytecode_is_cached(tmp_path):
    (tmp_path / "headrace.yml").write_text("bundle: {name: b}\ninclude: [daily.py]")
    (tmp_path / "names.py").write_text("def month(text):\n    return text[:7]")
    (tmp_path / "daily.py").write_text(
        "from headrace import flow\nimport names\n@flow\ndef daily(day: str): names.month(f'{day}.csv')"
    )
    subprocess.run([sys.executable, "-m", "py_compile", tmp_path / "names.py"], check=True)
    [error] = load(tmp_path).errors
    assert (error.file, error.line) == ("names.py", 2)


def test_tasks_may_be_chained_in_a_loop(loaded):
    project = loaded("""
        @task
        def a() -> None: ...
        @flow
        def chain():
            previous = []
            for _ in range(2):
                previous = a.after(previous)()
    """)
    assert [edge.task_key for edge in project.choose("chain").job.tasks[1].depends_on] == ["a"]
