"""Excel workbooks, by openpyxl."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.sample import Sample
from dgl_treelstm.data.reading.tables import column_key
from dgl_treelstm.support.lines import Line
from dgl_treelstm.support.logs import log

from .delimited import Table
from .edges import EdgeList
from .format import Format, read_by_library
from .genealogy import Genealogy
from .node_table import NodeTable


class Workbook(Format):
    """One sheet is written out as CSV, and read as a table of examples, nodes or edges."""

    name, description, suffixes, is_binary = "xlsx", "a workbook", (".xlsx", ".xlsm"), True

    def open(self, file: DataFile) -> Format:
        file.sample = Sample(_sheet_lines(file), file.name, is_sheet=True)
        named = file.settings.format
        for linked in (NodeTable(), Genealogy(), EdgeList()):
            if named == linked.name or (named == "auto" and linked.recognises(file)):
                return linked
        return self

    def read(self, file: DataFile) -> Iterator[Record]:
        return Table().read(file)


def _sheet_lines(file: DataFile) -> Iterator[Line]:
    """As CSV, the first sheet that has a header, or else the first that has anything."""

    def has_header(sheet: Any) -> bool:
        rows = islice(_cells(sheet), 30)
        return any(file.reading.count_known(list(map(column_key, row))) for row in rows)

    with read_by_library(file, "openpyxl", "xlsx") as stream:
        import openpyxl

        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        with closing(book):
            filled = [each for each in book.worksheets if any(map(any, islice(_cells(each), 30)))]
            sheet = next(filter(has_header, filled), (filled or book.worksheets)[0])
            if others := ", ".join(repr(other.title) for other in filled if other is not sheet):
                log.warning("%s: read the sheet %r, not %s", file.name, sheet.title, others)
            for number, cells in enumerate(_cells(sheet), 1):
                quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
                yield number, ",".join(quoted) if any(cells) else ""


def _cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs write a size that leaves rows out.
    for row in sheet.iter_rows(values_only=True):
        yield ["" if cell is None else str(cell) for cell in row]
