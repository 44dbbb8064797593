"""Dependency trees, in which every node is a word, and their form as lists in sentence order."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from dgl_treelstm.support.errors import InputError

from .nodes import Node, freeze, link, thaw
from .tree import Tree

_GRAMMATICAL = re.compile(
    r"([nc]subj(pass)?|[dip]?obj|obl|det|case|(a|n|adv|num)mod|aux|cop|mark|prep|compound|conj|cc"
    r"|punct|[cx]comp|acl|advcl|dep)(:.*)?",
    re.IGNORECASE,
)


def dependency_tree(
    words: Sequence[str], tags: Sequence[str], heads: Sequence[int], relations: Sequence[str]
) -> Tree:
    """Build a tree with one node a word. ``heads`` count from 0, with -1 at the single root."""
    nodes = [
        Node(tag, [], word, position, None, relation)
        for position, (word, tag, relation) in enumerate(zip(words, tags, relations, strict=True))
    ]
    (root,) = link(nodes, heads, lambda n, why: InputError(f"word {n + 1} {why}", line=n))
    return freeze(root)


def is_dependency_tree(tree: Tree) -> bool:
    """Whether every node is a word, and the relations are those of a sentence.

    A syntax tree of code has relations too, such as ``left`` and ``body``, but none at its root.
    """
    if tree.relations is None or None in tree.node_words:
        return False
    return tree.relations[-1] is not None or any(
        _GRAMMATICAL.fullmatch(relation or "") for relation in tree.relations
    )


def has_inner_words(tree: Tree) -> bool:
    """Whether a node that has children also has a word."""
    return any(tree.node_words[parent] is not None for parent in tree.parents[:-1].tolist())


def top_down(heads: Sequence[int]) -> tuple[list[int], list[list[int]]]:
    """The words with every head before its dependents, and each word's dependents."""
    dependents: list[list[int]] = [[] for _ in heads]
    for word, head in enumerate(heads):
        if head >= 0:
            dependents[head].append(word)
    order = [heads.index(-1)]
    for word in order:
        order.extend(dependents[word])
    return order, dependents


def projective(heads: Sequence[int]) -> list[int]:
    """Lift crossing arcs, so that every word's descendants are one stretch of the sentence.

    Bottom-up, each word keeps the dependents whose stretches adjoin its own and hands the rest
    to its head.
    """
    lifted = list(heads)
    order, dependents = top_down(heads)
    first, last = list(range(len(heads))), list(range(len(heads)))
    for word in reversed(order):
        by_last = {last[d]: d for d in dependents[word] if d < word}
        by_first = {first[d]: d for d in dependents[word] if d > word}
        while first[word] - 1 in by_last:
            first[word] = first[by_last.pop(first[word] - 1)]
        while last[word] + 1 in by_first:
            last[word] = last[by_first.pop(last[word] + 1)]
        for stray in (*by_last.values(), *by_first.values()):
            lifted[stray] = heads[word]
            dependents[heads[word]].append(stray)
    return lifted


def heads_as_leaves(tree: Tree) -> Tree:
    """The same shape, with each inner node's word in a new leaf. Crossing arcs are lifted."""
    if not has_inner_words(tree):
        return tree
    if None in tree.node_words or (tree.relations and not is_dependency_tree(tree)):
        nodes = thaw(tree)
        for node in nodes:
            if node.children and node.word is not None:
                leaf = Node(node.tag, word=node.word, position=node.position, span=node.span)
                node.children.append(leaf)
                node.word = node.position = None
        return freeze(nodes[-1], limited=False)
    leaves, _, heads = in_sentence_order(tree)
    order, dependents = top_down(heads)
    phrases = list(leaves)
    for word in reversed(order):
        if dependents[word]:
            leaf = leaves[word]
            parts = [phrases[part] for part in sorted([word, *dependents[word]])]
            phrases[word] = Node(leaf.tag, parts, target=leaf.target)
            leaf.target = None
    return freeze(phrases[order[0]], limited=False)


def in_sentence_order(tree: Tree) -> tuple[list[Node], list[str], list[int]]:
    """Each word as a leaf, its relation, and its head once crossing arcs are lifted."""
    nodes, order = thaw(tree), tree.word_nodes
    place = {node: position for position, node in enumerate(order)} | {-1: -1}
    parents = tree.parents.tolist()
    return (
        [replace(nodes[node], children=[], position=None, relation=None) for node in order],
        [(nodes[node].relation or "dep").lower() for node in order],
        projective([place[parents[node]] for node in order]),
    )
