"""Dividing a task's examples so that equal inputs stay on one side."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.reading.labels import label_key
from dgl_treelstm.data.splits import Keys, hold_out, hold_out_labels, input_digest, joined
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log

from .reader import Reader


def input_digests(corpus: Corpus, reader: Reader) -> list[bytes]:
    """A hash for each example, equal where the encoder is given equal trees."""
    return [input_digest(reader.inputs_of(example)) for example in corpus]


def log_overlap(train: Corpus, scored: Corpus, reader: Reader, kind: str) -> None:
    """Say how many of the examples to be scored, of a split that we were given, are not new."""
    known = set(input_digests(train, reader))
    seen = sum(digest in known for digest in input_digests(scored, reader))
    (log.warning if seen > 0.05 * len(scored) else log.info)(
        "%d of the %d %s examples have an input that is also in the training data",
        *(seen, len(scored), kind),
    )


@dataclass(frozen=True)
class Splitter:
    """Follows a task's ``stratify`` and ``hold_out_together``."""

    corpus: Corpus
    reader: Reader
    #: Split as the runs of formats 1 to 3 did, which took every row for an input of its own.
    by_row: bool = False

    def _keys(self, target: str) -> list[Hashable]:
        """A target's values as they are compared. An example without one stands alone."""
        key = label_key if self.by_row else str
        values = self.reader.columns(self.corpus)[target]
        stands_alone = target == self.reader.task.hold_out_together
        return [row if x is None and stands_alone else key(x) for row, x in enumerate(values)]

    def strata(self) -> Keys:
        """For each example, the class that a split keeps in proportion."""
        target = self.reader.task.stratify
        return self._keys(target) if target else [0] * len(self.corpus)

    def groups(self) -> Keys:
        """A key for each example. A split keeps those with equal keys on one side."""
        inputs = range(len(self.corpus)) if self.by_row else input_digests(self.corpus, self.reader)
        target = self.reader.task.hold_out_together
        return joined(inputs, self._keys(target)) if target else inputs

    def held_out(self, share: float, seed: int) -> list[int]:
        """The rows to hold out for development."""
        if not share:
            return []
        target, groups = self.reader.task.hold_out_together, self.groups()
        if len(set(groups)) < self.reader.fewest_to_split:
            return []
        if not target:
            return hold_out(self.strata(), groups, share, seed)[1]
        if all(label is None for label in self.corpus.labels):
            raise InputError(
                "without labels nothing can be scored: leave dev_share out, or give --dev"
            )
        return hold_out_labels(self._keys(target), groups, share, seed)[1]
