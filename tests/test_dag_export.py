"""Models of DAGs as ONNX files, on graphs of other shapes than training had."""

import numpy as np
import onnxruntime
import pytest
import torch

import dgl_treelstm as dt

from .dags import random_dag
from .helpers import json_lines

pytestmark = pytest.mark.slow

DAGS = [random_dag(seed, 6) for seed in range(16)]
LABELLED = [(dag, "ab"[number % 2]) for number, dag in enumerate(DAGS)]
NUMBERED = [dag.replace(targets=dag.levels + dag.features[:, 0]) for dag in DAGS]
NEW = [
    *(random_dag(seed, 60) for seed in range(100, 106)),
    dt.Dag([], ["a"], features=[[1.0, 2.0]]),
    dt.Dag([], ["a", "new"], features=[[1.0, 2.0], [0.0, 3.0]]),
]
QUICK = {"epochs": 1, "hidden_width": 8, "engine": "planned"}


def assert_close(found, right):
    if isinstance(right, dict):
        assert found.keys() == right.keys()
        found, right = [found[key] for key in right], list(right.values())
    if isinstance(right, list):
        for pair in zip(found, right, strict=True):
            assert_close(*pair)
    else:
        assert found == pytest.approx(right, abs=1e-4)


class FirstAndRest(torch.nn.Module):
    """A user's cell, whose result depends on the order of a node's edges and on their fields."""

    output_field, max_children = "h", None

    def __init__(self, *, input_width, hidden_width, edge_width):
        super().__init__()
        self.edge_width, self.start = edge_width, torch.nn.Linear(input_width, hidden_width)
        self.edge = torch.nn.Linear(edge_width, hidden_width)

    def initial_state(self, x):
        return {"h": self.start(x).tanh()}

    def message_func(self, edges):
        place = edges.data["position"].float().unsqueeze(1)
        return {"m": edges.src["h"] * self.edge(edges.data["edge"]) / (1 + place) + edges.dst["h"]}

    def reduce_func(self, nodes):
        return {"h": (nodes.mailbox["m"].mean(1) + nodes.data["h"]).tanh()}


@pytest.mark.parametrize(
    ("task", "data", "settings"),
    [
        ("classify", LABELLED, {"cell": FirstAndRest, "readout": "root"}),
        ("regress", NUMBERED, {"interval": 0.5}),
        ("tag", [dag.replace(targets=dag.tags) for dag in DAGS], {"cell": "child-sum"}),
    ],
    ids=["classify", "regress", "tag"],
)
def test_the_file_gives_the_models_rows(task, data, settings, tmp_path):
    model = dt.fit(task, data, **QUICK | settings)
    model.export(tmp_path / "model.onnx")
    exported, rows = dt.load(tmp_path / "model.onnx"), model.predict(NEW)
    for batch_size in (1, 32):
        assert_close(exported.predict(NEW, batch_size=batch_size), rows)
    assert np.allclose(exported.embed(NEW), model.embed(NEW), atol=1e-4)


def test_the_command_scores_nodes_with_a_file_as_with_its_folder(cli, write, tmp_path):
    edges = [(0, 1), (0, 2), (1, 3), (2, 3)]
    dags = [dt.Dag(edges, list("abcd"), targets=[0, n, 2, 3]) for n in range(8)]
    model = dt.fit("regress", list(zip(dags, range(8), strict=True)), out=tmp_path / "run", **QUICK)
    model.export(tmp_path / "model.onnx")
    path = write("graph.csv", "source,target\na,b\na,c\nb,d\nc,d\n")
    of_file, of_folder = (
        json_lines(cli("predict", tmp_path / name, path, "--nodes").out)
        for name in ("model.onnx", "run")
    )
    assert len(of_file[0]["nodes"]) == 4
    assert_close(of_file, of_folder)


def test_the_documented_inputs_are_checked(tmp_path):
    times = [dag.replace(edge_features=dag.edge_features + 1.7e9) for dag in DAGS if len(dag.edges)]
    rows = [
        (dag.replace(target_values=dag.levels[:, None], target_names=["depth"]), len(dag))
        for dag in times
    ]
    model = dt.fit("regress", rows, **QUICK)
    model.export(tmp_path / "model.onnx")
    exported = dt.load(tmp_path / "model.onnx")
    assert_close(exported.predict(times), model.predict(times))
    assert_close(exported.predict_nodes(times), model.predict_nodes(times))

    session, dag = onnxruntime.InferenceSession(tmp_path / "model.onnx"), times[0]
    given = {
        "sizes": np.array([len(dag)]),
        "edges": dag.edges.astype(np.int64),
        "tags": np.array(dag.tags),
        "features": dag.features.astype(np.float32),
        "edge_relations": np.array(dag.edge_relations),
        "edge_features": dag.edge_features,
    }
    assert_close(session.run(["score"], given)[0][0], model.predict([dag])[0]["score"])
    for change, rule in [
        ({"edges": given["edges"] * 0}, "no cycle"),
        ({"edges": given["edges"] - len(dag)}, "two nodes of one graph"),
        ({"sizes": np.ones(len(dag), np.int64)}, "two nodes of one graph"),
    ]:
        with pytest.raises(Exception, match=rule):
            session.run(["score"], given | change)
