"""A list of trees and an open pipe take their own ways, and must give what a file gives."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import dgl_treelstm as dt
from dgl_treelstm.training.batches import cut
from dgl_treelstm.training.inference.calls import inference

from .helpers import TINY, examples, json_lines, process_options
from .releases.runs import BARE, TAGGED, A, B

SAVED = Path(__file__).parent / "saved_models" / "v2"


@pytest.mark.parametrize("name", ["classify", "regress", "tag", "reconstruct", "translate"])
def test_a_list_of_trees_is_read_as_any_other_data(name):
    run, trees = inference(dt.load(SAVED / name), 3), [A, B, BARE, *TAGGED]
    found, expected = (
        list(run.prepared_batches(data, run.needs(False))) for data in (trees, iter(trees))
    )
    assert [len(chunk) for chunk in found] == [3, 1]
    assert found == expected


def test_single_trees_are_still_refused_by_a_model_of_pairs():
    with pytest.raises(dt.InputError, match="needs two inputs"):
        dt.load(SAVED / "match").predict([A])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["folder", "onnx", "index"])
def test_each_line_of_an_open_pipe_is_answered_as_in_a_file(kind, cli, write, tmp_path):
    rows, run = examples("classify", 6), tmp_path / "run"
    model = dt.fit("classify", rows, out=run, engine="planned", **TINY)
    command = ["predict", run, "--engine=planned", "--skip-invalid"]
    if kind == "onnx":
        pytest.importorskip("onnxruntime")
        model.export(tmp_path / "x.onnx")
        command[1:3] = [tmp_path / "x.onnx"]
    elif kind == "index":
        dt.Index.build(model, [tree for tree, _ in rows], tmp_path / "i")
        command = ["search", tmp_path / "i", "--engine=planned", "--top=1"]
    trees = ["(S (A größe) (B no))", "(S (A", *(tree.to_brackets() for tree, _ in rows)]
    lines = [json.dumps({"tree": tree}, ensure_ascii=False) + "\n" for tree in trees]
    expected = json_lines(cli(*command, write("asked", "".join(lines))).out)

    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE) | process_options()
    child = subprocess.Popen([sys.executable, "-m", "dgl_treelstm", *command, "-"], **pipes)
    with child, ThreadPoolExecutor() as pool:
        try:
            for line, row in zip(lines, expected, strict=True):
                print(line, end="", file=child.stdin, flush=True)
                answer = json.loads(pool.submit(child.stdout.readline).result(60))
                assert answer.keys() == row.keys()
                for key in answer.keys() & {"label", "probabilities", "line"}:
                    assert answer[key] == pytest.approx(row[key], abs=1e-5)
                if "matches" in row:
                    assert answer["matches"][0] == pytest.approx(row["matches"][0], abs=1e-5)
        finally:
            child.stdin.close()
    assert child.returncode == 0


@pytest.mark.parametrize("line", ["(+ 1 2)", "(f x)"])
def test_a_model_of_trees_needs_no_second_line_to_know_a_flat_tree(line, write):
    table = write("a.tsv", "tree\tlabel\n" + "(+ 1 2)\ta\n(* (f x) 3)\tb\n" * 3)
    model = dt.fit("classify", table, engine="planned", hidden_width=4, epochs=1)
    alone, among = write("alone", f"{line}\n"), write("among", f"{line}\n(* (f x) 3)\n")
    assert model.embed(alone)[0] == pytest.approx(model.embed(among)[0], abs=1e-6)


@pytest.mark.parametrize(
    ("most_items", "most_nodes", "expected"),
    [
        (2, 0, [[3, 3], [9, 1], [1]]),
        (9, 6, [[3, 3], [9], [1, 1]]),
        (1, 6, [[3], [3], [9], [1], [1]]),
    ],
)
def test_batches_keep_to_both_limits(most_items, most_nodes, expected):
    assert list(cut([3, 3, 9, 1, 1], int, most_items, most_nodes)) == expected


def test_a_full_batch_does_not_wait_for_the_next_item():
    sizes = iter([1, 2, 3])
    assert next(cut(sizes, int, 2, 0)) == [1, 2]
    assert list(sizes) == [3]


def test_the_options_of_one_call_reach_no_other():
    model, inputs = dt.load(SAVED / "classify"), [A, "(S (A"]
    assert "error" in model.predict(inputs, skip_invalid=True)[1]
    with pytest.raises(dt.InputError, match="skip-invalid"):
        model.predict(inputs)


def test_threads_share_a_model_of_features():
    def chain(kg):
        return dt.Tree([1, -1], ["A", "B"], ["a", None], features=[[kg], [2 * kg]])

    trees = [chain(kg) for kg in range(1, 41)]
    rows = [(tree, 3.0 * kg) for kg, tree in enumerate(trees, 1)]
    model = dt.fit("regress", rows, cell="child-sum", hidden_width=4, epochs=1, engine="planned")
    assert model.network.trend is not None
    with ThreadPoolExecutor(4) as pool:
        found = [row["score"] for (row,) in pool.map(lambda x: model.predict([x]), trees * 5)]
    assert found == pytest.approx([row["score"] for row in model.predict(trees)] * 5, rel=1e-4)
