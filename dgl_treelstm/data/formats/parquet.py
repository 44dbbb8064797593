"""Parquet files and Arrow's tables, by pyarrow."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from dgl_treelstm.data.reading.columns import ID_COLUMN, choose_columns
from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.tables import column_key
from dgl_treelstm.support.errors import InputError

from .format import Format, read_by_library
from .node_rows import gathered, links_in


class Parquet(Format):
    """A table of examples or of nodes, whose cells have types. Its rows are numbered from 1."""

    name, description, suffixes, is_binary = "parquet", "Parquet", (".parquet", ".pq"), True

    def read(self, file: DataFile) -> Iterator[Record]:
        def rows() -> Iterator[dict[str, Any]]:
            with read_by_library(file, "pyarrow", "Parquet") as stream:
                from pyarrow.parquet import ParquetFile

                table = ParquetFile(stream)
                names = table.schema_arrow.names
                used = columns_in_use(names, file.reading)
                for batch in table.iter_batches(1024, columns=used):
                    yield from arrow_rows(batch, names, used)

        return gathered(enumerate(rows(), 1), file.reading, file.name)


def columns_in_use(names: list[str], reading: Reading) -> list[str]:
    """Of a table's columns, those that are needed. A table of nodes may need any."""
    keys = list(map(column_key, names))
    if links_in(keys, reading.keys):
        return names
    used = choose_columns(keys, reading.needs, reading.settings).used
    used |= set() if reading.needs.target else {ID_COLUMN}
    return [name for name in names if column_key(name) in used]


def arrow_rows(table: Any, names: list[str], used: list[str]) -> list[dict[str, Any]]:
    """An Arrow table's rows. Columns that are not ``used`` hold None: some cannot be converted."""
    rows: list[dict[str, Any]] = [dict.fromkeys(map(column_key, names)) for _ in range(len(table))]
    for name in used:
        try:
            for row, cell in zip(rows, table[name].to_pylist(), strict=True):
                row[column_key(name)] = cell
        except (ValueError, OverflowError) as error:
            raise InputError(f"the column {name!r} cannot be read: {error}") from None
    return rows
