"""One level of a sweep by itself, for trees that are still growing."""

from __future__ import annotations

from typing import Any

import torch

from .fields import Tensors
from .views import Edges, Nodes


def advance(cell: Any, sources: Tensors, data: Tensors, edata: Tensors) -> Tensors:
    """What a cell writes at nodes that have one incoming edge each, from ``sources``' rows."""
    example = next(iter(sources.values()))
    ids = torch.arange(len(example), device=example.device)
    mail = cell.message_func(Edges(len(ids), lambda: (ids, ids, ids), sources, data, edata))
    mailbox = {key: message.unsqueeze(1) for key, message in mail.items()}
    reduced: Tensors = cell.reduce_func(Nodes(ids, data, mailbox))
    return applied(cell, data | reduced) if getattr(cell, "apply_node_func", None) else reduced


def applied(cell: Any, data: Tensors) -> Tensors:
    """What a cell's ``apply_node_func`` writes at nodes with these fields; nothing without one."""
    if getattr(cell, "apply_node_func", None) is None:
        return {}
    example = next(iter(data.values()))
    ids = torch.arange(len(example), device=example.device)
    return dict(cell.apply_node_func(Nodes(ids, {key: x.clone() for key, x in data.items()})))
