"""Classification and regression behind scikit-learn's interface."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from inspect import Parameter, Signature
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from dgl_treelstm.data.formats.plans import plan_in
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.foreign import is_foreign
from dgl_treelstm.trees.graph import Graph

from .fitting import fit
from .flat_settings import SPECS, check_names
from .inference.calls import inference
from .inference.trained import TrainedModel
from .naming import named_metrics


def _is_word(item: Any) -> bool:
    return isinstance(item, str) and len(item.split()) < 2


def _rows(inputs: Any, widths: tuple[int, ...]) -> list[tuple[Any, ...]]:
    """Each example's inputs, of which it may have any number in ``widths``.

    An array counts as the list of its rows. Lists that all have such a length are the rows of a
    table, and other lists are of words.
    """
    if isinstance(inputs, str | Graph) or is_foreign(inputs):
        raise InputError("X is a list of trees, graphs or texts; put a single one in a list")
    rows = np.asarray(inputs, dtype=object) if getattr(inputs, "ndim", 1) == 2 else inputs
    rows = [plan_in(row) or row for row in rows]  # A driver gives a plan in a list or a tuple.
    rows = [row.tolist() if isinstance(row, np.ndarray) else row for row in rows]
    if all(isinstance(row, list | tuple) for row in rows) and len(set(map(len, rows))) == 1:
        items = [item for row in rows for item in row]
        if len(rows[0]) in widths or 2 * sum(map(_is_word, items)) < len(items):
            rows = list(map(tuple, rows))
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    for number, row in enumerate(rows):
        if len(row) not in widths:
            wanted = " or ".join(map(str, widths))
            raise InputError(f"X[{number}] has {len(row)} trees or texts, not {wanted}")
        widths = (len(row),)
    return rows


def _on_classes(metric: Any, classes: dict[str, Any], gold: list[str], predicted: list[str]) -> Any:
    """Call a user's metric with the classes as they were given, not with their names."""
    return metric([classes[name] for name in gold], [classes[name] for name in predicted])


class _TreeEstimator(BaseEstimator):
    """Its parameters are the settings of :func:`fit`."""

    model_: TrainedModel

    def __init__(self, **settings: Any) -> None:
        self.set_params(**settings)

    # scikit-learn, like help(), takes an estimator's parameters from this signature.
    __init__.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in SPECS]
    )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings that were given."""
        return {name: value for name, value in sorted(vars(self).items()) if name in SPECS}

    def set_params(self, **settings: Any) -> Self:
        """Change settings. Their names are checked now, and their values by ``fit``."""
        check_names(settings)
        for name, value in settings.items():
            setattr(self, name, value)
        return self

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if value is not None}

    def _inputs(self, X: Any, y: Any) -> list[tuple[Any, ...]]:
        rows = _rows(X, (1, 2))
        check_consistent_length(rows, y)
        if not rows:
            raise InputError("X has no examples")
        return rows

    def _predict(self, X: Any) -> list[dict[str, Any]]:
        check_is_fitted(self)
        inputs = _rows(X, (inference(self.model_).facts.arity,))
        return self.model_.predict([row[0] if len(row) == 1 else row for row in inputs])


class TreeClassifier(ClassifierMixin, _TreeEstimator):
    """A classifier of trees or texts, or of pairs of them, that takes the settings of :func:`fit`.

    ``X`` has a tree, a DAG, a text or a list of words for each example. For pairs it has two
    columns: it is an array, a data frame, or a list whose rows all have two items. A setting that
    is None or left out has its default.

    >>> import dgl_treelstm as dt
    >>> from sklearn.model_selection import cross_val_score
    >>> trees, labels = zip(*dt.datasets.questions()[::3])
    >>> cross_val_score(dt.sklearn.TreeClassifier(epochs=1), trees, labels, cv=2).shape
    (2,)

    Attributes:
        classes_: The labels as they were given, in the order of ``predict_proba``'s columns.
        model_: The trained model.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new model. A share of the examples is held out to choose the epoch."""
        rows = self._inputs(X, y := column_or_1d(y, warn=True))
        check_classification_targets(y)
        classes, numbers = np.unique(y, return_inverse=True)
        names = [" ".join(str(label).split()) for label in classes]
        if "" in names or len(set(names)) < len(names):  # As with "a" and "a ".
            names = [f"class {number}" for number in range(len(names))]
        settings = self._settings()
        named = dict(zip(names, classes.tolist(), strict=True))
        if isinstance(weights := settings.get("class_weights"), Mapping):
            by_class = {label: name for name, label in named.items()}
            settings["class_weights"] = {by_class.get(key, key): weights[key] for key in weights}
        metrics = named_metrics(settings.get("metrics") or {})[1]
        settings["metrics"] = {key: partial(_on_classes, metrics[key], named) for key in metrics}
        examples = [(*row, names[number]) for row, number in zip(rows, numbers, strict=True)]
        self.model_ = fit("match" if len(rows[0]) == 2 else "classify", examples, **settings)
        self.classes_, self._names = classes, names
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each example's probabilities, with a column for each of ``classes_``."""
        rows = self._predict(X)
        chances = [[row["probabilities"][name] for name in self._names] for row in rows]
        return np.reshape(chances, (-1, len(self._names)))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each example's likeliest class."""
        best = self.predict_proba(X).argmax(1)
        labels: NDArray[Any] = self.classes_[best]
        return labels


class TreeRegressor(RegressorMixin, _TreeEstimator):
    """A regressor of trees or texts, or of pairs of them, that takes the settings of :func:`fit`.

    ``X`` is as for :class:`TreeClassifier`, and may also hold query plans. ``y`` has a score for
    each example, or a row of several.

    >>> import dgl_treelstm as dt
    >>> trees = [dt.Tree([-1], ["part"], features=[[size]]) for size in range(20)]
    >>> regressor = dt.sklearn.TreeRegressor(epochs=1).fit(trees, range(0, 60, 3))
    >>> regressor.score(trees, range(0, 60, 3)) > 0.99
    True

    Attributes:
        model_: The trained model. With ``interval``, its ``predict`` also gives the bounds.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Train a new model. A share of the examples is held out to choose the epoch."""
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_min_samples=0, input_name="y")
        rows = self._inputs(X, y)
        examples = [(*row, score) for row, score in zip(rows, y.tolist(), strict=True)]
        self.model_ = fit("regress", examples, **self._settings())
        self._shape = y.shape[1:]
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each example's score, or its row of scores."""
        return np.reshape([row["score"] for row in self._predict(X)], (-1, *self._shape))
