"""A list of trees skips the readers, and must give what they give."""

from pathlib import Path

import pytest

import dgl_treelstm as dt
from dgl_treelstm.api.trained import inference

from .releases.runs import BARE, TAGGED, A, B

SAVED = Path(__file__).parent / "saved_models" / "v2"


@pytest.mark.parametrize("name", ["classify", "regress", "tag", "reconstruct", "translate"])
def test_a_list_of_trees_is_read_as_any_other_data(name):
    run, trees = inference(dt.load(SAVED / name), 3), [A, B, BARE, *TAGGED]
    found, expected = (list(run.chunks(data, run.needs(False))) for data in (trees, iter(trees)))
    assert [len(chunk) for chunk in found] == [3, 1]
    assert found == expected


def test_single_trees_are_still_refused_by_a_model_of_pairs():
    with pytest.raises(dt.InputError, match="needs two inputs"):
        dt.load(SAVED / "match").predict([A])
