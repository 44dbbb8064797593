"""A run's whole state as one file, so that one rename replaces it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import replacing
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.training.resuming import RunRecord

from .migrations import migrate_checkpoint
from .tensor_files import check_stamp, parse_tensors, stamp, tensor_bytes


@dataclass
class RunState:
    """How far a run has come. With the seed, this fixes the order, the schedule and all chance."""

    #: How many epochs have ended, and how many steps of the next one.
    epoch: int = 0
    step: int = 0
    total_steps: int = 0
    #: The sum of the losses of this epoch's steps.
    loss_sum: float = 0.0
    seconds: float = 0.0
    #: The epoch whose weights are kept, counted from 1, and its development metrics.
    best_epoch: int = 0
    best: Metrics = field(default_factory=dict)
    #: A row of ``log.csv`` for each epoch.
    history: list[dict[str, Any]] = field(default_factory=list)
    #: The run stopped for lack of memory, so it may go on with smaller batches.
    out_of_memory: bool = False


class Checkpoint(NamedTuple):
    """All that a run needs to go on."""

    #: The weights, their average, the best of them so far, and the optimiser's state.
    tensors: dict[str, Tensor]
    begun: RunRecord
    progress: RunState


def checksum(tensors: dict[str, Tensor], about: str = "") -> str:
    """A digest of the tensors' names, types, shapes and values, and of a text beside them."""
    digest = hashlib.sha256(about.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{tuple(tensor.shape)}".encode())
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def write_checkpoint(path: Path, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    """``about`` has the run's record under ``run``, and its state under ``progress``."""
    text = json.dumps(stamp() | about)
    data = tensor_bytes(tensors, {"about": text, "sha256": checksum(tensors, text)})
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def read_checkpoint(path: Path) -> Checkpoint:
    """Read one of any format, and refuse it if it is damaged. Format 1 had no checksum."""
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
    about = migrate_checkpoint(about)
    return Checkpoint(tensors, RunRecord.from_json(about["run"]), RunState(**about["progress"]))
