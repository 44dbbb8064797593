"""The benchmark on circuits compares equal computations."""

from functools import partial

import pytest
import torch

from dgl_treelstm.datasets.aiger import Circuit

from .helpers import DATA, needs_data
from .references import assert_same_with_gradients

pytest.importorskip("torch_geometric")
from benchmarks import circuits
from benchmarks.level_loop import LevelLoop


@pytest.mark.parametrize("form", ["in_place", "carrying"])
@pytest.mark.parametrize("cell", circuits.CELLS)
def test_the_loops_give_our_outputs_from_our_weights(cell, form):
    gates = [(4, 3), (8, 7), (5, 2), (13, 10), (14, 14), (17, 2)]
    graph, model = circuits.as_data(Circuit(3, gates)), circuits.Model(cell, 3, 4).double()
    graph.apply(torch.Tensor.double, "x", "edge_attr")
    found = model(graph, getattr(LevelLoop(graph), form))
    expected = model(graph, partial(circuits.propagated, graph))
    assert_same_with_gradients(found, expected, model.parameters(), 1e-6)


@needs_data
def test_the_report_has_a_row_for_each_circuit(capsys):
    threads = f"--threads={torch.get_num_threads()}"
    circuits.main(["ctrl", "dec", f"--data-dir={DATA}", "--width=3", "--patience=1e-9", threads])
    *_, ctrl, dec, means = capsys.readouterr().out.splitlines()
    assert ctrl.startswith("| ctrl | 182 | 11 |") and dec.startswith("| dec |")
    assert means.count("×") == 2
