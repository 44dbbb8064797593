"""Files of tensors, and the stamp that marks a file as ours. Nothing is pickled."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from dgl_treelstm import __version__
from dgl_treelstm.support.errors import InputError

FORMAT = "dgl_treelstm"
#: A change to what is stored raises this, and adds a migration and a fixture in tests/saved_models.
FORMAT_VERSION = 4


def stamp() -> dict[str, Any]:
    """The entries that say which program and format wrote a file."""
    return {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}


def check_stamp(about: Any, path: Path) -> None:
    """Refuse a file of another program, or of a newer format than this release reads."""
    is_ours = isinstance(about, dict) and about.get("format") == FORMAT
    if not is_ours or type(about.get("format_version")) is not int:
        raise InputError("this file was not written by dgl_treelstm", path)
    if about["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"format version {about['format_version']} is newer than this release, "
            f"which reads up to {FORMAT_VERSION}: upgrade dgl_treelstm",
            path,
        )


def tensor_bytes(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """The content of a safetensors file.

    Tied weights are stored under each of their names. The network's constructor ties them.
    """
    copies = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    return safetensors.torch.save(copies, metadata)


def parse_tensors(data: bytes, path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata in the content of a safetensors file.

    It takes bytes because ``safe_open`` opens a file twice, and a run may replace it between.
    """
    try:
        tensors = safetensors.torch.load(data)
    except safetensors.SafetensorError as error:
        raise InputError(f"the file is truncated or damaged ({error})", path) from None
    # ``load`` checks the header, JSON after its length in eight bytes, but leaves out its metadata.
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return dict(sorted(tensors.items())), header.get("__metadata__") or {}
