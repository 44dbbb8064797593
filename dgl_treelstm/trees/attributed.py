"""A graph with attributes of any names, and the `Dag` that it is once they have roles."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dgl_treelstm.support.errors import InputError

from .cycles import CycleError
from .dag import Dag
from .graph import UNTAGGED
from .nodes import stacked
from .validation import check_dag_size

#: For each role, such as ``tag``, the name or the names of the attributes that play it.
Roles = Mapping[str, str | Sequence[str]]

#: Where the attributes have these names, they need no keys.
OWN_ROLES: Roles = {
    **{role: role for role in ("tag", "word", "features", "bag", "relation")},
    "target": ("target", "target_values"),
    "edge_features": "features",
}
#: An array of integers may hold codes if it has at most so many columns, and they are below this.
_MOST_CODES, _CODES = 16, 128


class Records(Mapping[str, list[Any]]):
    """A dict for each node or edge, seen as a column for each name. None fills the gaps."""

    def __init__(self, rows: Sequence[Mapping[str, Any]], hidden: Sequence[str] = ()) -> None:
        self._rows = rows
        self._names = set().union(*rows).difference(hidden)

    def __getitem__(self, name: str) -> list[Any]:
        return [row.get(name) for row in self._rows]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Read(NamedTuple):
    """A DAG, and what became of the attributes of the graph that it was read from."""

    dag: Dag
    #: The names of those that it was made of.
    taken: set[str]
    #: The others, each as in ``the nodes' 'colour'``.
    left_out: set[str]


@dataclass(kw_only=True)
class AttributedGraph:
    """A directed graph as another library or a file has it."""

    #: Each node's name. A range if the nodes are only numbered.
    node_ids: Sequence[Hashable]
    #: Pairs of a source's and a destination's place among the nodes.
    edges: Any
    #: The attributes by name: a list or an array with an entry for each node, or for each edge.
    of_nodes: Mapping[str, Any]
    of_edges: Mapping[str, Any]
    #: The attributes of the whole graph.
    of_whole: Mapping[str, Any] = field(default_factory=dict)
    #: The roles that its library's users would expect.
    usual: Roles = field(default_factory=lambda: OWN_ROLES)
    #: Unless an attribute gives them tags, the nodes' names do.
    names_are_tags: bool = False

    def read(self, roles: Roles, labels: Sequence[str] = ()) -> Read:
        """Make the DAG.

        Args:
            roles: A user's keys. A role that they leave out keeps its usual names.
            labels: Names for the whole graph's label, of which the first that it has is taken.
                One with commas names several scores.
        """
        check_dag_size(len(self.node_ids), len(self.edges))
        picker = _Picker(self, roles)
        columns = picker.node_columns() | picker.edge_columns()
        edges = np.asarray(self.edges).reshape(-1, 2)
        if (order := picker.edge_order()) is not None:
            edges = edges[order]
            for name in ("edge_relations", "edge_features"):
                if columns[name] is not None:
                    columns[name] = [columns[name][edge] for edge in order]
        ids = None if isinstance(self.node_ids, range) else self.node_ids
        try:
            dag = Dag(edges, **columns, label=picker.label(labels), node_ids=ids)
        except CycleError as error:
            pairs = set(map(tuple, edges.tolist()))
            if len(error.nodes) == 2 and all((b, a) in pairs for a, b in pairs):
                error.cause += ". Every edge goes both ways, as in an undirected graph: keep one"
            raise
        return Read(dag, {name for _, name in picker.taken}, picker.left_out())


class _Picker:
    """Takes each of a DAG's columns from the attributes that have its role."""

    def __init__(self, graph: AttributedGraph, roles: Roles) -> None:
        self._graph, self._roles = graph, roles
        self._claimed = set(names_in(roles, *roles))
        self._parts = {
            "nodes'": graph.of_nodes,
            "edges'": graph.of_edges,
            "graph's": graph.of_whole,
        }
        self._counts = {"nodes'": len(graph.node_ids), "edges'": len(graph.edges)}
        #: The attributes that were read, each as its part of the graph and its name.
        self.taken: set[tuple[str, str]] = set()

    def left_out(self) -> set[str]:
        """The attributes that were not read."""
        present = {(part, name) for part, own in self._parts.items() for name in own}
        return {f"the {part} {name!r}" for part, name in present - self.taken}

    def _names(self, role: str) -> Sequence[str]:
        if role in self._roles:
            return names_in(self._roles, role)
        usual = names_in(self._graph.usual, role)
        return [name for name in usual if name not in self._claimed]

    def _columns(self, part: str, names: Sequence[str]) -> dict[str, Any]:
        """The attributes of these names that the nodes, or the edges, have."""
        found = {name: self._parts[part][name] for name in names if name in self._parts[part]}
        for name, column in found.items():
            self.taken.add((part, name))
            if len(column) != self._counts[part]:
                count = f"{self._counts[part]} {part[:-1]}"
                raise InputError(f"{name!r} has {len(column)} rows, but the graph has {count}")
        return found

    def _words(self, part: str, role: str) -> list[str | None] | None:
        """For each node or edge, the first value that it has for the role."""
        words = None
        for name, column in self._columns(part, self._names(role)).items():
            own = [None if x in (None, "") else as_word(name, x) for x in _values(column)]
            words = own if words is None else [a or b for a, b in zip(words, own, strict=True)]
        return words

    def node_columns(self) -> dict[str, Any]:
        """The arguments of `Dag` that describe its nodes."""
        tags = self._words("nodes'", "tag")
        if tags is None and self._graph.names_are_tags and "tag" not in self._roles:
            tags = list(map(str, self._graph.node_ids))
        tags = [tag or UNTAGGED for tag in tags or [None] * self._counts["nodes'"]]
        columns: dict[str, Any] = {"tags": tags, "node_words": self._words("nodes'", "word")}
        if texts := self._columns("nodes'", [*self._names("bag"), *self._names("text")]):
            rows = zip(*(map(_split, _values(column)) for column in texts.values()), strict=True)
            columns["bags"] = [[word for words in row for word in words] for row in rows]
        numbers = self._columns("nodes'", self._names("features"))
        columns["features"], columns["feature_names"] = self._features(numbers, "features")
        if not texts and "features" not in self._roles:
            columns["bags"] = _categories(numbers)
        targets = self._columns("nodes'", self._names("target"))
        if isinstance(self._roles.get("target", ""), str) and targets:
            values = _values(targets[name := next(iter(targets))])
            if not any(isinstance(value, list | tuple | dict) for value in values):
                columns["targets"] = [str(x) if isinstance(x, bool) else x for x in values]
                del targets[name]
        columns["target_values"], columns["target_names"] = _named_matrix(targets)
        return columns

    def edge_columns(self) -> dict[str, Any]:
        """The arguments of `Dag` that describe its edges. ``features`` may name their numbers."""
        role = "edge_features"
        if role not in self._roles and "features" in self._roles:
            role = "features" if self._columns("edges'", self._names("features")) else role
        features, names = self._features(self._columns("edges'", self._names(role)), role)
        relations = self._words("edges'", "relation")
        if relations is None and (of_nodes := self._words("nodes'", "relation")):
            relations = [of_nodes[source] for source, _ in self._graph.edges]  # As in a tree.
        return {"edge_relations": relations, "edge_features": features, "edge_feature_names": names}

    def edge_order(self) -> list[int] | None:
        """The edges by their attribute ``position``, which orders those into one node."""
        if "position" not in self._graph.of_edges or "position" in self._claimed:
            return None
        positions = _values(self._graph.of_edges["position"])
        if not all(type(position) is int for position in positions):
            return None
        self.taken.add(("edges'", "position"))
        return sorted(range(len(positions)), key=positions.__getitem__)

    def _features(self, columns: dict[str, Any], role: str) -> tuple[Any, list[str] | None]:
        """A matrix and its columns' names. One attribute that holds vectors gives no names."""
        matrix, names = _named_matrix(columns)
        if names and len(columns) == 1:
            (name,) = columns
            if names[0] == f"{name}.0" or (names == [name] and role not in self._roles):
                names = None
        return matrix, names

    def label(self, labels: Sequence[str]) -> Any:
        """The whole graph's label. An array's axes of length 1 are dropped."""
        whole = self._graph.of_whole
        usual = [name.split(",") for name in labels if name not in self._claimed]
        for names in (names_in(self._roles, "target"), *usual):
            if names and all(whole.get(name) is not None for name in names):
                self.taken.update(("graph's", name) for name in names)
                values = [as_label(whole[name]) for name in names]
                return values if len(names) > 1 else values[0]
        return None


