"""Edge lists, one ``parent, child`` pair a row, as people write them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.headers import grid
from dgl_treelstm.data.reading.sample import Sample
from dgl_treelstm.data.reading.tables import Header, cells_of, find_header, read_delimited
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.nodes import Node, freeze, link
from dgl_treelstm.trees.tree import Tree

from .format import Format
from .node_rows import IDS, NOBODY, PARENTS, TREE_NAMES, Links, check_parents

_ENDS = [
    *((parent, child) for child in IDS for parent in PARENTS),
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("head", "dependent"), ("u", "v")),
    *(("source_id", "target_id"), ("from_id", "to_id"), ("src_id", "dst_id")),
]
_ARROW = re.compile(r" ?(?:->|→) ?")


#: A line, a parent and its child. A row without a parent names a root.
Edge = tuple[int, str | None, str]


class EdgeColumns(NamedTuple):
    header: Header
    parent: str
    child: str
    #: Where there is one, names are local to a tree.
    tree: str | None = None


class EdgeList(Format):
    name, description = "edges", "an edge list"
    #: The names that a header may have for the parent and the child.
    ends: Sequence[tuple[str, str]] = _ENDS
    #: Without such a header, the rows may show that they are edges.
    may_be_unnamed = True

    def recognises(self, file: DataFile) -> bool:
        sample, needs = file.sample, file.needs
        if needs.translates:
            return False
        named, columns = _named(sample, self.ends), file.header.columns if file.header else []
        if file.count_known([c for c in columns if c not in ("source", "target", "label")]):
            # A column called tree holds trees, unless it only tells the edges' trees apart.
            tells_apart = named is not None and named.tree == "tree"
            return tells_apart and not any("(" in line for line in sample.filled)
        if named or columns or not self.may_be_unnamed:
            return named is not None
        is_table = sample.is_tabular or any("\t" in line for line in sample.filled[:5])
        is_wanted = file.trees_only or (is_table and not needs.target and needs.counts == (1,))
        return is_wanted and _unnamed(sample, file.trees_only) is not None

    def read(self, file: DataFile) -> Iterator[Record]:
        sample, forced = file.sample, file.settings.format == self.name
        name, columns = sample.name, _named(sample, self.ends, forced)
        if columns is None:
            columns = _unnamed(sample, forced=forced)
            assert columns is not None
            log.info("%s: taking the columns as %s", name, ", ".join(columns.header.columns))
            if columns.header.line:
                note = "%s:%d: taking this row as a header; with --format edges it is an edge"
                log.warning(note, name, columns.header.line)
            lines = _plain(sample)
            if remarks := sum(bool(line.strip()) for _, line in sample.lines[: -len(lines)]):
                log.info("%s: passed over %d lines of comment", name, remarks)
            rest = [(number, _ARROW.sub("\t", line)) for number, line in sample.rest]
            sample = Sample(iter(lines + rest), name)
        if others := [c for c in columns.header.columns if c and c not in columns[1:]]:
            log.info("%s: left out the columns %s", name, ", ".join(others))
        trees: dict[str, list[Edge]] = {}
        for line, row in read_delimited(sample, columns.header):
            if isinstance(row, InputError):
                raise row
            if not row.get(columns.child):
                raise InputError(f"an edge needs its {columns.child}", name, line)
            edge = (line, row.get(columns.parent, ""), row[columns.child])
            trees.setdefault(row.get(columns.tree or "\0", "").removesuffix(".0"), []).append(edge)
        ends = [(tree, child, up or "") for tree, own in trees.items() for _, up, child in own]
        check_parents(ends, Links(*columns[1:]), name, refuse=False)
        for edges in trees.values():
            try:
                yield from list(self.trees(_with_roots(edges), name))
            except InputError as error:
                if columns.tree is None:
                    raise
                yield edges[0][0], error

    def trees(self, edges: Iterable[Edge], name: str) -> Iterator[tuple[int, Tree]]:
        """One for each root, tagged with the nodes' names. Children keep the order of the rows."""
        parents: dict[str, tuple[int, str | None]] = {}
        for line, parent, child in edges:
            if (earlier := parents.pop(child, (0, None)))[1] is not None:
                cause = (
                    f"{child!r} already has the parent {earlier[1]!r} on line {earlier[0]}. "
                    "If edges point upwards, head them child,parent; if trees share names, add a "
                    "tree_id column"
                )
                raise InputError(cause, name, line)
            if parent is not None:
                parents.setdefault(parent, (line, None))
            parents[child] = (line, parent)
        names = list(parents)
        numbers: dict[str | None, int] = {label: number for number, label in enumerate(names)}
        roots = link(
            [Node(label) for label in names],
            [numbers.get(parent, -1) for _, parent in parents.values()],
            lambda number, why: InputError(
                f"{names[number]!r} {why}", name, parents[names[number]][0]
            ),
        )
        for root in roots:
            line = parents[root.tag][0]
            try:
                yield line, freeze(root)
            except InputError as error:
                raise error.at(name, line) from None


