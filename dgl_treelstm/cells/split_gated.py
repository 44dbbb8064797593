"""The tree memory decoder of Tree2Tree (section 3.2)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from .mailbox import State
from .tree_memory import orthogonal_maps


class SplitGatedCell(nn.Module):
    """Equation 2, run with ``direction="down"``: a parent splits its memory among its children::

        m_k = σ(W_ck c + W_hk h + b_k)
        c_k = m_k ⊙ c
        n_k = σ(W_o c_k + b_o)
        h_k = c_k ⊙ n_k

    Args:
        positions: How many children a node can have.
        memory_maps: Not in the paper: ``c_k = m_k ⊙ M_k c``, with an orthogonal start.
        label_width: Not in the paper: the field ``label``, the parent's chosen label, joins the
            gate's inputs and is added, through a linear layer, to the memory that is split.

    Fields: ``h`` and ``c`` are ``(nodes, hidden_width)``, and the root keeps its own. The edge
    field ``position`` is k.
    """

    output_field = "h"
    #: What a decoder's heads read, in place of the output alone.
    head_fields = ("c", "h")

    def __init__(
        self,
        *,
        hidden_width: int,
        positions: int = 2,
        memory_maps: bool = False,
        label_width: int = 0,
    ) -> None:
        super().__init__()
        self.positions, self.label_width = positions, label_width
        self.split_gates = nn.Linear(2 * hidden_width + label_width, positions * hidden_width)
        self.output_gate = nn.Linear(hidden_width, hidden_width)
        self.memory_maps = orthogonal_maps(positions if memory_maps else 0, hidden_width)
        self.from_label = nn.Linear(label_width, hidden_width, bias=False) if label_width else None

    def initial_state(self, vectors: Tensor, memory: Tensor) -> State:
        """The root takes over the ``h`` and the ``c`` of the encoder's root."""
        return {"h": vectors, "c": memory}

    def message_func(self, edges: Any) -> State:
        c, inputs = edges.src["c"], [edges.src["c"], edges.src["h"]]
        if self.from_label is not None:
            inputs.append(edges.src["label"])
            c = c + self.from_label(edges.src["label"])
        m = self.split_gates(torch.cat(inputs, dim=1)).unflatten(1, (self.positions, -1))
        if self.memory_maps:
            c = at_position(torch.stack([layer(c) for layer in self.memory_maps], dim=1), edges)
        return {"c": at_position(m, edges).sigmoid() * c}

    def reduce_func(self, nodes: Any) -> State:
        c = nodes.mailbox["c"].squeeze(1)
        return {"h": c * self.output_gate(c).sigmoid(), "c": c}


def at_position(options: Tensor, edges: Any) -> Tensor:
    """From ``(edges, positions, width)``, the row for each edge's own child."""
    return options.gather(
        1, edges.data["position"].view(-1, 1, 1).expand(-1, 1, options.shape[2])
    ).squeeze(1)
