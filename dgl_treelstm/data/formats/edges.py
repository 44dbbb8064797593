"""Edge lists, one ``parent, child`` pair a row, as people write them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.sample import Sample
from dgl_treelstm.data.reading.tables import Header, find_header, grid, read_delimited
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.nodes import Node, freeze

from .format import Format
from .linking import IDS, NOBODY, PARENTS, TREE_NAMES, Edge, Links, read_linked, roots_of

_ENDS = [
    *((parent, child) for child in IDS for parent in PARENTS),
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("head", "dependent"), ("u", "v")),
    *(("source_id", "target_id"), ("from_id", "to_id"), ("src_id", "dst_id")),
]
_ARROW = re.compile(r" ?(?:->|→) ?")
_WORD = re.compile(r"[^\W\d]+")


class EdgeList(Format):
    """One tree for each root, with the nodes' names as its tags."""

    name, description = "edges", "an edge list"
    #: The names that a header may have for the parent and the child.
    ends: Sequence[tuple[str, str]] = _ENDS
    #: Without such a header, the rows may show that they are edges.
    may_be_unnamed = True

    def recognises(self, file: DataFile) -> bool:
        sample, needs, trees_only = file.sample, file.needs, file.reading.trees_only
        if needs.translates:
            return False
        named = self._named(sample)
        columns = file.header.columns if file.header else []
        if file.reading.count_known([c for c in columns if c not in ("source", "target", "label")]):
            # A column called tree holds trees, unless it only tells the edges' trees apart.
            tells_apart = named is not None and named[1].tree == "tree"
            return tells_apart and not any("(" in line for line in sample.filled)
        if named or columns or not self.may_be_unnamed:
            return named is not None
        is_table = sample.is_tabular or any("\t" in line for line in sample.filled[:5])
        if not trees_only and not (is_table and not needs.target and needs.counts == (1,)):
            return False
        delimiter, rows = grid(_without_remarks(sample.lines, file.name), "\t;, ")
        if not rows or (delimiter == " " and len(rows[0]) > 3):
            return False
        is_wordy = any(re.search(r"[\s()]", cell) for row in rows for cell in row[:3])
        return not is_wordy and (_link_up(rows, 0, trees_only) or _link_up(rows, 1, trees_only))

    def read(self, file: DataFile) -> Iterator[Record]:
        sample, is_forced = file.sample, file.settings.format == self.name
        if (found := self._named(sample, is_forced)) is None:
            sample = _without_remarks(list(sample.whole()), file.name)
            if remarks := sum(
                bool(t.strip()) for n, t in file.sample.lines if n < sample.first_number
            ):
                log.info("%s: passed over %d lines of comment", file.name, remarks)
            found = _unnamed(sample, is_forced)
        header, links = found
        if others := [column for column in header.columns if column and column not in links]:
            log.info("%s: left out the columns %s", file.name, ", ".join(others))
        by_tree: dict[str, list[Edge]] = defaultdict(list)
        for line, row in read_delimited(sample, header):
            if isinstance(row, InputError):
                raise row
            parent, child, tree = (row.get(column, "") for column in links)
            if not child:
                raise InputError(f"an edge needs its {links.child}", file.name, line)
            by_tree[tree.removesuffix(".0")].append(Edge(line, parent, child))
        groups = list(map(_with_roots, by_tree.values()))
        return read_linked(groups, links, self.trees, file.name, have_own_rows=False)

    def trees(self, edges: list[Edge], name: str) -> Iterator[Record]:
        """The trees of edges whose names are all distinct nodes. ``name`` is their file's."""
        for edge, root in roots_of(edges, lambda edge: Node(edge.child), name):
            try:
                yield edge.line, freeze(root)
            except InputError as error:
                raise error.at(name, edge.line) from None

    def _named(self, sample: Sample, is_forced: bool = False) -> tuple[Header, Links] | None:
        """The header, if it has names for the ends of edges, and those names."""

        def ends_in(columns: list[str]) -> tuple[str, str] | None:
            pairs = self.ends if len(columns) > 1 else ()
            return next((pair for pair in pairs if pair[0] in columns and pair[1] in columns), None)

        header = find_header(sample, lambda columns: bool(ends_in(columns)))
        if header is None:  # Spaces may part the columns.
            first = sample.filled[0].casefold().split()
            is_even = all(len(line.split()) == len(first) for line in sample.filled[:20])
            header = Header(sample.first_number, " ", first if is_even else [])
        if not (ends := ends_in(header.columns)):
            return None
        rows = list(map(header.named, header.rows_below(sample, 200)))
        if ends[0] == "source" and not is_forced and _are_translations(rows):
            return None
        tree = next(filter(TREE_NAMES.fullmatch, header.columns), None)
        if (
            "id" in header.columns
            and "id" not in ends
            and len({r.get("id") for r in rows}) < len(rows)
        ):
            tree = tree or "id"
        return header, Links(*ends, tree)


