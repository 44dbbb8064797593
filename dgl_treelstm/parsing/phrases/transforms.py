"""Binarisation and unary collapse."""

from __future__ import annotations

import numpy as np

from ...support.errors import InputError
from ...trees.dependencies import is_dependency_tree
from ...trees.nodes import Node, freeze, thaw
from ...trees.tree import Side, Tree
from .heads import find_head
from .projection import to_constituents

ADDED = "@"


def binarize(tree: Tree, side: Side = "head") -> Tree:
    """Grow each wide node outwards from one child: its head, its first or its last.

    Siblings on the right join first, then those on the left, as in the Stanford parser.
    """
    return _reshaped(tree, side, collapse=False)


def _reshaped(tree: Tree, side: Side, *, split: bool = True, collapse: bool = True) -> Tree:
    if side not in ("head", "left", "right"):
        raise InputError(f"binarisation is 'head', 'left' or 'right', not {side!r}")
    tree = to_constituents(tree)
    counts = tree.child_counts
    changed = np.flatnonzero(((counts > 2) & split) | ((counts == 1) & collapse)).tolist()
    if not changed:
        return tree
    nodes = thaw(tree)
    for node in map(nodes.__getitem__, changed):
        if len(node.children) == 1:
            _merge_with_child(node)
        else:
            _split(node, side)
    return freeze(nodes[-1])


def _split(node: Node, side: Side) -> None:
    children = node.children
    if side == "head":
        start = find_head(node.tag, [child.tag for child in children])
    else:
        start = 0 if side == "left" else len(children) - 1
    tag = ADDED + node.tag.removeprefix(ADDED)
    grown = children[start]
    for sibling in children[start + 1 :]:
        grown = Node(tag, [grown, sibling])
    for sibling in reversed(children[:start]):
        grown = Node(tag, [sibling, grown])
    node.children = grown.children


def _merge_with_child(node: Node) -> None:
    (child,) = node.children
    node.children, node.word, node.position = child.children, child.word, child.position
    if child.word is not None:
        node.span = child.span
    if node.target is None:
        node.target = child.target
    if child.bag:
        node.bag = (*(node.bag or ()), *child.bag)


def unbinarize(tree: Tree) -> Tree:
    nodes = thaw(tree)

    def added(node: Node) -> bool:
        return node.tag.startswith(ADDED) and bool(node.children) and node is not nodes[-1]

    for node in nodes:
        if not added(node):
            stack, node.children = node.children[::-1], []
            while stack:
                child = stack.pop()
                if added(child):
                    stack.extend(child.children[::-1])
                else:
                    node.children.append(child)
    return freeze(nodes[-1])


def collapse_unary(tree: Tree) -> Tree:
    """A merged node has the top tag, features and targets, the bottom word, and all the bags."""
    return _reshaped(tree, "head", split=False)


def _is_strictly_binary(tree: Tree) -> bool:
    """Every batch asks this of every tree, so it keeps to a few list operations."""
    parents = sorted(tree.parents.tolist())[1:]
    inner = parents[::2]
    in_pairs = inner == parents[1::2] and len(set(inner)) == len(inner)
    return (
        in_pairs
        and not any(map(tree.node_words.__getitem__, inner))
        and not is_dependency_tree(tree)
    )


def strictly_binary(tree: Tree, side: Side = "head") -> Tree:
    """Every node gets two children or none, and only leaves keep words."""
    if _is_strictly_binary(tree):
        return tree
    return _reshaped(tree, side)
