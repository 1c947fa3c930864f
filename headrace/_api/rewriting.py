"""Rewrites a project's modules as they are imported, so that guards see what they do with each value.

A placeholder refuses what it cannot answer, but Python lets no object answer `is`, and an f-string leaves
plain text. Only the process that reads flows does this. A task's process imports the code as it is written.
"""

import ast
import builtins
import os
from copy import copy
from importlib.machinery import SourceFileLoader
from types import CodeType, SimpleNamespace
from typing import Any

from headrace._api import guards, handovers
from headrace._api.unknowns import guarded_modules

_GUARDS = "__headrace__"
#: For each kind of node, the fields whose values pass through a guard.
_GUARDED: dict[type[ast.AST], dict[str, str]] = {
    **{kind: {"test": "tested"} for kind in (ast.If, ast.IfExp, ast.While, ast.Assert)},
    **{kind: {"value": "opened"} for kind in (ast.Starred, ast.YieldFrom)},
    **{kind: {"value": "returned"} for kind in (ast.Return, ast.Yield)},
    ast.Lambda: {"body": "returned"},
    ast.GeneratorExp: {"elt": "yielded"},
    ast.Attribute: {"value": "reached"},
    ast.For: {"iter": "opened"},
    ast.comprehension: {"iter": "opened", "ifs": "tested"},
    ast.Subscript: {"value": "opened", "slice": "compared"},
    ast.Dict: {"keys": "compared"},
    ast.DictComp: {"key": "compared"},
    ast.Set: {"elts": "compared"},
    ast.SetComp: {"elt": "compared"},
    ast.Match: {"subject": "known"},
    ast.match_case: {"guard": "tested"},
}
#: The operators whose names in the module `operator` are not their own in lower case.
_OPERATORS = {"Mult": "mul", "MatMult": "matmul", "Div": "truediv"}
#: These must stay as they are written.
_LEFT_ALONE = ("annotation", "returns", "pattern")


def guard_imports() -> None:
    """From now on, this process rewrites the project's modules, and installed ones that use Headrace."""
    cached, plain = SourceFileLoader.get_code, SourceFileLoader.source_to_code

    def get_code(loader: Any, name: str) -> CodeType | None:
        source = loader.get_data(loader.path)
        return (
            source_to_code(loader, source, loader.path) if _is_own(loader, source) else cached(loader, name)
        )

    def source_to_code(loader: Any, source: Any, path: str, *rest: Any, **options: Any) -> CodeType:
        if not _is_own(loader, source):
            return plain(loader, source, path, *rest, **options)
        guarded_modules.add(loader.name)
        tree = ast.fix_missing_locations(_rewritten(ast.parse(source, path)))
        return compile(tree, path, "exec", dont_inherit=True)

    setattr(builtins, _GUARDS, SimpleNamespace(**vars(guards) | vars(handovers)))
    for method in (get_code, source_to_code):
        setattr(SourceFileLoader, method.__name__, method)


def _is_own(loader: SourceFileLoader, source: bytes) -> bool:
    if "-packages" in loader.path:
        is_users = b"from headrace" in source or b"import headrace" in source
    else:
        is_users = not loader.path.startswith(os.path.dirname(os.__file__) + os.sep)
    return is_users and not loader.name.startswith("headrace.")


def _rewritten(node: Any) -> Any:
    if isinstance(node, list):
        return [_rewritten(each) for each in node]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.AugAssign):
        return _block(node, *_rewritten(_spelled_out(node)))
    for field, value in ast.iter_fields(node):
        if field not in _LEFT_ALONE:
            setattr(node, field, _rewritten(value))
    for field, guard in _GUARDED.get(type(node), {}).items():
        setattr(node, field, _through(guard, getattr(node, field)))
    return _replaced(node)


def _spelled_out(node: ast.AugAssign) -> list[ast.stmt]:
    """`a[b] += c` as plain assignments, which still evaluate `a` and `b` once."""
    steps: list[ast.stmt] = []
    read = copy(node.target)
    for field in {ast.Attribute: ["value"], ast.Subscript: ["value", "slice"]}.get(type(read), []):
        name = f"{_GUARDS}{field}__"
        steps.append(ast.Assign([ast.Name(name, ast.Store())], getattr(read, field)))
        for each in (read, node.target):
            setattr(each, field, ast.Name(name, ast.Load()))
    read.ctx = ast.Load()
    steps.append(ast.Assign([node.target], ast.copy_location(_InPlace(read, node.op, node.value), node)))
    return [ast.copy_location(step, node) for step in steps]


class _InPlace(ast.BinOp):
    """The operation of an augmented assignment."""


def _replaced(node: ast.AST) -> ast.AST:
    match node:
        case ast.Call(function, arguments, named):
            # The call itself stays in the caller's frame, which `super()` and `locals()` look at.
            node.func, node.args, node.keywords = (
                _guard("call", node, function, *arguments, named=named),
                [],
                [],
            )
            return _guard("made", node, node)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            node.body.append(ast.Expr(_guard("returned", node)))
        case ast.Return(None | ast.Constant()):
            return _block(node, ast.Expr(_guard("returned", node)), node)
        case ast.Attribute(owner, _, ast.Store()) | ast.Subscript(owner, _, ast.Store()):
            node.value = _through("target", owner)
        case ast.Compare(left, [operator], [right]):
            return _guard("compare", node, ast.Constant(type(operator).__name__), left, right)
        case ast.Compare(left, _, others):
            node.left, node.comparators = _through("known", left), _through("known", others)
        case ast.BinOp(left, operation, right):
            name = _OPERATORS.get(name := type(operation).__name__, name.removeprefix("Bit").lower())
            return _guard("operate", node, ast.Constant("i" * isinstance(node, _InPlace) + name), left, right)
        case ast.Assign([ast.Tuple() | ast.List(), *_], value):
            node.value = _through("opened", value)
        case ast.BoolOp(_, [*tests, last]):
            node.values = [*_through("tested", tests), last]
        case ast.UnaryOp(ast.Not(), operand):
            node.operand = _through("tested", operand)
        case ast.FormattedValue(value, conversion, style):
            is_plain = conversion in (-1, ord("s")) and not style
            node.value = _through("shown" if is_plain else "known", value)
            for part in getattr(style, "values", ()):
                if isinstance(part, ast.FormattedValue):
                    part.value = _through("known", part.value)
        case ast.Try(body, handlers):
            # No `except Exception` may swallow a refusal.
            handlers.insert(0, ast.ExceptHandler(_named("FlowError"), None, [ast.Raise()]))
            if not any(isinstance(each, ast.Yield) for each in ast.walk(node)):  # not a context manager
                node.body = [ast.With([ast.withitem(_guard("trying", node))], body)]
    return node


def _through(guard: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_through(guard, each) for each in value]
    is_target = isinstance(value, ast.Name | ast.Attribute | ast.Subscript | ast.Tuple | ast.List) and (
        isinstance(value.ctx, ast.Store)
    )
    is_no_value = value is None or is_target or isinstance(value, ast.Constant | ast.Starred)
    return value if is_no_value else _guard(guard, value, value)


def _block(place: ast.AST, *statements: ast.stmt) -> ast.stmt:
    return ast.copy_location(ast.If(ast.Constant(True), list(statements), []), place)


def _guard(name: str, place: ast.AST, *arguments: ast.expr, named: Any = ()) -> ast.Call:
    return ast.copy_location(ast.Call(_named(name), list(arguments), list(named)), place)


def _named(name: str) -> ast.Attribute:
    return ast.Attribute(ast.Name(_GUARDS, ast.Load()), name, ast.Load())
