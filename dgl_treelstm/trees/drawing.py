"""Plain drawings of trees and DAGs: indented text and SVG."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike, write_text
from dgl_treelstm.support.outputs import Output

from .dag import Dag, as_dag
from .foreign import from_foreign, is_foreign
from .graph import UNTAGGED, Graph
from .layout import Layout, dag_layout, tree_layout
from .tree import Tree, with_column

_BOX, _ROW, _LINE, _MARGIN, _CHARACTER = 20, 46, 16, 12, 7.9
_DEEPEST_INDENT, _MOST_INPUTS = 60, 20
#: A larger DAG is drawn in part, with ``_PART`` of its nodes.
MOST_NODES, MOST_EDGES, _PART = 300, 1000, 60
_GREY, _WORD, _NOTE = "#8a94a0", ' fill="#0b4f9c"', ' fill="#56606c" font-size="11"'
_ON_EDGE = _NOTE + ' stroke="#fff" stroke-width="4" paint-order="stroke"'
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _label(graph: Graph, node: int) -> str:
    """The text in a node's box: its name, and its tag with its target or else its relation."""
    tag, target = graph.tags[node], graph.targets[node] if graph.targets else None
    if target is not None:
        is_rounded = isinstance(target, float) and isinstance(graph, Dag)
        shown = f"{target:.4g}" if is_rounded else str(target)
        tag = shown if tag == UNTAGGED else f"{tag}={shown}"
    elif graph.relations and graph.relations[node]:
        tag = f"{tag}/{graph.relations[node]}"
    if not graph.node_ids:
        return str(node) if tag == UNTAGGED and isinstance(graph, Dag) else tag
    name = str(graph.node_ids[node])
    return name if tag in (UNTAGGED, name) else f"{name}: {tag}"


def _label_and_word(graph: Graph, node: int) -> str:
    return " ".join(filter(None, [_label(graph, node), graph.node_words[node]]))


def to_text(graph: Graph) -> str:
    """Draw a tree or a DAG as text, one node a line."""
    return _tree_text(graph) if isinstance(graph, Tree) else _dag_text(as_dag(graph))


def _tree_text(tree: Tree) -> str:
    """Children are indented. That stops at 60 levels, so that the size stays linear."""
    children = tree.children
    lines, stack = [], [(len(tree) - 1, "", "")]
    while stack:
        node, branch, indent = stack.pop()
        lines.append(branch + _label_and_word(tree, node))
        if len(indent) > 3 * _DEEPEST_INDENT:
            indent = "…  " + indent[6:]
        for place, child in enumerate(reversed(children[node])):
            fork, under = ("├─ ", "│  ") if place else ("└─ ", "   ")
            stack.append((child, indent + fork, indent + under))
    return "\n".join(lines)


def with_ids(dag: Dag) -> Dag:
    """The same DAG, with its nodes' numbers for ids if it has none."""
    return dag if dag.node_ids else with_column(dag, "node_ids", range(len(dag)))


def _dag_text(dag: Dag) -> str:
    """Sources come first, and each other node names those that lead to it."""
    dag = with_ids(dag)
    ids, kinds, lines = dag.node_ids or (), dag.edge_relations, []
    nodes = dag.levels.argsort(kind="stable")[:MOST_NODES]
    inputs: dict[int, list[str]] = {node: [] for node in nodes.tolist()}
    for edge in np.flatnonzero(np.isin(dag.edges[:, 1], nodes)).tolist():
        source, destination = dag.edges[edge]
        kind = f" ({kinds[edge]})" if kinds and kinds[edge] else ""
        inputs[destination].append(f"{ids[source]}{kind}")
    for node, names in inputs.items():
        if len(names) > _MOST_INPUTS:
            names[_MOST_INPUTS:] = [f"and {len(names) - _MOST_INPUTS:,} more"]
        lines.append(_label_and_word(dag, node) + " ← " * bool(names) + ", ".join(names))
    if len(dag) > len(nodes):
        lines.append(f"… and {len(dag) - len(nodes):,} more nodes")
    return "\n".join(lines)


