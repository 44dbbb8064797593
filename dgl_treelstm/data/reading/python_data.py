"""The examples of a list, a data frame, an Arrow table or a dict of columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set, Sized
from typing import Any

from dgl_treelstm.data.formats.json_files import is_whole_tree
from dgl_treelstm.data.formats.node_rows import gathered
from dgl_treelstm.data.formats.objects import from_object
from dgl_treelstm.data.formats.parquet import arrow_rows, columns_in_use
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.foreign import is_foreign, unbatched
from dgl_treelstm.trees.graph import Graph

from .context import Reading
from .data_file import Record
from .examples import OF_PYTHON, Item
from .rows import examples_of
from .tables import with_column_keys


def python_rows(data: Any, reading: Reading) -> Iterable[Any]:
    """A value for each example: the rows of a table of any kind, or else ``data`` itself."""
    if isinstance(data, Dag) or is_foreign(data):
        return [data]
    if hasattr(data, "column_names") and hasattr(data, "to_pylist"):
        return arrow_rows(data, data.column_names, columns_in_use(data.column_names, reading))
    for method in ("to_dicts", "to_pylist"):
        if hasattr(data, method):
            return list(getattr(data, method)())
    if hasattr(data, "columns") and hasattr(data, "to_dict"):
        return list(data.to_dict("records"))
    if hasattr(data, "__getitem__") and isinstance(data, Sized) and not isinstance(data, Iterable):
        return [data[number] for number in range(len(data))]  # type: ignore[index]
    if isinstance(data, Graph | Set | bytes) or not isinstance(data, Iterable):
        raise InputError(f"expected a file or a list of examples, not a {type(data).__name__}")
    if not isinstance(data, Mapping):
        return data
    for name, column in data.items():
        if not isinstance(column, Sized) or isinstance(column, str | bytes | Graph | Mapping | Set):
            raise InputError(f"the column {name!r} is no list; put a single example in a list")
    if len(set(map(len, data.values()))) > 1:
        sizes = ", ".join(f"{name} has {len(column)}" for name, column in data.items())
        raise InputError(f"the columns differ in length: {sizes}")
    return [dict(zip(data, cells, strict=True)) for cells in zip(*data.values(), strict=True)]


def python_items(rows: Iterable[Any], reading: Reading) -> Iterator[Item]:
    """The examples of `python_rows`. A dict among them is a tree, a node, or a row of a table."""

    def records() -> Iterator[Record]:
        for line, value in gathered(enumerate(unbatched(rows), 1), reading, OF_PYTHON):
            if isinstance(value, Mapping):
                is_tree = "ast" not in value and is_whole_tree(value, reading)
                try:
                    value = from_object(value, reading.keys) if is_tree else with_column_keys(value)
                except InputError as error:
                    value = error.at(OF_PYTHON, line)
            yield line, value

    yield from examples_of(records(), reading, OF_PYTHON)
    reading.keys.warn_of_absent(OF_PYTHON, reading.needs.lenient)
