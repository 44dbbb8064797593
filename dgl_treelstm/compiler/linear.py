"""The products before a sweep, compiled on the processors where that beats torch's."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .cpu import backend
from .torch_internals import is_ordinary

#: Fewer rows do not repay packing the weights.
_FEWEST_ROWS = 16


def _affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = backend.matmul(x, weight.T)
    return result if bias is None else result.add_(bias)


class _Linear(torch.autograd.Function):
    """A linear layer whose products, forward and backward, are the compiled one."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(x, weight)
        context.set_materialize_grads(False)
        return _affine(x, weight, bias)

    @staticmethod
    def backward(context: Any, d: Tensor | None) -> tuple[Tensor | None, ...]:
        if d is None:
            return None, None, None
        (x, weight), wanted = context.saved_tensors, context.needs_input_grad
        # Autograd must see the products if they are to be differentiated again.
        matmul = torch.mm if torch.is_grad_enabled() else backend.matmul
        return (
            matmul(d, weight) if wanted[0] else None,
            matmul(d.T, x) if wanted[1] else None,
            d.sum(0) if wanted[2] else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``functional.linear``. Where the compiled product does not apply, it is exactly that."""
    fits = (
        backend.matmul is not torch.mm
        and not torch.overrides.has_torch_function((x, weight))
        and x.dim() == 2
        and x.shape[0] >= _FEWEST_ROWS
        and x.shape[1] == weight.shape[1]
        and x.dtype == weight.dtype in (torch.float32, torch.float64)
        and all(t.is_cpu and is_ordinary(t) for t in (x, weight))
    )
    if not fits:
        return functional.linear(x, weight, bias)
    result: Tensor = (_Linear.apply if torch.is_grad_enabled() else _affine)(x, weight, bias)
    return result
