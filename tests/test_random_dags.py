"""On random DAGs, the other engines equal ``prop_nodes`` in values and gradients."""

from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import dgl_treelstm as dt
from dgl_treelstm.compiler import engine, in_torch
from dgl_treelstm.compiler.cpu import backend as cpu
from dgl_treelstm.compiler.inputs import Inputs
from dgl_treelstm.engines.fields import Lookup, dense
from dgl_treelstm.engines.initial_state import run_cell

from .random_cells import RandomCell
from .references import assert_same_with_gradients

WIDTH = 3


@st.composite
def dags(draw):
    """Nodes in any order, parallel edges, and often a node with very many edges in or out."""
    size = draw(st.integers(2, 12))
    pairs = st.lists(st.integers(0, size - 1), min_size=2, max_size=2, unique=True).map(sorted)
    edges = draw(st.lists(pairs, min_size=1, max_size=2 * size))
    hub, count = draw(st.integers(0, size - 1)), draw(st.sampled_from([0, 20, 70]))
    edges += [sorted([hub, other % size]) for other in range(count) if other % size != hub]
    names = draw(st.permutations(range(size)))
    return dt.Dag([(names[a], names[b]) for a, b in draw(st.permutations(edges))], ["X"] * size)


class Everything(torch.nn.Module):
    """Reads every kind of row, with a state that only other nodes need."""

    def __init__(self):
        super().__init__()
        self.mix, self.kinds = torch.nn.Linear(3 * WIDTH, WIDTH), torch.nn.Embedding(3, WIDTH)

    def message_func(self, edges):
        given = torch.cat([edges.src["x"], edges.dst["x"], edges.data["edge"]], dim=1)
        m = self.mix(given) * edges.src["h"] + self.kinds(edges.data["kind"])
        return {"m": m, "c": edges.src["c"] * edges.src["x"]}

    def reduce_func(self, nodes):
        m, c = nodes.mailbox["m"], nodes.mailbox["c"]
        return {"h": (m.amax(1) + c.mean(1)).tanh(), "c": (nodes.data["c"] + m.sum(1)).sin()}


def compare(cell, graphs, direction, engines):
    batch = dt.batch(graphs)
    nodes, edges = batch.num_nodes, len(batch.edges)
    table, h, c, e = (
        torch.randn(rows, WIDTH, dtype=torch.float64, requires_grad=True)
        for rows in (4, nodes, nodes, edges)
    )
    ndata = {"x": Lookup(table, torch.randint(4, (nodes,))), "h": h, "c": c}
    ndata["inputs"] = c[:, :1] ** 2
    edata = {"edge": e, "w": e, "kind": torch.randint(3, (edges,))}
    with mock.patch.object(engine, "disagreement", return_value=""):  # It would hide faults.
        expected, *others = (
            dt.propagate(batch, cell, ndata, edata=edata, direction=direction, engine=way)["h"]
            for way in ("prop_nodes", *engines)
        )
    for found in others:
        assert_same_with_gradients(found, expected, [table, h, c, e, *cell.parameters()], 1e-8)


def in_two_lanes(monkeypatch):
    monkeypatch.setattr(cpu, "lane_count", lambda wanted: min(max(wanted, 1), 2))
    monkeypatch.setattr(cpu, "_NODES_PER_LANE", 1)


def in_segments(monkeypatch):
    in_two_lanes(monkeypatch)
    for name, size in {"_FEW_BYTES": 0, "_MANY_BYTES": 0, "_SEGMENT_BYTES": 1000}.items():
        monkeypatch.setattr(cpu, name, size)


def in_torchs_operations(monkeypatch):
    monkeypatch.setattr(engine, "backend_for", lambda *_: in_torch)


CELLS = {
    "dagnn": lambda: dt.cells.DAGNNCell(input_width=WIDTH, hidden_width=WIDTH, edge_width=WIDTH),
    "everything": Everything,
    "random": lambda: RandomCell(3, WIDTH),
}


@pytest.mark.parametrize("way", [in_two_lanes, in_segments, in_torchs_operations])
@pytest.mark.parametrize(
    "name", ["dagnn", "everything", pytest.param("random", marks=pytest.mark.slow)]
)
def test_engines_equal_prop_nodes(name, way, monkeypatch):
    torch.manual_seed(0)
    cell = CELLS[name]().double()
    way(monkeypatch)

    @settings(max_examples=8, derandomize=True, deadline=None, database=None)
    @given(st.lists(dags(), min_size=1, max_size=3), st.sampled_from(["up", "down"]))
    def check(graphs, direction):
        compare(cell, graphs, direction, ["fused", *["planned"] * (way is in_two_lanes)])

    check()


def test_a_sweep_in_segments_keeps_no_work_arrays_and_allows_changes_in_place(monkeypatch):
    batch = dt.batch([dt.Dag([(n // k, n) for n in range(1, 300) for k in (2, 7)])])
    cell = dt.cells.DAGNNCell(input_width=WIDTH, hidden_width=WIDTH).double()
    x = torch.randn(300, WIDTH, dtype=torch.float64, requires_grad=True)

    def states_and_saved(way):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: sizes.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            h = dt.propagate(batch, cell, cell.initial_state(x), engine=way)["h"]
        return h.mul_(2), sum(sizes)

    whole = states_and_saved("fused")[1]
    in_segments(monkeypatch)
    found, saved = states_and_saved("fused")
    assert saved < whole / 3
    assert_same_with_gradients(found, states_and_saved("prop_nodes")[0], [x, *cell.parameters()])


def test_a_lookup_with_a_row_for_each_of_many_nodes_is_multiplied_in_the_sweep(monkeypatch):
    monkeypatch.setattr(engine, "_MANY_ROWS", 3)
    monkeypatch.setattr(Inputs, "_hoisted", None)
    batch = dt.batch([dt.Dag([(0, 1), (0, 2), (1, 3), (2, 3)])])
    cell = dt.cells.DAGNNCell(input_width=WIDTH, hidden_width=WIDTH).double()
    x = Lookup(torch.randn(4, WIDTH).double().requires_grad_(), torch.tensor([2, 0, 2, 1]))
    found = run_cell(cell, batch, x, "fused")["h"]
    expected = run_cell(cell, batch, dense(x), "prop_nodes")["h"]
    assert_same_with_gradients(found, expected, [x.table, *cell.parameters()])
