"""What the neurons of the scaling vector respond to (Xu et al., section 6.3)."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.parsing.tagging import spans
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models import TagHyperTreeLSTM
from dgl_treelstm.trees.tree import Tree

_PHRASES, _PHRASE_WORDS = 3, 6


@dataclass
class NeuronGroup:
    """A row of the paper's table 7. Neurons count from 0."""

    tag: str
    children: tuple[str, str]
    neuron: int
    count: int = 0
    #: The left child's words, ``+``, then the right child's.
    phrases: list[str] = field(default_factory=list)


def has_hypernetwork(encoder: Any) -> bool:
    """Whether the encoder has scaling vectors to show."""
    return isinstance(encoder, TagHyperTreeLSTM) and encoder.hyper_input != "none"


def scaling_vectors(encoder: TagHyperTreeLSTM, batch: Batch) -> list[NDArray[np.float32]]:
    """The hypernetwork's ``(nodes, width)`` outputs for each tree."""
    return np.split(encoder.scaling_vectors(batch).float().cpu().numpy(), batch._offsets[1:-1])


def count_groups(tree: Tree, scaling: NDArray[np.float32], groups: dict[Any, NeuronGroup]) -> None:
    """Count each inner node in the group of its tags and its most active neuron."""
    covered, strongest = spans(tree), scaling.argmax(1).tolist()
    words = [
        word or tag
        for tag, word, count in zip(tree.tags, tree.node_words, tree.child_counts, strict=True)
        if not count
    ]

    def phrase(node: int) -> str:
        first, end = covered[node]
        shown = " ".join(words[first : min(end, first + _PHRASE_WORDS)])
        return f"{shown} …" if end - first > _PHRASE_WORDS else shown

    for node, children in enumerate(tree.children):
        if children:
            key = tree.tags[node], (tree.tags[children[0]], tree.tags[children[1]]), strongest[node]
            group = groups.setdefault(key, NeuronGroup(*key))
            group.count += 1
            text = " + ".join(map(phrase, children))
            if len(group.phrases) < _PHRASES and text not in group.phrases:
                group.phrases.append(text)
