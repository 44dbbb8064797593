"""Writing a trained model as an ONNX file, once that has given the model's own values."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from numbers import Integral
from typing import Any

import torch

from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.files import PathLike, replacing
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.outputs import Output
from dgl_treelstm.tasks.regression.scales import Scales
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.training.configuration import Configuration

_PACKAGES = ("onnx", "onnxruntime", "onnxscript")
#: The first release of torch whose exporter does all that ``compiler.onnx.recording`` asks of it.
_OLDEST_TORCH = "2.9"


def _check_setup() -> None:
    if torch.__version__ < _OLDEST_TORCH:  # It is a string that compares as a version.
        raise SetupError(
            f"export needs torch {_OLDEST_TORCH} or later, not {torch.__version__}. "
            "A saved model can be exported in another environment, on the CPU"
        )
    if not all(map(find_spec, _PACKAGES)):
        raise SetupError(f"export needs more packages: pip install {' '.join(_PACKAGES)}")


@contextmanager
def _on_plain_engine(task: TaskRunner) -> Iterator[TaskRunner]:
    """The task in float32 on the CPU, on the engine that calls a cell without tracing it."""
    if any(not x.is_cpu or x.dtype != torch.float32 for x in task.network.parameters()):
        network = copy.deepcopy(task.network).cpu()
        task = replace(task, network=network, device=torch.device("cpu"))
        scales = {x: dict(x.named_buffers()) for x in network.modules() if type(x) is Scales}
        network.float()
        for part, buffers in scales.items():  # The scores need all their digits.
            for name, buffer in buffers.items():
                setattr(part, name, buffer)
    engines = {part: part.engine for part in task.network.modules() if hasattr(part, "engine")}
    try:
        for part in engines:
            part.engine = "planned"
        with task.evaluating():
            yield task
    finally:
        for part, engine in engines.items():
            part.engine = engine


def export(
    config: Configuration,
    task: TaskRunner,
    path: PathLike,
    extra_words: int | None,
    max_children: int,
    test: Any,
) -> None:
    """Write the file, or raise with the reason. ``TrainedModel.export`` describes the arguments."""
    limits = ("extra_words", extra_words or 0, 0), ("max_children", max_children, 2)
    for name, value, least in limits:
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number from {least}, not {value!r}")
    _check_setup()
    from .contents import checked_contents  # It imports onnx.

    with _on_plain_engine(task) as plain:
        data = checked_contents(config, plain, extra_words, int(max_children), test)
    with replacing(path, Output.ONNX) as scratch:
        scratch.write_bytes(data)
    log.info("%s: wrote %.1f MB", path, len(data) / 1e6)
