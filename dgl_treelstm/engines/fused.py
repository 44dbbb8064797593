"""The fused engine, as the other engines see it. It is the compiler, where that can be imported."""

from __future__ import annotations

from functools import cache
from typing import Any

from dgl_treelstm.compiler.expressions import Unsuited
from dgl_treelstm.compiler.torch_internals import is_autocasting, require_plain_torch

from . import planned
from .fields import Fields, Tensors
from .schedule import Schedule


@cache
def _compiler() -> Any:
    """The compiler's entry module, or the error of importing it. Nothing else needs LLVM."""
    try:
        from dgl_treelstm.compiler import engine
    except (ImportError, OSError) as error:
        return error
    return engine


def _require_llvm() -> None:
    if isinstance(error := _compiler(), Exception):
        raise Unsuited(f"compiling it needs llvmlite 0.44 or later ({error})")


def require_compiled_code() -> None:
    """Raise ``Unsuited`` unless compiled code may take the place of torch's functions just now."""
    _require_llvm()
    require_plain_torch()
    if is_autocasting():
        raise Unsuited("it runs under autocast")


def run(
    schedule: Schedule, cell: Any, ndata: Fields, edata: Tensors, by_name: bool, starts: bool
) -> Tensors:
    """The fields that the cell writes. New compiled code is first checked against ``planned``.

    Args:
        by_name: Whether the caller asked for ``fused``, which then runs even where it is no faster.
        starts: Whether the sweep also computes the cell's ``initial_state``, from the field ``x``.

    Raises:
        Unfusable: With the reason, and with nothing done.
    """
    _require_llvm()
    states: Tensors = _compiler().run(schedule, cell, ndata, edata, by_name, starts, planned.run)
    return states
