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
from dgl_treelstm.compiler.expressions import Array
from dgl_treelstm.compiler.onnx.forests import Forest
from dgl_treelstm.compiler.onnx.graph import Output, model_of, op, parameter
from dgl_treelstm.compiler.onnx.programs import programs_of
from dgl_treelstm.compiler.onnx.steps import Field
from dgl_treelstm.compiler.onnx.sweeps import sweep
from dgl_treelstm.trees.generators import random_parse

from .random_cells import RandomCell

WIDTH = 3


def forest(seed, most=4):
    rng = random.Random(seed)
    return [random_parse(words, rng, most, 1) for words in (9, 1, 14, 2)]


def star(children):
    return dt.Tree([children] * children + [-1], ["X"] * (children + 1))


class Exported:
    """A cell's sweep from the node fields ``x``, ``h`` and ``c``. An edge has its child's ``w``."""

    def __init__(self, cell, direction="up", most=8):
        self.cell, self.direction = cell, direction
        parents = parameter(np.int64, [None], name="parents")
        inputs = {name: parameter(np.float32, [None, WIDTH], name=name) for name in "xhcw"}
        shapes, row = Forest(parents), torch.zeros(1, WIDTH)
        nodes, edges = dict.fromkeys("xhc", row), {"w": row, "position": torch.tensor([0])}
        fields = {Array("field", name): Field(inputs[name], WIDTH) for name in nodes}
        fields[Array("edge", "w")] = Field(inputs["w"], WIDTH)
        positions = op("Unsqueeze", shapes.positions, [1]).to(np.float32)
        fields[Array("edge", "position")] = Field(positions, 1)
        with torch.no_grad():
            programs = programs_of(cell, nodes, edges, False, direction == "up", most)
            states = sweep(programs, shapes.route(direction), fields, type(cell).__name__)
        self.keys = list(programs.shapes)
        outputs = {f"{key}_": Output(x) for key, x in zip(self.keys, states, strict=True)}
        file = model_of([parents, *inputs.values()], outputs)
        self.session = onnxruntime.InferenceSession(file.SerializeToString())

    def run(self, parents):
        """The random fields that the sweep started from, and those that it wrote."""
        fields = dict(zip("xhcw", torch.randn(4, len(parents), WIDTH), strict=True))
        given = {"parents": np.array(parents, np.int64)} | {k: x.numpy() for k, x in fields.items()}
        found = self.session.run(None, {i.name: given[i.name] for i in self.session.get_inputs()})
        return fields, dict(zip(self.keys, found, strict=True))

    def check(self, trees):
        batch, parents = dt.batch(trees), []
        for tree in trees:
            parents += [p + len(parents) if p >= 0 else p for p in tree.parents.tolist()]
        fields, found = self.run(parents)
        edata = {"w": fields.pop("w")[batch._schedule("up").sources]}
        with torch.no_grad():
            expected = dt.propagate(
                batch, self.cell, fields, edata=edata, direction=self.direction, engine="planned"
            )
        assert "h" in found
        for key, tensor in expected.items():
            ours = found[key] if key in found else fields[key]
            np.testing.assert_allclose(ours, tensor, atol=1e-4, rtol=1e-4)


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
    exported = Exported(cell, "down" if seed % 4 == 3 else "up")
    for trees in (forest(seed), [star(0)], [star(0), star(0)], [star(7)]):
        exported.check(trees)


def test_a_cell_reads_each_child_s_position_on_the_way_down():
    exported = Exported(SplitGatedCell(hidden_width=WIDTH, positions=4), "down")
    exported.check(forest(0) * 2)
    with pytest.raises(Exception, match="SplitGatedCell takes a position below 4"):
        exported.run(star(5).parents)


def test_a_field_that_a_cell_adds_is_zero_until_it_is_written():
    cell = SimpleNamespace(
        message_func=lambda edges: {"m": edges.src["new"]},
        reduce_func=lambda nodes: {"h": nodes.mailbox["m"].sum(1) + nodes.data["new"]},
        apply_node_func=lambda nodes: {"h": nodes.data["h"], "new": nodes.data["h"].tanh()},
    )
    Exported(cell).check(forest(4))


def test_a_cell_that_treats_children_alike_takes_any_number():
    exported = Exported(Pool(lambda m: m.mean(1) + m.amax(1)))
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
    exported = Exported(Pool(function), most=12)
    exported.check([*map(star, range(most + 1)), *forest(2)])
    with pytest.raises(Exception, match=f"Pool takes nodes with 1 to {most} children"):
        exported.check([star(most + 1)])


def test_a_cell_may_do_otherwise_for_few_children():
    cell = Pool(lambda m: m.sum(1) if m.shape[1] > 2 else m[:, -1] * 3)
    Exported(cell, most=14).check([star(14), *forest(3)])


@pytest.mark.parametrize(
    "parents",
    [[-1, 0, 0], [2, 2, -1, 2, 2, -1], [0], [1, 0], [4, 4, 5, 5, 6, 6, -1]],
    ids=["pre-order", "not counted through", "its own parent", "a cycle", "by level"],
)
def test_parents_in_another_order_are_refused(parents):
    exported = Exported(Pool(lambda m: m.sum(1)))
    with pytest.raises(Exception, match="parents must be in post-order"):
        exported.run(parents)
