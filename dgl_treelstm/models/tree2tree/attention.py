"""Attention over the source tree's nodes."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor, nn

from ...graphs.batching import Batch
from .encoder import Encoded, padded_rows


class Memory(NamedTuple):
    states: Tensor  # (trees, most nodes, width)
    hidden: Tensor  # (trees, 1, heads, most nodes)

    @staticmethod
    def of(source: Encoded) -> Memory:
        grid, real, _ = padded_rows(source.batch)
        states = source.nodes.index_select(0, grid.flatten()).unflatten(0, grid.shape)
        return Memory(states, ~(real.unsqueeze(2) & source.visible[grid]).mT.unsqueeze(1))


class Attention(nn.Module):
    """The sum over heads of ``softmax(M W q) M``, with M the source nodes that a head may read.

    A tree gets two heads: one for its leaves and one for all its nodes. With the second alone,
    attention settles on the phrases early, and never learns to align words.
    """

    def __init__(self, query_width: int, width: int, heads: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, heads * width, bias=False)

    @staticmethod
    def _read(queries: Tensor, states: Tensor, hidden: Tensor) -> Tensor:
        trees, count, width = *queries.shape[:2], states.shape[2]
        scores = (queries.reshape(trees, -1, width) @ states.mT).unflatten(1, (count, -1))
        return scores.masked_fill(hidden, -1e4).softmax(-1).sum(2) @ states

    def forward(self, queries: Tensor, memory: Memory, owners: Batch | Tensor) -> Tensor:
        """``owners`` is the batch with a row for each query, or each query's tree."""
        queries = self.query(queries)
        if isinstance(owners, Tensor):
            return self._read(
                queries.unsqueeze(1), memory.states[owners], memory.hidden[owners]
            ).squeeze(1)
        grid, _, cells = padded_rows(owners)
        read = self._read(queries.index_select(0, grid.flatten()).unflatten(0, grid.shape), *memory)
        return read.flatten(0, 1).index_select(0, cells)
