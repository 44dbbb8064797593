"""Partly grown trees. A hypothesis is its latest node, which leads back to all the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.grammar.automaton import Automaton, Numbers
from dgl_treelstm.models.grammar.syntax import Syntax
from dgl_treelstm.trees.tree import Tree


class Generated(NamedTuple):
    tree: Tree
    #: The natural log of the tree's probability.
    score: float
    #: A limit kept some node from being what the model preferred.
    truncated: bool
    #: The grammar took most of the probability from a start that was likelier than this tree.
    overruled: bool = False


@dataclass(frozen=True, kw_only=True)
class Search:
    labels: NodeLabels
    depth_first: bool
    width: int
    max_nodes: int
    max_depth: int
    length_penalty: float
    #: How many trees are wanted for each source.
    results: int = 1
    engine: str = "auto"
    grammar: Automaton | None = None
    #: The user's test of each choice, and how it reads nested trees.
    forbid: Callable[[Any], Any] | None = None
    syntax: Syntax | None = None


class Nodes(NamedTuple):
    """Some nodes, a number each. A *slot* is a place for a child: ``parent * room + position``."""

    #: The node that was chosen before it, and the slot that it fills.
    previous: Numbers
    slot: Numbers
    shape: Numbers
    label: Numbers
    children: Numbers
    depth: Numbers
    #: Where the network keeps its state in the tree, and that of the LSTMs.
    row: Numbers
    context: Numbers
    #: The latest word.
    word: Numbers
    #: The nodes so far with their open slots, and the nodes of the smallest valid completion.
    size: Numbers
    least: Numbers
    truncated: Numbers
    #: Depth first: the slot to fill next, and the one after this node's descendants; or -1.
    #: The second links the hypothesis's stack.
    upcoming: Numbers
    later: Numbers
    #: The grammar's states at the slots of its two children.
    first_state: Numbers
    last_state: Numbers


class Slots(NamedTuple):
    """The slots that some hypotheses fill next."""

    number: Numbers
    parent: Nodes
    position: Numbers
    depth: Numbers
    state: Numbers
    #: The hypotheses, and their latest nodes.
    hypothesis: Numbers
    latest: Nodes
    #: Their places in the array of all beams, and their sources.
    cells: Numbers
    sources: Numbers


class Forest:
    """All the nodes of one search. Node 0 is above every root, and is the empty hypothesis."""

    def __init__(self, search: Search) -> None:
        self._search, labels = search, search.labels
        self.room = labels.max_children
        self._table = np.zeros((len(Nodes._fields), 1024), np.int64)
        self._count = 1
        start = {"shape": -1, "children": 1, "size": 1, "later": -1, "depth": labels.nested - 1}
        self._table[:, 0] = [start.get(name, 0) for name in Nodes._fields]

    def __getitem__(self, numbers: Numbers) -> Nodes:
        return Nodes(*self._table.take(numbers, axis=1))

    def column(self, name: str, numbers: Numbers) -> Numbers:
        found: Numbers = self._table[Nodes._fields.index(name)].take(numbers)
        return found

    def slots(self, hypotheses: Numbers, numbers: Numbers | None, *where: Numbers) -> Slots:
        """Without ``numbers``, the next ones depth first. ``where`` has cells and sources."""
        latest = self[hypotheses]
        numbers = latest.upcoming if numbers is None else numbers
        parents, position = np.divmod(numbers, self.room)
        parent = self[parents]
        # In a nested tree, the last child is what follows at the same depth.
        deeper = position + 1 < parent.children if self._search.labels.nested else 1
        state = np.where(position, parent.last_state, parent.first_state)
        depth = parent.depth + deeper
        return Slots(numbers, parent, position, depth, state, hypotheses, latest, *where)

    def grow(
        self, slots: Slots, rows: tuple[Numbers, Numbers], cut: Any, choices: tuple[Numbers, ...]
    ) -> Numbers:
        """Add nodes, and give their numbers.

        Args:
            rows: For each slot, where the network keeps its states.
            cut: For each slot, whether a limit overruled the model.
            choices: For each new node, which of the slots it fills, its shape and its label.
        """
        (at, shape, label), latest, grammar = choices, slots.latest, self._search.grammar
        start, end = self._count, self._count + len(at)
        if end > self._table.shape[1]:
            self._table = np.pad(self._table, ((0, 0), (0, end)))
        self._count, numbers = end, np.arange(start, end)
        worded, children = np.divmod(shape, self.room + 1)
        is_last = slots.position + 1 == slots.parent.children
        later = np.where(is_last, slots.parent.later, slots.number + 1)[at]
        new = Nodes(*self._table[:, start:end])
        new.previous[:], new.slot[:] = slots.hypothesis[at], slots.number[at]
        new.shape[:], new.label[:], new.children[:] = shape, label, children
        new.depth[:], new.row[:], new.context[:] = slots.depth[at], rows[0][at], rows[1][at]
        new.word[:] = np.where(worded, label, latest.word[at])
        new.size[:], new.truncated[:] = latest.size[at] + children, (latest.truncated | cut)[at]
        new.upcoming[:], new.later[:] = np.where(children, numbers * self.room, later), later
        if grammar is not None:
            added, _, new.first_state[:], new.last_state[:] = grammar.follow(slots.state[at], label)
            new.least[:] = latest.least[at] + added
        return numbers

    def lineages(self, hypotheses: Numbers) -> Numbers:
        """A row of nodes for each, the latest first. Zeros fill the shorter rows."""
        steps = [hypotheses]
        while steps[-1].any():
            steps.append(self.column("previous", steps[-1]))
        return np.stack(steps, axis=1)
