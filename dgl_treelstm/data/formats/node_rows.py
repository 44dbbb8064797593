"""Rows that are nodes and name their parents, from a table of any kind."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import Record
from dgl_treelstm.data.reading.keys import Keys, as_node_target
from dgl_treelstm.data.reading.labels import plain
from dgl_treelstm.data.reading.tables import column_key, with_column_keys
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.attributed import Roles
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.nodes import Node, post_order
from dgl_treelstm.trees.tree import UNTAGGED

from .linked_dags import DagRows, are_dags, with_single_parents
from .linking import IDS, NOBODY, PARENTS, TREE_NAMES, Edge, Links, read_linked, roots_of
from .nested import POST_KEYS, node_of

_TOTAL = re.compile(r"((grand |sub-?)?totals?|sum):?", re.IGNORECASE)


def links_in(columns: Collection[str], keys: Keys) -> Links | None:
    """The columns of a node's parent, id and tree, if a table has the first two."""
    taken = set(map(column_key, keys.claimed))

    def first(role: str, usual: Iterable[str]) -> str | None:
        names = (
            map(column_key, keys[role]) if role in keys else (n for n in usual if n not in taken)
        )
        return next((name for name in names if name in columns), None)

    is_flat_tree = "parents" in columns and ("tags" in columns or "words" in columns)
    if not is_flat_tree and (parent := first("parent", PARENTS)) and (child := first("id", IDS)):
        return Links(parent, child, first("tree", filter(TREE_NAMES.fullmatch, columns)))
    return None


def are_nodes(rows: Sequence[Mapping[str, Any]], links: Links, keys: Keys) -> bool:
    """Whether rows with an id and a parent are nodes: by the keys, or as the posts of threads.

    Texts whose parents are mostly elsewhere are examples in their own right.
    """
    first = rows[0] if rows else {}
    cell = first.get("tree")
    if isinstance(cell, list | dict | Graph) or str(cell).lstrip().startswith(tuple("([{<")):
        return False
    if keys or first.keys().isdisjoint(POST_KEYS):
        return bool(keys)
    ids = {as_id(row.get(links.child)) for row in rows}
    parents = [name for row in rows if (name := _parent(as_id(row.get(links.parent)), ids))]
    return "text" not in first or 2 * sum(parent in ids for parent in parents) > len(parents)


def gathered(records: Iterable[Record], reading: Reading, name: str) -> Iterator[Record]:
    """The records of JSON, Parquet or Python, or their trees if they turn out to be nodes."""
    rest, keys = iter(records), reading.keys
    start = list(islice(rest, 1))
    names_inputs = reading.settings.text_column or reading.settings.tree_column
    if start and isinstance(start[0][1], Mapping) and not names_inputs:
        first = with_column_keys(start[0][1])
        children = (first.get(column_key(key)) for key in (*keys["children"], "children"))
        if (links := links_in(first, keys)) and list not in map(type, children):
            start += islice(rest, 2000)
            rows = [with_column_keys(value) for _, value in start if isinstance(value, Mapping)]
            if are_nodes(rows, links, keys):
                return trees_of_rows(chain(start, rest), links, reading, name, is_text=False)
    return chain(start, rest)


