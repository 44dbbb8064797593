"""Prepared examples as a few flat arrays, memory-mapped when they come from the cache."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import read_json
from dgl_treelstm.trees.tree import NAMES, SharedNames, Tree, trusted_tree, with_names

from .reading.examples import Example, Item

#: Each array's type and number of columns.
_ARRAYS = {
    # A node's parent, and its symbol in each of _COLUMNS. The symbol 0 stands for None.
    "nodes": (np.int32, 6),
    # Where a tree ends in nodes and in the four arrays below, and the symbols of its two NAMES.
    "ends": (np.int64, 7),
    "features": (np.float64, 1),
    "bags": (np.int32, 1),
    "target_values": (np.float64, 1),
    "spans": (np.int32, 1),
    # The symbols of an example's label and file, and its line.
    "examples": (np.int32, 3),
}
_COLUMNS = ("tags", "node_words", "positions", "targets", "relations")
_PARTS = ("nodes", "features", "bags", "target_values", "spans")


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
    #: The words, tags and labels, for which the arrays hold numbers.
    symbols: list[Any]
    #: The name and version of the parser that made or tagged the inputs, if one did.
    parser: str | None = None
    #: For each input, whether it was mostly given as text, and not as trees.
    text_inputs: Sequence[bool] = ()


class Corpus:
    """A sequence of prepared examples. Every tree has all the named columns that any has."""

    def __init__(
        self, arrays: Mapping[str, NDArray[Any]], info: CorpusInfo, folder: Path | None = None
    ) -> None:
        self._arrays, self.info, self.folder = arrays, info, folder
        # JSON gives an example's several labels back as a list.
        self._symbols: list[Any] = [
            tuple(symbol) if isinstance(symbol, list) else symbol for symbol in info.symbols
        ]
        self._rows = np.arange(len(arrays["examples"]))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Example:
        at = int(self._rows[index])
        label, file, line = self._arrays["examples"][at].tolist()
        trees = tuple(self._tree(at * self.info.arity + side) for side in range(self.info.arity))
        return Example(trees, self._symbols[label], self._symbols[file] or self.info.name, line)

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the files again instead of receiving a copy."""
        state = {"_rows": self._rows}
        if self.folder is None:
            return Corpus, (self._arrays, self.info), state
        return open_corpus, (self.folder,), state

    def _tree(self, number: int) -> Tree:
        """Build a tree from its rows of the arrays. Trees are numbered through all examples."""
        starts, ends = self._arrays["ends"][number : number + 2].tolist()
        rows, features, bags, values, spans = (
            self._arrays[key][starts[n] : ends[n]] for n, key in enumerate(_PARTS)
        )
        symbol = self._symbols.__getitem__
        columns = [
            tuple(map(symbol, ids)) if n < 2 or any(ids) else None
            for n, ids in enumerate(rows[:, 1:].T.tolist())
        ]
        tree = trusted_tree(
            rows[:, 0].copy(),
            *columns,
            features.reshape(len(rows), -1) if len(features) else None,
            tuple(map(symbol, bags[:, 0].tolist())) if len(bags) else None,
            values.reshape(len(rows), -1) if len(values) else None,
            *map(symbol, ends[5:]),
            spans.reshape(-1, 2) if len(spans) else None,
        )
        names = [getattr(self.info, key) for key in NAMES]
        return with_names(tree, *names) if any(names) else tree

    def subset(self, indices: Iterable[int]) -> Corpus:
        """A corpus of these examples, in this order. It shares the arrays."""
        part = object.__new__(Corpus)
        vars(part).update(vars(self), _rows=self._rows[np.fromiter(indices, np.int64)])
        return part

    def remade(self, make: Callable[[Corpus], Corpus]) -> Corpus:
        """Apply ``make`` to the whole corpus that this is a subset of, and take the same rows.

        So the folds of an experiment share one entry in the cache.
        """
        return make(Corpus(self._arrays, self.info, self.folder)).subset(self._rows)

    @property
    def labels(self) -> list[Any]:
        """Each example's label, read without building its trees."""
        return [self._symbols[label] for label in self._arrays["examples"][self._rows, 0].tolist()]

    @property
    def sizes(self) -> NDArray[np.int64]:
        """Each example's number of nodes."""
        return np.diff(self._arrays["ends"][:: self.info.arity, 0])[self._rows]

    @property
    def fingerprint(self) -> str:
        """A hash of the examples and their order, whatever the file's name or layout."""
        return hashlib.sha256(self.info.content.encode() + self._rows.tobytes()).hexdigest()[:16]


