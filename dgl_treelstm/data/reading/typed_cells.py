"""Labels and numbers as people type them into a table, with one reading for each column.

Spellings such as ``Good`` and ``good``, or ``1.0`` and ``1``, become one label. That applies only
to CSV, TSV and workbooks, as labels from Python, JSON and Parquet are exact.

A number may have a decimal comma and marks for thousands. A cell such as ``1.250`` is 1250 beside
``760,5``, and 1.25 beside ``0.5``. If its column does not settle this, the table is refused, unless
the column looks as if a program wrote it.
"""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log

from .data_file import DataFile, Record
from .labels import as_target, label_key
from .tables import Header

#: For each decimal mark, the numbers that can be read with it. Other marks part the thousands.
_NUMBERS = {
    decimal: re.compile(
        rf"[-+\u2212]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{other}'’\s])(\d{{2,3}}\2)*\d{{3}})"
        rf"(\{decimal}\d*)?([eE][-+]?\d+)?"
    )
    for decimal, other in (".,", ",.")
}
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_GROUPING = {".": re.compile(r"[,'’\s]"), ",": re.compile(r"[.'’\s]")}


def with_normalised_targets(
    rows: Iterator[Record], column: str, kind: str, file: DataFile, header: Header
) -> Iterator[Record]:
    """The rows, with one spelling for each label in this column, or plain numbers for scores.

    ``kind`` is as in `Needs`.
    """
    if kind in ("score", "scores"):
        return _with_plain_numbers(rows, column, file.name, header.delimiter)
    if kind in ("label", "labels") and file.settings.reading_version > 1:
        return _with_one_spelling(rows, column, file.name, are_lists=kind == "labels")
    return rows


def without_totals(rows: Iterable[Record], column: str, name: str) -> Iterator[Record]:
    """A row called ``Total`` that has the sum of the scores above it becomes an error."""
    total = 0.0
    for line, row in rows:
        with suppress(ValueError):  # A row without a number is refused later.
            if isinstance(row, dict):
                score = float(row.get(column, ""))
                is_sum = total and math.isclose(score, total, rel_tol=1e-3)
                if is_sum and any(map(_TOTAL.fullmatch, row.values())):
                    row = InputError("this row is the total of those above: delete it", name, line)
                total += score
        yield line, row


def _cell(row: dict[str, Any] | InputError, column: str) -> str:
    """A row's cell in the column. It is empty for a row that could not be read."""
    return row.get(column, "").strip() if isinstance(row, dict) else ""


def _with_one_spelling(
    rows: Iterator[Record], column: str, name: str, are_lists: bool
) -> Iterator[Record]:
    """Labels that differ only in case or spacing take the commonest spelling of the first rows."""

    @lru_cache(1024)
    def labels_in(cell: str) -> Sequence[str]:
        with suppress(InputError):  # The row is refused later.
            labels: Any = as_target(cell, "labels" if are_lists else "label")
            return labels if are_lists else [labels]
        return []

    start, key_of = list(islice(rows, 2000)), cache(label_key)
    counts = Counter(label for _, row in start for label in labels_in(_cell(row, column)))
    usual = {key_of(label): label for label, _ in reversed(counts.most_common())}
    merged: dict[str, None] = {}
    for line, row in chain(start, rows):
        given = labels_in(_cell(row, column))
        spelt = [usual.setdefault(key_of(label), label) for label in given]
        if changes := [f"{a!r} as {b!r}" for a, b in zip(given, spelt, strict=True) if a != b]:
            row[column] = json.dumps(spelt) if are_lists else spelt[0]
            merged |= dict.fromkeys(changes)
        yield line, row
    if merged:
        log.warning("%s: read the labels %s", name, ", ".join(merged)[:1000])


def _with_plain_numbers(
    rows: Iterable[Record], column: str, name: str, delimiter: str
) -> Iterator[Record]:
    """The column's numbers are rewritten as Python writes them.

    ``1.250`` and ``1,250`` have two readings. At the first such cell the rest of the table is read,
    so that the other cells can show which mark is the decimal one.
    """
    shown: set[str] = set()  # The decimal marks that cells have shown.
    has_whole_numbers = False
    held: list[Record] = []
    doubtful: list[tuple[int, dict[str, Any], str]] = []
    for line, row in rows:
        cell = _cell(row, column)
        has_whole_numbers |= cell.lstrip("+-").isdecimal()
        readings = _readings(cell)
        if len(readings) == 1:
            shown.update(readings)
        if len(set(readings.values())) > 1:
            doubtful.append((line, row, cell))
        elif readings:
            row[column] = readings.popitem()[1]
        if doubtful:
            held.append((line, row))
        else:
            yield line, row
    # A program writes a decimal point, and never 1.250 beside 980.
    is_typed = any("," in cell or (has_whole_numbers and cell[-1] == "0") for *_, cell in doubtful)
    if not shown and delimiter != ";" and not is_typed:
        shown = {"."}
    for line, row, cell in doubtful:
        if len(shown) != 1:
            cause = (
                f"the {'comma' if ',' in cell else 'point'} in {cell} may mark decimals or "
                f"thousands, and the column {column!r} does not show which: save it without "
                "marks for thousands, or with another number of decimals than three"
            )
            raise InputError(cause, name, line)
        row[column] = _readings(cell)[min(shown)]
    yield from held


def _readings(cell: str) -> dict[str, str]:
    """For each decimal mark with which the cell is a number, that number as Python writes it."""
    cell = unicodedata.normalize("NFKC", cell) if "．" in cell or "，" in cell else cell
    return {
        decimal: _GROUPING[decimal].sub("", cell).replace(",", ".")
        for decimal, pattern in _NUMBERS.items()
        if pattern.fullmatch(cell)
    }
