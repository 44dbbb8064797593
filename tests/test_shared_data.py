"""Real files load with their published counts."""

from collections import Counter

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.data.vectors.vector_files import read_vectors

from .helpers import DATA, needs_data

pytestmark = [needs_data, pytest.mark.slow]


def load(data, *needs, **settings):
    return [
        item
        for item in open_source(data, Needs(*needs), ReadingSettings(**settings)).read()
        if isinstance(item, Example)
    ]


@pytest.mark.parametrize(
    ("name", "trees", "words", "nodes"),
    [
        ("sst/train.txt", 8544, None, 318_582),
        ("sst_tagged", 1101 + 2210, None, None),
        ("trec_tagged", 5452 + 500, None, None),
        ("craft", 2780, None, None),
        ("gum/const", 13_263, 233_926, None),
        ("ud_ewt", 2001, 25_147, None),
        ("snli/snli_1.0_train.first1024.jsonl.gz", 2048, None, None),
    ],
)
def test_trees(name, trees, words, nodes):
    found = list(dt.read_trees(DATA / name))
    assert len(found) == trees
    assert words in (None, sum(len(tree.words) for tree in found))
    assert nodes in (None, sum(map(len, found)))
    assert not {"-NONE-", "NP-SBJ", "3"} & {tag for tree in found for tag in tree.tags}
    assert all(tree.binarize().words == tree.words for tree in found[:2001])


@pytest.mark.parametrize(
    ("dataset", "needs", "counts"),
    [
        ("sst", (), {"dev": 872, "test": 1821}),
        ("trec", (), {"train": 5452, "test": 500}),
        ("mr", (), {"all": 10_662}),
        ("subj", (), {"all": 10_000}),
        ("sick", ("pair", "score"), {"train": 4500, "dev": 500, "test": 4927}),
        ("snli", ("pair", "label"), {"dev": 9842, "test": 9824}),
        ("un", (), {"dev": 4000, "test": 4000}),
    ],
)
def test_datasets(dataset, needs, counts):
    splits = getattr(dt.datasets, dataset)(DATA)
    assert {split: len(load(splits[split], *needs)) for split in counts} == counts


def test_sicks_crlf_test_file_has_three_labels():
    labels = Counter(
        example.label for example in load(dt.datasets.sick(DATA)["test"], "pair", "label")
    )
    assert labels == {"NEUTRAL": 2793, "ENTAILMENT": 1414, "CONTRADICTION": 720}


def test_snlis_unlabelled_brackets():
    path = dt.datasets.snli(DATA)["test"]
    assert sum(1 for _ in dt.read_trees(path, tree_column="sentence2_binary_parse")) == 10_000


def test_no_english_sentence_is_in_two_splits_of_tatoeba():
    splits = [
        [example.inputs[0] for example in load(source)]
        for source in dt.datasets.tatoeba(DATA).values()
    ]
    assert [len(split) for split in splits] == [27_155, 1000, 1000]
    assert sum(len(set(split)) for split in splits) == len(set().union(*splits))
    # One more than `wc -l` counts: the last line has no line end.
    assert len(load(DATA / "tatoeba" / "cmn.txt", "translation")) == 20_403


@pytest.mark.parametrize(("name", "count"), [("top256.txt", 256), ("sick.txt.gz", 2403)])
def test_glove(name, count):
    assert [
        len(vector) for _, vector in read_vectors(DATA / "glove" / f"glove.840B.300d.{name}")
    ] == [1200] * count
