"""Trees to a batch with the numbers that an encoder reads."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.engines.batching import Batch, as_graphs
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike, read_json, write_json
from dgl_treelstm.support.outputs import Output
from dgl_treelstm.trees.foreign import from_foreign
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.phrases.sentences import kind_for_merging
from dgl_treelstm.trees.phrases.transforms import strictly_binary
from dgl_treelstm.trees.tree import Tree

from .vectors.contextual import ContextualVectors
from .vectors.vectors import StaticVectors, check_vectors, static_vectors
from .vocabulary import Vocabulary, stored_items

#: The version of what ``Collator.save`` writes.
_FORMAT = 2


def ids_tensor(ids: Iterable[int]) -> Tensor:
    return torch.from_numpy(np.fromiter(ids, np.int64))


def _stacked(name: str, graphs: Iterable[Graph]) -> dict[str, Tensor]:
    """The graphs' matrices of this name as one, or nothing unless all have one of equal width."""
    matrices = [getattr(graph, name) for graph in graphs]
    widths = {None if matrix is None else matrix.shape[1] for matrix in matrices}
    if len(widths) != 1 or None in widths:
        return {}
    return {name: torch.from_numpy(np.concatenate(matrices)).float()}


class Collator:
    """A ``collate_fn`` from trees or DAGs to a :class:`Batch`.

    The batch's ``data`` gets ``tag_ids`` for each node; ``word_ids`` for each distinct word, with
    ``word_rows`` pointing from each node into them (0 for no word); and ``features`` if all the
    trees have equally many. These are unscaled and in float32, with NaN for a missing one, so in
    a loop of your own, centre numbers such as Unix times in the trees first.

    DAGs also give ``edge_relation_ids`` and ``edge_features``, for each row of the batch's
    ``edges``. They are never binarised.

    Args:
        words: The vocabulary of words.
        tags: The vocabulary of tags.
        binarize: Give every node two children or none, as TagHyperTreeLSTM needs. Wide nodes are
            split. In a sentence an only child is merged into its parent, and in any other tree it
            gets an empty sibling, so that nothing is lost.
        kind: ``sentences`` or ``trees``. With ``auto``, each tree is judged by its tags and words.
        vectors: Where words outside ``words`` get their vectors: a file or ``spacy:NAME``.
        edge_relations: The vocabulary of the kinds of DAGs' edges.
    """

    #: For a collator that was pickled without one.
    edge_relations = Vocabulary()

    def __init__(
        self,
        words: Vocabulary,
        tags: Vocabulary,
        *,
        binarize: bool = True,
        vectors: Any = None,
        kind: str = "auto",
        edge_relations: Vocabulary | None = None,
    ) -> None:
        self.edge_relations = edge_relations or Vocabulary()
        self.words, self.tags, self.binarize, self.kind = words, tags, binarize, kind
        is_named = isinstance(vectors, str | os.PathLike)
        self.vectors: Any = static_vectors(vectors) if is_named else vectors

    @classmethod
    def from_trees(
        cls,
        trees: Iterable[Any],
        *,
        binarize: bool = True,
        vectors: PathLike | None = None,
        kind: str = "auto",
    ) -> Collator:
        """A collator whose vocabularies are the words and tags of these trees.

        With ``kind="auto"``, they decide once whether all later trees are taken as sentences.
        """
        trees = from_foreign(trees)
        if kind == "auto":
            kind = kind_for_merging([tree for tree in trees[:1000] if isinstance(tree, Tree)])
        collator = cls(Vocabulary(), Vocabulary(), binarize=binarize, vectors=vectors, kind=kind)
        words: dict[str, None] = {}
        tags: dict[str, None] = {}
        for tree in map(collator._shaped, trees):
            words.update(dict.fromkeys(filter(None, tree.node_words)))
            tags.update(dict.fromkeys(tree.tags))
        collator.words, collator.tags = Vocabulary(words), Vocabulary(tags)
        relations = chain.from_iterable(tree.edge_relations or () for tree in trees)
        collator.edge_relations = Vocabulary(filter(None, relations))
        return collator

    def save(self, path: PathLike) -> None:
        """Write one JSON file. Of ``vectors`` it holds only the place and the version."""
        vectors = self.vectors
        if not isinstance(vectors, StaticVectors | None):
            raise InputError("a collator is saved only with vectors from a file or spacy:NAME")
        stored = {
            "collator_format": _FORMAT,
            "binarize": bool(self.binarize),
            "kind": self.kind,
            "vectors": vectors
            and {
                "place": vectors.place,
                "signature": vectors.signature,
                "width": vectors.width,
            },
            "words": stored_items(self.words.items, path),
            "tags": stored_items(self.tags.items, path),
            "edge_relations": stored_items(self.edge_relations.items, path),
        }
        write_json(path, stored, Output.COLLATOR)

    @classmethod
    def load(cls, path: PathLike, *, vectors: PathLike | None = None) -> Collator:
        """Read a file that :meth:`save` wrote.

        It is an error if the word vectors have changed or are gone, unless ``vectors`` names them.

        Args:
            path: The file.
            vectors: The new place of the word vectors.
        """
        match stored := read_json(path):
            case {"collator_format": int(newer)} if newer > _FORMAT:
                raise InputError("a later release wrote this collator: upgrade dgl_treelstm", path)
            case {"words": words, "tags": tags, "binarize": bool(binarize), "vectors": saved}:
                words, tags = (Vocabulary(stored_items(items, path)) for items in (words, tags))
            case _:
                raise InputError("this is not a file that Collator.save wrote", path)
        options = {
            "binarize": binarize,
            "kind": stored.get("kind", "sentences"),  # As format 1 was.
            "edge_relations": Vocabulary(stored_items(stored.get("edge_relations", []), path)),
        }
        match saved:
            case None if vectors is None:
                return cls(words, tags, **options)
            case {"place": str(place), "signature": str(signature), "width": int(width)}:
                source = static_vectors(vectors or place)
                check_vectors(source, signature, width, is_named=vectors is not None)
                return cls(words, tags, vectors=source, **options)
        raise InputError("this collator records no word vectors that could be found again", path)

    def _shaped(self, tree: Graph) -> Graph:
        if self.binarize and isinstance(tree, Tree):
            return strictly_binary(tree, kind=self.kind)
        return tree

    def __call__(self, trees: Iterable[Any]) -> Batch:
        """The trees as one batch on the host, with their ids in its ``data``."""
        batch = Batch([*map(self._shaped, as_graphs(trees))] if self.binarize else trees)
        data = batch.data
        data["tag_ids"] = ids_tensor(
            self.tags.ids(chain.from_iterable(tree.tags for tree in batch.trees))
        )
        data |= _stacked("features", batch.trees)
        if batch.has_dags:
            linked = [graph for graph in batch.trees if len(graph.edges)]
            relations: Any = chain(*(x.edge_relations or [None] * len(x.edges) for x in linked))
            data["edge_relation_ids"] = ids_tensor(self.edge_relations.ids(relations))
            data |= _stacked("edge_features", linked)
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
