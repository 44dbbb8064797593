"""The sentence encoder of TagHyperTreeLSTM (Xu et al., section 3.3)."""

from __future__ import annotations

from typing import Any

from torch import nn

from .mailbox import State


class RowScaledCell(nn.Module):
    """A binary TreeLSTM whose weight rows the hypernetwork scales anew at each node::

        z = W_d ĥ + b_d
        i, o, f_l, f_r = σ(z ⊙ W [h_l; h_r] + z ⊙ b)
        g = tanh(z ⊙ W_g [h_l; h_r] + z ⊙ b_g)
        c = f_l ⊙ c_l + f_r ⊙ c_r + i ⊙ g
        h = o ⊙ tanh(c)

    Args:
        input_width: The width of the hypernetwork's state ĥ, which is the field ``x``.
        candidate: ``tanh`` as in equation 4, or ``sigmoid`` as equation 17 is printed.

    Fields: ``h`` and ``c`` are ``(nodes, hidden_width)``, and leaves keep theirs (equation 12).
    """

    output_field = "h"
    min_children = max_children = 2

    def __init__(self, *, input_width: int, hidden_width: int, candidate: str = "tanh") -> None:
        super().__init__()
        if candidate not in ("tanh", "sigmoid"):
            raise ValueError(f"the candidate is 'tanh' or 'sigmoid', not {candidate!r}")
        self.candidate = candidate
        self.scaling = nn.Linear(input_width, hidden_width)
        self.from_children = nn.Linear(2 * hidden_width, 5 * hidden_width)

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce_func(self, nodes: Any) -> State:
        c_left, c_right = nodes.mailbox["c"].unbind(1)
        z = self.scaling(nodes.data["x"])  # (13)
        gates = self.from_children(nodes.mailbox["h"].flatten(1)).unflatten(1, (5, -1))
        i, o, g, f_left, f_right = (z.unsqueeze(1) * gates).unbind(1)  # (14)-(18)
        g = g.tanh() if self.candidate == "tanh" else g.sigmoid()
        c = f_left.sigmoid() * c_left + f_right.sigmoid() * c_right + i.sigmoid() * g  # (19)
        return {"h": o.sigmoid() * c.tanh(), "c": c}  # (20)
