"""Why a search found what it did: each match as two sources side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from dgl_treelstm.data.preparation import Prepared, Preparer
from dgl_treelstm.data.reading.examples import Example, Item
from dgl_treelstm.data.reading.folders import is_data_folder
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log, progress
from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.tasks.retrieval.functions import functions_in
from dgl_treelstm.tools.indexing.index import Index
from dgl_treelstm.tools.indexing.units import Embedder

from .explained import Explained
from .explanation import Explanation
from .inputs import Place
from .one_example import explain_example
from .subjects import Likeness

#: A score that differs by more is that of other code.
_TOLERANCE = 1e-3


class _Origin:
    """The queries or the indexed data, which are read again, as an index keeps no text."""

    def __init__(self, embedder: Embedder, data: Any) -> None:
        @cache
        def items(file: str) -> list[Item]:
            files: Any = [Path(data, file)] if is_data_folder(data) else None
            return list(embedder.source(data, files).read())

        self._items, self._side = items, embedder.side
        self._are_functions = embedder.unit == "function"

    def at(self, place: Row) -> Iterator[tuple[Any, Any, Place]]:
        """Each tree that begins at a place, as a line may have several, with its whole text."""
        file, line = place["file"], place["line"]
        for item in self._items(file):
            if isinstance(item, Example) and (item.line == line or item.is_whole_file):
                text = item.inputs[0]
                parts = (
                    functions_in([item], self._side, False, True) if self._are_functions else [item]
                )
                is_whole = not self._are_functions and item.is_whole_file and "\n" in str(text)
                wanted = [part for part in parts if part.line == line]
                for found in Preparer([self._side])(wanted):
                    assert isinstance(found, Example)
                    yield found.inputs[0], text, Place.of(file, line, is_whole)


def _explain_match(
    subject: Likeness, origins: Iterable[_Origin], places: list[Row], score: float
) -> Explained:
    """Explain the pair of trees at these places that has this score."""
    for sides in product(*map(_Origin.at, origins, places)):
        trees, texts, shown = zip(*sides, strict=True)
        pair = Prepared(trees, given=texts)
        with subject.runner.evaluating():
            if abs(subject.predict([pair])[0]["score"] - score) <= _TOLERANCE:
                found = explain_example(subject, pair, shown)
                found.is_match = True
                return found
    other = Place(places[1]["file"], places[1]["line"])
    raise InputError(f"this or its match in {other} has changed: run index again")


def explain_matches(
    index: Index, rows: Iterable[Row], queries: Any = None, limit: int = 100, **options: Any
) -> Explanation:
    """Explain what an index found: the rows of its duplicates, or of its search for ``queries``."""
    if index.source is None:
        raise InputError("the index keeps no text, and what it was made from is not in a file here")
    pairs, skipped = [], list[Row]()
    for row in rows:
        if "error" in row:
            skipped.append({"file": None, "line": None, "error": row["error"]})
        elif "pair" in row:
            pairs.append((row["pair"], row["score"]))
        elif queries is None or str(queries) == "-":
            raise InputError("to explain matches, their queries are needed, in a file or a list")
        else:
            pairs += [([row, match], match["score"]) for match in row["matches"]]
    embedder = Embedder(index.model, index.unit, **options)
    indexed = _Origin(embedder, index.source)
    origins = indexed if queries is None else _Origin(embedder, queries), indexed
    subject, examples, shown = Likeness(embedder.run.runner), [], pairs[: max(limit, 1)]
    for places, score in progress(shown, "explaining"):
        try:
            examples.append(_explain_match(subject, origins, places, score))
        except InputError as error:
            file, line = places[0]["file"], places[0]["line"]
            cause = str(error) if error.file else error.cause
            skipped.append({"file": file, "line": line, "error": cause})
            log.warning("%s:%d: not explained: %s", file, line, cause)
    if not examples:
        raise InputError("there is no match to explain")
    return Explanation(examples, [], len(pairs) - len(shown) + len(examples), skipped=skipped)
