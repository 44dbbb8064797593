"""A generated tree, node by node, with what the decoder attended to and copied."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from dgl_treelstm.data.parsing.spacing import without_spacing
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.tasks.generation.notations import Sentences
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.trees.drawing import Marks, to_svg
from dgl_treelstm.trees.nesting import END, OPEN, OWN_WORD
from dgl_treelstm.trees.nodes import Node, freeze
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .explained import Explained, node_table
from .inputs import Input
from .pages import colour

Weights = NDArray[np.float32]


class Choice(NamedTuple):
    """One node that the decoder wrote. The arrays have a number for each node of the source."""

    #: Of the grown tree.
    node: int
    #: Of its shape and its label together.
    probability: float
    #: The mean over the heads, or None for a model without attention.
    attention: Weights | None
    #: The share of the word's probability that came from copying each, or None without ``copy``.
    copying: Weights | None


@dataclass(kw_only=True, repr=False)
class Growth(Explained):
    """An example of a model that generates trees.

    ``trees`` has the source, ``grown`` the answer, and ``steps`` its nodes as they were chosen.
    Of a form, ``grown`` has a node for each pair of brackets.

    A step has its ``node`` and that node's ``probability``. If the model attends and copies, it
    also has two numbers for each node of the source: ``attention``, the mean over the heads, and
    ``copying``, the share of the word's probability that came from there.
    """

    grown: Tree
    steps: list[Choice]

    @property
    def headline(self) -> str:
        return str(self.prediction["text"] or self.prediction["tree"])

    def to_dict(self) -> dict[str, Any]:
        return {
            "prediction": self.prediction,
            "trees": [self._described(0)],
            "grown": {"tree": self.grown.to_brackets(), "nodes": node_table(self.grown)},
            "steps": [
                {
                    key: value.astype(float).round(4).tolist()
                    if isinstance(value, np.ndarray)
                    else value
                    for key, value in step._asdict().items()
                }
                for step in self.steps
            ],
        }

    def _repr_svg_(self) -> str:
        """A still picture, with what was copied in colour on both sides."""
        source, grown = np.zeros(len(self.trees[0])), np.zeros(len(self.grown))
        for step in self.steps:
            if step.copying is not None:
                source, grown[step.node] = np.maximum(source, step.copying), step.copying.sum()
        marks = [Marks([colour(-share) for share in shares]) for shares in (source, grown)]
        return to_svg([self.trees[0], self.grown], ["source", "answer"], columns=2, marks=marks)


def growth(task: TaskRunner, example: Example, inputs: list[Input]) -> Growth:
    """Generate the answer, then watch the decoder follow it."""
    network, source = task.network, task.batch([example])
    (ranked,) = network.generate(network.encode_batch(source), task.call)
    pair = Example((example.inputs[0], ranked[0].tree))
    target = task.batcher.collate([pair], labelled=True).targets[0].batch.to(task.device)
    chances, attention, copying = _follow(network, source, target)
    order = target._pre_order.tolist()
    grown, nodes = target.trees[0], {row: row for row in order}
    if network.labels.nested or network.decoder.cell is None:
        grown, nodes = _as_written(grown, order)
    if isinstance(getattr(network, "notation", None), Sentences):
        grown = without_spacing(grown)
    steps = [
        Choice(
            nodes[row],
            chances[row],
            None if attention is None else attention[row],
            None if copying is None else copying[row],
        )
        for row in order
        if row in nodes
    ]
    return Growth(inputs, network.row(ranked, task.call), grown=grown, steps=steps)


def _follow(
    network: Any, source: Batch, target: Batch
) -> tuple[list[float], Weights | None, Weights | None]:
    """For each node of the target: its probability, its attention, and where it was copied from."""
    decoder, seen = network.decoder, dict[str, Any]()

    def note(name: str) -> Any:
        return lambda _, inputs: seen.update({name: inputs})

    with ExitStack() as hooks:
        for name in ("attention", "shape_head"):
            if (module := getattr(decoder, name)) is not None:
                hooks.enter_context(module.register_forward_pre_hook(note(name)))
        encoded = network.encoder(source, network.engine)
        structure, content = decoder(encoded, target, network.engine)
    attention = copying = None
    if decoder.attention is not None:
        attention = decoder.attention.weights(*seen["attention"])[0].mean(1).float().cpu().numpy()
    if decoder.pointer is not None:
        copying = decoder.copied_shares(*seen["shape_head"], encoded, target).float().cpu().numpy()
    return torch.exp(-structure - content).tolist(), attention, copying


def _as_written(decoded: Tree, order: list[int]) -> tuple[Tree, dict[int, int]]:
    """A sequence of words and brackets as a tree, and the node that each of its rows became."""
    stack = [top := Node("text")]
    for row in order:
        word, tag = decoded.node_words[row], decoded.tags[row]
        if word is not None:
            node = Node(UNTAGGED, word=word.strip() or repr(word))
        elif row == order[-1] or tag == OWN_WORD:
            continue
        elif tag[0] == END:
            stack = stack[:-1] or [top]
            continue
        else:
            node = Node(tag[1:].partition("\0")[0].strip() or UNTAGGED)
        node.target = row
        stack[-1].children.append(node)
        stack += [node] * (word is None and tag[0] == OPEN)
    tree = freeze(top.children[0] if len(top.children) == 1 else top)
    rows: Any = tree.targets or ()
    nodes = {row: node for node, row in enumerate(rows) if row is not None}
    return tree.replace(targets=None), nodes
