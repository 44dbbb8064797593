"""From a file's records, or a list's values, to examples."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from dgl_treelstm.data.formats.plans import plan_in
from dgl_treelstm.data.formats.registry import NOTATIONS
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.pipes import look_ahead
from dgl_treelstm.trees.attributed import as_label
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.graph import Graph, trusted
from dgl_treelstm.trees.tree import columns_of, unread_digest, with_unread

from .columns import ID_COLUMN, Columns, choose_columns
from .context import Reading
from .data_file import Record
from .examples import OF_PYTHON, Example, Item
from .headers import is_bracketed
from .inputs import InputReader
from .labels import Label, as_number, as_scores, as_target, as_values, plain

_PENN = re.compile(r"\s*\(\s*\(?\s*(?<=\()[A-Z0-9]")

#: An example's inputs, its label, and the values that the inputs were made of.
_Parts = tuple[Sequence[Any], Label, Sequence[Any]]


class NoConsensus(InputError):
    """SNLI's label ``-``. Such rows are always skipped, and counted."""


class _NoLabel(InputError):
    """A table has no column of labels, and this row's tree has no label of its own."""


def examples_of(
    records: Iterable[Record],
    reading: Reading,
    name: str,
    columns: Columns | None = None,
    relative_path: str = "",
) -> Iterator[Item]:
    """An example for each record, or an error in its place.

    Args:
        records: What a format has read, or a list's numbered values.
        reading: The reading that they are part of.
        name: Their file, or `OF_PYTHON`.
        columns: The columns in use. Without them, each row's own keys decide, as in JSON.
        relative_path: The file's path below a given folder. Its subfolder may be its label.
    """
    start, rest = look_ahead(records, 50, reading.needs.is_live)
    maker = _ExampleMaker(reading, name, columns, relative_path)
    early = [record for record in start if not isinstance(record[1], InputError)]
    if early:
        maker.learn_from(early)
    for line, value in chain(start, rest):
        try:
            item = value if isinstance(value, InputError) else maker.example(line, value)
        except NoConsensus as error:
            item = NoConsensus(error.cause, name, line).of_row(_id_of(value))
        except InputError as error:
            item = error.at(name, line).of_row(_id_of(value))
            if isinstance(error, _NoLabel) and (line, value) in early[:1]:  # No row will do better.
                raise item from None
        yield item
    if maker.unused_columns:
        names = ", ".join(column or "(without a name)" for column in maker.unused_columns)
        log.info("%s: left out the columns %s", name, names[:500])


