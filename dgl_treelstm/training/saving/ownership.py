"""The files of a run's folder, and whether a folder may take them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.folders import current_path
from dgl_treelstm.support.outputs import Output, check_output

CONFIG, WEIGHTS, VOCABULARIES, METRICS = (
    "config.json",
    "model.safetensors",
    "vocabularies.json",
    "metrics.json",
)
CHECKPOINT, LOG = "checkpoint.safetensors", "log.csv"
MODEL_FILES = (CONFIG, WEIGHTS, VOCABULARIES, METRICS)
RUN_FILES = (*MODEL_FILES, CHECKPOINT, LOG)

#: The files that show by themselves who wrote them. Any other is ours if it lies beside one.
_KINDS = {
    CONFIG: Output.CONFIG,
    METRICS: Output.METRICS,
    CHECKPOINT: Output.CHECKPOINT,
    LOG: Output.LOG,
}


def check_ours(folder: Path, names: Iterable[str]) -> list[str]:
    """Put these files of a run through :func:`check_output`, and list those that the folder has."""
    if folder.exists() and not folder.is_dir():
        raise InputError("this is a file; --out names a folder", folder)
    holds_a_run = any(
        _KINDS[name].describes(current_path(folder, name)) for name in (CONFIG, METRICS, CHECKPOINT)
    )
    present = [name for name in names if current_path(folder, name).exists()]
    for name in present:
        # A damaged checkpoint beside our model is still ours.
        if not holds_a_run or name in (CONFIG, METRICS, LOG):
            check_output(current_path(folder, name), _KINDS.get(name) if holds_a_run else None)
    return present
