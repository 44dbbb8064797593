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
    """What the encoder made of a batch of sources."""

    #: The root's state, ``(trees, width)``.
    h: Tensor
    c: Tensor
    #: Every node's state, ``(nodes, width)``, and which heads may read it, ``(nodes, heads)``.
    nodes: Tensor
    visible: Tensor
    batch: Batch


class Owners(NamedTuple):
    """Says which tree each of some nodes belongs to, by giving it a cell in a grid with a row a
    tree.

    Laid out so, all the target nodes meet their own sources in one batched product.
    """

    trees: int
    most: int
    #: Each node's cell in a ``(trees, most)`` grid.
    cells: Tensor

    @staticmethod
    def of(counts: ArrayLike, device: torch.device) -> Owners:
        """The layout of whole trees with so many nodes each."""
        sizes = np.asarray(counts)
        real = np.arange(sizes.max()) < sizes[:, None]
        return Owners(len(sizes), real.shape[1], to_device(np.flatnonzero(real), device))

    def spread(self, rows: Tensor) -> Tensor:
        """From ``(nodes, width)`` to ``(trees, most, width)``, with zeros in the empty cells."""
        grid = rows.new_zeros(self.trees * self.most, rows.shape[1])
        return grid.index_copy_(0, self.cells, rows).unflatten(0, (self.trees, self.most))

    def collect(self, grid: Tensor) -> Tensor:
        """The inverse of :meth:`spread`."""
        return grid.flatten(0, 1).index_select(0, self.cells)


class Memory(NamedTuple):
    """The sources' nodes, padded to a row for each tree, as attention and the pointer read them."""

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
        """The memory of some of the trees."""
        return Memory(*(part.index_select(0, trees) for part in self))


class Attention(nn.Module):
    """Attention over a source's nodes, summed over heads.

    A head gives ``softmax(M W q) M``, where M has the states of the nodes that it may read.

    A tree gets two heads: one for its leaves and one for all its nodes. With the second alone,
    attention settles on the phrases early, and never learns to align words.
    """

    def __init__(self, query_width: int, width: int, heads: int) -> None:
        super().__init__()
        self.query = Linear(query_width, heads * width, bias=False)

    def weights(self, queries: Tensor, memory: Memory, owners: Owners) -> Tensor:
        """The attention weights: ``(trees, most target nodes, heads, most source nodes)``."""
        states = memory.states
        grid = owners.spread(self.query(queries)).view(owners.trees, -1, states.shape[2])
        scores = (grid @ states.mT).unflatten(1, (owners.most, -1))
        return scores.masked_fill(memory.hidden, -1e4).softmax(-1)

    def forward(self, queries: Tensor, memory: Memory, owners: Owners) -> Tensor:
        """What each query reads of its source: ``(nodes, width)``."""
        return owners.collect(self.weights(queries, memory, owners).sum(2) @ memory.states)
