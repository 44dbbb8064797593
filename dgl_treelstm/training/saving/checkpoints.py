"""A run's whole state as one file, so that one rename replaces it."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import replacing

from .migrations import migrate_checkpoint
from .tensor_files import check_stamp, parse_tensors, stamp, tensor_bytes


class Checkpoint(NamedTuple):
    tensors: dict[str, Tensor]
    #: The stamp, ``progress``, and what the run was started with.
    about: dict[str, Any]


def checksum(tensors: dict[str, Tensor], about: str = "") -> str:
    digest = hashlib.sha256(about.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def write_checkpoint(path: Path, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    text = json.dumps(stamp() | about)
    data = tensor_bytes(tensors, {"about": text, "sha256": checksum(tensors, text)})
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def read_checkpoint(path: Path) -> Checkpoint:
    tensors, metadata = parse_tensors(path.read_bytes(), path)
    text = metadata.get("about", "null")
    damaged = InputError("the checkpoint is damaged; --overwrite starts the run anew", path)
    try:
        about = json.loads(text)
    except ValueError:
        raise damaged from None
    check_stamp(about, path)
    if about["format_version"] > 1 or "sha256" in metadata:
        whole = metadata.get("sha256") == checksum(tensors, text)
    else:
        whole = all(tensor.isfinite().all() for tensor in tensors.values())
    if not whole:
        raise damaged
    return Checkpoint(tensors, migrate_checkpoint(about))
