import traceback
from functools import partial

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm import cells
from dgl_treelstm.engines.dgl_backend import load_dgl

from . import references
from .helpers import GENERAL_ENGINES, parses
from .own_cells import MeanCell, TutorialCell
from .references import along_edges, assert_same_with_gradients, downward, upward

engines = pytest.mark.parametrize("engine", [*GENERAL_ENGINES, "auto"])
UPWARD = {
    "child-sum": (cells.ChildSumTreeLSTMCell, references.child_sum),
    "binary": (cells.NaryTreeLSTMCell, references.nary),
    "ternary": (partial(cells.NaryTreeLSTMCell, max_children=3), references.nary),
    "recursive": (cells.RecursiveCell, references.recursive),
    "gated-recursive": (cells.GatedRecursiveCell, references.gated_recursive),
    "gru": (cells.TreeGRUCell, references.tree_gru),
    "dagnn": (cells.DAGNNCell, references.dagnn),
    "tag-gated": (partial(cells.TagGatedTreeLSTMCell, tag_width=5), references.tag_gated),
    "tree-memory": (partial(cells.TreeMemoryCell, max_children=3), references.tree_memory),
    "memory maps": (partial(cells.TreeMemoryCell, memory_maps=True), references.tree_memory),
}


def setting(most, width=5):
    trees = parses(most=most or 5, least=1)
    batch = dt.batch(trees)
    x = torch.randn(batch.num_nodes, width, dtype=torch.float64, requires_grad=True)
    return batch, x, list(zip(trees, x.split([len(tree) for tree in trees]), strict=True))


@engines
@pytest.mark.parametrize("name", UPWARD)
def test_upward_cells_match_their_recursion(name, engine):
    make, unit = UPWARD[name]
    cell = make(input_width=5, hidden_width=3).double()
    batch, x, parts = setting(cell.max_children)
    found = dt.propagate(batch, cell, cell.initial_state(x) | {"tag": x.cos()}, engine=engine)["h"]

    def reference(own, node, below):
        return unit(cell, own[node], below, *[own[node].cos()] * (name == "tag-gated"))

    expected = [state[0] for tree, own in parts for state in upward(tree, partial(reference, own))]
    assert_same_with_gradients(found, torch.stack(expected), [x, *cell.parameters()])


@engines
@pytest.mark.parametrize("direction", ["up", "down"])
def test_dagnn_matches_its_recursion_on_a_dag_with_edge_data(engine, direction):
    edges = [(4, 0), (4, 2), (0, 1), (2, 1), (2, 1), (4, 1), (3, 2), (1, 5), (0, 6)]
    graph = load_dgl().graph(edges, num_nodes=8)
    cell = cells.DAGNNCell(input_width=5, hidden_width=3, edge_width=2).double()
    x, e = (torch.randn(shape).double().requires_grad_() for shape in [(8, 5), (9, 2)])
    found = dt.propagate(
        graph, cell, cell.initial_state(x), edata={"edge": e}, direction=direction, engine=engine
    )["h"]
    expected = along_edges(
        8,
        edges if direction == "up" else [edge[::-1] for edge in edges],
        lambda node, below, into: references.dagnn(cell, x[node], below, e[into]),
    )
    assert_same_with_gradients(
        found, torch.stack([h for (h,) in expected]), [x, e, *cell.parameters()]
    )


@engines
@pytest.mark.parametrize("improved", [False, True])
def test_the_split_gated_decoder_matches_its_recursion(engine, improved):
    cell = cells.SplitGatedCell(
        hidden_width=5, positions=3, memory_maps=improved, label_width=5 * improved
    ).double()
    batch, x, parts = setting(3)
    found = dt.propagate(
        batch, cell, {"h": x, "c": x.sin(), "label": x.cos()}, direction="down", engine=engine
    )["h"]

    def reference(own, parent, state, _, position):
        return references.split_gated(
            cell, *state, position, own[parent].cos() if improved else None
        )

    expected = [
        h
        for tree, own in parts
        for h, _ in downward(tree, (own[-1], own[-1].sin()), partial(reference, own))
    ]
    assert_same_with_gradients(found, torch.stack(expected), [x, *cell.parameters()])


