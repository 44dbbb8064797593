"""The command that writes a model as an ONNX file."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

from .flags import add_command
from .model_commands import add_model_flags, open_model


def export(arguments: Namespace) -> None:
    """Write a model as one ONNX file, which runs without torch."""
    model, _ = open_model(arguments)
    options = {key: getattr(arguments, key) for key in ("extra_words", "max_children", "test")}
    model.export(arguments.out, **{key: x for key, x in options.items() if x is not None})


def add_commands(commands: Any) -> None:
    own = add_command(commands, export)
    own.add_argument("folder", type=Path, metavar="DIR", help="a saved model")
    add_model_flags(own)
    own.add_argument("--out", type=Path, required=True, metavar="X.onnx")
    own.add_argument(
        "--extra-words",
        type=int,
        metavar="N",
        help="for a smaller file, include pretrained vectors for only N of the words that "
        "training never saw; by default for all",
    )
    own.add_argument(
        "--max-children",
        type=int,
        metavar="N",
        help="the most children that a node may have in the file's inputs (64); it applies only "
        "to a cell whose equations depend on that number",
    )
    own.add_argument(
        "--test",
        type=Path,
        metavar="FILE",
        help="inputs on which to measure how far the file's answers are from the model's",
    )
