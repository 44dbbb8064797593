"""Features keep their digits until they are scaled, and a missing one stays missing."""

import json
import random

import networkx
import numpy as np
import pytest

import dgl_treelstm as dt

NOW = 1_700_000_000


def job(start, length):
    return {"tag": "job", "features": {"start": start, "end": start + length}}


def test_a_duration_is_learned_from_unix_times_as_from_times_near_zero(tmp_path):
    rng = random.Random(0)
    spans = [(rng.randrange(100), rng.randint(1, 60)) for _ in range(200)]
    scores = {}
    for origin in (0, NOW):
        rows = (job(origin + start, length) | {"target": length} for start, length in spans)
        (path := tmp_path / f"{origin}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        dt.fit("regress", path, epochs=2, hidden_width=4, out=tmp_path / str(origin))
        asked = [job(origin + 50, length) for length in (1, 20, 59)]
        scores[origin] = [row["score"] for row in dt.load(tmp_path / str(origin)).predict(asked)]
    assert scores[NOW] == pytest.approx([1, 20, 59], abs=1)
    assert scores[NOW] == pytest.approx(scores[0], abs=1e-3)


def test_trees_that_differ_in_a_last_digit_differ():
    first, second = (dt.Tree([-1], ["a"], features=[[NOW + n]]) for n in (0, 1))
    assert first != second
    assert second.features.tolist() == [[NOW + 1]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nwk", "(a:0,b)c:3;"),
        ("a.json", '{"features": [3], "children": [{"features": [0]}, {"tag": "b"}]}'),
    ],
)
def test_a_missing_number_without_a_name_is_nan(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    (tree,) = dt.read_trees(path)
    np.testing.assert_array_equal(tree.features, [[0], [np.nan], [3]])


def test_a_node_of_a_graph_without_features_has_nan():
    graph = networkx.DiGraph([("a", "b")])
    graph.nodes["a"]["features"] = [1, 2]
    np.testing.assert_array_equal(dt.from_networkx(graph).features, [[np.nan, np.nan], [1, 2]])


def test_a_name_for_each_number_is_refused_at_the_limit(tmp_path):
    nodes = [{"tag": "a", "target": n, "features": {f"f{n}": 1}} for n in range(8000)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, nodes)))
    for read in (lambda: list(dt.read_trees(path)), lambda: dt.fit("regress", path)):
        with pytest.raises(dt.InputError, match=r"a.jsonl:2002: .* 2,002 different names .* 2,000"):
            read()
    path.write_text(json.dumps({"tag": "top", "children": nodes}))
    with pytest.raises(dt.InputError, match=r"a.jsonl:1: .* 8,000 different names"):
        list(dt.read_trees(path))


def test_any_number_of_names_may_stand_together(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"tag": "a", "vector": [1] * 4096}))
    (tree,) = dt.read_trees(path, keys={"features": "vector"})
    assert tree.features.shape == (1, 4096)


def test_an_exported_model_tells_unix_times_apart(tmp_path):
    rng = random.Random(0)
    spans = [(NOW + rng.randrange(100), rng.randint(1, 60)) for _ in range(60)]
    model = dt.fit("regress", [(job(*span), span[1]) for span in spans], epochs=1, hidden_width=4)
    model.export(tmp_path / "model.onnx")
    asked = [job(NOW + 50, length) for length in (1, 20, 59)]
    found = [row["score"] for row in dt.load(tmp_path / "model.onnx").predict(asked)]
    assert found == pytest.approx([row["score"] for row in model.predict(asked)], abs=1e-3)
    assert found == pytest.approx([1, 20, 59], abs=3)
