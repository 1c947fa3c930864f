"""A notebook's cells: Databricks' source format, `.ipynb`, or a plain file as one cell."""

import json
import os
import re

EXTENSIONS = (".py", ".sql", ".ipynb")
_LANGUAGES = {".sql": ("sql", "--"), ".scala": ("scala", "//"), ".r": ("r", "#")}
_HEADER = "Databricks notebook source"
#: Databricks' magics that take the whole cell. Others, such as %pip or %%time, are for IPython.
_CELL_MAGIC = re.compile(
    r"\s*(?:%%(md|sql|python|py)|%(md|sql|sh|python|py|scala|r|fs|skip|environment))\b(?:-sandbox)?", re.I
)
#: One notebook's path, and values for its widgets.
_LONE_RUN = re.compile(r"""\s*%(run)(?=\s+(?:"[^"]*"|\S+)(?:\s+\$\w+=(?:"[^"]*"|\S*))*\s*\Z)""")


class Cell:
    def __init__(self, number: int, language: str, text: str, line: int = 1, title: str = "") -> None:
        self.number, self.title = number, title
        #: As its author sees it, with its magic.
        self.source = text
        magic = _CELL_MAGIC.match(text) or _LONE_RUN.match(text)
        if language == "md":
            self.language, self.text = language, text
        elif magic:
            self.language = magic[magic.lastindex or 0].lower()
            self.text = text[magic.end() :].lstrip(" ")
            line += magic[0].count("\n")
        else:
            self.language = "python" if text.lstrip().startswith(("%", "!")) else language
            self.text = text
        #: The line at which `text` starts: of the file, or in an `.ipynb` of the cell.
        self.line = line


def cells_in(text: str, path: str) -> list[Cell]:
    """Raises ValueError."""
    extension = os.path.splitext(path)[1].lower()
    if extension == ".ipynb":
        return _from_json(text, path)
    language, leader = _LANGUAGES.get(extension, ("python", "#"))
    lines = text.split("\n")
    if lines[0].strip() != f"{leader} {_HEADER}":
        return [Cell(1, language, text)]
    breaks = [index for index, line in enumerate(lines) if line.rstrip() == f"{leader} COMMAND ----------"]
    spans = zip([0, *breaks], [*breaks, len(lines)], strict=True)
    return [
        _from_lines(number, language, lines[start + 1 : end], leader, start + 2)
        for number, (start, end) in enumerate(spans, 1)
    ]


def _from_lines(number: int, language: str, lines: list[str], leader: str, line: int) -> Cell:
    """A cell in another language is all comments, with its own lines marked MAGIC."""
    mark, title_mark = f"{leader} MAGIC", f"{leader} DBTITLE "
    first = next((index for index, each in enumerate(lines) if each.strip()), 0)
    title = ""
    if lines and lines[first].startswith(title_mark):
        title, lines[first] = lines[first].partition(",")[2].strip(), ""
    is_wrapped = all(each.startswith(leader) or not each.strip() for each in lines)
    if is_wrapped and any(each.startswith(mark) for each in lines):
        lines = [each[len(mark) + 1 :] if each.startswith(mark) else "" for each in lines]
    return Cell(number, language, "\n".join(lines), line, title)


def _from_json(text: str, path: str) -> list[Cell]:
    try:
        notebook = json.loads(text)
        metadata = notebook.get("metadata", {})
        origin = metadata.get("application/vnd.databricks.v1+notebook") or metadata.get("kernelspec", {})
        languages = {"code": origin.get("language", "python").lower(), "markdown": "md"}
        return [
            Cell(number, languages[cell["cell_type"]], "".join(cell["source"]))
            for number, cell in enumerate(notebook["cells"], 1)
            if cell["cell_type"] in languages
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{os.path.basename(path)} is not a Jupyter notebook of format 4: {error!r}."
        ) from None
