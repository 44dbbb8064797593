"""From node states to one vector a tree."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.errors import InputError

from .settings import READOUTS

#: A sum over so many nodes is about as large as one node's state.
_FEW_NODES = 16


def per_tree(values: Tensor, batch: Batch, reduction: str, rows: Tensor | None = None) -> Tensor:
    """Reduce the rows of each tree's nodes to one; or only those that are among ``rows``."""
    trees = batch.tree_ids
    if rows is not None:
        values, trees = values.index_select(0, rows), trees.index_select(0, rows)
    index = trees.unsqueeze(1).expand_as(values)
    return values.new_zeros(len(batch), values.shape[1]).scatter_reduce(
        0, index, values, reduction, include_self=False
    )


class Readout(nn.Module):
    """Makes one vector of a tree's node states.

    Args:
        kind: ``root`` for the root's state, or the maximum over a DAG's sinks; ``mean`` or ``max``
            over all nodes; ``attention`` for a mean with learned weights; or ``max-sum`` for
            ``max h + asinh(W Σ h / 16)``. The sum lets a model count, and ``asinh`` keeps it small
            for a graph of any size.
        width: The width of the states. Only the last two kinds need it.
    """

    def __init__(self, kind: str = "root", *, width: int = 0) -> None:
        super().__init__()
        if kind not in READOUTS or (kind in ("attention", "max-sum") and width < 1):
            raise InputError(
                f"a read-out is root, mean, max, or attention or max-sum with a width, not {kind!r}"
            )
        self.kind = kind
        if kind == "max-sum":
            self.of_sum = nn.Parameter(torch.zeros(width, width))
        if kind == "attention":
            self.score = nn.Sequential(
                nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, bias=False)
            )

    def forward(self, batch: Batch, states: Tensor) -> Tensor:
        """From a batch's states, ``(nodes, width)``, to its vectors, ``(trees, width)``."""
        if self.kind == "root" and batch.has_dags:
            return per_tree(states, batch, "amax", batch.sinks)
        if self.kind == "root":
            return states.index_select(0, batch.roots)
        if self.kind == "max-sum":
            sums = per_tree(states.to(self.of_sum.dtype), batch, "sum") / _FEW_NODES
            return per_tree(states, batch, "amax") + torch.asinh(sums @ self.of_sum)
        if self.kind != "attention":
            return per_tree(states, batch, "amax" if self.kind == "max" else "mean")
        scores = self.score(states).to(states.dtype)
        weights = torch.exp(scores - per_tree(scores.detach(), batch, "amax")[batch.tree_ids])
        return per_tree(weights * states, batch, "sum") / per_tree(weights, batch, "sum")
