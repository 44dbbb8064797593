"""Tagging, several labels, class weights, starting from a model, and unread settings."""

import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.formats.objects import from_object
from dgl_treelstm.data.reading.keys import Keys
from dgl_treelstm.trees.dependencies import dependency_tree

from .helpers import TINY, T, examples, parses
from .test_training import LEARN

GIVEN = [
    T("(S (NP (NP (N a))) (V b) (N c) (VP (V d)))"),
    dependency_tree(list("abcd"), list("NVNN"), [1, -1, 1, 1], ["subj", "root", "obj", "obl"]),
]


@pytest.mark.parametrize("own", [{}, {"cell": "binary"}], ids=str)
@pytest.mark.parametrize("tree", GIVEN, ids=["phrases", "dependencies"])
def test_each_node_as_given_gets_its_label_back(tree, own):
    labels = [f"n{node}" for node in range(len(tree))]
    settings = LEARN | own | {"hidden_width": 16, "epochs": 25}
    model = dt.fit("tag", [tree.replace(targets=labels)] * 16, **settings)
    (row,) = model.predict([tree])
    assert row["labels"] == labels
    assert from_object(row["tree"], Keys()) == tree.replace(targets=labels)


def test_nodes_without_a_target_do_not_count():
    trees = [T(f"(S (A {word}) (B x))").replace(targets=[word, None, None]) for word in "ab" * 8]
    scores = dt.fit("tag", trees, **LEARN).evaluate(trees)
    assert (scores["examples"], scores["nodes"], scores["accuracy"]) == (16, 16, 1)
    with pytest.raises(dt.InputError, match="no node has a target"):
        dt.fit("tag", parses())


@pytest.mark.parametrize("tree", GIVEN, ids=["phrases", "dependencies"])
def test_a_classifiers_node_labels_belong_to_the_tree_as_given(tree):
    model = dt.fit("classify", examples("classify"), cell="binary", **TINY)
    (row,) = model.predict_nodes([tree])
    assert [node["word"] for node in row["nodes"]] == list(tree.node_words)
    assert row["nodes"][-1]["probabilities"] == pytest.approx(row["probabilities"])


def test_a_node_label_that_only_held_out_trees_have():
    tree = T("(S (A a) (B b))")
    rows = [tree.replace(targets=[f"only {n}", None, "xy"[n % 2]]) for n in range(20)]
    assert len(dt.fit("classify", rows, node_loss=1.0, **TINY).labels) == 22


def test_several_labels_an_example():
    sets = [[], ["a"], ["b"], ["a", "b"]]
    rows = [(T(f"(S (A a{'a' in each}) (B b{'b' in each}))"), each) for each in sets]
    model = dt.fit("classify", rows * 16, rows, multi_label=True, **LEARN)
    found = model.predict([tree for tree, _ in rows])
    assert [row["labels"] for row in found] == sets
    assert sum(found[3]["probabilities"].values()) > 1.5
    scores = model.evaluate([(rows[3][0], ["a"]), rows[1]])
    assert (scores["micro_f1"], scores["accuracy"]) == pytest.approx((0.8, 0.5))


@pytest.mark.parametrize(("weights", "chance"), [("", 0.25), ("balanced", 0.5), ({"y": 9}, 0.75)])
def test_class_weights_move_the_best_guess(weights, chance):
    rows = [(T("(A a)"), label) for label in "xxxy"]
    settings = LEARN | {"epochs": 80, "label_smoothing": 0.0, "weight_decay": 0.0}
    last = {"metrics": {"none": lambda *_: 0}, "select": "none"}
    model = dt.fit("classify", rows, rows, class_weights=weights, **settings | last)
    assert model.predict([T("(A a)")])[0]["probabilities"]["y"] == pytest.approx(chance, abs=0.02)


def test_many_classes_need_no_matrix(tmp_path):
    rows = [(T(f"(A w{n % 7})"), f"class {n}") for n in range(1200)]
    dt.fit("classify", rows, rows[:9], out=tmp_path, batch_size=600, **TINY)
    assert len(dt.load(tmp_path).labels) == 1200
    assert (tmp_path / "metrics.json").stat().st_size < 50_000


