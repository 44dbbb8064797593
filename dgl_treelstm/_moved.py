"""Module paths of earlier releases, which programs and pickles may name."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

#: Each old path, and the modules where its names are now, with spaces between them.
MOVED = {
    "errors": "support.errors",
    "data": "reading",
    "data.sources": "reading.sources",
    "data.vocabulary": "corpus.vocabulary",
    "inspection.neurons": "inspection.explaining",
    "models.cell_encoder": "models.encoders.cell_encoder",
    "models.collation": "embeddings.collation",
    "models.tag_hyper": "models.encoders.tag_hyper",
    "models.words": "embeddings.words",
    "parsing.spacy_parser": "parsing.spacy_dependencies parsing.parser",
    "training.fitting": "api.fitting",
    "training.reports": "experiments.reports",
    "training.saved": "api.loading",
    "trees.adapters": "parsing.adapters parsing.python_syntax trees.digraphs",
    "trees.formats": "reading.formats",
    "trees.formats.escapes": "trees.escapes",
    "trees.formats.objects": "reading.formats.objects trees.writing",
    "trees.forms": "parsing.forms",
    "trees.python_syntax": "parsing.python_syntax",
    "trees.transforms": "parsing.phrases.transforms",
}


class _Forwarder(Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        if package != __package__ or old not in MOVED:
            return None
        return ModuleSpec(name, self, is_package=any(key.startswith(f"{old}.") for key in MOVED))

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__.partition(".")[2]].split():
            new = importlib.import_module(f".{home}", __package__)
            vars(module).update({k: v for k, v in vars(new).items() if not k.startswith("__")})


def install() -> None:
    sys.meta_path.append(_Forwarder())
