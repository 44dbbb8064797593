"""Trees from the parses of NLTK and spaCy. Neither library is imported."""

from __future__ import annotations

from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.dependencies import dependency_tree
from dgl_treelstm.trees.escapes import unescape_word
from dgl_treelstm.trees.nodes import Node, unfold
from dgl_treelstm.trees.tree import UNTAGGED, Tree


def from_nltk(tree: Any) -> Tree:
    """A tree from NLTK's, with its labels as tags.

    Args:
        tree: An ``nltk.Tree``. A leaf is a word, or a chunker's pair of a word and its tag.
    """

    def expand(item: Any) -> tuple[Node, list[Any]]:
        if isinstance(item, str):
            return Node(UNTAGGED, word=unescape_word(item)), []
        if isinstance(item, tuple):  # A chunker's (word, tag) leaf.
            return Node(item[1], word=item[0]), []
        tag = str(item.label()) or "ROOT"
        if len(item) == 1 and isinstance(item[0], str):
            return Node(tag, word=unescape_word(item[0])), []
        return Node(tag), list(item)

    return unfold(tree, expand)


def from_spacy(doc: Any) -> Tree:
    """The dependency tree of text that spaCy has parsed, with a node for each token.

    Args:
        doc: A ``Doc`` or a ``Span``. Later sentences hang under the first.
    """
    tokens = list(doc)
    if not tokens or not all(token.dep_ for token in tokens):
        raise InputError("the spaCy document is empty or has not been parsed")
    places = {token.i: place for place, token in enumerate(tokens)}
    heads = [-1 if token.head.i == token.i else places.get(token.head.i, -1) for token in tokens]
    root = heads.index(-1)
    relations = [token.dep_ for token in tokens]
    for place in range(root + 1, len(tokens)):
        if heads[place] < 0:
            heads[place], relations[place] = root, "parataxis"
    tags = [token.tag_ or token.pos_ or UNTAGGED for token in tokens]
    return dependency_tree([token.text for token in tokens], tags, heads, relations)
