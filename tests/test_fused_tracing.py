"""Cells that nobody wrote a kernel for: what is derived from them, and what is refused."""

import gc
import random
import weakref
from functools import partial
from types import SimpleNamespace

import dgl.function as fn
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

import dgl_treelstm as dt
from dgl_treelstm import cells
from dgl_treelstm.compiler import engine, in_torch
from dgl_treelstm.compiler.tracing.traces import starts_row_by_row
from dgl_treelstm.engines import initial_state
from dgl_treelstm.engines.fields import Lookup, dense
from dgl_treelstm.engines.initial_state import run_cell

from .fused_helpers import forget_checks
from .helpers import parses
from .own_cells import MeanCell, TutorialCell
from .random_cells import RandomCell
from .references import assert_same_with_gradients

BATCH, WIDTH = dt.batch(parses(6, most=4, least=1)), 5


def noise(*shape):
    return torch.randn(*shape, dtype=torch.float64, requires_grad=True)


def fields_of(batch=BATCH, width=WIDTH):
    return {key: noise(batch.num_nodes, width) for key in "xhc"}


def compare(cell, fields, batch=BATCH, variables=(), engine="fused", **options):
    found, expected = (
        dt.propagate(batch, cell, fields, engine=name, **options) for name in (engine, "prop_nodes")
    )
    keys = [key for key in found if found[key].is_floating_point()]
    given = [*fields.values(), *options.get("edata", {}).values(), *variables]
    given += cell.parameters() if isinstance(cell, nn.Module) else []
    tensors = [field.table if isinstance(field, Lookup) else field for field in given]
    assert_same_with_gradients(
        *(torch.cat([states[key].flatten() for key in keys]) for states in (found, expected)),
        [tensor for tensor in tensors if tensor.requires_grad],
        1e-8,
    )
    return found


@pytest.mark.parametrize(
    "seed", [n if n % 3 else pytest.param(n, marks=pytest.mark.slow) for n in range(30)]
)
def test_a_random_cell_equals_prop_nodes(seed, monkeypatch):
    if seed % 3:  # The stages are the same, and need no compiling.
        monkeypatch.setattr(engine, "backend_for", lambda *_: in_torch)
    width = (3, 19)[seed % 2]
    batch = dt.batch(parses(4, 7, seed, most=3, least=1))
    fields = fields_of(batch, width)
    fields["x"] = Lookup(noise(4, width), torch.randint(4, (batch.num_nodes,)))
    edata = {"w": noise(batch.num_nodes - len(batch), width)}
    compare(RandomCell(seed, width).double(), fields, batch, edata=edata)


