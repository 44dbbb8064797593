"""Following the tensors that depend on the trees through a network's own code.

The code runs on placeholders, which have a shape and take no memory. Each size that depends on the
trees is a prime that no weight has as a size, so wherever that number turns up, the graph gets the
real size. Torch's exporter would fix the size that ``len`` gives.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from dgl_treelstm.compiler.shared import mapped

from .forests import Forest
from .graph import Unexportable, Value, constant, counting, op, size
from .operations import Operations, numpy_type


def _leaves(nested: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, nested)
    return found


def _placeholder(x: Any) -> Any:
    return torch.zeros((), dtype=x.dtype).expand(x.shape) if isinstance(x, Tensor) else x


def _without_data(x: Any) -> Any:
    """On torch's meta device, a call works out only its result's shape and type."""
    if isinstance(x, Tensor):
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
    return torch.device("meta") if isinstance(x, torch.device) else x


class Recorder(TorchDispatchMode):
    """Within it, every call of torch on a followed tensor is translated.

    The primes that stand for sizes start at ``least``.
    """

    def __init__(self, forest: Forest, weights: Iterable[Tensor], least: int = 131) -> None:
        super().__init__()
        self.forest = forest
        taken = {n for weight in weights for n in weight.shape}
        primes = (n for n in count(least) if all(n % k for k in range(2, math.isqrt(n) + 1)))
        self._unused = (prime for prime in primes if all(n % prime for n in taken if n))
        self._primes: list[int] = []
        self._sizes: dict[int, Value] = {}
        #: By id. While a tensor is held, no other can get that.
        self._followed: dict[int, tuple[Tensor, Value]] = {}

    def new_size(self, real: Value | None = None) -> int:
        """Unless it is given, the real size is that of the first tensor that has this one."""
        self._primes.append(prime := next(self._unused))
        if real is not None:
            self._sizes[prime] = real
        return prime

    def size_of(self, number: int) -> Value | None:
        """The real size, if the number stands for one."""
        return self._sizes.get(number)

    def is_every_row(self, rows: Tensor, table: Tensor) -> bool:
        real = self.size_of(len(table))
        return real is not None and self.value(rows) is counting(real)

    def follow(self, tensor: Tensor, value: Value) -> Tensor:
        self._followed[id(tensor)] = tensor, value
        for axis, n in enumerate(tensor.shape):
            if n and any(n % prime == 0 for prime in self._primes):
                self._sizes.setdefault(n, size(value, axis))
        return tensor

    def zeros(self, value: Value, *shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
        """A tensor that stands for the value."""
        return self.follow(torch.zeros((), dtype=dtype).expand(shape), value)

    def value(self, x: Any, dtype: torch.dtype | None = None) -> Value:
        wanted = numpy_type(dtype or x.dtype)
        if id(x) in self._followed:
            value = self._followed[id(x)][1]
            return value if numpy_type(x.dtype) == wanted else value.to(wanted)
        if type(x) is int and x in self._sizes:
            return op("Squeeze", self._sizes[x]).to(wanted)
        array = np.array(x.numpy(force=True) if isinstance(x, Tensor) else x, wanted)
        return constant(array, wanted)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.__exit__(None, None, None)
        try:
            yield
        finally:
            self.__enter__()

    def __torch_dispatch__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options, name = options or {}, function.__name__.partition(".")[0].lstrip("_")
        given = _leaves((arguments, options))
        if not any(id(x) in self._followed or (type(x) is int and x in self._sizes) for x in given):
            return function(*arguments, **options)
        if name.endswith("_") or "out" in options:
            raise Unexportable(f"it changes a tensor in place, with torch's {name}")
        if name == "local_scalar_dense":
            raise Unexportable("it reads a tensor's values in Python")
        try:
            result = function(*mapped(_without_data, arguments), **mapped(_without_data, options))
        except NotImplementedError:  # The result's shape depends on the values.
            raise Unexportable(f"it calls torch's {name}") from None
        result = mapped(_placeholder, result)
        try:
            values = Operations(self, result)(name, arguments, options)
        except TypeError:
            raise Unexportable(f"it calls torch's {name} with unusual arguments") from None
        for tensor, value in zip(_leaves(result), _leaves(values), strict=False):
            if value is not None:
                self.follow(tensor, value)
        return result
