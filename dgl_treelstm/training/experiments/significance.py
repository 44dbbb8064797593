"""How sure a mean score is, and whether two models' scores differ by more than chance."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

LEVEL = 0.05
_LEAST_ROUNDS = 3


@dataclass(frozen=True)
class Scores:
    """One model's score in each run. Models that are compared have the same runs."""

    values: NDArray[Any]
    #: How many examples a run was tested on, and trained on.
    tested: float
    trained: float
    #: With one test set for all runs, each run's score without each block of it.
    left_out: NDArray[Any] | None = None
    #: Whether a score is a share of the examples, as accuracy is.
    is_share: bool = True

    @property
    def _examples(self) -> float:
        """How many examples are tested in all."""
        return self.tested + self.trained * (self.left_out is None)

    def _variances(self) -> list[tuple[float, int]]:
        """The parts of the mean's variance, each with its degrees of freedom.

        Folds share training examples, so their scores agree more than independent ones would.
        Nadeau and Bengio (2003) therefore take, for n runs with the variance s²::

            (1 / n + tested / trained) · s²

        That suits repeated cross-validation. A single round's mean varies hardly more, and there
        the formula finds a difference between equal models only about one time in forty. So n
        counts as at least three rounds.

        On a test set, one part is the jackknife's over its blocks, and the other the seeds'.
        """
        runs = len(self.values)
        if self.left_out is None:
            counted = max(runs, _LEAST_ROUNDS * (1 + self.trained / self.tested))
            factor = 1 / counted + self.tested / self.trained
            return [(factor * self.values.var(ddof=1), runs - 1)]
        blocks = self.left_out.shape[1]
        of_seeds = [(self.values.var(ddof=1) / runs, runs - 1)] if runs > 1 else []
        return [((blocks - 1) * self.left_out.mean(0).var(), blocks - 1), *of_seeds]

    def _distribution(self, size: float, least: float = 0.0) -> Any:
        """Student's distribution of the mean's error, with Satterthwaite's degrees of freedom.

        Runs that all agree do not show that there is no chance. The error is then what one
        example adds to a score of this ``size``. The variance is never below ``least``.
        """
        parts = self._variances()
        variance = sum(part for part, _ in parts)
        if math.sqrt(variance) <= 1e-9 * size:
            return stats.t(parts[0][1], scale=max(size / self.tested, math.sqrt(least)))
        freedom = 1 / sum((part / variance) ** 2 / own for part, own in parts)
        return stats.t(freedom, scale=math.sqrt(max(variance, least)))

    def interval(self) -> tuple[float, float, float]:
        """The mean, between the ends of its 95% confidence interval."""
        mean, size = float(self.values.mean()), abs(self.values).max()
        if not size and self.is_share:  # None right of N leaves room for about 3 / N.
            return 0.0, 0.0, 3 / self._examples
        margin = float(self._distribution(size).isf(LEVEL / 2)) if size else 0.0
        return mean - margin, mean, mean + margin

    def p_value(self, other: Scores) -> float:
        """The chance of a mean difference as large as this, either way, between equal models.

        Shares that differ by d disagree on at least that share of the N examples. So the variance
        is at least d (1 - d) / N, however well a few folds happen to agree.
        """
        left_out = None if self.left_out is None else self.left_out - other.left_out
        difference = replace(self, values=self.values - other.values, left_out=left_out)
        gap, size = abs(difference.values.mean()), abs(np.r_[self.values, other.values]).max()
        least = max(gap * (1 - gap), 0) / self._examples * self.is_share
        return float(2 * difference._distribution(size, least).sf(gap)) if gap else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values adjusted for how many they are, by Holm's (1979) method."""
    order, count = np.argsort(p_values), len(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * (count - np.arange(count)))
    return list(np.minimum(adjusted, 1)[order.argsort()].tolist())
