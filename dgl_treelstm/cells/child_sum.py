"""The child-sum TreeLSTM (Tai, Socher and Manning 2015)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State


class ChildSumTreeLSTMCell(nn.Module):
    """Any number of children, in no order::

        h̃ = Σ_k h_k
        i, o = σ(W x + U h̃ + b)
        u = tanh(W_u x + U_u h̃ + b_u)
        f_k = σ(W_f x + U_f h_k + b_f)
        c = i ⊙ u + Σ_k f_k ⊙ c_k
        h = o ⊙ tanh(c)

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` and ``c`` are ``(nodes, hidden_width)``.
    """

    output_field = "h"
    max_children = None

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(input_width, 4 * hidden_width)
        self.from_sum = nn.Linear(hidden_width, 3 * hidden_width, bias=False)
        self.from_child = nn.Linear(hidden_width, hidden_width, bias=False)

    def initial_state(self, x: Tensor) -> State:
        """The same equations at a node without children."""
        i, o, u, _ = self.from_input(x).chunk(4, dim=1)
        c = i.sigmoid() * u.tanh()
        return {"x": x, "h": o.sigmoid() * c.tanh(), "c": c}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce_func(self, nodes: Any) -> State:
        h_children, c_children = nodes.mailbox["h"], nodes.mailbox["c"]
        x_i, x_o, x_u, x_f = self.from_input(nodes.data["x"]).chunk(4, dim=1)
        h_i, h_o, h_u = self.from_sum(h_children.sum(1)).chunk(3, dim=1)
        f = torch.sigmoid(x_f.unsqueeze(1) + self.from_child(h_children))
        c = torch.sigmoid(x_i + h_i) * torch.tanh(x_u + h_u) + (f * c_children).sum(1)
        return {"h": torch.sigmoid(x_o + h_o) * c.tanh(), "c": c}
