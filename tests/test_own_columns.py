"""Reading the columns that a user's task names."""

import json

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.trees.writing import to_object

from .helpers import T

A, B = T("(S (A a) (B b))"), T("(Add (X) (Y))")
WANTED = [((A, B, "it rains"), [0.5, "007"]), ((B, A, "it pours"), [2, [1, True]])]
CSV = (
    "id,Anchor,near,far_away,weight,note\n"
    "1,(S (A a) (B b)),(Add (X) (Y)),it rains,0.5,007\n"
    '2,(Add (X) (Y)),(S (A a) (B b)),it pours, 2 ,"[1, true]"\n'
)
NAMES = ("anchor", "near", "far_away", "weight", "note")
DICTS = [dict(zip(NAMES, (*inputs, *targets), strict=True)) for inputs, targets in WANTED]


def read(data, inputs=NAMES[:3], targets=NAMES[3:], kind="value", labelled=True, **settings):
    needs = Needs(
        {1: "one", 2: "pair"}.get(len(inputs), "several"),
        "values" * labelled,
        input_names=inputs,
        target_names=tuple((name, kind) for name in targets),
    )
    examples = open_source(data, needs, ReadingSettings(**settings)).read()
    return [(each.inputs, each.label and json.loads(each.label)) for each in examples]


def test_a_column_of_trees_is_read_as_trees_in_every_cell(write):
    path = write("a.tsv", "a\tb\n((a,b),c);\t(+ 1 2)\n(a,b);\t(* (+ 1 2) 3)\n(c,d);\tx\n")
    found = read(path, ("a", "b"), (), labelled=False)
    assert found == read(path, ("a", "b"), (), labelled=False, tree_column="a,b")
    assert all(isinstance(tree, dt.Tree) for inputs, _ in found for tree in inputs)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("a.txt", CSV),
        ("a.csv", "\ufeffA title\n" + CSV.replace("\n", "\r\n")),
        ("a.jsonl", "".join(json.dumps(row, default=dt.Tree.to_brackets) + "\n" for row in DICTS)),
        ("a.json", json.dumps(DICTS, default=to_object)),
    ],
)
def test_a_file_gives_the_named_columns(name, content, write):
    assert read(write(name, content)) == WANTED
    assert read(write(name, content), labelled=False) == [(each, None) for each, _ in WANTED]


def test_python_values_keep_their_types():
    rows = [(*inputs, *targets) for inputs, targets in WANTED]
    assert (
        read(rows) == read(DICTS) == read({k: [row[k] for row in DICTS] for k in NAMES}) == WANTED
    )
    assert read([(A, "1", np.arange(2))], ("x",), ("y", "z")) == [((A,), ["1", [0, 1]])]


def test_to_predict_a_tuple_may_have_its_targets_or_not():
    rows = [A, (A,), (A, 1), ["a", "b"]]
    found = read(rows, ("x",), ("y",), labelled=False)
    assert [inputs for inputs, _ in found] == [(A,), (A,), (A,), (["a", "b"],)]


def test_flags_name_other_columns_in_the_tasks_order(write):
    path = write("a.tsv", "3\t(A a)\t(B b)\t(C c)\n4\t(A d)\t(B e)\t(C f)\n")
    found = read(path, targets=("weight",), tree_column="4,2,3", label_column="1")
    assert found[0] == ((T("(C c)"), T("(A a)"), T("(B b)")), [3])


def test_one_input_also_comes_from_the_usual_column_a_treebank_or_a_folder(write):
    one = {"inputs": ("program",), "targets": ("grade",)}
    assert read(write("a.csv", "tree,grade\n(A a),1\n"), **one) == [((T("(A a)"),), [1])]
    assert read(write("a.txt", "(3 (2 a) (4 b))\n"), **one)[0][1] == [3]
    assert read(write("all/good/a.ptb", "(S (A a) (B b))\n").parents[1], **one) == [
        ((A,), ["good"])
    ]


@pytest.mark.parametrize(("kind", "value"), [("label", "0,5"), ("score", 0.5)])
def test_a_target_of_a_given_kind(kind, value, write):
    path = write("a.csv", "x;y\n(A a);0,5\n")
    assert read(path, ("x",), ("y",), kind)[0][1] == [value]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV.replace("near", "close"), "a.csv:1: no column 'near'; the columns are id, anchor"),
        (CSV.replace("note", "remark"), "a.csv:1: no column 'note'"),
        (CSV.replace("0.5", ""), "a.csv:2: weight: the value is empty"),
        (CSV.replace("0.5", "NaN"), "a.csv:2: weight: expected text, a finite number"),
        (CSV.replace("(B b)),it", "(B b),it"), "a.csv:3: "),
        ("(S (A a) (B b))\n", "needs 3 inputs"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(content, message, write):
    with pytest.raises(dt.InputError, match=message):
        read(write("a.csv" if "," in content else "a.ptb", content))


def test_to_embed_an_example_has_all_the_inputs_or_one(write):
    def sizes(data):
        needs = Needs("either", input_names=NAMES[:3], target_names=(("weight", "value"),))
        return [len(each.inputs) for each in open_source(data, needs, ReadingSettings()).read()]

    assert sizes(write("a.csv", CSV)) == sizes([(A, B, A), (A, B, A, 1)]) == [3, 3]
    assert sizes(write("b.csv", "text\nit rains\nit pours\n")) == sizes([A, "it rains"]) == [1, 1]
