"""From a model and data to a vector and a place for each example or function."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import starmap
from typing import Any, NamedTuple

from dgl_treelstm.data.preparation import as_given
from dgl_treelstm.data.reading.examples import Example, Item
from dgl_treelstm.data.reading.sources import Source, open_source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike, digest
from dgl_treelstm.support.hashes import code_digest
from dgl_treelstm.tasks.retrieval.cosines import Vectors, unit_length
from dgl_treelstm.tasks.retrieval.functions import (
    function_name,
    function_nodes,
    functions_in,
    is_whole_file,
)
from dgl_treelstm.tasks.retrieval.settings import RetrieveSettings
from dgl_treelstm.training.inference.trained import TrainedModel, inference
from dgl_treelstm.training.naming import is_own_code
from dgl_treelstm.training.saving.checkpoints import checksum
from dgl_treelstm.trees.tree import Tree

_LONGEST_CAPTION = 200
#: Any change to our code retires the vectors of unchanged files too.
_CODE = code_digest("**/*.py")


class Unit(NamedTuple):
    #: As messages name it, and as results do.
    path: str
    file: str
    line: int
    end_line: int
    nodes: int
    #: How many of the next units lie within it.
    inner: int
    #: A function's name, or the start of a row's text.
    caption: str
    vector: Vectors


def fingerprint(model: TrainedModel) -> str:
    """Tells a model from all others, wherever it is saved."""
    words = {name: found.items for name, found in model.vocabularies.items()}
    about = json.dumps([words, model.settings["parser"]], sort_keys=True)
    return checksum(model.network.state_dict(), about)


class Embedder:
    """A row or a file that cannot be read keeps its place, as its error."""

    def __init__(self, model: TrainedModel, unit: str, batch_size: int, **options: Any) -> None:
        RetrieveSettings.specs["unit"].check("unit", unit)
        self._run = run = inference(model, batch_size, **{"skip_invalid": True} | options)
        self._unit, self.side = unit, run.reader.sides()[0]
        names = {role: model.settings[role] for role in ("parser", "cell", "model")}
        self._runs_own_code = any(starmap(is_own_code, (names | {"task": model.task}).items()))
        needs = run.needs(False)
        self._needs = needs if needs.counts == (1,) else needs.settled(1)

    @property
    def recipe(self) -> str | None:
        """A digest of all, besides the weights, that decides a file's units and their vectors.

        It is None with a user's own code, which may change unseen, as may the files that it reads.
        """
        if self._runs_own_code:
            return None
        return digest(self._unit, asdict(self._run.reader.reading), self.side.describe(), _CODE)

    def as_it_comes(self, data: Any) -> Iterator[Any]:
        """Queries in parts, so that those from a pipe are answered as they arrive."""
        return self._run.as_it_comes(data, self._needs)

    def __call__(
        self, data: Any, files: list[PathLike] | None = None, or_whole: bool = False
    ) -> Iterator[Unit | InputError]:
        run = self._run
        source = whole = open_source(data, self._needs, run.reader.reading, files)

        def functions() -> Iterator[Item]:
            return functions_in(whole.read(), self.side, run.reader.reading.skip_invalid, or_whole)

        if self._unit == "function":
            source = Source(whole.name, functions)
        return run.each(source, self._needs, self._units)

    def _units(self, examples: list[Example]) -> list[Unit]:
        rows = zip(examples, unit_length(self._run.runner.embed(examples)), strict=True)
        return [self._placed(example, vector) for example, vector in rows]

    def _placed(self, example: Example, vector: Vectors) -> Unit:
        given, text = as_given(example, 0), next(iter(example.raw), None) or ""
        inner = 0
        if self._unit == "function" and isinstance(given, Tree):
            caption, spans_lines = function_name(given) or "", True
            inner = max(len(function_nodes(given)) - 1, 0)
        else:
            spans_lines = is_whole_file(example)
            caption = "" if spans_lines and "\n" in text else text[:_LONGEST_CAPTION]
        end = example.line + text.rstrip().count("\n") * spans_lines
        file, nodes = example.relative_path or example.file, len(example.inputs[0])
        return Unit(example.file, file, example.line, end, nodes, inner, caption, vector)
