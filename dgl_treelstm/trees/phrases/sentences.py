"""The one test of whether trees are parsed sentences.

Only sentences may lose their chains of only children, or get tags from a parser of English. So the
test asks for positive evidence, and whatever lacks it is kept as it was given.
"""

from __future__ import annotations

from collections.abc import Sequence

from dgl_treelstm.trees.dependencies import is_dependency_tree
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .label_sets import are_treebank_tags


def has_attributes(tree: Tree) -> bool:
    """Whether its nodes have features or bags of words."""
    return tree.features is not None or tree.bags is not None


def has_only_words(tree: Tree) -> bool:
    """Whether every leaf has a word, and no node has features or a bag."""
    leaves = (tree.child_counts == 0).nonzero()[0].tolist()
    return not has_attributes(tree) and all(map(tree.node_words.__getitem__, leaves))


def are_sentences(trees: Sequence[Tree]) -> bool:
    """Whether these are dependency trees, a treebank's phrases, or plain bracketings of prose."""
    if any(map(has_attributes, trees)) or 10 * sum(map(has_only_words, trees)) <= 9 * len(trees):
        return False
    if 2 * sum(map(is_dependency_tree, trees)) > len(trees):
        return True
    tags = [tag for tree in trees for tag in tree.tags]
    if set(tags) != {UNTAGGED}:
        return are_treebank_tags(tags)
    words = {word for tree in trees for word in tree.words}
    of_prose = sum(word.isalpha() and (len(word) > 1 or not word.isascii()) for word in words)
    return 2 * of_prose > len(words) and not any(1 in tree.child_counts for tree in trees)


def kind_for_merging(trees: Sequence[Tree]) -> str:
    """``sentences`` if their chains may be merged, which would drop targets; else ``trees``."""
    has_targets = any(x is not None for tree in trees for x in (tree.targets or ())[:-1])
    return "sentences" if are_sentences(trees) and not has_targets else "trees"
