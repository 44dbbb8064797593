"""Weights as they change: the optimiser, its schedule, their average and the best so far."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.training.settings import TrainingSettings

from .optimizers import Optimizer

_WARM_UP = 0.03


def _own_rates(network: nn.Module) -> dict[nn.Parameter, float]:
    """A module with the attribute ``own_learning_rate``, such as a pretrained one, keeps to it."""
    return {
        parameter: rate
        for module in network.modules()
        if isinstance(rate := getattr(module, "own_learning_rate", None), int | float)
        for parameter in module.parameters()
    }


class Weights:
    """All of a run's state that is tensors. Frozen weights are left out: they never change."""

    def __init__(self, network: nn.Module, settings: TrainingSettings, steps_an_epoch: int) -> None:
        for name, value in network.state_dict().items():
            if name.endswith("_extra_state") or not isinstance(value, Tensor):
                raise InputError(
                    f"{name} cannot be saved: a model is its parameters and buffers. "
                    "In place of get_extra_state, use register_buffer"
                )
        named = {name: p for name, p in network.named_parameters() if p.requires_grad}
        rates, self._groups = _own_rates(network), dict[float, list[nn.Parameter]]()
        for weight in named.values():
            self._groups.setdefault(rates.get(weight, settings.learning_rate), []).append(weight)
        self._settings, self._parameters = settings, list(named.values())
        self._current: dict[str, Tensor] = {name: p.detach() for name, p in named.items()}
        self._buffers = dict(network.named_buffers())
        self._optimizer = Optimizer(settings.optimizer, settings.weight_decay)
        self._average = (
            {name: t.clone() for name, t in self._current.items()} if settings.averaging else {}
        )
        self._average_rate = 1 / max(settings.averaging * steps_an_epoch, 1)
        self._best: dict[str, Tensor] = {}

    def update(self, step: int, done: float) -> None:
        """Apply the gradients.

        ``done`` is the share of the run that the middle of this step marks.
        """
        settings = self._settings
        factor = (
            min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            if settings.schedule == "linear"
            else 1.0
        )
        if settings.clip:
            nn.utils.clip_grad_norm_(self._parameters, settings.clip, foreach=True)
        for rate, weights in self._groups.items():
            self._optimizer.step(weights, rate * factor)
        if self._average:
            torch._foreach_lerp_(
                list(self._average.values()),
                list(self._current.values()),
                max(self._average_rate, min(1, 5 / (step + 1))),
            )

    def are_finite(self) -> bool:
        return all(bool(tensor.isfinite().all()) for tensor in self._current.values())

    def _load(self, tensors: dict[str, Tensor]) -> None:
        live = self._current | self._buffers
        for name, tensor in tensors.items():
            live[name].copy_(tensor)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the average, if one is kept, in the network for a while."""
        current = {name: self._current[name].clone() for name in self._average}
        self._load(self._average)
        try:
            yield
        finally:
            self._load(current)

    def keep_as_best(self) -> None:
        self._best = {
            name: tensor.to("cpu", copy=True)
            for name, tensor in (self._current | self._buffers).items()
        }

    def restore_best(self) -> None:
        self._load(self._best)

    def state(self) -> dict[str, Tensor]:
        groups = {
            "weights": self._current | self._buffers,
            "average": self._average,
            "best": self._best,
        }
        tensors = {
            f"{group}/{name}": tensor
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        for name, parameter in zip(self._current, self._parameters, strict=True):
            tensors |= {
                f"optimizer/{name}/{key}": value
                for key, value in self._optimizer.state.get(parameter, {}).items()
            }
        return tensors

    def load_state(self, tensors: dict[str, Tensor]) -> None:
        def group(prefix: str) -> dict[str, Tensor]:
            return {
                name.removeprefix(prefix): tensor
                for name, tensor in tensors.items()
                if name.startswith(prefix)
            }

        shapes = {name: tensor.shape for name, tensor in (self._current | self._buffers).items()}
        if {name: tensor.shape for name, tensor in group("weights/").items()} != shapes:
            raise InputError(
                "the checkpoint's weights do not fit this model: has its cell changed?"
            )
        self._load(group("weights/"))
        self._best = group("best/")
        for name, tensor in group("average/").items():
            self._average[name].copy_(tensor)
        for name, parameter in zip(self._current, self._parameters, strict=True):
            if stored := group(f"optimizer/{name}/"):
                self._optimizer.start(parameter, stored)
