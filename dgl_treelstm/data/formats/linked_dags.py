"""DAGs from rows that each name a node and its parent, where a node may have several parents."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from dgl_treelstm.data.reading.columns import named_columns
from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import Record
from dgl_treelstm.data.reading.keys import INPUT_ROLES, Keys, as_feature, as_node_target
from dgl_treelstm.data.reading.labels import plain
from dgl_treelstm.data.reading.tables import column_key
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.attributed import AttributedGraph
from dgl_treelstm.trees.cycles import CycleError

from .linking import EDGE_ENDS, SHARED_IDS, Edge, Links
from .nested import POST_KEYS, TAG_KEYS, WORD_KEYS

Groups = Collection[list[Edge]]


def with_single_parents(edges: list[Edge]) -> list[Edge]:
    """The rows, with an edge for each parent where a cell lists several, as ``a;b`` does."""
    ids = {edge.child for edge in edges}

    def listed(cell: str) -> Sequence[str | None]:
        inner = cell[1:-1] if cell[0] + cell[-1] in ("[]", "()") else cell
        parts = [part.strip(" '\"") for part in re.split("[;|,]", inner) if part.strip()]
        if len(parts) == 1 and ids.issuperset(words := parts[0].split()):
            return words
        return [None] if not parts else [cell] if ids.isdisjoint(parts) else parts

    single: list[Edge] = []
    for edge in edges:
        if edge.parent and edge.parent not in ids:
            single += [edge._replace(parent=parent) for parent in listed(edge.parent)]
        else:
            single.append(edge)
    return single


def are_dags(groups: Groups, reading: Reading, wants_columns: bool = False) -> bool:
    """Whether all of a file's graphs are DAGs, and not trees. A trained model has decided it.

    Otherwise one node with two parents does, or that an edge list's further columns are wanted.
    """
    if holds := reading.needs.holds:
        return "dags" in holds
    found = wants_columns or any(map(_has_shared_node, groups))
    reading.linked_as.add("dags" if found else "trees")
    return found


def _has_shared_node(edges: list[Edge]) -> bool:
    """A row that only repeats an earlier one is more likely a mistake than a second edge."""
    first: dict[str, Edge] = {}
    rows = (edge for edge in edges if edge.parent is not None)
    return any(first.setdefault(edge.child, edge)[1:] != edge[1:] for edge in rows)


class DagRows:
    """Makes the DAGs of one file's rows: one for each value in the column of graphs.

    A row of an edge list describes its edge, and a row of a table of nodes its node. Tags, words
    and targets are always a node's: the child's, unless the column starts with the name of the
    parent's column, as ``source_kind`` does.

    Args:
        groups: The rows of each graph.
        links: The columns that the rows were read from.
        reading: The reading that they are part of.
        is_text: The cells have no types.
        has_header: The columns' names are the file's own.
    """

    def __init__(
        self, groups: Groups, links: Links, reading: Reading, is_text: bool, has_header: bool = True
    ) -> None:
        self._links, self._is_text = links, is_text
        # Messages go from child to parent, as in a tree. Under other names they go as written.
        self._goes_up = has_header and "parent" in links.parent
        self.are_edges = links.child.startswith("child") or links[:2] in EDGE_ENDS
        present = {key for edges in groups for edge in edges for key in edge.cells} - {""}
        self._keys = keys = self._with_usual_roles(reading, present - set(links))
        self._labels = self._label_columns(groups, present, reading)
        self._roles = {
            role: column_key(names) if isinstance(names, str) else list(map(column_key, names))
            for role, names in keys.roles.items()
        }
        #: For each column in use, its role.
        self._role_of = {
            column: role
            for role in (*INPUT_ROLES, "target")
            for column in map(column_key, keys[role])
            if column in present
        }
        keys.found.update(name for name in keys.claimed if column_key(name) in (*present, *links))
        keys.unread.update(present - {*self._role_of, *links})
        self._names_are_tags = self.are_edges or not (reading.keys or "text" in keys)

    def _with_usual_roles(self, reading: Reading, present: set[str]) -> Keys:
        """The user's keys, and for the other roles the first column with a usual name."""
        free = present - set(map(column_key, reading.keys.claimed))
        labels = named_columns(reading.settings.label_column)
        usual: dict[str, Any] = {"target": labels} if len(labels) > 1 else {}
        for role, names in (
            ("target", (*reading.keys.labels, "target", "label")),
            ("relation", ["relation"]),
            ("tag", ["tag"] if self.are_edges else [key for key in TAG_KEYS if key != "label"]),
            ("word", ["word"] if self.are_edges else WORD_KEYS),
            ("text", POST_KEYS),
        ):
            name = next(filter(free.__contains__, map(column_key, names)), None)
            if name and role not in (*usual, *reading.keys.roles):
                free.remove(usual.setdefault(role, name))
            free -= set(labels)  # Past the first role, a label must not become an input.
        return reading.keys.over(usual)

    def _label_columns(self, groups: Groups, present: set[str], reading: Reading) -> list[str]:
        """The targets' columns, if they have one value for each whole graph, and that is wanted."""
        needs, columns = reading.needs, list(map(column_key, self._keys["target"]))
        if needs.node_labels or not (needs.target or reading.trees_only):
            return []
        are_whole = all(len(_distinct(edges, key)) < 2 for edges in groups for key in columns)
        return columns if are_whole and set(columns) <= present else []

    def read(self, edges: list[Edge], name: str) -> Iterator[Record]:
        """The DAG of one group of rows. ``name`` is their file's."""
        ends = (end for edge in edges for end in (edge.parent, edge.child) if end is not None)
        own = [] if self.are_edges else [edge.child for edge in edges]
        ids = list(dict.fromkeys([*own, *ends]))
        numbers = {node: number for number, node in enumerate(ids)}
        linked = [edge for edge in edges if edge.parent is not None]
        pairs = [(numbers[edge.parent or ""], numbers[edge.child]) for edge in linked]
        pairs = [pair[::-1] for pair in pairs] if self._goes_up else pairs
        of_nodes, of_edges = {}, {}
        for column, role in self._role_of.items():
            if self._is_of_edges(column, role):
                of_edges[column] = [self._value(edge, column, name) for edge in linked]
                if role == "features":  # A row without a parent describes only its node.
                    lone = [edge for edge in edges if edge.parent is None]
                    of_nodes[column] = self._node_column(lone, column, numbers, name)
            elif column not in self._labels:
                of_nodes[column] = self._node_column(edges, column, numbers, name)
        labels = [next(iter(_distinct(edges, key)), None) for key in self._labels]
        graph = AttributedGraph(
            node_ids=ids,
            edges=pairs,
            of_nodes=of_nodes,
            of_edges=of_edges,
            of_whole={"": labels[0] if len(labels) == 1 else labels or None},
            usual={},
            names_are_tags=self._names_are_tags,
        )
        try:
            yield edges[0].line, graph.read(self._roles, labels=[""]).dag
        except CycleError as error:
            closing = pairs.index((error.nodes[-1], error.nodes[0]))
            raise error.at(name, linked[closing].line) from None
        except InputError as error:
            raise error.at(name, edges[0].line) from None

    def _is_of_edges(self, column: str, role: str) -> bool:
        names_an_end = column.startswith(tuple(f"{end}_" for end in self._links[:2]))
        takes_features = self.are_edges and "edge_features" not in self._roles and not names_an_end
        return role in ("relation", "edge_features") or (role == "features" and takes_features)

    def _value(self, edge: Edge, column: str, name: str) -> Any:
        """A row's cell as its role takes it, or None if it is empty."""
        cell, role = plain(edge.cells.get(column)), self._role_of[column]
        if cell is None or cell == "":
            return None
        is_number = role.endswith("features") or (role == "target" and len(self._keys[role]) > 1)
        try:
            if is_number and not isinstance(cell, list | dict):
                return as_feature(column, cell)
        except InputError as error:
            raise error.at(name, edge.line) from None
        return as_node_target(cell, self._is_text) if role == "target" else cell

    def _node_column(
        self, edges: list[Edge], column: str, numbers: dict[str, int], name: str
    ) -> list[Any]:
        """Each node's value in a column. Its rows must agree, but some may leave it empty."""
        values: list[Any] = [None] * len(numbers)
        is_of_parent = self.are_edges and column.startswith(f"{self._links.parent}_")
        for edge in edges:
            node = edge.parent if is_of_parent else edge.child
            if node is None or (value := self._value(edge, column, name)) is None:
                continue
            if (earlier := values[numbers[node]]) not in (None, value):
                cause = (
                    f"the node {node!r} has the {column} {value!r}, but {earlier!r} on an earlier "
                    "line. An edge's columns have the role relation or edge_features in --keys. "
                )
                raise InputError(cause + SHARED_IDS, name, edge.line)
            values[numbers[node]] = value
        return values


def _distinct(edges: Iterable[Edge], column: str) -> list[Any]:
    """The different values that rows have in a column."""
    cells = (plain(edge.cells.get(column)) for edge in edges)
    return list({repr(cell): cell for cell in cells if cell not in (None, "")}.values())
