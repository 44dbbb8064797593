"""Importing DGL, which only the ``prop_nodes`` engine and ``Batch.graph`` need."""

from __future__ import annotations

import os
from typing import Any

from dgl_treelstm.support.errors import SetupError


def load_dgl() -> Any:
    """Import DGL, or raise a ``SetupError`` that says how to install it."""
    try:
        import dgl
    except Exception as error:  # A DGL that does not fit Python or torch can raise anything.
        if isinstance(error, ModuleNotFoundError) and error.name == "dgl":
            raise _unusable("is not installed") from None
        raise _unusable(f"does not import ({type(error).__name__}: {error})") from error
    if not hasattr(dgl, "graph"):  # The release of 2018, which is all that pip finds on 3.13.
        raise _unusable(f"in {dgl.__path__[0]} is too old")
    return dgl


def _unusable(why: str) -> SetupError:
    program = os.environ.get("DGL_TREELSTM_PROGRAM", "dgl-treelstm")
    return SetupError(f"DGL {why}. Run: {program} install-dgl")
