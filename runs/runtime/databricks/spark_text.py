"""Finds the parts of a Spark SQL statement, and leaves its meaning to Spark."""

import re

PART = r"(?:\w+|`[^`]+`)"
NAME = rf"{PART}(?:\.{PART})*"
FLAGS = re.IGNORECASE | re.DOTALL
_QUOTED_OR_COMMENT = re.compile(r"""`[^`]*`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|--[^\n]*|/\*.*?\*/""", FLAGS)


def blanked(sql: str) -> str:
    """With spaces for its comments and for what its strings hold, so that the rest keeps its place."""

    def blank(match: re.Match[str]) -> str:
        first = match[0][0]
        if first == "`":
            return match[0]
        return " " * len(match[0]) if first in "-/" else first + " " * (len(match[0]) - 2) + first

    return _QUOTED_OR_COMMENT.sub(blank, sql)


def strings(sql: str) -> list[re.Match[str]]:
    """Its string literals, with their quotes."""
    return [match for match in _QUOTED_OR_COMMENT.finditer(sql) if match[0][0] in "'\""]


def without_comments(sql: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda match: " " if match[0][0] in "-/" else match[0], sql)


def outermost(sql: str) -> str:
    """As `blanked`, and with spaces for all that is in brackets."""
    depth, kept = 0, []
    for token in re.findall(r"`[^`]*`|.", blanked(sql), FLAGS):
        depth -= token == ")"
        kept.append(" " * len(token) if depth else token)
        depth += token == "("
    return "".join(kept)


def split(sql: str, separator: str) -> list[str]:
    """At the separators that are in no string and no brackets."""
    cuts = [edge for match in re.finditer(separator, outermost(sql), FLAGS) for edge in match.span()]
    edges = [0, *cuts, len(sql)]
    return [sql[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]


def parts(name: str) -> list[str]:
    return [part.strip("`").lower() for part in re.findall(PART, name)]


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def quoted(*names: str) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in names)
