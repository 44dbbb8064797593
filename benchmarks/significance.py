"""How often the paired test of ``compare`` finds a difference between two equal learners.

Each trial draws new data. Two halves of the features say equally much of the label, and each of
the two learners reads one half. A right test has p < 0.05 in one trial of twenty.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import ttest_rel
from sklearn.tree import DecisionTreeClassifier

from dgl_treelstm.data.splits import folds, parts
from dgl_treelstm.training.experiments.significance import LEVEL, Scores

#: From the training rows, their labels, the test rows and a seed to the predicted labels.
Learner = Callable[[Any, Any, Any, int], Any]
ROWS, WIDTH, BLOCKS = 300, 10, 20


def least_squares(x: Any, y: Any, new: Any, seed: int) -> Any:
    """A stable learner."""
    return new @ np.linalg.solve(x.T @ x, x.T @ (y - 0.5)) > 0


def nearest_neighbour(x: Any, y: Any, new: Any, seed: int) -> Any:
    """The hardest case: two examples that err on each other do so in both of their folds."""
    return y[((x * x).sum(1) - 2 * new @ x.T).argmin(1)]


def decision_tree(x: Any, y: Any, new: Any, seed: int) -> Any:
    """An unstable learner, which also depends on its seed."""
    return DecisionTreeClassifier(max_features=3, random_state=seed).fit(x, y).predict(new)


def _data(rng: np.random.Generator, advantage: float) -> tuple[Any, Any]:
    """Both learners' features, and the labels. The first's are better by ``advantage``."""
    y = rng.random(ROWS) < 0.5
    shifts = np.reshape([0.3 + advantage, 0.3], (2, 1, 1))
    return rng.normal(size=(2, ROWS, WIDTH)) + shifts * (y[:, None] - 0.5), y


def on_folds(learn: Learner, trial: int, seeds: int, advantage: float = 0) -> list[Scores]:
    """Both learners' accuracies in five folds for each seed."""
    halves, y = _data(np.random.default_rng(trial), advantage)
    cuts = [
        parts(ROWS, tested)
        for seed in range(seeds)
        for tested in folds(y.tolist(), range(ROWS), 5, seed)
    ]
    right = (
        [np.mean(learn(x[a], y[a], x[b], n) == y[b]) for n, (a, b) in enumerate(cuts)]
        for x in halves
    )
    return [Scores(np.array(own), ROWS / 5, ROWS * 4 / 5) for own in right]


def on_a_test_set(learn: Learner, trial: int, seeds: int, advantage: float = 0) -> list[Scores]:
    """Both learners' accuracies on a test set of the same size, for each seed."""
    rng, found = np.random.default_rng(trial), []
    (halves, y), (new_halves, new_y) = _data(rng, advantage), _data(rng, advantage)
    for x, new in zip(halves, new_halves, strict=True):
        right = np.array([learn(x, y, new, seed) == new_y for seed in range(seeds)])
        blocks = right.reshape(seeds, BLOCKS, -1).mean(2)
        left_out = (blocks.sum(1, keepdims=True) - blocks) / (BLOCKS - 1)
        found.append(Scores(blocks.mean(1), ROWS, ROWS, left_out))
    return found


def share_found(pairs: list[list[Scores]]) -> float:
    """The share of the trials in which the test finds a difference."""
    return float(np.mean([a.p_value(b) < LEVEL for a, b in pairs]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials = range(201, 201 + parser.parse_args().trials)
    for learn in (least_squares, nearest_neighbour, decision_tree):
        for design, seeds in ((on_folds, 1), (on_folds, 3), (on_a_test_set, 3)):
            pairs = [design(learn, trial, seeds) for trial in trials]
            line = f"{learn.__name__}, {design.__name__}, {seeds} seed(s): {share_found(pairs):.1%}"
            if design is on_folds:
                plain = np.mean([ttest_rel(a.values, b.values).pvalue < LEVEL for a, b in pairs])
                line += f"; a plain paired t-test: {plain:.1%}"
            print(line, flush=True)
