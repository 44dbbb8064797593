"""A sweep as an ONNX loop, against the cell's own functions under torch."""

import random
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import dgl_treelstm as dt
from dgl_treelstm.cells import SplitGatedCell
from dgl_treelstm.compiler.onnx.forests import Forest
from dgl_treelstm.compiler.onnx.graph import Output, Unexportable, model_of, parameter
from dgl_treelstm.compiler.onnx.recorder import Recorder
from dgl_treelstm.compiler.onnx.stand_in import StandIn
from dgl_treelstm.trees.generators import random_parse

from .random_cells import RandomCell

WIDTH = 3


def forest(seed, most=4):
    rng = random.Random(seed)
    return [random_parse(words, rng, most, 1) for words in (9, 1, 14, 2)]


def star(children):
    return dt.Tree([children] * children + [-1], ["X"] * (children + 1))


class Exported:
    """``compute(batch, x, w)`` gets a row of each for every node. ``w`` is also its edge's."""

    def __init__(self, compute, most=8):
        inputs = [parameter(np.int64, [None], name="parents")]
        inputs += [parameter(np.float32, [None, WIDTH], name=name) for name in "xw"]
        self.compute, recorder = compute, Recorder(Forest(inputs[0]), [])
        batch = StandIn(recorder, 1, most)
        x, w = (recorder.zeros(v, batch.num_nodes, WIDTH, dtype=torch.float32) for v in inputs[1:])
        positions = batch._edge_fields()
        batch._edge_fields = lambda: positions | {"w": w}
        with torch.no_grad(), recorder:
            found = compute(batch, x, w)
        outputs = {f"{key}_": Output(recorder.value(found[key])) for key in found}
        self.session = onnxruntime.InferenceSession(model_of(inputs, outputs).SerializeToString())

    def run(self, parents, x, w):
        given = {"parents": parents, "x": x.numpy(), "w": w.numpy()}
        return self.session.run(None, {i.name: given[i.name] for i in self.session.get_inputs()})

    def check(self, trees):
        batch = dt.batch(trees)
        starts = np.cumsum([0, *map(len, trees)])
        parents = [[p + s if p >= 0 else p for p in t.parents] for t, s in zip(trees, starts[:-1])]  # noqa: B905
        x, w = torch.randn(2, batch.num_nodes, WIDTH)
        with torch.no_grad():
            expected = self.compute(batch, x, w, w=w[batch._schedule("up").sources])
        found = self.run(np.concatenate(parents).astype(np.int64), x, w)
        for array, tensor in zip(found, expected.values(), strict=True):
            np.testing.assert_allclose(array, tensor, atol=1e-4, rtol=1e-4)


def sweep_of(cell, direction="up", keys="hc"):
    def compute(batch, x, w, /, **edata):
        fields = {"x": x, "h": x.tanh(), "c": w * 0.5}
        states = dt.propagate(
            batch, cell, fields, edata=edata, direction=direction, engine="planned"
        )
        return {key: states[key] for key in keys}

    return compute


class Pool(nn.Module):
    def __init__(self, function, **limits):
        super().__init__()
        self.function, self.u = function, nn.Linear(WIDTH, WIDTH)
        vars(self).update(limits)

    def message_func(self, edges):
        return {"h": edges.src["h"]}

    def reduce_func(self, nodes):
        return {"h": torch.tanh(self.u(self.function(nodes.mailbox["h"])) + nodes.data["x"])}


@pytest.mark.parametrize("seed", range(5))
def test_a_random_cell_gives_its_own_values(seed):
    cell = RandomCell(seed, WIDTH)
    exported = Exported(sweep_of(cell, "down" if seed % 4 == 3 else "up"))
    for trees in (forest(seed), [star(0)], [star(0), star(0)], [star(7)]):
        exported.check(trees)


def test_a_cell_reads_each_child_s_position_on_the_way_down():
    exported = Exported(sweep_of(SplitGatedCell(hidden_width=WIDTH, positions=4), "down"))
    exported.check(forest(0) * 2)
    with pytest.raises(Exception, match="SplitGatedCell takes a position below 4"):
        exported.run(star(5).parents.astype(np.int64), *torch.zeros(2, 6, WIDTH))


def test_a_field_that_a_cell_adds_is_zero_until_it_is_written():
    cell = SimpleNamespace(
        message_func=lambda edges: {"m": edges.src["new"]},
        reduce_func=lambda nodes: {"h": nodes.mailbox["m"].sum(1) + nodes.data["new"]},
        apply_node_func=lambda nodes: {"h": nodes.data["h"], "new": nodes.data["h"].tanh()},
    )
    Exported(sweep_of(cell)).check(forest(4))


def test_a_cell_that_treats_children_alike_takes_any_number():
    exported = Exported(sweep_of(Pool(lambda m: m.mean(1) + m.amax(1)), keys="h"))
    exported.check([star(1500), *forest(1)])
    exported.check([dt.Tree([*range(1, 300), -1], ["X"] * 300)])


@pytest.mark.parametrize(
    ("function", "most"),
    [
        (lambda m: m.sum(1) / m.shape[1] ** 0.5, 12),
        (lambda m: m[:, 0] - m[:, -1] / 2, 8),
        (lambda m: m[:, :10].sum(1), 8),
        (lambda m: m[:, :256].sum(1), 12),
        (lambda m: m[:, -700:].sum(1), 12),
        (lambda m: m.split(256, 1)[0].sum(1), 12),
        (lambda m: m.sum(1) if m.shape[1] <= 10**6 else m.mean(1), 12),
        (lambda m: m.sum(1) * (2 if m.size(1) == 10 else 1), 12),
    ],
    ids=["a constant", "the order", "ten", "the first", "the last", "split", "a branch", "a case"],
)
def test_equations_that_change_with_the_children_hold_up_to_a_limit(function, most):
    exported = Exported(sweep_of(Pool(function), keys="h"), most=12)
    exported.check([*map(star, range(most + 1)), *forest(2)])
    with pytest.raises(Exception, match=f"Pool takes nodes with 1 to {most} children"):
        exported.check([star(most + 1)])


def test_a_cell_may_do_otherwise_for_few_children():
    cell = Pool(lambda m: m.sum(1) if m.shape[1] > 2 else m[:, -1] * 3)
    Exported(sweep_of(cell, keys="h"), most=40).check([star(40), *forest(3)])


@pytest.mark.parametrize(
    "parents",
    [[-1, 0, 0], [2, 2, -1, 2, 2, -1], [0], [1, 0], [4, 4, 5, 5, 6, 6, -1]],
    ids=["pre-order", "not counted through", "its own parent", "a cycle", "by level"],
)
def test_parents_in_another_order_are_refused(parents):
    exported = Exported(sweep_of(Pool(lambda m: m.sum(1)), keys="h"))
    with pytest.raises(Exception, match="parents must be in post-order"):
        exported.run(np.array(parents), *torch.zeros(2, len(parents), WIDTH))


def test_a_cell_that_cannot_be_traced_is_refused():
    with pytest.raises(Unexportable, match="Pool cannot be traced: it calls cumsum"):
        Exported(sweep_of(Pool(lambda m: m.cumsum(1).sum(1)), keys="h"))
