"""What a reader or a writer of pyspark has been given. It does not tell, so that is noted as it arrives."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from operator import methodcaller
from typing import Any

AUTO_MERGE = "spark.databricks.delta.schema.autoMerge.enabled"
_PAST = "Only a table's present rows are kept. Keep a date in a column, and filter by it."
#: Options of Delta that Parquet would silently ignore, and what to do instead.
_NEED_DELTA = {
    "replaceWhere": (
        "A write would replace all of the table, not a part of it. Read the rows to keep, add the new ones, "
        "and overwrite it with those."
    ),
    "txnAppId": "A repeated write would double its rows. Use MERGE.",
    **dict.fromkeys(("versionAsOf", "timestampAsOf", "readChangeFeed", "readChangeData"), _PAST),
    **dict.fromkeys(("startingVersion", "startingTimestamp"), _PAST),
}


def choices(owner: Any) -> dict[str, Any]:
    """Its options, and its `format`, `mode` and `partitionby`. All names are in lower case."""
    return vars(owner).setdefault("_headrace_choices", {})


def note(call: partial, /, *arguments: Any, **options: Any) -> Any:
    """Makes a call such as `option` or `mode`, and notes what it sets."""
    kind, given = call.func.__name__, [*arguments, *options.values()]
    result = call(*arguments, **options)
    chosen: dict[str, Any]
    if kind in ("partitionBy", "partitionedBy"):
        chosen = {"partitionBy": list(given[0] if given and isinstance(given[0], (list, tuple)) else given)}
    elif kind == "tableProperty":
        chosen = {"properties": choices(result).get("properties", {}) | {given[0]: given[1]}}
    else:
        pairs = options if kind == "options" else {given[0] if kind == "option" else kind: given[-1]}
        chosen = {key: str(value) for key, value in pairs.items() if value is not None}
    choices(result).update({key.lower(): value for key, value in chosen.items()})
    _calls(result).append(methodcaller(kind, *arguments, **options))
    return result


def set_up_like(writer: Any, other: Any) -> Any:
    """Repeats the calls that were noted for `other`."""
    for call in _calls(other):
        call(writer)
    return writer


def _calls(owner: Any) -> list[methodcaller]:
    return vars(owner).setdefault("_headrace_calls", [])


def options_of(owner: Any) -> dict[str, str]:
    others = ("format", "using", "mode", "path", "partitionby", "properties", "table")
    return {key: value for key, value in choices(owner).items() if key not in others}


def by_name(call: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments, with those given by position under their names too."""
    parameters = inspect.signature(call).parameters.values()
    names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
    return dict(zip(names, arguments, strict=False)) | options


def set_up(writer: Any, format: str | None, mode: str | None, partitionBy: Any, **options: Any) -> Any:
    """Applies the arguments of a call such as `save`."""
    writer.mode(mode).options(**options)
    if format is not None:
        writer.format(format)
    if partitionBy is not None:
        writer.partitionBy(partitionBy)
    return writer


def chose(owner: Any, name: str, *values: str) -> bool:
    return choices(owner).get(name, "").lower() in values


def merges_schema(writer: Any) -> bool:
    return _setting(writer, "mergeschema", AUTO_MERGE) == "true"


def is_dynamic(writer: Any) -> bool:
    """Whether an overwrite replaces only the partitions that it has rows for."""
    return _setting(writer, "partitionoverwritemode", "spark.sql.sources.partitionOverwriteMode") == "dynamic"


def _setting(writer: Any, option: str, of_session: str) -> str:
    return (choices(writer).get(option) or writer._spark.conf.get(of_session, None) or "").lower()


def refuse_checks(properties: str) -> None:
    """Delta keeps a CHECK in a table's property, which Parquet would keep too and never enforce."""
    if found := re.search(r"\bdelta\.constraints\.\w+", properties, re.IGNORECASE):
        raise NotImplementedError(
            f"Tables are Parquet here, and {found[0]} needs Delta. Check the rows before writing them."
        )


def refuse_delta_options(owner: Any) -> None:
    for name, instead in _NEED_DELTA.items():
        if choices(owner).get(name.lower(), "false").lower() != "false":
            raise NotImplementedError(f"Tables are Parquet here, and {name} needs Delta. {instead}")
