"""Tags for a bracketing that has none, from a parse of the same words."""

from __future__ import annotations

from collections.abc import Iterable

from dgl_treelstm.trees.dependencies import has_inner_words
from dgl_treelstm.trees.phrases.rules import category
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .spacy_dependencies import SpacyParser


def spans(tree: Tree) -> list[tuple[int, int]]:
    """The leaves that each node covers, as ``(first, past the last)``."""
    result: list[tuple[int, int]] = []
    leaves = 0
    for children in tree.children:
        leaves += not children
        result.append((result[children[0]][0] if children else leaves - 1, leaves))
    return result


def needs_tags(tree: Tree) -> bool:
    """Whether the tree is an untagged bracketing with a word at every leaf, and nowhere else."""
    if tree.tags[-1] != UNTAGGED or set(tree.tags) != {UNTAGGED} or has_inner_words(tree):
        return False
    return len(tree.word_nodes) == int((tree.child_counts == 0).sum())


def transfer_tags(tree: Tree, dependencies: Tree) -> Tree:
    """Keep the tree's shape and targets, and take the tags from the parse.

    A span that is a phrase of the parse gets its tag; a run of one phrase's children gets that
    tag with ``@``; any other span is named after its highest word.
    """
    phrases = dependencies.to_constituents().collapse_unary()
    phrase_spans, parents, children = spans(phrases), phrases.parents.tolist(), phrases.children
    exact = dict(zip(phrase_spans, phrases.tags, strict=True))
    leaves, words = phrases.word_nodes, dependencies.word_nodes
    tags = []
    for first, end in spans(tree):
        tag = exact.get((first, end))
        if tag is None:
            node = leaves[first]
            while phrase_spans[node][1] < end:
                node = parents[node]
            edges = {edge for child in children[node] for edge in phrase_spans[child]}
            if first in edges and end in edges:
                tag = "@" + ("S" if parents[node] < 0 else phrases.tags[node])
            else:  # In post-order, a head comes after its dependents.
                tag = category(dependencies.tags[max(words[first:end])])
        tags.append(tag)
    return tree.replace(tags=tags)


def add_tags(trees: Iterable[Tree], *, language: str = "en") -> list[Tree]:
    """Tag bracketings, such as the sentiment treebank's, from spaCy's analysis of their words.

    The trees keep their shapes and their targets.

    Args:
        trees: Trees with a word at every leaf. Any tags that they have are replaced.
        language: ``en``, ``zh``, or the name or folder of a spaCy pipeline.
    """
    trees = [tree.to_constituents() for tree in trees]
    parses = SpacyParser(language=language).dependencies(tree.words for tree in trees)
    return [transfer_tags(tree, parse) for tree, parse in zip(trees, parses, strict=True)]
