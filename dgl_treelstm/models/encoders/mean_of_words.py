"""A baseline that ignores both the tree and the order of the words."""

from __future__ import annotations

from torch import Tensor

from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.support.settings import Values

from .architecture import EncoderArchitecture


class MeanOfWords(Backbone):
    """The mean of a sentence's word vectors: under a linear head, a probe of the vectors alone."""

    min_children = max_children = 2

    def __init__(self, *, words: WordInput) -> None:
        super().__init__(words.width)
        self.words = words

    def node_states(self, batch: Batch) -> Tensor:
        """Every node has its whole tree's mean."""
        vectors, trees = self.words(batch), batch.tree_ids
        sums = vectors.new_zeros(len(batch), self.width).index_add(0, trees, vectors)
        counts = vectors.new_zeros(len(batch)).index_add(
            0, trees, (batch.data["word_rows"] > 0).to(vectors.dtype)
        )
        means: Tensor = (sums / counts.clamp(min=1).unsqueeze(1)).index_select(0, trees)
        return means


class LinearArchitecture(EncoderArchitecture):
    """``linear``: a linear head on :class:`MeanOfWords`."""

    builds = MeanOfWords
    deep_head = False

    @property
    def defaults(self) -> Values:
        return {"dropout": 0.0, "input_dropout": 0.0, "word_dropout": 0.0}

    @property
    def labels_nodes(self) -> bool:
        return False

    def idle(self) -> dict[str, str]:
        names = ("hidden_width", "head_width", "readout", "inputs")
        return dict.fromkeys(names, "the model linear, which reads the mean of the words")
