"""The learners behind ``constant`` and ``flat``. Every choice is made on training rows alone."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import LinearSVC

from dgl_treelstm.data.splits import Keys, folds, parts, rows_by_key
from dgl_treelstm.models.features import has_heavy_tail
from dgl_treelstm.tasks.labels.calibration import Choices
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.retrieval.cosines import ranking_scores

from .features import TEXT_COLUMNS, Array, Table

#: Gives each row its logits, or its number in a single column.
Predictor = Callable[[Table], Array]

#: A learner is chosen by three folds of at most so many rows. It stops once enough are scored.
_MOST_TO_TUNE, _ENOUGH_SCORED = 10_000, 750
#: The dense view has the commonest terms, and the columns that say most of the target.
_COMMONEST, _MOST_TELLING = 80, 150
#: The leaves, rounds and learning rate of ever larger ensembles, and the rows that each needs.
_ENSEMBLES = ((5, 100, 0.15, 0), (12, 200, 0.08, 200), (40, 300, 0.08, 5000))
#: A larger ensemble is tried only if the last one's error was within this factor of the least.
_PROMISING = 1.1


@dataclass(frozen=True)
class Problem:
    """Rows of flat features, with a class or a number to learn for each."""

    table: Table
    targets: Array
    #: Rows with the same key stay on one side of every split.
    groups: Array
    #: How many classes there are; 0 for a number.
    classes: int = 0
    #: A number's error is the absolute one, and not the squared one.
    is_robust: bool = False
    class_weights: Array | None = None

    def rows(self, numbers: Any) -> Problem:
        """The problem of these rows."""
        table, targets = self.table.rows(numbers), self.targets[numbers]
        return replace(self, table=table, targets=targets, groups=self.groups[numbers])

    @property
    def weights(self) -> Array | None:
        """Each row's weight, if the classes have any."""
        return None if self.class_weights is None else self.class_weights[self.targets]

    def error(self, outputs: Array) -> float:
        """The summed error of a predictor's outputs for these rows."""
        if self.classes:
            errors = outputs.argmax(1) != self.targets
        else:
            errors = abs(outputs[:, 0] - self.targets) ** (1 if self.is_robust else 2)
        return float(errors.sum() if self.weights is None else errors @ self.weights)


def constant(problem: Problem, seed: int = 0) -> Predictor:
    """The best answer that ignores the input: the classes' shares, the median or the mean."""
    if problem.classes:
        answer = np.log(np.bincount(problem.targets, problem.weights, problem.classes) + 0.5)
    else:
        answer = (np.median if problem.is_robust else np.mean)(problem.targets, keepdims=True)
    return lambda table: np.tile(answer, (len(table.numbers), 1))


class _Views:
    """Two ways from a table to a learner's columns, both fitted to the rows of one problem."""

    def __init__(self, problem: Problem) -> None:
        table, self._is_robust = problem.table, problem.is_robust
        rows_with = table.counts.getnnz(0)
        self._terms = np.flatnonzero(rows_with >= min(2, rows_with.max()))
        counts = table.counts[:, self._terms]
        self._tfidf = TfidfTransformer(norm=None, sublinear_tf=True).fit(counts)
        self._is_text = sparse.diags(self._terms < TEXT_COLUMNS, dtype=np.float32)

        numbers = np.nan_to_num(table.numbers)
        self._varied = np.flatnonzero(np.ptp(numbers, axis=0) > 0)
        self._heavy = np.array([has_heavy_tail(numbers[:, at]) for at in self._varied], bool)
        sizes = abs(numbers[:, self._varied[self._heavy]])
        self._units = np.where(sizes > 0, sizes, np.inf).min(0)
        self._scaler = StandardScaler().fit(np.c_[self._numbers(table), table.vectors])

        tell = f_classif if problem.classes else f_regression
        telling = np.nan_to_num(tell(self._optional(table), problem.targets)[0])
        commonest = (-rows_with[self._terms]).argsort(kind="stable")[:_COMMONEST]
        self._chosen = np.union1d(commonest, (-telling).argsort(kind="stable")[:_MOST_TELLING])

    def _numbers(self, table: Table) -> Array:
        """The numbers, and the logarithms of heavy-tailed ones. A log scale takes only those."""
        numbers = np.nan_to_num(table.numbers[:, self._varied])
        logs = np.arcsinh(numbers[:, self._heavy] / self._units)
        plain = numbers[:, ~self._heavy] if self._is_robust else numbers
        return np.c_[np.zeros(len(numbers)), plain, logs]

    def _optional(self, table: Table) -> Any:
        return sparse.hstack(
            [table.counts[:, self._terms], sparse.csr_matrix(table.vectors)], "csr"
        )

    def wide(self, table: Table) -> Any:
        """TF-IDF, with the n-grams of words twice as long as each of the other parts.

        Those are the other terms, the numbers and the vectors. Tags would else drown the words.
        """
        terms, numbers = self._tfidf.transform(table.counts[:, self._terms]), self._numbers(table)
        text = terms @ self._is_text
        terms = normalize(normalize(text) + normalize(terms - text) / 2)
        standard = self._scaler.transform(np.c_[numbers, table.vectors])
        blocks = np.split(standard, [numbers.shape[1]], axis=1)
        scaled = (sparse.csr_matrix(x / math.sqrt(4 * max(x.shape[1], 4))) for x in blocks)
        return sparse.hstack([terms, *scaled], "csr")

    def dense(self, table: Table) -> Array:
        """The numbers, with a few hundred of the terms' counts and the vectors' columns."""
        return np.c_[self._numbers(table), self._optional(table)[:, self._chosen].toarray()]


