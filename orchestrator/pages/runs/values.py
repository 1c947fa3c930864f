"""What the panel shows of a run's data: an attempt's values with their types, and the written files."""

from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator

from headrace._shared.typed_values import (
    LARGE_JSON,
    TAG,
    file_name,
    in_brief,
    is_stored,
    is_typed,
    stored_in,
)
from runs.models import Run
from runs.store.listing import files_of, showable

_STORED_SHOWN = 20
_FILES_SHOWN = 20


@dataclass(frozen=True)
class StoredValue:
    """A table, a file, bytes or large JSON. Its task wrote `fields`, so they may be anything."""

    run_id: int
    name: str
    fields: dict[str, Any]

    @property
    def kind(self) -> str:
        return "JSON" if self.fields[TAG] == LARGE_JSON else self.fields[TAG]

    @property
    def url(self) -> str:
        return download_url(self.run_id, self.fields["digest"], file_name(self.name, self.fields))

    @property
    def columns(self) -> list[list[Any]]:
        return [column for column in _lists(self.fields.get("columns")) if len(column) == 2]

    @property
    def head(self) -> list[list[Any]]:
        return _lists(self.fields.get("head"))


def download_url(run_id: int, digest: str, name: str) -> str:
    return f"/runs/{run_id}/data/{digest if digest.isalnum() else 'unknown'}/?{urlencode({'name': name})}"


def small_values(values: dict[str, Any]) -> list[tuple[str, Any, str]]:
    """The name, the JSON and the type, unless it is JSON's own, of each value that is not in the store."""
    return [
        (name, in_brief(value), str(value.get("dtype", value[TAG])) if is_typed(value) else "")
        for name, value in values.items()
        if not is_stored(value)
    ]


def stored_values(run_id: int, values: dict[str, Any]) -> dict[str, Any]:
    found = (
        StoredValue(run_id, name + path, fields)
        for name in values
        for path, fields in stored_in(values[name])
    )
    return {"stored": list(islice(found, _STORED_SHOWN)), "more_stored": sum(1 for _ in found)}


def written_files(run: Run, page_number: str | None) -> dict[str, Any]:
    if not run.files_revision:
        return {}
    page = Paginator(files_of(run), _FILES_SHOWN).get_page(page_number)
    links = [
        (file, download_url(run.pk, file.digest, str(file).rpartition("/")[2]))
        for file in showable(run, page)
    ]
    return {"files": links, "file_page": page}


def _lists(value: Any) -> list[list[Any]]:
    return [item for item in value if isinstance(item, list)] if isinstance(value, list) else []
