"""Linked, mutable nodes: the form in which trees are built and reshaped."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from dgl_treelstm.support.errors import InputError

from .cycles import cycle_path
from .tree import Target, Tree, trusted_tree, with_unread
from .validation import check_names, check_size, checked_columns

T = TypeVar("T")


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A node with its children. Each other field is its value in a column of `Tree`."""

    tag: str
    children: list[Node] = field(default_factory=list)
    word: str | None = None
    position: int | None = None
    target: Target = None
    relation: str | None = None
    #: A list of numbers, or a dict of them by name.
    features: Any = None
    bag: Sequence[str] | None = None
    target_values: Mapping[str, Any] | None = None
    span: Sequence[int] | None = None
    #: The values of the keys or attributes that its reader left out.
    unread: Sequence[Any] = ()


def post_order(root: Node) -> list[Node]:
    """The nodes under ``root``, with children before their parent and left before right."""
    order, stack = [], [root]
    while stack:
        order.append(node := stack.pop())
        stack += node.children
    return order[::-1]


def freeze(root: Node, limited: bool = True) -> Tree:
    """Make the `Tree` of the nodes under ``root``, and check its columns.

    A number that a node lacks is NaN, or zero among features without names. Unless it is
    ``limited``, the tree may have any size.
    """
    nodes = post_order(root)
    if limited:  # The limit is on trees as they are given, and reshaping adds nodes.
        check_size(len(nodes))
    parents = [-1] * len(nodes)
    waiting: list[int] = []
    for number, node in enumerate(nodes):
        for _ in node.children:
            parents[waiting.pop()] = number
        waiting.append(number)
    features, feature_names = stacked([node.features for node in nodes])
    target_values, target_names = stacked([node.target_values for node in nodes])
    columns = checked_columns(
        np.array(parents, dtype=np.int32),
        [node.tag for node in nodes],
        [node.word for node in nodes],
        positions=[node.position for node in nodes],
        targets=[node.target for node in nodes],
        relations=[node.relation for node in nodes],
        features=features,
        bags=[node.bag for node in nodes],
        target_values=target_values,
        feature_names=feature_names,
        target_names=target_names,
        spans=_spans(nodes),
    )
    # What only the root has describes the example, as a name or a date does, and not the tree.
    unread = [node.unread for node in nodes[:-1] or nodes]
    return with_unread(trusted_tree(*columns), hash(repr(unread)) if any(unread) else 0)


def mark_missing(root: Node) -> None:
    """If some nodes have a plain list of features, give the others a list of NaN."""
    nodes = post_order(root)
    given = next((node.features for node in nodes if node.features is not None), None)
    if isinstance(given, Sequence | np.ndarray):
        for node in nodes:
            if node.features is None:
                node.features = [np.nan] * len(given)


def _spans(nodes: list[Node]) -> Any:
    """The column ``spans``, or None if no node has a span.

    A node without one covers its children, or nothing at the end of the node before it.
    """
    if not any(node.span for node in nodes):
        return None
    flat: list[int] = []
    for node in nodes:
        if node.span is None:
            node.span = hull(node.children) or (flat[-1:] or [0]) * 2
        flat += node.span
    return np.array(flat).reshape(-1, 2)


def hull(nodes: Iterable[Node]) -> tuple[int, int] | None:
    """The smallest span that covers the spans of these nodes; None if they have none."""
    edges = [edge for node in nodes for edge in node.span or ()]
    return (min(edges), max(edges)) if edges else None


def stacked(rows: list[Any]) -> tuple[Any, list[str] | None]:
    """Stack each node's numbers into a matrix, and give the columns' names if they have any."""
    if not (given := [row for row in rows if row is not None]):
        return None, None
    if not (named := [row for row in given if isinstance(row, Mapping)]):
        blank = np.zeros(len(given[0])) if isinstance(given[0], Sequence | np.ndarray) else 0
        return [blank if row is None else row for row in rows], None
    if len(named) < len(given):
        raise InputError("some nodes' features have names, and others' have none")
    if not (names := list(dict.fromkeys(name for row in named for name in row))):
        return None, None
    check_names(len(names), max(map(len, named)))
    return [[*map((row or {}).get, names)] for row in rows], names


def _rows(matrix: Any, names: Sequence[str] | None) -> Any:
    """Each node's numbers: a dict if the columns have names. Undoes :func:`stacked`."""
    return [dict(zip(names, row, strict=True)) for row in matrix.tolist()] if names else matrix


def thaw(tree: Tree) -> list[Node]:
    """The tree's nodes in post-order, linked to their children."""
    nodes = [Node(tag, [], word) for tag, word in zip(tree.tags, tree.node_words, strict=True)]
    for name, column in (
        ("position", tree.positions),
        ("target", tree.targets),
        ("relation", tree.relations),
        ("features", _rows(tree.features, tree.feature_names)),
        ("bag", tree.bags),
        ("target_values", _rows(tree.target_values, tree.target_names)),
        ("span", None if tree.spans is None else tree.spans.tolist()),
    ):
        if column is not None:
            for node, value in zip(nodes, column, strict=True):
                setattr(node, name, value)
    for node, parent in zip(nodes, tree.parents[:-1].tolist(), strict=False):
        nodes[parent].children.append(node)
    return nodes


def unfold(root: T, expand: Callable[[T], tuple[Node, Iterable[T]]]) -> Tree:
    """Build a tree from any nested object; ``expand`` gives an item's node and its children."""
    return freeze(unfold_nodes(root, expand))


def unfold_nodes(root: T, expand: Callable[[T], tuple[Node, Iterable[T]]]) -> Node:
    """As :func:`unfold`, but returns the root's `Node`, for changes before it is frozen."""
    top = Node("")
    stack, count = [(root, top)], 0
    while stack:
        item, parent = stack.pop()
        node, children = expand(item)
        parent.children.append(node)
        stack.extend((child, node) for child in reversed(list(children)))
        check_size(count := count + 1)
    return top.children[0]


def link(
    nodes: Sequence[Node],
    parents: Sequence[int],
    blame: Callable[[int, str], InputError],
    name: Callable[[int], str] | None = None,
) -> list[Node]:
    """Attach nodes to their parents (-1 for none), in the order given, and return the roots.

    ``blame`` makes the error for a cycle, from a node's number and the cause. With ``name``, which
    gives a node's name by its number, the cause lists the cycle's nodes.
    """
    roots: list[Node] = []
    for node, parent in zip(nodes, parents, strict=True):
        if parent < 0:
            roots.append(node)
        else:
            nodes[parent].children.append(node)
    reached = {node for root in roots for node in post_order(root)}
    for number, node in enumerate(nodes):
        if node not in reached:
            places: dict[int, int] = {}
            while number not in places:
                places[number], number = len(places), parents[number]
            downwards = [number, *list(places)[: places[number] : -1]]
            path = f": {cycle_path(downwards, name)}" if name else ""
            raise blame(number, f"is part of a cycle{path}")
    return roots
