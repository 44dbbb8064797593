"""``propagate`` on PyTorch Geometric's own objects, within a user's module."""

import gc
import weakref

import pytest
import torch
from torch import nn

import dgl_treelstm as dt
from dgl_treelstm.engines.schedule import Schedule

from . import references
from .helpers import ENGINES, python
from .references import along_edges, assert_same_with_gradients

pyg = pytest.importorskip("torch_geometric")
Data, Batch = pyg.data.Data, pyg.data.Batch

#: In no order, with parallel edges. The first has a node without edges, and the last no edge.
GRAPHS = [
    (8, [(4, 0), (4, 2), (0, 1), (2, 1), (2, 1), (4, 1), (3, 2), (1, 5), (0, 6)]),
    (4, [(3, 1), (3, 2), (1, 0), (2, 0)]),
    (1, []),
]


def data(size, edges):
    return Data(
        x=torch.randn(size, 3, dtype=torch.float64, requires_grad=True),
        edge_index=torch.tensor(edges, dtype=torch.long).reshape(-1, 2).T,
        edge_attr=torch.randn(len(edges), 3, dtype=torch.float64, requires_grad=True),
        edge_type=torch.randint(2, (len(edges),)),
        y=torch.zeros(1),
        name="not a tensor",
    )


class Typed(nn.Module):
    """Reads PyG's fields by their own names."""

    def __init__(self):
        super().__init__()
        self.kinds, self.gru = nn.Embedding(2, 3), nn.GRUCell(3, 3)

    def message_func(self, edges):
        return {"m": edges.src["h"] * self.kinds(edges.data["edge_type"]) + edges.data["edge_attr"]}

    def reduce_func(self, nodes):
        return {"h": self.gru(nodes.data["x"], nodes.mailbox["m"].sum(1))}

    def by_recursion(self, graph, direction="up"):
        def unit(node, below, into):
            mail = zip(below, self.kinds(graph.edge_type[into]), graph.edge_attr[into], strict=True)
            total = sum(h * kind + numbers for h, kind, numbers in mail)
            return self.gru(graph.x[node], total) if below else graph.x[node]

        ends = graph.edge_index if direction == "up" else graph.edge_index.flip(0)
        return torch.stack(along_edges(graph.num_nodes, ends.T.tolist(), unit))


def run(graph, cell, **options):
    return dt.propagate(graph, cell, {"h": graph.x}, **options)["h"]


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_batch_and_its_graphs_equal_a_recursion(engine, direction):
    graphs, cell = [data(*graph) for graph in GRAPHS], Typed().double()
    inputs = [*(g.x for g in graphs), *(g.edge_attr for g in graphs[:2]), *cell.parameters()]
    expected = torch.cat([cell.by_recursion(graph, direction) for graph in graphs])
    for given in (graphs, [Batch.from_data_list(graphs)]):
        found = [run(graph, cell, engine=engine, direction=direction) for graph in given]
        assert_same_with_gradients(torch.cat(found), expected, inputs)


@pytest.mark.parametrize("index", [torch.Tensor.int, pyg.EdgeIndex], ids=["int32", "EdgeIndex"])
def test_other_kinds_of_edge_index(index):
    graph, cell = data(*GRAPHS[0]), Typed().double()
    expected = cell.by_recursion(graph)
    graph.edge_index = index(graph.edge_index.contiguous())
    torch.testing.assert_close(run(graph, cell), expected)


def test_given_fields_count_the_nodes_and_set_the_type():
    cell, x = dt.cells.DAGNNCell(input_width=2, hidden_width=2), torch.randn(4, 2)
    graph = Data(edge_index=torch.tensor([[1], [0]]), y=torch.zeros(4, dtype=torch.float64))
    found = dt.propagate(graph, cell, cell.initial_state(x), engine="fused")["h"]
    expected = along_edges(4, [(1, 0)], lambda n, below, _: references.dagnn(cell, x[n], below))
    torch.testing.assert_close(found, torch.stack([h for (h,) in expected]))


