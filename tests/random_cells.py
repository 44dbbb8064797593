"""Cells composed at random from the operations that people write cells with."""

import importlib
import operator
import os
import random

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

UNARY = [
    *(torch.tanh, torch.sigmoid, torch.relu, F.gelu, F.silu, F.softplus, F.elu, F.leaky_relu),
    *(torch.sin, torch.abs, F.logsigmoid, F.hardtanh, F.softsign, torch.neg),
    lambda x: x.clamp(-0.5, 0.7),
    lambda x: (1 + x**2).rsqrt(),
    lambda x: (-x.square()).exp(),
    lambda x: 1 - x / 3,
    lambda x: x.softmax(-1),
    lambda x: F.log_softmax(x, dim=-1),
    lambda x: F.normalize(x + 0.1, dim=-1),
    lambda x: x - x.mean(-1, keepdim=True),
    lambda x: x * x.max(-1, keepdim=True).values,
    lambda x: x.roll(1, -1),
    lambda x: torch.where(x > 0.1, x, 0.3 * x),
    lambda x: x + x.detach() * 0.5,
    lambda x: x.clone().mul_(2).sigmoid_(),
]
BINARY = [
    *(torch.add, torch.sub, torch.mul, torch.maximum, torch.minimum),
    lambda a, b: a / (2 + b.tanh()),
    lambda a, b: torch.lerp(*torch.broadcast_tensors(a, b), 0.25),
    lambda a, b: a * (a * b).sum(-1, keepdim=True).sigmoid(),
    lambda a, b: a.masked_fill(b < 0, 0.5) + b,
]
POOLS = [
    lambda m: m.sum(1),
    lambda m: m.mean(1),
    lambda m: m.max(1)[0],
    lambda m: m.min(dim=1).values,
    lambda m: m.amax(1),
    lambda m: m.logsumexp(1),
    lambda m: m.sum(1) / m.shape[1] ** 0.5,
    lambda m: (m.softmax(1) * m).sum(1),
    lambda m: torch.bmm(m.mean(2).softmax(1).unsqueeze(1), m).squeeze(1),
    lambda m: m[:, 0] - m[:, -1] / 2,
]
#: What makes infinities, NaN or ties, or treats them in a way of its own.
SHARP_UNARY = [
    *(torch.sqrt, torch.log, torch.exp, torch.log1p, torch.reciprocal, torch.sign, F.mish, F.selu),
    *(F.relu6, torch.rsqrt),
    lambda x: x.abs() ** 1.5,
    lambda x: x.relu().sqrt(),
    lambda x: x.masked_fill(x < 0, -torch.inf).softmax(-1),
    lambda x: x.masked_fill(x < 0, -torch.inf).logsumexp(-1, keepdim=True) + x,
    lambda x: x.masked_fill(x > 0, -1e9).log_softmax(-1).exp(),
    lambda x: x.clamp(min=0).amin(-1, keepdim=True) + x,
    lambda x: x * (x == x.amax(-1, keepdim=True)),
    lambda x: x / x.norm(dim=-1, keepdim=True),
    lambda x: x.new_ones(len(x), *x.shape[1:]) - x,
    lambda x: x.reshape(x.size(0), -1).view(x.shape) * 2,
]
SHARP_BINARY = [
    torch.div,
    lambda a, b: a.clamp(min=b),
    lambda a, b: torch.where(a == b, a * 2, b),
    lambda a, b: torch.addcmul(a, a, b, value=0.5),
]
SHARP_POOLS = [
    lambda m: m.amin(1),
    lambda m: m.norm(dim=1),
    lambda m: (m * (m == m.amax(1, keepdim=True))).sum(1),
    lambda m: m.masked_fill(m < 0, -torch.inf).logsumexp(1).exp(),
    lambda m: m.masked_fill(m < 0, torch.finfo(m.dtype).min).amax(1).clamp(min=-1),
    lambda m: m.masked_fill(m < 0, -1e9).log_softmax(1).exp().sum(1),
    lambda m: (m - m.mean(1, keepdim=True)).square().mean(1).sqrt(),
]
#: A sharp cell reads this, in one of the ways of ``READS``.
gain = 1.0
READS = [
    lambda cell: cell.gain,
    lambda cell: operator.attrgetter("gain")(cell),
    lambda cell: vars(cell)["ga" + "in"],
    lambda cell: 1.0 if cell.training else cell.gain,
    lambda cell: float(cell.gains[0]),
    lambda cell: cell.gain_tensor.item(),
    lambda cell: cell.gain_tensor,
    lambda cell: importlib.import_module(__name__).gain,
    lambda cell: float(os.environ.get("RANDOM_CELL_GAIN", 1)),
]
ORDERS = [torch.gt, torch.le, torch.eq, torch.ne]


