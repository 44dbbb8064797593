"""From a user's data to a model's results, batch by batch. Nothing here needs torch."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.preparation import Preparation, Preparer
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import OF_PYTHON, Example, Item
from dgl_treelstm.data.reading.folders import is_folder
from dgl_treelstm.data.reading.settings import REMEMBERED, ReadingSettings
from dgl_treelstm.data.reading.sources import Source
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advising_once, log
from dgl_treelstm.support.pipes import Arrivals, is_pipe
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.reader import Reader
from dgl_treelstm.training.flat_settings import NEUTRAL, SPECS, checked
from dgl_treelstm.trees.tree import Tree

T = TypeVar("T")
Row = dict[str, Any]
Vectors = NDArray[np.float32]

#: These describe one file and not the model, so they are not inherited from training.
PER_FILE = {name: NEUTRAL[name] for name in ReadingSettings.specs if name not in REMEMBERED}
_COLUMNS = {"label_column", "text_column", "tree_column"}
_OPTIONS = {name for name, spec in SPECS.items() if spec.commands}
#: The rows of a pipe are computed together while they come less than so many seconds apart.
_GAP = 0.002


def changes(options: Values) -> Values:
    """What the options of one call change in a model's settings."""
    if unknown := options.keys() - _OPTIONS:
        raise InputError(
            f"{', '.join(sorted(unknown))} cannot be set here; "
            f"the options are {', '.join(sorted(_OPTIONS))}"
        )
    values = checked({name: value for name, value in options.items() if name != "metrics"})
    if values.keys() & {"text_column", "tree_column"}:
        return {"text_column": "", "tree_column": ""} | values
    return values


def _bare_trees(data: Any, needs: Needs) -> list[Example]:
    """A list of trees that need no labels has nothing to be read. For other data, it is empty."""
    if type(data) is not list or needs.target or needs.node_labels or 1 not in needs.counts:
        return []
    if not all(type(tree) is Tree for tree in data):
        return []
    return [Example((tree,), None, OF_PYTHON, line) for line, tree in enumerate(data, 1)]


@lru_cache
def _with_leniency(needs: Needs, lenient: bool) -> Needs:
    return replace(needs, lenient=lenient)


class Runner(Protocol):
    """What computes the answers to prepared examples: a trained network, or an exported file."""

    @property
    def known_tags(self) -> Vocabulary: ...

    def evaluating(self) -> AbstractContextManager[Any]: ...

    def predict(self, examples: list[Example], /) -> Sequence[Row]: ...

    def embed(self, examples: list[Example], /) -> Vectors: ...


class Streams:
    """One call of a model. ``warned`` has what the model has said, and will not say again."""

    def __init__(
        self,
        reader: Reader,
        runner: Runner,
        warned: set[str],
        batch_size: int,
        batch_nodes: int,
        options: Values,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, not {batch_size}")
        assert reader.facts is not None
        self.reader, self.runner, self.facts = reader, runner, reader.facts
        self._warned, self._batch_size = warned, batch_size
        self._most_nodes, self._lenient = 4 * batch_nodes, not options.keys() & _COLUMNS

    def node_rows(self, data: Any) -> Iterator[Row]:
        """A row for each tree, with a prediction at each node."""
        raise InputError(
            "only the folder of a model for classify or regress predicts for nodes beside its tree"
        )

    def samples(self, data: Any, seed: int) -> Iterator[Row]:
        """A row for each input, drawn at random."""
        raise InputError("--sample needs the folder of a model that generates trees")

    def _warn(self, key: str, message: str, *values: Any) -> None:
        if key not in self._warned:
            self._warned.add(key)
            log.warning(message, *values)

    def needs(self, labelled: bool) -> Needs:
        return _with_leniency(self.reader.needs(labelled), self._lenient)

    def as_it_comes(self, data: Any, needs: Needs) -> Iterator[Any]:
        """The data in parts, each of which is answered before the next is waited for.

        A part of a pipe is a source of the rows that have arrived. Other data is one part.
        """
        if not is_pipe(data):
            yield data
            return
        source = self.reader.source(data, replace(needs, is_live=True))
        arrivals, most = Arrivals(source.read()), 1024 * max(self.reader.sides()[0].workers, 1)
        while items := arrivals.take(most, _GAP):
            yield Source(source.name, items.__iter__)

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
            items = _bare_trees(data, needs) or self.reader.source(data, needs).read()
            items = self._prepared(items, sides or self.reader.sides())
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
        preparer, facts = Preparer(sides, self.reader.reading.skip_invalid), self.facts
        prepared = preparer(items)
        while chunk := list(islice(prepared, 1000)):
            if preparer.parser not in (None, facts.parser) and facts.reads_tags:
                trees = [item.inputs[0] for item in chunk if isinstance(item, Example)]
                ids = self.runner.known_tags.ids(tag for tree in trees for tag in tree.tags)
                self._warn(
                    "parser",
                    "the model was trained on trees from %s, but this text is parsed by %s; "
                    "%.1f%% of its tags are unknown to the model",
                    facts.parser or "another parser",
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
            with self.runner.evaluating():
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
            pairs = zip(examples, (predict or self.runner.predict)(examples), strict=True)
            return [{"file": e.relative_path} | row if e.relative_path else row for e, row in pairs]

        needs = self.needs(False)
        parts = self.as_it_comes(data, needs)
        for row in (row for part in parts for row in self.each(part, needs, compute, sides)):
            if not isinstance(row, InputError):
                yield row
            elif row.file and isinstance(data, str | os.PathLike) and is_folder(data):
                yield {"file": Path(os.path.relpath(row.file, data)).as_posix(), "error": str(row)}
            else:
                yield {"error": str(row)}

    def encoded(
        self, data: Any, compute: Callable[[list[Example]], Sequence[T]]
    ) -> Iterator[T | InputError]:
        """As ``each``, but an example of a model of several inputs may be a single tree."""
        needs = self.needs(False)
        needs = replace(needs, inputs="either") if max(needs.counts) > 1 else needs
        return self.each(data, needs, compute)

    def embeddings(self, data: Any) -> Iterator[Vectors]:
        """A skipped row keeps its place, filled with NaN."""

        def compute(examples: list[Example]) -> list[Vectors]:
            rows = self.runner.embed(examples)
            count = len(rows) // len(examples)
            return list(rows.reshape(len(examples), 1, *[count] * (count > 1), -1))

        skipped, shape = 0, (self.facts.width,)
        for vectors in self.encoded(data, compute):
            if isinstance(vectors, InputError):
                skipped += 1
                continue
            shape = vectors.shape[1:]
            if skipped:
                yield np.full((skipped, *shape), np.nan, np.float32)
                skipped = 0
            yield vectors
        if skipped:
            yield np.full((skipped, *shape), np.nan, np.float32)

    def all_embeddings(self, data: Any) -> Vectors:
        parts = list(self.embeddings(data))
        empty = np.zeros((0, self.facts.width), np.float32)
        return np.concatenate(parts) if parts else empty
