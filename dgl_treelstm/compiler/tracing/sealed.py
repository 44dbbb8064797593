"""Telling whether a cell is sealed: made of the library's cells and torch's layers, unpatched.

That code reads nothing but the cell's attributes and the names that are watched here. So a sealed
cell does what it did last time until one of them is replaced, and its trace can be kept.
"""

from __future__ import annotations

import gc
import sys
from collections import OrderedDict
from collections.abc import Container, Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from torch import nn

_CELLS = "dgl_treelstm.cells."
_LAYERS = (nn.Linear, nn.LayerNorm, nn.LSTMCell, nn.GRUCell, nn.Identity, nn.ModuleList)
_CONTAINERS = (dict, OrderedDict, set, tuple)
_CONSTANTS = (str, int, float, type(None))
#: The flag of a class that cannot be patched: Py_TPFLAGS_IMMUTABLETYPE.
_IMMUTABLE = 1 << 8


def _names_in(code: CodeType) -> set[str]:
    """The global and attribute names that a function's code uses."""
    inner = (_names_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return set(code.co_names).union(*inner)


def _is_original(value: Any) -> bool:
    """Whether a value is a constant, compiled code, or from Python, torch or our cells."""
    if isinstance(value, property | staticmethod | classmethod):
        return _is_original(value.fget if isinstance(value, property) else value.__func__)
    if isinstance(value, FunctionType):
        # A wrapper may copy a function's name and module, but it has its own file and globals.
        home, wrapped = value.__globals__, getattr(value, "__wrapped__", None)
        if value.__code__.co_filename != home.get("__file__") or not _is_original(wrapped):
            return False
        module = home["__name__"]
    elif isinstance(value, ModuleType | type):
        module = value.__module__ if isinstance(value, type) else value.__name__
    else:
        is_compiled = isinstance(value, BuiltinFunctionType) or hasattr(type(value), "__objclass__")
        return is_compiled or isinstance(value, _CONSTANTS)
    package = module.partition(".")[0]
    return module.startswith(_CELLS) or package == "torch" or package in sys.stdlib_module_names


class Code:
    """The code behind the objects of a cell, and all that it looks up by name.

    Attributes:
        is_sealed: Whether all of it is the library's or torch's own.
    """

    def __init__(self, objects: Iterable[Any]) -> None:
        kinds = {type(x) for x in objects}.difference(_CONTAINERS)
        #: Classes' attributes and functions, all of whose references are watched.
        self._holders: list[Any] = []
        #: By its id, a module's variables, and the names that are looked up in them.
        self._lookups: dict[int, tuple[dict[str, Any], set[str]]] = {}
        self.is_sealed = all(k in _LAYERS or k.__module__.startswith(_CELLS) for k in kinds)
        if not self.is_sealed:
            return
        for kind in kinds:
            for name, value in vars(kind).items():
                if isinstance(value, FunctionType) and name != "__init__":
                    self._follow(value)
        called = {name for _, names in self._lookups.values() for name in names}
        for kind in {base for k in kinds | {nn.Parameter} for base in k.__mro__}:
            if not kind.__flags__ & _IMMUTABLE:
                self._watch_class(kind, vars(kind).keys() if kind in kinds else called)

    def _watch_class(self, kind: type, called: Container[str]) -> None:
        """A public method that is never called may be anyone's: transformers adds one."""
        self._holders += gc.get_referents(vars(kind))
        for name, value in vars(kind).items():
            is_used = name.startswith("_") or name in called
            if is_used and (callable(value) or hasattr(value, "__get__")):
                self.is_sealed &= _is_original(value)

    def _follow(self, function: FunctionType) -> None:
        """Watch a function, its globals, and what it takes from modules, as in ``torch.tanh``."""
        if any(function is x for x in self._holders):
            return
        self._holders.append(function)
        names, spaces = _names_in(function.__code__), [function.__globals__]
        for space in spaces:
            self._lookups.setdefault(id(space), (space, set()))[1].update(names)
            for value in map(space.get, names):
                self.is_sealed &= _is_original(value)
                if isinstance(value, ModuleType) and all(vars(value) is not x for x in spaces):
                    spaces.append(vars(value))
                elif isinstance(value, FunctionType) and value.__module__.startswith(_CELLS):
                    self._follow(value)

    def references(self) -> list[Any]:
        """What the watched names stand for now."""
        found = gc.get_referents(*self._holders)
        for space, names in self._lookups.values():
            found += map(space.get, names)
        return found
