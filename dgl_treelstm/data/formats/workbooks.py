"""Parquet files and Excel workbooks, by their libraries."""

from __future__ import annotations

import csv
import importlib
import io
import warnings
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.sample import Sample
from dgl_treelstm.data.reading.tables import column_key
from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.support.logs import log

from .edges import EdgeList
from .format import Format
from .genealogy import Genealogy
from .node_rows import gathered, links_in
from .node_table import NodeTable
from .text import Table


def _library(module: str, extra: str, name: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise SetupError(
            f"{name}: reading {extra} needs {package}: pip install {package}, "
            "or save the table as CSV"
        ) from None


@contextmanager
def _reading(kind: str, name: str) -> Iterator[None]:
    """A damaged file makes these libraries raise errors of any type."""
    try:
        yield
    except InputError as error:
        raise error.at(name, error.line) from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"cannot be read as {kind}: {error}"
        raise InputError(cause, name) from None


class Parquet(Format):
    name, description, suffixes, is_binary = "parquet", "Parquet", (".parquet", ".pq"), True

    def open(self, file: DataFile) -> Format:
        return self

    def read(self, file: DataFile) -> Iterator[Record]:
        parquet = _library("pyarrow.parquet", "parquet", file.name)
        with _reading("Parquet", file.name), open(file.path, "rb") as stream:
            names = parquet.ParquetFile(stream).schema_arrow.names
        columns = [*map(column_key, names)]
        is_linked = links_in(columns, file.keys)
        used = {*columns} if is_linked else file.choose(columns, 1, are_text=False).used

        def rows() -> Iterator[dict[str, Any]]:
            with _reading("Parquet", file.name), open(file.path, "rb") as stream:
                wanted = [name for name in names if column_key(name) in used]
                for batch in parquet.ParquetFile(stream).iter_batches(1024, columns=wanted):
                    yield from arrow_rows(batch, names, used)

        return gathered(enumerate(rows(), 1), file.keys, file.settings, file.name, file.removed)


def arrow_rows(table: Any, names: list[str], used: Container[Any]) -> Iterator[dict[str, Any]]:
    """A column that is not ``used`` is never converted, and holds None."""
    columns: dict[str, Any] = {}
    for name in names:
        key = column_key(name)
        try:
            columns[key] = table[name].to_pylist() if key in used else [None] * len(table)
        except (ValueError, OverflowError) as error:
            raise InputError(f"the column {name!r} cannot be read: {error}") from None
    return (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))


class Workbook(Table):
    name, description, suffixes, is_binary = "xlsx", "a workbook", (".xlsx", ".xlsm"), True

    def recognises(self, file: DataFile) -> bool:
        return False

    def open(self, file: DataFile) -> Format:
        """A sheet may hold nodes or edges."""
        file.sample = Sample(_sheet_lines(file), file.name, is_sheet=True)
        for edges in (NodeTable(), Genealogy(), EdgeList()):
            named = file.settings.format
            if named == edges.name or (named == "auto" and edges.recognises(file)):
                return edges
        return self


def _sheet_lines(given: DataFile) -> Iterator[Line]:
    """As CSV, the first sheet that has a header, or else the first that has anything."""
    name, path = given.name, given.path
    openpyxl = _library("openpyxl", "xlsx", name)
    with _reading("xlsx", name), open(path, "rb") as file:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            starts = {sheet: list(islice(_cells(sheet), 30)) for sheet in book.worksheets}
            filled = [sheet for sheet, rows in starts.items() if any(map(any, rows))]
            headed = [
                sheet
                for sheet in filled
                if any(given.count_known([*map(column_key, row)]) for row in starts[sheet])
            ]
            for sheet in (headed or filled or book.worksheets)[:1]:
                if others := [repr(other.title) for other in filled if other is not sheet]:
                    log.warning(
                        "%s: read the sheet %r, not %s", name, sheet.title, ", ".join(others)
                    )
                for number, cells in enumerate(_cells(sheet), 1):
                    text = io.StringIO()
                    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="").writerow(cells)
                    yield number, text.getvalue() if any(cells) else ""


def _cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs write a size that leaves rows out.
    for row in sheet.iter_rows(values_only=True):
        yield ["" if cell is None else str(cell) for cell in row]
