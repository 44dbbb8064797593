"""One call of a trained network, with all that it can give beyond rows and vectors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import torch

from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.protocol import Metrics, Row
from dgl_treelstm.tasks.runner import Outcome, TaskRunner
from dgl_treelstm.training.configuration import Configuration
from dgl_treelstm.training.naming import named_metrics
from dgl_treelstm.trees.tree import Tree

from .streams import PER_FILE, Streams, Vectors, changes


class Inference(Streams):
    """Applies a call's ``options`` to a copy of the model's runner, which shares the network."""

    runner: TaskRunner

    def __init__(
        self,
        config: Configuration,
        runner: TaskRunner,
        warned: set[str],
        batch_size: int,
        options: Values,
    ) -> None:
        options = dict(options)
        forbid = options.pop("forbid", None) if "beam" not in config.unread else None
        if forbid is not None and not callable(forbid):
            raise InputError(f"forbid must be callable, and {forbid!r} is not")
        now = config.changed(PER_FILE | changes(options))
        reader = replace(
            runner.setup.reader,
            settings=now.kind.settings_type.pick(now.values) if options else runner.call.settings,
            reading=ReadingSettings.pick(now.values),
            parsing=ParsingSettings.pick(now.values),
            workers=now["workers"],
        )
        runner = runner.with_call(settings=reader.settings, forbid=forbid)
        if options.get("metrics") is not None:
            runner = replace(runner, own_metrics=named_metrics(options["metrics"])[1])
        super().__init__(reader, runner, warned, batch_size, config["batch_nodes"], options)
        for name in sorted((options.keys() - {"metrics"}) & config.unread.keys()):
            self._warn(name, "%s does not apply to %s, and is ignored", name, config.unread[name])

    def node_rows(self, data: Any) -> Iterator[Row]:
        """The rows of the task's ``predict_nodes``."""
        if self.facts.arity > 1 or not hasattr(self.runner.network, "predict_nodes"):
            return super().node_rows(data)
        at_nodes = self.runner.for_nodes()
        sides = replace(self.reader, task=at_nodes.setup.reader.task).sides()
        return self.rows(data, partial(at_nodes.predict, method="predict_nodes"), sides)

    def samples(self, data: Any, seed: int) -> Iterator[Row]:
        """Rows whose trees are drawn from the model's distribution."""
        if not hasattr(self.runner.network, "generate"):
            return super().samples(data, seed)
        sampler = torch.Generator().manual_seed(seed % 2**64)
        return self.rows(data, self.runner.with_call(sampler=sampler).predict)

    def node_states(self, data: Any) -> Iterator[tuple[Tree, Vectors]]:
        """Each tree as the encoder read it, with the state of each of its nodes."""

        def compute(examples: list[Example]) -> list[list[tuple[Tree, Vectors]]]:
            batch = self.runner.batch(examples)
            states = self.runner.encode(batch)[1].float().numpy(force=True)
            spans = pairwise(accumulate(map(len, batch.trees), initial=0))
            trees = list(zip(batch.trees, (states[a:b] for a, b in spans), strict=True))
            count = len(trees) // len(examples)
            return [trees[start : start + count] for start in range(0, len(trees), count)]

        for trees in self.encoded(data, compute):
            if not isinstance(trees, InputError):
                yield from trees

    def evaluate(self, data: Any) -> tuple[Metrics, list[Outcome]]:
        """The metrics on labelled examples, and how the model did on each."""
        results = list(self.each(data, self.needs(True), self.runner.outcomes))
        outcomes = [result for result in results if isinstance(result, Outcome)]
        if not outcomes:
            raise InputError("there are no examples to evaluate")
        skipped = len(results) - len(outcomes)
        return self.runner.measure(outcomes) | ({"skipped": skipped} if skipped else {}), outcomes
