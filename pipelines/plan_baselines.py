"""Two models of a query's time that ignore the shape of its plan."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import QuantileRegressor

import dgl_treelstm as dt

ESTIMATES = (
    *("Startup Cost", "Total Cost", "Plan Rows", "Plan Width"),
    *("Expected Loops", "Cost of All Loops", "Rows of All Loops", "Own Cost", "Run Cost"),
)
#: Chosen by a random search on development folds.
BOOSTING = {
    "loss": "huber",
    "n_estimators": 200,
    "learning_rate": 0.08,
    "max_depth": 4,
    "min_samples_leaf": 2,
    "max_features": 0.3,
    "subsample": 0.6,
}


def _numbers(plan: dt.Tree) -> list[dict[str, float]]:
    names, rows = plan.feature_names or (), np.asarray(plan.features).tolist()
    return [{n: x for n, x in zip(names, row, strict=True) if not np.isnan(x)} for row in rows]


def cost(plan: dt.Tree) -> dict[str, float]:
    return {"cost": np.log1p(_numbers(plan)[-1]["Total Cost"])}


def flat(plan: dt.Tree) -> dict[str, float]:
    """All that the TreeLSTM reads: the root's estimates, their sums by operator and by table, the
    predicates' numbers, and counts of operators, tables and the words of the bags."""
    numbers, found = _numbers(plan), Counter[str]()
    for node, own in enumerate(numbers):
        groups = ["all", plan.tags[node], *filter(None, [plan.node_words[node]])]
        found.update([*groups, *(plan.bags[node] if plan.bags else ())])
        for name, value in own.items():
            if name not in ESTIMATES:
                found[f"constant {name}"] = value  # type: ignore[assignment]
            for group in [*groups, *["root"] * (own is numbers[-1])] * (name in ESTIMATES):
                found[f"{name} of {group}"] += value  # type: ignore[assignment]
    return dict(found)


def _log_times(
    model: Any, features: Callable[[dt.Tree], Any], train: Sequence[dt.Tree], targets: Any
) -> Callable[[Sequence[dt.Tree]], Any]:
    columns = DictVectorizer(sparse=False)
    model.fit(columns.fit_transform(map(features, train)), targets)
    return lambda plans: model.predict(columns.transform(map(features, plans)))


def times_of(plans: Sequence[dt.Tree]) -> Any:
    return np.array([(plan.targets or ())[-1] for plan in plans], float)


def predictions(train: Sequence[dt.Tree], test: Sequence[dt.Tree], seed: int) -> dict[str, Any]:
    """Each baseline's times for ``test``. Boosting learns what the line leaves."""
    logs = np.log(times_of(train))
    line = _log_times(QuantileRegressor(alpha=0), cost, train, logs)
    booster = GradientBoostingRegressor(random_state=seed, **BOOSTING)
    rest = _log_times(booster, flat, train, logs - line(train))
    return {"line": np.exp(line(test)), "boosting": np.exp(line(test) + rest(test))}
