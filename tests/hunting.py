"""A hunt for inputs on which the fused engine differs from the reference.

    ./run python -m tests.hunting --cells 1000 --cases 20

A case is a random cell in a random state, on random trees or DAGs, with a loss on some of its
outputs. Its fields are smooth, full of ties, or sprinkled with zeros, infinities, NaN and huge
numbers.
"""

import argparse
import logging
import random
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import torch

import dgl_treelstm as dt
from dgl_treelstm.compiler import engine
from dgl_treelstm.engines.fields import Lookup, table_of

from .dags import random_dag
from .helpers import parses
from .random_cells import RandomCell

SPECIAL = [0.0, -0.0, 1.0, -1.0, torch.inf, -torch.inf, torch.nan, -1e9, 88.5, -88.0, 1e-30]
FIELDS = ("x", "h", "c", "spare")


def numbers(rng, kind, rows, width):
    x = torch.randn(rows, width)
    if kind == "ties":
        return (x * 2).round() / 2 if rng.random() < 0.5 else x[:1].repeat(rows, 1)
    for _ in range(rng.choice((0, 0, 1, 2)) if kind == "special" else 0):
        columns = slice(None) if rng.random() < 0.3 else rng.randrange(width)
        x[rng.randrange(rows), columns] = rng.choice(SPECIAL)
    return x


def random_case(rng, width, looks_up):
    graphs = parses(rng.randint(2, 3), 5, rng.randrange(10**6), most=3, least=1)
    if rng.random() < 0.5:
        dags = (random_dag(rng.randrange(10**6), most=5) for _ in range(2))
        graphs = [graphs[1], *dags]
    batch = dt.batch(graphs)
    size, kind = batch.num_nodes, rng.choice(("smooth", "ties", "special", "special"))
    fields = {key: numbers(rng, kind, size, width) for key in FIELDS}
    if looks_up:
        fields["x"] = Lookup(fields["x"], torch.randint(size, (size,)))
    fields["t"] = torch.randint(3, (size,)) + rng.choice([0] * 9 + [1_700_000_000])
    used = rng.choice((["h"], ["h"], ["c"], ["h", "c", "spare"]))
    seeds = {key: torch.randn(size, width) for key in used}
    return batch, fields, numbers(rng, kind, len(batch.edges), width), seeds


def outcome(cell, case, way, dtype=torch.float32, nudge=0.0):
    """The states, and the gradients of all inputs and weights, by name."""
    batch, given, w, seeds = case

    def own(x):
        if isinstance(x, Lookup):
            return Lookup(own(x.table), x.rows)
        if not x.is_floating_point():
            return x
        return (x * (1 + nudge * torch.randn_like(x).sign())).to(dtype).requires_grad_()

    fields, edata = {key: own(x) for key, x in given.items()}, {"w": own(w)}
    states = dt.propagate(batch, cell, fields, edata=edata, engine=way)
    sources = {key: table_of(fields[key]) for key in FIELDS} | edata | dict(cell.named_parameters())
    gradients = torch.autograd.grad(
        [states[key] for key in seeds],
        list(sources.values()),
        [seed.to(dtype) for seed in seeds.values()],
        allow_unused=True,
    )
    found = {key: states[key].detach() for key in FIELDS[1:]}
    return found | {f"d {key}": d for key, d in zip(sources, gradients, strict=True)}


def matches(ours, theirs):
    ours, theirs = ours.double(), theirs.double()
    margin = 1e-4 * (1 + float(theirs.nan_to_num(0, 0, 0).abs().max()))
    return torch.isclose(ours, theirs, rtol=2e-3, atol=margin, equal_nan=True)


def differences(found, expected):
    """By name, the kind of each difference."""
    kinds = {}
    for key, ours in found.items():
        theirs = expected[key]
        if ours is None or theirs is None:
            other = theirs if ours is None else ours
            if other is not None and other.nan_to_num(0).any():
                kinds[key] = "wrong"
            elif other is not None and (theirs is None or other.isnan().any()):
                kinds[key] = "zeros for none" if theirs is None else "fewer NaN"
        elif (wrong := ~matches(ours, theirs)).any():
            is_spared = key.startswith("d ") and theirs[wrong].isnan().all()
            kinds[key] = "fewer NaN" if is_spared else "wrong"
    return kinds


@contextmanager
def nudged_weights(cell, nudge):
    weights = [(x, x.data) for x in cell.parameters()]
    for x, data in weights:
        x.data = data * (1 + nudge * torch.randn_like(data))
    yield
    for x, data in weights:
        x.data = data


def verdict(cell, case):
    try:
        with mock.patch.object(engine, "disagreement", return_value=""):  # It would hide faults.
            found = outcome(cell, case, "fused")
    except dt.CellError as error:
        if not any(reason in str(error) for reason in ("whole numbers beyond", "not finite")):
            return f"refused: {error}"
        found, expected = (outcome(cell, case, way) for way in ("auto", "planned"))
        return "wrong" if differences(found, expected) else "stepped aside"
    expected = outcome(cell, case, "prop_nodes")
    kinds = differences(found, expected)
    if "wrong" not in kinds.values():
        return max(kinds.values(), default="equal")
    # Torch is no reference where its own answer turns on rounding.
    others = [outcome(cell.double(), case, "planned", torch.float64)]
    cell.float()
    for nudge in (0, *[2e-7, 1e-6] * 3):
        others.append(outcome(cell, case, "planned", nudge=nudge))
        with nudged_weights(cell, nudge):  # This keeps ties.
            others.append(outcome(cell, case, "planned"))
    unsure = {key for other in others for key in differences(other, expected)}
    if wrong := [key for key, kind in kinds.items() if kind == "wrong" and key not in unsure]:
        return f"wrong: {wrong}"
    return "ill-conditioned"


def hunt(seed, cases):
    """The verdict on each case of one cell."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    width, looks_up = rng.choice((2, 3, 17)), rng.random() < 0.5
    cell = RandomCell(seed, width, sharp=True)
    for number in range(cases):
        torch.manual_seed(seed * 1000 + number)
        cell.train(rng.random() < 0.5)
        cell.set_gain(rng.choice((1.5, 1.5, -0.5)))
        for parameter in cell.parameters():
            parameter.data += 0.01 * torch.randn_like(parameter)
        yield verdict(cell, random_case(rng, width, looks_up))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--cells", type=int, default=100)
    parser.add_argument("--cases", type=int, default=20, help="for each cell")
    options, counts = parser.parse_args(), Counter()
    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    for seed in range(options.first, options.first + options.cells):
        for number, found in enumerate(hunt(seed, options.cases)):
            counts[found.partition(":")[0]] += 1
            if found.startswith(("wrong", "refused")):
                print(f"cell {seed}, case {number}: {found}", flush=True)
    print(dict(counts))
