"""Fits the rows of an append to a table's columns, by name, as Delta does."""

from typing import Any

from .spark_text import quoted

#: Spark would silently cut the one down to the other.
_FRACTIONS, _WHOLE = ("float", "double", "decimal"), ("byte", "short", "integer", "long")


def fitted(frame: Any, schema: Any, table: str, merges: bool) -> tuple[Any, list[Any]]:
    """Returns the frame with all of the table's columns and then its new ones, and the new ones' fields."""
    from pyspark.sql.functions import expr

    own, known = {field.name.lower(): field for field in frame.schema}, _lowered(schema.names)
    if len(own) < len(frame.columns):
        raise ValueError(f"The rows for {table} have two columns of one name. Rename or drop one.")
    added = [field for name, field in own.items() if name not in known]
    if added and not merges:
        raise ValueError(
            f"{table} has no column {', '.join(field.name for field in added)}. "
            'To add columns, write with .option("mergeSchema", "true").'
        )

    def column(field: Any) -> Any:
        given = own.get(field.name.lower())
        if given is None or given.dataType.typeName() == "void":
            default = "NULL" if given else field.metadata.get("CURRENT_DEFAULT", "NULL")
            return expr(default).cast(field.dataType).alias(field.name)
        if given.dataType.typeName() in _FRACTIONS and field.dataType.typeName() in _WHOLE:
            raise ValueError(f"The column {field.name} of {table} holds whole numbers. Round and cast it.")
        return frame[quoted(given.name)].alias(field.name)

    return frame.select(*map(column, [*schema, *added])), added


def require_types(frame: Any, schema: Any, table: str) -> None:
    """Files that differ in a column's type cannot be read together."""
    for given, wanted in zip(frame.schema, schema, strict=False):
        if (has := given.dataType.simpleString()) != (needs := wanted.dataType.simpleString()):
            raise ValueError(
                f"The column {wanted.name} of {table} is {needs}, not {has}, and mergeSchema only adds whole "
                "columns here. Cast it, or overwrite the table."
            )


def require_partitions(given: list[str] | None, partitions: list[str], table: str) -> None:
    if given and _lowered(given) != _lowered(partitions):
        raise ValueError(
            f"{table} is partitioned by {', '.join(partitions) or 'nothing'}, not by {', '.join(given)}. "
            "Leave partitionBy out, or overwrite the whole table."
        )


def kept_partitions(frame: Any, partitions: list[str]) -> list[str]:
    """Those that an overwrite keeps. Without them, a later overwrite of one partition would replace all."""
    return partitions if set(_lowered(partitions)) < set(_lowered(frame.columns)) else []


def _lowered(names: list[str]) -> list[str]:
    return [name.lower() for name in names]
