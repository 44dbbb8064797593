"""Rows from CSV and TSV, as spreadsheets and people save them.

Quotation marks in a TSV are part of the text, unless the header is quoted or all the marks in the
first lines stand where a spreadsheet would put them. A cell in quotes may always hold a tab.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, zip_longest
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import MAX_LINE, Line
from dgl_treelstm.support.logs import log

from .sample import Sample

#: The cells of some early lines.
Rows = list[list[str]]

_TITLE_LINES = 30
_GAPS = re.compile(r"[\s_-]+")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_QUOTED_ROW = re.compile(r'^"(?:[^"]|"")*+"$', re.MULTILINE)
_OPEN_ROW = re.compile(r'"(?:[^"]|"")*+')
#: A cell of a TSV: whole in quotes, which may hold tabs, or else up to the next tab.
_TSV_CELL = re.compile(r'(?:^|\t)("(?:[^"]|"")*+"(?=\t|$)|[^\t]*)')
_NO_DELIMITER = "\x1f"


@lru_cache(1024)
def column_key(name: str) -> str:
    """A column's name as it is matched: ``Gold Label`` is ``gold_label``."""
    return _GAPS.sub("_", name.strip().strip('"').strip().casefold())


def with_column_keys(row: Mapping[Any, Any]) -> dict[str, Any]:
    """A row from JSON or Python, with each key as its `column_key`."""
    return {column_key(str(key)): cell for key, cell in row.items()}


@dataclass(frozen=True)
class Header:
    """How a table's lines are split, and what its columns are called."""

    #: The header's line, or 0 if the table has none.
    line: int
    delimiter: str
    columns: list[str]

    def rows_below(self, sample: Sample, count: int | None = None) -> Rows:
        """The cells of the lines below the header, among the sample's first ``count`` lines."""
        lines = (line for number, line in sample.lines[:count] if number > self.line)
        return [cells_of(line, self.delimiter) for line in lines if line.strip()]

    def named(self, cells: Iterable[str]) -> dict[str, str]:
        """A row's cells by their columns' names."""
        return dict(zip(self.columns, cells, strict=False))


def cells_of(line: str, delimiter: str) -> list[str]:
    """The cells of one line alone, for a look at a table's shape."""
    if delimiter == "\t":
        return [_unquoted(cell).strip() for cell in _tsv_cells(line)]
    reader = csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(reader)]
    except csv.Error:
        return [cell.strip() for cell in line.split(delimiter)]  # A cell is too long for it.


def grid(sample: Sample, delimiters: str) -> tuple[str, Rows]:
    """The first delimiter that gives nearly all early lines one number of cells, and those rows.

    If none does, it is a tab, and there are no rows.
    """
    for delimiter in delimiters:
        rows = [cells_of(line.strip(" ").rstrip("\t"), delimiter) for line in sample.filled[:200]]
        rows = list(filter(any, rows)) or [[]]
        ((width, count),) = Counter(map(len, rows)).most_common(1)
        if width > 1 and count > 0.7 * len(rows):
            return delimiter, [row for row in rows if len(row) == width]
    return "\t", []


def find_header(sample: Sample, score: Callable[[list[str]], int]) -> Header | None:
    """The early line, and the delimiter, that give the most column names that ``score`` knows."""
    best, best_score = None, 0
    for number, line in [line for line in sample.lines if line[1].strip()][: _TITLE_LINES + 1]:
        for delimiter in ["\t", *(m for m in ",;|" if m in line)] if len(line) < 10_000 else ():
            columns = list(map(column_key, cells_of(line, delimiter)))
            if (found := score(columns)) > best_score:
                best, best_score = Header(number, delimiter, columns), found
    return best


def read_delimited(sample: Sample, header: Header, strip: bool = True) -> Iterator[tuple[int, Any]]:
    """The rows below the header. Each is a dict, or the InputError of a bad one.

    Blank rows and repeats of the header are passed over.
    """
    name, columns = sample.name, header.columns
    named = list(filter(None, columns))
    above = [line for number, line in sample.lines if number < header.line]
    if titles := sum(bool(line.strip(' \t,;"')) for line in above):
        log.info(
            "%s: the header is on line %d; passed over %d lines above it", name, header.line, titles
        )
    # Under a single column, a row that repeats the header is as likely to be a text.
    may_repeat = header.line and len(named) > 1
    blanks = trailing = 0
    for number, given in _split(sample, header):
        cells = list(map(str.strip, given))
        if not any(cells) and not (len(columns) == 1 and given == [""]):
            trailing += 1
            continue
        blanks, trailing = blanks + trailing, 0
        if may_repeat and _repeats(cells, named):
            log.info("%s:%d: passed over a repeat of the header", name, number)
        elif given == ["```"]:
            log.info("%s:%d: passed over the end of a Markdown block", name, number)
        elif any(cells[len(columns) :]):
            cause = (
                f"{len(cells)} cells under {len(columns)} columns: "
                f"put quotes around text that holds {header.delimiter!r}"
            )
            # Only the first cell is sure to stand under its own column.
            row_id = cells[0] if columns[0] == "id" else None
            yield number, InputError(cause, name, number).of_row(row_id)
        else:
            yield number, header.named(cells if strip else given)
    if blanks:
        log.warning("%s: passed over %d blank row%s", name, blanks, "s" * (blanks > 1))


