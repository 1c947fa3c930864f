"""Matches the fields of structs by name, as Delta's MERGE and UPDATE do. A cast would match them by place."""

from typing import Any

from .spark_text import literal, quoted


def reordered(value: str, given: Any, wanted: Any, depth: int = 0) -> str:
    """`value` is SQL of the type `given`. Both types are as Spark writes them in JSON."""
    if not (isinstance(given, dict) and isinstance(wanted, dict) and given["type"] == wanted["type"]):
        return value
    if given["type"] == "struct":
        return _struct(value, _fields(given), _fields(wanted), depth)
    key, item = f"_key{depth}", f"_item{depth}"
    for part, function, arguments, own in (
        ("elementType", "transform", item, item),
        ("keyType", "transform_keys", f"({key}, {item})", key),
        ("valueType", "transform_values", f"({key}, {item})", item),
    ):
        if (inner := reordered(own, given.get(part), wanted.get(part), depth + 1)) != own:
            value = f"{function}({value}, {arguments} -> {inner})"
    return value


def _struct(value: str, given: dict[str, Any], wanted: dict[str, Any], depth: int) -> str:
    if given.keys().isdisjoint(wanted):  # as in `struct(1, 2)`, only their places can be meant
        return value
    if given.keys() != wanted.keys():
        raise ValueError(
            f"The table has a struct with the fields {', '.join(wanted)}, and is given one with "
            f"{', '.join(given)}. Build it with named_struct."
        )
    plain = {name: f"({value}).{quoted(name)}" for name in given}
    fields = {name: reordered(plain[name], given[name], kind, depth) for name, kind in wanted.items()}
    if list(fields.items()) == list(plain.items()):
        return value
    pairs = ", ".join(f"{literal(name)}, {field}" for name, field in fields.items())
    return f"IF(({value}) IS NULL, NULL, named_struct({pairs}))"


def _fields(struct: dict[str, Any]) -> dict[str, Any]:
    return {field["name"].lower(): field["type"] for field in struct["fields"]}
