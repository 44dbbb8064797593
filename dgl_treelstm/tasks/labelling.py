"""What the tasks that choose among classes share: the classes, their weights and metrics."""

from __future__ import annotations

import json
import math
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..corpus.vocabulary import distinct_labels, label_key
from ..embeddings.collation import ids_tensor
from ..support.errors import InputError
from ..support.logs import log
from ..support.settings import Values
from .driver import Metrics, Row
from .encoded import Encoded
from .head import HeadTask
from .rows import label_rows

UNLABELLED = -100
#: With more classes, metrics leave out the confusion matrix.
MOST_CLASSES_IN_A_MATRIX = 1000


def survey_classes(
    trained: Iterable[Any], others: Iterable[Any], class_weights: str, examples: int = 0
) -> Values:
    """``trained`` has a label for each use in training; ``others`` only become classes.

    With ``examples``, each class is balanced against its negative examples, not the other classes.
    """
    counts = Counter(label for label in trained if label is not None)
    labels, respelt = distinct_labels(
        [*counts.elements(), *{label: None for label in others if label is not None}]
    )
    if len(labels) < 2:
        found = f"every example has the label {labels[0]!r}" if labels else "there is no label"
        raise InputError(f"{found}: training needs at least two classes")
    if respelt:
        log.info(
            "read %s as other spellings of the labels %s",
            ", ".join(respelt[:10]),
            ", ".join(labels[:10]),
        )
    if not class_weights:
        return {"labels": labels}
    uses = dict.fromkeys(map(label_key, labels), 0)
    for label, count in counts.items():
        uses[label_key(label)] += count
    if class_weights != "balanced":
        return {"labels": labels, "class_weights": _given_weights(class_weights, uses)}
    mean = sum(uses.values()) / len(uses)
    weights = [(max(examples - n, 1) if examples else mean) / max(n, 1) for n in uses.values()]
    return {"labels": labels, "class_weights": weights}


def _given_weights(setting: str, keys: Iterable[str]) -> list[float]:
    try:
        given = {label: float(weight) for label, weight in json.loads(setting).items()}
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"class_weights is balanced, or a JSON object of labels and weights, not {setting}"
        ) from None
    weights = dict.fromkeys(keys, 1.0)
    for label, weight in given.items():
        if label_key(label) not in weights:
            raise InputError(f"class_weights names {label!r}, which is no class of the data")
        if not 0 <= weight < math.inf:
            raise InputError(f"the weight of {label!r} must be at least 0, not {weight}")
        weights[label_key(label)] = weight
    return list(weights.values())


class LabellingTask(HeadTask):
    select = "accuracy"

    def __init__(
        self, *, labels: list[str], class_weights: list[float] | None = None, **shared: Any
    ) -> None:
        super().__init__(outputs=len(labels), **shared)
        self.labels, self._weights = labels, class_weights
        #: By key, and by every spelling met so far.
        self._numbers: dict[Any, int] = {label_key(label): n for n, label in enumerate(labels)}
        self._numbers[None] = UNLABELLED

    def class_of(self, label: Any) -> int:
        if label not in self._numbers:
            self._numbers[label] = self._numbers.get(label_key(label), UNLABELLED)
        return self._numbers[label]

    def classes(self, labels: Iterable[Any]) -> Tensor:
        return ids_tensor(map(self.class_of, labels))

    def check_known(self, label: Any) -> None:
        if label is not None and self.class_of(label) == UNLABELLED:
            raise InputError(
                f"training never saw the label {label!r}; it saw {', '.join(self.labels[:20])}"
            )

    def weights_on(self, logits: Tensor) -> Tensor | None:
        if self._weights is None:
            return None
        return torch.tensor(self._weights).to(logits, non_blocking=True)

    def summed_loss(self, logits: Tensor, labels: Iterable[Any]) -> Tensor:
        """Over the rows that have a label."""
        targets = self.classes(labels).to(logits.device, non_blocking=True)
        if self.own_loss is None:
            return functional.cross_entropy(
                logits,
                targets,
                self.weights_on(logits),
                reduction="sum",
                label_smoothing=self.settings.label_smoothing,
            )
        logits, targets = logits[targets >= 0], targets[targets >= 0]
        return self.own_loss(logits, targets) * len(targets) if len(targets) else logits.sum()

    def compared(self, logits: Tensor, labels: Sequence[Any]) -> list[Row]:
        """A label that training never saw stays as it is, and so counts as a mistake."""
        logits, classes = logits.cpu().double(), self.classes(labels)
        losses = functional.cross_entropy(logits, classes, reduction="none").tolist()
        gold = [
            self.labels[number] if number >= 0 else None if label is None else str(label)
            for number, label in zip(classes.tolist(), labels, strict=True)
        ]
        return [
            {"gold": right, "predicted": self.labels[best], "loss": loss}
            for right, best, loss in zip(gold, logits.argmax(1).tolist(), losses, strict=True)
        ]

    def outputs(self, *inputs: Encoded) -> dict[str, Tensor]:
        return {"probabilities": self(*inputs).cpu().double().softmax(1)}

    def predict(self, *inputs: Encoded) -> list[Row]:
        return label_rows(self.outputs(*inputs)["probabilities"].detach().numpy(), self.labels)

    def support(self, logits: Tensor, decided: Tensor) -> Tensor:
        """The log-odds of the predicted class."""
        best = decided.argmax(1, keepdim=True)
        return logits.gather(1, best).squeeze(1) - logits.scatter(1, best, -math.inf).logsumexp(1)

    def class_scores(self, gold: Sequence[str], predicted: Sequence[str]) -> Metrics:
        from sklearn import metrics

        with warnings.catch_warnings(action="ignore"):  # They are about few examples a class.
            scores: Metrics = {
                "accuracy": metrics.accuracy_score(gold, predicted),
                "macro_f1": metrics.f1_score(gold, predicted, average="macro"),
                "labels": list(self.labels),
            }
            if len(self.labels) <= MOST_CLASSES_IN_A_MATRIX and set(gold) & set(self.labels):
                matrix = metrics.confusion_matrix(gold, predicted, labels=self.labels)
                scores["confusion"] = matrix.tolist()
        return scores

    def row_names(self) -> dict[str, list[Hashable]]:
        last, keys = len(self.head) - 1, [label_key(label) for label in self.labels]
        return {f"head.{last}.{part}": list(keys) for part in ("weight", "bias")}
