"""A spaCy pipeline's analysis, in tags and relations that the phrase rules read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from dgl_treelstm.support.errors import SetupError
from dgl_treelstm.trees.phrases.label_sets import are_known_relations, are_known_tags
from dgl_treelstm.trees.tree import Tree

from .adapters import from_spacy

_WAY_IN = "Use another pipeline, or parse elsewhere and give the trees"


def labelled_tree(doc: Any, labels: Mapping[str, Sequence[str]], name: str) -> Tree:
    """The dependency tree of a ``Doc``, with tags and relations that the phrase rules know.

    The pipeline's own tags are kept if the rules know them, and else replaced by universal ones.
    ``labels`` is the pipeline's ``pipe_labels``. Judging by them treats all sentences alike.
    """
    if not doc.has_annotation("DEP", require_complete=True):
        raise SetupError(f"the spaCy pipeline {name} has no dependency parser. {_WAY_IN}")
    relations = labels.get("parser") or [token.dep_ for token in doc]
    if not are_known_relations(relations):
        raise SetupError(
            f"the relations of the spaCy pipeline {name} ({_some(relations)}) are neither those "
            f"of Universal Dependencies nor spaCy's English or Chinese ones. {_WAY_IN}"
        )
    tags = labels.get("tagger") or [token.tag_ for token in doc]
    if not are_known_tags(tags):
        if not doc.has_annotation("POS"):
            raise SetupError(
                f"the spaCy pipeline {name} gives no Penn, Chinese Treebank or universal "
                f"part-of-speech tags (its tags: {_some(tags) or 'none'}). {_WAY_IN}"
            )
        for token in doc:
            token.tag_ = token.pos_ or "X"
    return from_spacy(doc)


def _some(labels: Sequence[str]) -> str:
    distinct = sorted(set(labels) - {""})
    return ", ".join(distinct[:6] + ["…"] * (len(distinct) > 6))
