"""How far predicted scores are from the true ones."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .driver import Metrics


def _correlation(a: NDArray[Any], b: NDArray[Any]) -> float:
    if not (np.ptp(a) > 0 and np.ptp(b) > 0):
        return 0.0
    return float(np.corrcoef(a / np.abs(a).max(), b / np.abs(b).max())[0, 1])


def q_errors(true: NDArray[Any], predicted: NDArray[Any], floor: float) -> NDArray[Any]:
    """The larger of predicted / true and true / predicted.

    Where one of them is 0, both count as at least ``floor``.
    """
    least = np.where((true > 0) & (predicted > 0), 0, floor)
    ratios = np.maximum(predicted, least) / np.maximum(true, least)
    errors: NDArray[Any] = np.maximum(ratios, 1 / ratios)
    return errors


@np.errstate(over="ignore")
def score_metrics(true: NDArray[Any], predicted: NDArray[Any], floor: float = 0) -> Metrics:
    """With a ``floor``, the scale is logarithmic, and there are Q-errors."""
    from scipy.stats import rankdata

    metrics = {
        "pearson": _correlation(true, predicted),
        "spearman": _correlation(rankdata(true), rankdata(predicted)),
        "mean_absolute_error": np.abs(true - predicted).mean(),
        "mean_squared_error": np.square(true - predicted).mean(),
    }
    if floor:
        errors = q_errors(true, predicted, floor)
        metrics |= {
            "q_error_median": np.median(errors),
            "q_error_mean": errors.mean(),
            "q_error_90": np.quantile(errors, 0.9),
            "q_error_geometric_mean": np.exp(np.log(errors).mean()),
        }
    return metrics


def conformal_quantile(distances: NDArray[Any], share: float) -> float:
    """A new distance is within this with the probability ``share``, if there are enough of them.

    That is the quantile of split conformal prediction, but between two ranks it interpolates.
    """
    rank = share * (len(distances) + 1)
    return float(np.interp(rank, np.arange(1, len(distances) + 1), np.sort(distances)))


def fewest_to_calibrate(share: float) -> int:
    return math.ceil(share / (1 - share) - 1e-9)