def _paths(problem: Problem, seed: int) -> list[tuple[str, list[Callable[[], Any]]]]:
    """Each kind of learner with the view that it reads, from the most regularised to the least."""
    boosting: Any = partial(
        HistGradientBoostingClassifier if problem.classes else HistGradientBoostingRegressor,
        min_samples_leaf=min(2 + len(problem.targets) // 200, 20),
        l2_regularization=1.0,
        max_features=0.3,
        max_bins=32 if problem.classes else 127,
        early_stopping=False,
        random_state=seed,
        **({"loss": "absolute_error"} if problem.is_robust else {}),
    )
    ensembles = [
        partial(boosting, max_leaf_nodes=leaves, max_iter=rounds, learning_rate=rate)
        for leaves, rounds, rate, least in _ENSEMBLES
        if len(problem.targets) >= least
    ]
    if problem.classes:
        svm = partial(LinearSVC, dual=True, tol=0.01, max_iter=200, random_state=seed)
        return [("wide", [partial(svm, C=c) for c in (0.03, 0.2, 1, 5)]), ("dense", [*ensembles])]

    def standardised_ridge(alpha: float) -> Any:
        return make_pipeline(StandardScaler(), Ridge(alpha))

    return [
        ("wide", [partial(Ridge, alpha) for alpha in (20, 4, 1, 0.2, 0.04)]),
        ("dense", [partial(standardised_ridge, alpha) for alpha in (300, 30, 3, 0.1, 1e-3)]),
        ("dense", [*ensembles]),
    ]


def _fitted(make: Callable[[], Any], columns: Any, problem: Problem) -> Callable[[Any], Array]:
    """Fit a learner, and return the function from its view's columns to outputs."""
    weights = {} if problem.weights is None else {"sample_weight": problem.weights}
    learner = make().fit(columns, problem.targets, **weights)

    def logits(new: Any) -> Array:
        found = learner.decision_function(new)
        found = found if found.ndim == 2 else np.c_[np.zeros_like(found), found]
        every = np.repeat(found.min(1, keepdims=True) - 1, problem.classes, 1)
        every[:, learner.classes_] = found
        return every

    return logits if problem.classes else lambda new: learner.predict(new)[:, None]


def _inner_folds(problem: Problem, seed: int) -> list[tuple[Problem, Problem]]:
    """The rows to train on and the rows to score, in the folds that choose a learner."""
    strata = problem.targets.tolist() if problem.classes else [0] * len(problem.targets)
    rng, found, scored = np.random.default_rng(seed), [], 0
    for held_out in folds(strata, problem.groups.tolist(), 3, seed):
        sides = (rng.permutation(rows) for rows in parts(len(strata), held_out))
        train, test = (rows[:_MOST_TO_TUNE] for rows in sides)
        if scored < _ENOUGH_SCORED and len(test) and len(set(problem.targets[train.tolist()])) > 1:
            found.append((problem.rows(train), problem.rows(test)))
            scored += len(test)
    return found


def flat(problem: Problem, seed: int) -> Predictor:
    """The linear model or the boosted trees that make the least error in cross-validation."""
    inner = _inner_folds(problem, seed)
    if not inner:
        return constant(problem)
    with warnings.catch_warnings(action="ignore"):  # They are of constant columns and convergence.
        view, make, temperature = _best_learner(inner, _paths(problem, seed))
        columns_of = getattr(_Views(problem), view)
        predict = _fitted(make, columns_of(problem.table), problem)
    return lambda table: predict(columns_of(table)) / temperature


def _best_learner(inner: list[tuple[Problem, Problem]], paths: list[Any]) -> tuple[str, Any, float]:
    """Its view, what makes it, and the temperature that calibrates it.

    Each path is followed until its error grows. The last, of ensembles, must also show promise.
    """
    fitted, least = [_Views(train) for train, _ in inner], math.inf
    for view, makers in paths:
        columns = [
            [getattr(views, view)(side.table) for side in sides]
            for views, sides in zip(fitted, inner, strict=True)
        ]
        before = math.inf
        for make in makers:
            outputs = [
                _fitted(make, trained, train)(tested)
                for (trained, tested), (train, _) in zip(columns, inner, strict=True)
            ]
            error = sum(test.error(own) for (_, test), own in zip(inner, outputs, strict=True))
            if error < least or least == math.inf:
                least, best, best_outputs = error, (view, make), np.vstack(outputs)
            if (
                not error
                or error > before
                or (makers is paths[-1][1] and error > _PROMISING * least)
            ):
                break
            before = error
    if not inner[0][0].classes:
        return *best, 1.0
    right = np.concatenate([test.targets for _, test in inner])
    return *best, Choices(*map(torch.from_numpy, (best_outputs, right))).best_temperature()


class Similarity:
    """The cosine of TF-IDF vectors that count a term once, plus that of the pooled word vectors.

    Attributes:
        share: A term counts only if this share of the searched rows has it. Among large groups,
            a rare term says more of an author than of a group.
        most: The most rows that ``share`` may ask for: half of a usual training group.
        weight: That of the word vectors' cosine.
    """

    def __init__(self, train: Table) -> None:
        self._tfidf = TfidfTransformer().fit(train.counts > 0)
        self._center = train.vectors.mean(0)
        self.share, self.most, self.weight = 0.0, 0.0, 0.0

    def to(self, searched: Table) -> Callable[[Table], Array]:
        """The function that gives each of some rows its similarity with each searched one."""
        least = min(self.share * len(searched.numbers), self.most)
        is_kept = sparse.diags((searched.counts.getnnz(0) >= least).astype(np.float32))

        def units(table: Table) -> tuple[Any, Array]:
            vectors = np.c_[table.vectors - self._center, np.zeros(len(table.vectors))]
            return self._tfidf.transform((table.counts > 0) @ is_kept), normalize(vectors)

        terms, vectors = units(searched)
        terms = terms.T.tocsr()

        def similarities(queries: Table) -> Array:
            own_terms, own_vectors = units(queries)
            found = (own_terms @ terms).toarray() + self.weight * own_vectors @ vectors.T
            return np.asarray(found, np.float32)

        return similarities

    def ranking_scores(self, table: Table, groups: Keys) -> Metrics:
        """The metrics of ``retrieve``, where each row is a query among the others."""
        similarities = self.to(table)
        return ranking_scores(lambda rows: similarities(table.rows(rows)), groups)

    def tune(self, train: Table, groups: Sequence[Any], seed: int) -> None:
        """Choose the attributes by the MAP@R on a sample of the training groups."""
        found = [rows for rows in rows_by_key(groups) if len(rows) > 1]
        if len(found) < 2:
            return
        self.most, sample = float(np.median([*map(len, found)])) / 2, list[int]()
        for number in np.random.default_rng(seed).permutation(len(found)):
            sample += found[number][:200] if len(sample) < 2000 else []
        table, labels, scores = train.rows(sample), [groups[row] for row in sample], {}
        weights = (0.0, 0.5, 2.0) if train.vectors.size else (0.0,)
        for self.share, self.weight in product((0.0, 0.005, 0.02), weights):
            scores[self.share, self.weight] = self.ranking_scores(table, labels)["map_at_r"]
        self.share, self.weight = max(scores, key=scores.__getitem__)
