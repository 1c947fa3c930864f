"""Tells the double braces that a run fills in from those that are another tool's."""

import re

#: Databricks' deprecated names, and what they stand for.
OLD_NAMES = {
    "job_id": ("job", "id"),
    "run_id": ("task", "run_id"),
    "parent_run_id": ("job", "run_id"),
    "task_key": ("task", "name"),
    "start_date": ("task", "start_time", "iso_date"),
    "start_time": ("task", "start_time", "timestamp_ms"),
    "task_retry_count": ("task", "retry_count"),
}
BRACES = re.compile(r"\{\{([^{}\n]{1,600})\}\}")
LENGTH = re.compile(r"len\s*\((.*)\)")

_NAMESPACES = {"job", "task", "tasks", "workspace", "backfill", "input", "bizdate", "secrets"}
_LEADING_NAME = re.compile(r"\(?\s*(\w+)(?=$|[./]|\s*[+-])")


def namespace_of(inner: str) -> str | None:
    """Of the text between the braces. None if it is not meant as a reference."""
    if (inner := inner.strip()) in OLD_NAMES:
        return OLD_NAMES[inner][0]
    if length := LENGTH.fullmatch(inner):
        return namespace_of(length[1])
    name = _LEADING_NAME.match(inner)
    return name[1] if name and name[1] in _NAMESPACES else None