class Parts(nn.Module):
    """Passes ``h`` up, and lets a function of itself, ``x`` and the mailbox make the next."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.u, self.v = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)
        self.matrix = nn.Parameter(torch.randn(WIDTH, WIDTH))
        self.gru, self.rnn = nn.GRUCell(WIDTH, WIDTH), nn.RNNCell(WIDTH, WIDTH)
        self.normed = nn.utils.parametrizations.weight_norm(nn.Linear(WIDTH, WIDTH))
        self.norm, self.drop = nn.BatchNorm1d(WIDTH), nn.Dropout(0.25)
        self.double()

    def message_func(self, edges):
        return {"h": edges.src["h"]}

    def reduce_func(self, nodes):
        return {"h": self.function(self, nodes.data["x"], nodes.mailbox["h"])}


def over_children_in_turn(s, x, m):
    for child in m.unbind(1):
        x = s.gru(child, x)
    return x


def into_zeros(s, x, m):
    result = x.new_zeros(len(x), WIDTH)
    result[:, :2] = m.sum(1)[:, 1:3]
    result[:, 1:] += x[:, :4]
    return result


FUSABLE = {
    "attention": lambda s, x, m: (s.v(torch.tanh(s.u(m) + x[:, None])).softmax(1) * m).sum(1),
    "dot attention": lambda s, x, m: ((m @ x[..., None]).softmax(1).mT @ m)[:, 0],
    "self-attention": lambda s, x, m: ((s.u(m) @ m.transpose(1, 2)).softmax(-1) @ m).mean(1).tanh(),
    "einsum": lambda s, x, m: torch.einsum(
        "nk,nkw->nw",
        torch.einsum("nkw,nw->nk", m, x).sigmoid(),
        torch.einsum("nkw,wv->nkv", m, s.matrix),
    ).tanh(),
    "a sequence of children": over_children_in_turn,
    "a branch on the degree": lambda s, x, m: m[:, 0] if m.shape[1] == 1 else s.rnn(x, m.sum(1)),
    "assignment": into_zeros,
    "a weight made of weights": lambda s, x, m: s.normed(m.sum(1)) + x @ (s.matrix.T * 0.1),
    "constants": lambda s, x, m: m.mean(1) * torch.arange(WIDTH) + x.new_tensor([0.5]),
    "norms": lambda s, x, m: (
        F.rms_norm(F.glu(torch.cat([m, s.u(m)], -1)).sum(1), [WIDTH])
        if hasattr(F, "rms_norm")
        else F.normalize(m.sum(1))
    ),
    "powers": lambda s, x, m: (
        2 ** m.mean(1).tanh() + (1 + x * x) ** -1.5 + x.abs().log1p() + 1 / (2 + F.mish(x))
    ),
    "tied maxima": lambda s, x, m: (m * 0 + x[:, None]).max(1)[0] + (m * 0).amax(1),
    "a table of two layers": lambda s, x, m: s.u(s.u(x).relu()) * m.sum(1).tanh(),
}


@pytest.mark.parametrize("name", FUSABLE)
def test_what_is_fused(name):
    compare(Parts(FUSABLE[name]), fields_of())


@pytest.mark.parametrize(
    "cell",
    [
        TutorialCell(WIDTH).double(),
        SimpleNamespace(
            message_func=fn.copy_u("h", "m"),
            reduce_func=fn.sum("m", "s"),
            apply_node_func=lambda n: {"h": torch.tanh(n.data["s"] + n.data["c"])},
        ),
        SimpleNamespace(message_func=fn.u_mul_v("c", "x", "m"), reduce_func=fn.max("m", "c")),
        SimpleNamespace(
            message_func=fn.v_sub_u("c", "h", "m"),
            reduce_func=lambda n: {
                "h": n.mailbox["m"].sum(1),
                "new": n.data["c"].view(-1, 1, WIDTH),
            },
        ),
    ],
)
def test_cells_in_the_manner_of_dgl(cell):
    compare(cell, fields_of() | {"iou": noise(BATCH.num_nodes, 3 * WIDTH)})


def test_fields_of_whole_numbers():
    kinds = nn.Embedding(3, WIDTH, padding_idx=0).double()
    cell = SimpleNamespace(
        message_func=lambda e: {
            "m": e.src["h"] * kinds(e.src["kind"]) + e.data["position"][:, None]
        },
        reduce_func=lambda n: {"h": n.mailbox["m"].mean(1) * (n.data["kind"] != 1).unsqueeze(1)},
    )
    fields = fields_of() | {"kind": torch.randint(3, (BATCH.num_nodes,))}
    compare(cell, fields, variables=[kinds.weight])


def test_cells_that_choose_by_position():
    cell = cells.SplitGatedCell(hidden_width=WIDTH, positions=4, memory_maps=True, label_width=2)
    compare(cell.double(), fields_of() | {"label": noise(BATCH.num_nodes, 2)}, direction="down")
    with pytest.raises(dt.CellError, match="out of bounds"):
        narrow = cells.UnfoldingCell(hidden_width=WIDTH).double()
        dt.propagate(BATCH, narrow, fields_of(), direction="down")


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x * 1)
    backward = staticmethod(lambda context, d: -d)


class Unchanged(Reversed):
    forward = staticmethod(lambda context, x: x)


TABLE, ONE = np.ones(2), torch.tensor(1)
REFUSED = {
    "reads a tensor's values in Python": lambda s, x, m: m.sum(1) * (1 if x.tolist() else 2),
    "calls cumsum": lambda s, x, m: m.cumsum(1)[:, -1],
    "mixes the rows of different nodes": lambda s, x, m: m.sum(1) + (x - x.mean(0)) * 0,
    "autograd function of its own": lambda s, x, m: Reversed.apply(m.sum(1)),
    "indices of a maximum": lambda s, x, m: m.gather(1, m.max(1, keepdim=True).indices)[:, 0],
    "gives torch a ndarray": lambda s, x, m: m.sum(1) * torch.as_tensor(TABLE)[0],
    "draws random numbers": lambda s, x, m: m.sum(1) + 0 * random.random(),
    "not each node's own": lambda s, x, m: m.sum(1) + 0 * torch.rand(WIDTH),
    "torch.float32": lambda s, x, m: m.float().sum(1).double(),
    "made outside torch's functions": lambda s, x, m: m.sum(1) * torch.from_numpy(TABLE[:1]),
    "a tensor for a number": lambda s, x, m: m.sum(ONE),
    "may share its memory": lambda s, x, m: m.sum(1) + (x.detach().clamp_(min=0), x)[1],
    "switches gradients or autocast": lambda s, x, m: Unchanged.apply(m.sum(1)),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_is_refused_runs_on_planned_and_says_why_once(reason, said):
    cell, fields = Parts(REFUSED[reason]), fields_of()
    for _ in range(2):
        found, expected = (dt.propagate(BATCH, cell, fields, engine=e) for e in ("auto", "planned"))
        assert torch.equal(found["h"], expected["h"])
    (line,) = said()
    assert line.startswith("Parts runs on the slower engine 'planned', because")
    assert reason in line
    with pytest.raises(dt.CellError, match="use the engine 'planned'"):
        dt.propagate(BATCH, cell, fields, engine="fused")


def remembers(s, x, m):
    s.calls.append(len(x))
    s.last = m
    return m.sum(1)


def test_a_trace_leaves_no_side_effect(said):
    cell, other, fields = Parts(remembers), Parts(remembers), fields_of()
    cell.calls, other.calls = [], []
    for _ in range(2):
        dt.propagate(BATCH, cell, fields)
        dt.propagate(BATCH, other, fields, engine="planned")
    assert cell.calls == other.calls
    assert "keeps something" in said()[0]
    cell, other = (
        Parts(lambda s, x, m: s.norm(m.flatten(0, 1).repeat(2, 1))[: len(x)]) for _ in "ab"
    )
    dt.propagate(BATCH, cell, fields)
    dt.propagate(BATCH, other, fields, engine="planned")
    torch.testing.assert_close(cell.norm.state_dict(), other.norm.state_dict())


data = np.ones(3)  # Cells name an attribute so, and must not be taken to read this.
SETTINGS = {"gain": 1.0}


def squash(x):
    return x.tanh()


class Tunable(cells.ChildSumTreeLSTMCell):
    shift = 0.0

    def reduce_func(self, nodes):
        states = super().reduce_func(nodes)
        return states | {"h": squash(states["h"] * SETTINGS["gain"] + self.shift)}


def doubled(self, edges):
    return {"h": 2 * edges.src["h"], "c": edges.src["c"]}


@pytest.mark.parametrize(
    "change",
    [
        lambda cell, patch: cell.from_sum.weight.data.mul_(2),
        lambda cell, patch: setattr(
            cell.from_sum, "weight", nn.Parameter(cell.from_sum.weight * 2)
        ),
        lambda cell, patch: setattr(cell, "shift", 0.5),
        lambda cell, patch: patch.setattr(Tunable, "shift", 0.5),
        lambda cell, patch: patch.setitem(SETTINGS, "gain", 3.0),
        lambda cell, patch: patch.setitem(globals(), "squash", torch.sigmoid),
        lambda cell, patch: setattr(
            cell, "__class__", type("Mine", (Tunable,), {"message_func": doubled})
        ),
        lambda cell, patch: setattr(cell, "message_func", partial(doubled, cell)),
        lambda cell, patch: setattr(cell, "apply_node_func", lambda nodes: {"h": -nodes.data["h"]}),
        lambda cell, patch: patch.setattr(cells.ChildSumTreeLSTMCell, "message_func", doubled),
        lambda cell, patch: setattr(cell, "from_sum", nn.Sequential(cell.from_sum, nn.ReLU())),
        lambda cell, patch: setattr(cell.from_sum, "bias", nn.Parameter(noise(3 * WIDTH))),
        lambda cell, patch: setattr(cell.from_child, "forward", lambda x: x),
    ],
)
def test_a_changed_cell_is_fused_as_it_is_now(change, monkeypatch):
    cell, fields = Tunable(input_width=WIDTH, hidden_width=WIDTH).double(), fields_of()
    before = compare(cell, fields)["h"]
    change(cell, monkeypatch)
    assert not torch.allclose(compare(cell, fields)["h"], before, atol=1e-4)


def test_hooks_are_called_while_they_are_there(said):
    cell, fields = Tunable(input_width=WIDTH, hidden_width=WIDTH).double(), fields_of()
    before = compare(cell, fields)["h"]
    with cell.from_child.register_forward_hook(lambda layer, given, result: 2 * result):
        assert not torch.allclose(compare(cell, fields, engine="auto")["h"], before, atol=1e-4)
    assert torch.equal(compare(cell, fields)["h"], before)
    assert said() == ["Tunable runs on the slower engine 'planned', because a layer has hooks"]


def test_dropout_is_drawn_for_each_child_and_only_in_training():
    cell = Parts(lambda s, x, m: s.drop(m * x[:, None]).sum(1))
    batch = dt.batch([dt.Tree.from_brackets("(S (A) (B))")] * 2000)
    x = torch.ones(batch.num_nodes, WIDTH, dtype=torch.float64, requires_grad=True)

    def roots():
        return dt.propagate(batch, cell, {"x": x, "h": x.detach()}, engine="fused")["h"][
            batch.roots
        ]

    first = roots()
    shares = (first * 0.75).round().long().flatten().bincount() / first.numel()
    torch.testing.assert_close(shares, torch.tensor([1, 6, 9]) / 16, atol=0.02, rtol=0)
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0][batch.roots], first)
    assert not torch.equal(first, roots())
    cell.eval()
    assert (roots() == 2).all()
    cell.train()
    assert (roots() != 2).any()


def test_the_first_batch_is_like_any_other(monkeypatch):
    forget_checks()
    cell, fields, runs = Parts(lambda s, x, m: s.u(s.drop(m)).sum(1).tanh()), fields_of(), []
    for _ in range(2):
        torch.manual_seed(1)
        cell.zero_grad()
        h = dt.propagate(BATCH, cell, fields, engine="fused")["h"]
        h.sum().backward()
        runs.append((h, cell.u.weight.grad, torch.rand(1)))
    assert engine._PASSED
    assert all(map(torch.equal, *runs))


def test_second_derivatives():
    cell = Parts(lambda s, x, m: (s.u(x) * s.u(m).max(1)[0] + FUSABLE["attention"](s, x, m)).tanh())
    fields, results = fields_of(), []
    fields["h"] = fields["x"].sin()
    for name in ("fused", "prop_nodes"):
        h = dt.propagate(BATCH, cell, fields, engine=name)["h"]
        (slope,) = torch.autograd.grad(h.square().sum(), fields["x"], create_graph=True)
        results.append(slope)
    assert_same_with_gradients(*results, [fields["x"], cell.u.weight, cell.v.weight])


def test_states_may_be_changed_in_place_before_the_backward_pass():
    cell, fields = Parts(FUSABLE["attention"]), fields_of()
    assert_same_with_gradients(
        *(dt.propagate(BATCH, cell, fields, engine=e)["h"].mul_(3) for e in ("fused", "planned")),
        [fields["x"], fields["h"], cell.u.weight],
    )


def test_the_first_batch_under_checkpointing_with_a_weight_from_the_callers_graph(monkeypatch):
    forget_checks()
    cell, fields = Parts(lambda s, x, m: (m.sum(1) @ s.made + x @ s.matrix).tanh()), fields_of()

    def run(name):
        return dt.propagate(BATCH, cell, fields, engine=name)["h"]

    cell.made = cell.matrix.tanh()
    found = checkpoint(run, "fused", use_reentrant=False)
    assert_same_with_gradients(found, run("prop_nodes"), [fields["x"], cell.matrix])


def test_a_step_leaves_no_tensor_to_the_garbage_collector():
    cell = cells.TreeMemoryCell(input_width=3, hidden_width=WIDTH).double()
    batch, alive = dt.batch(parses()), []
    for _ in range(2):
        gc.disable()
        x = Lookup(noise(3, 3) * 2, torch.randint(3, (batch.num_nodes,)))
        run_cell(cell, batch, x, "fused")["h"].sum().backward()
        table, x = weakref.ref(x.table), None
        alive.append(table() is not None)
        gc.enable()
    assert not alive[1]


def test_torchs_transforms_run_on_planned():
    cell, fields = Parts(FUSABLE["attention"]), fields_of()

    def total(x):
        return dt.propagate(BATCH, cell, fields | {"x": x})["h"].sum()

    (expected,) = torch.autograd.grad(total(fields["x"]), fields["x"])
    torch.testing.assert_close(torch.func.grad(total)(fields["x"]), expected)


def test_a_lookup_out_of_range_is_reported():
    fields = fields_of() | {"x": Lookup(noise(2, WIDTH), torch.full((BATCH.num_nodes,), 2))}
    with pytest.raises(IndexError, match="out of range"):
        dt.propagate(BATCH, Parts(FUSABLE["attention"]), fields, engine="fused")


@pytest.mark.parametrize(
    ("edit", "rows"),
    [
        (lambda x: x, 3),
        (lambda x: x - x.mean(0), None),
        (lambda x: F.dropout(x, 1e-12), None),
        (lambda x: x / len(x), None),
    ],
)
def test_the_initial_state_is_shared_among_equal_inputs_only_where_that_is_right(edit, rows):
    class Cell(MeanCell):
        def initial_state(self, x):
            return super().initial_state(edit(x))

    cell = Cell(input_width=WIDTH, hidden_width=WIDTH).double()
    x = Lookup(noise(3, WIDTH), torch.randint(3, (BATCH.num_nodes,)))
    assert starts_row_by_row(cell, x.table, BATCH.num_nodes) == bool(rows)
    assert_same_with_gradients(
        *(run_cell(cell, BATCH, x, name)["h"] for name in ("auto", "prop_nodes")),
        [x.table, *cell.parameters()],
    )


class ReadsStarts(MeanCell):
    """Reads initial values at its own node and at its children, and overwrites its input."""

    def initial_state(self, x):
        own = self.u(self.w(x).relu())
        return {"x": x.tanh(), "own": own, "h": own.sigmoid(), "c": x.new_ones(len(x), 1)}

    def message_func(self, edges):
        return {"m": edges.src["h"] * edges.src["own"] + edges.src["x"] * edges.src["c"]}

    def reduce_func(self, nodes):
        m = self.u(nodes.mailbox["m"][:, 0]) + nodes.mailbox["m"].mean(1)
        return {"h": (m + nodes.data["h"]).tanh(), "x": nodes.data["x"] * m}


@pytest.mark.parametrize(
    "kind", [ReadsStarts, cells.TreeMemoryCell, cells.TreeGRUCell, cells.TagGatedTreeLSTMCell]
)
def test_a_sweep_computes_the_initial_state_itself(kind, monkeypatch):
    cell, batch = kind(input_width=WIDTH, hidden_width=WIDTH).double(), dt.batch(parses(20))
    x = Lookup(noise(120, WIDTH), torch.randint(120, (batch.num_nodes,)))
    tag = noise(batch.num_nodes, 50)
    expected = run_cell(cell, batch, dense(x), "prop_nodes", tag=tag)["h"]
    monkeypatch.setattr(initial_state, "propagate", None)
    found = run_cell(cell, batch, x, "auto", tag=tag)["h"]
    assert_same_with_gradients(found, expected, [x.table, tag, *cell.parameters()])
