"""Why a search found what it did: each match as two sources side by side."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from dgl_treelstm.data.preparation import Prepared, Preparer
from dgl_treelstm.data.reading.examples import OF_PYTHON, Example, Item
from dgl_treelstm.data.reading.folders import is_folder
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log, progress
from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.tasks.retrieval.functions import functions_in, is_whole_file
from dgl_treelstm.training.inference.trained import inference

from .explanation import Explained, Explanation
from .one_example import explained
from .subjects import Likeness

#: A score that differs by more is that of other code.
_TOLERANCE = 1e-3


class _Matches:
    """An index keeps places and no text, so both sides of a match are read again."""

    def __init__(self, index: Any, options: Any) -> None:
        run: Any = inference(index.model, **{"skip_invalid": True} | options)
        self._run = run
        self._are_functions, self._subject = index.unit == "function", Likeness(run.runner)
        self._read: dict[tuple[int, str], list[Item]] = {}

    def _items(self, data: Any, file: str) -> list[Item]:
        if (key := (id(data), file)) not in self._read:
            needs, is_path = self._run.needs(False), isinstance(data, str | os.PathLike)
            needs = needs if needs.counts == (1,) else needs.settled(1)
            files: Any = [Path(data, file)] if is_path and is_folder(data) else None
            self._read[key] = list(open_source(data, needs, self._run.reader.reading, files).read())
        return self._read[key]

    def _at(self, data: Any, place: Row) -> Iterator[tuple[Any, Example]]:
        """What begins at a place, with the whole text that it is of. A line may have several."""
        side = self._run.reader.sides()[0]
        for item in self._items(data, place["file"]):
            if isinstance(item, Example) and (item.line == place["line"] or is_whole_file(item)):
                parts = functions_in([item], side, False, True) if self._are_functions else [item]
                wanted = [x for x in parts if isinstance(x, Example) and x.line == place["line"]]
                for found in Preparer([side])(wanted):
                    assert isinstance(found, Example)
                    yield item.inputs[0], found

    def _place(self, place: Row, given: Any, example: Example) -> tuple[str | None, int | None]:
        file = None if place["file"] == OF_PYTHON else place["file"]
        is_whole = not self._are_functions and is_whole_file(example) and "\n" in str(given)
        return file, None if is_whole else place["line"]

    def explain(self, data: tuple[Any, Any], places: list[Row], score: float) -> Explained:
        task = self._run.runner
        for sides in product(*map(self._at, data, places)):
            given, (left, right) = zip(*sides, strict=True)
            pair = Prepared((*left.inputs, *right.inputs), given=given)
            with task.evaluating():
                if abs(self._subject.predict([pair])[0]["score"] - score) > _TOLERANCE:
                    continue
                found = explained(task, pair, self._subject)
            (found.file, found.line), found._other = map(self._place, places, given, (left, right))
            return found
        other = f"{places[1]['file']}, line {places[1]['line']}"
        raise InputError(f"this or its match in {other} has changed: run index again")


def explain_matches(
    index: Any, rows: Iterable[Row], queries: Any = None, limit: int = 100, **options: Any
) -> Explanation:
    """``rows`` are what an `Index` found: its duplicates, or the matches for ``queries``."""
    if (source := index.source) is None:
        raise InputError("the index keeps no text, and what it was made from is not in a file here")
    pairs, skipped = [], []
    for row in rows:
        if "error" in row:
            skipped.append({"file": None, "line": None, "error": row["error"]})
        elif "pair" in row:
            pairs.append(((source, source), row["pair"], row["score"]))
        elif queries is None or str(queries) == "-":
            raise InputError("to explain matches, their queries are needed, in a file or a list")
        else:
            pairs += [((queries, source), [row, x], x["score"]) for x in row["matches"]]
    matches, examples, shown = _Matches(index, options), [], pairs[: max(limit, 1)]
    for data, places, score in progress(shown, "explaining"):
        try:
            examples.append(matches.explain(data, places, score))
        except InputError as error:
            cause = str(error) if error.file else error.cause
            skipped.append({key: places[0][key] for key in ("file", "line")} | {"error": cause})
            log.warning("%s:%d: not explained: %s", places[0]["file"], places[0]["line"], cause)
    if not examples:
        raise InputError("there is no match to explain")
    return Explanation(examples, [], len(pairs) - len(shown) + len(examples), skipped=skipped)