def _write(items: Iterable[Item], name: str, files: Mapping[str, IO[bytes]]) -> CorpusInfo:
    """Append each example to the file of each array, and describe the whole.

    Every word, tag and label is replaced by its number in a table of symbols. An item that is no
    example is a skipped row.
    """
    symbols: dict[Any, int] = {None: 0}
    content, ends, skipped = hashlib.sha256(), np.zeros(7, np.int64), 0
    arity = width = None
    names = SharedNames()
    files["ends"].write(ends.tobytes())

    def numbers(values: Iterable[Any]) -> list[int]:
        return [symbols.setdefault(value, len(symbols)) for value in values]

    for item in items:
        if not isinstance(item, Example):
            skipped += 1
            continue
        arity = len(item.inputs)
        for tree in item.inputs:
            unnamed = 0 if tree.features is None or tree.feature_names else tree.features.shape[1]
            if width not in (None, unnamed):
                raise InputError(
                    f"this tree has {unnamed} features a node, but earlier ones have {width}"
                    + " (not counting those with names)"
                    * bool(tree.feature_names or names.found["feature_names"]),
                    item.file,
                    item.line,
                )
            rows, width = np.zeros((len(tree), 6), np.int32), unnamed
            rows[:, 0] = tree.parents
            for n, key in enumerate(_COLUMNS, 1):
                if (column := getattr(tree, key)) is not None:
                    rows[:, n] = numbers(_typed(column) if key == "targets" else column)
            bags = np.array(numbers(tree.bags), np.int32) if tree.bags else None
            for n, part in enumerate((rows, tree.features, bags, tree.target_values, tree.spans)):
                if part is not None:
                    files[_PARTS[n]].write(data := part.tobytes())
                    if part is not tree.spans:
                        content.update(data)
                    ends[n] += part.size if n else len(tree)
            ends[5:] = numbers(getattr(tree, key) for key in NAMES)
            names.add(tree, item.file, item.line)
            content.update(ends[5:].tobytes())
            files["ends"].write(ends.tobytes())
        label, file = numbers([*_typed([item.label]), None if item.file == name else item.file])
        files["examples"].write(np.array([label, file, item.line], np.int32).tobytes())
        content.update(b"%d;" % label)
    if arity is None:
        raise InputError("the file holds no usable examples", name, 1)
    table = [symbol.value if isinstance(symbol, _Float) else symbol for symbol in symbols]
    content.update(json.dumps(table).encode())
    feature_names, target_names = (list(names.found[key]) for key in NAMES)
    return CorpusInfo(
        name=name,
        arity=arity,
        feature_width=width or len(feature_names),
        feature_names=feature_names,
        target_names=target_names,
        skipped=skipped,
        content=content.hexdigest(),
        symbols=table,
    )


@dataclass(frozen=True)
class _Float:
    """A float as a key of the symbols, which keeps 1.0 from sharing a symbol with 1."""

    value: float


def _typed(values: Iterable[Any]) -> list[Any]:
    """The values, with each float wrapped as a `_Float`."""
    return [_Float(value) if isinstance(value, float) else value for value in values]


def corpus_in_memory(items: Iterable[Item], name: str) -> Corpus:
    """A corpus of the items that touches no file. ``name`` is the source's, for messages."""
    files = {key: io.BytesIO() for key in _ARRAYS}
    info = _write(items, name, files)
    return Corpus(
        {
            key: np.frombuffer(files[key].getvalue(), kind).reshape(-1, width)
            for key, (kind, width) in _ARRAYS.items()
        },
        info,
    )


def write_corpus(items: Iterable[Item], name: str, folder: Path) -> CorpusInfo:
    """Write the arrays, and return the description that ``write_info`` must add to them."""
    with ExitStack() as stack:
        return _write(
            items, name, {key: stack.enter_context((folder / key).open("wb")) for key in _ARRAYS}
        )


def write_info(folder: Path, info: CorpusInfo) -> None:
    (folder / "info.json").write_text(json.dumps(vars(info)))


def open_corpus(folder: Path) -> Corpus:
    """Memory-map the corpus that ``write_corpus`` and ``write_info`` left in a folder."""
    arrays = {}
    for key, (kind, width) in _ARRAYS.items():
        path = folder / key
        array = np.asarray(np.memmap(path, kind, "r")) if path.stat().st_size else np.empty(0, kind)
        arrays[key] = array.reshape(-1, width)
    return Corpus(arrays, CorpusInfo(**read_json(folder / "info.json")), folder)
