"""Recovering a tree from its root's vector."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.models.catalog import OWN_SOURCE, TREE_TRANSDUCERS, ModelFamily
from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.protocol import Call, Metrics, Row, Setup
from dgl_treelstm.tasks.settings import ReconstructSettings
from dgl_treelstm.tasks.summary import Default, Summary
from dgl_treelstm.trees.tree import Tree, retagged

from .generating import GENERATING, EncodedTrees, GeneratingTask, survey_targets
from .targets import ReconstructionReader, Target, Targets

_TUNED = GENERATING | {"epochs": 25, "learning_rate": 1.5e-3, "relabel": 1.0}
_BY_MODEL: dict[str, Values] = {
    "tree2tree-plus": {"inverse_start": True},
    "tree2tree": {"learning_rate": 5e-3},
}


def matching_labels(reference: Tree, result: Tree) -> int:
    """How many reference nodes have their word, or else their tag, at the same position."""
    ours, theirs = reference.children, result.children
    pairs, right = [(len(reference) - 1, len(result) - 1)], 0
    while pairs:
        a, b = pairs.pop()
        word = reference.node_words[a]
        right += word == result.node_words[b] and (
            word is not None or reference.tags[a] == result.tags[b]
        )
        pairs += zip(ours[a], theirs[b], strict=False)
    return right


def _relabelled(trees: list[Tree], seed: int, *, tags: list[str], share: float) -> list[Tree]:
    """Give a share of the trees random tags, so that the model cannot learn them by heart."""
    rng = random.Random(seed)
    return [
        retagged(tree, rng.choices(tags, k=len(tree))) if rng.random() < share else tree
        for tree in trees
    ]


class Reconstruct(GeneratingTask):
    """The task ``reconstruct``, in which each tree is its own target."""

    inputs = ("tree",)
    select, lower_is_better = "label_accuracy", ()
    settings_type, reader_type = ReconstructSettings, ReconstructionReader
    recipes: ClassVar = {"tuned": _TUNED, "paper": _TUNED | {"model": "tree2tree"}}
    model_family = ModelFamily(TREE_TRANSDUCERS, OWN_SOURCE, defaults=_BY_MODEL)
    # A decoder must be as wide as any held-out tree, which was shaped with the rest.
    surveys_held_out = True

    @staticmethod
    def defaults_for(summary: Summary, settings: ReconstructSettings) -> list[Default]:
        return []

    @staticmethod
    def survey(whole: Mapping[str, Sequence[Target]], setup: Setup) -> Values:
        return survey_targets((target.tree for target in whole["target"]), setup.earlier)

    def __init__(
        self,
        *,
        words: WordInput | None,
        tag_count: int,
        setup: Setup,
        target_tags: list[str],
        target_words: list[str],
        shapes: list[list[int]],
    ) -> None:
        labels = NodeLabels(Vocabulary(target_tags), Vocabulary(target_words), shapes)
        super().__init__(words, tag_count, setup, labels)
        if (share := setup.settings.relabel) and words is None:
            self.augment = partial(_relabelled, tags=target_tags, share=share)

    def unread_settings(self) -> dict[str, str]:
        return {} if self.encoder.words is None else {"relabel": "trees with words"}

    def rows_for_metrics(self, tree: EncodedTrees, target: Targets, *, call: Call) -> list[Row]:
        return [
            {
                "gold": given.tree,
                "predicted": ranked[0].tree,
                "loss": -ranked[0].score,
                "prediction": self.row(ranked, call),
            }
            for given, ranked in zip(target.given, self.generate(tree, call), strict=True)
        ]

    def metrics(self, rows: list[Row], target: list[Target]) -> Metrics:
        pairs = [(row["gold"], row["predicted"]) for row in rows]
        nodes = np.array([len(reference) for reference, _ in pairs])
        right = np.array([matching_labels(*pair) for pair in pairs])
        shaped = np.array([np.array_equal(a.parents, b.parents) for a, b in pairs])
        return {
            "label_accuracy": right.sum() / nodes.sum(),
            "structure_accuracy": shaped.mean(),
            "exact_match": (shaped & (right == nodes)).mean(),
            "truncated": sum(row["prediction"]["truncated"] for row in rows),
        }
