"""Recovering a tree from its root's vector."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.preparation import Preparation
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.models.catalog import TREE_TRANSDUCERS
from dgl_treelstm.tasks.driver import Inputs, Metrics, Outcome
from dgl_treelstm.tasks.settings import ReconstructSettings
from dgl_treelstm.trees.tree import Tree, retagged

from .generating import GENERATING, GeneratingDriver

_TUNED = GENERATING | {"epochs": 25, "learning_rate": 1.5e-3, "relabel": 1.0}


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


class Reconstruct(GeneratingDriver):
    settings_type = ReconstructSettings
    recipes: ClassVar = {"tuned": _TUNED, "paper": _TUNED | {"model": "tree2tree"}}
    architectures = TREE_TRANSDUCERS
    architecture_defaults: ClassVar = {
        "tree2tree-plus": {"inverse_start": True},
        "tree2tree": {"learning_rate": 5e-3},
    }
    reads_sentences = False

    @property
    def selection(self) -> str:
        return "label_accuracy"

    def needs(self, labelled: bool) -> Needs:
        return Needs("one")

    def sides(self) -> list[Preparation]:
        most = self.setup.settings.max_children
        if "shapes" in self.facts:
            most = self.node_labels.max_children
        return [
            self.preparation(Shape("phrases", min(most, self.architecture.max_children() or most)))
        ]

    def survey(self, train: Corpus, whole: Corpus) -> None:
        """A decoder must be as wide as any held-out tree, which was prepared with the rest."""
        super().survey(whole, whole)

    def idle(self) -> dict[str, str]:
        return super().idle() | (
            {"relabel": "trees with words"} if self.facts["word_width"] else {}
        )

    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        share = self.setup.settings.relabel
        if seed is not None and share and not self.facts["word_width"]:
            rng, tags = random.Random(seed), self.vocabularies["tags"]

            def relabelled(tree: Tree) -> Example:
                return Example((retagged(tree, rng.choices(tags, k=len(tree))),))

            examples = [relabelled(e.inputs[0]) if rng.random() < share else e for e in examples]
        return super().collate(examples)

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        return [
            Outcome(example.inputs[0], ranked[0].tree, -ranked[0].score, row=self.row(ranked))
            for example, ranked in zip(examples, self.generate(examples), strict=True)
        ]

    def scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        pairs = [(outcome.gold, outcome.predicted) for outcome in outcomes]
        nodes = np.array([len(reference) for reference, _ in pairs])
        right = np.array([matching_labels(*pair) for pair in pairs])
        shaped = np.array([np.array_equal(a.parents, b.parents) for a, b in pairs])
        return {
            "examples": len(pairs),
            "label_accuracy": float(right.sum() / nodes.sum()),
            "structure_accuracy": float(shaped.mean()),
            "exact_match": float((shaped & (right == nodes)).mean()),
            "truncated": sum(outcome.row["truncated"] for outcome in outcomes if outcome.row),
        }