def _width(text: str) -> float:
    """The pixels that a text takes in the monospaced font."""
    return _CHARACTER * sum(1.7 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{style}>{escape(_NOT_XML.sub("�", text))}</text>'


@dataclass
class Marks:
    """What a picture shows of one graph's nodes besides their labels. Each list may be empty."""

    fills: Sequence[str] = ()
    #: A short line of text under each node.
    notes: Sequence[str] = ()
    #: The nodes around which to draw a DAG that is too large to be drawn whole.
    centres: Sequence[int] = ()


@dataclass
class _Picture:
    """One graph's SVG elements, with the room that they take."""

    body: str
    width: float
    height: float


def shown_part(graph: Graph, marks: Marks) -> tuple[list[int], list[int]]:
    """The nodes and the edges that a picture shows, which are all but those of a large DAG.

    Of that it shows the nodes nearest to the marks' centres, or else to the highest sink.
    """
    edges = graph.edges
    if not isinstance(graph, Dag) or (len(graph) <= MOST_NODES and len(edges) <= MOST_EDGES):
        return list(range(len(graph))), list(range(len(edges)))
    nodes, count = list(marks.centres) or [int(graph.levels.argmax())], 0
    while count < len(nodes) < _PART:
        leaving = edges[np.isin(edges, nodes).sum(1) == 1][:MOST_EDGES]
        count, nodes = len(nodes), list(dict.fromkeys(nodes + leaving.ravel().tolist()))
    nodes = sorted(nodes[:_PART])
    return nodes, np.flatnonzero(np.isin(edges, nodes).all(1))[:MOST_EDGES].tolist()


@dataclass
class _Boxes:
    """The placed nodes of a picture, which its edges join."""

    layout: Layout
    widths: list[float]
    #: Each node's height with the lines of text under its box, and the distance between two rows.
    heights: list[int]
    row: int

    def top(self, node: int) -> int:
        return self.layout.rows[node] * self.row

    def line(self, child: int, parent: int) -> str:
        """The path of a tree's edge."""
        start, x = self.top(parent) + self.heights[parent], self.layout.centres
        return f"M{x[parent]:.1f} {start}L{x[child]:.1f} {self.top(child)}"

    def arrow(self, source: int, destination: int, bends: Sequence[float]) -> str:
        """The path of a DAG's edge. It meets each box on the side that it comes from."""

        def port(node: int, towards: float) -> float:
            centre, reach = self.layout.centres[node], self.widths[node] / 2 - 4
            return float(centre + reach * np.tanh((towards - centre) / (reach + 30)))

        points, tallest = [(port(source, bends[0]), self.top(source))], max(self.heights)
        for number, x in enumerate(bends):
            top = self.top(source) - (number // 2 + 1) * self.row
            # In a row of nodes the edge runs straight, and between two rows it bends.
            if number % 2:
                points += [(x, top + tallest), (x, top)]
            else:
                points.append((x, top + (self.row + tallest) // 2))
        x, end = port(destination, bends[-1]), self.top(destination) + self.heights[destination]
        points.append((x, self.top(destination) + tallest + 5))
        line = "L".join(f"{x:.1f} {y}" for x, y in points)
        return f"M{line}V{end}m-3 5l3 -5l3 5"


def _picture(graph: Graph, caption: str, marks: Marks) -> _Picture:
    """Draw one graph: its edges, then for each node a box with its word and its note below."""
    nodes, edges = shown_part(graph, marks)
    if len(nodes) + len(edges) < len(graph) + len(graph.edges):
        size = f"{len(nodes)} of {len(graph):,} nodes, {len(edges)} of {len(graph.edges):,} edges"
        caption = f"{caption} ({size})" if caption else size
    ends = np.searchsorted(nodes, graph.edges[edges]).tolist()
    kinds = [(graph.edge_relations and graph.edge_relations[edge]) or "" for edge in edges]
    labels = [_label(graph, node) for node in nodes]
    lines = [_lines_below(graph, node, marks) for node in nodes]
    box_widths = [_width(label) + 10 for label in labels]
    widths = [
        max([box, *(_width(text) for text, _ in own)])
        for box, own in zip(box_widths, lines, strict=True)
    ]
    heights = [_BOX + (_LINE * len(own) + 2) * bool(own) for own in lines]
    if isinstance(graph, Tree):
        layout = tree_layout(graph, widths)
        row = _ROW + _LINE * max((len(lines[parent]) for _, parent in ends), default=0)
    else:
        layout = dag_layout(Dag(ends, labels), widths, list(map(_width, kinds)))
        row = _ROW + max(heights) - 8
    boxes, parts = _Boxes(layout, box_widths, heights, row), []
    for at, (edge, (a, b)) in enumerate(zip(edges, ends, strict=True)):
        path = boxes.arrow(a, b, layout.bends[at]) if layout.bends else boxes.line(a, b)
        parts.append(f'<path d="{path}" stroke="{_GREY}" fill="none" data-edge="{edge}"/>')
    for (_, destination), bends, kind in zip(ends, layout.bends, kinds, strict=False):
        if kind:
            y = boxes.top(destination) + (row + max(heights)) / 2 + 4
            parts.append(_text(bends[-1], y, kind, _ON_EDGE))
    for at, node in enumerate(nodes):
        x, y, width = layout.centres[at], boxes.top(at), box_widths[at]
        fill = marks.fills[node] if marks.fills else "#eef1f5"
        below = (_text(x, y + 35 + _LINE * n, *line) for n, line in enumerate(lines[at]))
        parts.append(
            f'<g data-node="{node}"><rect x="{x - width / 2:.1f}" y="{y}" width="{width:.1f}" '
            f'height="{_BOX}" rx="5" fill="{fill}" stroke="{_GREY}"/>'
            f"{_text(x, y + 14.5, labels[at])}{''.join(below)}</g>"
        )
    body, height = "".join(parts), max(layout.rows) * row + max(heights) + 2
    if caption:
        title = _text(0, 13, caption, ' text-anchor="start" font-weight="bold"')
        body, height = f'{title}<g transform="translate(0 26)">{body}</g>', height + 26
    return _Picture(body, max(layout.width, _width(caption)), height)


def _lines_below(graph: Graph, node: int, marks: Marks) -> list[tuple[str, str]]:
    """A node's word and its note, each with its style, as far as it has them."""
    lines = (graph.node_words[node], _WORD), (marks.notes and marks.notes[node], _NOTE)
    return [(str(text), style) for text, style in lines if text]


def to_svg(
    graphs: Sequence[Graph],
    captions: Sequence[str] | None = None,
    *,
    columns: int = 1,
    marks: Sequence[Marks] = (),
) -> str:
    """An SVG document with the graphs in a grid."""
    pictures = [
        _picture(graph, captions[index] if captions else "", marks[index] if marks else Marks())
        for index, graph in enumerate(graphs)
    ]
    lefts = [float(_MARGIN)]
    for column in range(columns):
        lefts.append(
            lefts[-1] + max((p.width for p in pictures[column::columns]), default=0) + 2 * _MARGIN
        )
    parts, top = [], float(_MARGIN)
    for start in range(0, len(pictures), columns):
        row = pictures[start : start + columns]
        for offset, (left, picture) in enumerate(zip(lefts, row, strict=False)):
            parts.append(
                f'<g data-tree="{start + offset}" transform="translate({left:.0f} '
                f'{top:.0f})">{picture.body}</g>'
            )
        top += max(picture.height for picture in row) + 2 * _MARGIN
    width, height = lefts[-1] - _MARGIN, top - _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="DejaVu Sans Mono, Menlo, '
        'Consolas, monospace" '
        'font-size="13" text-anchor="middle" fill="#1b2430"><rect width="100%" height="100%" '
        'fill="#fff"/>'
        f"{''.join(parts)}</svg>"
    )


def draw(
    trees: Any,
    path: PathLike | None = None,
    *,
    captions: Sequence[str] | None = None,
    columns: int = 1,
) -> str:
    """Draw trees or DAGs in a grid, and return the SVG as text.

    A DAG's arrows point up, from its sources to its sinks. Of one with more than 300 nodes or 1,000
    edges, the picture shows the 60 nodes nearest to its highest sink, and says so.

    Args:
        trees: One tree or DAG, or several. A graph of networkx, DGL or PyG will do for a DAG.
        path: A file to which the SVG is written too.
        captions: A line to put above each tree.
        columns: How many trees stand side by side.
    """
    graphs = list(from_foreign([trees] if isinstance(trees, Graph) or is_foreign(trees) else trees))
    for graph in graphs:
        if not isinstance(graph, Graph):
            raise InputError(f"draw takes trees or DAGs, not a {type(graph).__name__}")
    svg = to_svg(graphs, captions, columns=columns)
    if path is not None:
        write_text(path, svg, Output.DRAWING)
    return svg
