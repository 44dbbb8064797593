"""Torch's optimisers, through their functions.

Their classes import torch's compiler, which takes two seconds, and cost a small model a few
hundredths of each step.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adadelta import adadelta
from torch.optim.adagrad import adagrad
from torch.optim.adamw import adamw

from dgl_treelstm.support.errors import InputError

#: Older versions of torch have no fused Adam for the CPU.
FUSED_ADAM = torch.__version__ >= "2.4"


class _Rule(NamedTuple):
    function: Callable[..., None]
    #: What it keeps for each weight, in the order of its arguments.
    kept: tuple[str, ...]
    options: dict[str, Any]


_RULES = {
    "adam": _Rule(
        adamw,
        ("exp_avg", "exp_avg_sq"),
        {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "max_exp_avg_sqs": []}
        | {"fused": FUSED_ADAM},
    ),
    "adadelta": _Rule(
        adadelta, ("square_avg", "acc_delta"), {"rho": 0.9, "eps": 1e-6, "foreach": True}
    ),
    "adagrad": _Rule(adagrad, ("sum",), {"lr_decay": 0, "eps": 1e-10, "foreach": True}),
}


class Optimizer:
    """Its ``state`` has what the class of that name would keep for each weight."""

    def __init__(self, name: str, weight_decay: float) -> None:
        self._name, self._rule, self._decay = name, _RULES[name], weight_decay
        self.state: dict[nn.Parameter, dict[str, Tensor]] = {}

    def start(self, weight: nn.Parameter, stored: dict[str, Tensor] | None = None) -> None:
        place = weight.device if self._rule.options.get("fused") else "cpu"
        state = {"step": torch.zeros((), dtype=torch.float32, device=place)}
        self.state[weight] = state = state | {x: torch.zeros_like(weight) for x in self._rule.kept}
        for key, tensor in (stored or {}).items():
            state[key].copy_(tensor)

    @torch.no_grad()
    def step(self, weights: Sequence[nn.Parameter], rate: float) -> None:
        """Apply the gradients of those that have one, and drop them."""
        weights = [weight for weight in weights if weight.grad is not None]
        gradients: list[Any] = [weight.grad for weight in weights]
        options = self._rule.options | {"has_complex": any(map(torch.is_complex, weights))}
        if any(gradient.is_sparse for gradient in gradients):
            if self._name != "adagrad":
                raise InputError(f"a weight has a sparse gradient, which {self._name} cannot use")
            options["has_sparse_grad"] = True
        for weight in weights:
            weight.grad = None
            if weight not in self.state:
                self.start(weight)
        states = [self.state[weight] for weight in weights]
        *kept, steps = ([state[key] for state in states] for key in (*self._rule.kept, "step"))
        options |= {"state_steps": steps, "lr": rate, "weight_decay": self._decay}
        self._rule.function(weights, gradients, *kept, maximize=False, **options)
