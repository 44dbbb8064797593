"""From dependency trees to constituency trees."""

from __future__ import annotations

from dgl_treelstm.trees.dependencies import (
    heads_as_leaves,
    in_sentence_order,
    is_dependency_tree,
    top_down,
)
from dgl_treelstm.trees.nodes import Node, freeze
from dgl_treelstm.trees.tree import Tree

from .rules import Phrase, build_phrase


def to_constituents(tree: Tree) -> Tree:
    """Move every word to a leaf, keeping the order of the sentence.

    A dependency tree (spaCy's or Universal Dependencies) gets Penn-style phrases under ``ROOT``.
    In any other tree, a word at an inner node becomes a leaf among that node's children.
    """
    if not is_dependency_tree(tree):
        return heads_as_leaves(tree)
    leaves, relations, heads = in_sentence_order(tree)
    order, dependents = top_down(heads)
    phrases: dict[int, Phrase] = {}
    for word in reversed(order):
        left = [phrases.pop(d) for d in dependents[word] if d < word]
        right = [phrases.pop(d) for d in dependents[word] if d > word]
        relation = "root" if heads[word] < 0 else relations[word]
        phrases[word] = build_phrase(leaves[word], relation, left, right)
    return freeze(Node("ROOT", phrases[order[0]].nodes), limited=False)
