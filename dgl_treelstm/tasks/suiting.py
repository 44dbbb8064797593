"""The defaults for trees that are no sentences. They were chosen on development data."""

from __future__ import annotations

import math
from collections.abc import Sequence

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.phrases.sentences import has_attributes
from dgl_treelstm.trees.tree import Tree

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
#: Wider nodes would become long chains, which are slow to learn.
_MOST_ORDERED = 8


def model_for(trees: Sequence[Tree]) -> Values:
    """The cell for trees that are no sentences.

    Where no relation says what a child is to its parent, its place does, as in ``(SUB a b)``.
    """
    is_plain = not any(tree.relations or has_attributes(tree) for tree in trees)
    if is_plain and all(tree.child_counts.max() <= _MOST_ORDERED for tree in trees):
        log.info("a binary TreeLSTM reads these trees, with their children in order")
        return {"cell": "binary"}
    log.info("a child-sum TreeLSTM reads these trees as they are")
    return {"cell": "child-sum"}


def settings_for(corpus: Corpus) -> Values:
    """Numbers are learned in more steps than words are, and dropout only blurs them."""
    if not corpus.about["feature_width"]:
        return {}
    epochs = round(_STEPS / math.ceil(len(corpus) / 32))
    return _WITH_ATTRIBUTES | {"epochs": min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS)}
