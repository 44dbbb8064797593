"""The defaults for trees that are no sentences. They were chosen on development data."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..corpus.arrays import Corpus
from ..corpus.shapes import has_attributes, has_bare_leaves
from ..support.logs import log
from ..support.settings import Values
from ..trees.dependencies import is_dependency_tree
from ..trees.tree import Tree

_WITH_ATTRIBUTES: Values = {
    "hidden_width": 64,
    "tag_width": 16,
    "word_width": 16,
    "dropout": 0.2,
    "bag_dropout": 0.3,
    "input_dropout": 0.0,
    "clip": 1.0,
    "least_dev": 100,
}
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 700, 12, 150


def is_structure(tree: Tree) -> bool:
    """Its tags or relations carry its meaning, as in a program or in markup.

    A sentence has a word at every leaf, and a treebank's tags are in capitals.
    """
    return tree.tags[-1][0].islower() or tree.relations is not None or has_bare_leaves(tree)


def model_for(trees: Sequence[Tree]) -> Values:
    """The default model reads a sentence's words and tags, and merges chains of only children."""
    others = sum(is_structure(tree) and not is_dependency_tree(tree) for tree in trees)
    if not any(map(has_attributes, trees)) and 10 * others <= len(trees):
        return {}
    log.info("these trees are no sentences, so a child-sum TreeLSTM reads them as they are")
    return {"cell": "child-sum"}


def settings_for(corpus: Corpus) -> Values:
    """Numbers are learned in more steps than words are, and dropout only blurs them."""
    if not corpus.about["feature_width"]:
        return {}
    epochs = round(_STEPS / math.ceil(len(corpus) / 32))
    return _WITH_ATTRIBUTES | {"epochs": min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS)}
