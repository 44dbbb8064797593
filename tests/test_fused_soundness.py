"""A trace cannot go stale, changes nothing, and is not used where the number of nodes matters."""

import contextlib
import functools
import gc
import inspect
import operator
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import dgl_treelstm as dt
from dgl_treelstm import cells
from dgl_treelstm.compiler.cpu import backend as cpu
from dgl_treelstm.compiler.tracing import interpreter, programs
from dgl_treelstm.compiler.tracing.effects import Contents
from dgl_treelstm.compiler.tracing.sealed import Code
from dgl_treelstm.engines import planned
from dgl_treelstm.engines.fields import Lookup

from . import hunting
from .fused_helpers import forget_checks
from .helpers import T, parses

PAIR, BATCH = T("(S (A) (B))"), dt.batch(parses(6, most=3, least=1))
STATE = SimpleNamespace(scale=1.0, by_cell={}, log=[])
COUNTS = {"calls": 0}


class Cell(nn.Module):
    """``h`` is a function of the cell, the mailbox and the nodes."""

    def __init__(self, function):
        super().__init__()
        self.function, self.scale, self.scales = function, 1.0, np.ones(1)
        self.u, self.register = nn.Linear(3, 3), {"calls": 0, "log": []}
        self.register_buffer("kept", torch.tensor([1.0, 0, 0]))

    def message_func(self, edges):
        return {"m": edges.src["h"]}

    def reduce_func(self, nodes):
        return {"h": self.function(self, nodes.mailbox["m"], nodes)}


def run(cell, engine="fused", batch=BATCH):
    h = torch.arange(batch.num_nodes * 3.0).view(-1, 3).sin()
    return dt.propagate(batch, cell, {"h": h}, engine=engine)["h"]


def by_match(cell):
    match cell:
        case Cell(training=True):
            return 1.0
    return 3.0


def by_import(_):
    from tests import test_fused_soundness

    return test_fused_soundness.STATE.scale


READERS = {
    "match": by_match,
    "import": by_import,
    "attrgetter": operator.attrgetter("scale"),
    "eval": lambda cell: eval("cell.scale"),
    "format": lambda cell: float(f"{cell.scale}"),
    "array": lambda cell: cell.scales[0],
    "environment": lambda cell: float(os.environ.get("SCALE_OF_A_CELL", 1)),
    "identity": lambda cell: STATE.by_cell.get(id(cell), 1.0),
    "a buffer's value": lambda cell: cell.kept.sum().item(),
    "a shape that follows from values": lambda cell: len(cell.kept.nonzero()),
    "whether gradients are on": lambda cell: 1 if torch.is_grad_enabled() else 3,
    "whether a weight is trained": lambda cell: 1 if cell.u.bias.requires_grad else 3,
}


@pytest.mark.parametrize("name", READERS)
def test_a_change_is_seen_however_it_is_read(name, monkeypatch):
    cell = Cell(lambda cell, m, _: m.sum(1) * READERS[name](cell))
    before = run(cell)
    cell.eval().requires_grad_(False)
    cell.scale = cell.scales[0] = 3.0
    cell.kept.fill_(1)
    monkeypatch.setattr(STATE, "scale", 3.0)
    monkeypatch.setitem(STATE.by_cell, id(cell), 3.0)
    monkeypatch.setenv("SCALE_OF_A_CELL", "3")
    with torch.no_grad():
        torch.testing.assert_close(run(cell), run(cell, "prop_nodes"))
        assert not torch.allclose(run(cell), before)


@pytest.mark.parametrize("numbers", [(1, 1.0, True), (0.0, -0.0)])
def test_numbers_that_python_takes_for_equal_are_told_apart(numbers):
    cell = Cell(lambda cell, m, _: (m.sum(1).abs() / cell.scale).tanh())
    for cell.scale in numbers:
        torch.testing.assert_close(run(cell), run(cell, "prop_nodes"), equal_nan=True)


def test_autocast_that_a_cell_turns_on_later_is_seen():
    def reduce(cell, m, _):
        with torch.autocast("cpu", enabled=cell.scale > 1):
            return cell.u(m).sum(1)

    run(cell := Cell(reduce))
    cell.scale = 2
    assert torch.equal(run(cell, "auto"), run(cell, "planned"))


