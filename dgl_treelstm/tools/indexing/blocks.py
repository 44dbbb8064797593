"""Comparing all entries with each other, a block at a time, so that memory does not grow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.logs import progress

Array = NDArray[Any]


def pair_blocks(
    scores_of: Callable[[Array, Array], Array], rows: Array, inner: Array, step: int
) -> Iterator[tuple[Array, Array, Array]]:
    """Some of ``rows``, some more, and the score of each with each, until all pairs have come.

    A pair comes once, and is otherwise minus infinity. So is that of a row with one of the
    ``inner`` rows that follow it, which are parts of it.
    """
    for start in progress(range(0, len(rows), step), "comparing"):
        first = rows[start : start + step]
        last_part = first + inner[first]
        for other in range(start, len(rows), step):
            block = scores_of(first, second := rows[other : other + step])
            if second[0] <= last_part.max():
                block[second <= last_part[:, None]] = -np.inf
            yield first, second, block
