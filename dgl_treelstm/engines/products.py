"""Linear layers that use the fused engine's product, on the processors where it beats torch's."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from dgl_treelstm.compiler.expressions import Unsuited
from dgl_treelstm.compiler.torch_internals import is_autocasting, require_plain_torch

from .dispatch import fused_engine

#: A smaller product does not repay the longer way to it.
_LEAST_MULTIPLICATIONS = 2_000_000


def _is_plain() -> bool:
    try:
        require_plain_torch()
    except Unsuited:
        return False
    return not is_autocasting() and not isinstance(fused_engine(), str)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``functional.linear``, up to rounding."""
    is_large = x.is_cpu and x.numel() * weight.shape[0] >= _LEAST_MULTIPLICATIONS
    if torch.compiler.is_compiling() or not is_large or not _is_plain():
        return functional.linear(x, weight, bias)
    from dgl_treelstm.compiler.linear import linear as compiled

    return compiled(x, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
