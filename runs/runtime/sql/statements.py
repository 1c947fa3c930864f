"""A script's statements as a task runs them, and their `:name` parameters."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Dialect

from headrace._shared.sql_splitter import TRANSACTION_WORDS, WITHOUT_BLOCKS, pieces
from headrace._shared.sql_tokens import STRING, SqlToken, family, tokenize

from ..failures import TaskError
from .mysql_scripts import with_semicolons
from .parameters import ParameterUse, find_parameters

_MARKERS = {
    "qmark": "?",
    "numeric": ":{}",
    "numeric_dollar": "${}",
    "named": ":p{}",
    "format": "%s",
    "pyformat": "%(p{})s",
}
#: What PostgreSQL or SQLite refuses inside a transaction or, like PRAGMA foreign_keys, ignores there.
_NO_TRANSACTION = re.compile(
    r"(VACUUM|PRAGMA|ATTACH|DETACH|ALTER (SYSTEM|DATABASE .*TABLESPACE)|(CREATE|DROP) (DATABASE|TABLESPACE)"
    r"|REINDEX (SCHEMA|DATABASE|SYSTEM)|(CREATE|DROP|REINDEX|ALTER) .*CONCURRENTLY)\b"
)
_ENDINGS = {"COMMIT": "COMMIT", "END": "COMMIT", "ROLLBACK": "ROLLBACK", "ABORT": "ROLLBACK"}


class Marking(NamedTuple):
    """How parameters' markers differ from a plain one for each use."""

    #: The numbers of the markers that are cast to text.
    as_text: frozenset[int] = frozenset()
    #: The parameters whose uses all have one marker.
    shared: frozenset[str] = frozenset()


PLAIN = Marking()


@dataclass
class Statement:
    script: str
    dialect: str
    tokens: list[SqlToken]
    end: int | None
    is_block: bool = False

    @cached_property
    def words(self) -> list[str]:
        return [token.word for token in self.tokens]

    @property
    def line(self) -> int:
        return self.tokens[0].line

    @property
    def text(self) -> str:
        return self.script[self.tokens[0].start : self.end]

    @property
    def verb(self) -> str:
        """Its first word, even inside MySQL's `/*!40014 SET ... */`."""
        match = re.search(r"[A-Za-z]{2,}", self.tokens[0].text)
        return match[0].upper() if match else self.words[0]

    @property
    def begins_transaction(self) -> bool:
        first, second, *_ = *self.words[:2], ""
        return first in ("BEGIN", "START") and second in TRANSACTION_WORDS and self.dialect != "tsql"

    @property
    def ending(self) -> str | None:
        """COMMIT or ROLLBACK, if the statement ends a transaction. T-SQL nests a script's own in ours."""
        first, *rest = self.words
        is_bare = rest in ([], ["TRANSACTION"], ["WORK"])
        return _ENDINGS.get(first) if is_bare and self.dialect != "tsql" else None

    @property
    def refuses_transaction(self) -> bool:
        return bool(_NO_TRANSACTION.match(" ".join(self.words)))

    @property
    def only_reads(self) -> bool:
        writes = {"INTO", "INSERT", "UPDATE", "DELETE", "MERGE"}.intersection(self.words)
        return self.words[0] in ("SELECT", "WITH", "VALUES") and not writes and self.dialect != "tsql"

    @cached_property
    def parameters(self) -> list[ParameterUse]:
        return list(find_parameters(self.script, self.tokens, self.dialect, self.is_block))

    def mark_pasted(self, pattern: re.Pattern[str], names: Container[str]) -> None:
        """Makes a parameter of `'${name}'`. Left as it is, it would be taken for that very text."""
        if not pattern.search(self.text):
            return
        for token in self.tokens:
            whole = pattern.fullmatch(token.text) if self.script[token.start] == "'" else None
            if whole and (name := whole[whole.lastindex or 0]) in names:
                self.parameters.append(ParameterUse(name, token.start, token.end))
        self.parameters.sort(key=lambda parameter: parameter.start)
        for match in pattern.finditer(self.script, self.tokens[0].start, self.tokens[-1].end):
            name, at = match[match.lastindex or 0], match.start()
            if name in names and _covers(self.tokens, at) and not _covers(self.parameters, at):
                raise TaskError(f"{match[0]} is not pasted into SQL. Write :{name}, outside any quotes.")

    def bind(
        self, values: dict[str, str], dialect: Dialect, marking: Marking = PLAIN
    ) -> tuple[str, tuple[str, ...] | dict[str, str]]:
        """The text and the values, as that driver takes them."""
        # Some drivers that take `%s` would leave `%%` as it is, and only SQLAlchemy knows which.
        percent = "%%" if dialect.identifier_preparer._double_percents else "%"
        text, bound = self.marked(values, _MARKERS[dialect.paramstyle], percent, marking)
        named = bound and dialect.paramstyle in ("named", "pyformat")
        return text, {f"p{number}": value for number, value in enumerate(bound, 1)} if named else tuple(bound)

    def marked(
        self, values: dict[str, str], marker: str, percent: str = "%", marking: Marking = PLAIN
    ) -> tuple[str, list[str]]:
        """The text with a numbered marker for each value."""
        text, position = "", self.tokens[0].start
        bound: list[str] = []
        numbers: dict[str, int] = {}
        for name, start, end, is_certain, is_ambiguous in self.parameters:
            if name in values and is_ambiguous:
                raise TaskError(
                    f"[:{name}] is ambiguous. Write [(:{name})] for the parameter, "
                    f"or [: {name}] for a slice up to the column {name}."
                )
            if name in values:
                if name not in numbers or name not in marking.shared:
                    bound.append(values[name])
                    numbers[name] = len(bound)
                text += self.script[position:start].replace("%", percent)
                text += marker.format(numbers[name]) + "::text" * (numbers[name] in marking.as_text)
                position = end
            elif is_certain:
                known = ", ".join(values) or "none"
                raise TaskError(
                    f"The statement uses :{name}, which is not a parameter. This task has: {known}."
                )
        if not bound:
            return self.text, []
        return text + self.script[position : self.end].replace("%", percent), bound


