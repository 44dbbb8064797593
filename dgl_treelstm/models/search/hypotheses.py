"""Partly grown trees, which share the nodes that they have in common.

A hypothesis is the number of its latest node, which leads back to all its other nodes. So
extending a hypothesis adds one node and copies nothing. A *slot* is a place for a child, and has
the number ``parent * max_children + position``.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.grammar.automaton import Automaton, Numbers
from dgl_treelstm.models.grammar.syntax import Syntax
from dgl_treelstm.trees.tree import Tree

#: Log-probabilities, in which -inf stands for what is absent or not allowed.
Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Generated(NamedTuple):
    """A finished tree, with its score."""

    tree: Tree
    #: The natural log of the tree's probability.
    score: float
    #: A limit kept some node from being what the model preferred.
    truncated: bool
    #: The grammar took most of the probability from a start that was likelier than this tree.
    overruled: bool = False


@dataclass(frozen=True, kw_only=True)
class Search:
    """The settings of one search."""

    #: The most hypotheses in a source's beam.
    width: int
    #: How many trees are wanted for each source.
    results: int
    max_nodes: int
    max_depth: int
    #: Finished trees are ranked by ``score / nodes ** length_penalty``.
    length_penalty: float
    engine: str
    grammar: Automaton | None
    #: The user's test of each choice, and how it reads nested trees.
    forbid: Callable[[Any], Any] | None
    syntax: Syntax | None
    #: With one, each node is drawn by its probability.
    sampler: torch.Generator | None
    #: Log-probabilities are divided by it for a draw. Scores remain the model's own.
    temperature: float = 1.0


class Nodes(NamedTuple):
    """What is known of some nodes, and of the hypotheses that end in them, as arrays."""

    #: The node that was chosen before it, and the slot that it fills.
    previous: Numbers
    slot: Numbers
    shape: Numbers
    label: Numbers
    children: Numbers
    depth: Numbers
    #: The rows in which the :class:`Stepper` keeps its state and its context.
    state_row: Numbers
    context_row: Numbers
    latest_word: Numbers
    #: The hypothesis's nodes, with one for each open slot.
    size: Numbers
    #: The nodes of the hypothesis's smallest completion that the grammar allows.
    least_size: Numbers
    truncated: Numbers
    #: In pre-order, the slot to fill next, and the slot after this node's descendants; or -1.
    next_slot: Numbers
    slot_after: Numbers
    #: The grammar's states at the slots of its two children.
    first_state: Numbers
    last_state: Numbers


class Slots(NamedTuple):
    """The slots that some hypotheses fill in one step: an array for each fact."""

    number: Numbers
    parent: Nodes
    #: Among the parent's children.
    position: Numbers
    depth: Numbers
    grammar_state: Numbers
    hypothesis: Numbers
    #: The facts of each hypothesis's latest node.
    latest: Nodes
    #: Which source of the batch each hypothesis belongs to.
    source: Numbers

    @property
    def are_roots(self) -> bool:
        """Whether this is the first step, which fills all the roots' slots and no other."""
        return not self.hypothesis[0]


class Rows(NamedTuple):
    """For each slot of a step, the rows in which the :class:`Stepper` keeps its results."""

    state: Numbers
    context: Numbers


class Forest:
    """All the nodes of one search. Node 0 is above every root, and is the empty hypothesis."""

    def __init__(self, labels: NodeLabels, grammar: Automaton | None) -> None:
        self._labels, self._grammar = labels, grammar
        self._table = np.zeros((len(Nodes._fields), 1024), np.int64)
        self._count = 1
        top = {"shape": -1, "children": 1, "size": 1, "slot_after": -1, "depth": labels.nested - 1}
        self._table[:, 0] = [top.get(name, 0) for name in Nodes._fields]

    def __getitem__(self, numbers: Numbers) -> Nodes:
        return Nodes(*self._table.take(numbers, axis=1))

    def fact(self, name: str, numbers: Numbers) -> Numbers:
        """One field of :class:`Nodes`, which is quicker to look up than all of them."""
        return self._table[Nodes._fields.index(name)].take(numbers)

    def slots(self, numbers: Numbers, hypotheses: Numbers, sources: Numbers) -> Slots:
        """Describe one open slot of each hypothesis."""
        parents, position = np.divmod(numbers, self._labels.max_children)
        parent = self[parents]
        # In a nested tree, the last child is what follows at the same depth.
        depth = parent.depth + (position + 1 < parent.children if self._labels.nested else 1)
        state = np.where(position, parent.last_state, parent.first_state)
        return Slots(numbers, parent, position, depth, state, hypotheses, self[hypotheses], sources)

    def grow(
        self, slots: Slots, rows: Rows, cut: Mask, at: Numbers, shape: Numbers, label: Numbers
    ) -> Numbers:
        """Add nodes, and return their numbers, which are the new hypotheses.

        Args:
            slots: Those of this step.
            rows: For each slot, where the decoder's results are kept.
            cut: For each slot, whether a limit ruled out the model's first choice.
            at: For each new node, which of the slots it fills.
            shape: Each new node's shape.
            label: Each new node's label.
        """
        start, end = self._count, self._count + len(at)
        if end > self._table.shape[1]:
            self._table = np.pad(self._table, ((0, 0), (0, end)))
        self._count, numbers = end, np.arange(start, end)
        latest, most = slots.latest, self._labels.max_children
        is_word, children = np.divmod(shape, most + 1)
        is_last = slots.position + 1 == slots.parent.children

        new = Nodes(*self._table[:, start:end])
        new.previous[:] = slots.hypothesis[at]
        new.slot[:] = slots.number[at]
        new.shape[:] = shape
        new.label[:] = label
        new.children[:] = children
        new.depth[:] = slots.depth[at]
        new.state_row[:] = rows.state[at]
        new.context_row[:] = rows.context[at]
        new.latest_word[:] = np.where(is_word, label, latest.latest_word[at])
        new.size[:] = latest.size[at] + children
        new.truncated[:] = (latest.truncated | cut)[at]
        new.slot_after[:] = np.where(is_last, slots.parent.slot_after, slots.number + 1)[at]
        new.next_slot[:] = np.where(children, numbers * most, new.slot_after)
        if self._grammar is not None:
            entries = self._grammar.follow(slots.grammar_state[at], label)
            added, _, new.first_state[:], new.last_state[:] = entries
            new.least_size[:] = latest.least_size[at] + added
        return numbers

    def child_slots(self, nodes: Numbers) -> Numbers:
        """The slots under some nodes, in order. Along the last axis, -1 fills both arrays."""
        positions = np.arange(self._labels.max_children)
        counts = np.where(nodes < 0, 0, self.fact("children", nodes))
        slots = nodes[..., None] * len(positions) + positions
        slots = np.where(positions < counts[..., None], slots, -1).reshape(*nodes.shape[:-1], -1)
        real_first = np.argsort(slots < 0, axis=-1, kind="stable")
        return np.take_along_axis(slots, real_first[..., : counts.sum(-1).max()], axis=-1)

    def lineages(self, hypotheses: Numbers) -> Numbers:
        """A row with the nodes of each hypothesis, the latest first, filled up with zeros."""
        steps = [hypotheses]
        while steps[-1].any():
            steps.append(self.fact("previous", steps[-1]))
        return np.stack(steps, axis=1)