def trees_of_rows(
    rows: Iterable[Record],
    links: Links,
    reading: Reading,
    name: str,
    is_text: bool,
    preset: Roles | None = None,
) -> Iterator[Record]:
    """A tree for each root or, if nodes are shared, a DAG for each value in the column of trees.

    ``is_text`` says that the cells have no types. With a ``preset`` of roles, they are trees.
    """
    keys = reading.keys.over(preset or {})
    spelled = {column_key(key): key for key in keys.claimed}
    keys.found.update(spelled[column] for column in links if column in spelled)
    if "tree" in keys and links.tree is None:
        raise InputError(f"there is no column {keys['tree'][0]!r}, which --keys names", name, 1)
    keys = keys.over({"text": POST_KEYS})
    # Ids are no inputs, unless the keys make them so.
    hidden = set(links) - set(map(column_key, keys.names(("tag", "word", "target"))))
    by_tree: dict[str, list[Edge]] = defaultdict(list)
    for line, row in rows:
        if not isinstance(row, Mapping):
            cause = "every row of a table of nodes must be a node"
            raise row if isinstance(row, InputError) else InputError(cause, name, line)
        cells: Mapping[Any, Any] = row if is_text else with_column_keys(row)
        parent, child, tree = (as_id(cells.get(column)) for column in links)
        if not child:
            raise InputError(f"a node needs its {links.child}", name, line)
        rest = {key: plain(cell) for key, cell in cells.items() if key not in hidden}
        by_tree[tree].append(Edge(line, parent, child, rest))
    groups = list(map(_with_roots, by_tree.values()))
    if keys.version > 1:
        groups = list(map(with_single_parents, groups))

    def node_of_row(edge: Edge) -> Node:
        item = {spelled.get(key, key): None if x == "" else x for key, x in edge.cells.items()}
        return _node(item, keys, is_text)

    if not preset and are_dags(groups, reading):
        dags = DagRows(groups, links, reading, is_text)
        yield from read_linked(groups, links, dags.read, name, have_own_rows=not dags.are_edges)
    else:
        trees_of = partial(_trees, keys, node_of_row)
        yield from read_linked(groups, links, trees_of, name, have_own_rows=True)
    keys.unread.discard("")


def as_id(cell: Any) -> str:
    """A cell as a node's id. In a column with a gap, pandas writes 1 as 1.0."""
    cell = plain(cell)
    return "" if cell is None else re.sub(r"^(-?\d+)\.0$", r"\1", str(cell).strip())


def _parent(name: str | None, ids: Collection[str]) -> str | None:
    """The parent's id, or None if it stands for no parent."""
    is_nobody = name not in ids and (name == "0" or str(name).casefold() in NOBODY)
    return None if is_nobody else name


def _with_roots(edges: list[Edge]) -> list[Edge]:
    ids = {edge.child for edge in edges}
    return [
        edge if edge.parent in ids else edge._replace(parent=_parent(edge.parent, ids))
        for edge in edges
    ]


def _node(item: dict[Any, Any], keys: Keys, is_text: bool) -> Node:
    """One row's node. A label is its target, and never a tag or a word, as in JSON it may be."""
    label = keys.label_of(item) or ("target" if "target" not in keys else "")
    target = None if label in keys.claimed else item.pop(label, None)
    for key in {"label", *("position", "features", "target") * is_text} - keys.claimed:
        if item.pop(key, None) is not None:
            keys.unread.add(key)
    node, parts = node_of(item, keys, keys.unread, is_text)
    if parts:
        raise InputError("a row of a table of nodes cannot hold other nodes")
    if target is not None:
        node.target = as_node_target(target, is_text)
    return node


def _trees(
    keys: Keys, node_of_row: Callable[[Edge], Node], edges: list[Edge], name: str
) -> Iterator[Record]:
    """The trees of rows whose ids are all distinct. A bad row's error stands for its tree."""
    errors: dict[Node, InputError] = {}

    def node_or_blank(edge: Edge) -> Node:
        try:
            return node_of_row(edge) if edge.cells else Node(UNTAGGED)
        except InputError as error:
            errors[blank := Node(UNTAGGED)] = error.at(name, edge.line)
            return blank

    parents = {edge.parent for edge in edges}
    for (line, _, id, _), root in roots_of(edges, node_or_blank, name, are_nodes=True):
        if errors and (bad := [errors[node] for node in post_order(root) if node in errors]):
            yield line, bad[0]
            continue
        try:
            if _TOTAL.fullmatch(id) and id not in parents:
                raise InputError(
                    f"the row {id!r} has no parent and no child: delete it if it is a sum"
                )
            yield line, keys.frozen(root)
        except InputError as error:
            yield line, error.at(name, line)
