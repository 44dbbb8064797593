"""Finding the shape of a call's result for any number of nodes, by running it for 2 and for 3."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dgl_treelstm.compiler.expressions import Faulty, Unfusable

from .tape import Call, NodeCount, Run, Setting, SharedTensor, Step, Value, parts
from .vocabulary import FILLS, KNOWN, meaning_of, names

COUNTS = "it uses its number of nodes"
MIXES = "it mixes the rows of different nodes"
_SIZED = names("view reshape expand repeat unflatten broadcast_to tile") | FILLS.keys()
_READS = names(
    "item __bool__ __float__ __int__ __index__ tolist numpy __array__ __repr__ __format__"
)
#: These would pass for harmless with a few nodes: where ``dim`` stands, and its default.
_ALONG = {"squeeze": (1, None), "roll": (2, None), "split": (2, 0)}
_WHOLE = slice(None), slice(0, None)


def _index_at(index: Any, axis: int, axes: int) -> Any:
    """The part of an index, as in ``x[:, 0, ...]``, that applies to one axis."""
    given = index if isinstance(index, tuple) else (index,)
    entries = [x for x in given if x is not None and not isinstance(x, bool)]
    gap = next((n for n, x in enumerate(entries) if x is ...), len(entries))
    before, after = entries[:gap], entries[gap + 1 :]
    return [*before, *[slice(None)] * (axes - len(before) - len(after)), *after][axis]


def _require_traceable(call: Call, arguments: list[Any], keywords: dict[str, Any]) -> None:
    """Refuse a call unless it is known to be harmless, and to treat all nodes alike."""
    called, name, options, in_place = meaning_of(call[0], keywords)
    first = call[1] if arguments else None
    if any(isinstance(x, NodeCount) for x in parts(call)):
        fills_with_it = "full" in name and any(
            isinstance(x, NodeCount) for x in parts(call[2 if name == "full" else 3 :])
        )
        if name not in _SIZED or name.endswith("_like") or fills_with_it:
            raise Unfusable(COUNTS)
    if called in _READS:
        raise Unfusable(f"it reads a tensor's values in Python, with {name}")
    if name not in KNOWN or (name == "set" and in_place):
        raise Unfusable(f"it calls {name}")
    if "out" in options or "max_norm" in options or (in_place and isinstance(first, SharedTensor)):
        raise Unfusable(f"it lets {called} write into a tensor that all nodes share")
    if name in (*_ALONG, "getitem", "setitem") and isinstance(first, Value):
        axis, axes = first.node_axis, len(first.shape)
        if name in _ALONG:
            place, default = _ALONG[name]
            dims = [*arguments[place:], options.get("dim", options.get("dims", default))][0]
            if dims is None or axis in np.atleast_1d(dims) % axes:
                raise Unfusable(f"{COUNTS}, with {name} along all axes or that of the nodes")
        elif not any(_index_at(arguments[1], axis, axes) == whole for whole in _WHOLE):
            raise Unfusable("it picks some of the nodes by their place")


class Sizes:
    """Two replays of a recording up to a step, with 2 and 3 nodes, on which new calls are tried."""

    def __init__(self, step: Step, setting: Setting, sample: Callable[[int], Tensor]) -> None:
        self._runs = Run(2, setting, sample), Run(3, setting, sample)
        for earlier in step.path():
            for run in self._runs:
                run.keep(earlier.result, run.do(earlier.call))

    def result_of(self, call: Call) -> Any:
        """A call's result as a tape holds it: a ``Value`` for each tensor."""
        try:
            if not isinstance(call[0], str):
                _require_traceable(call, *self._runs[0].arguments_of(call))
            results = [run.do(call) for run in self._runs]
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise Faulty(f"it raises {error!r}") from None
        merged = self._merged(*results)
        for run, result in zip(self._runs, results, strict=True):
            run.keep(merged, result)
        return merged

    def _merged(self, few: Any, more: Any) -> Any:
        """One result from both runs, with a ``NodeCount`` for each number that differs."""
        if isinstance(few, Tensor):
            shape = tuple(self._merged(few.shape, more.shape))
            if (axes := sum(isinstance(size, NodeCount) for size in shape)) != 1:
                raise Unfusable(COUNTS if axes else MIXES)
            return Value(shape, few)
        if isinstance(few, tuple | list):
            if len(few) != len(more):
                raise Unfusable(COUNTS)
            items = list(map(self._merged, few, more))
            counts = any(isinstance(item, NodeCount) for item in items)
            return (
                Shape(items) if counts else tuple(items) if type(few) is list else type(few)(items)
            )
        if few == more:
            return few
        times = few // self._runs[0].rows
        if [few, more] != [times * run.rows for run in self._runs]:
            raise Unfusable(COUNTS)
        return NodeCount(times)


class Shape(tuple[Any, ...]):
    """A ``torch.Size`` that may hold the number of nodes."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        if not isinstance(index, slice):
            return found
        return torch.Size(found) if all(type(size) is int for size in found) else Shape(found)
