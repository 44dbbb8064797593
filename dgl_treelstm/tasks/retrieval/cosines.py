"""Exact comparisons of many vectors, a block at a time, so that memory does not grow with them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError

Vectors = NDArray[np.float32]
Rows = NDArray[np.int64]

#: How many cosines are held at once.
BLOCK = 2**22
_RECALLS = (1, 10)


def unit_length(vectors: Vectors) -> Vectors:
    """Each row divided by its length. A row of zeros stays as it is."""
    return torch.nn.functional.normalize(torch.from_numpy(vectors), dim=1).numpy()


def best(scores: Vectors, top: int) -> tuple[Vectors, Rows]:
    """The ``top`` highest of each row with their columns, in falling order."""
    found = torch.from_numpy(scores).topk(min(top, scores.shape[1]))
    return found.values.numpy(), found.indices.numpy()


def _products(queries: Vectors, vectors: Vectors) -> Vectors:
    """All dot products. For one query, einsum reads memory in order, twice as fast as BLAS."""
    found: Vectors = (
        np.einsum("qd,vd->qv", queries, vectors) if len(queries) == 1 else queries @ vectors.T
    )
    return found


def nearest(queries: Vectors, vectors: Vectors, top: int) -> tuple[Vectors, Rows]:
    """For each query, the highest products with ``vectors`` and their rows, in falling order."""
    scores, rows = np.empty((len(queries), 0), np.float32), np.empty((len(queries), 0), np.int64)
    step = max(BLOCK // max(len(queries), 1), 1)
    for start in range(0, len(vectors), step):
        more, columns = best(_products(queries, vectors[start : start + step]), top)
        scores, kept = best(np.hstack([scores, more]), top)
        rows = np.take_along_axis(np.hstack([rows, start + columns]), kept, 1)
    order = np.lexsort((rows, -scores))
    return np.take_along_axis(scores, order, 1), np.take_along_axis(rows, order, 1)


def group_numbers(groups: Sequence[Hashable]) -> torch.Tensor:
    """A number for each name of a group, the same for equal names."""
    numbers = {name: number for number, name in enumerate(groups)}
    return torch.tensor([numbers[name] for name in groups])


def ranking_scores(
    cosines_of: Callable[[Rows], Vectors], groups: Sequence[Hashable]
) -> dict[str, float]:
    """Each example with R others in its group ranks all other examples by cosine.

    ``cosines_of`` gives those of some rows with all rows.

    MAP@R (Musgrave et al. 2020) is the sum of the precisions at each hit among the first R, divided
    by R. Recall at k is the share of queries with a hit among the first k, and MRR the mean of
    1 / the first hit's rank. A tie counts against the model.
    """
    group = group_numbers(groups)
    others = group.bincount()[group] - 1
    if not others.any():
        raise InputError("no two examples have the same label, so there is nothing to find")
    precisions, ranks = [], []
    for queries in others.nonzero().flatten().split(max(BLOCK // len(group), 1)):
        cosines, count = torch.from_numpy(cosines_of(queries.numpy())), others[queries]
        cosines[range(len(queries)), queries] = -torch.inf
        is_hit, most = group[queries, None] == group, int(count.max())
        hits = cosines.masked_fill(~is_hit, -torch.inf).topk(most).values
        misses = cosines.masked_fill(is_hit, -torch.inf)
        ranks.append(1 + (misses >= hits[:, :1]).sum(1))
        nth = torch.arange(1, most + 1)
        rank = nth + torch.searchsorted(-misses.topk(most).values, -hits, right=True)
        precisions.append((nth / rank * (rank <= count[:, None])).sum(1) / count)
    first = torch.cat(ranks).double()
    return {
        "map_at_r": torch.cat(precisions).double().mean().item(),
        **{f"recall_at_{k}": (first <= k).double().mean().item() for k in _RECALLS},
        "mrr": (1 / first).mean().item(),
    }
