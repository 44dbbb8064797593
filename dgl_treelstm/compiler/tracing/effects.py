"""Keeping a recording from changing the user's cell, and noticing a cell that changes things.

No value depends on what is found here, since each call is recorded afresh. But a recording calls a
function once, where the other engines call it at every level, so a cell with effects is not fused.
"""

from __future__ import annotations

import copy
import gc
import pickle
import random
import types
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dgl_treelstm.compiler.expressions import Unfusable

_FUNCTIONS = ("message_func", "reduce_func", "apply_node_func", "initial_state")
_CONTAINERS = (dict, list, tuple, set, deque)
_LINKS = (types.CellType, types.MethodType, partial)
_FIXED = (
    *(type, types.ModuleType, types.BuiltinFunctionType, torch.dtype, torch.device),
    *(str, bytes, int, float, type(None)),
)
#: Their state is not made of references.
_FOREIGN = (np.ndarray, np.random.Generator, np.random.RandomState, random.Random, bytearray)
_COPYING = ("__new__", "__reduce__", "__reduce_ex__", "__getstate__", "__deepcopy__", "__del__")
#: Beyond these limits, objects are neither copied nor watched.
_MOST_OBJECTS, _MOST_ITEMS, _MOST_BYTES = 5000, 1000, 1 << 20


class Effect(Unfusable):
    """A refusal because the cell does more than compute. Such a cell is not recorded again."""


KEEPS = "it keeps something from one call to the next"


def _is_plain(kind: type) -> bool:
    """Whether its objects are nothing but their references, unlike a tensor, a file or a lock."""
    if issubclass(kind, (nn.Module, types.SimpleNamespace, *_CONTAINERS, *_LINKS)):
        return True
    is_pythons = bool(kind.__dictoffset__) or hasattr(kind, "__slots__")
    return is_pythons and all(getattr(kind, x, None) is getattr(object, x, None) for x in _COPYING)


class Contents:
    """The objects that can be reached from a cell, nearest first, short of classes and globals."""

    def __init__(self, cell: Any) -> None:
        #: Whose references are watched; whose bytes are; and those that a copy shares.
        self.holders: list[Any] = []
        self.foreign: list[Any] = []
        self.others: list[Any] = []
        found, seen = [cell], {id(cell)}
        for x in found:
            for inner in self._within(x):
                if id(inner) not in seen and not issubclass(type(inner), _FIXED):
                    seen.add(id(inner))
                    found.append(inner)

    def _within(self, x: Any) -> list[Any]:
        """File an object as holder, foreign or other, and return the objects that it refers to."""
        kind = type(x)
        if kind is types.FunctionType:
            self.others.append(x)
            return list(x.__closure__ or ())
        is_large = issubclass(kind, _CONTAINERS) and len(x) > _MOST_ITEMS
        is_large |= kind is np.ndarray and x.nbytes > _MOST_BYTES
        if issubclass(kind, _FOREIGN) and not is_large:
            self.foreign.append(x)
            return []
        if self.holders and (is_large or not _is_plain(kind) or len(self.holders) > _MOST_OBJECTS):
            self.others.append(x)
            return []
        self.holders.append(x)
        # Python makes an object's dict only when it is asked for.
        attributes = [vars(x)] if kind.__dictoffset__ else []
        return attributes + gc.get_referents(x)

    def copied(self, cell: Any) -> tuple[Any, list[Any]]:
        """A copy of the cell that shares its tensors, and the copy's own foreign objects."""
        memo = {id(x): x for x in self.others}
        functions = [x for x in self.others if type(x) is types.FunctionType and x.__closure__]
        cells = [x for x in self.holders if type(x) is types.CellType]
        memo |= {id(x): types.CellType() for x in cells}
        for f in functions:
            closure = tuple(memo.get(id(x), x) for x in f.__closure__ or ())
            twin = types.FunctionType(f.__code__, f.__globals__, None, f.__defaults__, closure)
            twin.__kwdefaults__, twin.__dict__, memo[id(f)] = f.__kwdefaults__, vars(f), twin
        foreign = copy.deepcopy(self.foreign, memo)
        for x in cells:
            memo[id(x)].cell_contents = copy.deepcopy(_value_of(x), memo)
        result, old = copy.deepcopy(cell, memo), set(ids(self.holders))
        # From Python 3.14 on, deepcopy keeps a function whatever the memo says.
        for holder in (*Contents(result).holders, *(memo[id(x)] for x in cells)):
            if id(holder) not in old:
                _replace(holder, {id(f): memo[id(f)] for f in functions})
        return result, foreign


def _surroundings(cell: Any) -> list[Callable[[], Any]]:
    """Readers of the variables, outside the cell, that its functions name themselves."""
    readers: list[Callable[[], Any]] = []
    for role in _FUNCTIONS:
        function = getattr(cell, role, None)
        function = getattr(function, "__func__", function)
        if type(function) is types.FunctionType:
            names, spaces = function.__code__.co_names, (function.__globals__, vars(type(cell)))
            readers += (partial(space.get, name) for space in spaces for name in names)
            readers += (partial(_value_of, variable) for variable in function.__closure__ or ())
    return readers


def _value_of(variable: types.CellType) -> Any:
    return next(iter(gc.get_referents(variable)), None)


def _shallow(value: Any) -> list[Any]:
    """A value and, if it is a small container, its items."""
    is_small = isinstance(value, _CONTAINERS) and len(value) <= _MOST_ITEMS
    return [value, *(gc.get_referents(value) if is_small else ())]


def ids(objects: list[Any]) -> list[int]:
    return list(map(id, objects))


def _replace(holder: Any, others: dict[int, Any]) -> None:
    """In a list, a dict or a closure, put others in the place of the objects of these ids."""
    if isinstance(holder, dict | list):
        for key, x in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
            if id(x) in others:
                holder[key] = others[id(x)]
    elif isinstance(holder, types.CellType) and id(_value_of(holder)) in others:
        holder.cell_contents = others[id(holder.cell_contents)]


def withdraw(stand_ins: list[Tensor]) -> None:
    """Take stand-ins out of the lists and dicts outside the cell in which it has put them."""
    ours = dict.fromkeys(ids(stand_ins))
    for holder in gc.get_referrers(*stand_ins):
        if isinstance(holder, list) and holder is not stand_ins:
            holder[:] = [x for x in holder if id(x) not in ours]
        elif holder is not stand_ins:
            _replace(holder, ours)


def _draws() -> tuple[Any, Any]:
    """The states of Python's and NumPy's random numbers."""
    return random.getstate(), np.random.get_state()


def rehearse(cell: Any, record: Callable[[Any], Any]) -> None:
    """Record a copy of the cell, and raise :class:`Effect` if that changes anything."""
    try:
        twin, foreign = Contents(cell).copied(cell)
    except Exception as error:
        raise Unfusable(f"it cannot be copied ({error!r})") from None
    holders, outside = Contents(twin).holders, _surroundings(cell)

    def references() -> list[Any]:
        return gc.get_referents(*holders) + [x for read in outside for x in _shallow(read())]

    before, states, draws = references(), pickle.dumps(foreign), _draws()
    try:
        record(twin)
    except Effect:
        raise
    except Unfusable:
        pass  # A cell may know itself by its identity, so only its own recording can refuse it.
    finally:
        if has_drawn := pickle.dumps(draws) != pickle.dumps(_draws()):
            random.setstate(draws[0])
            np.random.set_state(draws[1])
    if has_drawn:
        raise Effect("it draws random numbers that are not each node's own")
    if ids(before) != ids(references()) or states != pickle.dumps(foreign):
        raise Effect(KEEPS)
