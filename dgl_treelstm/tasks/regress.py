"""A score for each tree or pair."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..corpus.arrays import Corpus
from ..graphs.batching import Batch
from ..reading.columns import Needs
from ..reading.examples import Example
from ..support.errors import InputError
from .encoding import LIGHTLY_REGULARISED, EncodingTask, recipes_from
from .objectives import mean_loss
from .settings import HeadSettings
from .task import Inputs, Metrics, Outcome, Row

_LEVELS = 5


class Regress(EncodingTask):
    """As in Tai et al. 2015, a score is the mean of a distribution over five evenly spaced levels.

    The levels span the training scores, so a prediction never leaves that range.
    """

    settings_type = HeadSettings
    recipes = recipes_from(LIGHTLY_REGULARISED)
    selection = "pearson"
    costs = ("mean_squared_error",)

    @property
    def outputs(self) -> int:
        return _LEVELS

    def needs(self, labelled: bool) -> Needs:
        inputs = {0: "either", 1: "one", 2: "pair"}[self.facts.get("arity", 0)]
        return Needs(inputs, "score" * labelled)

    def survey(self, train: Corpus, whole: Corpus) -> None:
        super().survey(train, whole)
        low, high = min(train.labels), max(train.labels)
        if low == high:
            raise InputError(
                f"every example has the score {low}: there is nothing to learn", train.about["name"]
            )
        self.facts["scores"] = [low, high]

    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        batch, (low, high) = self.batch(examples), self.facts["scores"]
        scores = torch.tensor([example.label for example in examples], dtype=torch.float64)
        levels = (scores - low) / (high - low) * (_LEVELS - 1)
        shares = (1 - (levels.unsqueeze(1) - torch.arange(_LEVELS)).abs()).clamp(min=0)
        batch.data |= {"labels": shares.float(), "scores": scores.float()}
        return (batch,)

    def _mean(self, logits: Tensor) -> Tensor:
        low, high = self.facts["scores"]
        levels = torch.linspace(low, high, _LEVELS, dtype=logits.dtype, device=logits.device)
        return (logits.softmax(1) * levels).sum(1)

    def loss(self, *inputs: Batch) -> Tensor:
        logits, data = self.network(inputs[0]).float(), inputs[0].data
        if self.setup.code.loss is not None:
            return mean_loss(self.setup.code.loss, self._mean(logits), data["scores"]) * len(logits)
        return functional.kl_div(logits.log_softmax(1), data["labels"], reduction="sum")

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        return [
            Outcome(example.label, row["score"], abs(row["score"] - example.label))
            for example, row in zip(examples, self.predict(examples), strict=True)
        ]

    def scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        from sklearn.metrics import mean_squared_error

        gold, predicted = self.answers(outcomes)
        varies = np.ptp(gold) > 0 and np.ptp(predicted) > 0
        return {
            "examples": len(gold),
            "pearson": float(np.corrcoef(gold, predicted)[0, 1]) if varies else 0.0,
            "mean_squared_error": float(mean_squared_error(gold, predicted)),
        }

    def support(self, logits: Tensor, decided: Tensor) -> Tensor:
        """The score itself."""
        return self._mean(logits)

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        return [{"score": score} for score in self._mean(self.logits(examples)).tolist()]
