"""A sweep as a loop over levels, the way a careful user of PyTorch Geometric writes it.

Each level's nodes and edges are worked out beforehand. Writing a level's states into one tensor is
fastest without gradients, but autograd then copies that whole tensor at each level. So there is a
second loop, which carries along only the states that later levels still read.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

import dgl_treelstm as dt


class SummingGRUCell(nn.Module):
    """A cell that is not built in: a GRU over the sum of the inputs, each scaled by its edge."""

    def __init__(self, *, input_width: int, hidden_width: int, edge_width: int) -> None:
        super().__init__()
        self.from_edge = nn.Linear(edge_width, hidden_width)
        self.gru = nn.GRUCell(input_width, hidden_width)

    def initial_state(self, x: Tensor) -> dict[str, Tensor]:
        return {"x": x, "h": x.new_zeros(x.shape[0], self.gru.hidden_size)}

    def message_func(self, edges: Any) -> dict[str, Tensor]:
        return {"m": edges.src["h"] * self.from_edge(edges.data["edge"])}

    def reduce_func(self, nodes: Any) -> dict[str, Tensor]:
        return {"h": nodes.mailbox["m"].sum(1).tanh()}

    def apply_node_func(self, nodes: Any) -> dict[str, Tensor]:
        return {"h": self.gru(nodes.data["x"], nodes.data["h"])}


def _aggregated(cell: Any, h: Tensor, edge: Tensor, receivers: Tensor, size: int) -> Tensor:
    """The cell's message and reduce functions in PyG's terms. ``h`` has a row for each edge."""
    if isinstance(cell, SummingGRUCell):
        return scatter(h * cell.from_edge(edge), receivers, dim_size=size).tanh()
    scale, shift = cell.from_edge(edge).chunk(2, dim=1)
    z = torch.tanh((1 + scale) * h + shift)
    return scatter(softmax(cell.score(z), receivers, num_nodes=size) * z, receivers, dim_size=size)


class LevelLoop:
    """The two loops over one graph, with all their indices. Nodes are sorted by level within."""

    def __init__(self, graph: Any) -> None:
        size, (sources, destinations) = graph.num_nodes, graph.edge_index
        levels = torch.from_numpy(dt.Dag(graph.edge_index.T.numpy(), ["X"] * size).levels)
        self.order = levels.argsort(stable=True)
        self.rank = self.order.argsort()
        edges = self.rank[destinations].argsort(stable=True)
        self.sizes = levels.bincount().tolist()
        counts = levels[destinations].bincount().tolist()
        self.starts = np.cumsum([0, *self.sizes]).tolist()
        self.log_degrees = destinations.bincount(minlength=size).log1p()[:, None]
        self.edge_attrs = graph.edge_attr[edges].split(counts)
        self.sources = self.rank[sources[edges]].split(counts)
        ends = self.rank[destinations[edges]].split(counts)
        self.receivers = [own - start for own, start in zip(ends, self.starts, strict=False)]
        last_read = scatter(levels[destinations], self.rank[sources], 0, size, "max")
        #: For each level, the carried rows that it reads, and those that are carried past it.
        self.read, self.kept, carried = [], [], torch.arange(0)
        for level, own in enumerate(self.sources):
            self.read.append(torch.searchsorted(carried, own))
            self.kept.append((last_read[carried] > level).nonzero()[:, 0])
            carried = torch.cat(
                [carried[self.kept[-1]], torch.arange(*self.starts[level : level + 2])]
            )

    def _inputs(self, cell: Any, x: Tensor) -> tuple[Tensor, ...]:
        if not isinstance(cell, SummingGRUCell):
            x = torch.cat([x, self.log_degrees], dim=1)
        return x.index_select(0, self.order).split(self.sizes)

    def _level(self, cell: Any, level: int, x: Tensor, h: Tensor) -> Tensor:
        given = self.edge_attrs[level], self.receivers[level], self.sizes[level]
        states: Tensor = cell.gru(x, _aggregated(cell, h, *given) if level else None)
        return states

    def in_place(self, cell: Any, x: Tensor) -> Tensor:
        """All nodes' states, written into one tensor."""
        h = x.new_empty(len(x), cell.gru.hidden_size)
        for level, own in enumerate(self._inputs(cell, x)):
            new = self._level(cell, level, own, h.index_select(0, self.sources[level]))
            h[self.starts[level] : self.starts[level + 1]] = new
        return h.index_select(0, self.rank)

    def carrying(self, cell: Any, x: Tensor) -> Tensor:
        """All nodes' states, with no tensor of the whole graph's size inside the loop."""
        carried, states = x.new_empty(0, cell.gru.hidden_size), []
        for level, own in enumerate(self._inputs(cell, x)):
            states.append(self._level(cell, level, own, carried.index_select(0, self.read[level])))
            carried = torch.cat([carried.index_select(0, self.kept[level]), states[-1]])
        return torch.cat(states).index_select(0, self.rank)