@engines
def test_the_unfolding_decoder_matches_its_recursion(engine):
    cell = cells.UnfoldingCell(hidden_width=5).double()
    batch, x, parts = setting(2)
    expected = [
        h
        for tree, own in parts
        for h in downward(tree, own[-1], lambda _, h, __, k: cell.unfold(h).chunk(2)[k].tanh())
    ]
    assert_same_with_gradients(
        dt.propagate(batch, cell, {"h": x}, direction="down", engine=engine)["h"],
        torch.stack(expected),
        [x],
    )


@engines
def test_bidirectional_goes_up_then_down(engine):
    both = cells.Bidirectional(
        cells.TreeGRUCell(input_width=5, hidden_width=3),
        cells.TopDownLSTMCell(input_width=3, hidden_width=2),
    ).double()
    batch, x, parts = setting(None)

    def reference(tree, own):
        up = [
            h
            for (h,) in upward(
                tree, lambda node, below: references.tree_gru(both.up, own[node], below)
            )
        ]
        down = downward(
            tree,
            both.down.lstm(up[-1]),
            lambda _, state, child, __: both.down.lstm(up[child], state),
        )
        return torch.cat([torch.stack(up), torch.stack([h for h, _ in down])], 1)

    expected = torch.cat([reference(*part) for part in parts])
    assert_same_with_gradients(
        both(batch, both.up.initial_state(x), engine=engine), expected, [x, *both.parameters()]
    )


@pytest.mark.parametrize("kind", ["root", "mean", "max", "attention"])
def test_readouts(kind):
    readout = dt.models.Readout(kind, width=5).double()
    batch, x, parts = setting(None)
    plain = {
        "root": lambda h: h[-1],
        "mean": lambda h: h.mean(0),
        "max": lambda h: h.amax(0),
        "attention": lambda h: (readout.score(h).softmax(0) * h).sum(0),
    }
    assert_same_with_gradients(
        readout(batch, x), torch.stack([plain[kind](own) for _, own in parts]), [x]
    )


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        *((make(input_width=5, hidden_width=3), {"input_width": 5}) for make, _ in UPWARD.values()),
        (cells.HypernetworkCell, {}),
        (cells.LeafLSTMCell, {}),
        (cells.TopDownLSTMCell, {"direction": "down"}),
        (cells.RowScaledCell(input_width=2, hidden_width=3), {"fields": {"x": 2, "h": 3, "c": 3}}),
        (cells.SplitGatedCell(hidden_width=3), {"fields": {"h": 3, "c": 3}, "direction": "down"}),
        (cells.UnfoldingCell(hidden_width=3), {"fields": {"h": 3}, "direction": "down"}),
        (MeanCell, {}),
        (TutorialCell(3), {"fields": {"h": 3, "c": 3, "iou": 9}}),
    ],
)
def test_every_cell_passes_check_cell(cell, options):
    assert len(dt.testing.check_cell(cell, **options)) == 3


def called_by_prop_nodes():
    return any(frame.filename.endswith("prop_nodes.py") for frame in traceback.extract_stack())


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda h, nodes: h - h.mean(0), "batching changes the field 'h'"),
        (lambda h, nodes: h.detach() * 0.5 + h * 0.5, "the gradient of the field 'x' is wrong"),
        (lambda h, nodes: h + torch.rand_like(h), "two equal runs"),
        (lambda h, nodes: h / 0 * 0, "'h' is not finite at tree 0"),
        (lambda h, nodes: h + called_by_prop_nodes(), "engines prop_nodes and planned disagree"),
        (lambda h, nodes: h[:, :1], "returned the field 'h' with the shape"),
    ],
)
def test_check_cell_catches_broken_cells(damage, message):
    class Broken(MeanCell):
        def reduce_func(self, nodes):
            return {"h": damage(super().reduce_func(nodes)["h"], nodes)}

    with pytest.raises(dt.CellError, match=message):
        dt.testing.check_cell(Broken)
