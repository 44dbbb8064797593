"""Opening a saved model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike

if TYPE_CHECKING:
    from dgl_treelstm.training.inference.trained import TrainedModel


def is_exported(path: PathLike) -> bool:
    """Whether a path names an exported file, and not a model's folder."""
    return Path(path).is_file() or (Path(path).suffix == ".onnx" and not Path(path).is_dir())


def load(
    folder: PathLike,
    *,
    device: str = "auto",
    engine: str = "auto",
    vectors: str | None = None,
    cell: str | type | None = None,
    decoder_cell: str | type | None = None,
    model: str | type | None = None,
    parser: Any = None,
    task: str | type | None = None,
    allow_code: bool = False,
) -> TrainedModel | Any:
    """Open the folder that ``train`` or a model's ``save`` wrote, or a file from ``export``.

    A saved model holds no pickle, only JSON and safetensors. Loading imports only code that you
    name, and warns if that code has changed since training. A custom loss, metric or callback is
    never imported.

    The check covers a class's methods, and those of your functions, classes and constants that they
    name. It ignores comments, docstrings and layout. It cannot check a lambda, or code whose source
    Python does not keep, such as code typed at the plain prompt.

    Args:
        folder: The saved model, or its ONNX file. A file takes only ``parser`` and ``allow_code``.
        device: ``cpu``, ``cuda``, ``cuda:N``, or ``auto`` for a GPU if there is one.
        engine: What runs the cells: ``auto``, ``prop_nodes``, ``planned`` or ``fused``.
        vectors: Where the model's pretrained vectors are now, if they have moved.
        cell: Your own cell, if it was trained with one: the class, or ``MODULE:CLASS``.
        decoder_cell: Your own decoder's cell, likewise.
        model: Your own encoder, likewise.
        parser: Your own parser, likewise. It is needed only to read text.
        task: Your own task, likewise.
        allow_code: Import all the code that the saved model names. Pass it only for a model that
            you trust.

    Returns:
        The model, as :func:`fit` returns it; for a file, an ``ExportedModel``.
    """
    if is_exported(folder):
        from dgl_treelstm.training.inference.exported import load_exported

        given = {"vectors": vectors, "cell": cell, "model": model, "task": task}
        given |= {"decoder_cell": decoder_cell}
        given |= {"device": None if device in ("auto", "cpu") else device}
        given |= {"engine": None if engine == "auto" else engine}
        if names := [name for name, value in given.items() if value is not None]:
            raise InputError(f"{names[0]} applies to a model's folder, not to a file", folder)
        return load_exported(folder, parser=parser, allow_code=allow_code)
    from .restoring import restored

    named = {"cell": cell, "decoder_cell": decoder_cell, "model": model, "parser": parser}
    return restored(Path(folder), device, engine, vectors, named, task, allow_code)
