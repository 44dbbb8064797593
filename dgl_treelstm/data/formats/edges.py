"""Edge lists, one ``parent, child`` pair a row, as people write them."""

from __future__ import annotations

import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.data.reading.sample import Sample
from dgl_treelstm.data.reading.tables import Header, column_key, find_header, grid, read_delimited
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.nodes import Node, freeze

from .format import Format
from .linked_dags import DagRows, are_dags, with_single_parents
from .linking import EDGE_ENDS, IDS, NOBODY, PARENTS, TREE_NAMES, Edge, Links, read_linked, roots_of
from .node_table import normalised

_ENDS = [*((parent, child) for child in IDS for parent in PARENTS), *EDGE_ENDS]
_ARROW = re.compile(r" ?(?:->|→) ?")
_WORD = re.compile(r"[^\W\d]+")


class EdgeList(Format):
    """One tree for each root, with the nodes' names as its tags; or DAGs, if nodes are shared."""

    name, description = "edges", "an edge list"
    #: The names that a header may have for the parent and the child.
    ends: Sequence[tuple[str, str]] = _ENDS
    #: Without such a header, the rows may show that they are edges.
    may_be_unnamed = True
    #: A node with two parents makes DAGs of the file.
    may_share_nodes = True

    def recognises(self, file: DataFile) -> bool:
        sample, needs, trees_only = file.sample, file.needs, file.reading.trees_only
        if needs.translates:
            return False
        named, keys = self._named(file), file.reading.keys
        columns = file.header.columns if file.header else []
        of_edges = {"source", "target", "label"}
        if not (file.settings.text_column or file.settings.tree_column):
            of_edges |= {*map(column_key, keys.labels), *file.reading.flagged_columns}
        if file.reading.count_known([column for column in columns if column not in of_edges]):
            # A column called tree holds trees, unless it only tells the edges' trees apart.
            tells_apart = named is not None and named[1].tree == "tree"
            return tells_apart and not any("(" in line for line in sample.filled)
        if named or columns or not self.may_be_unnamed:
            return named is not None
        is_table = sample.is_tabular or any("\t" in line for line in sample.filled[:5])
        trees_only |= "dags" in needs.holds
        if not trees_only and not (is_table and not needs.target and needs.counts == (1,)):
            return False
        delimiter, rows = grid(_without_remarks(sample.lines, file.name), "\t;, ")
        if not rows or (delimiter == " " and len(rows[0]) > 3):
            return False
        is_wordy = any(re.search(r"[\s()]", cell) for row in rows for cell in row[:3])
        if trees_only and not is_wordy and _starts_of_dags(rows):
            return True
        return not is_wordy and (_link_up(rows, 0, trees_only) or _link_up(rows, 1, trees_only))

    def read(self, file: DataFile) -> Iterator[Record]:
        sample, is_forced = file.sample, file.settings.format == self.name
        found = self._named(file, is_forced)
        has_header = found is not None
        if found is None:
            sample = _without_remarks(list(sample.whole()), file.name)
            if remarks := sum(
                bool(t.strip()) for n, t in file.sample.lines if n < sample.first_number
            ):
                log.info("%s: passed over %d lines of comment", file.name, remarks)
            found = _unnamed(sample, is_forced)
        header, links = found
        others = [column for column in header.columns if column and column not in links]
        rows = read_delimited(sample, header)
        if wants_columns := _wants_columns(others, file):
            rows = normalised(rows, file, header, links)
        by_tree: dict[str, list[Edge]] = defaultdict(list)
        for line, row in rows:
            if isinstance(row, InputError):
                raise row
            parent, child, tree = (row.get(column, "") for column in links)
            if not child:
                raise InputError(f"an edge needs its {links.child}", file.name, line)
            by_tree[tree.removesuffix(".0")].append(
                Edge(line, parent, child, {column: row.get(column, "") for column in others})
            )
        groups = list(map(_with_roots, by_tree.values()))
        if self.may_share_nodes and links.parent.endswith("s"):
            groups = list(map(with_single_parents, groups))
        if self.may_share_nodes and are_dags(groups, file.reading, wants_columns):
            dags = DagRows(groups, links, file.reading, is_text=True, has_header=has_header)
            return read_linked(groups, links, dags.read, file.name, have_own_rows=False)
        if others:
            log.info("%s: left out the columns %s", file.name, ", ".join(others))
        return read_linked(groups, links, self.trees, file.name, have_own_rows=False)

    def trees(self, edges: list[Edge], name: str) -> Iterator[Record]:
        """The trees of edges whose names are all distinct nodes. ``name`` is their file's."""
        for edge, root in roots_of(edges, lambda edge: Node(edge.child), name):
            try:
                yield edge.line, freeze(root)
            except InputError as error:
                raise error.at(name, edge.line) from None

    def _named(self, file: DataFile, is_forced: bool = False) -> tuple[Header, Links] | None:
        """The header, if it has names for the ends of edges, and those names."""
        sample, keys = file.sample, file.reading.keys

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
        given = keys["tree"] if keys.version > 1 else ()
        keys.found.update(name for name in given if column_key(name) in header.columns)
        names = [*map(column_key, given), *filter(TREE_NAMES.fullmatch, header.columns)]
        tree = next((name for name in names if name in header.columns), None)
        is_said = is_forced or (keys and keys.version > 1) or "dags" in file.needs.holds
        if ends[0] == "source" and not is_said and _are_translations(rows):
            return None
        if (
            "id" in header.columns
            and "id" not in ends
            and len({r.get("id") for r in rows}) < len(rows)
        ):
            tree = tree or "id"
        return header, Links(*ends, tree)


def _wants_columns(columns: list[str], file: DataFile) -> bool:
    """Whether ``--keys`` names one of these columns, or one has the labels that no folder gives."""
    keys = file.reading.keys
    labels = keys.labels if file.needs.target and "/" not in file.relative_path else ()
    return not set(columns).isdisjoint(map(column_key, (*keys.claimed, *labels)))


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


def _starts_of_dags(rows: list[list[str]]) -> list[int]:
    """The values of ``start`` at which the rows have paths of two edges, and no edge is a loop."""
    starts = []
    for start in range(min(2, len(rows[0]) - 1)):
        parents, children = ([(*row[:start], row[start + n]) for row in rows] for n in (0, 1))
        if set(parents) & set(children) and not any(map(operator.eq, parents, children)):
            starts.append(start)
    return starts


def _unnamed(sample: Sample, is_forced: bool) -> tuple[Header, Links]:
    """The columns of a list without known names: ``parent, child`` or ``tree, parent, child``."""
    delimiter, rows = grid(sample, "\t;, ")
    first, *others = rows = rows or [["", ""]]
    start = int(_link_up(rows, 1))
    if not start and not _link_up(rows, 0):
        start, *also = _starts_of_dags(rows) or [0]
        if also:
            cause = (
                "the first column may name graphs or nodes: add a header, as graph,source,target"
            )
            raise InputError(cause, sample.name, sample.first_number)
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
