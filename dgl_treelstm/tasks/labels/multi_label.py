"""Any number of labels for each tree or pair."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.encoded import Encoded
from dgl_treelstm.tasks.protocol import Metrics, Row, Setup
from dgl_treelstm.tasks.rows import multi_label_rows
from dgl_treelstm.tasks.settings import MatchSettings

from .calibration import Choices
from .classify import Classify, Match
from .labelling import LabellingTask, survey_classes


class MultiLabel(LabellingTask):
    """``classify`` with ``multi_label``. A class is predicted if its sigmoid passes one half."""

    inputs = Classify.inputs
    targets: ClassVar = {"labels": list}
    select = "micro_f1"
    settings_type = MatchSettings
    recipes = Classify.recipes
    # With many classes, smoothing would outweigh the few positive examples of each.
    defaults: ClassVar = LabellingTask.defaults | {"label_smoothing": 0.0}

    @staticmethod
    def survey(labels: list[Any], whole: Mapping[str, Sequence[Any]], setup: Setup) -> Values:
        others = chain(*whole["labels"])
        return survey_classes(chain(*labels), others, setup, len(labels))

    def check_targets(self, labels: Sequence[str]) -> None:
        for label in labels:
            self.check_known(label)

    def _multi_hot(self, sets: Sequence[Sequence[str]]) -> Tensor:
        """A row for each set of labels, with 1 for the classes in it."""
        targets = torch.zeros(len(sets), len(self.labels))
        for row, labels in zip(targets, sets, strict=True):
            row[self.classes(labels)] = 1
        return targets

    def loss(self, *columns: Any) -> Tensor:
        logits = self(*columns[:-1]).float()
        targets = self._multi_hot(columns[-1]).to(logits.device, non_blocking=True)
        if self.own_loss is not None:
            return self.own_loss(logits, targets)
        smoothing = self.settings.label_smoothing
        total = functional.binary_cross_entropy_with_logits(
            logits,
            targets * (1 - smoothing) + smoothing / 2,
            pos_weight=self.weights_on(logits),
            reduction="sum",
        )
        return total / len(logits)

    def _named(self, chosen: Tensor) -> list[str]:
        return list(compress(self.labels, chosen.tolist()))

    def outputs(self, *inputs: Encoded) -> dict[str, Tensor]:
        return {"probabilities": self(*inputs).cpu().double().sigmoid()}

    def predict(self, *inputs: Encoded) -> list[Row]:
        chances = self.outputs(*inputs)["probabilities"]
        return multi_label_rows(chances.detach().numpy(), self.labels)

    def rows_for_metrics(self, *columns: Any) -> list[Row]:
        logits = self(*columns[:-1]).cpu().double()
        targets = self._multi_hot(columns[-1]).double()
        losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        found = targets, logits > 0, losses.sum(1).tolist(), self.untempered(logits)
        return [
            {"gold": self._named(gold), "predicted": self._named(chosen)}
            | {"loss": loss, "logits": own}
            for gold, chosen, loss, own in zip(*found, strict=True)
        ]

    def choices(self, rows: list[Row]) -> Choices:
        """A choice between no and yes for each class of each example."""
        logits = torch.from_numpy(np.concatenate([row["logits"] for row in rows]))
        is_in = self._multi_hot([row["gold"] for row in rows]).flatten().long()
        return Choices(torch.stack([torch.zeros_like(logits), logits], dim=1), is_in)

    def metrics(self, rows: list[Row], labels: list[Any]) -> Metrics:
        """Accuracy is the share of examples whose whole set is right."""
        from sklearn.metrics import accuracy_score, f1_score
        from sklearn.preprocessing import MultiLabelBinarizer

        binarize = MultiLabelBinarizer(classes=self.labels, sparse_output=True).fit_transform
        gold, predicted = (binarize([row[key] for row in rows]) for key in ("gold", "predicted"))
        scores: Metrics = {"accuracy": accuracy_score(gold, predicted)}
        for average in ("micro", "macro"):
            scores[f"{average}_f1"] = f1_score(gold, predicted, average=average, zero_division=0)
        return scores | self.probability_scores(rows, len(rows)) | {"labels": list(self.labels)}

    def support_to_explain(self, logits: Tensor, decided: Tensor) -> Tensor:
        """The summed log-odds of the predicted labels, or those of the likeliest if none is."""
        chosen = (decided > 0) | (decided == decided.amax(1, keepdim=True))
        return (logits * chosen).sum(1)


class MultiLabelPairs(MultiLabel):
    """``match`` with ``multi_label``."""

    inputs = Match.inputs
    recipes = Match.recipes
