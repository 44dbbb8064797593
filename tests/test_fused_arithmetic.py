"""Fused arithmetic equals torch's at infinities, NaN, zeros, ties, masks and overflow."""

import itertools
import math
import os
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

import dgl_treelstm as dt
from dgl_treelstm.compiler import engine, in_torch

from .helpers import T

INF, NAN = math.inf, math.nan


def named(home, names):
    return {name: getattr(home, name) for name in names.split()}


UNARY = {
    **named(torch, "exp log sqrt tanh sigmoid erf sin cos neg reciprocal square rsqrt log1p abs"),
    **named(F, "relu leaky_relu hardtanh relu6 hardsigmoid elu selu gelu silu softplus mish"),
    **{f"pow {n}": lambda x, n=n: x**n for n in (0, 1, 3, 5, 0.5, 1.5, 2.5, -0.5, -1, -1.5, -2)},
    "sign": torch.sign,
    "softsign": F.softsign,
    "logsigmoid": F.logsigmoid,
    "gelu by tanh": lambda x: F.gelu(x, approximate="tanh"),
    "softplus with a slope": lambda x: F.softplus(x, beta=2, threshold=1),
    "rpow": lambda x: 3**x,
    "rdiv": lambda x: 3 / x,
    "rsub": lambda x: 1 - x,
    "plus zero": lambda x: 1 / (x + 0),
    "minus zero": lambda x: 1 / (x * -0.0),
    "clamp": lambda x: x.clamp(-1, 0.5),
    "clamp_min": lambda x: x.clamp_min(0.5),
    "clamp_max": lambda x: x.clamp_max(1),
    "crossed clamp": lambda x: x.clamp(1, -1),
    "log of sigmoid": lambda x: x.sigmoid().log(),
    "log of exp": lambda x: x.exp().log(),
    "detach": lambda x: x.detach() * x,
}
BINARY = {
    **named(torch, "add sub mul div maximum minimum"),
    **{
        n: lambda a, b, f=f: a.where(f(a, b), b)
        for n, f in named(torch, "gt ge lt le eq ne").items()
    },
    "clamp by a tensor": lambda a, b: a.clamp(min=b),
    "clamp below a tensor": lambda a, b: a.clamp(max=b),
    "masked_fill": lambda a, b: a.masked_fill(~(b > 0) & (a != 1) | b.bool(), -INF) + b,
}
TERNARY = {
    "lerp": torch.lerp,
    "clamp by tensors": torch.clamp,
    "addcmul": torch.addcmul,
    "addcdiv": torch.addcdiv,
}
REDUCTIONS = {
    **named(torch, "sum mean amax amin logsumexp"),
    "max": lambda x, dim: x.max(dim).values,
    "min": lambda x, dim: x.min(dim).values,
    "norm": lambda x, dim: x.norm(dim=dim),
    "softmax": lambda x, dim: x.softmax(dim).amin(dim),
    "log_softmax": lambda x, dim: x.log_softmax(dim).sum(dim),
    "normalize": lambda x, dim: F.normalize(x, dim=dim).sum(dim),
}
FEW = [0.0, 0.25, 1.0, -2.0, INF, -INF, NAN]
BACKENDS = {"torch": in_torch, "triton": engine.gpu}
each_backend = pytest.mark.parametrize(
    ("backend", "dtype"),
    [("triton", torch.float32)]  # The tests of Triton run this file under its interpreter.
    if os.environ.get("TRITON_INTERPRET")
    else [
        ("compiled", torch.float32),
        pytest.param("compiled", torch.float64, marks=pytest.mark.slow),
        ("torch", torch.float32),
    ],
)


def specials(dtype):
    limits = torch.finfo(dtype)
    ends = [math.log(limits.max) + step for step in (-0.7, -0.2, 0.1, 10, 30)]
    sizes = [0.0, limits.tiny, 1e-10, 0.25, 0.5, 1.0, 3.0, 6.0, 20.0, *ends, 1e9, limits.max, INF]
    return [*sizes, *(-size for size in sizes), NAN]


def agree(found, expected, tolerance):
    """Elementwise. Below the smallest normal number, only the lost digits are allowed for."""
    floor = tolerance * torch.finfo(found.dtype).tiny * 4
    return torch.isclose(found, expected, rtol=tolerance, atol=floor, equal_nan=True)


def with_gradients(y, inputs):
    return [
        y.detach(),
        *torch.autograd.grad(y, inputs, torch.full_like(y, 0.75), retain_graph=True),
    ]


def differences(name, found, references, inputs, margin):
    """Torch's loops over whole vectors and over single numbers differ here and there."""
    tolerance = torch.finfo(found[0].dtype).eps * 300
    for part, ours in enumerate(found):
        is_right = torch.zeros_like(ours, dtype=torch.bool)
        for theirs in (reference[part].view_as(ours) for reference in references):
            is_right |= agree(ours, theirs, tolerance) | (
                (ours - theirs).abs() < margin * tolerance
            )
        wrong = [
            (
                [x.flatten()[n].item() for x in inputs] or int(n),
                *(y.flatten()[n].item() for y in (ours, theirs)),
            )
            for n in (~is_right).flatten().nonzero()[:8, 0]
        ]
        if wrong:
            yield f"{name}, {'gradient' if part else 'value'}: {wrong}"


