"""The decoder of the unfolding recursive auto-encoder (Socher et al. 2011)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State
from .split_gated import at_position


class UnfoldingCell(nn.Module):
    """Run with ``direction="down"``::

        h_k = tanh(W_k h + b_k)

    Args:
        positions: The most children that a node may have, each with its own ``W_k``.

    Fields: ``h`` is ``(nodes, hidden_width)``, and the root keeps its own. The edge field
    ``position`` is k.
    """

    output_field = "h"

    def __init__(self, *, hidden_width: int, positions: int = 2) -> None:
        super().__init__()
        self.positions = positions
        self.unfold = nn.Linear(hidden_width, positions * hidden_width)

    def initial_state(self, vectors: Tensor) -> State:
        """The root takes over the encoder's vector."""
        return {"h": vectors}

    def message_func(self, edges: Any) -> State:
        return {
            "h": at_position(self.unfold(edges.src["h"]).unflatten(1, (self.positions, -1)), edges)
        }

    def reduce_func(self, nodes: Any) -> State:
        return {"h": torch.tanh(nodes.mailbox["h"].squeeze(1))}
