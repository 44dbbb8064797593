"""A trained model's own way from inputs to a batch, for people who write their own loop."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.errors import InputError

from .calls import Inference


class ModelCollator:
    """Parses, shapes and numbers inputs just as ``predict`` does. The batch is on the host.

    Attributes:
        words, tags: The vocabularies, as in a :class:`Collator`.
    """

    def __init__(self, run: Inference) -> None:
        self._run = run
        self.words, self.tags = run.runner.batcher.collator.words, run.runner.batcher.collator.tags

    def __call__(self, inputs: Iterable[Any]) -> Batch:
        chunks = self._run.chunks(inputs, self._run.needs(False))
        examples = [item for chunk in chunks for item in chunk if isinstance(item, Example)]
        if not examples:
            raise InputError("a batch needs at least one input")
        return self._run.runner.batcher.collate(examples).batch
