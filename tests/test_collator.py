"""Collators and vocabularies, for people who write their own loop."""

import json
import pickle

import numpy as np
import pytest
import torch

import dgl_treelstm as dt

from .helpers import T, parses

PLAN = dt.Tree([2, 2, 3, -1], ["Scan", "Scan", "Join", "Sort"])
SENTENCE = T("(ROOT (S (NP (NNS cats)) (VP (VBP sleep))))")


@pytest.mark.parametrize(
    "tree",
    [
        PLAN,
        PLAN.replace(node_words=["a", "b", None, None]),
        PLAN.replace(features=np.ones((4, 2))),
        PLAN.replace(targets=[1, 2, 3, 4]),
        SENTENCE.replace(features=np.ones((6, 2))),
        SENTENCE.replace(targets=range(6)),
        SENTENCE.replace(node_words=None),
        T("(S (NP (NN a)))").replace(targets=[1, None, 2]),
    ],
)
def test_binarising_keeps_every_node_that_says_something(tree):
    collator = dt.Collator.from_trees([tree])
    for each in (collator, dt.Collator(collator.words, collator.tags)):
        (binary,) = each([tree]).trees
        assert set(binary.child_counts) == {0, 2} and binary.unbinarize() == tree


def test_a_vocabulary_keeps_its_numbers(tmp_path):
    items = ["b", "", "a\nb", "猫", '"', " a", "A", "a"]
    dt.Vocabulary(items).save(tmp_path / "words.json")
    loaded = dt.Vocabulary.load(tmp_path / "words.json")
    assert loaded.ids([*items, "new"]) == [*range(1, 9), 0]
    with pytest.raises(dt.InputError, match="a list of strings"):
        dt.Vocabulary([("a", "b")]).save(tmp_path / "words.json")


@pytest.mark.parametrize("binarize", [True, False])
def test_a_loaded_collator_makes_the_same_batches(binarize, tmp_path):
    trees = parses(most=4)
    collator = dt.Collator.from_trees(trees[:4], binarize=binarize)
    collator.save(tmp_path / "new/collator.json")
    before, after = collator(trees), dt.Collator.load(tmp_path / "new/collator.json")(trees)
    assert before.trees == after.trees
    torch.testing.assert_close(before.data, after.data)


def test_a_collators_vectors_are_found_again_or_missed_aloud(write, tmp_path, monkeypatch, caplog):
    source, path = write("vectors.txt", "cats 1 2\ndogs 3 4\n"), tmp_path / "collator.json"
    monkeypatch.chdir(tmp_path)
    dt.Collator.from_trees([SENTENCE], vectors="vectors.txt").save(path)
    monkeypatch.chdir(tmp_path.parent)

    def vectors_of_dogs(**options):
        data = dt.Collator.load(path, **options)([T("(NNS dogs)")]).data
        return data["new_vectors"].tolist() if "new_vectors" in data else None

    assert vectors_of_dogs() == [[3, 4]]
    moved = source.rename(tmp_path / "moved.txt")
    assert (vectors_of_dogs(vectors=moved), caplog.messages) == ([[3, 4]], [])
    with pytest.raises(dt.InputError, match="vectors are gone"):
        vectors_of_dogs()
    write("vectors.txt", "dogs 5 6\n")
    with pytest.raises(dt.InputError, match=r"but these are vectors\.txt@"):
        vectors_of_dogs()
    assert vectors_of_dogs(vectors=source) == [[5, 6]]
    assert "its answers may differ" in caplog.text
    with pytest.raises(dt.InputError, match="3 numbers a word, not 2"):
        vectors_of_dogs(vectors=write("wide.txt", "dogs 5 6 7\n"))
    dt.Collator.load(path, vectors=moved).save(path)
    assert vectors_of_dogs() == [[3, 4]]


#: A file of the first format, which every later release must read.
STORED = {"collator_format": 1, "binarize": True, "vectors": None, "words": ["a"], "tags": ["T"]}


def test_the_first_format_is_read(write):
    collator = dt.Collator.load(write("collator.json", json.dumps(STORED)))
    assert (collator.words.ids(["a", "T"]), collator.tags.ids(["a", "T"])) == ([1, 0], [0, 1])


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        (dt.Vocabulary, '["a", "b", "a"]', "'a' more than once"),
        (dt.Vocabulary, '{"a": 1}', "a list of strings"),
        (dt.Vocabulary, pickle.dumps(dt.Vocabulary("ab")), "not JSON"),
        (dt.Collator, '["a"]', "not a file that Collator.save wrote"),
        (dt.Collator, json.dumps(STORED | {"tags": [1]}), "a list of strings"),
        (dt.Collator, json.dumps(STORED | {"vectors": 3}), "no word vectors"),
        (dt.Collator, json.dumps(STORED | {"collator_format": 3}), "a later release"),
    ],
    ids=range(7),
)
def test_another_file_is_refused_by_name(kind, content, message, write):
    with pytest.raises(dt.InputError, match=f"some.json.*{message}"):
        kind.load(write("some.json", content))
