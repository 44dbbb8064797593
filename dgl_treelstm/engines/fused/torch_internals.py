"""The private names of torch that the fused engine relies on. Without one, it steps aside."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.modules import module as torch_modules

from .expressions import Unsuited

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_GLOBAL_HOOKS = tuple(f"_global{name}" for name in _HOOKS)
_NEEDED = (
    (torch._C, "_is_any_autocast_enabled"),
    (torch._C, "_are_functorch_transforms_active"),
    (torch._C, "_has_storage"),
    (forward_ad, "_current_level"),
    (Tensor, "_version"),
    *((torch_modules, name) for name in _GLOBAL_HOOKS),
)


def require_plain_torch() -> None:
    """Call this before the other functions here."""
    for owner, name in _NEEDED:
        if not hasattr(owner, name):
            raise Unsuited(f"torch {torch.__version__} has no {name}")
    if (
        torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or torch.jit.is_tracing()
    ):
        raise Unsuited("it runs under one of torch's transforms")
    if any(getattr(torch_modules, name) for name in _GLOBAL_HOOKS):
        raise Unsuited("all layers have hooks")


def has_hooks(layer: nn.Module) -> bool:
    return any(getattr(layer, name, True) for name in _HOOKS)


def is_autocasting() -> bool:
    return torch._C._is_any_autocast_enabled()


def is_ordinary(tensor: Tensor) -> bool:
    """Fake, sparse and batched tensors have no memory to hand over."""
    return type(tensor) in (Tensor, nn.Parameter) and torch._C._has_storage(tensor)


def version_of(tensor: Tensor) -> int:
    """It rises with each change in place."""
    return tensor._version
