"""What the tasks that choose among classes share: the classes, their weights and metrics."""

from __future__ import annotations

import json
import math
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..corpus.vocabulary import distinct_labels, label_key
from ..reading.examples import Example
from ..support.errors import InputError
from ..support.logs import log
from .encoding import EncodingTask
from .objectives import mean_loss
from .task import Metrics, Row

UNLABELLED = -100
#: With more classes, metrics leave out the confusion matrix.
MOST_CLASSES_IN_A_MATRIX = 1000


class LabellingTask(EncodingTask):
    selection = "accuracy"

    @property
    def labels(self) -> list[str]:
        return self.vocabularies["labels"]

    def survey_classes(self, trained: Iterable[Any], others: Iterable[Any], name: str) -> None:
        """``trained`` has a label for each use in training; ``others`` only become classes."""
        counts = Counter(label for label in trained if label is not None)
        labels, respelt = distinct_labels(
            [*counts.elements(), *{label: None for label in others if label is not None}]
        )
        if len(labels) < 2:
            found = f"every example has the label {labels[0]!r}" if labels else "there is no label"
            raise InputError(f"{found}: training needs at least two classes", name)
        if respelt:
            log.info(
                "%s: read %s as other spellings of the labels %s",
                name,
                ", ".join(respelt[:10]),
                ", ".join(labels[:10]),
            )
        self.vocabularies["labels"] = labels
        if self.setup.settings.class_weights:
            uses = [0] * len(labels)
            for label, count in counts.items():
                uses[self.class_of(label)] += count
            self.facts["class_weights"] = self._class_weights(uses)

    def balanced_weights(self, uses: list[int]) -> list[float]:
        """Every class weighs the same in all."""
        mean = sum(uses) / len(uses)
        return [mean / max(count, 1) for count in uses]

    def _class_weights(self, uses: list[int]) -> list[float]:
        setting = self.setup.settings.class_weights
        if setting == "balanced":
            return self.balanced_weights(uses)
        try:
            given = {label: float(weight) for label, weight in json.loads(setting).items()}
        except (ValueError, TypeError, AttributeError):
            raise InputError(
                f"class_weights is balanced, or a JSON object of labels and weights, not {setting}"
            ) from None
        weights = [1.0] * len(uses)
        for label, weight in given.items():
            if self.class_of(label) == UNLABELLED:
                raise InputError(f"class_weights names {label!r}, which is no class of the data")
            if not 0 <= weight < math.inf:
                raise InputError(f"the weight of {label!r} must be at least 0, not {weight}")
            weights[self.class_of(label)] = weight
        return weights

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        """By key, and by every spelling met so far."""
        keys = {label_key(label): number for number, label in enumerate(self.labels)}
        return {None: UNLABELLED} | keys

    def class_of(self, label: Any) -> int:
        if label not in self._numbers:
            self._numbers[label] = self._numbers.get(label_key(label), UNLABELLED)
        return self._numbers[label]

    def known_class(self, label: Any, example: Example) -> int:
        if label is not None and self.class_of(label) == UNLABELLED:
            raise InputError(
                f"training never saw the label {label!r}; it saw {', '.join(self.labels[:20])}",
                example.file,
                example.line,
            )
        return self.class_of(label)

    def weights_on(self, logits: Tensor) -> Tensor | None:
        weights = self.facts.get("class_weights")
        return None if weights is None else torch.tensor(weights).to(logits, non_blocking=True)

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Over the rows that have a label."""
        if self.setup.code.loss is None:
            return functional.cross_entropy(
                logits,
                targets,
                self.weights_on(logits),
                reduction="sum",
                label_smoothing=self.setup.settings.label_smoothing,
            )
        logits, targets = logits[targets >= 0], targets[targets >= 0]
        if not len(targets):
            return logits.sum()
        return mean_loss(self.setup.code.loss, logits, targets) * len(targets)

    def rows(self, logits: Tensor) -> list[Row]:
        chances, labels = logits.cpu().double().softmax(1), self.labels
        return [
            {"label": labels[best], "probabilities": dict(zip(labels, row, strict=True))}
            for best, row in zip(chances.argmax(1).tolist(), chances.tolist(), strict=True)
        ]

    def support(self, logits: Tensor, decided: Tensor) -> Tensor:
        """The log-odds of the predicted class."""
        best = decided.argmax(1, keepdim=True)
        return logits.gather(1, best).squeeze(1) - logits.scatter(1, best, -math.inf).logsumexp(1)

    def class_scores(self, gold: Sequence[str], predicted: Sequence[str]) -> Metrics:
        from sklearn import metrics

        with warnings.catch_warnings(action="ignore"):  # They are about few examples a class.
            scores: Metrics = {
                "accuracy": float(metrics.accuracy_score(gold, predicted)),
                "macro_f1": float(metrics.f1_score(gold, predicted, average="macro")),
                "labels": list(self.labels),
            }
            if len(self.labels) <= MOST_CLASSES_IN_A_MATRIX and not set(gold).isdisjoint(
                self.labels
            ):
                matrix = metrics.confusion_matrix(gold, predicted, labels=self.labels)
                scores["confusion"] = matrix.tolist()
        return scores

    def row_names(self) -> dict[str, list[Hashable]]:
        last, keys = len(self.network.head) - 1, [label_key(label) for label in self.labels]
        return {f"head.{last}.{part}": list(keys) for part in ("weight", "bias")}
