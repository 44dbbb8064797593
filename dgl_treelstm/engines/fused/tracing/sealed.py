"""Classes whose code is known to read nothing but their own attributes.

They are the library's cells, and the layers that those are made of. A cell that consists of them
alone does what it did last time, unless its attributes or this code have changed.
"""

from __future__ import annotations

import gc
import sys
from collections import OrderedDict
from types import FunctionType
from typing import Any

from torch import nn

#: Python adds these by itself.
_NOTES = ("__slotnames__", "__annotations__", "__annotations_cache__", "__warningregistry__")
_SEALS: dict[type, tuple[list[Any], list[Any]]] = {}


def _contents(holders: list[Any]) -> list[Any]:
    spaces = [x for x in holders if type(x) is dict]
    values = [value for space in spaces for key, value in space.items() if key not in _NOTES]
    return values + gc.get_referents(*(x for x in holders if type(x) is FunctionType))


def seal(*kinds: type) -> None:
    """Note these classes' code: their own dicts, their functions, and those functions' globals."""
    for kind in kinds:
        (attributes,) = gc.get_referents(vars(kind))
        holders, package = [attributes], kind.__module__.rpartition(".")[0]
        if not package.startswith("torch"):
            spaces = attributes, vars(sys.modules[kind.__module__])
            functions = [x for space in spaces for x in space.values() if type(x) is FunctionType]
            holders += (*functions, *{id(x.__globals__): x.__globals__ for x in functions}.values())
            for function in functions:  # Python makes these dicts when they are first asked for.
                _ = vars(function), function.__annotations__
        _SEALS[kind] = holders, _contents(holders)


def code_of(objects: list[Any]) -> list[Any] | None:
    """What holds these objects' code, or None unless all of it is as it was sealed."""
    code: dict[int, Any] = {}
    for kind in dict.fromkeys(type(x) for x in objects if type(x) not in _CONTAINERS):
        if kind not in _SEALS:
            return None
        holders, contents = _SEALS[kind]
        if list(map(id, _contents(holders))) != list(map(id, contents)):
            return None
        code |= {id(x): x for x in holders}
    return list(code.values())


_CONTAINERS = (dict, OrderedDict, set, tuple)
seal(nn.Linear, nn.LayerNorm, nn.LSTMCell, nn.Identity, nn.ModuleList)