class _ExampleMaker:
    """Makes the examples of one file or one list, and keeps them consistent with each other."""

    def __init__(
        self, reading: Reading, name: str, columns: Columns | None, relative_path: str
    ) -> None:
        self._needs, self._settings = reading.needs, reading.settings
        self._name, self._columns, self._relative_path = name, columns, relative_path
        self._folder = relative_path.partition("/")[0] if "/" in relative_path else None
        self._inputs, self._keeps_labels = InputReader(reading), reading.trees_only
        #: The columns in use, for each set of keys that a row has had.
        self._chosen: dict[tuple[str, ...], Columns] = {}
        #: Of the columns that may hold text or trees, those whose first cells are mostly trees.
        self._tree_columns: set[str] = set()
        #: How many numbers the first label had.
        self._score_count = 0
        #: The columns that were left out, in their order.
        self.unused_columns: dict[str, None] = {}

    def learn_from(self, records: list[Record]) -> None:
        """Take from the first records what is decided once for all. Raise if they lack a column."""
        line, first = records[0]
        self._inputs.learn_from_graphs(cell for _, value in records for cell in _cells(value))
        if type(first) is not dict:
            if self._name == OF_PYTHON:
                values = [v if isinstance(v, list | tuple) else [v] for _, v in records]
                self._inputs.learn_from(values)
            return
        try:
            columns = self._columns_of(first)
        except InputError as error:
            raise error.at(self._name, line) from None
        if columns.no_label:
            log.info("%s: no column of labels; taking each tree's own", self._name)
        rows = [row for _, row in records if isinstance(row, dict)]
        self._inputs.learn_from([[row.get(text) for _, text in columns.sides] for row in rows])
        self._inputs.takes_leaves = True
        for tree, text in columns.sides:
            cells = [row[tree].strip() for row in rows if isinstance(row.get(tree), str)]
            if any(map(_PENN.match, cells)):  # A treebank never writes a word without brackets.
                self._inputs.takes_leaves = False
            if tree and tree == text and 2 * sum(map(is_bracketed, cells)) > len(cells):
                self._tree_columns.add(tree)

    def example(self, line: int, value: Any) -> Example:
        """The example of a table's row, a Python value, a file's text or a file's tree."""
        if type(value) is dict:
            inputs, label, given = self._from_row(value)
        elif self._name == OF_PYTHON:
            inputs, label, given = self._from_python(value)
        elif isinstance(value, str):
            inputs, given = [self._inputs.text(value)], [value]
            label = self._label([self._folder], are_text=True)
        else:
            inputs, label, given = self._from_tree(value, self._folder)
        if self._needs.inputs == "either":  # All examples must have as many inputs as the first.
            self._needs = self._needs.settled(len(inputs))
            self._chosen.clear()
        if not self._keeps_labels:
            inputs = list(map(_without_label, inputs))
        raw = tuple([each if isinstance(each, str) else None for each in given])
        return Example(
            tuple(inputs), label, self._name, line, raw, self._relative_path, _id_of(value)
        )

    def _columns_of(self, row: dict[str, Any]) -> Columns:
        if (keys := tuple(row)) not in self._chosen:
            columns = self._columns or choose_columns(keys, self._needs, self._settings)
            self._chosen[keys] = columns
            used = columns.used if self._needs.target else columns.used | {ID_COLUMN}
            for key in keys:
                if key not in used and (key or row[key] != ""):
                    self.unused_columns[key] = None
        return self._chosen[keys]

    def _from_row(self, row: dict[str, Any]) -> _Parts:
        columns, reader = self._columns_of(row), self._inputs
        inputs, cells = [], []
        for side, (tree, text) in enumerate(columns.sides):
            if tree is not None and tree == text:
                given = reader.in_own_column(
                    cell := row.get(tree), side, tree in self._tree_columns
                )
            elif tree is not None and (cell := _filled(row.get(tree))) is not None:
                # SNLI writes a one-word sentence without brackets, so its column's name must tell.
                is_binary = "_binary_parse" in tree
                given = reader.tree(cell, NOTATIONS["unlabelled"] if is_binary else None)
            elif text is not None:
                given = reader.in_text_column(cell := row.get(text), side)
            else:
                raise InputError("the tree is empty")
            inputs.append(given)
            cells.append(cell)
        if columns.no_label:
            if not isinstance(given, Graph) or not _has_targets(given):
                raise _NoLabel(columns.no_label)
            return inputs, self._from_tree(given)[1], cells
        self._check_node_targets(inputs[0])
        label = self._label([*map(row.get, columns.targets)], columns.are_text)
        if label == "-" and columns.targets == ["gold_label"]:
            raise NoConsensus("the label is '-': its annotators did not agree")
        return inputs, label, cells

    def _from_python(self, value: Any) -> _Parts:
        """From ``input``, ``(input, label)``, ``(a, b)`` or ``(a, b, label)``, as is needed."""
        needs, reader = self._needs, self._inputs
        may_be_tuple = isinstance(value, list | tuple) and not plan_in(value)
        if not may_be_tuple and 1 in needs.counts and reader.is_tree(value, 0):
            value = reader.tree(value)
        if isinstance(value, Graph):
            return self._from_tree(value)
        given, targets = self._split(value)
        inputs = [reader.from_python(each, side) for side, each in enumerate(given)]
        self._check_node_targets(inputs[0])
        if isinstance(inputs[0], Dag):  # PyG's and DGL's labels are often of the shape (1,).
            targets = list(map(as_label, targets))
        return inputs, self._label(targets), given

    def _split(self, value: Any) -> tuple[Sequence[Any], Sequence[Any]]:
        """The inputs and the targets in a tuple. Where one input is all, it needs no tuple."""
        needs = self._needs
        is_alone = needs.counts == (1,) or (1 in needs.counts and isinstance(value, str))
        if is_alone and not needs.target and not (needs.input_names and isinstance(value, tuple)):
            return [value], []
        counts, targets = needs.counts, int(bool(needs.target))
        if needs.input_names:
            counts, targets = counts[-1:], len(needs.target_names)
        spare = {targets} if needs.target else {0, targets}  # To predict, targets may be left out.
        sizes = sorted(count + more for count in counts for more in spare)
        value = plain(value)
        if not isinstance(value, list | tuple) or len(value) not in sizes:
            either = " or ".join(map(str, sizes))
            raise InputError(f"expected a tuple of {either} values, not {value!s:.60}")
        count = len(needs.input_names) or len(value) - targets
        return value[:count], value[count:]

    def _from_tree(self, tree: Graph, folder: str | None = None) -> _Parts:
        """A tree's label is its own, or else the name of its ``folder``."""
        needs = self._needs
        if 1 not in needs.counts:
            count = "two" if 2 in needs.counts else needs.counts[0]
            raise InputError(f"this task needs {count} inputs an example: give a table")
        self._check_node_targets(tree)
        if (target := _own_label(tree, needs.target)) is not None:
            return [tree], self._label([target]), ()
        is_dag = isinstance(tree, Dag)
        nodes_will_do = needs.node_labels or (is_dag and needs.target == "scores")
        if not needs.target or (nodes_will_do and _has_targets(tree)):
            return [tree], None, ()
        if folder is not None:
            return [tree], self._label([folder], are_text=True), ()
        wanted = ", ".join(dict(needs.target_names)) or needs.target.replace("scores", "score")
        cause = (
            f"the tree has no {wanted}: give a table with the columns {wanted} "
            "and tree, a sentiment treebank, or a folder with a subfolder for each label; "
            """if it is another key of the root, name it, as in --keys '{"target": "price"}'"""
        )
        if is_dag:
            cause = (
                f"the graph has no {wanted}: give pairs of a graph and its {wanted}, or give "
                "the whole graph the attribute y or label, or another that --label-column names"
            )
            cause += ". For the targets that its nodes have, use the task tag" * _has_targets(tree)
        elif "Total Cost" in (tree.feature_names or ()):
            cause += "; a query plan has its time only under EXPLAIN (ANALYZE, FORMAT JSON)"
        raise InputError(cause)

    def _label(self, cells: Sequence[Any], are_text: bool = False) -> Label:
        """The label of the kind that is needed. ``are_text`` says that the cells have no types."""
        needs = self._needs
        if needs.target == "scores":
            scores = as_scores(cells)
            self._score_count = self._score_count or len(scores)
            if len(scores) != self._score_count:
                cause = f"earlier examples have {self._score_count} scores, not {len(scores)}"
                raise InputError(cause)
            return scores if len(scores) > 1 else scores[0]
        if needs.target == "values":
            return as_values(cells, needs.target_names, are_text)
        return as_target(cells[0], needs.target) if needs.target else None

    def _check_node_targets(self, given: Any) -> None:
        """Raise if scores are needed at the nodes, and one of them is no number."""
        at_nodes = self._needs.node_labels or isinstance(given, Dag)
        if at_nodes and self._needs.target == "scores" and isinstance(given, Graph):
            for target in filter(None, given.targets or ()):
                as_number(str(target), "a node's target")


