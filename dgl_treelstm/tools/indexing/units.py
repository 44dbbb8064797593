"""From a model and data to a vector and a place for each example or function."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import starmap
from typing import Any, NamedTuple

from dgl_treelstm.data.preparation import as_given
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.sources import Source, open_source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike, digest
from dgl_treelstm.support.hashes import code_digest
from dgl_treelstm.tasks.retrieval.cosines import Vectors, unit_length
from dgl_treelstm.tasks.retrieval.functions import (
    function_name,
    function_nodes,
    functions_in,
)
from dgl_treelstm.tasks.retrieval.settings import RetrieveSettings
from dgl_treelstm.training.inference.calls import inference
from dgl_treelstm.training.inference.trained import TrainedModel
from dgl_treelstm.training.naming import is_own_code
from dgl_treelstm.training.saving.checkpoints import checksum
from dgl_treelstm.trees.tree import Tree

from .index_file import Entry

_LONGEST_CAPTION = 200
#: Any change to our code retires the vectors of unchanged files too.
_CODE = code_digest("**/*.py")


class Unit(NamedTuple):
    """An entry with its file, as messages name it and as results do."""

    file: str
    shown_file: str
    entry: Entry


def fingerprint(model: TrainedModel) -> str:
    """A checksum that tells a model from all others, wherever it is saved."""
    words = {name: found.items for name, found in model.vocabularies.items()}
    reading = json.dumps([words, model.settings["parser"]], sort_keys=True)
    return checksum(model.network.state_dict(), reading)


class Embedder:
    """Turns data into a :class:`Unit` for each example, or for each function in them.

    A row or a file that cannot be read keeps its place, as its error.
    """

    def __init__(
        self, model: TrainedModel, unit: str, batch_size: int = 64, **options: Any
    ) -> None:
        RetrieveSettings.specs["unit"].check("unit", unit)
        self.run = run = inference(model, batch_size, **{"skip_invalid": True} | options)
        self.unit, self.side = unit, run.reader.preparations()[0]
        names = {role: model.settings[role] for role in ("parser", "cell", "model")}
        self._runs_own_code = any(starmap(is_own_code, (names | {"task": model.task}).items()))
        needs = run.needs(False)
        self.needs = needs if needs.counts == (1,) else needs.settled(1)

    @property
    def recipe(self) -> str | None:
        """A digest of all, besides the weights, that decides a file's units and their vectors.

        It is None with a user's own code, which may change unseen, as may the files that it reads.
        """
        if self._runs_own_code:
            return None
        return digest(self.unit, asdict(self.run.reader.reading), self.side.describe(), _CODE)

    def source(self, data: Any, files: list[PathLike] | None) -> Source:
        """The data's examples, one input each. Of a folder, only ``files`` are read."""
        return open_source(data, self.needs, self.run.reader.reading, files)

    def __call__(
        self, data: Any, files: list[PathLike] | None = None, or_whole: bool = False
    ) -> Iterator[Unit | InputError]:
        """With ``or_whole``, code that has no function is a unit itself."""
        source, skips = self.source(data, files), self.run.reader.reading.skip_invalid
        if self.unit == "function":
            read = source.read
            source = Source(source.name, lambda: functions_in(read(), self.side, skips, or_whole))
        return self.run.run_batches(source, self.needs, self._units)

    def _units(self, examples: list[Example]) -> list[Unit]:
        return list(map(self._placed, examples, unit_length(self.run.runner.embed(examples))))

    def _placed(self, example: Example, vector: Vectors) -> Unit:
        given, text = as_given(example, 0), next(iter(example.raw), None) or ""
        inner = 0
        if self.unit == "function" and isinstance(given, Tree):
            caption, spans_lines = function_name(given) or "", True
            inner = max(len(function_nodes(given)) - 1, 0)
        else:
            spans_lines = example.is_whole_file
            caption = "" if spans_lines and "\n" in text else text[:_LONGEST_CAPTION]
        end = example.line + text.rstrip().count("\n") * spans_lines
        entry = Entry(example.line, end, len(example.inputs[0]), inner, caption, vector)
        return Unit(example.file, example.relative_path or example.file, entry)