def _are_translations(rows: list[dict[str, str]]) -> bool:
    """Whether sources are mostly sentences, or no two rows share a node."""
    names = [row.get(end, "") for row in rows for end in ("source", "target")]
    are_sentences = 2 * sum(name.count(" ") > 2 for name in names[::2]) > len(rows)
    return are_sentences or (len(rows) > 1 and len(set(names)) == len(names))


def _without_remarks(lines: list[Line], name: str) -> Sample:
    """The lines without opening remarks, and with tabs for arrows."""
    body = list(dropwhile(lambda line: line[1].startswith("# ") or not line[1].strip(), lines))
    return Sample(((number, _ARROW.sub("\t", line)) for number, line in body or lines), name)


def _link_up(rows: list[list[str]], start: int, may_be_flat: bool = True) -> bool:
    """Whether the rows are edges, with a parent in the column ``start`` and its child in the next.

    A column before them tells trees apart. With ``may_be_flat``, a shared parent is enough.
    """
    if len(rows[0]) < start + 2:
        return False
    parents = {(*row[:start], row[start]) for row in rows}
    children = {(*row[:start], row[start + 1]) for row in rows}
    has_root = any(parent[-1].casefold() in NOBODY for parent in parents)
    is_linked = has_root or parents & children or (may_be_flat and len(parents) < len(rows))
    return bool(is_linked) and len(children) == len(rows)


def _unnamed(sample: Sample, is_forced: bool) -> tuple[Header, Links]:
    """The columns of a list without known names: ``parent, child`` or ``tree, parent, child``."""
    delimiter, rows = grid(sample, "\t;, ")
    first, *others = rows = rows or [["", ""]]
    start = int(_link_up(rows, 1))
    names = ["tree_id"] * start + ["parent", "child"]
    names += [f"column {n + 1}" for n in range(len(names), len(first))]
    log.info("%s: taking the columns as %s", sample.name, ", ".join(names))
    # Words that are in no other row may be a header with names of its own.
    nodes = [{(*row[:start], end) for end in row[start : start + 2]} for row in rows]
    is_apart = len(others) > 1 and all(map(nodes[0].isdisjoint, nodes[1:]))
    line = 0
    if is_apart and all(map(_WORD.fullmatch, first)) and first[start].casefold() not in NOBODY:
        if is_forced:
            log.warning("%s: taking the first row as an edge, not as a header", sample.name)
        else:
            note = "%s:%d: taking this row as a header; with --format edges it is an edge"
            log.warning(note, sample.name, line := sample.first_number)
    return Header(line, delimiter, names), Links("parent", "child", "tree_id" if start else None)


def _with_roots(edges: list[Edge]) -> list[Edge]:
    """The edges, with None for a parent such as ``None`` or ``-1``, unless a child is so called."""
    children = {edge.child for edge in edges}

    def node(parent: str) -> str | None:
        whole = parent.removesuffix(".0")  # In a column with a gap, pandas writes 1 as 1.0.
        return None if whole.casefold() in NOBODY else whole if whole in children else parent

    return [
        edge if edge.parent in children else edge._replace(parent=node(edge.parent or ""))
        for edge in edges
    ]
