"""Rows from CSV and TSV, as spreadsheets and people save them."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import MAX_LINE, Line
from dgl_treelstm.support.logs import log

from .sample import Sample

#: A row's line, and its values by column or the reason why it cannot be read.
Row = tuple[int, dict[str, Any] | InputError]

_TITLE_LINES = 30
_GAPS = re.compile(r"[\s_-]+")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_QUOTED_ROW = re.compile(r'^"(?:[^"]|"")*+"$', re.MULTILINE)
_OPEN_ROW = re.compile(r'"(?:[^"]|"")*+')
#: A cell of a TSV: whole in quotes, which may hold tabs, or else up to the next tab.
_TSV_CELL = re.compile(r'(?:^|\t)("(?:[^"]|"")*+"(?=\t|$)|[^\t]*)')
_NO_DELIMITER = "\x1f"


def column_key(name: str) -> str:
    """Column names match whatever their case and padding."""
    return _GAPS.sub("_", name.strip().strip('"').strip().casefold())


@dataclass(frozen=True)
class Header:
    #: The header's line, or 0 if the table has none.
    line: int
    delimiter: str
    columns: list[str]


def cells_of(line: str, delimiter: str) -> list[str]:
    """One line alone, for a look at a table's shape."""
    if delimiter == "\t":
        return [_unquoted(cell).strip() for cell in _tsv_cells(line)]
    if len(line) > 100_000:
        return [cell.strip() for cell in line.split(delimiter)]
    reader = csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(reader)]
    except csv.Error:
        return [line]


def find_header(sample: Sample, score: Callable[[list[str]], int]) -> Header | None:
    """The early line, and the delimiter, that give the most column names that ``score`` knows."""
    best, best_score = None, 0
    for number, line in [line for line in sample.lines if line[1].strip()][: _TITLE_LINES + 1]:
        for delimiter in ["\t", *(m for m in ",;|" if m in line)] if len(line) < 10_000 else ():
            columns = [column_key(cell) for cell in cells_of(line, delimiter)]
            if (found := score(columns)) > best_score:
                best, best_score = Header(number, delimiter, columns), found
    return best


def read_delimited(sample: Sample, header: Header, strip: bool = True) -> Iterator[Row]:
    name, columns = sample.name, header.columns
    named = [column for column in columns if column]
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
        if may_repeat and len(cells[0]) < 100 and _repeats(cells, named):
            log.info("%s:%d: passed over a repeat of the header", name, number)
        elif given == ["```"]:
            log.info("%s:%d: passed over the end of a Markdown block", name, number)
        elif len(cells) > len(columns) and any(cells[len(columns) :]):
            cause = (
                f"{len(cells)} cells under {len(columns)} columns: "
                f"put quotes around text that holds {header.delimiter!r}"
            )
            yield number, InputError(cause, name, number)
        else:
            yield number, dict(zip(columns, cells if strip else given, strict=False))
    if blanks:
        log.warning("%s: passed over %d blank row%s", name, blanks, "s" * (blanks > 1))


def _repeats(cells: list[str], named: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) == len(named) and all(
        column_key(cell[:100]) == name for cell, name in zip(filled, named, strict=True)
    )


def _split_one_column(
    body: Sequence[Line], lines: Iterable[Line], sample: Sample
) -> Iterator[tuple[int, list[str]]]:
    """A comma needs no quotes here, and quotes count only if all stand as a spreadsheet's do."""
    text = "\n".join(line.strip() for _, line in body)
    rest = _QUOTED_ROW.sub("", text)
    if (
        (sample.is_tabular and sample.suffix != ".tsv")
        or '""' in text
        or rest.count("\n") < text.count("\n")
    ):
        # The sample may end inside a cell.
        opened = re.search('^"', rest, re.MULTILINE)
        if not opened or _OPEN_ROW.fullmatch(rest, opened.start()):
            return _split_csv(lines, _NO_DELIMITER, sample.name)
    return ((number, [line] if line.strip() else []) for number, line in lines)


def _split(sample: Sample, header: Header) -> Iterator[tuple[int, list[str]]]:
    name = sample.name
    body = [line for line in sample.lines if line[0] > header.line]
    lines = chain(body, sample.rest)
    if len(header.columns) == 1 and not any("\t" in line.strip() for _, line in body):
        return _split_one_column(body, lines, sample)
    first = dict(sample.lines).get(header.line, "")
    is_quoted = first.startswith('"') or (
        not header.line
        and all(_QUOTED.fullmatch(cell) for line in sample.filled[:5] for cell in line.split("\t"))
    )
    if header.delimiter != "\t" or is_quoted:
        return _split_csv(lines, header.delimiter, name)
    # In a TSV, quotes are text unless the file shows that a spreadsheet put them there.
    rows = [line.split("\t") for _, line in body if line.strip()]
    if (
        len(header.columns) > 1
        and any(len(row) != len(header.columns) for row in rows)
        and _needs_quotes(body, header)
    ):
        return _split_csv(lines, "\t", name)
    full = (_tsv_cells(line, len(header.columns)) for _, line in body)
    cells = [cell for row in full for cell in row if '"' in cell]
    wrapped = [match[1] for cell in cells if (match := _QUOTED.fullmatch(cell))]
    are_marks = len(wrapped) == len(cells) > 0 and (
        any('"' in cell or "\t" in cell for cell in wrapped) or all("," in cell for cell in wrapped)
    )

    def split(line: str) -> list[str]:
        cells = _tsv_cells(line, len(header.columns))
        return [_unquoted(cell) if are_marks or "\t" in cell else cell for cell in cells]

    return ((number, split(line)) for number, line in lines)


def _tsv_cells(line: str, width: int = 2) -> list[str]:
    """A tab in quotes is part of its cell, unless the row needs it to have ``width`` cells."""
    if '"' in line and len(cells := _TSV_CELL.findall(line)) >= width:
        return cells
    return line.split("\t")


def _unquoted(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"') if match else cell


def _needs_quotes(body: Sequence[Line], header: Header) -> bool:
    """True if reading quotes as CSV does gives every row the header's width."""
    try:
        return all(
            len(cells) == len(header.columns)
            for _, cells in _split_csv(body, "\t", "")
            if any(cells)
        )
    except InputError:
        return False


def _split_csv(lines: Iterable[Line], delimiter: str, name: str) -> Iterator[tuple[int, list[str]]]:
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
