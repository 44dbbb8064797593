"""What the tasks that choose among classes share: the classes, their weights and metrics."""

from __future__ import annotations

import json
import math
import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby, islice
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dgl_treelstm.data.collator import ids_tensor
from dgl_treelstm.data.reading.labels import label_key
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.encoded import Encoded
from dgl_treelstm.tasks.head import HeadTask
from dgl_treelstm.tasks.protocol import Metrics, Row, Setup
from dgl_treelstm.tasks.rows import label_rows
from dgl_treelstm.trees.tree import Tree

from .calibration import Choices

UNLABELLED = -100
#: With more classes, metrics leave out the confusion matrix.
MOST_CLASSES_IN_A_MATRIX = 1000


def survey_classes(
    trained: Iterable[Any], others: Iterable[Any], setup: Setup, examples: int = 0
) -> Values:
    """The sorted names of the classes and, if the settings ask for them, their weights.

    ``trained`` has a label for each use in training, and ``others`` only become classes. With
    ``examples``, each class is balanced against its negative examples, not the other classes.
    """
    counts = Counter(label for label in trained if label is not None)
    counts.update({label: 0 for label in others if label is not None})
    uses = Counter[str]()
    for label, count in counts.items():  # The numbers 1 and 1.0 have become one label by now.
        uses[str(label)] += count
    labels = sorted(uses, key=lambda label: (label_key(label), -uses[label], label))
    if setup.reader.reading.reading_version == 1:  # Other spellings were one class.
        labels = [next(spellings) for _, spellings in groupby(labels, label_key)]
    class_weights = setup.settings.class_weights
    if len(labels) < 2:
        found = f"every example has the label {labels[0]!r}" if labels else "there is no label"
        raise InputError(f"{found}: training needs at least two classes")
    if not class_weights:
        return {"labels": labels}
    if class_weights != "balanced":
        return {"labels": labels, "class_weights": _given_weights(class_weights, labels)}
    mean, sizes = uses.total() / len(uses), [uses[label] for label in labels]
    weights = [(max(examples - n, 1) if examples else mean) / max(n, 1) for n in sizes]
    return {"labels": labels, "class_weights": weights}


def warn_of_many_classes(count: int, uses: int, what: str, advice: str) -> None:
    """Point out labels that are nearly all different, as amounts or names would be."""
    if count > max(50, uses / 2):
        log.warning("%d classes for %d %s; %s", count, uses, what, advice)


class _ClassNumbers(dict[Any, int]):
    """The number of the class with a name, or else of the only one that spells it another way."""

    def __init__(self, labels: list[str]) -> None:
        super().__init__({label: number for number, label in enumerate(labels)})
        self[None] = UNLABELLED
        self._labels, self._by_key = labels, dict[str, int]()
        for number, key in enumerate(map(label_key, labels)):
            self._by_key[key] = UNLABELLED if key in self._by_key else number

    def __missing__(self, label: Any) -> int:
        number = self[label] = self.get(str(label), self._by_key.get(label_key(label), UNLABELLED))
        if number != UNLABELLED and isinstance(label, str):
            log.warning("read the label %r as the class %r", label, self._labels[number])
        return number


def _given_weights(setting: str, labels: list[str]) -> list[float]:
    """A weight for each class, from the JSON of the setting ``class_weights``."""
    try:
        given = {label: float(weight) for label, weight in json.loads(setting).items()}
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"class_weights is balanced, or a JSON object of labels and weights, not {setting}"
        ) from None
    weights, numbers = [1.0] * len(labels), _ClassNumbers(labels)
    for label, weight in given.items():
        if numbers[label] == UNLABELLED:
            raise InputError(f"class_weights names {label!r}, which is no class of the data")
        if not 0 <= weight < math.inf:
            raise InputError(f"the weight of {label!r} must be at least 0, not {weight}")
        weights[numbers[label]] = weight
    return weights


