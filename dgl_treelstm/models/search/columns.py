"""All the choices at a node as the columns of one matrix."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.grammar.automaton import Numbers


class Columns(NamedTuple):
    """Groups of columns with a softmax each: the shapes; the tags, in a nested tree apart for each
    number of children; and the words, with those that may be copied. A group of labels starts with
    the unknown one, which is never chosen."""

    #: Each column's shape or label, and where each group starts and the last one ends.
    values: Numbers
    bounds: Numbers
    #: The columns that are never chosen.
    unwritten: Numbers
    #: The tags' columns.
    tags: slice

    @staticmethod
    def of(labels: NodeLabels, source_nodes: int) -> Columns:
        tags = labels.fitting_tags if labels.nested else [range(1, len(labels.tags))]
        words = np.arange(len(labels.tags), len(labels) + source_nodes * bool(labels.can_copy))
        groups = [range(labels.shape_count), *([0, *own] for own in tags)]
        end = sum(map(len, groups))
        bounds = np.cumsum([0, *map(len, groups), len(words)][: None if labels.words.items else -1])
        unused = np.setdiff1d(groups[0], labels.allowed)
        values = np.concatenate([*groups, words])[: bounds[-1]]
        return Columns(values, bounds, np.append(unused, bounds[1:-1]), slice(bounds[1], end))
