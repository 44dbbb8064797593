"""The kinds of torch function that a cell may call on its nodes' values."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .operations import Operations
from .pointwise import FUNCTIONS


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


FACTS = names(
    "shape size dim ndim ndimension numel len dtype device layout is_cuda is_cpu is_meta "
    "is_floating_point is_complex is_sparse is_nested"
)
MOVES = names(
    "view view_as reshape reshape_as flatten unflatten squeeze unsqueeze expand expand_as repeat "
    "broadcast_to tile repeat_interleave permute transpose swapaxes swapdims movedim moveaxis t T "
    "mT getitem select narrow chunk split split_with_sizes tensor_split unbind cat concat "
    "concatenate stack hstack flip roll contiguous clone broadcast_tensors"
)
CASTS = names("data to type_as float double half bfloat16 long bool cpu cuda")
#: Each function that makes a tensor of one number, and that number unless it is an argument.
FILLS = {
    form.format(name): number
    for name, number in {"zeros": 0, "ones": 1, "empty": 0, "full": None}.items()
    for form in ("{}", "new_{}", "{}_like")
}
OPERATIONS = frozenset(
    name for name, _ in inspect.getmembers(Operations, inspect.isfunction) if name[0] != "_"
)
KNOWN = FACTS | MOVES | CASTS | OPERATIONS | {*FILLS, *FUNCTIONS, "setitem", "copy", "pad"}
#: What the check against the planned engine, and a trace, put in the place of random numbers.
STEADY = {"uniform": 0.999, "normal": 0.5}

_IN_PLACE = {
    f"__i{name}__": name
    for name in names("add sub mul truediv div floordiv mod pow and or xor lshift rshift")
}
_SYNONYMS = {"axis": "dim", "keepdims": "keepdim", "train": "training", "mat2": "other"}


class Meaning(NamedTuple):
    """A call with its spelling removed: ``a += b``, ``a.add_(b)`` and ``add`` have one ``name``."""

    called: str
    name: str
    options: dict[str, Any]
    in_place: bool


def meaning_of(function: Callable[..., Any], keywords: dict[str, Any]) -> Meaning:
    called = function.__name__.partition(".")[0]
    if called == "__get__":
        called = function.__self__.__name__  # type: ignore[attr-defined]
    options = {_SYNONYMS.get(key, key): x for key, x in keywords.items() if x is not None}
    in_place = (
        options.pop("inplace", False)
        or called in _IN_PLACE
        or called in ("__setitem__", "__set__")
        or (called.endswith("_") and not called.endswith("__"))
    )
    return Meaning(called, _IN_PLACE.get(called, called.strip("_")), options, in_place)


def dropout_share(arguments: Sequence[Any], options: dict[str, Any]) -> float:
    """The share of numbers that a call of ``dropout`` drops."""
    given = dict(zip(("p", "training"), arguments[1:], strict=False)) | options
    share: float = given.get("p", 0.5) if given.get("training", True) else 0
    return share


def call_without_noise(function: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """Call a function, with ``STEADY`` in the place of the random numbers that can be traced."""
    _, name, options, in_place = meaning_of(function, keywords)
    if name in ("rand_like", "randn_like"):
        number = STEADY["uniform" if name == "rand_like" else "normal"]
        return torch.full_like(arguments[0], number, dtype=options.get("dtype"))
    if name == "dropout" and 0 < (share := dropout_share(arguments, options)) <= 1:
        scale = 1 / (1 - share) if share <= STEADY["uniform"] else 0
        return (Tensor.mul_ if in_place else Tensor.mul)(arguments[0], scale)
    return function(*arguments, **keywords)
