"""``Index``: finding the examples that are most like a query, or like each other."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.reading.examples import OF_PYTHON
from dgl_treelstm.data.reading.folders import is_data_folder
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.outputs import Output, check_output
from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.tasks.retrieval.cosines import Vectors, nearest
from dgl_treelstm.tasks.retrieval.submissions import Submissions
from dgl_treelstm.training.inference.trained import TrainedModel
from dgl_treelstm.training.saving.loading import load

from .duplicates import alike_pairs
from .index_file import Description, Entry, IndexFile, write_index
from .units import Embedder, Unit, fingerprint
from .updating import Update, current_digest

_QUERIES_AT_ONCE = 256


def _is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def _located(path: Any, index: Path) -> list[str]:
    """A path as seen from the index and in full, so that the two may move together or apart."""
    if not _is_path(path) or os.fspath(path) == "-":
        return []
    return [os.path.relpath(path, index.parent), os.path.abspath(path)]


def _check_top(top: int) -> None:
    if top < 1:
        raise InputError(f"top must be at least 1, not {top}")


def _score(cosine: float) -> float:
    return round(min(cosine, 1.0), 6)


class Index:
    """The vectors that one model gave some examples, with the file and line of each.

    :meth:`build` makes one, and the constructor opens it. ``len(index)`` counts the vectors, and
    ``index[row]`` is a dict with the ``file``, ``line`` and ``end_line`` of one, and with a
    function's ``name`` or the start of a row's ``text``. A file is named as below its folder.

    Args:
        path: The file that :meth:`build` or the command ``index`` wrote.
        model: The model that made it, or its folder. By default it is loaded, when a query needs
            it, from the folder that :meth:`build` was given. Any other model is refused.

    Attributes:
        vectors: A read-only ``float32`` array with a row of length 1 for each entry. It is mapped
            from the file, and not held in memory, except on Windows.
        unit: What each entry is: an ``example`` or a ``function``.
        skipped: A message for each file or row that could not be read.
    """

    def __init__(self, path: PathLike, model: TrainedModel | PathLike | None = None) -> None:
        self._path, self._given = Path(path), model
        self._file = IndexFile(self._path)
        self._description = self._file.description
        self.vectors: Vectors = self._file.vectors
        self.unit = self._description.unit
        self.skipped = [cause for file in self._description.files for cause in file.skipped]
        self._checked: set[int] = set()
        if model is not None:
            self.model  # noqa: B018

    @classmethod
    def build(
        cls,
        model: TrainedModel | PathLike,
        data: Any,
        out: PathLike,
        *,
        unit: str | None = None,
        overwrite: bool = False,
        batch_size: int = 64,
        **options: Any,
    ) -> Index:
        """Write an index, or bring one up to date by encoding only the files that have changed.

        A file or row that cannot be read is skipped, with a warning that names it. A model with
        your own parser, cell, encoder or task encodes all files anew, as its code may have changed.

        Args:
            model: Any trained model or its folder, though best one for the task ``retrieve``.
            data: A file, a folder, or a list of inputs.
            out: The index's file. It is replaced in one step.
            unit: ``example`` for each file or row, or ``function`` for each function in them. By
                default it is the earlier index's, or else the one that the model was trained on.
            overwrite: Replace an index of another model, unit or data.
            batch_size: How many examples are computed together.
            options: Settings of reading, as for a model's ``predict``.

        Returns:
            The new index.
        """
        out, opened = Path(out), model if isinstance(model, TrainedModel) else load(model)
        check_output(out, Output.INDEX)
        old = cls(out) if Output.INDEX.describes(out) and not overwrite else None
        unit = unit or (old.unit if old is not None else opened.settings["unit"])
        embed = Embedder(opened, unit, batch_size, **options)
        source, model_folder = _located(data, out), _located(opened.folder, out)
        description = Description(unit, embed.recipe, fingerprint(opened), source, model_folder)
        description.of_programs = opened.settings["pattern_share"] > 0
        reusable = None if old is None else old._reusable(description, data)
        files: dict[str, PathLike] = {OF_PYTHON: OF_PYTHON}
        if is_data_folder(data):
            found = embed.run.reader.files(data, even_strays=True)
            found = [file for file in found if Path(file).resolve() != out.resolve()]
            files = {Path(file).relative_to(data).as_posix(): file for file in found}
        elif _is_path(data):
            files = {display_name(data): data}
        update = Update(files, reusable)
        description.files, entries = update.records, update.entries(embed, data, reusable)
        del old, reusable  # Windows cannot replace a file that is still mapped.
        if (first := next(entries, None)) is None:
            raise InputError(f"there is no {unit} to index", data if _is_path(data) else None)
        write_index(out, chain([first], entries), description)
        index = cls(out, opened)
        counts = f"{len(index):,} {unit}s of {len(files):,} files, {len(update.kept):,} unchanged"
        log.info("%s: %s; skipped %d", out, counts, len(index.skipped))
        return index

    def _reusable(self, new: Description, data: Any) -> IndexFile | None:
        """This index's file, if its entries hold for the new index. Raise if that is another."""
        own, source = self._description, self.source
        if own.model != new.model:
            cause = "was made by another model"
        elif own.unit != new.unit:
            cause = f"is of each {own.unit}"
        elif source and not (new.source and os.path.realpath(data) == os.path.realpath(source)):
            cause = f"is of {source}"
        else:
            return self._file if new.recipe and own.recipe == new.recipe else None
        raise InputError(f"this index {cause}: name another, or add --overwrite", self._path)

    def _found(self, paths: list[str]) -> Path | None:
        """The first of some recorded paths that exists."""
        places = (self._path.parent / path for path in paths)
        return next((Path(os.path.normpath(place)) for place in places if place.exists()), None)

    @property
    def source(self) -> Path | None:
        """The file or folder that was indexed, if it is still there."""
        return self._found(self._description.source)

    @property
    def model_folder(self) -> Path:
        """Where its model was saved. If that is gone or never was, it raises an InputError."""
        known = self._description.model_folder
        if (folder := self._found(known)) is None:
            cause = f"is no longer in {known[-1]}" if known else "was in no folder"
            advice = "name it with --model-dir (in Python, model=)"
            raise InputError(f"the model of this index {cause}: {advice}", self._path)
        return folder

    @cached_property
    def model(self) -> TrainedModel:
        """The model that made it."""
        given = self.model_folder if self._given is None else self._given
        model = given if isinstance(given, TrainedModel) else load(given)
        if fingerprint(model) != self._description.model:
            other = f"the one in {model.folder}" if model.folder else "this one"
            raise InputError(
                f"this index was made by another model than {other}, so their vectors cannot be "
                "compared: make the index anew, with --overwrite",
                self._path,
            )
        return model

    def __len__(self) -> int:
        return len(self.vectors)

    def __repr__(self) -> str:
        return f"Index({os.fspath(self._path)!r}, {len(self)} {self.unit}s)"

    def __getitem__(self, row: int) -> Row:
        number, entry = self._file.entry(row)
        return self._place(self._description.files[number].name, entry)

    def _place(self, file: str, entry: Entry) -> Row:
        key = "name" if self.unit == "function" else "text"
        named = {key: entry.caption} if entry.caption else {}
        return {"file": file, "line": entry.line, "end_line": entry.end_line} | named

    def _result(self, row: int) -> Row:
        """``self[row]``, with a warning once for each file whose lines may no longer be right."""
        number = self._file.places["file"][row]
        if number not in self._checked and (source := self.source):
            self._checked.add(number)
            record = self._description.files[number]
            path = source / record.name if source.is_dir() else source
            if record.digest not in (None, current_digest(path)):
                log.warning("%s has changed since it was indexed: run index again", path)
        return self[row]

    def nearest(self, vectors: Any, top: int = 10) -> list[list[Row]]:
        """Find the entries that are most like some vectors.

        Args:
            vectors: A row for each query, as the model's ``embed`` gives them.
            top: How many matches each gets.

        Returns:
            For each query its matches, best first: ``index[row]`` with the cosine as ``score``.
        """
        _check_top(top)
        queries, width = np.array(vectors, np.float32), self.vectors.shape[1]
        if queries.ndim != 2 or queries.shape[1] != width or not np.isfinite(queries).all():
            raise InputError(f"expected finite vectors of the shape (queries, {width})")
        queries /= np.linalg.norm(queries, axis=1, keepdims=True).clip(1e-12)
        scores, rows = (part.tolist() for part in nearest(queries, self.vectors, top))
        return [
            [self._result(row) | {"score": _score(score)} for score, row in zip(*own, strict=True)]
            for own in zip(scores, rows, strict=True)
        ]

    def search(
        self, data: Any, top: int = 10, *, batch_size: int = 64, **options: Any
    ) -> Iterator[Row]:
        """Find the entries that are most like each query, by comparing it with all of them.

        In an index of functions, each function is a query. So is code that has none.

        Args:
            data: A file, a folder, or a list of inputs.
            top: How many matches each query gets.
            batch_size: How many examples are computed together.
            options: Settings of reading, as for a model's ``predict``.

        Returns:
            A dict for each query, with its own place and the ``matches`` that :meth:`nearest`
            gives. One that cannot be read has only ``error``.
        """
        _check_top(top)
        embed = Embedder(self.model, self.unit, batch_size, **options)
        files = embed.run.reader.files(data, even_strays=True) if is_data_folder(data) else None
        parts = (
            embed(part, files, or_whole=True)
            for part in embed.run.arriving_parts(data, embed.needs)
        )
        return (row for queries in parts for row in self._answers(queries, top))

    def _answers(self, queries: Iterator[Unit | InputError], top: int) -> Iterator[Row]:
        while some := list(islice(queries, _QUERIES_AT_ONCE)):
            vectors = [query.entry.vector for query in some if isinstance(query, Unit)]
            matches = iter(self.nearest(vectors, top) if vectors else ())
            for query in some:
                if isinstance(query, InputError):
                    yield {"error": str(query)}
                else:
                    yield self._place(query.shown_file, query.entry) | {"matches": next(matches)}

    def _is_starter(self) -> NDArray[np.bool_]:
        places, is_starter = self._file.places, np.zeros(len(self), bool)
        if self._description.of_programs:
            owners = Submissions([file.name for file in self._description.files])
            # The start of a vector tells it from others. Its last digits depend on the batch.
            starts = np.column_stack([(self.vectors[:, :16] * 500).round(), places["nodes"]])
            keys = np.unique(starts, axis=0, return_inverse=True)[1].flatten()
            is_starter = np.isin(keys, owners.common(keys, places["file"]))
        if not 0 < is_starter.sum() < len(self) - 1:  # Such submissions are copies of each other.
            return np.zeros_like(is_starter)
        log.info("left out as starter code: %d %ss", is_starter.sum(), self.unit)
        return is_starter

    def duplicates(self, top: int = 20, *, min_nodes: int = 0) -> list[Row]:
        """Find the most alike pairs of entries, by comparing all with all.

        A function is not paired with one that it contains. A file or function that nearly every
        submission in a folder of programs has is starter code, and is left out.

        Args:
            top: How many pairs are listed.
            min_nodes: Leave out trees with fewer nodes. Short functions are often alike by chance.

        Returns:
            A dict for each pair, best first: the cosine as ``score``, and two places as ``pair``.
        """
        _check_top(top)
        places = self._file.places
        rows = np.flatnonzero((places["nodes"] >= min_nodes) & ~self._is_starter())
        scores, pairs = alike_pairs(self.vectors, rows, places["inner"], top)
        return [
            {"score": _score(score), "pair": list(map(self._result, pair))}
            for score, pair in zip(scores.tolist(), pairs.tolist(), strict=True)
        ]
