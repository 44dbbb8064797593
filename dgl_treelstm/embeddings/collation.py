"""Trees to a batch with the numbers that an encoder reads."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..corpus.vocabulary import Vocabulary
from ..graphs.batching import Batch
from ..parsing.phrases.transforms import strictly_binary
from ..trees.tree import Tree
from .contextual import ContextualVectors
from .vectors import static_vectors


def ids_tensor(ids: Iterable[int]) -> Tensor:
    return torch.from_numpy(np.fromiter(ids, np.int64))


class Collator:
    """A ``collate_fn`` from trees to a :class:`Batch`.

    The batch's ``data`` gets ``tag_ids`` for each node; ``word_ids`` for each distinct word, with
    ``word_rows`` pointing from each node into them (0 for no word); and ``features`` if the trees
    have any.

    Args:
        binarize: Binarise and collapse unary chains first, where a tree needs it.
        vectors: Where words outside ``words`` get their vectors: a file or ``spacy:NAME``.
    """

    def __init__(
        self, words: Vocabulary, tags: Vocabulary, *, binarize: bool = True, vectors: Any = None
    ) -> None:
        self.words, self.tags, self.binarize = words, tags, binarize
        self.vectors: Any = static_vectors(vectors) if isinstance(vectors, str) else vectors

    @classmethod
    def from_trees(
        cls, trees: Iterable[Tree], *, binarize: bool = True, vectors: str | None = None
    ) -> Collator:
        """With the vocabularies of these trees."""
        words: dict[str, None] = {}
        tags: dict[str, None] = {}
        for tree in map(strictly_binary, trees) if binarize else trees:
            words.update(dict.fromkeys(filter(None, tree.node_words)))
            tags.update(dict.fromkeys(tree.tags))
        return cls(Vocabulary(words), Vocabulary(tags), binarize=binarize, vectors=vectors)

    def __call__(self, trees: Iterable[Tree]) -> Batch:
        batch = Batch(map(strictly_binary, trees) if self.binarize else trees)
        data = batch.data
        data["tag_ids"] = ids_tensor(
            self.tags.ids(chain.from_iterable(tree.tags for tree in batch.trees))
        )
        if all(tree.features is not None for tree in batch.trees):
            data["features"] = torch.from_numpy(
                np.concatenate([np.asarray(tree.features) for tree in batch.trees])
            )
        if isinstance(self.vectors, ContextualVectors):
            self._add_contextual(batch)
        else:
            self._add_words(batch)
        return batch

    def _add_words(self, batch: Batch) -> None:
        node_words = list(chain.from_iterable(tree.node_words for tree in batch.trees))
        distinct: list[Any] = list(dict.fromkeys([None, *node_words]))
        rows = dict(zip(distinct, range(len(distinct)), strict=True))
        ids = self.words.ids(distinct[1:])
        batch.data["word_rows"] = ids_tensor(map(rows.__getitem__, node_words))
        batch.data["word_ids"] = ids_tensor([0, *ids])
        if self.vectors is not None and 0 in ids:
            found = self.vectors.lookup(
                [word for word, number in zip(distinct[1:], ids, strict=True) if not number]
            )
            if found:
                batch.data["new_rows"] = ids_tensor(map(rows.__getitem__, found))
                batch.data["new_vectors"] = torch.from_numpy(np.stack(list(found.values())))

    def _add_contextual(self, batch: Batch) -> None:
        nodes = np.concatenate(
            [
                np.array(tree.word_nodes, np.int64) + start
                for tree, start in zip(batch.trees, batch._offsets, strict=False)
            ]
        )
        rows = np.zeros(batch.num_nodes, np.int64)
        rows[nodes] = np.arange(1, len(nodes) + 1)
        batch.data["word_rows"] = torch.from_numpy(rows)
        if self.vectors.frozen:
            vectors = self.vectors.encode([tree.words for tree in batch.trees])
            no_word = np.zeros((1, self.vectors.width), np.float16)
            batch.data["new_vectors"] = torch.from_numpy(np.concatenate([no_word, *vectors]))
