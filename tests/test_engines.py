import warnings
from types import SimpleNamespace

import dgl
import dgl.function as fn
import pytest
import torch
from hypothesis import given, strategies
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import dgl_treelstm as dt

from .helpers import ENGINES, GENERAL_ENGINES, T, parses, tree_strategy
from .own_cells import MeanCell, TutorialCell
from .references import assert_same_with_gradients, upward

general = pytest.mark.parametrize("engine", GENERAL_ENGINES)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def noise(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


class Digits:
    """Reads its mailbox as the digits of a number, so that any change of order shows."""

    def message_func(self, edges):
        return {"m": edges.src["v"]}

    def reduce_func(self, nodes):
        mail = nodes.mailbox["m"]
        return {
            "v": (nodes.data["v"] + (mail * 10 ** torch.arange(1, mail.shape[1] + 1)).sum(1))
            % 1_000_003
        }


def test_the_batch():
    batch = dt.batch([T("(S (NP (D a) (N b)) (VP c))"), T("(UH Wow)"), T("(S (A a) (B b))")])
    assert (batch.roots.tolist(), batch.leaves.tolist()) == ([4, 5, 8], [0, 1, 3, 5, 6, 7])
    assert [frontier.tolist() for frontier in batch.frontiers()] == [
        sorted(f.tolist()) for f in dgl.topological_nodes_generator(batch.graph)
    ]
    first, single, _ = dgl.unbatch(batch.graph)
    assert [ends.tolist() for ends in first.edges()] == [[0, 1, 2, 3], [2, 2, 4, 4]]
    assert (first.edata["position"].tolist(), single.num_nodes()) == ([0, 1, 0, 1], 1)
    assert batch._repr_svg_().count("data-tree") == 3


@general
@given(strategies.lists(tree_strategy(), min_size=1, max_size=4))
def test_mailboxes_are_in_child_order(engine, trees):
    batch = dt.batch(trees)
    values = torch.cat([torch.arange(len(tree)) for tree in trees])
    expected = [
        v
        for tree in trees
        for v in upward(
            tree,
            lambda node, below: (node + sum(v * 10**k for k, v in enumerate(below, 1))) % 1_000_003,
        )
    ]
    assert dt.propagate(batch, Digits(), {"v": values}, engine=engine)["v"].tolist() == expected


@general
def test_a_dag_follows_positions_and_not_storage(engine):
    graph = dgl.graph(([2, 0, 1, 0, 0], [3, 3, 3, 2, 1]))
    values = {"v": torch.tensor([1, 0, 1, 0])}
    assert dt.propagate(graph, Digits(), values, engine=engine)["v"].tolist() == [1, 10, 11, 10_210]
    graph.edata["position"] = torch.tensor([2, 0, 1, 0, 0])
    assert dt.propagate(graph.formats("csr"), Digits(), values, engine=engine)["v"][3] == 12_010
    assert dt.propagate(
        graph, Digits(), {"v": torch.tensor([0, 0, 0, 1])}, direction="down", engine=engine
    )["v"].tolist() == [11_010, 10, 10, 1]
    assert not graph.ndata


@general
def test_going_down_with_edge_features(engine):
    batch = dt.batch([T("(A (B (C) (D)) (E))"), T("(F)")])
    cell = SimpleNamespace(
        message_func=lambda edges: {
            "m": edges.src["v"] * edges.data["w"] + edges.data["position"] + edges.dst["v"]
        },
        reduce_func=lambda nodes: {"v": nodes.mailbox["m"][:, 0]},
    )
    states = dt.propagate(
        batch,
        cell,
        {"v": torch.ones(6).long()},
        edata={"w": torch.tensor([10, 20, 2, 3])},
        direction="down",
        engine=engine,
    )
    assert states["v"].tolist() == [31, 62, 3, 5, 1, 1]


@general
@pytest.mark.parametrize(
    "trees", [parses(most=4, least=1), [T("(UH Wow)")] * 2], ids=["mixed", "leaves"]
)
@pytest.mark.parametrize(
    "cell",
    [
        TutorialCell(4).double(),
        SimpleNamespace(
            message_func=fn.copy_u("h", "m"),
            reduce_func=fn.sum("m", "s"),
            apply_node_func=lambda n: {"h": torch.tanh(n.data["s"] + n.data["c"])},
        ),
        SimpleNamespace(message_func=fn.u_mul_e("c", "w", "m"), reduce_func=fn.sum("m", "h")),
        SimpleNamespace(
            message_func=fn.v_sub_u("c", "h", "m"),
            reduce_func=lambda n: {"h": n.mailbox["m"].sum(1), "new": n.data["c"]},
        ),
        SimpleNamespace(
            message_func=lambda e: {"m": e.src["h"] + e.dst["c"]}, reduce_func=fn.mean("m", "h")
        ),
    ],
    ids=["tutorial", "sum", "edge weights", "built-in message", "built-in reduce"],
)
def test_a_cell_for_prop_nodes_topo_runs_unchanged(engine, trees, cell):
    batch = dt.batch(trees)
    graph, size = batch.graph.clone(), batch.num_nodes
    fields, edata = (
        {"h": noise(size, 4), "c": noise(size, 4), "iou": noise(size, 12)},
        {"w": noise(graph.num_edges(), 1)},
    )
    graph.ndata.update(fields)
    graph.edata.update(edata)
    with warnings.catch_warnings(action="ignore"):
        dgl.prop_nodes_topo(
            graph,
            cell.message_func,
            cell.reduce_func,
            apply_node_func=getattr(cell, "apply_node_func", None),
        )
    states = dt.propagate(batch, cell, fields, edata=edata, engine=engine)
    assert states.keys() == graph.ndata.keys()
    assert not batch.graph.ndata
    found, expected = (
        torch.cat([result[key] for key in states], 1) for result in (states, graph.ndata)
    )
    assert_same_with_gradients(found, expected, [*fields.values(), *edata.values()])


@pytest.mark.parametrize("reduce", [fn.max, fn.min])
def test_max_and_min_have_gradients_on_both_engines(reduce):
    batch, cell = (
        dt.batch(parses(most=4)),
        SimpleNamespace(message_func=fn.copy_u("x", "m"), reduce_func=reduce("m", "h")),
    )
    x = noise(batch.num_nodes, 3)
    assert_same_with_gradients(
        *(dt.propagate(batch, cell, {"x": x}, engine=engine)["h"] for engine in GENERAL_ENGINES),
        [x],
    )


def test_prop_nodes_is_really_dgls(monkeypatch):
    """With DGL's mailboxes reversed, the digits are too. Its graph holds no field."""
    graphs, original = [], dgl.DGLGraph.prop_nodes

    def reversing(graph, frontiers, message, reduce, apply):
        def reversed_reduce(nodes):
            nodes.mailbox.update({key: rows.flip(1) for key, rows in nodes.mailbox.items()})
            return reduce(nodes)

        graphs.append(graph)
        original(graph, frontiers, message, reversed_reduce, apply)

    monkeypatch.setattr(dgl.DGLGraph, "prop_nodes", reversing)
    batch, fields = dt.batch([T("(S (A) (B))")]), {"v": torch.tensor([1, 2, 3])}
    assert dt.propagate(batch, Digits(), fields, engine="planned")["v"][2] == 213
    assert dt.propagate(batch, Digits(), fields, engine="prop_nodes")["v"][2] == 123
    assert [(len(graph.ndata), len(graph.edata)) for graph in graphs] == [(0, 0)]


class OnMeta(TorchDispatchMode):
    """Refuses host indices into meta tensors, which meta kernels tolerate and CUDA's do not."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        tensors = [t for t in tree_leaves(arguments) if isinstance(t, torch.Tensor) and t.dim()]
        assert len({tensor.device for tensor in tensors}) < 2, function
        return function(*arguments, **keywords or {})


@general
@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize(
    "cell",
    [
        TutorialCell(4).to("meta"),
        SimpleNamespace(message_func=fn.u_mul_e("h", "w", "m"), reduce_func=fn.max("m", "h")),
        SimpleNamespace(
            message_func=lambda e: {"m": e.dst["h"] * (e.edges()[0] + e.data[dgl.EID])[:, None]},
            reduce_func=lambda n: {"h": n.mailbox["m"].sum(1) * n.nodes()[:, None]},
        ),
    ],
    ids=["tutorial", "built-in", "ids"],
)
def test_the_arithmetic_runs_where_the_tensors_are(engine, direction, cell):
    batch = dt.batch(parses(3, most=4, least=1))
    widths = {"h": 4, "c": 4, "iou": 12}
    fields = {
        key: torch.ones(batch.num_nodes, width, device="meta", requires_grad=True)
        for key, width in widths.items()
    }
    edata = {"w": torch.ones(batch.graph.num_edges(), 1, device="meta")}
    with OnMeta():
        h = dt.propagate(batch, cell, fields, edata=edata, direction=direction, engine=engine)["h"]
        h.sum().backward()
    assert (h.device.type, h.shape) == ("meta", (batch.num_nodes, 4))
    assert {t.grad.device.type for t in fields.values() if t.grad is not None} == {"meta"}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_batch_made_and_used_under_inference_mode_trains(engine):
    trees = parses()
    collate = dt.Collator.from_trees(trees)
    words = dt.models.WordEmbedding(words=len(collate.words), width=4)
    model = dt.models.TagHyperTreeLSTM(
        words=words, tags=len(collate.tags), hidden_width=4, tag_width=3, engine=engine
    )
    with torch.inference_mode():
        batch = collate(trees)
        assert batch.graph.num_nodes() == batch.num_nodes
        model(batch)
    assert_same_with_gradients(model(batch), model(collate(trees)), list(model.parameters()))


class CountElements(TorchDispatchMode):
    total = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        self.total += result.numel() if isinstance(result, torch.Tensor) else 0
        return result


def test_planned_work_is_linear_in_depth_backward_included():
    def work(depth):
        batch, cell = (
            dt.batch([T("(S (A a) " * depth + "(B b)" + ")" * depth)]),
            MeanCell(input_width=2, hidden_width=2),
        )
        with CountElements() as counter:
            dt.propagate(
                batch, cell, cell.initial_state(torch.ones(batch.num_nodes, 2)), engine="planned"
            )["h"].sum().backward()
        return counter.total

    assert work(300) < 11 * work(30)


@pytest.mark.parametrize("engine", ENGINES)
def test_errors_name_the_field_tree_and_node(engine):
    batch = dt.batch([T("(UH Wow)"), T("(S (A a) (B b))")])
    cell = dt.cells.NaryTreeLSTMCell(input_width=3, hidden_width=2)
    fields = cell.initial_state(torch.ones(4, 3))
    for graph, ndata, message in [
        (
            dt.batch([T("(A)"), T("(S (A) (B) (C))")]),
            cell.initial_state(torch.ones(5, 3)),
            "tree 1, node 3 has 3 children, but NaryTreeLSTMCell takes at most 2",
        ),
        (batch, fields | {"h": torch.ones(3, 2)}, r"field 'h' has the shape \(3, 2\).* 4 nodes"),
        (
            batch,
            {"x": fields["x"], "h": fields["h"]},
            r"(?=.*tree \d, node \d).*needs the field 'c'",
        ),
        (batch, fields | {"x": torch.ones(4, 7)}, r"x.*\(\d, 7\)"),
    ]:
        with pytest.raises(dt.CellError, match=message):
            dt.propagate(graph, cell, ndata, engine=engine)


@general
def test_a_wrong_output_is_reported(engine):
    cell = SimpleNamespace(
        message_func=fn.copy_u("h", "m"),
        reduce_func=lambda nodes: {"h": nodes.mailbox["m"].flatten(1)},
    )
    with pytest.raises(
        dt.CellError,
        match=r"tree 1, node 2 returned the field 'h' with the shape \(1, 6\), not \(1, 3\)",
    ):
        dt.propagate(
            dt.batch([T("(A)"), T("(S (A) (B))")]), cell, {"h": torch.ones(4, 3)}, engine=engine
        )


def test_a_cycle_and_an_unknown_engine_are_refused():
    with pytest.raises(dt.InputError, match="has a cycle"):
        dt.propagate(dgl.graph(([0, 1], [1, 0])), Digits(), {"v": torch.ones(2)})
    with pytest.raises(dt.InputError, match="the engine is one of"):
        dt.propagate(dt.batch([T("(A)")]), Digits(), engine="fast")


def test_sweeps_over_one_batch_share_dgls_walk(monkeypatch):
    calls, original = [], dgl.DGLGraph.prop_nodes
    monkeypatch.setattr(dgl.DGLGraph, "prop_nodes", lambda *given: calls.append(original(*given)))
    batch = dt.batch(parses(most=3, least=1))
    cell = dt.cells.TreeGRUCell(input_width=2, hidden_width=2).double()
    x = torch.randn(batch.num_nodes, 2, dtype=torch.float64, requires_grad=True)

    def twice(engine):
        below = dt.propagate(batch, cell, cell.initial_state(x), engine=engine)["h"]
        return dt.propagate(batch, cell, cell.initial_state(below), engine=engine)["h"]

    with torch.inference_mode():  # What is kept from this mode must serve autograd too.
        twice("prop_nodes")
    assert_same_with_gradients(twice("prop_nodes"), twice("planned"), [x, *cell.parameters()])
    assert len(calls) == 1