def _named(
    sample: Sample, names: Sequence[tuple[str, str]], forced: bool = False
) -> EdgeColumns | None:
    def ends(columns: list[str]) -> tuple[str, str] | None:
        pairs = names if len(columns) > 1 else ()
        return next((pair for pair in pairs if pair[0] in columns and pair[1] in columns), None)

    header = find_header(sample, lambda columns: bool(ends(columns)))
    if header is None:
        first = sample.filled[0].casefold().split()
        is_even = all(len(line.split()) == len(first) for line in sample.filled[:20])
        header = Header(sample.first_number, " ", first if is_even else [])
    if not (pair := ends(header.columns)):
        return None
    lines = [line for number, line in sample.lines[:200] if number > header.line and line.strip()]
    rows = [
        dict(zip(header.columns, cells_of(line, header.delimiter), strict=False)) for line in lines
    ]
    if pair[0] == "source" and not forced and _are_translations(rows):
        return None
    tree = next(filter(TREE_NAMES.fullmatch, header.columns), None)
    if "id" in header.columns and "id" not in pair and len({r.get("id") for r in rows}) < len(rows):
        tree = tree or "id"
    return EdgeColumns(header, *pair, tree)


def _are_translations(rows: list[dict[str, str]]) -> bool:
    """They are sentences, or no two rows share a node."""
    names = [row.get(end, "") for row in rows for end in ("source", "target")]
    are_sentences = 2 * sum(name.count(" ") > 2 for name in names[::2]) > len(rows)
    return are_sentences or (len(rows) > 1 and len(set(names)) == len(names))


def _unnamed(sample: Sample, trees_only: bool = True, forced: bool = False) -> EdgeColumns | None:
    """``parent, child`` or ``tree, parent, child``, if the first rows link up so."""
    view = Sample(iter(_plain(sample) or sample.lines), sample.name)
    delimiter, rows = grid(view, "\t;, ") or ("\t", [["", ""]] * forced)
    width = len(rows[0]) if rows else 0
    is_wordy = any(re.search(r"[\s()]", cell) for row in rows for cell in row[:3])
    if not forced and (not rows or is_wordy or (delimiter == " " and width > 3)):
        return None
    for start in (1, 0) if width > 2 else (0,):
        edges = [((*row[:start], row[start]), (*row[:start], row[start + 1])) for row in rows]
        parents, children = {p for p, _ in edges}, {c for _, c in edges}
        rooted = any(parent[-1].casefold() in NOBODY for parent in parents)
        linked = rooted or parents & children or (trees_only and len(parents) < len(edges))
        if (linked and len(children) == len(edges)) or (forced and not start):
            break
    else:
        return None
    names = ["tree_id", "parent", "child"][1 - start :]
    names += [f"column {n + 1}" for n in range(len(names), width)]
    is_header = (
        len(edges) > 2
        and {*edges[0]}.isdisjoint(node for edge in edges[1:] for node in edge)
        and all(re.fullmatch(r"[^\W\d]+", cell) for cell in rows[0])
        and rows[0][start].casefold() not in NOBODY
    )
    if is_header and forced:
        log.warning("%s: taking the first row as an edge, not as a header", sample.name)
    header = Header(view.first_number if is_header and not forced else 0, delimiter, names)
    return EdgeColumns(header, "parent", "child", names[0] if start else None)


def _plain(sample: Sample) -> list[tuple[int, str]]:
    """The first lines without opening remarks, and with tabs for arrows."""
    start = next((n for n, line in sample.lines if line.strip() and not line.startswith("# ")), 0)
    return [(n, _ARROW.sub("\t", line)) for n, line in sample.lines if n >= start > 0]


def _with_roots(edges: list[Edge]) -> Iterator[Edge]:
    """A parent such as ``None`` marks a root, unless a child has that name."""
    children = {child for *_, child in edges}
    for line, parent, child in edges:
        if parent is not None and parent not in children:
            # In a column with a gap, pandas writes 1 as 1.0.
            whole = parent.removesuffix(".0")
            parent = None if whole.casefold() in NOBODY else whole if whole in children else parent
        yield line, parent, child