#: These subtract nearly equal numbers, in torch too, so their small results have few digits.
CANCELLING = ("tanh", "sigmoid", "erf", "elu", "selu", "gelu", "gelu by tanh", "silu", "mish")
CANCELLING += ("log of sigmoid",)


@each_backend
@pytest.mark.parametrize("functions", [UNARY, BINARY, TERNARY], ids=["unary", "binary", "ternary"])
def test_elementwise_functions(functions, backend, dtype, monkeypatch):
    if backend != "compiled":
        monkeypatch.setattr(engine, "backend_for", lambda *_: BACKENDS[backend])
    monkeypatch.setattr(engine, "disagreement", lambda *_: "")  # This test is the stricter.
    count = 1 if functions is UNARY else 2 if functions is BINARY else 3
    values = FEW if functions is TERNARY else specials(dtype)
    columns = torch.tensor(list(itertools.product(values, repeat=count)), dtype=dtype).T
    fields = {
        f"{name} {n}": columns[n].repeat(2, 1).requires_grad_()
        for name in functions
        for n in range(count)
    }
    cell = SimpleNamespace(
        message_func=lambda edges: {},
        reduce_func=lambda nodes: {},
        apply_node_func=lambda nodes: {
            name: function(*(nodes.data[f"{name} {n}"] for n in range(count)))
            for name, function in functions.items()
        },
    )
    states = dt.propagate(dt.batch([T("(A (B))")]), cell, fields, engine="fused")
    seeds = [torch.full_like(states[name], 0.75) for name in functions]
    gradients = torch.autograd.grad([states[n] for n in functions], list(fields.values()), seeds)
    failures = []
    for number, (name, function) in enumerate(functions.items()):
        inputs = [fields[f"{name} {n}"] for n in range(count)]
        found = [states[name].detach(), *gradients[number * count : (number + 1) * count]]
        whole = function(*(F.pad(x, (0, 64), value=1) for x in inputs))[:, :-64]
        single = function(*(x.repeat_interleave(2, 1)[:, ::2] for x in inputs))
        references = [with_gradients(y, inputs) for y in (whole, single)]
        failures += differences(name, found, references, inputs, 0.03 * (name in CANCELLING))
    assert not failures, "\n".join(failures)


@each_backend
@pytest.mark.parametrize("over", ["children", "ordered children", "columns"])
def test_reductions(over, backend, dtype, monkeypatch):
    if backend != "compiled":
        monkeypatch.setattr(engine, "backend_for", lambda *_: BACKENDS[backend])
    monkeypatch.setattr(engine, "disagreement", lambda *_: "")
    values = [*FEW, -1e9, torch.finfo(dtype).min]
    triples = torch.tensor(list(itertools.product(values, repeat=3)), dtype=dtype)
    # Whether these overflow before they meet infinity depends on the order of addition.
    triples = triples[((triples == values[-1]).sum(1) < 2) | (triples != INF).all(1)]
    batch = dt.batch([T("(S (A) (B) (C))")] * len(triples))
    rows = triples.repeat_interleave(4, 0) if over == "columns" else F.pad(triples, (0, 1))
    fields = {f"{n} x": rows.view(batch.num_nodes, -1).clone().requires_grad_() for n in REDUCTIONS}

    def read(nodes, name):
        if over == "columns":
            return nodes.data[f"{name} x"][..., None]
        mailbox = nodes.mailbox[name]
        return mailbox if over == "children" else mailbox.flip(1)

    cell = SimpleNamespace(
        message_func=lambda edges: {name: edges.src[f"{name} x"] for name in REDUCTIONS},
        reduce_func=lambda nodes: {n: f(read(nodes, n), 1) for n, f in REDUCTIONS.items()},
    )
    results = []
    for way in ("fused", "prop_nodes"):
        states = dt.propagate(batch, cell, fields, engine=way)
        outputs = [states[name][batch.roots] for name in REDUCTIONS]
        seeds = [torch.full_like(y, 0.75) for y in outputs]
        gradients = torch.autograd.grad(outputs, list(fields.values()), seeds)
        results.append(list(zip(outputs, gradients, strict=True)))
    failures = []
    for name, found, expected in zip(REDUCTIONS, *results, strict=True):
        failures += differences(name, found, [expected], [], 0.03)
    assert not failures, "\n".join(failures)


def test_layer_norm_of_equal_large_numbers():
    cell = SimpleNamespace(
        message_func=lambda edges: {"m": edges.src["h"].masked_fill(edges.src["h"] > 0, -1.1e9)},
        reduce_func=lambda nodes: {"h": F.layer_norm(nodes.mailbox["m"].sum(1), [19])},
    )
    fields = {"h": torch.ones(2, 19)}
    assert not dt.propagate(dt.batch([T("(A (B))")]), cell, fields, engine="fused")["h"][1].any()


def test_the_gradient_of_a_layer_norm_of_huge_numbers():
    cell = SimpleNamespace(
        message_func=lambda edges: {"m": edges.src["h"]},
        reduce_func=lambda nodes: {"h": F.layer_norm(nodes.mailbox["m"].sum(1) * 1e17, [5])},
    )
    batch, h = dt.batch([dt.Tree([1, -1], ["A", "S"])]), torch.randn(2, 5, requires_grad=True)
    found, expected = (
        torch.autograd.grad(dt.propagate(batch, cell, {"h": h}, engine=way)["h"][1, 0], h)
        for way in ("fused", "prop_nodes")
    )
    torch.testing.assert_close(found, expected)
