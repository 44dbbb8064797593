"""Linear layers that use the fused engine's product, on the processors where it beats torch's."""

from __future__ import annotations

from contextlib import suppress

import torch
from torch import Tensor, nn
from torch.nn import functional

from dgl_treelstm.compiler.expressions import Unsuited

from .fused import require_compiled_code

#: A smaller product does not repay the longer way to it.
_LEAST_MULTIPLICATIONS = 2_000_000


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``functional.linear``, up to rounding."""
    is_large = x.is_cpu and x.numel() * weight.shape[0] >= _LEAST_MULTIPLICATIONS
    if not torch.compiler.is_compiling() and is_large:
        with suppress(Unsuited):
            require_compiled_code()
            from dgl_treelstm.compiler.linear import linear as compiled

            return compiled(x, weight, bias)
    return functional.linear(x, weight, bias)


class Linear(nn.Linear):
    """``nn.Linear``, with large products made by :func:`linear`."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
