"""A score for each tree or pair."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..support.errors import InputError
from ..support.settings import Values
from .driver import Metrics, Row
from .encoded import Encoded
from .head import HeadTask
from .module_driver import ONE_OR_PAIR
from .recipes import LIGHTLY_REGULARISED, recipes_from
from .settings import HeadSettings

_LEVELS = 5


class Regress(HeadTask):
    """As in Tai et al. 2015, a score is the mean of a distribution over five evenly spaced levels.

    The levels span the training scores, so a prediction never leaves that range.
    """

    inputs = ONE_OR_PAIR
    targets: ClassVar = {"score": float}
    select = "pearson"
    lower_is_better = ("mean_squared_error",)
    settings_type = HeadSettings
    recipes = recipes_from(LIGHTLY_REGULARISED)

    @staticmethod
    def survey(score: list[float]) -> Values:
        if min(score) == max(score):
            raise InputError(f"every example has the score {score[0]}: there is nothing to learn")
        return {"scores": [min(score), max(score)]}

    def __init__(self, *, scores: list[float], **shared: Any) -> None:
        super().__init__(outputs=_LEVELS, **shared)
        self.low, self.high = scores

    def _mean(self, logits: Tensor) -> Tensor:
        options: Values = {"dtype": logits.dtype, "device": logits.device}
        return (logits.softmax(1) * torch.linspace(self.low, self.high, _LEVELS, **options)).sum(1)

    def loss(self, *columns: Any) -> Tensor:
        logits = self(*columns[:-1]).float()
        scores = torch.tensor(columns[-1], dtype=torch.float64)
        if self.own_loss is not None:
            return self.own_loss(self._mean(logits), scores.to(logits, non_blocking=True))
        levels = (scores - self.low) / (self.high - self.low) * (_LEVELS - 1)
        shares = (1 - (levels.unsqueeze(1) - torch.arange(_LEVELS)).abs()).clamp(min=0)
        shares = shares.to(logits, non_blocking=True)
        return functional.kl_div(logits.log_softmax(1), shares, reduction="batchmean")

    def predict(self, *inputs: Encoded) -> list[Row]:
        scores = self._mean(self(*inputs).cpu().double())
        return [{"score": score} for score in scores.tolist()]

    def rows_for_metrics(self, *columns: Any) -> list[Row]:
        pairs = zip(self.predict(*columns[:-1]), columns[-1], strict=True)
        return [
            {"predicted": row["score"], "loss": abs(row["score"] - gold)} for row, gold in pairs
        ]

    def metrics(self, rows: list[Row], score: list[float]) -> Metrics:
        predicted = [row["predicted"] for row in rows]
        varies = np.ptp(score) > 0 and np.ptp(predicted) > 0
        return {
            "pearson": np.corrcoef(score, predicted)[0, 1] if varies else 0.0,
            "mean_squared_error": np.mean(np.subtract(score, predicted) ** 2),
        }

    def support(self, logits: Tensor, decided: Tensor) -> Tensor:
        """The score itself."""
        return self._mean(logits)
