import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks

import dgl_treelstm as dt

from .helpers import TINY, examples
from .test_training import LEARN

TREES, WORDS = zip(*examples("classify", 90), strict=True)
Y = np.array([word == "yes" for word in WORDS])


@pytest.mark.slow
def test_cross_validation_and_search():
    assert cross_val_score(dt.sklearn.TreeClassifier(**LEARN), TREES, Y, cv=2).min() > 0.8
    grid = {"learning_rate": np.array([0, 0.03]), "cell": ["child-sum"]}
    search = GridSearchCV(dt.sklearn.TreeClassifier(**LEARN), grid, cv=2, scoring="neg_log_loss")
    assert search.fit(list(TREES), Y).best_params_["learning_rate"] == 0.03
    assert (pickle.loads(pickle.dumps(search)).predict(TREES) == Y).mean() > 0.9


@pytest.mark.parametrize("classes", [[2, 10], ["A", "a"], [False, True], [0.0, 1.0]], ids=str)
def test_classes_keep_the_callers_type(classes):
    seen = set()
    own = {"class_weights": {classes[0]: 1.5}, "metrics": {"m": lambda g, _: seen.update(g) or 0}}
    y = [classes[int(each)] for each in Y]
    estimator = dt.sklearn.TreeClassifier(**LEARN | own).fit(TREES, y)
    assert estimator.classes_.tolist() == classes == sorted(seen)
    assert estimator.predict(TREES).dtype == np.array(y).dtype
    assert (estimator.predict_proba(TREES).argmax(1) == Y).mean() > 0.9


def test_tuples_are_pairs():
    pairs = [(tree, tree) for tree in TREES]
    estimator = dt.sklearn.TreeClassifier(**TINY).fit(pairs, Y)
    assert (estimator.model_.task, estimator.predict_proba(pairs).shape) == ("match", (90, 2))


def test_a_clone_is_unfitted_and_settings_are_checked():
    with pytest.raises(NotFittedError):
        clone(dt.sklearn.TreeClassifier(**TINY).fit(TREES, Y)).predict(TREES)
    with pytest.raises(ValueError, match="did you mean 'epochs'"):
        dt.sklearn.TreeClassifier().set_params(epoch=1)


TEXTS = [["a cat sat", "a dog ran"], ["the sun rose", "rain"]] * 6
ON_TEXT = TINY | {"parser": "brackets", "engine": "planned"}


@pytest.mark.parametrize(
    ("rows", "task"),
    [
        (TEXTS, "match"),
        ([row[:1] for row in TEXTS], "classify"),
        ([row[0].split() for row in TEXTS], "classify"),
        ([[tree, tree] for tree in TREES[:12]], "match"),
    ],
    ids=["pairs", "one column", "words", "trees"],
)
def test_lists_and_an_array_of_them_are_alike(rows, task):
    array = np.empty((len(rows), len(rows[0])), dtype=object)
    for number, row in enumerate(rows):
        array[number] = row
    one, other = (dt.sklearn.TreeClassifier(**ON_TEXT).fit(X, Y[:12]) for X in (rows, array))
    assert one.model_.task == other.model_.task == task
    assert not [word for word in one.model_.vocabularies["words"] if " " in word]
    np.testing.assert_array_equal(one.predict_proba(array), other.predict_proba(rows))


def test_two_words_are_one_input_to_a_model_of_single_inputs():
    estimator = dt.sklearn.TreeClassifier(**ON_TEXT).fit([["a"], ["b", "c"]] * 6, Y[:12])
    alone, among_others = map(estimator.predict_proba, ([["b", "c"]], [["b", "c"], ["a"]]))
    np.testing.assert_allclose(alone, among_others[:1], atol=1e-6)
    with pytest.raises(dt.InputError, match=r"X\[0\] has 2 trees or texts, not 1"):
        estimator.predict(TEXTS)
    assert estimator.predict([]).shape == (0,)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no examples"),
        ([["a b", "c d", "e f"]] * 2, r"X\[0\] has 3"),
        ([("a b", "c d"), "e f"], r"X\[1\] has 1"),
    ],
)
def test_unusable_examples_are_named(rows, message):
    with pytest.raises(dt.InputError, match=message):
        dt.sklearn.TreeClassifier().fit(rows, Y[: len(rows)])


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
    ],
)
def test_scikit_learns_checks_of_parameters(check):
    if not hasattr(estimator_checks, check):
        pytest.skip("this scikit-learn does not have the check yet")
    getattr(estimator_checks, check)("TreeClassifier", dt.sklearn.TreeClassifier(**TINY))


def test_none_stands_for_the_default_and_a_notebook_shows_the_settings():
    estimator = dt.sklearn.TreeClassifier(**TINY, dropout=None).fit(TREES, Y)
    assert estimator.model_.settings["dropout"] > 0
    assert "hidden_width" in estimator._repr_html_()