def as_label(value: Any) -> Any:
    """A label as plain Python values, without the axes of length 1 that an array gives it."""
    return value.squeeze().tolist() if hasattr(value, "squeeze") else value


def as_word(name: str, value: Any) -> str:
    """The value of the attribute ``name`` as one word."""
    if isinstance(value, list | dict):
        raise InputError(f"{name!r} must be one word or number, not {value!s:.40}")
    return json.dumps(value) if isinstance(value, bool) else str(value)


def names_in(roles: Roles, *wanted: str) -> list[str]:
    """The names that have one of the wanted roles."""
    listed = (roles.get(role, ()) for role in wanted)
    return [name for names in listed for name in ([names] if isinstance(names, str) else names)]


def _values(column: Any) -> list[Any]:
    """A column's entries as Python's own values, with None for NaN."""
    if isinstance(column, np.ndarray):
        column = (column[:, 0] if column.shape[1:] == (1,) else column).tolist()
    else:
        column = [x.tolist() if hasattr(x, "tolist") else x for x in column]
    return [None if x != x else x for x in column]


def _split(value: Any) -> list[str]:
    """The words of a text, or of a list."""
    if isinstance(value, list | tuple | set):
        return [str(word) for word in value]
    return [] if value is None else str(value).split()


def _categories(columns: dict[str, Any]) -> list[list[str]] | None:
    """For each node, a word such as ``x.0=6`` for each small integer in a narrow array.

    Such arrays often hold codes, as of a kind of atom, whose order means nothing. They may also
    hold counts, so they are read as numbers too.
    """
    for name, column in columns.items():
        if isinstance(column, np.ndarray) and column.dtype.kind in "iu" and column.size:
            rows = column.reshape(len(column), -1)
            if rows.shape[1] <= _MOST_CODES:
                word = cache(f"{name}.{{}}={{}}".format)
                return [
                    [word(at, code) for at, code in enumerate(row) if 0 <= code < _CODES]
                    for row in rows.tolist()
                ]
    return None


