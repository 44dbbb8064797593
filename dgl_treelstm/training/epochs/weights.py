"""Weights as they change: their optimiser, their moving average and the best of them so far."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import blaming
from dgl_treelstm.training.saving.nested_state import flattened, unflattened
from dgl_treelstm.training.settings import TrainingSettings

from .optimizers import make_optimizer, needs_closure

#: Tensors by name.
Tensors = dict[str, Tensor]


def _under(prefix: str, tensors: Tensors) -> Tensors:
    """The tensors whose names begin with the prefix, by the rest of their names."""
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}


def _shapes(tensors: Tensors) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


class Weights:
    """All of a run's state that is tensors. Frozen weights are left out: they never change."""

    def __init__(
        self,
        network: nn.Module,
        settings: TrainingSettings,
        steps_an_epoch: int,
        own_optimizer: Any = None,
    ) -> None:
        for name, value in network.state_dict().items():
            if name.endswith("_extra_state") or not isinstance(value, Tensor):
                raise InputError(
                    f"{name} cannot be saved: a model is its parameters and buffers. "
                    "In place of get_extra_state, use register_buffer"
                )
        self._network, self._settings = network, settings
        self.optimizer = make_optimizer(network, settings, own_optimizer)
        self._needs_closure = needs_closure(self.optimizer)
        self._trained: Tensors = {
            name: weight for name, weight in network.named_parameters() if weight.requires_grad
        }
        self._average = self._copies() if settings.averaging else {}
        self._average_rate = 1 / max(settings.averaging * steps_an_epoch, 1)
        self._best: Tensors = {}

    @property
    def _current(self) -> Tensors:
        """The network's own tensors that training changes."""
        return self._trained | dict(self._network.named_buffers())

    def _copies(self) -> Tensors:
        return {name: weight.detach().clone() for name, weight in self._trained.items()}

    @torch.no_grad()
    def _load(self, tensors: Mapping[str, Tensor]) -> None:
        current = self._current
        for name, tensor in tensors.items():
            current[name].copy_(tensor)

    @torch.no_grad()
    def update(self, step: int, backward: Callable[[], float]) -> None:
        """Apply the gradients and drop them, then move the average towards the new weights.

        Args:
            step: How many steps the run has taken before this one.
            backward: Computes the step's gradients again and returns its loss, as LBFGS needs.
        """
        settings, weights = self._settings, list(self._trained.values())

        def closure() -> float:
            self.optimizer.zero_grad()
            with torch.enable_grad():
                loss = backward()
            self._clip()
            return loss

        self._clip()
        with blaming(f"the optimiser {settings.optimizer} must take the model's gradients"):
            self.optimizer.step(*[closure] * self._needs_closure)
        self.optimizer.zero_grad()
        if self._average:  # At first it follows closely, and so forgets the untrained weights.
            rate = max(self._average_rate, min(1, 5 / (step + 1)))
            torch._foreach_lerp_(list(self._average.values()), weights, rate)

    def _clip(self) -> None:
        """Scale the gradients down to the largest norm. Torch's function takes no sparse ones."""
        weights = [weight for weight in self._trained.values() if weight.grad is not None]
        if not (self._settings.clip and weights):
            return
        gradients: list[Any] = [weight.grad for weight in weights]
        for number, gradient in enumerate(gradients):
            if gradient.is_sparse:
                weights[number].grad = merged = gradient.coalesce()
                gradients[number] = merged._values()
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        torch._foreach_mul_(gradients, (self._settings.clip / (norm + 1e-6)).clamp(max=1))

    def are_finite(self) -> bool:
        return all(weight.isfinite().all() for weight in self._trained.values())

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the average, if one is kept, in the network for a while."""
        before = self._copies() if self._average else {}
        self._load(self._average)
        try:
            yield
        finally:
            self._load(before)

    def keep_as_best(self) -> None:
        """Copy what is now in the network to the host, for :meth:`restore_best`."""
        self._best = {name: x.detach().to("cpu", copy=True) for name, x in self._current.items()}

    def restore_best(self) -> None:
        self._load(self._best)

    def state(self) -> Tensors:
        """The tensors of a checkpoint, with names such as ``best/head.0.bias``."""
        parts = {"weights": self._current, "average": self._average, "best": self._best}
        tensors = {f"{part}/{name}": x for part in parts for name, x in parts[part].items()}
        return tensors | flattened(self.optimizer.state_dict(), "optimizer")

    def load_state(self, tensors: Tensors) -> None:
        """Go on from what :meth:`state` gave."""
        weights = _under("weights/", tensors)
        if _shapes(weights) != _shapes(self._current):
            raise InputError(
                "the checkpoint's weights do not fit this model: has its cell changed?"
            )
        self._load(weights)
        self._best = _under("best/", tensors)
        for name, tensor in _under("average/", tensors).items():
            self._average[name].copy_(tensor)
        if "optimizer" in tensors:
            stored = unflattened(tensors, "optimizer")
        else:  # Formats 1 to 3 have only tensors, by their weights' names.
            for name, weight in self._trained.items():
                self.optimizer.state[weight].update(_under(f"optimizer/{name}/", tensors))
            stored = self.optimizer.state_dict()
        # The schedule starts anew, and catches up.
        for group, now in zip(stored["param_groups"], self.optimizer.param_groups, strict=True):
            group.update(lr=now["lr"], initial_lr=now["initial_lr"])
        # Loading puts each tensor on the device where the optimiser needs it.
        self.optimizer.load_state_dict(stored)
