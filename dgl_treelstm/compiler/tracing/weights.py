"""The tensors that are the same for all nodes: a cell's own, and what it makes of them alone."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import Unfusable

from .tape import Call, SharedTensor, parts
from .vocabulary import FACTS, MOVES, meaning_of

#: They change a tensor, though their names do not say so.
_UPDATING = ("batch_norm", "instance_norm", "backward")


def _random_state(device: torch.device) -> list[Tensor]:
    on_gpu = [torch.cuda.get_rng_state(device)] if device.type == "cuda" else []
    return [torch.get_rng_state(), *on_gpu]


class Weights:
    """The shared tensors of one call of ``propagate``, numbered in the order of their first use."""

    def __init__(self, device: torch.device) -> None:
        self.tensors: list[Tensor] = []
        #: Whether the trace depends on nothing about them but their shapes and types.
        self.can_be_kept = True
        self._device = device
        self._names: dict[int, SharedTensor] = {}
        self._results: dict[Any, Any] = {}
        self.samples: dict[int, Tensor] = {}

    def name(self, tensor: Tensor) -> SharedTensor:
        """What stands for a tensor on a tape."""
        if (name := self._names.get(id(tensor))) is None:
            name = SharedTensor(len(self.tensors), tensor.shape, tensor.dtype, tensor.device)
            self._names[id(tensor)] = name
            self.tensors.append(tensor)
        return name

    def are_as_they_were(self) -> bool:
        """Whether each tensor still has the shape, type and device that it was traced with."""
        pairs = zip(self.tensors, self._names.values(), strict=True)
        return all((x.shape, x.dtype, x.device) == name[1:] for x, name in pairs)

    def sample(self, number: int) -> Tensor:
        """A copy of a tensor, so that a made-up run cannot change the real one."""
        if number not in self.samples:
            self.samples[number] = self.tensors[number].detach().clone()
        return self.samples[number]

    def empty(self, dtype: torch.dtype, device: torch.device) -> Tensor:
        """An empty tensor, for a call that reads only the type and device of its argument."""
        if dtype not in self._results:
            self._results[dtype] = torch.empty(0, dtype=dtype, device=device)
        empty: Tensor = self._results[dtype]
        return empty

    def own(self) -> list[Tensor]:
        """The tensors that were there before the call."""
        made = set(map(id, parts(self._results)))
        return [tensor for tensor in self.tensors if id(tensor) not in made]

    def compute(self, call: Call, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        """Carry out a call on these tensors alone, once, and under autograd."""
        if call in self._results:
            return self._results[call]
        called, name, options, in_place = meaning_of(function, keywords)
        self.can_be_kept &= name in FACTS
        if in_place or name in _UPDATING or "out" in options or "max_norm" in options:
            raise Unfusable(f"it changes a tensor that all nodes share, with {called}")
        if name in FACTS or name in MOVES:
            result = function(*arguments, **keywords)
        else:
            before = _random_state(self._device)
            result = function(*arguments, **keywords)
            if not all(map(torch.equal, before, _random_state(self._device))):
                torch.set_rng_state(before[0])
                if before[1:]:
                    torch.cuda.set_rng_state(before[1], self._device)
                raise Unfusable("it draws random numbers that are not each node's own")
        if any(isinstance(x, Tensor) and id(x) not in self._names for x in parts(result)):
            self._results[call] = result
        return result
