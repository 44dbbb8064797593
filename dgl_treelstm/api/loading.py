"""Opening a saved model."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..support.files import PathLike

if TYPE_CHECKING:
    from .trained import TrainedModel


def load(
    folder: PathLike,
    *,
    device: str = "auto",
    engine: str = "auto",
    vectors: str | None = None,
    cell: str | type | None = None,
    model: str | type | None = None,
    parser: Any = None,
    task: str | type | None = None,
    allow_code: bool = False,
) -> TrainedModel:
    """Open the folder that ``train`` or a model's ``save`` wrote.

    Loading imports only code that you name, and warns if that code has changed since training.

    Args:
        folder: The saved model.
        device: ``cpu``, ``cuda``, ``cuda:N``, or ``auto`` for a GPU if there is one.
        engine: What runs the cells: ``auto``, ``prop_nodes``, ``planned`` or ``fused``.
        vectors: Where the model's pretrained vectors are now, if they have moved.
        cell: Your own cell, if it was trained with one: the class, or ``MODULE:CLASS``.
        model: Your own encoder, likewise.
        parser: Your own parser, likewise. It is needed only to read text.
        task: Your own task, likewise.
        allow_code: Import all the code that the saved model names. Pass it only for a model that
            you trust.

    Returns:
        The model, as :func:`fit` returns it.
    """
    from .restoring import restored

    named = {"cell": cell, "model": model, "parser": parser}
    return restored(Path(folder), device, engine, vectors, named, task, allow_code)