def test_a_model_starts_from_an_earlier_one_with_new_words_and_labels(tmp_path):
    rows = examples("classify")
    earlier = dt.fit("classify", rows, cell="gru", out=tmp_path, **LEARN)
    more = [(T("(S (A fresh) (B yes))"), label) for label in ("maybe", "yes")]
    later = dt.fit("classify", more, more, init_from=tmp_path, epochs=1, learning_rate=0.0)
    trees = [tree for tree, _ in rows]
    np.testing.assert_allclose(later.embed(trees), earlier.embed(trees), atol=1e-6)
    assert "fresh" in later.vocabularies["words"]
    assert later.labels == ["maybe", "yes"]
    assert torch.equal(later.network.head[-1].weight[1], earlier.network.head[-1].weight[1])
    pairs = dt.fit("match", examples("match"), init_from=tmp_path, epochs=1, learning_rate=0.0)
    np.testing.assert_allclose(pairs.embed(trees), earlier.embed(trees), atol=1e-6)
    with pytest.raises(dt.InputError, match="do not fit"):
        dt.fit("classify", more, more, init_from=tmp_path, hidden_width=9)
    with pytest.raises(dt.InputError, match="cannot start one for reconstruct"):
        dt.fit("reconstruct", trees, init_from=tmp_path)


def test_a_decoder_keeps_its_rows_when_its_labels_grow(tmp_path):
    source = T("(A a)")
    old, new = [(source, T("(S (X a) (X b))"))] * 2, [(source, T("(Q (X c) (X b))"))] * 2
    earlier = dt.fit("translate", old, old, out=tmp_path, **TINY).network.decoder
    later = dt.fit("translate", new, new, init_from=tmp_path, epochs=1, learning_rate=0.0)
    rows = [
        decoder.embedding[len(decoder.labels.tags) + decoder.labels.words.ids(["b"])[0]]
        for decoder in (earlier, later.network.decoder)
    ]
    assert torch.equal(*rows)


@pytest.mark.parametrize(
    ("task", "own", "name"),
    [
        ("classify", {"model": "linear", "hidden_width": 3}, "hidden_width"),
        ("classify", {"model": "lstm", "tag_width": 3}, "tag_width"),
        ("reconstruct", {"relabel": 0.5}, "relabel"),
    ],
)
def test_a_width_that_a_model_lacks_gets_a_warning(task, own, name, caplog):
    model = dt.fit(task, examples(task, 8), epochs=1, **own)
    assert [message.split()[0] for message in caplog.messages if "apply" in message] == [name]
    caplog.clear()
    dt.fit(task, examples(task, 8), epochs=1, model=model.settings["model"])
    assert "apply" not in caplog.text


def test_a_model_too_large_for_the_machine_is_refused():
    with pytest.raises(dt.InputError, match="too large"):
        dt.fit("classify", examples("classify"), hidden_width=10_000_000)


def test_with_one_example_a_class_the_epoch_is_chosen_on_those(caplog):
    model = dt.fit("classify", examples("classify", 2), **TINY)
    assert (model.metrics["train_examples"], model.metrics["dev"]["examples"]) == (2, 2)
    assert "scores are those of the training examples" in caplog.text


@pytest.mark.parametrize(
    ("tags", "own", "warned"),
    [
        ("PPER VVFIN", {}, True),
        ("PRP VBZ", {}, False),
        ("PPER VVFIN", {"cell": "child-sum"}, False),
    ],
)
def test_projecting_unknown_tags_to_phrases_is_reported(tags, own, warned, caplog):
    tree = dependency_tree(["es", "regnet"], tags.split(), [1, -1], ["nsubj", "root"])
    dt.fit("classify", [(tree, n % 2) for n in range(50)], **TINY | own)
    assert ("the phrase rules do not know" in caplog.text) == warned
