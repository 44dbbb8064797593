"""Pictures, traces and explanations of DAGs show each node once."""

import itertools
import json
import random
import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
import torch

import dgl_treelstm as dt

from . import browsers
from .browsers import can_be_seen
from .dags import random_dag
from .own_cells import MeanCell

browser, show = browsers.browser, browsers.show

DIAMOND = dt.Dag(
    [(3, 1), (3, 2), (1, 0), (2, 0)],
    ["add", "conv", "<b>", "input"],
    edge_relations=[None, "<i>", None, None],
)
QUICK = {"hidden_width": 12, "learning_rate": 0.02, "batch_size": 8, "engine": "planned"}


def boxes_and_paths(svg):
    """Each node's box as (left, top, right, bottom), and each edge's corners."""
    boxes, paths = [], []
    for element in ElementTree.fromstring(svg).iter():
        if element.get("data-node"):
            x, y, width, height = (float(element[0].get(k)) for k in ("x", "y", "width", "height"))
            boxes.append((x, y, x + width, y + height))
        elif element.get("data-edge"):
            corners = re.findall(r"[ML](\S+) (\d+)", element.get("d"))
            paths.append(np.array(corners, float))
    return boxes, paths


def ladder(size):
    return dt.Dag([(a, b) for a in range(size) for b in (a + 1, a + 2) if b < size])


@pytest.mark.parametrize("seed", range(20))
def test_boxes_do_not_overlap_and_edges_join_their_own_and_cross_no_other(seed):
    dag = random_dag(seed)
    boxes, paths = boxes_and_paths(dt.draw(dag))
    assert (len(boxes), len(paths)) == (len(dag), len(dag.edges))
    for a, b in itertools.combinations(boxes, 2):
        assert a[1] != b[1] or a[2] < b[0] or b[2] < a[0]
    for (source, destination), path in zip(dag.edges, paths, strict=True):
        assert boxes[source][0] < path[0, 0] < boxes[source][2]
        assert boxes[destination][0] < path[-1, 0] < boxes[destination][2]
        assert (path[0, 1], path[-1, 1]) == (boxes[source][1], boxes[destination][3] + 5)
        x, y = np.linspace(path[:-1], path[1:], 9).reshape(-1, 2).T
        assert not any(((a < x) & (x < c) & (b < y) & (y < d)).any() for a, b, c, d in boxes)
    assert len({path.tobytes() for path in paths}) == len(paths)


def test_text_and_svg_name_each_node_once_with_the_kinds_of_edges():
    assert str(DIAMOND) == "3: input\n1: conv ← 3\n2: <b> ← 3 (<i>)\n0: add ← 1, 2"
    texts = ElementTree.fromstring(DIAMOND._repr_svg_()).itertext()
    assert sorted(texts) == ["<b>", "<i>", "add", "conv", "input"]


