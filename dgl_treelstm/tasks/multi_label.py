"""Any number of labels for each tree or pair."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..corpus.arrays import Corpus
from ..graphs.batching import Batch
from ..reading.columns import Needs
from ..reading.examples import Example
from .classify import Classify
from .labelling import LabellingTask
from .match import Match
from .objectives import mean_loss
from .settings import MatchSettings
from .task import Inputs, Metrics, Outcome, Row


class MultiLabel(LabellingTask):
    """Each class has its own sigmoid, and is predicted where that passes one half."""

    settings_type = MatchSettings
    # With many classes, smoothing would outweigh the few positive examples of each.
    recipes = {name: each | {"label_smoothing": 0.0} for name, each in Classify.recipes.items()}  # noqa: RUF012
    selection = "micro_f1"
    arity = "one"

    def needs(self, labelled: bool) -> Needs:
        return Needs(self.arity, "labels" * labelled)

    def survey(self, train: Corpus, whole: Corpus) -> None:
        super().survey(train, whole)
        self._examples = len(train)
        self.survey_classes(chain(*train.labels), chain(*whole.labels), train.about["name"])

    def balanced_weights(self, uses: list[int]) -> list[float]:
        """A class's positive examples weigh as much in all as its negative ones."""
        return [max(self._examples - count, 1) / max(count, 1) for count in uses]

    def _targets(self, examples: Sequence[Example]) -> Tensor:
        targets = torch.zeros(len(examples), len(self.labels))
        for row, example in zip(targets, examples, strict=True):
            labels: Any = example.label
            row[[self.known_class(label, example) for label in labels]] = 1
        return targets

    def check_labels(self, examples: Iterable[Example]) -> None:
        for example in examples:
            self._targets([example])

    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        batch = self.batch(examples)
        batch.data["labels"] = self._targets(examples)
        return (batch,)

    def loss(self, *inputs: Batch) -> Tensor:
        logits, targets = self.network(inputs[0]).float(), inputs[0].data["labels"]
        if self.setup.code.loss is not None:
            return mean_loss(self.setup.code.loss, logits, targets) * len(targets)
        smoothing = self.setup.settings.label_smoothing
        return functional.binary_cross_entropy_with_logits(
            logits,
            targets * (1 - smoothing) + smoothing / 2,
            pos_weight=self.weights_on(logits),
            reduction="sum",
        )

    def _named(self, chosen: Tensor) -> list[str]:
        return [self.labels[number] for number in chosen.nonzero().flatten().tolist()]

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        logits, targets = self.logits(examples), self._targets(examples).double()
        losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return [
            Outcome(self._named(gold), self._named(chosen), loss)
            for gold, chosen, loss in zip(targets, logits > 0, losses.sum(1).tolist(), strict=True)
        ]

    def scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        """Accuracy is the share of examples whose whole set is right."""
        from sklearn.metrics import accuracy_score, f1_score
        from sklearn.preprocessing import MultiLabelBinarizer

        binarizer = MultiLabelBinarizer(classes=self.labels, sparse_output=True)
        gold, predicted = map(binarizer.fit_transform, self.answers(outcomes))
        scores: Metrics = {"examples": len(outcomes), "accuracy": accuracy_score(gold, predicted)}
        for average in ("micro", "macro"):
            scores[f"{average}_f1"] = float(
                f1_score(gold, predicted, average=average, zero_division=0)
            )
        scores["loss"] = sum(outcome.loss for outcome in outcomes) / len(outcomes)
        return scores | {"labels": list(self.labels)}

    def support(self, logits: Tensor, decided: Tensor) -> Tensor:
        """The summed log-odds of the predicted labels, or those of the likeliest if none is."""
        chosen = (decided > 0) | (decided == decided.amax(1, keepdim=True))
        return (logits * chosen).sum(1)

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        return [
            {
                "labels": self._named(logits > 0),
                "probabilities": dict(zip(self.labels, logits.sigmoid().tolist(), strict=True)),
            }
            for logits in self.logits(examples)
        ]


class MultiLabelPairs(MultiLabel):
    recipes = {name: each | {"label_smoothing": 0.0} for name, each in Match.recipes.items()}  # noqa: RUF012
    arity = "pair"
