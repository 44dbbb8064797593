"""The gated recursive cell (Shen et al. 2019, "Ordered Memory")."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State, padded


class GatedRecursiveCell(nn.Module):
    """Up to N children, combined by a network of two layers. Absent children count as zero::

        u, z_u, z_1 … z_N = V ReLU(W x + Σ_k U_k h_k + b) + a
        h = LayerNorm(σ(z_u) ⊙ u + Σ_k σ(z_k) ⊙ h_k)

    A leaf has ``h = LayerNorm(W_l x + b_l)``. The hidden layer lets children interact before any
    gate, and the norm keeps a large tree's states like a small one's. The term ``W x`` is ours.

    Args:
        max_children: N, the most children that a node may have.
        expansion: The hidden layer is so many times ``hidden_width`` wide.

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` is ``(nodes, hidden_width)``.
    """

    output_field = "h"

    def __init__(
        self, *, input_width: int, hidden_width: int, max_children: int = 2, expansion: int = 4
    ) -> None:
        super().__init__()
        self.max_children, inner = max_children, expansion * hidden_width
        self.leaf = nn.Linear(input_width, hidden_width)
        self.from_input = nn.Linear(input_width, inner)
        self.from_children = nn.Linear(max_children * hidden_width, inner, bias=False)
        self.gates = nn.Linear(inner, (2 + max_children) * hidden_width)
        self.norm = nn.LayerNorm(hidden_width)

    def initial_state(self, x: Tensor) -> State:
        return {"x": x, "h": self.norm(self.leaf(x))}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"]}

    def reduce_func(self, nodes: Any) -> State:
        h_children = padded(nodes.mailbox["h"], self.max_children)
        inner = self.from_input(nodes.data["x"]) + self.from_children(h_children.flatten(1))
        u, z_u, *z = self.gates(inner.relu()).chunk(2 + self.max_children, dim=1)
        kept = (torch.stack(z, dim=1).sigmoid() * h_children).sum(1)
        return {"h": self.norm(z_u.sigmoid() * u + kept)}