def test_the_graphs_of_other_libraries_are_drawn_also_by_the_command(cli, write, tmp_path):
    graph = nx.DiGraph([("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")])
    svg = dt.draw(graph)
    assert sorted(ElementTree.fromstring(svg).itertext()) == list("abcd")
    cli("draw", write("a.json", json.dumps(nx.node_link_data(graph))), "--out", tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text("utf-8") == svg
    with pytest.raises(dt.InputError, match="trees or DAGs, not a str"):
        dt.draw(["(S a)"])


def test_a_huge_dag_is_shown_in_part_and_says_so():
    dag = ladder(40_000)
    svg = dt.draw(dag)
    assert "60 of 40,000 nodes" in svg
    drawn = set(map(int, re.findall(r'data-node="(\d+)"', svg)))
    assert len(drawn) == 60
    assert 39_999 in drawn <= set(range(39_939, 40_000))
    assert str(dag).splitlines()[299:] == ["299 ← 297, 298", "… and 39,700 more nodes"]


def traced(dag, direction="up"):
    cell, batch = MeanCell(input_width=2, hidden_width=3), dt.batch([dag, dag])
    fields = cell.initial_state(torch.randn(batch.num_nodes, 2))
    return dt.trace(batch, cell, fields, direction=direction)


@pytest.mark.slow
@pytest.mark.parametrize(("direction", "last"), [("up", "add"), ("down", "input")])
def test_a_trace_computes_a_shared_node_once(show, direction, last):
    page = show(traced(DIAMOND, direction))
    assert (page.locator("[data-node]").count(), page.locator("b, i").count()) == (8, 0)
    page.get_by_role("slider").press("End")
    row = DIAMOND.tags.index(last)
    assert page.locator("g.now text").all_text_contents() == [
        f"{n}: {last}" for n in (row, row + 4)
    ]
    lit = page.locator("path.now").evaluate_all("all => all.map((path) => path.dataset.edge)")
    assert lit == (["2", "3"] if direction == "up" else ["0", "1"]) * 2
    assert page.locator("#messages tr").count() == 4
    with pytest.raises(dt.InputError, match="too large for a page"):
        traced(ladder(301)).to_html()


def planted(label, rng):
    """A diamond with two sinks. The tag of its shared source is the label."""
    tags = [label, *rng.choices("uv", k=4)]
    return dt.Dag([(0, 1), (0, 2), (1, 3), (2, 3), (1, 4)], tags, node_ids=list("sabtz"))


@pytest.fixture(scope="module")
def model():
    rng = random.Random(0)
    rows = [(planted(label, rng), label) for label in "pqu" * 30]
    return dt.fit("classify", rows, epochs=6, **QUICK)


def test_a_shared_node_counts_once_in_the_shares(model):
    explanation = dt.explain(model, [planted("p", random.Random(1))])
    (example,) = explanation.examples
    (own,), (shares,) = example.own_shares, example.shares
    assert example.causes[0].node == 0
    assert example.attributions[0].sum() == pytest.approx(example.effect, abs=1e-4)
    assert shares[[3, 4]] == pytest.approx([own[:4].sum(), own[[0, 1, 4]].sum()])
    (graph,) = json.loads(json.dumps(explanation.to_dict()))["examples"][0]["trees"]
    assert [node["id"] for node in graph["nodes"]] == list("sabtz")
    assert graph["edges"] == example.trees[0].edges.tolist()
    assert example._repr_svg_().count("data-node") == 5
    with pytest.raises(dt.InputError, match="30,001 nodes is too large to explain"):
        dt.explain(model, [ladder(30_001)])


def test_what_edges_carry_belongs_to_the_bare_shape():
    def diamond(kind, weight, height):
        edges = {"edge_relations": [kind] * 4, "edge_features": [[weight]] * 4}
        return DIAMOND.replace(features=[[height, -height]] * 4, **edges)

    rows = [(diamond("ab"[n % 2], n % 3, n), n) for n in range(12)]
    model = dt.fit("regress", rows, epochs=1, **QUICK)
    graphs = [diamond("a", 0, 1), diamond("a", 0, 9), diamond("b", 0, 1), diamond("a", 2, 1)]
    explanation = dt.explain(model, graphs)
    examples = explanation.examples
    assert "3: input (a, 2)" in explanation.to_html()
    for example in examples:
        whole = example.baseline + example.attributions[0].sum()
        assert whole == pytest.approx(example.prediction["score"], abs=1e-3)
    first, *others = (example.baseline for example in examples)
    assert [each == first for each in others] == [True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_draws_each_node_once_with_shares_that_add_up(model, show, width):
    explanation = dt.explain(model, [planted("p", random.Random(1)), DIAMOND])
    page = show(explanation, width)
    first = page.locator("#example-1")
    notes = first.locator("[data-node] text:last-child").all_text_contents()
    shown = [int(note[:-1].replace("−", "-")) for note in notes]
    assert shown == pytest.approx(100 * explanation.examples[0].own_shares[0], abs=0.51)
    assert sum(map(abs, shown)) == pytest.approx(100, abs=3)
    first.locator("[data-cause]").first.click()
    assert page.inner_text("#panel h3") == "s: p"
    assert can_be_seen(first.locator("[data-node='0'] rect"))
    page.keyboard.press("ArrowRight")
    assert "from\ns: p\nto\nt: " in page.inner_text("#panel")
    page.locator("#example-2 [data-node='2']").click()
    assert "from\n3: input (<i>)" in page.inner_text("#panel")
    assert page.locator("b, i").count() == 0


@pytest.mark.slow
@pytest.mark.parametrize("task", ["regress", "tag"])
def test_a_node_has_its_own_answer_also_in_a_dag_that_is_drawn_in_part(show, task):
    def labelled(size):
        targets = [n % 2 + 0.5 if task == "regress" else "ab"[n % 2] for n in range(size)]
        return ladder(size).replace(tags=["uv"[n % 2] for n in range(size)], targets=targets)

    model = dt.fit(task, [labelled(size) for size in range(3, 15)], epochs=1, **QUICK)
    # Only a small part of this one has edges.
    graph = labelled(320).replace(edges=ladder(5).edges)
    explanation, (row,) = dt.explain(model, [graph]), model.predict([graph])
    page = show(explanation)
    assert "of 320 nodes" in page.inner_text(".graph")
    page.locator("[data-node]").first.click()
    node = int(page.inner_text("#panel h3").partition(":")[0])
    said = f"{row['nodes'][node]['score']:.4g}" if task == "regress" else row["labels"][node]
    assert f"predicts\n{said}" in page.inner_text("#panel")
    assert f"true {graph.targets[node]}" in page.inner_text("#panel")
