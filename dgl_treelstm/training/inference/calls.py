"""One call of a model, from a user's data to its results: read, prepare, batch, run, give rows.

A trained network and an exported file both go this way, so this imports no torch.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.preparation import Preparation, Preparer
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import OF_PYTHON, Example, Item
from dgl_treelstm.data.reading.folders import is_folder
from dgl_treelstm.data.reading.settings import REMEMBERED, ReadingSettings
from dgl_treelstm.data.reading.sources import Source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise, advising_once
from dgl_treelstm.support.pipes import Arrivals, is_pipe
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.facts import Facts
from dgl_treelstm.tasks.reader import Reader
from dgl_treelstm.tasks.rows import Row
from dgl_treelstm.training.batches import cut
from dgl_treelstm.training.flat_settings import NEUTRAL, SPECS, checked
from dgl_treelstm.trees.tree import Tree

T = TypeVar("T")
Vectors = NDArray[np.float32]
#: Gives a result for each of a batch's examples.
Compute = Callable[[list[Example]], Sequence[T]]

#: These describe one file and not the model, so they are not inherited from training.
_PER_FILE = {name: NEUTRAL[name] for name in ReadingSettings.specs if name not in REMEMBERED}
_OPTIONS = {name for name, spec in SPECS.items() if spec.commands}
#: The rows of a pipe are computed together while they come less than so many seconds apart.
_GAP = 0.002


def inference(model: Any, batch_size: int = 32, /, **options: Any) -> ModelCall:
    """Start a call of a trained or an exported model. Its results stream."""
    if batch_size < 1:
        raise InputError(f"batch_size must be at least 1, not {batch_size}")
    call: ModelCall = model._call_with(options) if options else model._call
    return call if batch_size == call.batch_size else replace(call, batch_size=batch_size)


@dataclass(frozen=True)
class ModelCall:
    """A model with the options of one call. It keeps nothing of the data, so threads may share it.

    A model holds the call without options, of which all others are changed copies.
    """

    #: Computes a batch's answers: a ``TaskRunner``, or an exported model's ``FileRunner``.
    runner: Any
    reader: Reader
    #: The model's settings, with the call's options.
    settings: Values
    batch_size: int = 32
    #: The caller named columns, so they must be there. Those of the training file need not be.
    names_columns: bool = False
    #: The warnings that the model has given, and will not give again.
    warned: set[str] = field(default_factory=set)

    # From data to rows.

    def rows(self, data: Any, predict: Compute[Row] | None = None) -> Iterator[Row]:
        """A row for each input, from the runner's ``answers`` or from a function like it."""

        def compute(examples: list[Example]) -> list[Row]:
            pairs = zip(examples, (predict or self.runner.answers)(examples), strict=True)
            return [_origin(each.relative_path, each.row_id) | row for each, row in pairs]

        for part in self.arriving_parts(data, self._unlabelled):
            for row in self.run_batches(part, self._unlabelled, compute):
                yield _error_row(row, data) if isinstance(row, InputError) else row

    def run_batches(self, data: Any, needs: Needs, compute: Compute[T]) -> Iterator[T | InputError]:
        """Run each batch, and give a result for each input, or the error that it is skipped for."""
        for items in self.prepared_batches(data, needs):
            examples = [item for item in items if isinstance(item, Example)]
            with self.runner.evaluating():
                results = iter(compute(examples) if examples else ())
            yield from (next(results) if isinstance(item, Example) else item for item in items)

    def prepared_batches(self, data: Any, needs: Needs) -> Iterator[list[Item]]:
        """Read the data, prepare their trees, and cut them into the items of each batch."""
        items = data if isinstance(data, Corpus) else self._prepare(self._read(data, needs))
        # Without gradients, four times the nodes take no more memory than in training.
        batches = cut(items, _node_count, self.batch_size, 4 * self.settings["batch_nodes"])
        return advising_once(self.warned, batches)

    def _read(self, data: Any, needs: Needs) -> Iterator[Item]:
        takes_trees = 1 in needs.counts and not (needs.target or needs.node_labels)
        if takes_trees and type(data) is list and all(type(tree) is Tree for tree in data):
            yield from (Example((tree,), None, OF_PYTHON, n) for n, tree in enumerate(data, 1))
        else:
            yield from self.reader.source(data, needs).read()

    def _prepare(self, items: Iterable[Item]) -> Iterator[Item]:
        preparer = Preparer(self._sides, self.reader.reading.skip_invalid)
        prepared = preparer(items)
        while chunk := list(islice(prepared, 1000)):
            if preparer.parser not in (None, self.facts.parser) and self.facts.reads_tags:
                self._warn_of_parser(preparer.parser, chunk)
            yield from chunk

    def _warn_of_parser(self, parser: str | None, items: list[Item]) -> None:
        tags = [tag for item in items if isinstance(item, Example) for tag in item.inputs[0].tags]
        known = sum(map(self.runner.checker.known_tags.__contains__, tags))
        advise(
            "the model was trained on trees from %s, but this text is parsed by %s; "
            "%.1f%% of its tags are unknown to the model",
            self.facts.parser or "another parser",
            parser,
            100 * (len(tags) - known) / max(len(tags), 1),
        )

    def arriving_parts(self, data: Any, needs: Needs) -> Iterator[Any]:
        """The data in parts, each of which is answered before the next is waited for.

        A part of a pipe is a source of the rows that have arrived. Other data is one part.
        """
        if not is_pipe(data):
            yield data
            return
        source = self.reader.source(data, replace(needs, is_live=True))
        arrivals, most = Arrivals(source.read()), 1024 * max(self.reader.workers, 1)
        while items := arrivals.take(most, _GAP):
            yield Source(source.name, items.__iter__)

    # How the call reads.

    def with_options(self, options: Values) -> ModelCall:
        """The call with these of the model's settings changed."""
        if unknown := options.keys() - _OPTIONS:
            raise InputError(
                f"{', '.join(sorted(unknown))} cannot be set here; "
                f"the options are {', '.join(sorted(_OPTIONS))}"
            )
        given = checked({name: value for name, value in options.items() if name != "metrics"})
        if names_inputs := bool(given.keys() & {"text_column", "tree_column"}):
            given = {"text_column": "", "tree_column": ""} | given
        settings, own = NEUTRAL | self.settings | _PER_FILE | given, self.reader.settings
        reader = replace(
            self.reader,
            settings=own and own.pick(settings),
            reading=ReadingSettings.pick(settings),
            parsing=ParsingSettings.pick(settings),
            workers=settings["workers"],
        )
        names_columns = names_inputs or "label_column" in given
        return replace(self, reader=reader, settings=settings, names_columns=names_columns)

    def needs(self, labelled: bool) -> Needs:
        """What is read of each example: its inputs, and with ``labelled`` its targets."""
        return replace(self.reader.needs(labelled), lenient=not self.names_columns)

    @cached_property
    def _unlabelled(self) -> Needs:
        return self.needs(False)

    @cached_property
    def _sides(self) -> list[Preparation]:
        return self.reader.preparations()

    @property
    def facts(self) -> Facts:
        """What training found out about the model's inputs."""
        assert self.reader.facts is not None
        return self.reader.facts

    # Other results.

    def node_rows(self, data: Any) -> Iterator[Row]:
        """A row for each tree, with a prediction at each node."""
        if self.facts.arity > 1 or not self.runner.offers("predict_nodes"):
            raise InputError(
                "only the folder of a model for classify or regress predicts for nodes beside its "
                "tree, or a file for regress with targets at DAGs' nodes"
            )
        reader = replace(self.reader, task=replace(self.reader.task, per_node=True))
        answers = partial(self.runner.for_nodes().answers, method="predict_nodes")
        return replace(self, reader=reader).rows(data, answers)

    def samples(self, data: Any, seed: int, temperature: float = 1.0) -> Iterator[Row]:
        """A row for each input, whose tree is drawn from the model's distribution."""
        if not self.runner.offers("generate"):
            raise InputError("--sample needs the folder of a model that generates trees")
        return self.rows(data, self.runner.for_sampling(seed, temperature).answers)

    def evaluate(self, data: Any) -> tuple[Values, list[Any]]:
        """The metrics on labelled examples, and each example's ``Outcome``."""
        results = list(self.run_batches(data, self.needs(True), self.runner.outcomes))
        outcomes = [result for result in results if not isinstance(result, InputError)]
        if not outcomes:
            raise InputError("there are no examples to evaluate")
        skipped = len(results) - len(outcomes)
        return self.runner.measure(outcomes) | ({"skipped": skipped} if skipped else {}), outcomes

    def of_each_tree(self, data: Any, compute: Compute[T]) -> Iterator[Sequence[T] | InputError]:
        """As ``each``, where ``compute`` gives a result for each tree that the encoder reads.

        An example of a model of several inputs may then be a single tree.
        """

        def by_example(examples: list[Example]) -> list[Sequence[T]]:
            results = compute(examples)
            count = len(results) // len(examples)
            return [results[start : start + count] for start in range(0, len(results), count)]

        needs = self._unlabelled
        needs = replace(needs, inputs="either") if max(needs.counts) > 1 else needs
        return self.run_batches(data, needs, by_example)

    def embeddings(self, data: Any) -> Iterator[Vectors]:
        """Consecutive parts of the array that ``embed`` gives. A skipped row is filled with NaN."""
        skipped, shape = 0, (self.facts.width,)
        found: Iterator[Any] = self.of_each_tree(data, self.runner.embed)
        for vectors in found:
            if isinstance(vectors, InputError):
                skipped += 1  # The shape is not known before the first row that is computed.
                continue
            vectors = vectors if len(vectors) == 1 else vectors[None]
            shape = vectors.shape[1:]
            if skipped:
                yield np.full((skipped, *shape), np.nan, np.float32)
                skipped = 0
            yield vectors
        if skipped:
            yield np.full((skipped, *shape), np.nan, np.float32)

    def all_embeddings(self, data: Any) -> Vectors:
        """The array that ``embed`` gives."""
        parts = list(self.embeddings(data))
        return np.concatenate(parts) if parts else np.zeros((0, self.facts.width), np.float32)


def _node_count(item: Item) -> int:
    return sum(map(len, item.inputs)) if isinstance(item, Example) else 0


def _origin(relative_path: str, row_id: str | float | None) -> Row:
    """What a row says of where its input is from: a file in a folder, and an id in a table."""
    origin: Row = {"file": relative_path} if relative_path else {}
    return origin if row_id is None else origin | {"id": row_id}


def _error_row(error: InputError, data: Any) -> Row:
    """The row of an input that was skipped."""
    relative_path = ""
    if error.file and isinstance(data, str | os.PathLike) and is_folder(data):
        relative_path = Path(os.path.relpath(error.file, data)).as_posix()
    return _origin(relative_path, error.row_id) | {"error": str(error)}
