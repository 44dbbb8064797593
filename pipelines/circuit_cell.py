"""The cell of ``circuits``, which starts from random states at a circuit's inputs."""

from typing import Any

import torch
from torch import Tensor, nn


class SamplingCell(nn.Module):
    """A few learned neurons, each applied at every gate to many random samples side by side::

        s = ±1 at random, at a node without incoming edges
        s = tanh(b + Σ_u a(e_u) s_u), elsewhere
        h = the mean of s over the samples

    Two gates that share an input share its samples, so the cell can tell that they are correlated.
    A cell whose inputs all start alike cannot. It is not told what a gate computes, but a neuron
    that has learned this simulates the circuit. Not every neuron does, so there are several.

    Fields: ``s`` is ``(nodes, hidden_width, samples)``; ``h`` is ``(nodes, hidden_width)``.
    """

    output_field = "h"
    max_children = None

    def __init__(
        self, *, input_width: int, hidden_width: int, edge_width: int = 1, samples: int = 256
    ) -> None:
        super().__init__()
        self.edge_width, self.samples = edge_width, samples
        self.from_edge = nn.Linear(edge_width, hidden_width, bias=False)
        self.bias = nn.Parameter(torch.ones(hidden_width, 1))

    def initial_state(self, x: Tensor) -> dict[str, Tensor]:
        signs = x.new_empty(len(x), len(self.bias), self.samples).bernoulli_().mul_(2).sub_(1)
        return {"s": signs, "h": signs.mean(2)}

    def message_func(self, edges: Any) -> dict[str, Tensor]:
        return {"z": self.from_edge(edges.data["edge"]).unsqueeze(2) * edges.src["s"]}

    def reduce_func(self, nodes: Any) -> dict[str, Tensor]:
        states = torch.tanh(self.bias + nodes.mailbox["z"].sum(1))
        return {"s": states, "h": states.mean(2)}
