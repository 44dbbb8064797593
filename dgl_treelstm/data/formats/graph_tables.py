"""DAGs from a folder's ``nodes.csv`` and ``edges.csv``, and its ``graphs.csv`` if it has one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.keys import as_feature, as_node_target
from dgl_treelstm.data.reading.tables import column_key, find_header, read_delimited
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike

from .format import Format
from .linking import EDGE_ENDS, SHARED_IDS, TREE_NAMES
from .node_rows import as_id
from .node_table import normalised
from .objects import from_graph

#: By graph, each row's line and cells.
Table = dict[str, list[tuple[int, dict[str, Any]]]]

_NAME = re.compile(r"(|.*[\W_])(nodes|edges|graphs)((?:[\W_].*)?\.[ct]sv(?:\.gz)?)")
_IDS = ("id", "node_id", "node", "name")
#: Messages go from the first to the second.
_ENDS = [*EDGE_ENDS, ("child", "parent"), ("child_id", "parent_id")]


def tables_together(paths: Sequence[PathLike]) -> dict[PathLike, dict[str, PathLike]]:
    """For each table of nodes with one of edges beside it, its tables by what their rows are.

    Their names differ in that word alone, as those of ``a_nodes.csv`` and ``a_edges.csv`` do.
    """
    found = defaultdict[object, dict[str, PathLike]](dict)
    for path in paths:
        if name := _NAME.fullmatch(Path(path).name.casefold()):
            found[Path(path).parent, name[1], name[3]][name[2]] = path
    return {own["nodes"]: own for own in found.values() if {"nodes", "edges"} <= own.keys()}


class GraphTables(Format):
    """A table of nodes, with the other tables of its graphs. Their columns are attributes."""

    name, description = "graph-tables", "tables of nodes and edges"

    def __init__(self, paths: dict[str, PathLike]) -> None:
        self._paths = paths

    def read(self, file: DataFile) -> Iterator[Record]:
        keys = file.reading.keys
        ids = [(column_key(name),) for name in keys["id"] or _IDS]
        nodes = _table(file, ids, ("id",))
        edges, graphs = (
            _table(DataFile(self._paths[kind], file.reading), *names) if kind in self._paths else {}
            for kind, names in (("edges", (_ENDS, ("source", "target"))), ("graphs", ([()], ())))
        )
        for kind, table in (("edges", edges), ("graphs", graphs)):
            if stray := next((rows for graph, rows in table.items() if graph not in nodes), None):
                cause = f"this row's graph has no node in {file.name}: both need the same graph_id"
                raise InputError(cause, self._paths[kind], stray[0][0])
        for graph, rows in nodes.items():
            own, links, whole = (
                [row for _, row in table.get(graph, ())] for table in (nodes, edges, graphs)
            )
            linked = {"directed": True, "nodes": own, "edges": links, "graph": dict(*whole[:1])}
            try:
                _check_distinct(rows, graphs.get(graph, []), file.name)
                yield rows[0][0], from_graph(linked, keys)
            except InputError as error:
                yield rows[0][0], error


def _check_distinct(nodes: list[Any], graphs: list[Any], name: str) -> None:
    """Raise if a graph has two rows for one node, or two for itself."""
    if len(graphs) > 1:
        raise InputError(f"the table of graphs has this one again on line {graphs[1][0]}")
    lines: dict[str, int] = {}
    for line, row in nodes:
        if (earlier := lines.setdefault(row["id"], line)) != line:
            cause = f"the id {row['id']!r} is on line {earlier} too. {SHARED_IDS}"
            raise InputError(cause, name, line)


def _table(file: DataFile, choices: Sequence[Sequence[str]], names: Sequence[str]) -> Table:
    """A table's rows. The first of the ``choices`` of columns that it has gets these ``names``."""
    keys = file.reading.keys
    trees = list(map(column_key, keys["tree"]))

    def links_in(columns: list[str]) -> tuple[Sequence[str] | None, str | None]:
        tells_apart = (x for x in columns if (x in trees if trees else TREE_NAMES.fullmatch(x)))
        return next((x for x in choices if set(x) <= set(columns)), None), next(tells_apart, None)

    def score(columns: list[str]) -> int:
        ends, tree = links_in(columns)
        return 0 if ends is None else len(ends) + bool(tree)

    if (header := find_header(file.sample, score)) is None:
        wanted = " and ".join(choices[0]) or "graph_id"
        raise InputError(f"a table of this name needs a header with {wanted}", file.name, 1)
    ends, tree = links_in(header.columns)
    links = dict(zip(ends or (), names, strict=True))
    spelled = {column_key(name): name for name in (*keys.labels[:1], *keys.claimed)}
    keys.found.update(spelled[column] for column in (*links, tree) if column in spelled)
    others = {x: spelled.get(x, x) for x in header.columns if x and x not in (*links, tree)}
    numbers = {"features", *keys.names(("features", "edge_features"))}
    targets = keys["target"] or ("target",)
    numbers.update(targets if len(targets) > 1 else ())

    def typed(name: str, cell: str) -> Any:
        if cell and name in numbers:
            return as_feature(name, cell)
        return as_node_target(cell, True) if cell and name in targets else cell or None

    table: Table = defaultdict(list)
    rows = read_delimited(file.sample, header)
    for line, row in normalised(rows, file, header, list(links)):
        try:
            if isinstance(row, InputError):
                raise row
            cells = {name: typed(name, row.get(column, "")) for column, name in others.items()}
            for column, name in links.items():
                if not row.get(column):
                    raise InputError(f"this row needs its {column}")
                cells[name] = as_id(row[column])
        except InputError as error:
            raise error.at(file.name, line) from None
        table[as_id(row.get(tree))].append((line, cells))
    return table
