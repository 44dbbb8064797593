"""The private names of torch that the fused engine relies on. Without one, it steps aside."""

from __future__ import annotations

from operator import attrgetter

import torch
from torch import Tensor, nn

from .expressions import Unsuited

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_NEEDED = attrgetter(
    "_C._are_functorch_transforms_active",
    "autograd.forward_ad._current_level",
    "_C._is_any_autocast_enabled",
    "_C._has_storage",
    "Tensor._version",
    "overrides._get_current_function_mode_stack",
    *(f"nn.modules.module._global{name}" for name in _HOOKS),
)


def require_plain_torch() -> None:
    """Raise ``Unsuited`` under a transform, a mode or global hooks. Call it before the others."""
    try:
        is_transformed, level, _, _, _, modes, *hooks = _NEEDED(torch)
    except AttributeError as error:
        raise Unsuited(f"torch {torch.__version__} has no {error.name}") from None
    if is_transformed() or level >= 0 or torch.jit.is_tracing():
        raise Unsuited("it runs under one of torch's transforms")
    # Torch's own mode only sets the default device. Another may change what any function does.
    if any(type(mode).__name__ != "DeviceContext" for mode in modes()):
        raise Unsuited("it runs under a TorchFunctionMode")
    if any(hooks):
        raise Unsuited("all layers have hooks")


def has_hooks(layer: nn.Module) -> bool:
    return any(getattr(layer, name, True) for name in _HOOKS)


def is_autocasting() -> bool:
    return torch._C._is_any_autocast_enabled()


def is_ordinary(tensor: Tensor) -> bool:
    """Whether a tensor has memory to hand over, unlike fake, sparse and batched ones."""
    return type(tensor) in (Tensor, nn.Parameter) and torch._C._has_storage(tensor)


def version_of(tensor: Tensor) -> int:
    """A counter that rises with each change of the tensor in place."""
    return tensor._version
