"""Let DGL import when its GraphBolt cannot load, or when it lies in the user's own folder.

DGL 2.1.0, the only PyPI wheel for Python 3.12, imports GraphBolt eagerly. GraphBolt needs a
library built for one exact torch version, and torchdata modules that no longer exist. Nothing in
this package uses it. The guard tries the real module first and stands in only if that fails;
DGL 1.x has no GraphBolt, so there it does nothing.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

_GRAPHBOLT = "dgl.graphbolt"

#: Why GraphBolt was replaced, or None while the guard is idle.
failure: str | None = None


class _ForgivingLoader(SourceFileLoader):
    """Loads GraphBolt, and leaves an empty module in its place if that fails."""

    def exec_module(self, module: ModuleType) -> None:
        global failure
        try:
            super().exec_module(module)
        except (ImportError, OSError) as error:
            failure = f"{type(error).__name__}: {error}"
            vars(module)["__getattr__"] = _unavailable


def _unavailable(name: str) -> None:
    raise AttributeError(f"{_GRAPHBOLT}.{name} is unavailable: GraphBolt did not load ({failure})")


class _Finder:
    """An import hook that gives GraphBolt, and nothing else, to `_ForgivingLoader`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _GRAPHBOLT:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.origin is not None:
            spec.loader = _ForgivingLoader(name, spec.origin)
        return spec


def users_folder() -> Path:
    """Where ``install-dgl`` puts DGL if Python's own folder cannot be written."""
    import platformdirs

    return platformdirs.user_data_path("dgl_treelstm", appauthor=False) / "packages"


class _LastResort:
    """An import hook that seeks DGL in the user's folder, once all others have failed."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(users_folder())]) if name == "dgl" else None


def install() -> None:
    """Prepare for a later ``import dgl``, without importing DGL or torch."""
    # With no backend named, DGL's first import prints to stdout and writes to the home folder.
    os.environ.setdefault("DGLBACKEND", "pytorch")
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        sys.meta_path.append(_LastResort())
