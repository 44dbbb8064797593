"""Trees from rows that each name a node and its parent, as edge lists and tables of nodes do."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from dgl_treelstm.data.reading.data_file import Record
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.nodes import Node, link

#: The usual names of the columns of a node's parent, of the node itself, and of its tree.
PARENTS = ("parent", "parent_id", "parentid", "parent_name", "parent_node", "parents", "parent_ids")
IDS = ("child", "child_id", "childid", "child_name", "child_node", "node", "node_id", "id", "name")
TREE_NAMES = re.compile(
    r"(tree|graph|dag|cascade|thread|sentence|sent|doc|root)_?id|tree|graph|dag|cascade"
)
#: Names for the two ends of an edge, which stand for a tree's parent and child.
EDGE_ENDS = [
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("head", "dependent"), ("u", "v")),
    *(("source_id", "target_id"), ("from_id", "to_id"), ("src_id", "dst_id")),
    ("source", "destination"),
]
#: What people write for the parent of a root.
NOBODY = {"", "none", "null", "nil", "nan", "na", "n/a", "-1", "\\n"}
SHARED_IDS = (
    "If trees or graphs share ids, name the column that tells them apart, as in "
    """--keys '{"tree": "tree_id"}'"""
)
_AS_DAGS = "If nodes are shared, train with --kind dags"


class Links(NamedTuple):
    """The columns that hold the trees together."""

    parent: str
    child: str
    #: Where there is one, names are local to a tree.
    tree: str | None = None


class Edge(NamedTuple):
    """One row. Without a parent, it names a root."""

    line: int
    parent: str | None
    child: str
    #: The row's further cells, by their columns' names.
    cells: Mapping[str, Any] = {}


def read_linked(
    groups: Collection[list[Edge]],
    links: Links,
    trees_of: Callable[[list[Edge], str], Iterable[Record]],
    name: str,
    have_own_rows: bool,
) -> Iterator[Record]:
    """The trees of a file's rows. An error in one group of several spoils only that group.

    Args:
        groups: The rows for each value in the column of trees, or all rows if there is none.
        links: The columns that the rows were read from.
        trees_of: Makes the trees of one group, given the file's name.
        name: The file's name.
        have_own_rows: Every node should have a row. In a list of edges, a root need not.
    """
    if links.child in ("id", "node_id") or (have_own_rows and links.child not in IDS):
        _check_parents(groups, links, name, have_own_rows)
    for edges in groups:
        try:
            yield from list(trees_of(edges, name))
        except InputError as error:
            if links.tree is None:
                raise
            yield edges[0].line, error


def roots_of(
    edges: list[Edge], node_of: Callable[[Edge], Node], name: str, are_nodes: bool = False
) -> list[tuple[Edge, Node]]:
    """Link the edges' nodes, and give each root with its row. Children keep the rows' order.

    A parent that has no row of its own becomes a root. With ``are_nodes``, no id may repeat.
    """
    rows: dict[str, Edge] = {}
    for edge in edges:
        earlier = rows.pop(edge.child, None)
        if earlier and are_nodes:
            cause = f"the id {edge.child!r} is on line {earlier.line} too. {SHARED_IDS}. {_AS_DAGS}"
            raise InputError(cause, name, edge.line)
        if earlier and earlier.parent is not None:
            cause = (
                f"{edge.child!r} already has the parent {earlier.parent!r} on line {earlier.line}. "
                "If edges point upwards, head them child,parent; if trees share names, add a "
                f"tree_id column. {_AS_DAGS}"
            )
            raise InputError(cause, name, edge.line)
        rows[edge.child] = edge
    for edge in edges:
        if edge.parent is not None and edge.parent not in rows:
            rows[edge.parent] = Edge(edge.line, None, edge.parent)
    edges = sorted(rows.values(), key=lambda edge: edge.line)
    numbers: dict[str | None, int] = {edge.child: number for number, edge in enumerate(edges)}
    roots = link(
        list(map(node_of, edges)),
        [numbers.get(edge.parent, -1) for edge in edges],
        lambda number, why: InputError(f"{edges[number].child!r} {why}", name, edges[number].line),
        lambda number: repr(edges[number].child),
    )
    return list(zip((edge for edge in edges if edge.parent is None), roots, strict=True))


def _check_parents(groups: Iterable[list[Edge]], links: Links, name: str, refuse: bool) -> None:
    """Warn of parents that have no row. With ``refuse``, raise if none of several has one."""
    absent: list[str] = []
    is_linked = has_several = False
    for edges in groups:
        parents = dict.fromkeys(edge.parent for edge in edges if edge.parent is not None)
        children = {edge.child for edge in edges}
        absent += [parent for parent in parents if parent not in children]
        is_linked |= not children.isdisjoint(parents)
        has_several |= len(parents) > 1
    if refuse and has_several and not is_linked:
        cause = (
            f"no {links.parent} is any row's {links.child}: if parents such as {absent[0]!r} have "
            "a prefix, remove it. To read each row as a text of its own, pass --text-column"
        )
        raise InputError(cause, name, 1)
    if absent:
        note = "%s: %d parents, such as %r, are no row's %s; each becomes the root of a tree"
        log.warning(note, name, len(absent), absent[0], links.child)
