"""Temperature scaling (Guo et al., 2017), which makes a classifier as sure as it is right."""

from __future__ import annotations

import math
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

#: The temperature is sought between the inverse of this and this.
_HIGHEST = 20.0
_BINS = 10


class Choices(NamedTuple):
    """What a model made of some choices among classes, beside the right answers."""

    #: ``(choices, classes)``, before they are divided by the temperature.
    logits: Tensor
    #: ``(choices,)``: the right class. It is negative for a label that is no class of the model.
    classes: Tensor

    def summed_loss(self, temperature: float) -> float:
        """The cross-entropy of all the choices that have a right class."""
        logits = self.logits.double() / temperature
        return functional.cross_entropy(logits, self.classes, reduction="sum").item()

    def _loss_of_two_guesses(self, temperature: float) -> float:
        """The loss of two more choices like these, of which one is right and one is wrong.

        The wrong one names no class. Blaming the least likely classes would make a model with
        many classes unsure of everything.
        """
        logs = (self.logits.double() / temperature).log_softmax(1)
        right, chosen = logs.max(1, keepdim=True)
        wrong = logs.scatter(1, chosen, -math.inf).logsumexp(1).nan_to_num(neginf=0)
        return -(right.mean() + wrong.mean()).item()

    def best_temperature(self) -> float:
        """The temperature with the least loss, kept moderate where the choices say little.

        Its logarithm has a standard normal prior. Two more choices count as guesses, so n choices
        that are all right make a model right about n + 1 times in n + 2, and not always.
        """
        from scipy.optimize import minimize_scalar

        def cost(log: float) -> float:
            temperature = math.exp(log)
            loss = self.summed_loss(temperature) + self._loss_of_two_guesses(temperature)
            return loss + log**2 / 2

        limit = math.log(_HIGHEST)
        return math.exp(minimize_scalar(cost, bounds=(-limit, limit)).x)

    def calibration_error(self, temperature: float) -> float:
        """The mean gap between confidence and accuracy, in bins of confidence of equal width."""
        confidence, chosen = (self.logits.double() / temperature).softmax(1).max(1)
        bins = (confidence.nan_to_num() * _BINS).long().clamp(max=_BINS - 1)
        gaps = bins.bincount(confidence - (chosen == self.classes).double())
        return gaps.abs().sum().item() / len(bins)