def _repeats(cells: list[str], named: list[str]) -> bool:
    """Whether a row has the header's names again."""
    return all(
        column_key(cell[:100]) == name
        for cell, name in zip_longest(filter(None, cells), named, fillvalue="")
    )


def _split(sample: Sample, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The line and the cells of each row below the header."""
    body = [line for line in sample.lines if line[0] > header.line]
    lines, width = chain(body, sample.rest), len(header.columns)
    if width == 1 and not any("\t" in line.strip() for _, line in body):
        if _is_one_quoted_column(body, sample):  # A comma needs no quotes here.
            return _split_csv(lines, _NO_DELIMITER, sample.name)
        return ((number, [line] if line.strip() else []) for number, line in lines)
    if header.delimiter != "\t" or _starts_quoted(sample, header) or _needs_quotes(body, width):
        return _split_csv(lines, header.delimiter, sample.name)
    marked = [cell for _, line in body for cell in _tsv_cells(line, width) if '"' in cell]
    is_quoted = _are_quoted_by_program(marked)

    def split(line: str) -> list[str]:
        cells = _tsv_cells(line, width)
        return [_unquoted(cell) if is_quoted or "\t" in cell else cell for cell in cells]

    return ((number, split(line)) for number, line in lines)


def _starts_quoted(sample: Sample, header: Header) -> bool:
    """Whether a TSV's header is in quotes or, without one, each cell of its first rows is."""
    if header.line:
        return dict(sample.lines)[header.line].startswith('"')
    return all(map(_QUOTED.fullmatch, "\t".join(sample.filled[:5]).split("\t")))


def _is_one_quoted_column(body: Sequence[Line], sample: Sample) -> bool:
    """Whether the quotation marks in a table of one column all stand as a spreadsheet's do."""
    text = "\n".join(line.strip() for _, line in body)
    rest = _QUOTED_ROW.sub("", text)
    is_csv = sample.is_tabular and sample.suffix != ".tsv"
    if not (is_csv or '""' in text or rest.count("\n") < text.count("\n")):
        return False
    opened = re.search('^"', rest, re.MULTILINE)  # The sample may end inside a cell.
    return not opened or bool(_OPEN_ROW.fullmatch(rest, opened.start()))


def _are_quoted_by_program(marked: list[str]) -> bool:
    """Whether a TSV's cells with quotation marks are all enclosed, for a program's reasons."""
    if not marked or not all(map(_QUOTED.fullmatch, marked)):
        return False
    is_needed = any('"' in cell[1:-1] or "\t" in cell for cell in marked)
    return is_needed or all("," in cell for cell in marked)


def _tsv_cells(line: str, width: int = 2) -> list[str]:
    """A line's cells. A tab in quotes is text, unless the row needs it to have ``width`` cells."""
    if '"' in line and len(cells := _TSV_CELL.findall(line)) >= width:
        return cells
    return line.split("\t")


def _unquoted(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _needs_quotes(body: Sequence[Line], width: int) -> bool:
    """Whether a TSV's rows all have ``width`` cells only if its quotes are read as CSV's."""
    if width == 1 or all(line.count("\t") == width - 1 for _, line in body if line.strip()):
        return False
    try:
        return all(len(cells) == width for _, cells in _split_csv(body, "\t", "") if any(cells))
    except InputError:
        return False


def _split_csv(lines: Iterable[Line], delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """The first line and the cells of each row of CSV. Spaces may stand around a quoted cell."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    numbers: list[int] = []
    last = ""
    padding = re.compile(rf'(?<=[^"]") +(?={re.escape(delimiter)}|$)')

    def texts() -> Iterator[str]:
        nonlocal last
        for number, last in lines:
            numbers.append(number)
            yield (padding.sub("", last) if '" ' in last else last) + "\n"

    try:
        for cells in csv.reader(texts(), delimiter=delimiter, skipinitialspace=True, strict=True):
            yield numbers[0], [] if last.isspace() else cells
            numbers.clear()
    except csv.Error as error:
        cause = f"a quotation mark is not closed, or not doubled inside a quoted cell ({error})"
        raise InputError(cause, name, numbers[0]) from None
