"""A tree as Penn brackets, and as the flat JSON object that holds all of it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .dependencies import heads_as_leaves
from .escapes import escape_tag, escape_word
from .tree import UNTAGGED, Tree

OPTIONAL_COLUMNS = (
    *("positions", "targets", "relations", "features", "feature_names", "bags"),
    *("target_values", "target_names"),
)


def write_brackets(tree: Tree) -> str:
    """The tree as Penn brackets on one line.

    An untagged tree with a target at every node is written as a sentiment treebank has it.
    """
    tree = heads_as_leaves(tree)
    labels = tree.tags
    if tree.targets and set(labels) == {UNTAGGED} and all(type(t) is int for t in tree.targets):
        labels = tuple(map(str, tree.targets))
    children = tree.children
    parts, stack = [], [len(tree) - 1]
    while stack:
        node = stack.pop()
        if node < 0:
            parts.append(")")
            continue
        word = tree.node_words[node]
        parts.append(f" ({escape_tag(labels[node])}" + (f" {escape_word(word)}" if word else ""))
        stack += [-1, *reversed(children[node])]
    return "".join(parts)[1:]


def to_object(tree: Tree) -> dict[str, Any]:
    """The tree's columns but ``spans`` as a dict for JSON, in which a missing number is null."""
    value = {"parents": tree.parents.tolist(), "tags": tree.tags, "words": tree.node_words}
    for name in OPTIONAL_COLUMNS:
        if isinstance(column := getattr(tree, name), np.ndarray):
            value[name] = [[None if x != x else x for x in row] for row in column.tolist()]
        elif column is not None:
            value[name] = column
    return value
