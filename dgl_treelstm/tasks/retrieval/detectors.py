"""Which patterns a tree has anywhere in it."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.products import linear
from dgl_treelstm.models.readout import Readout


class Detectors(nn.Module):
    """Many linear functions of a node's state, each with its maximum over the tree::

        v_d = max_n W_d · h_n

    Only the winning nodes have gradients, so on a CPU no other products are kept.
    """

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.linear, self.readout = nn.Linear(width, count, bias=False), Readout("max")

    def forward(self, batch: Batch, states: Tensor) -> Tensor:
        """From ``(nodes, width)`` to ``(trees, count)``."""
        if type(batch) is Batch and states.is_cpu:
            with torch.autocast("cpu", enabled=False):
                sizes, weight = list(map(len, batch.trees)), self.linear.weight
                found: Tensor = _Winners.apply(states.to(weight.dtype), weight, sizes)
                return found
        plain: Tensor = self.readout(batch, self.linear(states))
        return plain


class _Winners(torch.autograd.Function):
    """Each detector's maximum over each tree, with a backward pass through the winners alone.

    Equal subtrees have equal states, and are tried once. Of a tie, the first node wins.
    """

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, sizes: list[int]) -> Tensor:
        maxima, winners, start = [], [], 0
        for own in states.contiguous().split(sizes):
            rows = own.numpy().view(f"V{own.shape[1] * own.element_size()}")
            distinct = torch.from_numpy(np.sort(np.unique(rows, return_index=True)[1]))
            products = linear(weight, own[distinct])
            best = torch.from_numpy(products.numpy().argmax(1))  # NumPy's is far faster.
            maxima.append(products.gather(1, best.unsqueeze(1)).flatten())
            winners.append(start + distinct[best])
            start += len(own)
        context.save_for_backward(states, weight, torch.stack(winners))
        return torch.stack(maxima)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        states, weight, winners = context.saved_tensors
        by_detector = winners.T.contiguous(), gradient.T.contiguous()
        of_weight = embedding_bag(
            by_detector[0], states, mode="sum", per_sample_weights=by_detector[1]
        )
        nodes, order = winners.flatten().sort(stable=True)
        starts = torch.from_numpy(np.searchsorted(nodes.numpy(), np.arange(len(states))))
        shares = gradient.flatten()[order]
        of_states = embedding_bag(
            order % len(weight), weight, starts, mode="sum", per_sample_weights=shares
        )
        return of_states, of_weight, None