class RandomCell(nn.Module):
    """Fields ``x``, ``h`` and ``c`` and the edge field ``w`` are all ``width`` wide.

    A ``sharp`` one also uses the sharp operations, reads a gain and the whole numbers ``t``, and
    writes ``spare``, which it never reads.
    """

    def __init__(self, seed, width, sharp=False):
        super().__init__()
        self.parts = nn.ModuleList()
        self.vectors = nn.ParameterList()
        rng = random.Random(seed)
        self.gain, self.gains = 1.0, np.ones(1)
        self.register_buffer("gain_tensor", torch.tensor(1.0))

        def choice(plain, sharp_ones):
            return rng.choice(sharp_ones if sharp and rng.random() < 0.35 else plain)

        def layer(module):
            self.parts.append(module)
            return module

        def step():
            kind = rng.randrange(8)
            if kind < 2:
                unary = choice(UNARY, SHARP_UNARY)
                return lambda a, b: unary(a)
            if kind < 4:
                return choice(BINARY, SHARP_BINARY)
            if kind == 4:
                joined = layer(nn.Linear(2 * width, width))
                return lambda a, b: joined(torch.cat(torch.broadcast_tensors(a, b), -1))
            if kind == 5:
                gates = layer(nn.Linear(width, 3 * width, bias=rng.random() < 0.5))
                return lambda a, b: (g := gates(a).chunk(3, -1))[0].sigmoid() * b + g[2]
            if kind == 6:
                norm = layer(nn.LayerNorm(width))
                return lambda a, b: norm(a + b)
            self.vectors.append(torch.randn(width))
            self.vectors.append(torch.randn(width, width) / width**0.5)
            vector, matrix = self.vectors[-2], self.vectors[-1]
            return lambda a, b: a @ matrix.tanh() + b * vector

        def block(count):
            steps = [(step(), rng.randrange(99), rng.randrange(3)) for _ in range(count)]

            def run(*values):
                values = list(values)
                for function, first, back in steps:
                    values.append(function(values[-1 - back % 2], values[first % len(values)]))
                return values[-1] + values[-2]

            return run

        message, each, node, last = (block(rng.randint(1, 3 - sharp)) for _ in range(4))
        pool_h, pool_c = choice(POOLS, SHARP_POOLS), choice(POOLS, SHARP_POOLS)
        if sharp:
            spare, read, order = block(2), rng.choice(READS), rng.choice(ORDERS)
            carried = rng.random() < 0.5

        def message_func(edges):
            given = edges.data["w"], edges.dst["x"], edges.src["x"], edges.src["h"]
            m = message(*given) + edges.src["h"]
            if sharp:
                m = torch.where(order(edges.src["t"], edges.dst["t"])[:, None], m * read(self), m)
            return {"m": m, "c": edges.src["c"]}

        def reduce_func(nodes):
            x, m, c = nodes.data["x"], nodes.mailbox["m"], nodes.mailbox["c"]
            c = pool_c(each(x.unsqueeze(1).expand_as(m), c, m))
            # Where c is carried, only the parent's h depends on it.
            own = nodes.mailbox["c"].mean(1) if sharp and carried else c
            states = {"h": node(nodes.data["h"], own, x, pool_h(m)).tanh(), "c": c.tanh()}
            return states | ({"spare": spare(x, c)} if sharp else {})

        def apply_node_func(nodes):
            data = nodes.data
            states = {"h": last(data["x"], data["c"], data["h"]).tanh(), "c": data["c"] + data["h"]}
            return states | ({"spare": data["spare"] * 2} if sharp else {})

        self.message_func, self.reduce_func = message_func, reduce_func
        self.apply_node_func = apply_node_func if rng.random() < 0.4 else None

    def set_gain(self, number):
        global gain
        gain = self.gain = self.gains[0] = number
        self.gain_tensor.fill_(number)
        os.environ["RANDOM_CELL_GAIN"] = str(number)
