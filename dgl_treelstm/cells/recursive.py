"""The plain recursive network (Socher et al. 2011)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State, padded


class RecursiveCell(nn.Module):
    """Up to N children and no gates. Absent children count as zero::

        h = tanh(W x + Σ_k U_k h_k + b)

    Args:
        max_children: N, the most children that a node may have.

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` is ``(nodes, hidden_width)``.
    """

    output_field = "h"

    def __init__(self, *, input_width: int, hidden_width: int, max_children: int = 2) -> None:
        super().__init__()
        self.max_children = max_children
        self.from_input = nn.Linear(input_width, hidden_width)
        self.from_children = nn.Linear(max_children * hidden_width, hidden_width, bias=False)

    def initial_state(self, x: Tensor) -> State:
        return {"x": x, "h": torch.tanh(self.from_input(x))}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"]}

    def reduce_func(self, nodes: Any) -> State:
        h_children = padded(nodes.mailbox["h"], self.max_children).flatten(1)
        return {"h": torch.tanh(self.from_input(nodes.data["x"]) + self.from_children(h_children))}
