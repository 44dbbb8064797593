"""A linear regression from features to scores, whose residual the network learns.

A cell's states are bounded, so the network alone cannot extrapolate beyond the training range.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.settings import Values

Array = NDArray[Any]

#: A line that explains less of the variance of examples that it has not seen is left out.
_LEAST_EXPLAINED = 0.5
#: The network keeps at least this share of the scores' spread to work with.
_LEAST_REMAINING = 0.1


def _ridge(terms: Array, standard: Array) -> tuple[float, float, Array]:
    """Fit a line. Return its leave-one-out mean squared error, its intercept and its slopes."""
    from sklearn.linear_model import RidgeCV

    spreads = terms.std(0)
    spreads[spreads < 1e-6] = np.inf
    if len(terms) < 3 or np.isinf(spreads).all():
        return np.inf, 0.0, spreads
    line = RidgeCV(np.logspace(-4, 4, 17)).fit(terms / spreads, standard)
    return -float(line.best_score_), float(line.intercept_), line.coef_ / spreads


def with_trend(column: Values, standard: Array, terms: Sequence[Array], width: int) -> Values:
    """A column of :class:`Scales` with its line, if one fits, and scaled to what that leaves.

    ``terms`` has two tables with a row for each of the ``standard`` scores: the scaled features,
    and the same without their logarithms. Each row begins with a node's own ``width`` features.
    A log scale takes only those of the first table, as a sum of logarithms means nothing. A linear
    scale takes whichever table fits better.
    """
    known = ~np.isnan(standard)
    tables = [terms[0][:, :width]] if column["floor"] else terms
    lines = [_ridge(table[known], standard[known]) for table in tables]
    is_plain = lines[-1][0] < lines[0][0]
    error, intercept, slopes = lines[is_plain]
    if not error < (1 - _LEAST_EXPLAINED) * standard[known].var():
        return column
    remaining = max(error**0.5, _LEAST_REMAINING)
    return column | {
        "center": column["center"] + column["spread"] * intercept,
        "spread": column["spread"] * remaining,
        "plain": is_plain,
        "at_node": (slopes[:width] / remaining).tolist(),
        "over_tree": (slopes[width:] / remaining).tolist(),
    }


class Trend(nn.Module):
    """What the line adds to each output.

    Its terms are a node's features and, for a whole tree, their sums over all its nodes and the
    number of nodes. With ``takes_plain``, the scaled features are followed by the same without
    their logarithms.
    """

    at_node: Tensor
    over_tree: Tensor
    per_node: Tensor

    def __init__(self, columns: Sequence[Values], outputs: int) -> None:
        super().__init__()
        lines = {number: column for number, column in enumerate(columns) if "at_node" in column}
        self.takes_plain = any(line["plain"] for line in lines.values())
        self._sums_nodes = any(line["over_tree"] for line in lines.values())
        width = max(len(line["at_node"]) for line in lines.values())
        at_node, over_tree = torch.zeros(2, 1 + self.takes_plain, width, outputs)
        per_node = torch.zeros(outputs)
        for number, line in lines.items():
            at_node[int(line["plain"]), :, number] = torch.tensor(line["at_node"])
            if line["over_tree"]:
                over_tree[int(line["plain"]), :, number] = torch.tensor(line["over_tree"][:-1])
                per_node[number] = line["over_tree"][-1]
        self.register_buffer("at_node", at_node.flatten(0, 1).clone(), persistent=False)
        self.register_buffer("over_tree", over_tree.flatten(0, 1).clone(), persistent=False)
        self.register_buffer("per_node", per_node, persistent=False)

    def of_nodes(self, features: Tensor) -> Tensor:
        """From ``(nodes, terms)`` to ``(nodes, outputs)``."""
        return features @ self.at_node

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        """From ``(nodes, terms)`` to ``(trees, outputs)``."""
        if batch.has_dags:  # They have no root, so their line has only the sums.
            at_roots = features.new_zeros(len(batch), len(self.per_node))
        else:
            at_roots = self.of_nodes(features.index_select(0, batch.roots))
        if not self._sums_nodes:
            return at_roots
        shares = torch.addmm(self.per_node, features, self.over_tree)
        return at_roots.index_add(0, batch.tree_ids, shares)
