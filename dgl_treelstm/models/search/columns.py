"""The layout of a step's logits: all the choices at a node, as the columns of one matrix."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.grammar.automaton import Numbers


class Columns(NamedTuple):
    """Groups of columns, each under a softmax of its own::

        | shapes | tags | known words, then words that can only be copied |

    In a nested tree, the tags are three groups: those of nodes with 0, 1 and 2 children. A group
    of labels starts with the unknown label, which has a probability but is never chosen.
    """

    #: Each column's shape or label.
    values: Numbers
    #: Where each group starts, and where the last one ends.
    bounds: Numbers
    #: The columns that are never chosen.
    unwritten: Numbers
    #: The columns of all the tags.
    tags: slice
    #: For each shape, the group that has its labels.
    label_groups: Numbers

    @staticmethod
    def of(labels: NodeLabels, source_nodes: int) -> Columns:
        """The columns for a batch whose largest source has so many nodes."""
        tags = labels.fitting_tags if labels.nested else [range(1, len(labels.tags))]
        groups = [range(labels.shape_count), *([0, *own] for own in tags)]
        tag_columns = slice(labels.shape_count, sum(map(len, groups)))
        if labels.words.items:
            copied = source_nodes if labels.can_copy else 0
            groups.append(range(len(labels.tags), len(labels) + copied))
        bounds = np.cumsum([0, *map(len, groups)])
        unwritten = np.append(np.setdiff1d(groups[0], labels.allowed), bounds[1:-1])
        is_word, children = np.divmod(groups[0], labels.max_children + 1)
        label_groups = np.where(is_word, len(groups) - 1, 1 + children * labels.nested)
        return Columns(np.concatenate(groups), bounds, unwritten, tag_columns, label_groups)
