"""Linked, mutable nodes: the form in which trees are built and reshaped."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from ..support.errors import InputError
from .tree import Target, Tree, trusted_tree
from .validation import check_size, checked_columns

T = TypeVar("T")


@dataclass(slots=True, eq=False, repr=False)
class Node:
    tag: str
    children: list[Node] = field(default_factory=list)
    word: str | None = None
    position: int | None = None
    target: Target = None
    relation: str | None = None
    features: Any = None


def post_order(root: Node) -> list[Node]:
    order, stack = [], [root]
    while stack:
        order.append(node := stack.pop())
        stack += node.children
    return order[::-1]


def freeze(root: Node) -> Tree:
    """The tree under ``root``. Where only some nodes have features, the others get zeros."""
    nodes = post_order(root)
    check_size(len(nodes))
    parents = [-1] * len(nodes)
    waiting: list[int] = []
    for number, node in enumerate(nodes):
        for _ in node.children:
            parents[waiting.pop()] = number
        waiting.append(number)
    features: Any = None
    if (first := next((n.features for n in nodes if n.features is not None), None)) is not None:
        blank = np.zeros(len(first)) if isinstance(first, Sequence | np.ndarray) else 0
        features = [blank if node.features is None else node.features for node in nodes]
    columns = checked_columns(
        np.array(parents, dtype=np.int32),
        [node.tag for node in nodes],
        [node.word for node in nodes],
        positions=[node.position for node in nodes],
        targets=[node.target for node in nodes],
        relations=[node.relation for node in nodes],
        features=features,
    )
    return trusted_tree(*columns)


def thaw(tree: Tree) -> list[Node]:
    """The tree's nodes in post-order, linked to their children."""
    nodes = [Node(tag, [], word) for tag, word in zip(tree.tags, tree.node_words, strict=True)]
    for name, column in (
        ("position", tree.positions),
        ("target", tree.targets),
        ("relation", tree.relations),
        ("features", tree.features),
    ):
        if column is not None:
            for node, value in zip(nodes, column, strict=True):
                setattr(node, name, value)
    for node, parent in zip(nodes, tree.parents[:-1].tolist(), strict=False):
        nodes[parent].children.append(node)
    return nodes


def unfold(root: T, expand: Callable[[T], tuple[Node, Iterable[T]]]) -> Tree:
    """Build a tree from any nested object; ``expand`` gives an item's node and its children."""
    top = Node("")
    stack, count = [(root, top)], 0
    while stack:
        item, parent = stack.pop()
        node, children = expand(item)
        parent.children.append(node)
        stack.extend((child, node) for child in reversed(list(children)))
        check_size(count := count + 1)
    return freeze(top.children[0])


def link(
    nodes: Sequence[Node], parents: Sequence[int], blame: Callable[[int, str], InputError]
) -> list[Node]:
    """Attach nodes to their parents (-1 for none), in the order given, and return the roots."""
    roots: list[Node] = []
    for node, parent in zip(nodes, parents, strict=True):
        if parent < 0:
            roots.append(node)
        else:
            nodes[parent].children.append(node)
    reached = {node for root in roots for node in post_order(root)}
    for number, node in enumerate(nodes):
        if node not in reached:
            seen = set()
            while number not in seen:
                seen.add(number)
                number = parents[number]
            raise blame(number, "is part of a cycle")
    return roots