def _named_matrix(columns: dict[str, Any]) -> tuple[Any, list[str] | None]:
    """The attributes' numbers side by side, with a name for each column, such as ``size.0``."""
    blocks, names = [], []
    for name, column in columns.items():
        block, parts = column, None
        if not isinstance(column, np.ndarray):
            block, parts = _block(name, _values(column))
        if block is None or not block.size:
            continue
        blocks.append(block.reshape(len(block), -1))
        if parts and name in ("features", "target_values"):  # As `to_networkx` writes them.
            names += parts
        elif block.ndim == 1:
            names.append(name)
        else:
            names += [f"{name}.{part}" for part in parts or range(blocks[-1].shape[1])]
    return (np.concatenate(blocks, axis=1), names) if blocks else (None, None)


def _block(name: str, values: list[Any]) -> tuple[Any, list[str] | None]:
    """A number, a list or a dict for each node as an array with NaN for None, and its keys."""
    first = next((value for value in values if value is not None), None)
    if first is None:
        return None, None
    try:
        rows, parts = values, None
        if isinstance(first, dict):
            rows, parts = stacked(values)
        elif isinstance(first, list | tuple):
            blank = np.full(np.shape(first), np.nan)
            rows = [blank if value is None else value for value in values]
        return None if rows is None else np.array(rows, np.float64), parts
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        _, is_text, text = str(error).partition("could not convert string to float: ")
        cause = f"numbers, not {text[:40]}" if is_text else "equally many numbers everywhere"
        raise InputError(f"{name!r} must hold {cause}") from None
