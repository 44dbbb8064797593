"""Encoders and heads: ordinary torch modules that take a collated batch."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dgl_treelstm.data.vectors.words import WordEmbedding

    from .backbone import Backbone
    from .encoders.cell_encoder import CellEncoder
    from .encoders.tag_hyper import TagHyperTreeLSTM
    from .heads import Classifier, Matcher
    from .readout import Readout

__all__ = [
    "Backbone",
    "CellEncoder",
    "Classifier",
    "Matcher",
    "Readout",
    "TagHyperTreeLSTM",
    "WordEmbedding",
]
_HOMES = (
    ".encoders.tag_hyper",
    ".encoders.cell_encoder",
    ".heads",
    ".readout",
    "..data.vectors.words",
)


def _load(name: str) -> Any:
    """On first use, so that ``settings`` can be read without torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = [import_module(home, __name__) for home in _HOMES]
    return next(getattr(home, name) for home in homes if hasattr(home, name))


if not TYPE_CHECKING:  # Type checkers then still report a misspelt name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__
