"""The word vectors at a batch's nodes."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.fields import Lookup, dense
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log

from .presence import faded_if_explaining
from .pretrained_encoder import PretrainedEncoder
from .vectors import StaticVectors, static_vectors

#: TagHyperTreeLSTM starts tags, and words without a pretrained vector, within this of zero.
SMALL = 0.005


def dropped(x: Tensor, share: float, training: bool) -> Tensor:
    """Dropout from uniform numbers, which torch draws faster than Bernoulli ones on a CPU."""
    if not training or not share:
        return x
    return x * torch.rand_like(x, dtype=torch.float32).ge_(share).div_(1 - share).to(x.dtype)


class WordInput(nn.Module):
    """The base of the layers that give each node of a batch its word's vector.

    A subclass supplies the table of the batch's vectors, and this class applies dropout and word
    dropout to it. Nodes without a word get zeros.
    """

    def __init__(self, width: int, dropout: float, word_dropout: float) -> None:
        super().__init__()
        self.width, self.dropout, self.word_dropout = width, dropout, word_dropout

    def _table(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The table for ``word_rows``, and the unknown word's vector."""
        raise NotImplementedError

    def lookup(self, batch: Batch) -> Lookup:
        """The nodes' vectors as a table and each node's row in it, so that words are not copied."""
        if "word_rows" not in batch.data:
            raise InputError(
                "this batch has no word ids: make it with a Collator, not with dt.batch"
            )
        (table, unknown), rows = self._table(batch), batch.data["word_rows"]
        table = torch.cat([table.new_zeros(1, table.shape[1]), table[1:]])
        if self.training and self.word_dropout:
            replaced = (torch.rand(rows.shape, device=rows.device) < self.word_dropout) & (rows > 0)
            table, rows = torch.cat([table, unknown]), rows.masked_fill(replaced, table.shape[0])
        return faded_if_explaining(Lookup(dropped(table, self.dropout, self.training), rows), batch)

    def forward(self, batch: Batch) -> Tensor:
        """The ``(nodes, width)`` vectors."""
        return dense(self.lookup(batch))


class WordEmbedding(WordInput):
    """One vector for each word of a vocabulary.

    Args:
        words: The number of rows, which is ``len(vocabulary)``.
        width: The width of a vector.
        dropout: Applied to each distinct word of a batch once.
        word_dropout: The share of words that become the unknown word in training.
    """

    def __init__(
        self, *, words: int, width: int = 300, dropout: float = 0.0, word_dropout: float = 0.0
    ) -> None:
        super().__init__(width, dropout, word_dropout)
        self.weight = nn.Parameter(torch.randn(words, width) * 0.1)

    @classmethod
    def pretrained(
        cls, words: Vocabulary, vectors: str, *, freeze: bool = True, **options: Any
    ) -> WordEmbedding:
        """An embedding filled from a GloVe, word2vec or fastText file, or from ``spacy:NAME``."""
        source = static_vectors(vectors)
        embedding = cls(words=len(words), width=source.width, **options)
        embedding.fill(words, source)
        return embedding.requires_grad_(not freeze)

    @torch.no_grad()
    def fill(self, words: Vocabulary, source: StaticVectors) -> float:
        """Copy in pretrained vectors, and return the share of the words that have one."""
        found = source.lookup(words.items)
        if not found:
            raise InputError(f"{source.signature} has a vector for none of the training words")
        share = len(found) / len(words.items)
        log.info("vectors cover %d of %d words (%.1f%%)", len(found), len(words.items), 100 * share)
        self.weight.uniform_(-SMALL, SMALL)
        self.weight[words.ids(found)] = torch.from_numpy(np.stack(list(found.values())))
        return share

    def _table(self, batch: Batch) -> tuple[Tensor, Tensor]:
        data = batch.data
        table = self.weight.index_select(0, data["word_ids"])
        if "new_rows" in data:
            table = table.index_copy(0, data["new_rows"], data["new_vectors"].to(table.dtype))
        return table, self.weight[:1].detach()


class ContextualInput(WordInput):
    """A pretrained encoder's features, standardised by their spread on training sentences."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, **dropouts: float) -> None:
        super().__init__(width, **dropouts)
        self.register_buffer("mean", torch.zeros(1, width))
        self.register_buffer("deviation", torch.ones(1, width))

    def calibrate(self, features: Tensor) -> None:
        """Take the mean and the deviation from a sample of ``(words, width)`` features."""
        self.mean, self.deviation = (
            features.mean(0, keepdim=True),
            features.std(0, correction=0, keepdim=True) + 1e-3,
        )

    def _features(self, batch: Batch) -> Tensor:
        """A row for no word, then one for each word of the batch."""
        return batch.data["new_vectors"]

    def _table(self, batch: Batch) -> tuple[Tensor, Tensor]:
        table = (self._features(batch) - self.mean).div_(2 * self.deviation)
        return table, torch.zeros_like(self.mean)


class FineTunedInput(ContextualInput):
    """Features from an encoder that is trained with the rest of the model."""

    def __init__(self, encoder: PretrainedEncoder, **options: Any) -> None:
        super().__init__(**options)
        self.encoder = encoder

    def _features(self, batch: Batch) -> Tensor:
        vectors = self.encoder([tree.words for tree in batch.trees])
        return nn.functional.pad(vectors, (0, 0, 1, 0))
