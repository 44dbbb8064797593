"""The entries of a new index: those of unchanged files copied, and the others computed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.hashes import file_digest
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log, progress

from .index_file import PLACE, Entries
from .units import Embedder, Unit

#: Of each file: ``name``, ``digest``, the ``count`` of its entries, and what was ``skipped``.
Record = dict[str, Any]
_AT_ONCE = 4096


def current_digest(path: PathLike) -> str | None:
    """None for what cannot be read, or read twice."""
    try:
        return file_digest(path) if os.path.isfile(path) else None
    except OSError:
        return None


def _entries(units: list[Unit], file: int) -> Entries:
    captions = [unit.caption.encode(errors="replace") for unit in units]
    places = [
        (file, unit.line, unit.end_line, unit.nodes, unit.inner, len(caption))
        for unit, caption in zip(units, captions, strict=True)
    ]
    vectors = np.stack([unit.vector for unit in units])
    return Entries(vectors, np.array(places, PLACE), np.frombuffer(b"".join(captions), np.uint8))


def by_file(entries: Entries, records: list[Record]) -> dict[str, tuple[Record, Entries]]:
    rows = np.cumsum([record["count"] for record in records])
    ends = np.concatenate([[0], entries.places["caption"].cumsum()])[rows]
    parts = map(
        Entries,
        np.split(entries.vectors, rows),
        np.split(entries.places, rows),
        np.split(entries.captions, ends),
    )
    return {record["name"]: (record, part) for record, part in zip(records, parts, strict=False)}


class Update:
    """Iterating gives the entries in the order of the files, and fills ``records``.

    Args:
        files: Each with the name that matches show. Python's examples count as one file.
        earlier: What :func:`by_file` made of an index with the same model and recipe.
    """

    def __init__(
        self,
        embed: Embedder,
        data: Any,
        files: dict[str, PathLike],
        earlier: dict[str, tuple[Record, Entries]],
    ) -> None:
        self._files, self.records = files, list[Record]()
        self._digests = {name: current_digest(path) for name, path in files.items()}
        self._kept = {
            name: earlier[name]
            for name, digest in self._digests.items()
            if digest and name in earlier and earlier[name][0]["digest"] == digest
        }
        changed = [path for name, path in files.items() if name not in self._kept]
        self.unchanged = len(self._kept)
        self._results = iter(progress(embed(data, changed), "indexing") if changed else ())
        self._later = set(map(display_name, changed))
        self._next: Unit | InputError | None = None

    def __iter__(self) -> Iterator[Entries]:
        self._next = next(self._results, None)
        for number, (name, path) in enumerate(self._files.items()):
            parts: Iterable[Entries]
            if name in self._kept:
                record, old = self._kept.pop(name)
                parts = [old._replace(places=old.places.copy())] * bool(record["count"])
                for part in parts:
                    part.places["file"] = number
            else:
                record = {"name": name, "digest": self._digests[name], "count": 0, "skipped": []}
                parts = self._computed(path, number, record)
            yield from parts
            for cause in record["skipped"]:
                log.warning("skipped %s", cause)
            self.records.append(record)

    def _computed(self, path: PathLike, number: int, record: Record) -> Iterator[Entries]:
        self._later.discard(display_name(path))
        units = self._of_this_file(record["skipped"])
        while some := list(islice(units, _AT_ONCE)):
            record["count"] += len(some)
            yield _entries(some, number)

    def _of_this_file(self, skipped: list[str]) -> Iterator[Unit]:
        while (found := self._next) is not None:
            if (found.path if isinstance(found, Unit) else found.file) in self._later:
                return
            if isinstance(found, Unit):
                yield found
            else:
                skipped.append(str(found))
            self._next = next(self._results, None)
