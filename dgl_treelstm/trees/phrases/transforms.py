"""Binarisation and unary collapse."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.dependencies import is_dependency_tree
from dgl_treelstm.trees.nodes import Node, freeze, mark_missing, thaw
from dgl_treelstm.trees.tree import Side, Tree

from .heads import find_head
from .projection import to_constituents
from .sentences import kind_for_merging

ADDED = "@"


def binarize(tree: Tree, side: Side = "head", kind: str = "trees") -> Tree:
    """Grow each wide node outwards from one child: its head, its first or its last.

    Siblings on the right join first, then those on the left, as in the Stanford parser.
    """
    return _reshaped(tree, side, kind, with_only_child=None)


def _reshaped(
    tree: Tree,
    side: Side,
    kind: str,
    with_only_child: Callable[[Node], None] | None,
    split: bool = True,
) -> Tree:
    """Split the wide nodes, and pass each node that has one child to ``with_only_child``."""
    if side not in ("head", "left", "right"):
        raise InputError(f"binarisation is 'head', 'left' or 'right', not {side!r}")
    tree = to_constituents(tree)
    counts = tree.child_counts
    changed = np.flatnonzero(
        ((counts > 2) & split) | ((counts == 1) & bool(with_only_child))
    ).tolist()
    if not changed:
        return tree
    nodes = thaw(tree)
    for node in map(nodes.__getitem__, changed):
        if with_only_child and len(node.children) == 1:
            with_only_child(node)
        else:
            _split(node, side)
    # Among sentences, added nodes have zeros for features without names.
    if kind == "trees" and tree.features is not None:
        mark_missing(nodes[-1])
    return freeze(nodes[-1], limited=False)


def _split(node: Node, side: Side) -> None:
    """Give a wide node two children, by adding nodes whose tags start with ``@``."""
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
    """Let a node take its only child's place, and keep its own tag."""
    (child,) = node.children
    node.children, node.word, node.position = child.children, child.word, child.position
    if child.word is not None:
        node.span = child.span
    if node.target is None:
        node.target = child.target
    if child.bag:
        node.bag = (*(node.bag or ()), *child.bag)


def _add_empty_child(node: Node) -> None:
    node.children.append(Node(ADDED))


def unbinarize(tree: Tree) -> Tree:
    """Remove the nodes that binarising added, and give their children back to their parents."""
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
                elif child.tag != ADDED or child.word is not None:
                    node.children.append(child)
    return freeze(nodes[-1])


def collapse_unary(tree: Tree) -> Tree:
    """Merge each chain of only children into one node.

    A merged node has the top tag, features and targets, the bottom word, and all the bags.
    """
    return _reshaped(tree, "head", "sentences", _merge_with_child, split=False)


def _is_strictly_binary(tree: Tree) -> bool:
    """Whether every node has two children or none, and only leaves have words.

    Every batch asks this of every tree, so it keeps to a few list operations.
    """
    parents = sorted(tree.parents.tolist())[1:]
    inner = parents[::2]
    in_pairs = inner == parents[1::2] and len(set(inner)) == len(inner)
    return (
        in_pairs
        and not any(map(tree.node_words.__getitem__, inner))
        and not is_dependency_tree(tree)
    )


def strictly_binary(tree: Tree, side: Side = "head", kind: str = "auto") -> Tree:
    """Give every node two children or none, and move all words to leaves.

    In a sentence, an only child is merged into its parent. In any other tree it gets an empty
    sibling, so that nothing is lost. ``kind`` is ``sentences``, ``trees``, or ``auto`` to judge
    this tree alone.
    """
    if _is_strictly_binary(tree):
        return tree
    kind = kind_for_merging([tree]) if kind == "auto" else kind
    return _reshaped(
        tree, side, kind, _merge_with_child if kind == "sentences" else _add_empty_child
    )
