"""From prepared examples to the batch that the encoder takes, and to a loss's other arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

from dgl_treelstm.data.collator import Collator, ids_tensor
from dgl_treelstm.data.preparation import given_tree
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.shapes import given_nodes
from dgl_treelstm.data.vectors.contextual import ContextualVectors
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.features import narrowed
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import blaming, shape_of
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree

from .encoded import GIVEN_NODES
from .facts import Facts
from .input_checks import InputChecker
from .reader import Reader


def trees_to_encode(example: Example, reader: Reader) -> Sequence[Graph]:
    """An example's inputs in the model's shape. A ``per_node`` task has kept them as given."""
    inputs = reader.inputs_of(example)
    return list(map(reader.shape.apply, inputs)) if reader.task.per_node else inputs


class Collated(NamedTuple):
    """Some examples, ready for the encoder and the task."""

    batch: Batch
    #: For each of the task's targets, its values.
    targets: Sequence[Any] = ()
    #: For a ``per_node`` task, the trees as they were given.
    given: Sequence[Tree] = ()
    #: All processes' examples, where ``batch`` has only this one's share of them.
    whole: Batch | None = None

    def to(self, device: torch.device) -> Collated:
        """Move it from the host, with any targets that ``prepare_batch`` has made tensors of."""
        if device.type == "cpu":
            return self
        targets = [x.to(device) if hasattr(x, "to") else x for x in self.targets]
        whole = None if self.whole is None else self.whole.to(device)
        return Collated(self.batch.to(device), targets, self.given, whole)


@dataclass(frozen=True, kw_only=True)
class Batcher:
    """Makes a model's batches on the host. It has no weights, so a worker can be given it.

    ``collate`` is the entry. Its ``collator`` only turns words and tags into ids.
    """

    reader: Reader
    facts: Facts
    #: Numbers the words and the tags.
    collator: Collator
    #: Aligns the trees' features, and warns of what training never saw.
    checker: InputChecker
    #: The vocabularies of relations and of bags, where the model reads them.
    symbols: dict[str, Vocabulary]
    #: The architecture's last change to each tree.
    edit: Callable[[Any], Graph]
    #: The task's members of these names, if it has them.
    augment: Any = None
    prepare_batch: Any = None
    #: This process's rank and the number of processes, where each encodes a share of a batch.
    share: tuple[int, int] | None = None

    def batch_with_ids(self, trees: Sequence[Graph]) -> Batch:
        """One batch of trees that have their final shape, with ids for all that the model reads."""
        batch, scales = self.collator(trees), self.facts.feature_scales
        if scales and any("origin" in scale for scale in scales):
            features = np.concatenate([np.asarray(tree.features) for tree in trees])
            batch.data["features"] = narrowed(features, scales)
        if scales := self.facts.edge_feature_scales:
            own = [tree.edge_features for tree in trees if tree.edge_features is not None]
            features = np.concatenate([np.empty((0, len(scales))), *own])
            batch.data["edge_features"] = narrowed(features, scales)
        if "relations" in self.symbols:
            relations: Any = chain(*(tree.relations or [None] * len(tree) for tree in trees))
            batch.data["relation_ids"] = ids_tensor(self.symbols["relations"].ids(relations))
        if "bags" in self.symbols:
            bags = [bag for tree in trees for bag in tree.bags or [()] * len(tree)]
            batch.data["bag_ids"] = ids_tensor(self.symbols["bags"].ids(chain(*bags)))
            batch.data["bag_nodes"] = ids_tensor(n for n, bag in enumerate(bags) for _ in bag)
        return batch

    def _batch(self, examples: Sequence[Example]) -> Batch:
        trees = self.checker.trees(examples, partial(trees_to_encode, reader=self.reader))
        batch = self.batch_with_ids(list(map(self.edit, trees)))
        if self.reader.task.per_node:
            nodes = given_nodes(self.reader.shape, (each.inputs[0] for each in examples))
            batch.data[GIVEN_NODES] = torch.from_numpy(nodes)
        return batch

    def collate(
        self, examples: Sequence[Example], labelled: bool = False, seed: int | None = None
    ) -> Collated:
        """Make one batch of the examples, and with ``labelled`` their targets.

        Only a step of training has a ``seed``, with which the task may change them at random.
        """
        if seed is not None and self.augment is not None:
            examples = self._augmented(examples, seed)
        rows = map(self.reader.targets_of, examples if labelled else ())
        targets = list(map(list, zip(*rows, strict=True)))
        given = list(map(given_tree, examples)) if self.reader.task.per_node else []
        batch = self._batch(examples)
        if self.prepare_batch is not None:
            batch, *targets = self.prepare_batch(batch, *targets, seed=seed)
        if self.share is None:
            return Collated(batch, targets, given)
        rank, size = self.share
        return Collated(self._batch(examples[rank::size] or examples[:1]), targets, given, batch)

    def unknown_shares(self, examples: Sequence[Example]) -> list[float]:
        """For each example, the share of its input that the model does not know."""
        trees = [tree for each in examples for tree in trees_to_encode(each, self.reader)]
        known, vectors, words = self.collator.words, self.collator.vectors, set[str]()
        # A pretrained encoder reads any word, in pieces.
        if "words" in self.facts.inputs and not isinstance(vectors, ContextualVectors):
            read = list(filter(None, set().union(*(tree.node_words for tree in trees))))
            words = {word for word, number in zip(read, known.ids(read), strict=True) if not number}
        if words and vectors is not None:
            words -= vectors.lookup(list(words)).keys()
        return self.checker.unknown_shares(trees, words)

    def training_batch(self, examples: Sequence[Example], seed: int) -> Collated:
        """Make the batch of one step of training."""
        return self.collate(examples, True, seed)

    def _augmented(self, examples: Sequence[Example], seed: int) -> list[Example]:
        """The examples with the trees that the task's ``augment`` makes of theirs."""
        trees = [tree for each in examples for tree in each.inputs]
        with blaming(contract := self.reader.task.contract("augment")):
            changed = list(self.augment(trees.copy(), seed))
        if len(changed) != len(trees) or not all(isinstance(tree, Graph) for tree in changed):
            raise InputError(f"{contract}, here {len(trees)}, not {shape_of(changed)}")
        made = iter(changed if self.reader.task.per_node else map(self.reader.shape.apply, changed))
        return [replace(each, inputs=tuple(next(made) for _ in each.inputs)) for each in examples]
