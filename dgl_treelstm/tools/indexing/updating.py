"""The entries of a new index: those of unchanged files are copied, and the others computed."""

from __future__ import annotations

import heapq
import os
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.hashes import file_digest
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log, progress

from .index_file import Entry, IndexedFile, IndexFile
from .units import Embedder

#: Entries in the order of their files, each with its file's number.
Numbered = Iterator[tuple[int, Entry]]


def current_digest(path: PathLike) -> str | None:
    """The digest of a file's content, or None for what cannot be read, or read twice."""
    try:
        return file_digest(path) if os.path.isfile(path) else None
    except OSError:
        return None


class Update:
    """The plan for a new index, which says of each file whether the old index still holds.

    Args:
        files: Each path, by the name that matches show.
        old: An index with the same model and recipe, if there is one.

    Attributes:
        records: What the new index records of each file. Computing the entries fills them.
        kept: By the number of each unchanged file, its rows in the old index.
    """

    def __init__(self, files: dict[str, PathLike], old: IndexFile | None) -> None:
        before = old.description.files if old else []
        ends = accumulate(record.count for record in before)
        earlier = {(x.name, x.digest): (x, end) for x, end in zip(before, ends, strict=True)}
        self.records, self.kept = list[IndexedFile](), dict[int, range]()
        self._changed = dict[int, PathLike]()
        for number, (name, path) in enumerate(files.items()):
            record = IndexedFile(name, current_digest(path))
            if record.digest and (name, record.digest) in earlier:
                record, end = earlier[name, record.digest]
                self.kept[number] = range(end - record.count, end)
            else:
                self._changed[number] = path
            self.records.append(record)

    def entries(self, embedder: Embedder, data: Any, old: IndexFile | None) -> Numbered:
        """Stream all entries. Once they have ended, nothing here refers to the old index."""
        yield from heapq.merge(
            self._copied(old) if old else (), self._computed(embedder, data), key=lambda x: x[0]
        )

    def _copied(self, old: IndexFile) -> Numbered:
        for number, rows in self.kept.items():
            for cause in self.records[number].skipped:
                log.warning("skipped %s", cause)
            yield from ((number, old.entry(row)[1]) for row in rows)

    def _computed(self, embedder: Embedder, data: Any) -> Numbered:
        """The changed files are one stream, so that a batch may have several of them."""
        if not self._changed:
            return
        numbers = {display_name(path): number for number, path in self._changed.items()}
        number = min(self._changed)
        for found in progress(embedder(data, list(self._changed.values())), "indexing"):
            number = numbers.get(str(found.file), number)
            if isinstance(found, InputError):
                log.warning("skipped %s", found)
                self.records[number].skipped.append(str(found))
            else:
                self.records[number].count += 1
                yield number, found.entry
