"""Comparing a fused sweep with the planned engine, without disturbing the run that asked for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from dgl_treelstm.engines.fields import Field, Fields, Lookup, Tensors, table_of

from .tracing.vocabulary import call_without_noise

Engine = Callable[[Fields, Tensors], Tensors]


class _WithoutNoise(TorchFunctionMode):
    """Puts fixed numbers in the place of random ones, so that two engines can be compared."""

    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        return call_without_noise(function, arguments, keywords or {})


def _size(x: Tensor) -> float:
    """The largest finite magnitude in a tensor."""
    return float(x.nan_to_num(0, 0, 0).abs().max()) if x.numel() else 0


def _differ(found: Tensor, expected: Tensor, floor: float) -> bool:
    """Whether two results differ by more than rounding; ``floor`` is the least size that counts.

    Rounding grows with depth, and may tip a maximum. A wrong trace is off by far more.
    """
    tolerance, unit = torch.finfo(expected.dtype).eps ** 0.5 * 30, max(_size(expected), floor)
    is_equal = (found == expected) | (found.isnan() & expected.isnan())
    errors, sizes = (
        (x / unit).nan_to_num(n, n, n) for x, n in ((found - expected, 1e9), (expected, 0))
    )
    return not errors.masked_fill(is_equal, 0).norm() <= tolerance * (sizes.norm() + floor / unit)


def results(
    engine: Engine, ndata: Fields, edata: Tensors, weights: Sequence[Tensor], keys: Any = None
) -> tuple[Tensors, Sequence[Tensor]]:
    """The states that an engine gives, and the gradients of a fixed mix of them."""
    states = engine(ndata, edata)
    states = {key: states[key] for key in keys or states}
    given = (*map(table_of, ndata.values()), *edata.values(), *weights)
    sources = [tensor for tensor in given if tensor.requires_grad]
    gradients: Sequence[Tensor] = [torch.zeros_like(source) for source in sources]
    if outputs := [state for state in states.values() if state.requires_grad]:
        seeds = [
            torch.arange(x.numel(), device=x.device).cos().to(x.dtype).view(x.shape)
            for x in outputs
        ]
        # The graph is retained, since a cell's tensor may be part of the caller's.
        gradients = torch.autograd.grad(
            outputs, sources, seeds, retain_graph=True, materialize_grads=True
        )
    return {key: state.detach() for key, state in states.items()}, gradients


def finite(fields: Fields) -> dict[str, Any]:
    """Copies outside the caller's graph, with ordinary numbers in place of NaN and infinities."""

    def copied(field: Field) -> Any:
        if isinstance(field, Lookup):
            return Lookup(copied(field.table), field.rows)
        return field.detach().nan_to_num(0.5, 1, -1).requires_grad_(field.requires_grad)

    return {key: copied(field) for key, field in fields.items()}


def disagreement(
    engines: tuple[Engine, Engine],
    ndata: Fields,
    edata: Tensors,
    weights: Sequence[Tensor],
    draws: bool,
) -> str:
    """Name what the first engine, the fused one, computes differently from the second, or give "".

    ``draws`` says whether the cell uses random numbers.
    """
    trials = [(ndata, edata)]
    if not all(table_of(field).isfinite().all() for field in (*ndata.values(), *edata.values())):
        # NaN would hide any mistake in what follows from it.
        trials.append((finite(ndata), finite(edata)))
    for fields in trials:
        found, found_gradients = results(engines[0], *fields, weights)
        with _WithoutNoise() if draws else nullcontext():
            expected, gradients = results(engines[1], *fields, weights, list(found))
        for key, state in found.items():
            if state.shape != expected[key].shape or _differ(state, expected[key], 1e-3):
                return f"the field {key!r}"
        floor = 1e-3 * max([1e-3, *map(_size, gradients)])
        for ours, theirs in zip(found_gradients, gradients, strict=True):
            # Torch also multiplies by the slopes of values that nothing uses, which may give NaN.
            if _differ(ours.where(theirs.isfinite(), theirs), theirs, floor):
                return "a gradient"
    return ""