def _covers(spans: list[SqlToken] | list[ParameterUse], position: int) -> bool:
    return any(span.start <= position < span.end for span in spans)


def split(script: str, dialect: str, line: int = 1, *, ignores_backslashes: bool = False) -> list[Statement]:
    """`dialect` is SQLAlchemy's name for the database. Raises Unclosed."""
    tokens = tokenize(script, dialect, line, ignores_backslashes=ignores_backslashes)
    if family(dialect) == "mysql" and any(token.word == "DELIMITER" for token in tokens):
        script = with_semicolons(script, tokens)
        tokens = tokenize(script, dialect, line, ignores_backslashes=ignores_backslashes)
    return list(_statements(script, family(dialect), tokens, None))


def _statements(script: str, dialect: str, tokens: list[SqlToken], end: int | None) -> Iterator[Statement]:
    """Where the database has no blocks, a block that only wraps statements is replaced by them."""
    for piece in pieces(tokens, dialect):
        statement = Statement(script, dialect, piece.tokens, piece.end or end, piece.is_block)
        words, last = statement.words, piece.tokens[-1]
        if dialect not in WITHOUT_BLOCKS:
            yield statement
        elif words == ["EXECUTE", "IMMEDIATE", STRING] and not _has_escapes(script, last):
            yield from split(last.text, dialect, last.line)
        elif piece.is_block and words[0] == "BEGIN" and words[-1] == "END":
            yield from _statements(script, dialect, piece.tokens[1:-1], last.start)
        else:
            yield statement


def _has_escapes(script: str, string: SqlToken) -> bool:
    """A body with backslashes was written for Snowflake, which reads them as escapes, unlike others."""
    return script[string.start] == "'" and "\\" in string.text
