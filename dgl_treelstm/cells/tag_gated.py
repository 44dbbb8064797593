"""A TreeLSTM whose gates see tags, the alternative to a hypernetwork that Xu et al. describe."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State, padded


class TagGatedTreeLSTMCell(nn.Module):
    """A binary TreeLSTM in which the tags of a node and its children open and close the gates::

        i, o, f_l, f_r = σ(W x + U [h_l; h_r] + T [t; t_l; t_r] + b)
        u = tanh(W_u x + U_u [h_l; h_r] + b_u)
        c = f_l ⊙ c_l + f_r ⊙ c_r + i ⊙ u
        h = o ⊙ tanh(c)

    Fields: ``x`` is ``(nodes, input_width)``; ``tag`` is ``(nodes, tag_width)``; ``h`` and ``c``
    are ``(nodes, hidden_width)``. Absent children count as zero, and leaves ignore their tag.
    """

    output_field = "h"
    max_children = 2

    def __init__(self, *, input_width: int, hidden_width: int, tag_width: int = 50) -> None:
        super().__init__()
        self.tag_width = tag_width
        self.from_input = nn.Linear(input_width, 5 * hidden_width)
        self.from_children = nn.Linear(2 * hidden_width, 5 * hidden_width, bias=False)
        self.from_tags = nn.Linear(3 * tag_width, 4 * hidden_width, bias=False)

    def initial_state(self, x: Tensor) -> State:
        i, o, u, _, _ = self.from_input(x).chunk(5, dim=1)
        c = i.sigmoid() * u.tanh()
        return {"x": x, "h": o.sigmoid() * c.tanh(), "c": c}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"], "c": edges.src["c"], "tag": edges.src["tag"]}

    def reduce_func(self, nodes: Any) -> State:
        h_children, tags = (padded(nodes.mailbox[key], 2).flatten(1) for key in ("h", "tag"))
        c_left, c_right = padded(nodes.mailbox["c"], 2).unbind(1)
        gates = self.from_input(nodes.data["x"]) + self.from_children(h_children)
        i, o, u, f_left, f_right = gates.chunk(5, dim=1)
        t_i, t_o, t_left, t_right = self.from_tags(torch.cat([nodes.data["tag"], tags], 1)).chunk(
            4, dim=1
        )
        c = torch.sigmoid(f_left + t_left) * c_left + torch.sigmoid(f_right + t_right) * c_right
        c = c + torch.sigmoid(i + t_i) * u.tanh()
        return {"h": torch.sigmoid(o + t_o) * c.tanh(), "c": c}
