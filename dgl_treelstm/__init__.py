"""Tree-structured neural networks on DGL.

Names are imported when first used, so that reading and converting trees does not load torch.
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

from . import _dgl_guard, _shortcuts

if TYPE_CHECKING:
    from . import cells, datasets, models, protocols, sklearn, testing
    from .data.collator import Collator
    from .data.parsing.adapters import from_nltk, from_spacy
    from .data.parsing.parser import parse
    from .data.parsing.python_syntax import from_ast
    from .data.parsing.tagging import add_tags
    from .data.reading.sources import read_trees
    from .data.vocabulary import Vocabulary
    from .engines.batching import Batch, batch
    from .engines.conversion import from_dgl, to_dgl
    from .engines.dispatch import propagate
    from .engines.fields import Lookup
    from .support.errors import CellError, InputError, SetupError, TrainingError
    from .tasks.encoded import Encoded
    from .tools.indexing.index import Index
    from .tools.inspection.explaining import explain
    from .tools.inspection.tracing import trace
    from .training.experiments.plots import learning_curve
    from .training.fitting import fit
    from .training.saving.loading import load
    from .trees.digraphs import from_networkx, to_networkx
    from .trees.drawing import draw
    from .trees.generators import random_trees
    from .trees.tree import Tree

__version__ = "0.1.0"
__all__ = [
    "Batch",
    "CellError",
    "Collator",
    "Encoded",
    "Index",
    "InputError",
    "Lookup",
    "SetupError",
    "TrainingError",
    "Tree",
    "Vocabulary",
    "add_tags",
    "batch",
    "cells",
    "datasets",
    "draw",
    "explain",
    "fit",
    "from_ast",
    "from_dgl",
    "from_networkx",
    "from_nltk",
    "from_spacy",
    "learning_curve",
    "load",
    "models",
    "parse",
    "propagate",
    "protocols",
    "random_trees",
    "read_trees",
    "sklearn",
    "testing",
    "to_dgl",
    "to_networkx",
    "trace",
]

_HOMES = {
    "training.fitting": "fit",
    "training.saving.loading": "load",
    "data.vocabulary": "Vocabulary",
    "data.collator": "Collator",
    "engines.dispatch": "propagate",
    "engines.fields": "Lookup",
    "training.experiments.plots": "learning_curve",
    "engines.batching": "Batch batch",
    "engines.conversion": "from_dgl to_dgl",
    "tools.indexing.index": "Index",
    "tools.inspection.explaining": "explain",
    "tools.inspection.tracing": "trace",
    "data.parsing.adapters": "from_nltk from_spacy",
    "data.parsing.parser": "parse",
    "data.parsing.python_syntax": "from_ast",
    "data.parsing.tagging": "add_tags",
    "data.reading.sources": "read_trees",
    "support.errors": "CellError InputError SetupError TrainingError",
    "tasks.encoded": "Encoded",
    "trees.digraphs": "from_networkx to_networkx",
    "trees.drawing": "draw",
    "trees.generators": "random_trees",
    "trees.tree": "Tree",
}

# Both libraries report their use to their makers unless these are set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_dgl_guard.install()
_shortcuts.install()


def _load(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = next((home for home, names in _HOMES.items() if name in names.split()), None)
    if home is None:
        return importlib.import_module(f".{name}", __name__)
    globals()[name] = getattr(importlib.import_module(f".{home}", __name__), name)
    return globals()[name]


if not TYPE_CHECKING:  # Type checkers then still report a misspelt name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
