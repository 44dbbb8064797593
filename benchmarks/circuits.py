"""``propagate`` on EPFL's circuits, against a loop over levels in PyTorch Geometric.

Both run the same weights on one graph, and neither's time includes working out its order.
"""

from __future__ import annotations

import argparse
import resource
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data

import dgl_treelstm as dt
from dgl_treelstm.datasets.aiger import Circuit, read_aiger

from .contestants import DATA
from .level_loop import LevelLoop, SummingGRUCell
from .speed import seconds

CELLS: dict[str, Any] = {"dagnn": dt.cells.DAGNNCell, "gru": SummingGRUCell}
#: From a cell and the nodes' inputs to their states.
Sweep = Callable[[Any, Tensor], Tensor]
#: In training, the loop that writes in place can only be the faster up to so many nodes.
_FEW_NODES = 4000


def as_data(circuit: Circuit) -> Data:
    """Whether each node is a gate and whether each wire is inverted, one-hot, and some targets."""
    sources, destinations, is_inverted = map(torch.from_numpy, circuit.edges())
    return Data(
        x=functional.one_hot((torch.arange(len(circuit)) >= circuit.first_gate).long(), 2).float(),
        edge_index=torch.stack([sources, destinations]),
        edge_attr=functional.one_hot(is_inverted.long(), 2).float(),
        y=torch.from_numpy(circuit.product_rule()).float(),
    )


def propagated(graph: Data, cell: Any, x: Tensor) -> Tensor:
    """Our sweep."""
    return dt.propagate(graph, cell, cell.initial_state(x), edata={"edge": graph.edge_attr})["h"]


class Model(nn.Module):
    """A linear layer, a sweep, and a number for each node."""

    def __init__(self, cell: str, width: int, input_width: int) -> None:
        super().__init__()
        self.embed, self.head = nn.Linear(2, input_width), nn.Linear(width, 1)
        self.cell = CELLS[cell](input_width=input_width, hidden_width=width, edge_width=2)
        self.optimizer = torch.optim.SGD(self.parameters(), lr=1e-3)

    def forward(self, graph: Data, sweep: Sweep) -> Tensor:
        result: Tensor = self.head(sweep(self.cell, self.embed(graph.x)))[:, 0]
        return result

    def step(self, graph: Data, sweep: Sweep) -> None:
        self.optimizer.zero_grad()
        functional.mse_loss(self(graph, sweep), graph.y).backward()
        self.optimizer.step()

    @torch.inference_mode()
    def infer(self, graph: Data, sweep: Sweep) -> None:
        self(graph, sweep)


def fastest(works: Sequence[Callable[[], None]], patience: float) -> list[float]:
    """Each work's least time. They take turns, each until it has had ``patience`` seconds."""
    times: list[list[float]] = [[] for _ in works]
    while waiting := [n for n, own in enumerate(times) if sum(own) < patience]:
        for n in waiting:
            times[n].append(seconds(works[n], torch.device("cpu")))
    return list(map(min, times))


def report_growth(model: Model, circuit: Circuit, patience: float) -> None:
    """The memory that a first training step adds, and the time of later ones on parts of it."""
    graph, before = as_data(circuit), psutil.Process().memory_info().rss
    model.step(graph, partial(propagated, graph))
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    print(f"The first training step on {len(circuit):,} nodes adds {added / 1e6:.0f} MB.")
    for share in (8, 4, 2, 1):
        graph = as_data(Circuit(circuit.input_count, circuit.gates[: len(circuit.gates) // share]))
        (work := partial(model.step, graph, partial(propagated, graph)))()
        start, busy = time.perf_counter(), time.process_time()
        (taken,) = fastest([work], patience)
        cores = (time.process_time() - busy) / (time.perf_counter() - start)
        each = 1e6 * taken / graph.num_nodes
        print(f"{graph.num_nodes:,} nodes: {each:.1f} µs a node, with {cores:.1f} cores busy")


def report_ratios(model: Model, circuits: dict[str, Circuit], patience: float) -> None:
    """A row for each circuit. The loop's time is that of the faster of its two forms."""
    print("\n| circuit | nodes | levels | train, ms | loop | ratio | infer, ms | loop | ratio |")
    print("|---|" + "---:|" * 8)
    ratios = []
    for name, circuit in circuits.items():
        graph = as_data(circuit)
        loop = LevelLoop(graph)
        ours: Sweep = partial(propagated, graph)
        in_training: list[Any] = [loop.carrying, *[loop.in_place] * (len(circuit) <= _FEW_NODES)]
        row = f"| {name} | {len(circuit):,} | {len(loop.sizes):,} |"
        for work, loops in ((model.step, in_training), (model.infer, [loop.in_place])):
            work(graph, ours)
            own, *others = fastest([partial(work, graph, way) for way in (ours, *loops)], patience)
            ratios.append(min(others) / own)
            row += f" {1000 * own:.2f} | {1000 * min(others):.1f} | {ratios[-1]:.1f}× |"
        print(row, flush=True)
    training, inference = map(statistics.geometric_mean, np.reshape(ratios, (-1, 2)).T)
    print(f"| geometric mean | | | | | {training:.1f}× | | | {inference:.1f}× |")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("circuits", nargs="*", help="by name; all of them by default")
    parser.add_argument("--data-dir", type=Path, default=DATA)
    parser.add_argument("--cell", choices=CELLS, default="dagnn")
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--input-width", type=int, default=64)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--patience", type=float, default=0.25, help="seconds for each time")
    options = parser.parse_args(arguments)
    folder = options.data_dir / "epfl"
    if not (names := options.circuits or sorted(path.stem for path in folder.glob("*.aig"))):
        parser.error(f"{folder} has no .aig files")
    circuits = {name: read_aiger(folder / f"{name}.aig") for name in names}
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    model = Model(options.cell, options.width, options.input_width)
    widths = f"{options.input_width} to {options.width} wide"
    print(f"{options.cell}, {widths}, on {options.threads} thread(s)")
    report_growth(model, max(circuits.values(), key=len), options.patience)
    report_ratios(model, circuits, options.patience)


if __name__ == "__main__":
    main()
