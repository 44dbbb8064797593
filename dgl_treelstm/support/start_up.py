"""Starting and ending a short process sooner."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pause the garbage collector, around the import of a large library.

    Importing torch or spaCy makes few cycles, yet a quarter of its time goes to seeking them.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # All that is new then counts as old, without a pass over it.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def skip_last_collection() -> None:
    """Spare Python the collection at exit, which spends half a second on taking torch apart."""
    if "triton" not in sys.modules:  # It would print a list of leaks.
        gc.freeze()
