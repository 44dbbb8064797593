"""A label for each node of the tree as it was given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.encoded import GIVEN_NODES, Encoded
from dgl_treelstm.tasks.protocol import Metrics, Row, Setup
from dgl_treelstm.tasks.reader import ONE
from dgl_treelstm.tasks.recipes import LIGHTLY_REGULARISED, recipes_from
from dgl_treelstm.tasks.rows import tag_rows
from dgl_treelstm.tasks.settings import TagSettings
from dgl_treelstm.tasks.summary import Default, Summary, usual_defaults
from dgl_treelstm.trees.tree import Target, Tree

from .calibration import Choices
from .labelling import LabellingTask, survey_classes, warn_of_many_classes

_NO_TARGETS = (
    "no node has a target: give trees or graphs with the key target at their nodes, "
    "or a sentiment treebank; --keys names another key or column"
)
_NUMBERS = (
    "the nodes' targets are measured numbers, and tag would make a class of each: train regress "
    "with --node-loss 1 instead, or write the targets as strings if they are classes"
)
#: More different targets than this with a fractional part are no classes.
_MOST_FRACTIONS = 10
_PLACES = 16


def _targets(trees: Iterable[Tree]) -> list[Target]:
    """The target of each node of the trees, or None."""
    return [target for tree in trees for target in tree.targets or [None] * len(tree)]


class Tag(LabellingTask):
    """The task ``tag``: a label for each node. One without a target counts in no loss or metric."""

    inputs = ONE
    per_node = True
    settings_type = TagSettings
    recipes: ClassVar = {
        name: recipe | {"cell": "child-sum"}
        for name, recipe in recipes_from(LIGHTLY_REGULARISED).items()
    }
    defaults: ClassVar = LabellingTask.defaults | {"bidirectional": True}

    @staticmethod
    def defaults_for(summary: Summary, settings: TagSettings) -> list[Default]:
        """Trees of any shape keep the recipe's cell."""
        table = usual_defaults(summary, settings)
        return [row for row in table if summary.kind == "dags" or "cell" not in row.values]

    @staticmethod
    def survey(tree: Sequence[Tree], whole: Mapping[str, Sequence[Tree]], setup: Setup) -> Values:
        trained = [target for target in _targets(tree) if target is not None]
        if not trained:
            raise InputError(_NUMBERS if tree[0].target_names else _NO_TARGETS)
        distinct = dict.fromkeys(_targets(whole["tree"]))
        if sum(isinstance(x, float) and x % 1 > 0 for x in distinct) > _MOST_FRACTIONS:
            raise InputError(_NUMBERS)
        learned = survey_classes(trained, distinct, setup)
        advice = "if they are amounts, train regress with --node-loss 1"
        warn_of_many_classes(len(learned["labels"]), len(trained), "labelled nodes", advice)
        return learned

    def __init__(
        self, *, width: int, setup: Setup, labels: list[str], class_weights: Any = None
    ) -> None:
        super().__init__(width=width, labels=labels, class_weights=class_weights, setup=setup)
        #: A node's places among its siblings and in a chain tell apart what the encoder cannot.
        self.places = nn.Parameter(torch.zeros(2, _PLACES, width))

    def logits(self, *inputs: Encoded) -> Tensor:
        """The logits of each node of the trees as they were given, ``(nodes, classes)``."""
        rows, *places = inputs[0].batch.data[GIVEN_NODES].unbind(1)
        states = inputs[0].states.index_select(0, rows)
        for table, place in zip(self.places, places, strict=True):
            states = states + table.index_select(0, place.clamp(max=_PLACES - 1))
        logits: Tensor = self.head(states)
        return logits

    def loss(self, tree: Encoded) -> Tensor:
        return self.summed_loss(self(tree), _targets(tree.trees)) / len(tree.trees)

    def predict(self, *inputs: Encoded) -> list[Row]:
        chances = self.outputs(*inputs)["probabilities"]
        return tag_rows(chances.detach().numpy(), self.labels, inputs[0].trees)

    def rows_for_metrics(self, tree: Encoded) -> list[Row]:
        return [
            {key: [node[key] for node in nodes] for key in ("gold", "predicted", "logits")}
            | {"loss": sum(node["loss"] for node in nodes)}
            for nodes in self.compared_by_tree(self(tree), _targets(tree.trees), tree.trees)
        ]

    def choices(self, rows: list[Row]) -> Choices:
        """A choice for each labelled node."""
        nodes = (pair for row in rows for pair in zip(row["gold"], row["logits"], strict=True))
        return super().choices([{"gold": gold, "logits": logits} for gold, logits in nodes])

    def metrics(self, rows: list[Row]) -> Metrics:
        gold, predicted = ([x for row in rows for x in row[key]] for key in ("gold", "predicted"))
        if not gold:
            raise InputError(f"among the trees to evaluate on, {_NO_TARGETS}")
        whole = [row["gold"] == row["predicted"] for row in rows if row["gold"]]
        return {
            "nodes": len(gold),
            **self.class_scores(gold, predicted),
            "exact_match": sum(whole) / len(whole),
            **self.probability_scores(rows, len(gold)),
        }
