"""The N-ary TreeLSTM (Tai, Socher and Manning 2015); by default the binary one."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State, padded


class NaryTreeLSTMCell(nn.Module):
    """Up to N children, with weights for each position. Absent children count as zero::

        i, o = σ(W x + Σ_l U_l h_l + b)
        u = tanh(W_u x + Σ_l U_ul h_l + b_u)
        f_k = σ(W_f x + Σ_l U_kl h_l + b_f)
        c = i ⊙ u + Σ_k f_k ⊙ c_k
        h = o ⊙ tanh(c)

    Args:
        max_children: N, the most children that a node may have.

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` and ``c`` are ``(nodes, hidden_width)``.
    """

    output_field = "h"

    def __init__(self, *, input_width: int, hidden_width: int, max_children: int = 2) -> None:
        super().__init__()
        self.max_children = max_children
        self.from_input = nn.Linear(input_width, 4 * hidden_width)
        self.from_children = nn.Linear(
            max_children * hidden_width, (3 + max_children) * hidden_width, bias=False
        )

    def initial_state(self, x: Tensor) -> State:
        """The same equations at a node without children."""
        i, o, u, _ = self.from_input(x).chunk(4, dim=1)
        c = i.sigmoid() * u.tanh()
        return {"x": x, "h": o.sigmoid() * c.tanh(), "c": c}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce_func(self, nodes: Any) -> State:
        h_children = padded(nodes.mailbox["h"], self.max_children)
        c_children = padded(nodes.mailbox["c"], self.max_children)
        x_i, x_o, x_u, x_f = self.from_input(nodes.data["x"]).chunk(4, dim=1)
        h_i, h_o, h_u, *h_f = self.from_children(h_children.flatten(1)).chunk(
            3 + self.max_children, dim=1
        )
        f = torch.sigmoid(x_f.unsqueeze(1) + torch.stack(h_f, dim=1))
        c = torch.sigmoid(x_i + h_i) * torch.tanh(x_u + h_u) + (f * c_children).sum(1)
        return {"h": torch.sigmoid(x_o + h_o) * c.tanh(), "c": c}
