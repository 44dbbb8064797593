"""Tensors that are the same for all nodes: a cell's weights, and parts of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

_RECIPES: dict[str, Shared] = {}


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to everything within nested tuples, lists and dicts."""
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [mapped(function, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


class Shared:
    """A tensor that is the same for all nodes, as a recipe. Equal recipes are one object.

    It is ``function(*arguments)``, whose first argument is another recipe; or, without a function,
    the cell's tensor ``number``. A sweep follows each recipe once, under autograd.
    """

    __slots__ = ("_arguments", "_function", "_key", "number")
    _function: Callable[..., Any] | None
    _arguments: Sequence[Any]
    _key: str
    number: int

    def __new__(
        cls,
        function: Callable[..., Any] | None = None,
        arguments: Sequence[Any] = (),
        number: int = 0,
    ) -> Shared:
        self = super().__new__(cls)
        self._function, self._arguments, self.number = function, arguments, number
        self._key = f"{function!r}{arguments!r}" if function else f"tensor {number}"
        return _RECIPES.setdefault(self._key, self)

    def __repr__(self) -> str:
        return self._key

    def value(self, tensors: Sequence[Tensor], known: dict[Shared, Tensor]) -> Tensor:
        if self._function is None:
            return tensors[self.number]
        if self not in known:
            whole, *numbers = self._arguments
            known[self] = self._function(whole.value(tensors, known), *numbers)
        return known[self]
