"""One label for each tree."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import ClassVar

from torch import Tensor
from torch.nn import functional

from ..corpus.arrays import Corpus
from ..corpus.vocabulary import label_key
from ..embeddings.collation import ids_tensor
from ..graphs.batching import Batch
from ..reading.columns import Needs
from ..reading.examples import Example
from ..support.errors import InputError
from ..support.logs import log
from ..support.settings import Settings
from ..trees.tree import Target
from .encoding import TUNED, recipes_from
from .labelling import LabellingTask
from .settings import ClassifySettings
from .task import Inputs, Metrics, Outcome, Row


def _below_root(example: Example) -> tuple[Target, ...]:
    """A target or None for each node."""
    tree = example.inputs[0]
    return (*(tree.targets or [None] * len(tree))[:-1], None)


class Classify(LabellingTask):
    settings_type: ClassVar[type[Settings]] = ClassifySettings
    recipes = recipes_from(TUNED)

    @property
    def node_loss(self) -> float:
        weight: float = self.setup.settings.node_loss
        return weight

    def needs(self, labelled: bool) -> Needs:
        return Needs("one", "label" * labelled, node_labels=labelled and self.node_loss > 0)

    def strata(self, corpus: Corpus) -> list[Hashable]:
        return [label_key(label) for label in corpus.labels]

    def survey(self, train: Corpus, whole: Corpus) -> None:
        super().survey(train, whole)
        name, at_nodes = train.about["name"], {}
        if self.node_loss:
            at_nodes = {target: None for example in whole for target in _below_root(example)}
            if len(at_nodes) < 2:
                raise InputError("node_loss is set, but no node below a root has a target", name)
        self.survey_classes(train.labels, at_nodes, name)
        if len(self.labels) > max(50, len(train) / 2):
            log.warning(
                "%s: %d classes for %d examples; is that the right column, or the task regress?",
                name,
                len(self.labels),
                len(train),
            )

    def check_labels(self, examples: Iterable[Example]) -> None:
        for example in examples:
            self.known_class(example.label, example)

    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        batch = self.batch(examples)
        batch.data["labels"] = ids_tensor(self.known_class(e.label, e) for e in examples)
        if self.node_loss:
            batch.data["node_labels"] = ids_tensor(
                self.class_of(target) for example in examples for target in _below_root(example)
            )
        return (batch,)

    def _all_logits(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """For each tree and for each node."""
        vectors, states = self.encode(batch)
        return self.network.head(vectors), self.network.head(states)

    def loss(self, *inputs: Batch) -> Tensor:
        (batch,) = inputs
        if not self.node_loss:
            return self.summed_loss(self.network(batch), batch.data["labels"])
        at_roots, at_nodes = self._all_logits(batch)
        below = self.summed_loss(at_nodes, batch.data["node_labels"])
        return self.summed_loss(at_roots, batch.data["labels"]) + self.node_loss * below

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        """The details count the right and the labelled nodes below the root."""
        (batch,), nodes = self.collate(examples), [(0, 0)] * len(examples)
        if self.node_loss:
            logits, at_nodes = self._all_logits(batch.to(self.setup.device))
            right = at_nodes.argmax(1).cpu() == batch.data["node_labels"]
            parts = right.split([len(tree) for tree in batch.trees])
            nodes = [
                (int(part.sum()), sum(target is not None for target in _below_root(example)))
                for part, example in zip(parts, examples, strict=True)
            ]
        else:
            logits = self.network(batch.to(self.setup.device))
        logits, gold = logits.cpu().double(), batch.data["labels"]
        losses = functional.cross_entropy(logits, gold, reduction="none").tolist()
        rows = zip(gold.tolist(), logits.argmax(1).tolist(), losses, nodes, strict=True)
        return [
            Outcome(self.labels[right] if right >= 0 else None, self.labels[best], loss, counts)
            for right, best, loss, counts in rows
        ]

    def scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        gold, predicted = self.answers(outcomes)
        right, labelled = map(sum, zip(*(outcome.details for outcome in outcomes), strict=True))
        scores: Metrics = {"examples": len(gold), "accuracy": right / max(labelled, 1)}
        if gold:
            scores |= self.class_scores(gold, predicted)
            scores["loss"] = sum(outcome.loss for outcome in outcomes) / len(gold)
        if labelled:
            scores["node_accuracy"] = right / labelled
        return scores | {"labels": list(self.labels)}

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        return self.rows(self.logits(examples))

    def predict_nodes(self, examples: Sequence[Example]) -> list[Row]:
        """The examples' trees are as they were given, not yet in the encoder's shape."""
        shape = self.sides()[0].shape
        traces = [shape.trace(example.inputs[0]) for example in examples]
        shaped = [
            Example((trace.tree,), None, example.file, example.line)
            for trace, example in zip(traces, examples, strict=True)
        ]
        at_roots, at_nodes = self._all_logits(self.batch(shaped).to(self.setup.device))
        parts = at_nodes.split([len(trace.tree) for trace in traces])
        rows = self.rows(at_roots)
        for row, example, trace, part in zip(rows, examples, traces, parts, strict=True):
            tree = example.inputs[0]
            nodes = zip(
                self.rows(part[[*trace.nodes[:-1], -1]]), tree.tags, tree.node_words, strict=True
            )
            row["tree"] = tree.to_brackets()
            row["nodes"] = [node | {"tag": tag, "word": word} for node, tag, word in nodes]
        return rows
