import pickle

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.cache import shaped_corpus
from dgl_treelstm.data.corpus import corpus_in_memory
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.training.epochs.steps import epoch_batches
from dgl_treelstm.training.reading import read_training_data
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.settings import TrainingSettings
from dgl_treelstm.trees.dependencies import dependency_tree

from .helpers import T, parses


def test_every_column_survives():
    trees = [
        T("(A (B b) (C))").replace(targets=[1, 1.0, "1"]),
        dependency_tree(["a", "b"], ["N", "V"], [-1, 0], ["root", "obj"]),
        dt.Tree([-1], ["A"], ["half \udc80"], targets=[-(10**30)], bags=[["b", "a"]]),
    ]
    examples = [
        Example((tree.replace(features=np.eye(len(tree), 2)),), 0.5, "f", 3) for tree in trees
    ]
    corpus = corpus_in_memory(examples, "name")
    assert list(corpus) == examples
    assert list(map(type, corpus[0].inputs[0].targets)) == [int, float, str]


def test_files_are_mapped_and_cached_by_content_and_options(write):
    def prepared(content, **settings):
        request = Request.of("classify", {"kind": "sentences"} | settings)
        data = read_training_data(request, write("a.csv", "label,tree\n" + content))
        (side,) = data.reader.for_model(request.so_far().architecture, {}).preparations()
        return shaped_corpus(data.corpus, side, None)

    wide = "x,(S (A a) (B b) (C c))\n" * 500
    corpus = prepared(wide)
    assert isinstance(corpus._records.base.base, np.memmap)
    assert prepared(wide).folder == corpus.folder
    assert prepared(wide, binarization="right")[0] != corpus[0]
    assert prepared(wide.replace("a", "z"))[0].inputs[0].words == ["z", "b", "c"]

    copy = pickle.dumps(corpus.subset([3]))
    assert len(copy) < 1000
    assert list(pickle.loads(copy)) == [corpus[3]]
    expected = corpus[499]
    (corpus.folder / "index").write_bytes(b"")
    assert prepared(wide)[499] == expected


@pytest.mark.parametrize("limit", [1, 30])
def test_batches_can_be_capped_by_nodes(limit):
    corpus = corpus_in_memory([Example((tree,)) for tree in parses(50)], "name")
    batches = epoch_batches(corpus, TrainingSettings(batch_nodes=limit), 0)
    assert sorted(index for batch in batches for index in batch) == list(range(50))
    assert all(len(batch) == 1 or corpus.sizes[batch].sum() <= limit for batch in batches)


def test_a_curriculum_starts_on_the_smaller_half_and_ends_on_all():
    corpus = corpus_in_memory([Example((tree,)) for tree in parses(50)], "name")
    settings = TrainingSettings(epochs=5, curriculum=0.5, batch_size=8)
    seen = [
        [n for each in epoch_batches(corpus, settings, epoch) for n in each] for epoch in range(5)
    ]
    left_out = sorted(set(range(50)) - set(seen[0]))
    assert 0 < len(left_out) <= 25
    assert corpus.sizes[seen[0]].max() < corpus.sizes[left_out].min()
    assert sorted(seen[1]) == sorted(seen[0]) and seen[1] != seen[0]
    assert all(sorted(later) == list(range(50)) for later in seen[2:])
