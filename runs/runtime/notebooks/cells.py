"""Reads a notebook's cells."""

from headrace._shared.notebook_cells import Cell, cells_in

from .. import project_files
from ..failures import TaskError


def read(path: str) -> list[Cell]:
    text = project_files.read(path)
    try:
        return cells_in(text, path)
    except ValueError as error:
        raise TaskError(str(error)) from None
