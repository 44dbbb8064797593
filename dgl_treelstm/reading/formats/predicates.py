"""The columns, operators and constants of an expression, as PostgreSQL prints it in a plan."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

_NAME = r'(?:"(?:[^"]|"")*+"|[^\W\d][\w$]*+)'
_TYPE = rf"{_NAME}(?:\.{_NAME}|\svarying|\sprecision|\([\d,]+\)|\swith(?:out)?\stime\szone)*"
# Casts and references to subplans and parameters have no group, and are passed over.
_TOKEN = re.compile(
    rf"""::{_TYPE}(?:\[\])* | (?:hashed\ )?(?:Sub|Init)Plan\ \w+(?:\)\.col\d+)? | \$\d+
    | '(?P<string>(?:[^']|'')*+)' | (?P<number>\d[\d.]*+(?:e[-+]?\d+)?)
    | (?P<keyword>[A-Z]{{2,}}(?:\ [A-Z]{{2,}})*\b|true\b|false\b) | (?P<function>{_NAME})\(
    | (?P<column>{_NAME}(?:\.{_NAME})*) | (?P<operator>[-+*/<>=~!@\#%^&|?]+)""",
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


def read_predicate(
    given: Any, table: str | None, tables: Mapping[str, str]
) -> tuple[list[str], dict[str, float]]:
    """The words of an expression or a list of them, and the numbers that columns are compared with.

    ``(t.year >= 2005)`` has the words ``title.year``, ``>=`` and ``title.year >``, and the last of
    these names the number 2005. ``tables`` has each alias's table; a bare column is ``table``'s.
    """
    text = " , ".join(map(str, given)) if isinstance(given, list) else str(given)
    tokens = [
        (kind, _column(match[kind], table, tables) if kind == "column" else match[kind])
        for match in _TOKEN.finditer(text)
        if (kind := match.lastgroup)
    ]
    words = [token for kind, token in tokens if kind not in ("string", "number")]
    numbers: dict[str, float] = {}
    is_list = [token in ("ANY", "ALL") for _, token in tokens]
    tokens = [token for token, skip in zip(tokens, is_list, strict=True) if not skip]
    for left, (kind, operator), right in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if kind != "operator" or "column" not in (left[0], right[0]):
            continue
        if left[0] == right[0]:
            words.append(f" {operator} ".join(sorted([left[1], right[1]])))
            continue
        is_swapped = left[0] != "column"
        (_, column), (kind, constant) = (right, left) if is_swapped else (left, right)
        name = f"{column} {_COMPARISONS.get(operator, [operator] * 2)[is_swapped]}"
        words.append(name)
        if kind not in ("string", "number"):
            continue
        if any(is_list) and constant[:1] + constant[-1:] == "{}":
            elements = ["".join(parts) for parts in _ELEMENT.findall(constant)]
            numbers[f"{name} list"] = len(elements)
            words += [f"{name} {element}" for element in elements]
            continue
        if (number := _as_number(constant)) is not None and operator in _COMPARISONS:
            numbers.setdefault(name, number)
        if number is None or operator in ("=", "<>"):
            words.append(f"{name} {constant}")
    return words, numbers


def _column(name: str, table: str | None, tables: Mapping[str, str]) -> str:
    *owners, column = (part.strip('"') for part in re.findall(_NAME, name))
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
