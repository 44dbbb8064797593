"""Numba where it loads, plain Python where it does not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

try:
    import numba
except ImportError:  # Also raised for a NumPy newer than Numba knows.
    HAVE_NUMBA = False
else:
    HAVE_NUMBA = True


def jit(function: F) -> F:
    """Compile on first use, and cache the machine code on disk."""
    return numba.njit(cache=True)(function) if HAVE_NUMBA else function
