"""How far predicted scores are from the true ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.tasks.protocol import Metrics

_AT_NODES = ("q_error_median", "mean_absolute_error")
_COSTS = (
    *(*_AT_NODES, "loss", "mean_squared_error"),
    *("q_error_mean", "q_error_90", "q_error_geometric_mean"),
)


def _correlation(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Pearson's, or 0 if one side is constant. Dividing first keeps large scores finite."""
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
    """Correlations and errors. A ``floor`` marks a log scale, which also gets Q-errors."""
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


def _at_nodes(target: str | None, metric: str) -> str:
    return "_".join(filter(None, ("node", target, metric)))


def combined(of_scores: Sequence[Metrics], of_nodes: Mapping[str | None, Metrics]) -> Metrics:
    """The mean over several scores, then each one's own, and an error for each target at nodes."""
    if not all(of_scores):
        raise InputError("no example has a score to compare the prediction with")
    shared = [name for name in of_scores[0] if all(name in own for own in of_scores)]
    metrics = {name: np.mean([own[name] for own in of_scores]) for name in shared}
    for number, own in enumerate(of_scores if len(of_scores) > 1 else (), 1):
        metrics |= {f"{name}_{number}": value for name, value in own.items()}
    for target, own in of_nodes.items():
        if name := next(filter(own.__contains__, _AT_NODES), None):
            metrics[_at_nodes(target, name)] = own[name]
    return metrics


def cost_names(count: int, node_targets: Sequence[str | None]) -> list[str]:
    """The names that :func:`combined` may give to metrics of which less is better."""
    numbered = [f"{name}_{number + 1}" for name in _COSTS for number in range(count)]
    return [*_COSTS, *numbered, *(_at_nodes(t, name) for t in node_targets for name in _AT_NODES)]


def conformal_quantile(distances: NDArray[Any], share: float, repeats: float = 1) -> float:
    """A new distance is within this with the probability ``share``, if there are enough of them.

    That is the quantile of split conformal prediction, but between two ranks it interpolates.
    Where each input gave ``repeats`` of the distances, a new input stands for as many.
    """
    rank = share * (len(distances) + repeats)
    return float(np.interp(rank, np.arange(1, len(distances) + 1), np.sort(distances)))
