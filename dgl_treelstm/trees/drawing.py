"""Plain drawings of trees: indented text and SVG."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from dgl_treelstm.support.files import PathLike, write_text
from dgl_treelstm.support.outputs import Output

from .tree import UNTAGGED, Tree

_ROW, _GAP, _MARGIN, _CHARACTER = 46, 12, 12, 7.9
_DEEPEST_INDENT = 60
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _label(tree: Tree, node: int) -> str:
    """The text in a node's box: its tag, with its target or else its relation."""
    tag, target = tree.tags[node], tree.targets[node] if tree.targets else None
    if target is not None:
        return str(target) if tag == UNTAGGED else f"{tag}={target}"
    relation = tree.relations[node] if tree.relations else None
    return f"{tag}/{relation}" if relation else tag


def to_text(tree: Tree) -> str:
    """Draw a tree as indented text, one node a line.

    Indentation stops growing at 60 levels, so that the size stays linear.
    """
    children = tree.children
    lines, stack = [], [(len(tree) - 1, "", "")]
    while stack:
        node, branch, indent = stack.pop()
        word = tree.node_words[node]
        lines.append(branch + _label(tree, node) + (f" {word}" if word else ""))
        if len(indent) > 3 * _DEEPEST_INDENT:
            indent = "…  " + indent[6:]
        for place, child in enumerate(reversed(children[node])):
            fork, under = ("├─ ", "│  ") if place else ("└─ ", "   ")
            stack.append((child, indent + fork, indent + under))
    return "\n".join(lines)


def _width(text: str) -> float:
    """The pixels that a text takes in the monospaced font."""
    return _CHARACTER * sum(1.7 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{style}>{escape(_NOT_XML.sub("�", text))}</text>'


@dataclass
class _Picture:
    """One tree's SVG elements, with the room that they take."""

    body: str
    width: float
    height: float


def _layout(tree: Tree, widths: list[float]) -> tuple[list[float], list[int], float]:
    """Each node's centre and depth, and the total width, given each node's own width.

    Every subtree gets a vertical strip that is wide enough for all of it. A node stands midway
    between its first child and its last, as far as its strip allows.
    """
    children = tree.children
    strips, below = [0.0] * len(tree), [0.0] * len(tree)
    for node, width in enumerate(widths):
        below[node] = sum(strips[child] for child in children[node])
        strips[node] = max(below[node], width + _GAP)
    lefts, depths = [0.0] * len(tree), [0] * len(tree)
    for node in reversed(range(len(tree))):
        left = lefts[node] + (strips[node] - below[node]) / 2
        for child in children[node]:
            lefts[child], depths[child] = left, depths[node] + 1
            left += strips[child]
    centres = [left + strip / 2 for left, strip in zip(lefts, strips, strict=True)]
    for node, below_it in enumerate(children):
        if below_it:
            half = widths[node] / 2
            middle = (centres[below_it[0]] + centres[below_it[-1]]) / 2
            centres[node] = min(max(middle, lefts[node] + half), lefts[node] + strips[node] - half)
    return centres, depths, strips[-1]


def _picture(tree: Tree, caption: str, fills: Sequence[str | None] | None) -> _Picture:
    """Draw one tree: for each node a box, its word below that, and the line to its parent."""
    labels = [_label(tree, node) for node in range(len(tree))]
    boxes = [_width(label) + 10 for label in labels]
    widths = [
        max(box, _width(word or "")) for box, word in zip(boxes, tree.node_words, strict=True)
    ]
    centres, depths, width = _layout(tree, widths)
    worded = [word is not None for word in tree.node_words]
    row = _ROW + 16 * any(worded[parent] for parent in tree.parents[:-1])
    tops = [depth * row + (26 if caption else 0) for depth in depths]
    parts = [_text(0, 13, caption, ' text-anchor="start" font-weight="bold"')] if caption else []
    for node, parent in enumerate(tree.parents.tolist()):
        x, y, word = centres[node], tops[node], tree.node_words[node]
        if parent >= 0:
            start = tops[parent] + 20 + 18 * worded[parent]
            parts.append(
                f'<path d="M{centres[parent]:.1f} {start}L{x:.1f} {y}" stroke="#8a94a0" '
                f'data-edge="{node}"/>'
            )
        fill = (fills[node] if fills else None) or "#eef1f5"
        parts.append(
            f'<g data-node="{node}"><rect x="{x - boxes[node] / 2:.1f}" y="{y}" '
            f'width="{boxes[node]:.1f}" '
            f'height="20" rx="5" fill="{fill}" stroke="#8a94a0"/>{_text(x, y + 14.5, labels[node])}'
            + (_text(x, y + 35, word, ' fill="#0b4f9c"') if word else "")
            + "</g>"
        )
    return _Picture("".join(parts), max(width, _width(caption)), max(tops) + 22 + 18 * any(worded))


def to_svg(
    trees: Sequence[Tree],
    captions: Sequence[str] | None = None,
    *,
    columns: int = 1,
    fills: Sequence[Sequence[str | None] | None] | None = None,
) -> str:
    """An SVG document with the trees in a grid. ``fills`` gives each tree's node colours."""
    pictures = [
        _picture(tree, captions[index] if captions else "", fills[index] if fills else None)
        for index, tree in enumerate(trees)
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
    trees: Tree | Sequence[Tree],
    path: PathLike | None = None,
    *,
    captions: Sequence[str] | None = None,
    columns: int = 1,
) -> str:
    """Draw trees in a grid, and return the SVG as text.

    Args:
        trees: One tree, or several.
        path: A file to which the SVG is written too.
        captions: A line to put above each tree.
        columns: How many trees stand side by side.
    """
    svg = to_svg([trees] if isinstance(trees, Tree) else trees, captions, columns=columns)
    if path is not None:
        write_text(path, svg, Output.DRAWING)
    return svg
