"""Prepared examples, packed one after the other, and memory-mapped if they come from the cache.

A corpus is two files of bytes and a description. ``records`` has each example's trees, file and
line. ``index`` has, for each example, where its record starts and ends, and its number of nodes.
"""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import read_json
from dgl_treelstm.support.packing import pack, unpack
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.graph import Graph, trusted
from dgl_treelstm.trees.tree import SharedNames, Tree, columns_of, with_names

from .reading.examples import Example, Item


@dataclass(kw_only=True)
class CorpusInfo:
    """What is known of a corpus as a whole."""

    #: The file or folder, for messages.
    name: str
    #: How many trees an example has.
    arity: int
    feature_width: int
    #: All the named columns that any tree has.
    feature_names: list[str]
    target_names: list[str]
    #: How many rows could not be used.
    skipped: int
    #: A hash of the examples.
    content: str
    #: Each example's label.
    labels: list[Any]
    #: The name and version of the parser that made or tagged the inputs, if one did.
    parser: str | None = None
    #: For each input, whether it was mostly given as text, and not as trees.
    text_inputs: Sequence[bool] = ()
    #: Whether any input is a DAG, and the numbers on the DAGs' edges.
    has_dags: bool = False
    edge_feature_width: int = 0
    edge_feature_names: Sequence[str] = ()


class Corpus:
    """A sequence of prepared examples. Every tree has all the named columns that any has."""

    def __init__(
        self, records: Any, index: Any, info: CorpusInfo, folder: Path | None = None
    ) -> None:
        self._records, self.info, self.folder = np.frombuffer(records, np.uint8), info, folder
        self._index = np.frombuffer(index, np.int64).reshape(-1, 3)
        #: The examples of the files that belong to this corpus, which may be a subset.
        self._rows = np.arange(len(self._index))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, number: int) -> Example:
        info, row = self.info, self._rows[number]
        start, end, _ = self._index[row].tolist()
        inputs, file, line = unpack(self._records[start:end])
        # The first column has a tree's parents, or a DAG's pairs of nodes.
        trees = [trusted(Tree if own[0].ndim == 1 else Dag, *own) for own in inputs]
        if any(names := (info.feature_names, info.target_names, info.edge_feature_names)):
            trees = [with_names(tree, *names) for tree in trees]
        return Example(tuple(trees), info.labels[row], file or info.name, line)

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the files again instead of receiving a copy."""
        state = {"_rows": self._rows}
        if self.folder is None:
            return Corpus, (self._records, self._index, self.info), state
        return open_corpus, (self.folder,), state

    def subset(self, numbers: Iterable[int]) -> Corpus:
        """A corpus of these examples, in this order. It shares the records."""
        part = Corpus(self._records, self._index, self.info, self.folder)
        part._rows = self._rows[np.fromiter(numbers, np.int64)]
        return part

    def remade(self, make: Callable[[Corpus], Corpus]) -> Corpus:
        """Apply ``make`` to the whole corpus that this is a subset of, and take the same rows.

        So the folds of an experiment share one entry in the cache.
        """
        return make(Corpus(self._records, self._index, self.info, self.folder)).subset(self._rows)

    @property
    def labels(self) -> list[Any]:
        """Each example's label, read without building its trees."""
        return [self.info.labels[row] for row in self._rows.tolist()]

    @property
    def sizes(self) -> NDArray[np.int64]:
        """Each example's number of nodes."""
        return self._index[self._rows, 2]

    @property
    def fingerprint(self) -> str:
        """A hash of the examples and their order, whatever the file's name or layout."""
        return hashlib.sha256(self.info.content.encode() + self._rows.tobytes()).hexdigest()[:16]


def _other_width(graph: Graph, widths: dict[str, int], names: SharedNames) -> str:
    """Why a graph's unnamed features do not fit the earlier ``widths``; empty if they do."""
    is_dag = isinstance(graph, Dag)
    parts = [("features", "feature_names", "a node")]
    if is_dag and len(graph.edges):
        parts.append(("edge_features", "edge_feature_names", "an edge"))
    for matrix, key, each in parts:
        values, own_names = getattr(graph, matrix), getattr(graph, key)
        unnamed = 0 if values is None or own_names else values.shape[1]
        if widths.setdefault(matrix, unnamed) != unnamed:
            return (
                f"this {'graph' if is_dag else 'tree'} has {unnamed} features {each}, "
                f"but earlier ones have {widths[matrix]}"
            ) + " (not counting those with names)" * bool(own_names or names.found[key])
    return ""


def _write(items: Iterable[Item], name: str, records: IO[bytes], index: IO[bytes]) -> CorpusInfo:
    """Append each example to the two files, and describe the whole. Other items were skipped."""
    content, names, labels, skipped = hashlib.sha256(), SharedNames(), [], 0
    widths, has_dags = dict[str, int](), False
    for item in items:
        if not isinstance(item, Example):
            skipped += 1
            continue
        for tree in item.inputs:
            if cause := _other_width(tree, widths, names):
                raise InputError(cause, item.file, item.line)
            has_dags |= isinstance(tree, Dag)
            names.add(tree, item.file, item.line)
        inputs = [[*columns_of(tree).values()] for tree in item.inputs]
        # The source's own name is not stored, since a copy of it shares the entry in the cache.
        start, file = records.tell(), "" if item.file == name else item.file
        records.write(pack((inputs, file, item.line)))
        size = sum(map(len, item.inputs))
        index.write(np.array([start, records.tell(), size], np.int64).tobytes())
        labels.append(item.label)
        content.update(
            pack([item.label, *(columns[:-1] for columns in inputs)])
        )  # No spans or ids.
    if not labels:
        raise InputError("the file holds no usable examples", name, 1)
    feature_names, target_names, edge_names = map(list, names.found.values())
    return CorpusInfo(
        name=name,
        arity=len(inputs),
        feature_width=widths["features"] or len(feature_names),
        feature_names=feature_names,
        target_names=target_names,
        skipped=skipped,
        content=content.hexdigest(),
        labels=labels,
        has_dags=has_dags,
        edge_feature_width=widths.get("edge_features") or len(edge_names),
        edge_feature_names=edge_names,
    )


def corpus_in_memory(items: Iterable[Item], name: str) -> Corpus:
    """A corpus of the items that touches no file. ``name`` is the source's, for messages."""
    records, index = io.BytesIO(), io.BytesIO()
    info = _write(items, name, records, index)
    return Corpus(records.getvalue(), index.getvalue(), info)


def write_corpus(items: Iterable[Item], name: str, folder: Path) -> CorpusInfo:
    """Write the two files, and return the description that ``write_info`` must add to them."""
    with (folder / "records").open("wb") as records, (folder / "index").open("wb") as index:
        return _write(items, name, records, index)


def write_info(folder: Path, info: CorpusInfo) -> None:
    """Complete a corpus's folder with its description."""
    (folder / "info.json").write_text(json.dumps(vars(info)))


def open_corpus(folder: Path) -> Corpus:
    """Memory-map the corpus that ``write_corpus`` and ``write_info`` left in a folder."""
    info = CorpusInfo(**read_json(folder / "info.json"))
    # JSON gives an example's several labels back as a list.
    info.labels = [tuple(label) if isinstance(label, list) else label for label in info.labels]
    records, index = (np.memmap(folder / name, mode="r") for name in ("records", "index"))
    return Corpus(records, index, info, folder)
