"""A trained model at work on some data: its options, its batches, and its results as streams."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from ..corpus.arrays import Corpus
from ..corpus.preparation import Preparation, Preparer
from ..reading.columns import Needs
from ..reading.examples import Example, Item
from ..reading.folders import is_folder
from ..reading.settings import REMEMBERED, ReadingSettings
from ..reading.sources import open_source
from ..support.errors import InputError
from ..support.logs import advising_once, log
from ..support.settings import Values
from ..tasks.driver import Driver, Metrics, Outcome, Row
from ..tasks.generation import GeneratingDriver
from ..tasks.module_driver import ModuleDriver
from ..training.evaluation import eval_mode
from ..trees.tree import Tree
from .configuration import Configuration
from .flat_settings import NEUTRAL, SPECS, checked
from .naming import named_metrics

T = TypeVar("T")
Vectors = NDArray[np.float32]

#: These describe one file and not the model, so they are not inherited from training.
_PER_FILE = {name: NEUTRAL[name] for name in ReadingSettings.specs if name not in REMEMBERED}
_COLUMNS = {"label_column", "text_column", "tree_column"}
_OPTIONS = {name for name, spec in SPECS.items() if spec.commands}


def for_any_file(config: Configuration) -> Configuration:
    return config.changed(_PER_FILE)


class Inference:
    """``config`` is :func:`for_any_file`'s. ``warned`` has what the model will not say again."""

    def __init__(
        self,
        config: Configuration,
        task: Driver,
        warned: set[str],
        batch_size: int,
        options: Values,
    ) -> None:
        if unknown := options.keys() - _OPTIONS:
            raise InputError(
                f"{', '.join(sorted(unknown))} cannot be set here; "
                f"the options are {', '.join(sorted(_OPTIONS))}"
            )
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        self._warned, self._batch_size = warned, batch_size
        self._most_nodes, self._lenient = 4 * config["batch_nodes"], not options.keys() & _COLUMNS
        options, code = dict(options), config.code
        if (metrics := options.pop("metrics", None)) is not None:
            code = replace(code, metrics=named_metrics(metrics)[1])
        options = checked(options)
        for name in sorted(options.keys() & config.unread.keys()):
            self._warn(name, "%s does not apply to %s, and is ignored", name, config.unread[name])
        if options.keys() & {"text_column", "tree_column"}:
            options = {"text_column": "", "tree_column": ""} | options
        now = config.changed(options) if options else config
        self._reading = now.reading
        self.task = task.with_setup(
            replace(
                task.setup,
                settings=now.task_settings,
                parsing=now.parsing,
                workers=now["workers"],
                code=code,
            )
        )

    def _warn(self, key: str, message: str, *values: Any) -> None:
        if key not in self._warned:
            self._warned.add(key)
            log.warning(message, *values)

    def needs(self, labelled: bool) -> Needs:
        return replace(self.task.what_is_read(labelled), lenient=self._lenient)

    def chunks(
        self, data: Any, needs: Needs, sides: list[Preparation] | None = None
    ) -> Iterator[list[Item]]:
        """A row that is skipped keeps its place, as its error."""
        return advising_once(self._warned, self._chunks(data, needs, sides))

    def _chunks(
        self, data: Any, needs: Needs, sides: list[Preparation] | None
    ) -> Iterator[list[Item]]:
        items: Iterable[Item] = data
        if not isinstance(data, Corpus):
            items = open_source(data, needs, self._reading).read()
            items = self._prepared(items, sides or self.task.sides())
        chunk: list[Item] = []
        nodes = 0
        for item in items:
            size = sum(map(len, item.inputs)) if isinstance(item, Example) else 0
            if chunk and 0 < self._most_nodes < nodes + size:
                yield chunk
                chunk, nodes = [], 0
            chunk.append(item)
            nodes += size
            if len(chunk) == self._batch_size:
                yield chunk
                chunk, nodes = [], 0
        if chunk:
            yield chunk

    def _prepared(self, items: Iterable[Item], sides: list[Preparation]) -> Iterator[Item]:
        preparer, facts = Preparer(sides, self._reading.skip_invalid), self.task.facts
        prepared = preparer(items)
        while chunk := list(islice(prepared, 1000)):
            if preparer.parser not in (None, facts["parser"]) and facts["reads_tags"]:
                trees = [item.inputs[0] for item in chunk if isinstance(item, Example)]
                ids = self.task.collator.tags.ids(tag for tree in trees for tag in tree.tags)
                self._warn(
                    "parser",
                    "the model was trained on trees from %s, but this text is parsed by %s; "
                    "%.1f%% of its tags are unknown to the model",
                    facts["parser"] or "another parser",
                    preparer.parser,
                    100 * ids.count(0) / max(len(ids), 1),
                )
            yield from chunk

    def each(
        self,
        data: Any,
        needs: Needs,
        compute: Callable[[list[Example]], Sequence[T]],
        sides: list[Preparation] | None = None,
    ) -> Iterator[T | InputError]:
        """A result for each row of the data, or why it was skipped."""
        for chunk in self.chunks(data, needs, sides):
            examples = [item for item in chunk if isinstance(item, Example)]
            with eval_mode(self.task.network):
                results = iter(compute(examples) if examples else ())
            yield from (next(results) if isinstance(item, Example) else item for item in chunk)

    def rows(
        self,
        data: Any,
        predict: Callable[[list[Example]], Sequence[Row]] | None = None,
        sides: list[Preparation] | None = None,
    ) -> Iterator[Row]:
        """Those of a folder's files say which file they are of."""

        def compute(examples: list[Example]) -> list[Row]:
            pairs = zip(examples, (predict or self.task.predict)(examples), strict=True)
            return [{"file": e.relative_path} | row if e.relative_path else row for e, row in pairs]

        for row in self.each(data, self.needs(False), compute, sides):
            if not isinstance(row, InputError):
                yield row
            elif row.file and isinstance(data, str | os.PathLike) and is_folder(data):
                yield {"file": Path(os.path.relpath(row.file, data)).as_posix(), "error": str(row)}
            else:
                yield {"error": str(row)}

    def node_rows(self, data: Any) -> Iterator[Row]:
        task: Any = self.task
        is_of_one = isinstance(task, ModuleDriver) and task.facts["arity"] == 1
        if not (is_of_one and hasattr(task.module, "predict_nodes")):
            raise InputError("only a model for the task classify labels nodes beside its tree")
        at_nodes = task.for_nodes()
        return self.rows(data, at_nodes.predict_nodes, at_nodes.sides())

    def samples(self, data: Any, seed: int) -> Iterator[Row]:
        if not isinstance(self.task, GeneratingDriver):
            raise InputError("--sample needs a model that generates trees")
        sampler = torch.Generator().manual_seed(seed % 2**64)
        return self.rows(data, partial(self.task.predict, sampler=sampler))

    def _encoded(self, data: Any) -> Iterator[list[tuple[Tree, Vectors, Vectors]] | InputError]:
        """Each example's trees, with their vectors and states. An example may be a single tree."""

        def compute(examples: list[Example]) -> list[list[tuple[Tree, Vectors, Vectors]]]:
            batch = self.task.batch(examples).to(self.task.setup.device)
            vectors, states = (part.float().numpy(force=True) for part in self.task.encode(batch))
            spans = pairwise(accumulate(map(len, batch.trees), initial=0))
            trees = list(zip(batch.trees, vectors, (states[a:b] for a, b in spans), strict=True))
            count = len(trees) // len(examples)
            return [trees[start : start + count] for start in range(0, len(trees), count)]

        needs = self.needs(False)
        needs = replace(needs, inputs="either") if max(needs.counts) > 1 else needs
        return self.each(data, needs, compute)

    def node_states(self, data: Any) -> Iterator[tuple[Tree, Vectors]]:
        for trees in self._encoded(data):
            if not isinstance(trees, InputError):
                yield from ((tree, states) for tree, _, states in trees)

    def embeddings(self, data: Any) -> Iterator[Vectors]:
        """A skipped row keeps its place, filled with NaN."""
        skipped, shape = 0, (self.task.facts["width"],)
        for trees in self._encoded(data):
            if isinstance(trees, InputError):
                skipped += 1
                continue
            vectors = trees[0][1] if len(trees) == 1 else np.stack([each[1] for each in trees])
            shape = vectors.shape
            if skipped:
                yield np.full((skipped, *shape), np.nan, np.float32)
                skipped = 0
            yield vectors[None]
        if skipped:
            yield np.full((skipped, *shape), np.nan, np.float32)

    def evaluate(self, data: Any) -> tuple[Metrics, list[Outcome]]:
        results = list(self.each(data, self.needs(True), self.task.outcomes))
        outcomes = [result for result in results if isinstance(result, Outcome)]
        if not outcomes:
            raise InputError("there are no examples to evaluate")
        skipped = len(results) - len(outcomes)
        return self.task.measure(outcomes) | ({"skipped": skipped} if skipped else {}), outcomes