def doubled(mailbox, children):
    return 2 * functional.pad(mailbox, (0, 0, 0, children - mailbox.shape[1]))


@pytest.mark.parametrize(
    "change",
    [
        lambda cell, patch: patch.setattr(cells.nary, "padded", doubled),
        lambda cell, patch: patch.setattr(cells.mailbox.padded, "__code__", doubled.__code__),
        lambda cell, patch: patch.setattr(nn.Linear, "forward", lambda s, x: x @ -s.weight.T),
        lambda cell, patch: patch.setattr(
            type(cell), "apply_node_func", lambda _, nodes: {"h": -nodes.data["h"]}, raising=False
        ),
        lambda cell, patch: patch.setattr(torch, "tanh", torch.sigmoid),
        lambda cell, patch: patch.setattr(torch, "sigmoid", lambda x: x.tanh() / 2),
        lambda cell, patch: patch.setattr(torch.Tensor, "tanh", torch.Tensor.sigmoid),
        lambda cell, patch: patch.setattr(torch.Tensor, "__mul__", lambda a, b: a.add(b)),
        lambda cell, patch: patch.setattr(functional, "linear", lambda x, w, b: x @ -w.T),
        lambda cell, patch: patch.setattr(nn.Module, "__call__", lambda s, x: -s.forward(x)),
        lambda cell, patch: setattr(cell.from_input, "bias", None),
        lambda cell, patch: setattr(cell.from_input.bias, "data", torch.ones(1)),
    ],
)
def test_a_built_in_cell_is_traced_again_only_after_a_change(change, monkeypatch):
    cell = cells.NaryTreeLSTMCell(input_width=3, hidden_width=3, max_children=3)
    fields, passes, play = (
        {key: torch.randn(BATCH.num_nodes, 3) for key in "xhc"},
        [],
        programs._record_once,
    )

    def states(engine):
        return dt.propagate(BATCH, cell, fields, engine=engine)["h"].detach()

    before = states("fused")
    inspect.signature(type(cell))
    monkeypatch.setattr(programs, "_record_once", lambda *given: passes.append(1) or play(*given))
    assert torch.equal(states("fused"), before)
    assert not passes
    change(cell, monkeypatch)
    torch.testing.assert_close(states("fused"), states("prop_nodes"))
    assert not torch.allclose(states("fused"), before)


@pytest.mark.parametrize(
    ("owner", "name"), [(torch, "tanh"), (torch.Tensor, "tanh"), (nn.Linear, "forward")]
)
def test_a_patch_that_a_built_in_cell_calls_is_traced_at_every_call(owner, name, monkeypatch):
    original, scale = getattr(owner, name), [1.0]
    patch = functools.wraps(original)(lambda *given: original(*given) * scale[0])
    monkeypatch.setattr(owner, name, patch)
    cell = cells.ChildSumTreeLSTMCell(input_width=3, hidden_width=3)
    fields = {key: torch.randn(BATCH.num_nodes, 3) for key in "xhc"}
    for scale[0] in (1.0, 2.0):
        found, expected = (
            dt.propagate(BATCH, cell, fields, engine=e) for e in ("fused", "planned")
        )
        torch.testing.assert_close(found["h"], expected["h"])


@pytest.mark.parametrize("name", [name for name in cells.__all__ if name.endswith("Cell")])
def test_every_built_in_cell_is_sealed(name):
    kind = getattr(cells, name)
    needed = inspect.signature(kind).parameters.values()
    cell = kind(**{each.name: 2 for each in needed if each.default is each.empty})
    assert Code(Contents(cell).holders).is_sealed


def test_a_method_that_another_library_adds_to_modules_leaves_a_cell_sealed(monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "never_called", lambda self: None, raising=False)
    cell = dt.cells.ChildSumTreeLSTMCell(input_width=2, hidden_width=2)
    assert Code(Contents(cell).holders).is_sealed


