"""Nested state, such as an optimiser's, as named tensors. Nothing is pickled."""

from __future__ import annotations

import json
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.support.errors import InputError

_SEQUENCES = {"list": list, "tuple": tuple}


def flattened(state: Any, name: str) -> dict[str, Tensor]:
    """The state's tensors under ``name/``, and under ``name`` all the rest as the bytes of JSON."""
    tensors: dict[str, Tensor] = {}

    def outline(value: Any, path: str) -> Any:
        if isinstance(value, Tensor) and value.is_sparse:
            parts = value._indices(), value._values(), tuple(value.shape)
            return {"sparse": outline(parts, path)}
        if isinstance(value, Tensor):
            tensors[path] = value
            return {"tensor": path}
        if isinstance(value, dict):
            items = value.items()
            return {"dict": [(outline(key, ""), outline(x, f"{path}/{key}")) for key, x in items]}
        for kind, sequence in _SEQUENCES.items():
            if isinstance(value, sequence):
                return {kind: [outline(item, f"{path}/{n}") for n, item in enumerate(value)]}
        if value is None or isinstance(value, str | int | float):
            return value
        raise InputError(
            f"the state of the {name} has a {type(value).__name__}, but a checkpoint holds only "
            "tensors, numbers, strings, and lists and dicts of them"
        )

    text = json.dumps(outline(state, name))
    return tensors | {name: torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}


def unflattened(tensors: dict[str, Tensor], name: str) -> Any:
    """The inverse of :func:`flattened`."""
    makers: dict[str, Any] = _SEQUENCES | {"dict": dict, "tensor": tensors.__getitem__}
    makers["sparse"] = lambda parts: torch.sparse_coo_tensor(*parts, check_invariants=True)

    def restored(entry: dict[str, Any]) -> Any:
        ((kind, content),) = entry.items()
        return makers[kind](content)

    return json.loads(tensors[name].numpy().tobytes(), object_hook=restored)
