"""The tag-aware hypernetwork of TagHyperTreeLSTM (Xu et al., section 3.2)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State


class HypernetworkCell(nn.Module):
    """A standard binary TreeLSTM over tag embeddings ``x``.

    At a leaf (equation 9)::

        [h; c] = tanh(V x + a)

    At an inner node (equation 10, which is equations 1-7)::

        i, o, f_l, f_r = σ(W [x; h_l; h_r] + b)
        g = tanh(W_g [x; h_l; h_r] + b_g)
        c = f_l ⊙ c_l + f_r ⊙ c_r + i ⊙ g
        h = o ⊙ tanh(c)

    Fields: ``x`` is ``(nodes, input_width)``; ``h`` and ``c`` are ``(nodes, hidden_width)``.
    """

    output_field = "h"
    min_children = max_children = 2

    def __init__(self, *, input_width: int, hidden_width: int) -> None:
        super().__init__()
        self.leaf = nn.Linear(input_width, 2 * hidden_width)
        self.from_input = nn.Linear(input_width, 5 * hidden_width)
        self.from_children = nn.Linear(2 * hidden_width, 5 * hidden_width, bias=False)

    def initial_state(self, x: Tensor) -> State:
        h, c = torch.tanh(self.leaf(x)).chunk(2, dim=1)  # (9)
        return {"x": x, "h": h, "c": c}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce_func(self, nodes: Any) -> State:
        c_left, c_right = nodes.mailbox["c"].unbind(1)
        gates = self.from_input(nodes.data["x"]) + self.from_children(nodes.mailbox["h"].flatten(1))
        i, o, g, f_left, f_right = gates.chunk(5, dim=1)  # (1)-(5)
        c = f_left.sigmoid() * c_left + f_right.sigmoid() * c_right + i.sigmoid() * g.tanh()  # (6)
        return {"h": o.sigmoid() * c.tanh(), "c": c}  # (7)
