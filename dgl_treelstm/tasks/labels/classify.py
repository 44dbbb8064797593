"""One label for each tree, or for each pair of trees."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Settings, Values
from dgl_treelstm.tasks.encoded import Encoded
from dgl_treelstm.tasks.protocol import Metrics, Row, Setup
from dgl_treelstm.tasks.reader import ONE, PAIR
from dgl_treelstm.tasks.recipes import LIGHTLY_REGULARISED, TUNED, recipes_from
from dgl_treelstm.tasks.rows import label_rows, with_nodes
from dgl_treelstm.tasks.settings import ClassifySettings, MatchSettings
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Target, Tree

from .labelling import LabellingTask, survey_classes, warn_of_many_classes


def _below_roots(trees: Iterable[Graph]) -> list[Target]:
    """The target of each node, with None where there is none. A tree's root has the label."""
    targets: list[Target] = []
    for tree in trees:
        targets += tree.targets or [None] * len(tree)
        if isinstance(tree, Tree):
            targets[-1] = None
    return targets


def _node_loss(settings: Any) -> float:
    """The weight of the loss at nodes. Only ``classify`` has that setting."""
    return float(getattr(settings, "node_loss", 0))


class Classify(LabellingTask):
    """The task ``classify``: one label for each tree, and with ``node_loss`` for its nodes too."""

    inputs: ClassVar[tuple[str, ...]] = ONE
    targets: ClassVar = {"label": str}
    stratify = "label"
    settings_type: ClassVar[type[Settings]] = ClassifySettings
    recipes = recipes_from(TUNED)

    @staticmethod
    def survey(label: list[Any], whole: Mapping[str, Sequence[Any]], setup: Setup) -> Values:
        at_nodes = dict.fromkeys(_below_roots(whole["tree"] if _node_loss(setup.settings) else ()))
        if len(at_nodes) == 1:
            raise InputError("node_loss is set, but no node below a root has a target")
        learned = survey_classes(label, at_nodes, setup)
        advice = "is that the right column, or the task regress?"
        warn_of_many_classes(len(learned["labels"]), len(label), "examples", advice)
        return learned

    def check_targets(self, label: Any) -> None:
        self.check_known(label)

    def loss(self, *columns: Any) -> Tensor:
        """The mean cross-entropy. It gets an ``Encoded`` for each input, then the labels."""
        *inputs, labels = columns
        loss = self.summed_loss(self(*inputs), labels)
        if weight := _node_loss(self.settings):
            at_nodes = self.head(inputs[0].states)
            loss = loss + weight * self.summed_loss(at_nodes, _below_roots(inputs[0].trees))
        return loss / len(labels)

    def predict_nodes(self, tree: Encoded) -> list[Row]:
        """The rows of ``predict``, with a label for each node.

        A tree's last node has the label of the whole, even where that node is a head word.
        """
        chances = self.tempered(self.head(tree.states)).detach().cpu().double().softmax(1).numpy()
        ends = np.cumsum([len(given) for given in tree.trees])
        places = tree.node_rows.cpu().numpy().copy()
        if not tree.batch.has_dags:
            places[ends - 1] = tree.batch.roots.tolist()
        return [
            with_nodes(row, given, label_rows(chances[own], self.labels))
            for row, given, own in zip(
                self.predict(tree), tree.trees, np.split(places, ends[:-1]), strict=True
            )
        ]

    def rows_for_metrics(self, *columns: Any) -> list[Row]:
        """With ``node_loss``, ``nodes`` says of each labelled node whether it is right."""
        *inputs, labels = columns
        rows = self.compared(self(*inputs), labels)
        if _node_loss(self.settings):
            trees = inputs[0].trees
            nodes = self.compared_by_tree(self.head(inputs[0].states), _below_roots(trees), trees)
            for row, own in zip(rows, nodes, strict=True):
                row["nodes"] = [node["gold"] == node["predicted"] for node in own]
        return rows

    def metrics(self, rows: list[Row], label: list[Any]) -> Metrics:
        """Without any label at a root, the accuracy is the nodes'."""
        nodes = [right for row in rows for right in row.get("nodes", ())]
        rows = [row for row in rows if row["gold"] is not None]
        scores: Metrics = {"examples": len(rows), "accuracy": sum(nodes) / max(len(nodes), 1)}
        if rows:
            scores |= self.class_scores(*([row[k] for row in rows] for k in ("gold", "predicted")))
            scores |= self.probability_scores(rows, len(rows))
        if nodes:
            scores["node_accuracy"] = sum(nodes) / len(nodes)
        return scores | {"labels": list(self.labels)}


class Match(Classify):
    """The task ``match``: one label for each pair of trees."""

    inputs = PAIR
    settings_type = MatchSettings
    # A pair is judged by where its words differ. An encoder's lower layers keep a word's identity,
    # and dropout would make the same word differ between the two sentences.
    recipes = recipes_from(
        LIGHTLY_REGULARISED, encoder_layers="all", input_dropout=0.0, readout="max"
    )
