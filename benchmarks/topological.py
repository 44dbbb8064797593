"""``dgl.prop_nodes_topo`` as the tutorial calls it, also on a device that DGL was not built for."""

from __future__ import annotations

import warnings
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.engines.dgl_backend import load_dgl

State = dict[str, Tensor]

# DGL warns about the frontier of leaves on every call, in its own tutorial too.
warnings.filterwarnings("ignore", "The input graph for the user-defined edge function")


def placed(graph: Any, device: torch.device) -> Any:
    """The graph on the device, or on the host if this build of DGL cannot move it."""
    try:
        return graph.to(device) if device.type == "cuda" else graph
    except load_dgl().DGLError:
        return graph


def prop_nodes_topo(graph: Any, cell: Any, fields: State) -> State:
    if graph.device != next(iter(fields.values())).device:
        return from_the_host(graph, cell, fields)
    apply = getattr(cell, "apply_node_func", None)
    with graph.local_scope():
        graph.ndata.update(fields)
        load_dgl().prop_nodes_topo(graph, cell.message_func, cell.reduce_func, False, apply)
        return dict(graph.ndata)


class _Rows(State):
    """Fields at some rows, each gathered when it is first read, as DGL's frames do."""

    def __init__(self, fields: State, rows: Tensor) -> None:
        self._fields, self._rows = fields, rows

    def __missing__(self, key: str) -> Tensor:
        self._rows = self._rows.to(self._fields[key].device, non_blocking=True)
        return self.setdefault(key, self._fields[key][self._rows])


def from_the_host(graph: Any, cell: Any, fields: State) -> State:
    """DGL schedules and buckets row numbers, and the tensors stay where they are."""
    fields, mail = dict(fields), {}
    applies = hasattr(cell, "apply_node_func")
    reduced = dict(fields) if applies else fields

    def write(target: State, nodes: Any, results: State) -> State:
        rows = nodes.data["row"]
        for key, value in results.items():
            rows = rows.to(value.device, non_blocking=True)
            target[key] = target[key].index_copy(0, rows, value)
        return {}

    def message(edges: Any) -> State:
        mail.update(cell.message_func(SimpleNamespace(src=_Rows(fields, edges.src["row"]))))
        return {"message": torch.arange(len(edges))}

    def reduce(nodes: Any) -> State:
        data, mailbox = _Rows(fields, nodes.data["row"]), _Rows(mail, nodes.mailbox["message"])
        return write(reduced, nodes, cell.reduce_func(SimpleNamespace(data=data, mailbox=mailbox)))

    def apply(nodes: Any) -> State:
        data = _Rows(reduced, nodes.data["row"])
        return write(fields, nodes, cell.apply_node_func(SimpleNamespace(data=data)))

    with graph.local_scope():
        graph.ndata["row"] = torch.arange(graph.num_nodes())
        load_dgl().prop_nodes_topo(graph, message, reduce, False, apply if applies else None)
    return fields
