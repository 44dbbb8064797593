"""A CSV or TSV file, or a sheet, with a row for each node."""

from __future__ import annotations

from collections.abc import Iterator

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.tables import (
    Header,
    cells_of,
    column_key,
    find_header,
    read_delimited,
)
from dgl_treelstm.data.reading.typed_cells import with_one_reading
from dgl_treelstm.support.errors import InputError

from .format import Format
from .node_rows import Links, are_nodes, links_in, trees_of_rows


class NodeTable(Format):
    name, description = "nodes", "a table with a row for each node"

    def recognises(self, file: DataFile) -> bool:
        if file.needs.translates or file.settings.text_column or file.settings.tree_column:
            return False
        if (found := _linked_header(file)) is None:
            return "parent" in file.keys and file.header is None
        header, links = found
        lines = (line for number, line in file.sample.lines if number > header.line)
        rows = (cells_of(line, header.delimiter) for line in lines if line.strip())
        cells = [dict(zip(header.columns, row, strict=False)) for row in rows]
        return are_nodes(cells, links, file.keys)

    def read(self, file: DataFile) -> Iterator[Record]:
        if (found := _linked_header(file)) is None:
            raise InputError(
                f"found no header with a node's id and its parent, in {file.first[:100]!r}: "
                """name them as in --keys '{"id": "node", "parent": "above"}'""",
                file.name,
                file.sample.first_number,
            )
        header, links = found
        rows = read_delimited(file.sample, header)
        kinds = dict.fromkeys(file.keys["features"], "score")
        targets = file.keys["target"] or ("target", *file.keys.labels)
        are_numbers = len(file.keys["target"]) > 1 or file.needs.target.startswith("score")
        kinds |= dict.fromkeys(targets, "score" if are_numbers else "label")
        for column, kind in kinds.items():
            if column_key(column) in header.columns:
                rows = with_one_reading(rows, column_key(column), kind, file, header)
        return trees_of_rows(rows, links, file.keys, file.name, file.removed, is_text=True)


def _linked_header(file: DataFile) -> tuple[Header, Links] | None:
    header = find_header(file.sample, lambda columns: bool(links_in(columns, file.keys)))
    links = header and links_in(header.columns, file.keys)
    return (header, links) if header and links else None
