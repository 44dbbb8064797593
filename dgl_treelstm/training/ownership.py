"""Telling the files that we wrote from a user's own of the same names."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..support.errors import InputError
from ..support.folders import read_current
from .tensor_files import FORMAT, has_stamp

CONFIG, WEIGHTS, VOCABULARIES, METRICS = (
    "config.json",
    "model.safetensors",
    "vocabularies.json",
    "metrics.json",
)
CHECKPOINT, LOG = "checkpoint.safetensors", "log.csv"
MODEL_FILES = (CONFIG, WEIGHTS, VOCABULARIES, METRICS)
RUN_FILES = (*MODEL_FILES, CHECKPOINT, LOG)


def _json(data: bytes) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


#: The files that show by themselves who wrote them. Any other is ours if it lies beside one.
_MARKS: dict[str, Callable[[bytes], bool]] = {
    CONFIG: lambda data: has_stamp(_json(data)),
    METRICS: lambda data: data.strip() == b"{}" or {"signature", "parameters"} <= set(_json(data)),
    CHECKPOINT: lambda data: rf"\"format\": \"{FORMAT}\"".encode() in data,
    LOG: lambda data: data.startswith(b"epoch,train_loss,seconds"),
}


def check_ours(folder: Path, names: Iterable[str]) -> list[str]:
    """Which of these files the folder has. Raises if we did not write one of them."""
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file; --out names a folder", folder)
    marks = {
        name: is_ours(data)
        for name, is_ours in _MARKS.items()
        if (data := read_current(folder, name)) and data.strip()
    }
    present = [name for name in names if name in marks or (folder / name).exists()]
    holds_a_run = any(marks.get(name) for name in (CONFIG, METRICS, CHECKPOINT))
    for name in present:
        # A damaged checkpoint beside our model is still ours.
        if not holds_a_run or (name != CHECKPOINT and not marks.get(name, True)):
            raise InputError(
                f"the folder has a {name} that is not from a run of dgl_treelstm. It is never "
                "replaced: move it, or name another folder",
                folder,
            )
    return present
