"""A label for each node of the tree as it was given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from ..corpus.arrays import Corpus
from ..corpus.preparation import Preparation, as_given
from ..corpus.shapes import Shape
from ..embeddings.collation import ids_tensor
from ..graphs.batching import Batch
from ..models.heads import Tagger
from ..reading.columns import Needs
from ..reading.examples import Example
from ..support.errors import InputError
from ..trees.tree import Target, Tree
from ..trees.writing import to_object
from .encoding import LIGHTLY_REGULARISED, recipes_from
from .labelling import LabellingTask
from .settings import TagSettings
from .task import Inputs, Metrics, Outcome, Row

_NO_TARGETS = (
    "no node has a target: give trees in JSON with the key target at their nodes, "
    "or a sentiment treebank"
)


def _targets(example: Example) -> Sequence[Target]:
    tree: Tree = example.inputs[0]
    return tree.targets or [None] * len(tree)


def _all_targets(corpus: Corpus) -> Iterator[Target]:
    return chain.from_iterable(map(_targets, corpus))


class Tag(LabellingTask):
    """Nodes without a target count neither in the loss nor in the metrics."""

    settings_type = TagSettings
    recipes: ClassVar = {
        name: recipe | {"cell": "child-sum", "bidirectional": True}
        for name, recipe in recipes_from(LIGHTLY_REGULARISED).items()
    }
    heads: ClassVar = {1: Tagger}

    def needs(self, labelled: bool) -> Needs:
        return Needs("one")

    def sides(self, keeps_given: bool = True) -> list[Preparation]:
        if not self.architecture.labels_nodes:
            raise InputError("this model has no state for each node of a tree, so it cannot tag")
        return super().sides(keeps_given)

    def automatic_inputs(self, present: list[str], sentences: bool) -> list[str]:
        """An inner node has no word, so its tag matters in sentences too."""
        return present

    @cached_property
    def _shape(self) -> Shape:
        return self.sides()[0].shape

    def sources(self, example: Example) -> Sequence[Tree]:
        return [self._shape.apply(example.inputs[0])]

    def survey(self, train: Corpus, whole: Corpus) -> None:
        if all(target is None for target in _all_targets(train)):
            raise InputError(_NO_TARGETS, train.about["name"])
        super().survey(train, whole)
        self.survey_classes(_all_targets(train), _all_targets(whole), train.about["name"])

    def batch(self, examples: Sequence[Example]) -> Batch:
        batch, start, rows = super().batch(examples), 0, list[tuple[int, int, int]]()
        for example in examples:
            trace = self._shape.trace(example.inputs[0])
            places = [0] * len(trace.nodes)
            for children in example.inputs[0].children:
                for place, child in enumerate(children, 1):
                    places[child] = place
            rows += zip((start + node for node in trace.nodes), places, trace.merged, strict=True)
            start += len(trace.tree)
        batch.data["given_nodes"] = torch.tensor(rows)
        return batch

    def _classes(self, examples: Sequence[Example]) -> Tensor:
        return ids_tensor(self.class_of(target) for e in examples for target in _targets(e))

    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        batch = self.batch(examples)
        batch.data["labels"] = self._classes(examples)
        return (batch,)

    def loss(self, *inputs: Batch) -> Tensor:
        return self.summed_loss(self.network(inputs[0]), inputs[0].data["labels"])

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        """A label that training never saw counts as a mistake."""
        logits, classes = self.logits(examples), self._classes(examples)
        losses = functional.cross_entropy(logits, classes, reduction="none")
        nodes = zip(classes.tolist(), logits.argmax(1).tolist(), losses.tolist(), strict=True)
        outcomes = []
        for example in examples:
            gold, predicted, total = [], [], 0.0
            for target, (right, best, loss) in zip(_targets(example), nodes, strict=False):
                if target is not None:
                    gold.append(self.labels[right] if right >= 0 else str(target))
                    predicted.append(self.labels[best])
                    total += loss
            outcomes.append(Outcome(gold, predicted, total))
        return outcomes

    def answers(self, outcomes: Sequence[Outcome]) -> tuple[list[Any], list[Any]]:
        gold, predicted = super().answers(outcomes)
        return list(chain.from_iterable(gold)), list(chain.from_iterable(predicted))

    def scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        gold, predicted = self.answers(outcomes)
        if not gold:
            raise InputError(f"among the trees to evaluate on, {_NO_TARGETS}")
        whole = [outcome.gold == outcome.predicted for outcome in outcomes if outcome.gold]
        return {
            "examples": len(outcomes),
            "nodes": len(gold),
            **self.class_scores(gold, predicted),
            "exact_match": sum(whole) / len(whole),
            "loss": sum(outcome.loss for outcome in outcomes) / len(gold),
        }

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        parts = self.logits(examples).split([len(example.inputs[0]) for example in examples])
        rows = []
        for example, logits in zip(examples, parts, strict=True):
            given, nodes = as_given(example, 0), self.rows(logits)
            tree = given if isinstance(given, Tree) else example.inputs[0]
            labels = [node["label"] for node in nodes]
            rows.append(
                {
                    "labels": labels,
                    "probabilities": [node["probabilities"] for node in nodes],
                    "tree": to_object(tree.replace(targets=labels)),
                }
            )
        return rows
