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
    "dropout": 0.0,
    "input_dropout": 0.0,
    "clip": 1.0,
}
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 1500, 12, 150


def _is_structure(tree: Tree) -> bool:
    """Binarising would lose what it means, as with a program or markup.

    An only child loses its tag, which matters unless it is a treebank's. Those are in capitals.
    """
    if is_dependency_tree(tree):
        return False
    only_children = (tree.child_counts[tree.parents[:-1]] == 1).nonzero()[0].tolist()
    loses_tags = any(tree.tags[node][0].islower() for node in only_children)
    return loses_tags or tree.relations is not None or has_bare_leaves(tree)


def model_for(trees: Sequence[Tree]) -> Values:
    """The default model reads a sentence's words and tags, and merges chains of only children."""
    if not any(map(has_attributes, trees)) and 10 * sum(map(_is_structure, trees)) <= len(trees):
        return {}
    log.info("these trees are no sentences, so a child-sum TreeLSTM reads them as they are")
    return {"cell": "child-sum"}


def settings_for(corpus: Corpus) -> Values:
    """Numbers are learned in more steps than words are, and dropout only blurs them."""
    if not corpus.about["feature_width"]:
        return {}
    epochs = round(_STEPS / math.ceil(len(corpus) / 32))
    return _WITH_ATTRIBUTES | {"epochs": min(max(epochs, _FEWEST_EPOCHS), _MOST_EPOCHS)}