class LabellingTask(HeadTask):
    """A task whose head has a logit for each class. ``labels`` names them in that order.

    Outside training, ``forward`` divides the logits by a temperature that calibrates them.
    """

    select = "accuracy"
    lower_is_better = ("loss", "calibration_error")
    defaults: ClassVar[Values] = {"calibrate": True}
    # A temperature changes no label, so the rows that pick the epoch can fit it too.
    calibrates_on_all = True
    not_inherited = ("temperature",)

    temperature: Tensor

    def __init__(
        self,
        *,
        width: int,
        setup: Setup,
        labels: list[str],
        class_weights: list[float] | None = None,
    ) -> None:
        super().__init__(outputs=len(labels), width=width, setup=setup)
        self.labels, self._weights = labels, class_weights
        self._numbers, self.calibrates = _ClassNumbers(labels), self.settings.calibrate
        if self.calibrates:
            self.register_buffer("temperature", torch.ones(1))

    def tempered(self, logits: Tensor) -> Tensor:
        """The logits from which probabilities are made. Training gets them as they are."""
        return logits / self.temperature if self.calibrates and not self.training else logits

    def untempered(self, logits: Tensor) -> NDArray[np.float32]:
        """What ``tempered`` was given, for a row to keep: the temperature may change afterwards."""
        return (logits.detach() * self._temperature_now).float().numpy()

    @property
    def _temperature_now(self) -> float:
        return self.temperature.item() if self.calibrates else 1.0

    def forward(self, *inputs: Any) -> Tensor:
        return self.tempered(super().forward(*inputs))

    def classes(self, labels: Iterable[Any]) -> Tensor:
        """The number of each label's class, or ``UNLABELLED``."""
        return ids_tensor(self._numbers[label] for label in labels)

    def check_known(self, label: Any) -> None:
        """Refuse a label that is no class of the model."""
        if label is not None and self._numbers[label] == UNLABELLED:
            raise InputError(
                f"training never saw the label {label!r}; it saw {', '.join(self.labels[:20])}"
            )

    def weights_on(self, logits: Tensor) -> Tensor | None:
        """The classes' weights, if any, with the device and the type of the logits."""
        if self._weights is None:
            return None
        return torch.tensor(self._weights).to(logits, non_blocking=True)

    def summed_loss(self, logits: Tensor, labels: Iterable[Any]) -> Tensor:
        """The cross-entropy, or the user's loss, summed over the rows that have a label."""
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
        """For each row of logits, the right label, the predicted one, the loss and the logits.

        A label that training never saw stays as it is, and so counts as a mistake.
        """
        logits, classes = logits.cpu().double(), self.classes(labels)
        losses = functional.cross_entropy(logits, classes, reduction="none").tolist()
        gold = [
            self.labels[number] if number >= 0 else None if label is None else str(label)
            for number, label in zip(classes.tolist(), labels, strict=True)
        ]
        columns = gold, logits.argmax(1).tolist(), losses, self.untempered(logits)
        return [
            {"gold": right, "predicted": self.labels[best], "loss": loss, "logits": own}
            for right, best, loss, own in zip(*columns, strict=True)
        ]

    def choices(self, rows: list[Row]) -> Choices:
        """The choices that were made in some of the task's ``rows_for_metrics``."""
        logits = torch.from_numpy(np.stack([row["logits"] for row in rows]))
        return Choices(logits, self.classes(row["gold"] for row in rows))

    def calibrate(self, rows: list[Row], repeats: float) -> None:
        """Fit the temperature to those of the rows that have a label."""
        if labelled := [row for row in rows if row["gold"] is not None and len(row["logits"])]:
            self.temperature.fill_(self.choices(labelled).best_temperature())

    def probability_scores(self, rows: list[Row], count: int) -> Metrics:
        """The calibration error of labelled rows, and their loss for each of ``count`` examples."""
        choices, temperature = self.choices(rows), self._temperature_now
        return {
            "calibration_error": choices.calibration_error(temperature),
            "loss": choices.summed_loss(temperature) / count,
        }

    def compared_by_tree(
        self, logits: Tensor, labels: Sequence[Any], trees: Iterable[Tree]
    ) -> list[list[Row]]:
        """From a row and a label for each node, each tree's labelled nodes, compared."""
        nodes = iter(self.compared(logits, labels))
        return [[x for x in islice(nodes, len(tree)) if x["gold"] is not None] for tree in trees]

    def outputs(self, *inputs: Encoded) -> dict[str, Tensor]:
        return {"probabilities": self(*inputs).cpu().double().softmax(1)}

    def predict(self, *inputs: Encoded) -> list[Row]:
        return label_rows(self.outputs(*inputs)["probabilities"].detach().numpy(), self.labels)

    def class_scores(self, gold: Sequence[str], predicted: Sequence[str]) -> Metrics:
        """Accuracy, macro F1 and the confusion matrix."""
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
        """What each row of the last layer stands for, so that ``init_from`` can match rows."""
        last, keys = len(self.head) - 1, [label_key(label) for label in self.labels]
        keys = keys if len(set(keys)) == len(keys) else self.labels
        return {f"head.{last}.{part}": list(keys) for part in ("weight", "bias")}
