"""The columns, operators and constants of an expression, as PostgreSQL prints it in a plan."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any

from dgl_treelstm.data.reading.keys import READING_VERSION

_NAME = r'(?:"(?:[^"]|"")*+"|[^\W\d][\w$]*+)'
_TYPE = rf"{_NAME}(?:\.{_NAME}|\svarying|\sprecision|\([\d,]+\)|\swith(?:out)?\stime\szone)*"
_SUBPLAN = r"(?:hashed\ )?(?:Sub|Init)Plan\ \w+"
# Casts have no group, and are passed over. A reference is to a subplan or a parameter.
_TOKEN = re.compile(
    rf"""::{_TYPE}(?:\[\])* | (?P<reference>\({_SUBPLAN}\)\.col\d+ | {_SUBPLAN} | \$\d+)
    | '(?P<string>(?:[^']|'')*+)' | (?P<number>\d[\d.]*+(?:e[-+]?\d+)?)
    | (?P<keyword>[A-Z]{{2,}}(?:\ [A-Z]{{2,}})*\b|true\b|false\b) | (?P<function>{_NAME})(?=\()
    | (?P<column>{_NAME}(?:\.{_NAME})*) | (?P<operator>[-+*/<>=~!@\#%^&|?]+) | (?P<bracket>[()])""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"-?\d{1,30}(\.\d+)?")
_ELEMENT = re.compile(r'"((?:[^"\\]|\\.)*)"|([^,{}]+)')
#: Each comparison, and what it becomes with its sides swapped. A bound's own value matters little.
_COMPARISONS = {
    **{operator: (operator, operator) for operator in ("=", "<>")},
    **dict.fromkeys(("<", "<="), ("<", ">")),
    **dict.fromkeys((">", ">="), (">", "<")),
}
_CONSTANTS = ("string", "number")
#: The most characters in the word for a group, which repeats those of the groups within it.
_LONGEST = 1000

#: A kind, which is a group of `_TOKEN` or else ``group``, and a text.
Token = tuple[str, str]


def read_predicate(
    given: Any, table: str | None, tables: Mapping[str, str], version: int = READING_VERSION
) -> tuple[list[str], dict[str, float]]:
    """The words of an expression or a list of them, and the numbers that columns are compared with.

    ``(t.year >= 2005)`` has the words ``title.year``, ``>=`` and ``title.year >``, and the last of
    these names the number 2005. ``tables`` has each alias's table; a bare column is ``table``'s.
    """
    tokens = [
        (kind, _column(text, table, tables) if kind == "column" else text)
        for kind, text in _tokens(given)
    ]
    words = [text for kind, text in tokens if kind not in (*_CONSTANTS, "bracket", "reference")]
    operands = [token for token in tokens if token[1] not in ("ANY", "ALL")]
    predicate = _Predicate(words, len(operands) < len(tokens), version)
    if version == 1:  # It saw no brackets, and took any three tokens in a row for a comparison.
        flat = [token for token in operands if token[0] not in ("bracket", "reference")]
        for triple in zip(flat, flat[1:], flat[2:], strict=False):
            predicate.compare(*triple)
    else:
        predicate.read_groups(operands)
    return predicate.words, predicate.numbers


def aliases_in(given: Any) -> set[str]:
    """The names before the columns of an expression, such as ``t``, and its parameters."""
    tokens = _tokens(given)
    aliases = {name for kind, text in tokens if kind == "column" for name in _parts(text)[-2:-1]}
    return aliases | {text for kind, text in tokens if kind == "reference"}


@dataclass
class _Predicate:
    """The words and the numbers that have been found in an expression."""

    words: list[str]
    has_lists: bool
    version: int
    numbers: dict[str, float] = field(default_factory=dict)

    def read_groups(self, tokens: list[Token]) -> None:
        """PostgreSQL brackets every operation, so each pair of brackets becomes one operand."""
        groups: list[list[Token]] = [[]]
        for token in tokens:
            if token == ("bracket", "("):
                groups.append([])
            elif token[0] != "bracket":
                groups[-1].append(("reference", "$") if token[0] == "reference" else token)
            elif len(groups) > 1:
                inner, outer = groups.pop(), groups[-1]
                if outer and outer[-1][0] == "function":
                    arguments = " ".join(text for _, text in inner)
                    outer[-1] = ("group", f"{outer[-1][1]}({arguments})"[:_LONGEST])
                else:
                    outer.append(self._operand(inner))
        if len(groups[0]) == 3:
            self.compare(*groups[0])

    def _operand(self, group: list[Token]) -> Token:
        """A group is a word too, unless it is a comparison with a column or a plain ``AND``."""
        if len(group) == 1:
            return group[0]
        if len(group) == 3 and (comparison := self.compare(*group)):
            return "group", comparison
        word = f"({' '.join(text for _, text in group)})"[:_LONGEST]
        keywords = {text for kind, text in group if kind == "keyword"}
        if keywords != {"AND"}:
            self.words.append(word)
        if "OR" in keywords:  # The whole group may be new to a model that knows its parts.
            self.words += [f"OR {text}" for kind, text in group if kind != "keyword"]
        return "group", word

    def compare(self, left: Token, middle: Token, right: Token) -> str | None:
        """Note an operator with a column on one side. Returns a word for all of it, if any."""
        kind, operator = middle
        if kind != "operator" or "column" not in (left[0], right[0]):
            return None
        is_equality, is_old = operator in ("=", "<>"), self.version == 1
        if left[0] == right[0]:
            sides = [left[1], right[1]]
            self.words.append(
                f" {operator} ".join(sorted(sides) if is_equality or is_old else sides)
            )
            return self.words[-1]
        is_swapped = left[0] != "column"
        (_, column), (kind, constant) = (right, left) if is_swapped else (left, right)
        name = f"{column} {_COMPARISONS.get(operator, [operator] * 2)[is_swapped]}"
        self.words.append(name)
        if kind not in _CONSTANTS:
            return None
        if self.has_lists and constant[:1] + constant[-1:] == "{}":
            elements = ["".join(parts) for parts in _ELEMENT.findall(constant)]
            self.numbers[f"{name} list"] = len(elements)
            self.words += [f"{name} {element}" for element in elements]
            return f"{name} {constant}"
        number = _as_number(constant)
        if number is not None and operator in _COMPARISONS and name not in self.numbers:
            self.numbers[name] = number
        elif not is_old:  # What is no feature stays as a word.
            number = None
        if number is None or is_equality:
            self.words.append(f"{name} {constant}")
        return None if is_swapped and operator not in _COMPARISONS else self.words[-1]


def _tokens(given: Any) -> tuple[Token, ...]:
    return _split(" , ".join(map(str, given)) if isinstance(given, list) else str(given))


@lru_cache(1024)  # The candidate plans of one query have the same predicates.
def _split(text: str) -> tuple[Token, ...]:
    return tuple(
        (kind, match[kind]) for match in _TOKEN.finditer(text) if (kind := match.lastgroup)
    )


@lru_cache(1024)
def _parts(name: str) -> tuple[str, ...]:
    """The names in ``schema.table.column``, without their quotes."""
    return tuple(part.strip('"') for part in re.findall(_NAME, name))


def _column(name: str, table: str | None, tables: Mapping[str, str]) -> str:
    """A column's name, with its table in place of an alias."""
    *owners, column = _parts(name)
    owner = tables.get(owners[-1], owners[-1]) if owners else table
    return f"{owner}.{column}" if owner else column


def _as_number(constant: str) -> float | None:
    """A date or a time counts in days since 1970."""
    if _NUMBER.fullmatch(constant):
        return float(constant)
    with suppress(ValueError):
        moment = datetime.fromisoformat(constant).replace(tzinfo=None)
        return (moment - datetime(1970, 1, 1)).total_seconds() / 86_400
    return None
