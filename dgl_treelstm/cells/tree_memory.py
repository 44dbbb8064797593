"""The tree memory encoder of Tree2Tree (section 3.1)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State, padded


class TreeMemoryCell(nn.Module):
    """Equation 1, for up to n children. Absent children count as zero::

        i = σ(Σ_k W_k h_k + u I + b)
        f_p = σ(Σ_k W_pk h_k + u_p I + b_p)
        c = Σ_k f_k ⊙ c_k + i ⊙ I
        o = σ(W_o c + b_o)
        h = c ⊙ o

    Args:
        input_width: If it is not ``hidden_width``, a linear layer makes I from ``x``.
        max_children: n, the most children that a node may have.
        memory_maps: Not in the paper: ``c_k`` becomes ``M_k c_k``, with an orthogonal start, so
            that siblings need not compete for the same coordinates.

    Fields: ``x`` (which is I), ``h`` and ``c`` are ``(nodes, hidden_width)``.
    """

    output_field = "h"

    def __init__(
        self,
        *,
        input_width: int,
        hidden_width: int,
        max_children: int = 2,
        memory_maps: bool = False,
    ) -> None:
        super().__init__()
        self.max_children = max_children
        gates = (1 + max_children) * hidden_width
        self.embed = (
            nn.Identity() if input_width == hidden_width else nn.Linear(input_width, hidden_width)
        )
        self.from_input = nn.Linear(hidden_width, gates)
        self.from_children = nn.Linear(max_children * hidden_width, gates, bias=False)
        self.output_gate = nn.Linear(hidden_width, hidden_width)
        self.memory_maps = orthogonal_maps(max_children if memory_maps else 0, hidden_width)

    def initial_state(self, x: Tensor) -> State:
        """The same equations at a node without children."""
        x = self.embed(x)
        width = x.shape[1]
        i = nn.functional.linear(x, self.from_input.weight[:width], self.from_input.bias[:width])
        c = i.sigmoid() * x
        return {"x": x, "h": c * self.output_gate(c).sigmoid(), "c": c}

    def message_func(self, edges: Any) -> State:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def reduce_func(self, nodes: Any) -> State:
        x, h_children = nodes.data["x"], padded(nodes.mailbox["h"], self.max_children)
        gates = torch.sigmoid(self.from_input(x) + self.from_children(h_children.flatten(1)))
        i, *f = gates.chunk(1 + self.max_children, dim=1)
        c = i * x
        for k, c_child in enumerate(nodes.mailbox["c"].unbind(1)):
            c = c + f[k] * (self.memory_maps[k](c_child) if self.memory_maps else c_child)
        return {"h": c * self.output_gate(c).sigmoid(), "c": c}


def orthogonal_maps(count: int, width: int) -> nn.ModuleList:
    """So many square linear layers without a bias, each starting as an orthogonal matrix."""
    maps = [nn.Linear(width, width, bias=False) for _ in range(count)]
    for layer in maps:
        nn.init.orthogonal_(layer.weight)
    return nn.ModuleList(maps)
