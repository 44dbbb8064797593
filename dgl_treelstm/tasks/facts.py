"""What training found out about a model's inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from dgl_treelstm.support.settings import Values

#: For each kind of symbol, such as ``words``, its items in the order of their numbers.
Vocabularies = dict[str, list[str]]
#: As ``inputs`` in a checkpoint of format 1: the first of features, words and tags that trees have.
FIRST_PRESENT = "one"


@dataclass(kw_only=True)
class Facts:
    """Saved with the model. With the vocabularies, they are enough to build its encoder again."""

    #: How many trees of an example the encoder reads.
    arity: int = 1
    #: For each input, whether training had text there, and not trees.
    text_inputs: Sequence[bool] = ()
    #: The name and version of the parser that made or tagged the trees, if one did.
    parser: str | None = None
    #: What the encoder reads at each node, such as ``words+tags``.
    inputs: str = "words+tags"
    reads_tags: bool = True
    #: The name and version of the pretrained word vectors, if there are any.
    vectors: str | None = None
    word_width: int = 0
    feature_width: int = 0
    #: How each feature is scaled. With None, features are read as they stand.
    feature_scales: list[Values] | None = None
    #: Whether the encoder reads what DAGs' edges had in training.
    reads_edges: bool = False
    #: How each feature of DAGs' edges is scaled, if the encoder reads any. Their kinds, if it reads
    #: those, are the vocabulary ``edge_relations``.
    edge_feature_scales: list[Values] | None = None
    #: The width of the vectors that ``embed`` gives.
    width: int = 0


@dataclass(frozen=True)
class Findings:
    """All that a model keeps of its training data, beside its weights."""

    facts: Facts
    vocabularies: Vocabularies
    #: What the task's ``survey`` returned.
    learned: Values