def _cells(value: Any) -> Iterable[Any]:
    """The values in a row or a tuple, or else the value itself."""
    if type(value) is dict:
        return value.values()
    return value if isinstance(value, list | tuple) else [value]


def _has_targets(graph: Graph) -> bool:
    return graph.label is not None or bool(graph.targets or graph.target_names)


def _without_label(given: Any) -> Any:
    """An input without a DAG's own label, which the example now holds."""
    if not isinstance(given, Dag) or given.label is None:
        return given
    bare = trusted(Dag, *(columns_of(given) | {"label": None}).values())
    return with_unread(bare, unread_digest(given))


def _own_label(graph: Graph, kind: str) -> Any:
    """The label that a graph has in itself, or None. ``kind`` is the target that is needed.

    A tree has its root's target. A DAG without a label has the class of its sinks, if they agree.
    """
    if isinstance(graph, Dag):
        if graph.label is not None or kind == "scores" or not graph.targets:
            return graph.label
        of_sinks = {graph.targets[sink] for sink in graph.sinks} - {None}
        return of_sinks.pop() if len(of_sinks) == 1 else None
    target, values = graph.targets[-1] if graph.targets else None, graph.target_values
    if target is None and kind == "scores" and values is not None:
        return None if np.isnan(values[-1]).any() else values[-1].tolist()
    return target


def _id_of(value: Any) -> str | float | None:
    """The id in a table's row. A number stays one, and anything else becomes a string."""
    cell = plain(value.get(ID_COLUMN)) if type(value) is dict else None
    return cell if cell is None or isinstance(cell, int | float) else str(cell).strip()


def _filled(cell: Any) -> Any:
    """The cell, or None if it is empty."""
    cell = cell.strip() if isinstance(cell, str) else plain(cell)
    return None if cell in ("", [], {}) else cell
