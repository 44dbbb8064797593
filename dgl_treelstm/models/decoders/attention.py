"""What a decoder is given of the source, and attention over its nodes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch, to_device
from dgl_treelstm.engines.products import Linear


class EncodedSource(NamedTuple):
    #: The root's state, ``(trees, width)``.
    h: Tensor
    c: Tensor
    #: Every node's state, ``(nodes, width)``, and which heads may read it, ``(nodes, heads)``.
    nodes: Tensor
    visible: Tensor
    batch: Batch


class Owners(NamedTuple):
    """Lays target nodes out tree by tree, so that one batched product meets all their sources."""

    trees: int
    most: int
    #: Each node's cell in a ``(trees, most)`` grid.
    cells: Tensor

    @staticmethod
    def of(counts: ArrayLike, device: torch.device) -> Owners:
        """From each tree's number of nodes."""
        sizes = np.asarray(counts)
        real = np.arange(sizes.max()) < sizes[:, None]
        return Owners(len(sizes), real.shape[1], to_device(np.flatnonzero(real), device))

    def spread(self, rows: Tensor) -> Tensor:
        grid = rows.new_zeros(self.trees * self.most, rows.shape[1])
        return grid.index_copy_(0, self.cells, rows).unflatten(0, (self.trees, self.most))

    def collect(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self.cells)


class Memory(NamedTuple):
    states: Tensor  # (trees, most nodes, width)
    hidden: Tensor  # (trees, 1, heads, most nodes)
    copy_labels: Tensor  # (trees, most nodes): the label that copying a node gives, or -1

    @staticmethod
    def of(source: EncodedSource) -> Memory:
        batch = source.batch
        owners = Owners.of([len(tree) for tree in batch.trees], batch.device)
        labels = batch.data.get("copy_labels", torch.full_like(batch.tree_ids, -1))
        return Memory(
            owners.spread(source.nodes),
            ~owners.spread(source.visible).mT.unsqueeze(1),
            owners.spread(labels.unsqueeze(1) + 1).squeeze(2) - 1,
        )

    def select(self, trees: Tensor) -> Memory:
        return Memory(*(part.index_select(0, trees) for part in self))


class Attention(nn.Module):
    """The sum over heads of ``softmax(M W q) M``, with M the source nodes that a head may read.

    A tree gets two heads: one for its leaves and one for all its nodes. With the second alone,
    attention settles on the phrases early, and never learns to align words.
    """

    def __init__(self, query_width: int, width: int, heads: int) -> None:
        super().__init__()
        self.query = Linear(query_width, heads * width, bias=False)

    def weights(self, queries: Tensor, memory: Memory, owners: Owners) -> Tensor:
        """``(trees, most target nodes, heads, most source nodes)``"""
        states = memory.states
        grid = owners.spread(self.query(queries)).view(owners.trees, -1, states.shape[2])
        scores = (grid @ states.mT).unflatten(1, (owners.most, -1))
        return scores.masked_fill(memory.hidden, -1e4).softmax(-1)

    def forward(self, queries: Tensor, memory: Memory, owners: Owners) -> Tensor:
        return owners.collect(self.weights(queries, memory, owners).sum(2) @ memory.states)
