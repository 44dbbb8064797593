"""What a row of predict says beside the answer, and that threads get the same rows."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import dgl_treelstm as dt

from .helpers import TINY, T, json_lines, python
from .own_tasks import Ranked

SETTINGS = TINY | {"epochs": 1, "dev_share": 0, "engine": "planned", "device": "cpu"}
KNOWN = "(S (A a) (B b))"
ROWS = [(T(KNOWN), "x"), (T("(S (B b) (A c))"), "y")]


def fit(task="classify", rows=ROWS, **settings):
    return dt.fit(task, rows, **SETTINGS | {"cell": "child-sum"} | settings)


def unknown(model, inputs):
    return [row.get("unknown", 0) for row in model.predict(inputs)]


def exported(model, folder):
    pytest.importorskip("onnx")
    model.export(folder / "model.onnx")
    return dt.load(folder / "model.onnx")


@pytest.fixture(scope="module")
def model():
    return fit(inputs="words+tags")


@pytest.mark.parametrize("is_file", [False, True])
def test_the_kind_of_symbol_with_the_largest_unknown_share_counts(model, is_file, tmp_path):
    model = exported(model, tmp_path) if is_file else model
    trees = [KNOWN, "(S (A a) (B z))", "(S (A y) (B z))", "(S (A a) (Q b))", "(R (Q a) (B z))"]
    assert unknown(model, list(map(T, trees))) == [0, 1 / 2, 1, 1 / 3, 2 / 3]
    assert model.predict([T(KNOWN)])[0].keys() == {"label", "probabilities"}


@pytest.mark.parametrize("asks", [False, True])
def test_a_task_of_ones_own_reports_the_unknown_share_if_it_asks(asks, tmp_path):
    class Gaps(Ranked):
        reports_unknown = asks

        def outputs(self, *inputs):
            return {"gap": self.gaps(*inputs)}

    model, new = fit(Gaps, [(T(KNOWN),) * 3 + (1,)] * 2), (T("(S (A a) (B z))"),) * 3
    for each in (model, exported(model, tmp_path)):
        (row,) = each.predict([new])
        assert row.get("unknown") == (1 / 2 if asks else None) and "unknown_words" not in row


@pytest.mark.parametrize("is_file", [False, True])
def test_a_word_with_a_pretrained_vector_is_known(is_file, write, tmp_path):
    model = fit(vectors=str(write("vectors.txt", "a 1 0\nb 0 1\nnew 1 1\n")), inputs="words")
    model = exported(model, tmp_path) if is_file else model
    assert unknown(model, [T("(Q (Q c) (Q new) (Q nEw) (Q z))"), T(KNOWN)]) == [1 / 4, 0]


@pytest.mark.parametrize("is_file", [False, True])
def test_relations_and_bags_count_over_both_trees_of_a_pair(is_file, tmp_path):
    def tree(relation="of", bag=("p", "q")):
        return T(KNOWN).replace(relations=["of", relation, None], bags=[bag, (), ()])

    model = fit("match", [(tree(), tree(), x) for x in "xy"], inputs="relations+bags")
    model = exported(model, tmp_path) if is_file else model
    pairs = [(tree(), tree()), (tree("new"), tree()), (tree(), tree(bag=("r", "s")))]
    assert unknown(model, pairs) == [0, 1 / 4, 1 / 2]


def test_generated_and_sampled_trees_and_rows_with_nodes_have_the_share(model):
    new = [T("(S (A a) (B z))")]
    generator = dt.fit("reconstruct", [tree for tree, _ in ROWS], **SETTINGS)
    for method in (generator.predict, generator.sample, model.predict_nodes):
        assert method(new)[0]["unknown"] == 1 / 2


def test_only_many_unseen_tags_get_a_warning(said):
    model = fit(inputs="tags")
    model.predict([T("(S (Q a) (Q b))")])
    model.predict([T(KNOWN)] * 20 + [T("(S (Q a) (B b))")] * 12)
    assert not [line for line in said() if "never saw" in line]
    model.predict([T("(S (Q a) (R b))")] * 64)
    assert [line for line in said() if "never saw" in line] == [
        "tags that training never saw are all read alike: 'Q', 'R'"
    ]


def test_a_tables_ids_come_through_also_for_skipped_rows(model, write, cli, tmp_path):
    table = write("new.csv", f"ID,tree\n007,{KNOWN}\nb,(S (A a)\nc,{KNOWN},more\nd,\ne,{KNOWN}\n")
    model.save(tmp_path / "model")
    rows = json_lines(cli("predict", tmp_path / "model", table, "--skip-invalid").out)
    assert [row["id"] for row in rows] == ["007", "b", "c", "d", "e"]
    assert ["error" in row for row in rows] == [False, True, True, True, False]
    assert "id" not in model.predict([{"tree": KNOWN}])[0]


def test_a_row_that_the_parser_refuses_keeps_its_id():
    model = fit(rows=[("x = 1", "x"), ("f(2)", "y")], parser="python")
    rows = model.predict({"id": [0, 1], "text": ["x = (", "x = 2"]}, skip_invalid=True)
    assert [(row["id"], "error" in row) for row in rows] == [(0, True), (1, False)]


def test_ids_that_are_numbers_stay_numbers(model, write, tmp_path):
    parquet, arrow = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    rows = [{"tree": KNOWN, "id": number} for number in (0, 2**60 + 1)]
    parquet.write_table(table := arrow.Table.from_pylist(rows), tmp_path / "new.parquet")
    lines = write("new.jsonl", "\n".join(map(json.dumps, rows)))
    for data in (rows, table, lines, tmp_path / "new.parquet"):
        assert [row["id"] for row in model.predict(data)] == [0, 2**60 + 1]


def predict_in_threads(path, inputs):
    """Four threads make a model's first calls at once, and must get what one thread gets later."""
    model, start = dt.load(path), threading.Barrier(4)

    def predict(number):
        return [model.predict(inputs[number::4], batch_size=size) for size in (1, 3, 32)]

    def together(number):
        start.wait()
        return predict(number)

    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(together, range(4)))
    assert found == list(map(predict, range(4)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["trees", "text", "generation", "file"])
def test_threads_share_a_model_from_its_first_call_in_a_new_process(kind, tmp_path, monkeypatch):
    rows = dt.datasets.questions()[::9]
    inputs = [tree.to_brackets() for tree, _ in dt.datasets.questions()[1::9]][:24]
    if kind == "text":
        pytest.importorskip("en_core_web_lg")
        rows = [(" ".join(tree.words), label) for tree, label in rows]
        inputs = [" ".join(T(tree).words) for tree in inputs]
    if kind == "generation":
        model = dt.fit("reconstruct", [tree for tree, _ in rows], **SETTINGS)
    else:
        model = dt.fit("classify", rows, **SETTINGS)
    path = tmp_path / ("model.onnx" if kind == "file" else "model")
    exported(model, tmp_path) if kind == "file" else model.save(path)
    monkeypatch.setenv("DGL_TREELSTM_CACHE", str(tmp_path / "cache"))  # Nothing is compiled yet.
    done = python("-c", f"import {__name__} as t; t.predict_in_threads({str(path)!r}, {inputs!r})")
    assert done.returncode == 0, done.stderr
