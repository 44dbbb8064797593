"""Features and bags as inputs, and the default model for trees that are no sentences."""

import math

import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.models.features import ScaledFeatures, survey_features
from dgl_treelstm.training.inference.calls import inference

from .helpers import T

QUICK = {"hidden_width": 8, "head_width": 8, "epochs": 1, "engine": "planned"}


def part(tag="A", word="w", bag=("p",), **features):
    return dt.Tree(
        [1, -1],
        [tag, "R"],
        [word, None],
        features=[list(features.values())] * 2 if features else None,
        feature_names=list(features) or None,
        bags=[bag, ()],
    )


@pytest.fixture(scope="module")
def model():
    rows = [
        (part("AB"[n % 2], "wv"[n % 3 > 0], ["pq"[n % 5 > 0]], kg=n, cm=n % 4 or math.nan), n % 2)
        for n in range(20)
    ]
    return dt.fit("classify", rows, **QUICK)


def vector(model, tree):
    return model.embed([tree])[0].tolist()


def test_scaling_matches_its_equations():
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(5, 2, 600), rng.lognormal(3, 3, 600), np.ones(600)].astype("float32")
    values[::3, 0] = np.nan
    scales = survey_features(np.split(values, 300), ["a", "b", "c"])
    logs = np.log1p(values[:, 1] / np.quantile(values[:, 1], 0.01))
    wanted = np.c_[
        np.nan_to_num((values[:, 0] - np.nanmean(values[:, 0])) / np.nanstd(values[:, 0])),
        (logs - logs.mean()) / logs.std(),
        np.zeros(600),
        ~np.isnan(values[:, 0]),
    ]
    np.testing.assert_allclose(ScaledFeatures(scales)(torch.tensor(values)), wanted, atol=1e-4)


@pytest.mark.parametrize(
    "change", [{"tag": "B"}, {"word": "v"}, {"bag": ["q"]}, {"kg": 9}, {"cm": math.nan}], ids=str
)
def test_by_default_all_that_the_trees_have_is_read(model, change):
    usual = {"kg": 1, "cm": 2}
    assert vector(model, part(**usual | change)) != vector(model, part(**usual))


def test_features_are_matched_by_name(model, said):
    assert vector(model, part(cm=2, kg=1)) == vector(model, part(kg=1, cm=2))
    assert vector(model, part(kg=1)) == vector(model, part(kg=1, cm=math.nan))
    assert vector(model, part(kg=1, bag=["p", "new"])) == vector(model, part(kg=1))
    assert not said()


@pytest.mark.parametrize(
    ("tree", "warning"),
    [
        (part(kg=1, volts=2), "features that training never saw are not read: 'volts'"),
        (part(cm=1), "features that were never missing in training are taken at their mean: 'kg'"),
    ],
)
def test_what_training_never_saw_is_said_once(model, said, tree, warning):
    model.predict([tree])
    model.predict([tree])
    assert said() == [warning]


@pytest.mark.parametrize(
    ("tree", "found"),
    [(part(), "none"), (part(g=1), "'g'"), (T("(A a)").replace(features=[[1, 2]]), "2 without")],
)
def test_a_tree_without_any_of_the_features_is_refused(model, tree, found):
    with pytest.raises(dt.InputError, match=f"<examples>:2: .*'kg', 'cm', but .* has {found}"):
        model.predict([part(kg=1), tree])


def test_the_unit_of_a_feature_does_not_matter():
    def vectors(unit):
        trees = [part(kg=unit * 3**n, cm=unit * n) for n in range(10)]
        return dt.fit("classify", list(zip(trees, "ab" * 5, strict=True)), **QUICK).embed(trees)

    np.testing.assert_allclose(vectors(1e-9), vectors(1e9), atol=1e-3)


def test_a_model_that_starts_from_another_keeps_its_scaling(model, tmp_path):
    model.save(tmp_path)
    rows = [(part(cm=n, kg=1000 * n), n % 2) for n in range(6)]
    later = dt.fit(
        "classify", rows, init_from=tmp_path, learning_rate=0, epochs=1, engine="planned"
    )
    assert vector(later, part(kg=1, cm=2)) == pytest.approx(vector(model, part(kg=1, cm=2)))


@pytest.mark.parametrize(
    ("tree", "settings", "cell"),
    [
        (T("(S (NP (NN cats)) (VP sleep))"), {}, ""),
        (dt.Tree([1, -1], ["NN", "VB"], ["cats", "sleep"], relations=["nsubj", "root"]), {}, ""),
        (T("(A (B) (C))"), {}, "binary"),
        (T("(math (msqrt (mi x)))"), {}, "binary"),
        ("x = y + 1", {"parser": "python"}, "child-sum"),
        (part(), {"hyper_input": "none"}, ""),
    ],
    ids=["sentence", "dependencies", "wordless", "markup", "program", "asked for"],
)
def test_only_sentences_are_binarised_by_default(tree, settings, cell):
    model = dt.fit("classify", [(tree, "a"), (tree, "b")], **QUICK | settings)
    assert model.settings["cell"] == cell
    assert ("tags" in inference(model).facts.inputs) == bool(cell)


def test_what_a_model_does_not_read_is_said(said):
    dt.fit("classify", [(part(kg=1), "a"), (part(kg=2), "b")], model="tag-hyper", **QUICK)
    assert any("does not read the trees' features" in line for line in said())


def test_a_total_below_a_table_of_nodes_is_no_tree(write):
    path = write("a.csv", "id,parent,kg\na,,1\nb,a,2\nTotal,,3\n")
    with pytest.raises(dt.InputError, match=r"a\.csv:4: the row 'Total'"):
        list(dt.read_trees(path, keys={"features": "kg"}))