def test_a_schedule_is_kept_while_the_edges_stay_the_same(monkeypatch):
    made, original = [], Schedule.__init__

    def noted(self, *given, **options):
        made.append(weakref.ref(self))
        original(self, *given, **options)

    monkeypatch.setattr(Schedule, "__init__", noted)
    graph, cell = data(*GRAPHS[0]), Typed().double()
    keys = graph.keys()
    for direction in ("up", "down", "up", "down"):
        run(graph, cell, engine="planned", direction=direction)
    assert len(made) == 2 and graph.keys() == keys

    graph.edge_index.numpy()[0, 0] = 7  # Torch does not notice this.
    torch.testing.assert_close(run(graph, cell, engine="planned"), cell.by_recursion(graph))
    graph.x = torch.cat([graph.x, graph.x])
    torch.testing.assert_close(run(graph, cell, engine="planned"), cell.by_recursion(graph))
    del graph
    gc.collect()
    assert [schedule() for schedule in made] == [None] * 4


def test_edges_that_join_the_graphs_of_a_batch_are_followed():
    graph, cell = Batch.from_data_list([data(*graph) for graph in GRAPHS]), Typed().double()
    graph.edge_index[0, 0] = 8
    torch.testing.assert_close(run(graph, cell, engine="fused"), cell.by_recursion(graph))


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: data(5, [(0, 1), (1, 3), (3, 2), (2, 1), (2, 4)]), "cycle: 1 -> 3 -> 2 -> 1$"),
        (lambda: data(3, [(0, 1), (2, 2)]), "cycle: 2 -> 2$"),
        (lambda: data(99, [(n, (n + 1) % 99) for n in range(99)]), r"12 -> \.\.\. \(99 nodes"),
        (
            lambda: Batch.from_data_list([data(*GRAPHS[1]), data(2, [(0, 1), (1, 0)])]),
            "cycle: 0 of graph 1 -> 1 of graph 1 -> 0 of graph 1",
        ),
        (lambda: data(2, [(0, 2)]), "an edge ends at node 2, but the graph has 2 nodes"),
        (lambda: data(2, [(-1, 0)]), "an edge ends at node -1"),
        (lambda: data(0, []), "no nodes"),
        (lambda: Data(x=torch.ones(2, 3)), "needs an edge_index"),
        (lambda: Data(x=torch.ones(2, 3), edge_index=torch.ones(3, 2).long()), r"\(2, edges\)"),
        (pyg.data.HeteroData, "to_homogeneous"),
    ],
)
def test_what_is_no_dag_is_refused(make, message, direction):
    with pytest.raises(dt.InputError, match=message):
        dt.propagate(make(), Typed(), direction=direction)


def test_edge_attributes_of_the_wrong_length_are_refused():
    graph = data(*GRAPHS[1])
    graph.edge_attr = graph.edge_attr[1:]
    with pytest.raises(dt.CellError, match=r"'edge_attr' has the shape \(3, 3\)"):
        run(graph, Typed())


WITHOUT_DGL = """
import sys
sys.modules["dgl"] = None  # Importing it now fails.
import torch, dgl_treelstm as dt

cell = dt.cells.DAGNNCell(input_width=2, hidden_width=3)
start = cell.initial_state(torch.ones(3, 2))
dt.propagate(dt.batch([dt.Tree.from_brackets("(A (B) (C))")]), cell, start)
assert "torch_geometric" not in sys.modules

from torch_geometric.data import Data

graph = Data(x=torch.randn(3, 2), edge_index=torch.tensor([[2, 2, 0], [0, 1, 1]]))
for engine in ("planned", "fused"):
    dt.propagate(graph, cell, start, engine=engine)["h"].sum().backward()

graphs = [Data(x=torch.randn(3, 2), edge_index=graph.edge_index, y=n % 2) for n in range(8)]
model = dt.fit("classify", graphs, epochs=1, hidden_width=4)
model.export("model.onnx")
found, expected = (each.predict(graphs[:2]) for each in (dt.load("model.onnx"), model))
assert [row["label"] for row in found] == [row["label"] for row in expected]
"""


@pytest.mark.slow
def test_dgl_is_not_needed_and_pyg_is_never_imported_by_us(tmp_path):
    done = python("-c", WITHOUT_DGL, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
