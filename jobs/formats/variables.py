"""The value of each of a bundle's variables."""

from collections.abc import Iterable, Mapping
from typing import Any

from jobs.formats.document import Map, Place
from jobs.formats.project import Project
from jobs.formats.substitution import LookedUp, Unset
from jobs.spec.problems import did_you_mean

_DECLARATION = {"default", "description", "type", "lookup", "value"}


def variable_values(
    declared: Map, of_target: Map, saved: Map, given: Map, environ: Mapping[str, str | None], project: Project
) -> Map:
    """`saved` is from the target's overrides file, and `given` from `--var`."""
    for layer in (of_target, saved, given):
        for name, _, place in layer.entries():
            if name not in declared:
                project.error(f"The variable '{name}' is not declared.{did_you_mean(name, declared)}", place)
    values = Map()
    for name, written, place in declared.entries():
        declaration = _declaration(written, place)
        is_complex = declaration.get("type") == "complex"
        if (override := of_target.get(name)) is not None:
            is_bare = is_complex and not _spells_out_a_value(override)
            declaration = (_with_default if is_bare else _declaration)(override, of_target.places[name])
        if saved.get(name) is not None:
            declaration = (_with_default if is_complex else _declaration)(saved[name], saved.places[name])
        if (outside := given.get(name)) is None:
            outside = project.exported[f"BUNDLE_VAR_{name}"] = environ.get(f"BUNDLE_VAR_{name}")
        if outside is not None and is_complex:
            project.error(f"The variable '{name}' is complex, so only a file can set it.", place)
        if outside is None or is_complex:
            values.put(name, *_value(name, declaration, place, project))
        else:
            values.put(name, outside, place)
    return values


def refuse_unused(names: Iterable[str], place: Place, project: Project) -> None:
    """For the `--var` options given to a file that has no list of variables to check them against."""
    for name in sorted(names):
        project.error(f"--var {name} would have no effect: this file uses no such variable.", place)


def _declaration(written: Any, place: Place) -> Map:
    """A bare value is short for `default: value`."""
    if isinstance(written, Map) and written.keys() <= _DECLARATION:
        return written
    if isinstance(written, Map) and written.keys() & {"default", "description", "lookup"}:
        return written
    return _with_default(written, place)


def _spells_out_a_value(written: Any) -> bool:
    """A complex value may itself have a field such as `type` or `description`."""
    return isinstance(written, Map) and "default" in written and written.keys() <= _DECLARATION


def _with_default(value: Any, place: Place) -> Map:
    declaration = Map()
    declaration.put("default", value, place)
    return declaration


def _value(name: str, declaration: Map, place: Place, project: Project) -> tuple[Any, Place]:
    for kind, wanted, at in declaration.section("lookup").entries():
        project.finding(f"A lookup needs a Databricks workspace, so '{name}' is the {kind}'s name.", at)
        return LookedUp(wanted), at
    for field in ("value", "default"):
        if declaration.get(field) is not None:
            return declaration[field], declaration.places[field]
    return Unset(), place
