"""A straight line from features to scores. A cell's states are bounded, but the line goes on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..support.settings import Values

#: A line that explains less of the variance of examples that it has not seen is left out.
_LEAST_EXPLAINED = 0.5
#: The network keeps at least this share of the scores' spread to work with.
_LEAST_LEFT = 0.1


def with_trend(column: Values, terms: NDArray[Any], standard: NDArray[Any], width: int) -> Values:
    """A column of :class:`Scales` whose center and spread are those of what a line leaves.

    The line goes from ``terms`` to the ``standard`` scores, by ridge regression. The first
    ``width`` terms are a node's own.
    """
    from sklearn.linear_model import RidgeCV

    if len(terms) < 3 or not terms.std(0).any():
        return column
    line = RidgeCV(np.logspace(-4, 4, 17)).fit(terms, standard)
    if not -line.best_score_ < (1 - _LEAST_EXPLAINED) * standard.var():
        return column
    left = max(float(-line.best_score_) ** 0.5, _LEAST_LEFT)
    return column | {
        "center": column["center"] + column["spread"] * float(line.intercept_),
        "spread": column["spread"] * left,
        "at_node": (line.coef_[:width] / left).tolist(),
        "over_tree": (line.coef_[width:] / left).tolist(),
    }


class Trend(nn.Module):
    """What the line adds to each output.

    Its terms are a node's scaled features and, for a whole tree, their sums over all its nodes
    followed by the number of nodes.
    """

    at_node: Tensor
    over_tree: Tensor

    def __init__(self, columns: Sequence[Values], outputs: int) -> None:
        super().__init__()
        width = max(len(column.get("at_node", ())) for column in columns)
        for name, terms in (("at_node", width), ("over_tree", width + 1)):
            slopes = torch.zeros(terms, outputs)
            for number, column in enumerate(columns):
                slopes[:, number] = torch.tensor(column.get(name) or 0.0)
            self.register_buffer(name, slopes, persistent=False)

    def of_nodes(self, features: Tensor) -> Tensor:
        """From scaled features, ``(nodes, width)``, to ``(nodes, outputs)``."""
        return features @ self.at_node

    def forward(self, features: Tensor, roots: Tensor, tree_ids: Tensor) -> Tensor:
        """``(trees, outputs)``"""
        shares = torch.addmm(self.over_tree[-1], features, self.over_tree[:-1])
        return self.of_nodes(features.index_select(0, roots)).index_add(0, tree_ids, shares)
