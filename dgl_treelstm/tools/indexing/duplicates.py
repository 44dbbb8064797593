"""The most alike pairs among an index's vectors."""

from __future__ import annotations

import math

import numpy as np

from dgl_treelstm.tasks.retrieval import cosines
from dgl_treelstm.tasks.retrieval.cosines import Rows, Vectors

from .blocks import pair_blocks


def alike_pairs(vectors: Vectors, rows: Rows, inner: Rows, top: int) -> tuple[Vectors, Rows]:
    """The highest products among ``rows`` in falling order, each with its two rows.

    A row is not compared with the ``inner`` rows that follow it, which are parts of it.
    """
    scores, pairs = np.empty(0, np.float32), np.empty((0, 2), np.int64)
    blocks = pair_blocks(
        lambda a, b: vectors[a] @ vectors[b].T, rows, inner, math.isqrt(cosines.BLOCK)
    )
    for first, second, block in blocks:
        more, (places,) = cosines.best(block.reshape(1, -1), top)
        found = np.stack([first[places // len(second)], second[places % len(second)]], 1)
        scores, pairs = np.concatenate([scores, more[0]]), np.concatenate([pairs, found])
        kept = np.lexsort((pairs[:, 1], pairs[:, 0], -scores))[:top]
        scores, pairs = scores[kept], pairs[kept]
    return scores[scores > -np.inf], pairs[scores > -np.inf]
