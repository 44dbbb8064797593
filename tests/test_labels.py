"""Labels, lists of labels and scores, as Python and tables hold them."""

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm import InputError
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source


def labels_of(data, target):
    return [
        item.label for item in open_source(data, Needs(target=target), ReadingSettings()).read()
    ]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *((value, ("a", "b")) for value in (["a", "b", "a"], ("a", " b"), {"b", "a"})),
        *((cell, ("a", "b")) for cell in ("a;b", "a, b", "a|b", "['a', 'b']", "['a' 'b']")),
        (np.array(["a", "b"]), ("a", "b")),
        ('["war, civil", "b"]', ("war, civil", "b")),
        ("war, civil;b", ("war, civil", "b")),
        ("sea level", ("sea level",)),
        *((value, ()) for value in ([], "", "[]", set())),
        ([0, 2], ("0", "2")),
        ("[0 2]", ("0", "2")),
        ([0, 1], ("0", "1")),
        ([1], ("1",)),
        (3, ("3",)),
    ],
)
def test_several_labels(given, expected):
    assert labels_of([("some text", given)], "labels") == [expected]


@pytest.mark.parametrize(
    "rows",
    [[[0, 1, 1]], [np.array([0.0, 1.0])], [[True, False]], ["[0. 1. 0.]"], [[0, 1], [1, 0]]],
)
def test_a_multi_hot_vector_is_refused(rows):
    with pytest.raises(InputError, match="multi-hot"):
        labels_of([("some text", row) for row in rows], "labels")


@pytest.mark.parametrize("column", ["labels", "label"])
def test_a_table_of_several_labels(tmp_path, column):
    path = tmp_path / "a.csv"
    path.write_text(f'text,{column}\none,"a,b"\ntwo,\n')
    assert labels_of(path, "labels") == [("a", "b"), ()]


@pytest.mark.parametrize("given", [["a"], {"a", "b"}, np.array([0, 1, 1])])
def test_a_list_for_one_label_points_to_multi_label(given):
    with pytest.raises(InputError, match="multi_label"):
        labels_of([("some text", given)], "label")


def test_a_tensor_without_dimensions_is_its_value():
    import torch

    assert labels_of([("some text", torch.tensor(2))], "label") == ["2"]
    assert labels_of([("some text", torch.tensor(0.5))], "score") == [0.5]


class NAType:
    """Stands for ``pandas.NA``, which is known by its type's name."""


@pytest.mark.parametrize("target", ["label", "labels", "score"])
@pytest.mark.parametrize("missing", [None, np.float32("nan"), NAType()])
def test_a_missing_label_is_refused_by_row(target, missing):
    with pytest.raises(InputError, match=r"<examples>:2: .*(empty|missing)"):
        labels_of([("one", 1), ("two", missing)], target)


def test_labels_that_a_program_made_are_exact(write, caplog):
    labels = ["1", "1,000", "AM", "Am", "x"]
    rows = [(f"(S (A w{n}) (B b))", label) for n, label in enumerate(labels)]
    model = dt.fit("classify", rows, epochs=1, dev_share=0, hidden_width=4)
    metrics = model.evaluate(rows)
    assert metrics["labels"] == labels
    assert [sum(row) for row in metrics["confusion"]] == [1] * 5
    typed = model.evaluate(write("a.csv", "label,tree\nX,(S (A a) (B b))\n"))
    assert [sum(row) for row in typed["confusion"]] == [0, 0, 0, 0, 1]
    assert "read the label 'X' as the class 'x'" in caplog.text
