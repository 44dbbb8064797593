"""One propagation, recorded frontier by frontier."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.engines.batching import Batch, Direction
from dgl_treelstm.engines.dgl_functions import in_torch
from dgl_treelstm.engines.dispatch import propagate
from dgl_treelstm.engines.fields import Tensors
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.drawing import MOST_EDGES, MOST_NODES, Marks, shown_part, to_svg
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree, subtree_sizes, with_column

from .pages import Page, render


@dataclass
class Step:
    """What happened at one frontier of a propagation. Nodes are rows of the batch."""

    nodes: list[int]
    #: ``(source, destination, fields)`` for each edge into the frontier.
    messages: list[tuple[int, int, Tensors]] = field(default_factory=list)
    #: ``(nodes, the mailbox's shapes)`` for each call of ``reduce_func``.
    mailboxes: list[tuple[list[int], dict[str, tuple[int, ...]]]] = field(default_factory=list)


def _numbers(fields: Mapping[str, Tensor]) -> dict[str, str]:
    """Each field's values as the page prints them."""
    return {
        key: " ".join(f"{value:+#.3g}" for value in tensor.flatten().tolist())
        for key, tensor in fields.items()
    }


@dataclass
class Trace(Page):
    """What :func:`trace` returns. A notebook shows it, and ``save`` writes it as a page.

    Attributes:
        title: The cell and the direction, in words.
        batch: The trees or DAGs.
        direction: ``up`` or ``down``.
        steps: For each frontier, its ``nodes``, its ``messages`` and its ``mailboxes``' shapes.
        states: The fields that :func:`propagate` returned.
    """

    title: str
    batch: Batch
    direction: Direction
    steps: list[Step]
    states: Tensors

    def __repr__(self) -> str:
        return f"Trace({self.title}, {len(self.steps)} frontiers)"

    def _numbered(self) -> list[Graph]:
        """The graphs, with the row of each node before its tag, in the place of a DAG's ids."""
        rows = count()
        return [
            with_column(graph, "tags", [f"{next(rows)}: {tag}" for tag in graph.tags])
            if isinstance(graph, Tree)
            else with_column(graph, "node_ids", islice(rows, len(graph)))
            for graph in self.batch.trees
        ]

    def _repr_svg_(self) -> str:
        return to_svg(self._numbered(), columns=3)

    def to_html(self) -> str:
        """One page that plays the steps, and needs no other file and no network."""
        nodes = []
        for graph in self.batch.trees:
            if tuple(map(len, shown_part(graph, Marks()))) != (len(graph), len(graph.edges)):
                raise InputError(
                    f"{graph!r} is too large for a page, which shows up to {MOST_NODES} nodes and "
                    f"{MOST_EDGES:,} edges of a DAG. The trace's steps and states have all of it"
                )
            sizes = subtree_sizes(graph) if isinstance(graph, Tree) else None
            nodes += [
                {
                    "name": f"{tag} {word or ''}".strip(),
                    "id": graph.node_ids and str(graph.node_ids[node]),
                    "word": word,
                    "position": graph.positions[node] if graph.positions else node,
                    "size": sizes[node] if sizes else 0,
                }
                for node, (tag, word) in enumerate(zip(graph.tags, graph.node_words, strict=True))
            ]
        steps = [
            {
                "nodes": step.nodes,
                "messages": [(*ends, _numbers(fields)) for *ends, fields in step.messages],
                "mailboxes": step.mailboxes,
                "states": [
                    _numbers({key: tensor[row] for key, tensor in self.states.items()})
                    for row in step.nodes
                ],
            }
            for step in self.steps
        ]
        edges = self.batch.edges.tolist()
        return render(
            "trace.html",
            title=self.title,
            pictures=[to_svg([tree]) for tree in self._numbered()],
            data={"direction": self.direction, "nodes": nodes, "edges": edges, "steps": steps},
        )


class _Recorder:
    """A cell that notes what passes through another."""

    def __init__(self, cell: Any, steps: list[Step]) -> None:
        self._cell, self._step_of = cell, {node: step for step in steps for node in step.nodes}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cell, name)

    def message_func(self, edges: Any) -> Tensors:
        messages: Tensors = self._cell.message_func(edges)
        sources, destinations, _ = (ends.tolist() for ends in edges.edges())
        for at, (source, destination) in enumerate(zip(sources, destinations, strict=True)):
            self._step_of[destination].messages.append(
                (source, destination, {key: m[at] for key, m in messages.items()})
            )
        return messages

    def reduce_func(self, nodes: Any) -> Tensors:
        rows = nodes.nodes().tolist()
        self._step_of[rows[0]].mailboxes.append(
            (rows, {key: tuple(m.shape) for key, m in nodes.mailbox.items()})
        )
        result: Tensors = self._cell.reduce_func(nodes)
        return result


@torch.no_grad()
def trace(
    batch: Batch,
    cell: Any,
    ndata: Mapping[str, Tensor],
    *,
    edata: Mapping[str, Tensor] | None = None,
    direction: Direction = "up",
) -> Trace:
    """Run :func:`propagate`, and record what passes between the nodes.

    Args:
        batch: The trees or DAGs, from :func:`batch`.
        cell: Has DGL's ``message_func`` and ``reduce_func``.
        ndata: The fields that the nodes start with, each with a row for each node.
        edata: The fields of the edges, if the cell reads any.
        direction: ``up`` from the leaves or sources, or ``down`` from the roots or sinks.

    Returns:
        The record, which plays step by step as a web page.
    """
    if not isinstance(batch, Batch):
        raise InputError("trace draws trees or DAGs, so it takes dt.batch(graphs)")
    steps = [Step(frontier.tolist()) for frontier in batch.frontiers(direction)]
    recorder = _Recorder(in_torch(cell), steps)
    states = propagate(batch, recorder, ndata, edata=edata, direction=direction, engine="planned")
    return Trace(f"{type(cell).__name__}, going {direction}", batch, direction, steps, states)