class TanhAsSigmoid(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        return (torch.sigmoid if function is torch.tanh else function)(*arguments, **keywords or {})


def test_a_mode_that_changes_torchs_functions_is_obeyed():
    cell = Cell(lambda _, m, __: torch.tanh(m.sum(1)))
    run(cell)
    with TanhAsSigmoid():
        found = run(cell, "auto")
    torch.testing.assert_close(found, run(Cell(lambda _, m, __: m.sum(1).sigmoid()), "prop_nodes"))


def zeroed_from_the_sixth(_, m, __):
    h = m.sum(1)
    h[5:] = 0
    return h


COUNTING = {
    "a branch on the shape": lambda _, m, __: m.sum(1) * (2 if m.shape[0] > 6 else 1),
    "a branch on len": lambda _, m, __: m.sum(1) * (2 if len(m) == 7 else 1),
    "a branch on len of the nodes": lambda _, m, nodes: m.sum(1) * (2 if len(nodes) == 7 else 1),
    "batch_size": lambda _, m, nodes: m.sum(1) / nodes.batch_size(),
    "numel": lambda _, m, __: m.sum(1) * (m.numel() ** -0.5),
    "a key": lambda _, m, __: m.sum(1) * {7: 2}.get(m.size(0), 1),
    "a fill": lambda _, m, __: m.sum(1) + m.new_full((len(m), 3), len(m)),
    "a softmax of ones": lambda _, m, __: m.sum(1) * m.new_ones(m.size(0), 1).softmax(0),
    "a softmax of a weight": lambda c, m, __: m.sum(1) * c.kept.expand(len(m), 3).softmax(0),
    "a range": lambda _, m, __: m.sum(1) + torch.arange(m.shape[0])[:, None] * 0,
    "a slice": zeroed_from_the_sixth,
    "a roll": lambda _, m, __: m.sum(1).roll(6, 0),
    "a split": lambda _, m, __: torch.cat([x * n for n, x in enumerate(m.sum(1).split(4), 1)]),
    "a squeeze": lambda _, m, __: m.sum(1) * m.sum(1).squeeze().dim(),
}


@pytest.mark.parametrize("name", COUNTING)
def test_a_cell_that_uses_its_number_of_nodes_is_not_fused(name, said):
    cell = Cell(COUNTING[name])
    for count in (2, 7, 1, 3):
        batch = dt.batch([PAIR] * count)
        assert torch.equal(run(cell, "auto", batch), run(cell, "planned", batch))
    assert "nodes" in said()[0]


@pytest.mark.parametrize(
    "function",
    [
        lambda _, m, __: m.view(m.size(0), -1)[:, :3],
        lambda _, m, __: m.reshape(m.shape[0] * m.shape[1], 3).tanh().view(*m.size()).sum(1),
        lambda _, m, __: m.reshape(*m.shape[:-1], 3, 1).sum((1, 3)),
        lambda _, m, __: m.sum(1) + torch.ones(len(m), 3) + m.new_zeros((m.shape[0], 1)),
        lambda c, m, nodes: m.sum(1) * c.u.bias.expand(nodes.batch_size(), -1),
        lambda c, m, nodes: m.sum(1) * c.u.bias.repeat(len(nodes), 1) + c.kept.type_as(m),
        lambda _, m, nodes: m.sum(1) if m.shape[0] == nodes.data["h"].shape[0] else None,
    ],
)
def test_the_number_of_nodes_may_be_a_size(function):
    cell = Cell(function)
    for batch in (BATCH, dt.batch([PAIR] * 3)):  # Three nodes, and three columns.
        torch.testing.assert_close(run(cell, batch=batch), run(cell, "prop_nodes", batch))


def test_a_field_that_appears_above_the_first_level():
    def reduce(nodes):
        return {
            "h": nodes.mailbox["m"].sum(1) * (2 if "new" in nodes.data else 1),
            "new": nodes.data["h"],
        }

    cell = SimpleNamespace(message_func=lambda edges: {"m": edges.src["h"]}, reduce_func=reduce)
    with pytest.raises(dt.CellError, match="fields that it adds"):
        run(cell)


def counts_calls(cell, m, _):
    cell.register["calls"] += 1
    return m.sum(1)


def keeps_a_tensor(cell, m, _):
    cell.register["log"].append({"mail": m.detach()})
    return m.sum(1)


def counts_in_an_array(cell, m, _):
    cell.scales += 1
    return m.sum(1)


def counts_in_a_buffer(cell, m, _):
    cell.kept.add_(1)
    return m.sum(1)


@pytest.mark.parametrize("when", ["always", "after eval"])
@pytest.mark.parametrize(
    "effect", [counts_calls, keeps_a_tensor, counts_in_an_array, counts_in_a_buffer]
)
def test_a_cell_with_effects_ends_as_it_does_on_planned(effect, when):
    def function(cell, m, nodes):
        return m.sum(1) if when == "after eval" and cell.training else effect(cell, m, nodes)

    ends = []
    for way in ("auto", "planned"):
        cell = Cell(function)
        for training in (True, False, False):
            run(cell.train(training), way)
        ends.append([cell.register, cell.scales, cell.kept])
    torch.testing.assert_close(*ends)


def test_what_a_closure_holds_is_left_alone():
    def make():
        calls = []

        def reduce(nodes):
            calls.append(len(nodes))
            return {"h": nodes.mailbox["m"].sum(1)}

        return SimpleNamespace(message_func=lambda e: {"m": e.src["h"]}, reduce_func=reduce), calls

    (one, calls), (other, expected) = make(), make()
    run(one, "auto"), run(other, "planned")
    assert calls == expected


def test_no_stand_in_stays_in_a_list_outside_the_cell(monkeypatch):
    logs = []
    for way in ("auto", "planned"):
        monkeypatch.setattr(STATE, "log", [])
        cell = Cell(lambda _, m, __: (STATE.log.append(m), m.sum(1))[1])
        run(cell, way), run(cell, way)
        logs.append(STATE.log)
    torch.testing.assert_close(*logs)


def test_a_cell_that_counts_in_a_global_is_not_fused():
    class Counts(Cell):
        def reduce_func(self, nodes):
            COUNTS["calls"] += 1
            return {"h": nodes.mailbox["m"].sum(1)}

    with pytest.raises(dt.CellError, match="keeps something"):
        run(Counts(None))


def test_what_else_a_cell_holds_is_neither_copied_nor_in_the_way(tmp_path):
    class Closes:
        def __del__(self):
            self.file.close()

    cell = Cell(lambda _, m, __: m.sum(1))
    cell.writer, cell.event, cell.words = Closes(), threading.Event(), dict.fromkeys(range(10**5))
    with open(tmp_path / "log", "w") as cell.file:
        cell.writer.file = cell.file
        torch.testing.assert_close(run(cell), run(cell, "planned"))
        gc.collect()
        assert not cell.file.closed


def test_a_cached_constant_is_a_real_tensor():
    cached = functools.cache(lambda: torch.full((3,), 2.0))
    cell = Cell(lambda _, m, __: m.sum(1) * cached())
    torch.testing.assert_close(run(cell, "auto"), run(cell, "planned"))
    assert cached().tolist() == [2, 2, 2]


@pytest.mark.parametrize("own", [False, True])
def test_pythons_random_numbers_fall_as_on_planned(own):
    results = []
    for way in ("auto", "planned"):
        random.seed(0)
        cell = Cell(
            lambda c, m, _: m.sum(1) * (2 if (c.rng if own else random).random() < 0.8 else 1)
        )
        cell.rng = random.Random(0)
        results.append(run(cell, way))
    assert torch.equal(*results)


def test_a_change_from_another_thread_stays():
    inside, done = threading.Event(), threading.Event()
    STATE.wait = lambda: inside.set() or done.wait(20)
    cell = Cell(lambda cell, m, _: STATE.wait() and cell.u(m).sum(1))
    with ThreadPoolExecutor(1) as pool:
        states = pool.submit(run, cell, "auto")
        inside.wait(20)
        cell.eval()
        cell.note = "added meanwhile"
        done.set()
    torch.testing.assert_close(states.result(), run(cell, "planned"))
    assert (cell.u.training, cell.note) == (False, "added meanwhile")


def test_threads_share_a_cell():
    cell = Cell(lambda cell, m, _: cell.u(m).tanh().sum(1))
    expected, interval = run(cell), sys.getswitchinterval()
    with ThreadPoolExecutor(4) as pool, contextlib.ExitStack() as later:
        later.callback(sys.setswitchinterval, interval)
        sys.setswitchinterval(1e-5)
        assert all(torch.equal(found, expected) for found in pool.map(run, [cell] * 60))


@pytest.mark.parametrize("tree", ["(S (A) (B))", "(S (P (Q (A) (B))) (B))"])
@pytest.mark.parametrize("parents_read_it", [False, True])
def test_an_output_without_a_gradient_contributes_none(tree, parents_read_it):
    u, v, batch = nn.Linear(3, 3), nn.Linear(3, 3), dt.batch([T(tree)])

    def reduce(nodes):
        h = u(sum(nodes.mailbox[key].sum(1) for key in "hc"[: 1 + parents_read_it]))
        return {"h": h, "c": v((nodes.data["x"] * h.exp()).log())}

    cell = SimpleNamespace(message_func=lambda e: {k: e.src[k] for k in "hc"}, reduce_func=reduce)
    fields = {key: torch.rand(batch.num_nodes, 3) for key in "xhc"}
    fields["x"][-1] = 0  # So the root's c is not finite.
    found, expected = (
        torch.autograd.grad(
            dt.propagate(batch, cell, fields, engine=way)["h"].sum(),
            [u.weight, v.weight, v.bias],
            allow_unused=True,
        )
        for way in ("fused", "prop_nodes")
    )
    assert (expected[1] is None) == (not parents_read_it or batch.num_nodes == 3)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("layer", [nn.Identity(), nn.Linear(3, 3)], ids=["plain", "product"])
def test_a_field_that_the_cell_adds_is_zero_until_a_node_writes_it(layer):
    batch = dt.batch([T("(S (P (A) (B)) (B))")])
    cell = SimpleNamespace(
        message_func=lambda edges: {"m": edges.src["k"] + layer(edges.dst["k"])},
        reduce_func=lambda nodes: {"h": nodes.mailbox["m"].sum(1) + layer(nodes.data["k"]).exp()},
        apply_node_func=lambda nodes: {"k": nodes.data["h"].tanh(), "h": nodes.data["h"]},
    )
    h, results = torch.randn(5, 3, requires_grad=True), []
    for way in ("fused", "prop_nodes"):
        states = dt.propagate(batch, cell, {"h": h}, engine=way)
        gradients = torch.autograd.grad(states["h"].sum(), [h, *layer.parameters()])
        results.append((states, gradients))
    torch.testing.assert_close(*results)


def test_an_infinite_input_of_an_output_without_a_gradient():
    u, batch = nn.Linear(3, 3), dt.batch([T("(S (P (A) (B)) (B))")])
    cell = SimpleNamespace(
        message_func=lambda edges: {"m": edges.src["h"] + edges.src["c"]},
        reduce_func=lambda nodes: {"h": nodes.mailbox["m"].sum(1), "c": u(nodes.data["x"])},
    )
    x = Lookup(torch.tensor([[1.0, 2, 3], [0, 0, torch.inf]]), torch.tensor([0, 0, 0, 0, 1]))
    fields = {"x": x, "h": torch.ones(5, 3), "c": torch.ones(5, 3)}
    h = dt.propagate(batch, cell, fields)["h"]
    assert torch.autograd.grad(h[-1].sum(), u.weight)[0].tolist() == [[1, 2, 3]] * 3


@pytest.mark.parametrize("side", ["src", "dst", "data"])
def test_a_row_that_no_node_reads_does_not_reach_the_gradients(side):
    u, batch = nn.Linear(200, 100), dt.batch([PAIR, T("(S (A))")])

    def reduce(nodes):
        return {"h": nodes.mailbox["m"][:, 0]}

    cell = SimpleNamespace(
        message_func=lambda e: {"m": u(getattr(e, side)["x"])}, reduce_func=reduce
    )
    x, edge_x = torch.randn(6, 200), torch.randn(3, 200)
    x[[2, 4, 5] if side == "src" else [0, 1, 3, 5]] = torch.nan
    fields = {"x": Lookup(x, torch.arange(5))}
    found, expected = (
        torch.autograd.grad(
            dt.propagate(batch, cell, fields, edata={"x": edge_x}, engine=way)["h"].sum(), u.weight
        )
        for way in ("fused", "prop_nodes")
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("numbers", "dtype", "test"),
    [
        ((2**40 + 1, 2**40), torch.int64, torch.gt),
        ((2**24 + 1, 2**24), torch.int32, torch.ne),
        ((1.7e9 + 1, 1.7e9), torch.float64, torch.gt),
        ((1e-60, 0), torch.float64, lambda a, b: a.bool()),
        ((2**24 - 1, 0), torch.int64, lambda a, b: a.double() < 2**24 - 0.9),
        ((44, 0), torch.uint8, lambda a, b: a == 300),
    ],
)
def test_numbers_that_the_sweep_would_round(numbers, dtype, test):
    cell = SimpleNamespace(
        message_func=lambda e: {"m": e.src["h"] * test(e.src["t"], e.dst["t"])},
        reduce_func=lambda nodes: {"h": nodes.mailbox["m"].sum(1)},
    )
    for t in (torch.tensor([1, 0], dtype=dtype), torch.tensor(numbers, dtype=dtype)):
        fields, batch = {"h": torch.ones(2), "t": t}, dt.batch([T("(S (A))")])
        found, expected = (dt.propagate(batch, cell, fields, engine=e) for e in ("auto", "planned"))
        assert torch.equal(found["h"], expected["h"])


@pytest.mark.parametrize("value", [1.0, torch.inf, torch.nan])
def test_the_check_finds_a_wrong_kernel_whatever_the_values(value, monkeypatch):
    def one_too_many(job, passes, backward, run=cpu.run):
        run(job, passes, backward)
        next(x for array, x in job.arrays.items() if array.kind == "state").add_(1)

    forget_checks()
    monkeypatch.setattr(cpu, "run", one_too_many)
    fields = {"h": torch.full((BATCH.num_nodes, 3), value)}
    with pytest.raises(dt.CellError, match="got the field 'h' wrong"):
        dt.propagate(BATCH, Cell(lambda _, m, __: m.sum(1)), fields, engine="fused")
    forget_checks()


def test_the_check_runs_on_a_few_nodes_of_a_deep_tree(monkeypatch):
    sizes, run_planned = [], planned.run
    forget_checks()
    monkeypatch.setattr(
        planned, "run", lambda g, *x: sizes.append(g.num_nodes) or run_planned(g, *x)
    )
    run(
        Cell(lambda _, m, __: m.mean(1)), batch=dt.batch([T("(P (A) " * 3000 + "(A)" + ")" * 3000)])
    )
    assert 3 <= max(sizes) < 200


def stars(*degrees):
    return dt.batch([dt.Tree([n] * n + [-1], ["A"] * (n + 1)) for n in degrees])


@pytest.mark.parametrize("degrees", [[5000], [2, *range(40, 90), 1001]])
def test_wide_nodes_share_one_trace(degrees, said, monkeypatch):
    traced, original = set(), interpreter._interpreted
    monkeypatch.setattr(
        interpreter, "_interpreted", lambda *given: traced.add(given[1].degree) or original(*given)
    )
    cell, batch = Cell(lambda _, m, __: (m.softmax(1) * m).mean(1).sin()), stars(*degrees)
    torch.testing.assert_close(run(cell, "auto", batch), run(cell, "planned", batch))
    assert not said() and 0 < max(traced) < 40


@pytest.mark.parametrize(
    "pool",
    [
        lambda m: m[:, :60].sum(1),
        lambda m: m.sum(1) * m[:, ::50].shape[1],
        lambda m: m.sum(1) if m.shape[1] < 100 else m.mean(1),
    ],
)
def test_a_cell_that_treats_wide_nodes_otherwise_is_obeyed(pool):
    cell, batch = Cell(lambda _, m, __: pool(m)), stars(51, 52, 120)
    torch.testing.assert_close(run(cell, "auto", batch), run(cell, "planned", batch))


def test_a_very_wide_node_is_not_traced_by_itself(said):
    cell, batch = Cell(lambda _, m, __: m.sum(1) / m.shape[1]), stars(5000)
    assert torch.equal(run(cell, "auto", batch), run(cell, "planned", batch))
    assert "a node has over 1,000" in said()[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_short_hunt_finds_nothing(seed, monkeypatch):
    monkeypatch.setenv("RANDOM_CELL_GAIN", "1")
    verdicts = list(hunting.hunt(seed, 15))
    assert not [found for found in verdicts if found.startswith(("wrong", "refused"))]
    assert verdicts.count("equal") >= 10
