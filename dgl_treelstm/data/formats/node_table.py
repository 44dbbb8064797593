"""A CSV or TSV file, or a sheet, with a row for each node."""

from __future__ import annotations

from collections.abc import Container, Iterator

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.tables import (
    Header,
    column_key,
    find_header,
    read_delimited,
)
from dgl_treelstm.data.reading.typed_cells import with_normalised_targets
from dgl_treelstm.support.errors import InputError

from .format import Format
from .linking import Links
from .node_rows import are_nodes, links_in, trees_of_rows


class NodeTable(Format):
    """A typed table whose rows are nodes. `node_rows` makes the trees."""

    name, description = "nodes", "a table with a row for each node"

    def recognises(self, file: DataFile) -> bool:
        if file.needs.translates or file.settings.text_column or file.settings.tree_column:
            return False
        if (found := _linked_header(file)) is None:
            return "parent" in file.reading.keys and file.header is None
        header, links = found
        rows = list(map(header.named, header.rows_below(file.sample)))
        return are_nodes(rows, links, file.reading.keys)

    def read(self, file: DataFile) -> Iterator[Record]:
        if (found := _linked_header(file)) is None:
            raise InputError(
                f"found no header with a node's id and its parent, in {file.first[:100]!r}: "
                """name them as in --keys '{"id": "node", "parent": "above"}'""",
                file.name,
                file.sample.first_number,
            )
        header, links = found
        rows = normalised(read_delimited(file.sample, header), file, header, links)
        return trees_of_rows(rows, links, file.reading, file.name, is_text=True)


def normalised(
    rows: Iterator[Record], file: DataFile, header: Header, links: Container[str | None]
) -> Iterator[Record]:
    """The rows, with plain numbers for their features, and one spelling for each label."""
    keys = file.reading.keys
    are_numbers = len(keys["target"]) > 1 or file.needs.target.startswith("score")
    targets = keys["target"] or ("target", *keys.labels)
    kinds = dict.fromkeys(keys.names(("features", "edge_features")), "score")
    kinds |= dict.fromkeys(targets, "score" if are_numbers else "label")
    for name, kind in kinds.items():
        if (column := column_key(name)) in header.columns and column not in links:
            rows = with_normalised_targets(rows, column, kind, file, header)
    return rows


def _linked_header(file: DataFile) -> tuple[Header, Links] | None:
    """The early line that names the columns of a node's id and parent, and those columns."""
    header = find_header(file.sample, lambda columns: bool(links_in(columns, file.reading.keys)))
    links = header and links_in(header.columns, file.reading.keys)
    return (header, links) if header and links else None
