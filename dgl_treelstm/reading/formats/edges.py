"""Edge lists: one ``parent, child`` pair a row."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...support.errors import InputError
from ...trees.nodes import Node, freeze, link
from ...trees.tree import Tree

#: A line, a parent and its child. A row without a parent names a root.
Edge = tuple[int, str | None, str]


def trees_from_edges(edges: Iterable[Edge], name: str) -> Iterator[tuple[int, Tree]]:
    """One tree for each root, tagged with the nodes' names; children keep the order of the rows."""
    parents: dict[str, tuple[int, str | None]] = {}
    for line, parent, child in edges:
        if (earlier := parents.pop(child, (0, None)))[1] is not None:
            cause = (
                f"{child!r} already has the parent {earlier[1]!r} on line {earlier[0]}. If edges "
                "point upwards, head them child,parent; if trees share names, add a tree_id column"
            )
            raise InputError(cause, name, line)
        if parent is not None:
            parents.setdefault(parent, (line, None))
        parents[child] = (line, parent)
    names = list(parents)
    numbers: dict[str | None, int] = {label: number for number, label in enumerate(names)}
    roots = link(
        [Node(label) for label in names],
        [numbers.get(parent, -1) for _, parent in parents.values()],
        lambda number, why: InputError(f"{names[number]!r} {why}", name, parents[names[number]][0]),
    )
    for root in roots:
        line = parents[root.tag][0]
        try:
            yield line, freeze(root)
        except InputError as error:
            raise error.at(name, line) from None
