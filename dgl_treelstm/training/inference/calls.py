"""A trained network at work on some data, with its results as streams."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import torch

from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.sources import Source
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.driver import Driver, Metrics, Outcome, Row
from dgl_treelstm.tasks.generation.generating import GeneratingDriver
from dgl_treelstm.tasks.module_driver import ModuleDriver
from dgl_treelstm.training.configuration import Configuration
from dgl_treelstm.training.epochs.evaluation import eval_mode
from dgl_treelstm.training.naming import named_metrics
from dgl_treelstm.trees.tree import Tree

from .streams import PER_FILE, Streams, Vectors, changes


def for_any_file(config: Configuration) -> Configuration:
    return config.changed(PER_FILE)


class Inference(Streams):
    """``config`` is :func:`for_any_file`'s."""

    task: Driver

    def __init__(
        self,
        config: Configuration,
        task: Driver,
        warned: set[str],
        batch_size: int,
        options: Values,
    ) -> None:
        options, code = dict(options), config.code
        if isinstance(task, GeneratingDriver) and (forbid := options.pop("forbid", None)):
            if not callable(forbid):
                raise InputError(f"forbid must be callable, and {forbid!r} is not")
            code = replace(code, forbid=forbid)
        changed = changes(options)
        now = config.changed(changed) if changed else config
        super().__init__(now.reading, warned, batch_size, config["batch_nodes"], options)
        if options.get("metrics") is not None:
            code = replace(code, metrics=named_metrics(options["metrics"])[1])
        for name in sorted((options.keys() - {"metrics"}) & config.unread.keys()):
            self._warn(name, "%s does not apply to %s, and is ignored", name, config.unread[name])
        own = {"settings": now.task_settings, "parsing": now.parsing, "workers": now["workers"]}
        own = {name: x for name, x in own.items() if x != getattr(task.setup, name)}
        is_same = not own and code is task.setup.code
        self.task = task if is_same else task.with_setup(replace(task.setup, code=code, **own))

    @property
    def known_tags(self) -> Vocabulary:
        return self.task.collator.tags

    def source(self, data: Any, needs: Needs) -> Source:
        return self.task.source(data, needs, self.reading)

    def running(self) -> AbstractContextManager[Any]:
        return eval_mode(self.task.network)

    def _batch(self, examples: list[Example]) -> Batch:
        return self.task.batch(examples).to(self.task.setup.device)

    def vectors(self, examples: list[Example]) -> Vectors:
        return self.task.encode(self._batch(examples))[0].float().numpy(force=True)

    def node_rows(self, data: Any) -> Iterator[Row]:
        task: Any = self.task
        is_of_one = isinstance(task, ModuleDriver) and task.facts["arity"] == 1
        if not (is_of_one and hasattr(task.module, "predict_nodes")):
            raise InputError(
                "only a model for classify or regress predicts for nodes beside its tree"
            )
        at_nodes = task.for_nodes()
        return self.rows(data, at_nodes.predict_nodes, at_nodes.sides())

    def samples(self, data: Any, seed: int) -> Iterator[Row]:
        if not isinstance(self.task, GeneratingDriver):
            raise InputError("--sample needs a model that generates trees")
        sampler = torch.Generator().manual_seed(seed % 2**64)
        return self.rows(data, partial(self.task.predict, sampler=sampler))

    def node_states(self, data: Any) -> Iterator[tuple[Tree, Vectors]]:
        def compute(examples: list[Example]) -> list[list[tuple[Tree, Vectors]]]:
            batch = self._batch(examples)
            states = self.task.encode(batch)[1].float().numpy(force=True)
            spans = pairwise(accumulate(map(len, batch.trees), initial=0))
            trees = list(zip(batch.trees, (states[a:b] for a, b in spans), strict=True))
            count = len(trees) // len(examples)
            return [trees[start : start + count] for start in range(0, len(trees), count)]

        for trees in self.encoded(data, compute):
            if not isinstance(trees, InputError):
                yield from trees

    def evaluate(self, data: Any) -> tuple[Metrics, list[Outcome]]:
        results = list(self.each(data, self.needs(True), self.task.outcomes))
        outcomes = [result for result in results if isinstance(result, Outcome)]
        if not outcomes:
            raise InputError("there are no examples to evaluate")
        skipped = len(results) - len(outcomes)
        return self.task.measure(outcomes) | ({"skipped": skipped} if skipped else {}), outcomes
