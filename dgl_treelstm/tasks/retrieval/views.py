"""Views of a tree: changed copies that mean about the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from dgl_treelstm.data.parsing.variables import without_subtrees
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree, subtree_sizes, with_column

#: The tags of names, in tree-sitter's grammars and in Python's ``ast``.
_NAMES = {"identifier", "Name", "arg"}
#: A name that is called tells what is done, as ``sqrt`` does.
_CALLED = {"function", "func"}
#: No subtree with more than this share of the nodes is dropped.
_LARGEST = 0.2


def variable_nodes(tree: Graph) -> list[int]:
    """The nodes of a program that name a variable."""
    words, relations = tree.node_words, tree.relations
    if relations is None:
        return []
    named = [node for node, tag in enumerate(tree.tags) if tag in _NAMES]
    return [node for node in named if words[node] and relations[node] not in _CALLED]


def renamed(trees: Sequence[Tree], share: float, rng: np.random.Generator) -> list[Tree]:
    """The trees with some variables renamed, each to one name from the batch at all its places."""
    places = list(map(variable_nodes, trees))
    names = [
        list(dict.fromkeys(tree.node_words[node] for node in nodes))
        for tree, nodes in zip(trees, places, strict=True)
    ]
    pool, views = [name for own in names for name in own], []
    for tree, nodes, own in zip(trees, places, names, strict=True):
        drawn = zip(
            own, rng.random(len(own)) < share, rng.random(len(own)) * len(pool), strict=True
        )
        new = {name: pool[int(other)] if changes else name for name, changes, other in drawn}
        words = list(tree.node_words)
        for node in nodes:
            words[node] = new[words[node]]
        views.append(with_column(tree, "node_words", words))
    return views


def thinned(tree: Tree, chance: float, rng: np.random.Generator) -> Tree:
    """The tree without some of its small subtrees. A tree with words keeps at least one."""
    is_small = np.array(subtree_sizes(tree)) <= _LARGEST * len(tree)
    view = without_subtrees(
        tree, np.flatnonzero((rng.random(len(tree)) < chance) & is_small).tolist()
    )
    return tree if any(tree.node_words) and not any(view.node_words) else view


def views(trees: Sequence[Tree], seed: int, *, renaming: float, dropping: float) -> list[Tree]:
    """A view of each tree, with variables renamed and subtrees dropped at random.

    A DAG has no subtrees to drop, and stays as it is.
    """
    rng = np.random.default_rng(seed)
    trees = renamed(trees, renaming, rng) if renaming else trees
    return [
        thinned(tree, dropping, rng) if dropping and isinstance(tree, Tree) else tree
        for tree in trees
    ]
