"""Tables of examples in CSV and TSV."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

from dgl_treelstm.data.reading.columns import choose_columns
from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.headers import header_by_position
from dgl_treelstm.data.reading.tables import read_delimited
from dgl_treelstm.data.reading.typed_cells import with_normalised_targets, without_totals
from dgl_treelstm.support.errors import InputError

from .format import Format


class Table(Format):
    """One example a row. Its records are dicts of cells, by their columns' names."""

    name, description = "table", "a table"

    def recognises(self, file: DataFile) -> bool:
        return bool(file.header or file.sample.is_tabular or file.is_tabbed or file.is_whole)

    def read(self, file: DataFile) -> Iterator[Record]:
        needs = file.needs
        header = file.header or header_by_position(file.sample, file.reading)
        try:
            columns = choose_columns(header.columns, needs, file.settings)
        except InputError as error:
            raise error.at(file.name, header.line or 1) from None
        file.columns = replace(columns, are_text=True)
        rows = read_delimited(file.sample, header, strip=not needs.raw_text)
        kinds = [kind for _, kind in needs.target_names] or repeat(needs.target)
        for column, kind in zip(columns.targets, kinds, strict=False):
            rows = with_normalised_targets(rows, column, kind, file, header)
            if kind.startswith("score"):
                rows = without_totals(rows, column, file.name)
        return rows
