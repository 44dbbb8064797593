"""DGL's built-in message and reduce functions, in plain torch."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from .fields import Tensors

#: A message, reduce or apply function: from DGL's batch of edges or nodes to fields.
UserFunction = Callable[[Any], Tensors]


def is_builtin(function: object) -> bool:
    """True for ``fn.copy_u(…)``, ``fn.sum(…)`` and the like."""
    return not callable(function) and hasattr(function, "out_field")


def _dot(a: Tensor, b: Tensor) -> Tensor:
    if a.dim() == 1:
        return a * b
    if a.shape[-1] != b.shape[-1]:
        raise RuntimeError(f"a dot product of the widths {a.shape[-1]} and {b.shape[-1]}")
    return (a * b).sum(-1, keepdim=True)


_OPERATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": _dot,
}
_REDUCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "sum": lambda mailbox: mailbox.sum(1),
    "mean": lambda mailbox: mailbox.mean(1),
    "max": lambda mailbox: mailbox.max(1).values,
    "min": lambda mailbox: mailbox.min(1).values,
}


def _message(builtin: Any) -> UserFunction:
    """A built-in message function, such as ``fn.u_mul_e``, in torch."""

    def message(edges: Any) -> Tensors:
        sides = (edges.src, edges.dst, edges.data)  # In the order of DGL's TargetCode.
        if hasattr(builtin, "in_field"):
            return {builtin.out_field: sides[builtin.target][builtin.in_field]}
        left, right = sides[builtin.lhs][builtin.lhs_field], sides[builtin.rhs][builtin.rhs_field]
        while left.dim() < right.dim():
            left = left.unsqueeze(1)
        while right.dim() < left.dim():
            right = right.unsqueeze(1)
        return {builtin.out_field: _OPERATIONS[builtin.binary_op](left, right)}

    return message


def _reduce(builtin: Any) -> UserFunction:
    """A built-in reduce function in torch. Unlike a user's, it also gives zeros at leaves."""

    def reduce(nodes: Any) -> Tensors:
        mailbox = nodes.mailbox[builtin.msg_field]
        return {
            builtin.out_field: _REDUCTIONS[builtin.name if mailbox.shape[1] else "sum"](mailbox)
        }

    return reduce


def in_torch(cell: Any) -> Any:
    """The cell, with any of DGL's built-in functions written out in torch."""
    message, reduce = cell.message_func, cell.reduce_func
    if not is_builtin(message) and not is_builtin(reduce):
        return cell
    return type(type(cell).__name__, (SimpleNamespace,), {})(
        message_func=_message(message) if is_builtin(message) else message,
        reduce_func=_reduce(reduce) if is_builtin(reduce) else reduce,
        apply_node_func=getattr(cell, "apply_node_func", None),
        _reduces_leaves=is_builtin(reduce),
    )
