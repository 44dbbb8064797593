"""A child-sum tree GRU."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State


class TreeGRUCell(nn.Module):
    """Any number of children, each with its own reset gate. On a chain it is a GRU::

        h̃ = Σ_k h_k
        z = σ(W_z x + U_z h̃ + b_z)
        r_k = σ(W_r x + U_r h_k + b_r)
        n = tanh(W_n x + U_n Σ_k r_k ⊙ h_k + b_n)
        h = z ⊙ h̃ + (1 - z) ⊙ n

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` is ``(nodes, hidden_width)``.
    """

    output_field = "h"
    max_children = None

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(input_width, 3 * hidden_width)
        self.update = nn.Linear(hidden_width, hidden_width, bias=False)
        self.reset = nn.Linear(hidden_width, hidden_width, bias=False)
        self.candidate = nn.Linear(hidden_width, hidden_width, bias=False)

    def initial_state(self, x: Tensor) -> State:
        """The same equations at a node without children."""
        z, _, n = self.from_input(x).chunk(3, dim=1)
        return {"x": x, "h": (1 - z.sigmoid()) * n.tanh()}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"]}

    def reduce_func(self, nodes: Any) -> State:
        h_children = nodes.mailbox["h"]
        h_sum = h_children.sum(1)
        x_z, x_r, x_n = self.from_input(nodes.data["x"]).chunk(3, dim=1)
        z = torch.sigmoid(x_z + self.update(h_sum))
        r = torch.sigmoid(x_r.unsqueeze(1) + self.reset(h_children))
        n = torch.tanh(x_n + self.candidate((r * h_children).sum(1)))
        return {"h": z * h_sum + (1 - z) * n}
