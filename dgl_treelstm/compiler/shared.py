"""Tensors that are the same for all nodes: a cell's weights, and parts of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from torch import Tensor


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to everything within nested tuples, lists and dicts."""
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [mapped(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


class Shared(NamedTuple):
    """A tensor that is the same for all nodes, as a recipe that a sweep follows under autograd.

    It is ``function(*arguments)``, whose first argument is another recipe; or, without a function,
    the cell's tensor ``number``.
    """

    function: Callable[..., Tensor] | None = None
    arguments: tuple[Any, ...] = ()
    number: int = 0

    def value(self, tensors: Sequence[Tensor], known: dict[Shared, Tensor]) -> Tensor:
        """Follow the recipe from the cell's tensors. Results are kept in ``known``."""
        if self.function is None:
            return tensors[self.number]
        if self not in known:
            whole, *numbers = self.arguments
            known[self] = self.function(whole.value(tensors, known), *numbers)
        return known[self]
