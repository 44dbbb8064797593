"""What ``explain`` returns, as objects, as JSON and as a page."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.trees.drawing import to_svg
from dgl_treelstm.trees.nodes import thaw
from dgl_treelstm.trees.spans import line_starts
from dgl_treelstm.trees.tree import Tree

from .captions import caption
from .hypernetwork import NeuronGroup
from .layout import decisions_view, page_of
from .pages import Page, colour
from .subjects import LOG_ODDS
from .subtrees import brief, subtree_sums
from .texts import Text


class Cause(NamedTuple):
    """A node, with the share of its own input in the decision."""

    tree: int
    node: int
    tag: str
    word: str | None
    share: float


class Line(NamedTuple):
    """A line of a program, with the summed shares of the nodes that begin on it."""

    tree: int
    line: int
    text: str
    share: float


@dataclass
class Explained:
    """A tree or a pair as the model reads it, and its prediction.

    The lists have an entry for each tree, with a row for each node in post-order.

    Attributes:
        scaling: A hypernetwork's ``(nodes, width)`` scaling vectors, or an empty list.
        attributions: What each node's own input adds to the log-odds of the predicted label, or
            to the score.
        subtrees: The prediction for each subtree alone; or each node's own, if the model labels
            or scores nodes.
        method: What found the attributions.
        effect: What all inputs add together, which the attributions sum to if the method is exact.
        quantity: What the effect is added to, such as ``log-odds``.
        feature_attributions: The part of the attributions that is each named feature's, of the
            shape ``(nodes, features)``, or an empty list.
        file: The input's file, below the folder if one was given. None for a Python value.
        line: The input's line in that file, or its place in a list. None if it is the whole file.
    """

    trees: list[Tree]
    prediction: dict[str, Any]
    scaling: list[NDArray[np.float32]]
    attributions: list[NDArray[np.float64]] = field(default_factory=list)
    subtrees: list[list[Row | None]] = field(default_factory=list)
    method: str = ""
    effect: float = 0.0
    quantity: str = LOG_ODDS
    feature_attributions: list[NDArray[np.float64]] = field(default_factory=list)
    file: str | None = None
    line: int | None = None
    #: The file and line of the second tree, if it has its own.
    _other: tuple[str | None, int | None] | None = None
    _texts: list[Text | None] = field(default_factory=list)
    _is_faint: bool = False
    #: Its rows have the keys that our tasks give them.
    _is_built_in: bool = True
    #: ``subtrees`` has what the model says of each node within the whole tree.
    _at_nodes: bool = False

    _page: ClassVar = "decisions.html", "What the model looked at"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.headline!r})"

    @property
    def _magnitude(self) -> float:
        parts = [*self.attributions]
        if features := self.feature_attributions:
            parts = [*features, *(a - f.sum(1) for a, f in zip(parts, features, strict=True))]
        return float(sum(abs(values).sum() for values in parts)) or 1.0

    @property
    def shares(self) -> list[NDArray[np.float64]]:
        """Each subtree's attributions over the sum of all their sizes: from -1 to 1."""
        pairs = zip(self.trees, self.attributions, strict=False)
        return [subtree_sums(tree, values) / self._magnitude for tree, values in pairs]

    @property
    def causes(self) -> list[Cause]:
        """The nodes, first those whose own input speaks most for the prediction."""
        magnitude = self._magnitude
        causes = [
            Cause(side, node, tree.tags[node], tree.node_words[node], value / magnitude)
            for side, (tree, values) in enumerate(zip(self.trees, self.attributions, strict=False))
            for node, value in enumerate(values.tolist())
        ]
        return sorted(causes, key=lambda cause: -cause.share)

    @property
    def lines(self) -> list[Line]:
        """A program's lines, first those that speak most for the prediction. Otherwise empty."""
        lines, magnitude = [], self._magnitude
        for side, values in enumerate(self.attributions):
            if (text := self._text(side)) and (numbers := self._lines(side)):
                sums = defaultdict[int, float](float)
                for number, value in zip(numbers, values.tolist(), strict=True):
                    sums[number] += value / magnitude
                starts = [*line_starts(text.text), None]
                for number, share in sums.items():
                    quoted = text.text[starts[number - 1] : starts[number]].strip()
                    lines.append(Line(side, number, quoted, share))
        return sorted(lines, key=lambda line: -line.share)

    @property
    def headline(self) -> str:
        """The prediction in a few words."""
        if self._is_built_in and "tree" in self.prediction:
            return f"Labels for {len(self.prediction['labels'])} nodes"
        return caption(brief(self.prediction), self._is_built_in)

    def _text(self, side: int) -> Text | None:
        return self._texts[side] if self._texts else None

    def _lines(self, side: int) -> list[int] | None:
        text = self._text(side)
        return text.lines(self.trees[side]) if text else None

    def _features(self, side: int) -> list[dict[str, Row]] | None:
        """Each node's named features, without the missing ones."""
        tree, magnitude = self.trees[side], self._magnitude
        if not self.feature_attributions or tree.features is None or not tree.feature_names:
            return None
        return [
            {
                name: {"value": value, "attribution": part, "share": part / magnitude}
                for name, value, part in zip(tree.feature_names, values, parts, strict=True)
                if value == value
            }
            for values, parts in zip(
                tree.features.tolist(), self.feature_attributions[side].tolist(), strict=True
            )
        ]

    def _truths(self, side: int) -> list[Row] | None:
        """Each node's target and named target values, where it has them."""
        if not self.trees[side].targets and not self.trees[side].target_names:
            return None
        rows = ({"target": n.target, **(n.target_values or {})} for n in thaw(self.trees[side]))
        return [{key: x for key, x in row.items() if x is not None and x == x} for row in rows]

    def _scaling(self, side: int) -> list[list[float] | None] | None:
        if not self.scaling:
            return None
        rows, counts = self.scaling[side].astype(float).round(3), self.trees[side].child_counts
        return [row if count else None for row, count in zip(rows.tolist(), counts, strict=True)]

    def _described(self, side: int, **more: Any) -> dict[str, Any]:
        tree, text = self.trees[side], self._text(side)
        spans = None if text is None or text.spans is None else text.spans.tolist()
        file, line = self._other if side and self._other else (self.file, self.line)
        return {
            "file": file,
            "line": line,
            "tree": tree.to_brackets(),
            "text": text and text.text,
            "scaling": self._scaling(side),
            "nodes": node_table(tree, line=self._lines(side), span=spans, **more),
        }

    def _to_dict(self) -> dict[str, Any]:
        trees = [
            self._described(
                side,
                attribution=self.attributions[side].tolist(),
                share=shares.tolist(),
                prediction=self.subtrees[side],
                features=self._features(side),
                true=self._truths(side),
            )
            for side, shares in enumerate(self.shares)
        ]
        return {
            "prediction": self.prediction,
            "method": self.method,
            "effect": self.effect,
            "quantity": self.quantity,
            "lines": [line._asdict() for line in self.lines],
            "trees": trees,
        }

    def _view(self) -> dict[str, Any]:
        return decisions_view(self)

    @property
    def _unexplained(self) -> float:
        missing = abs(self.effect - sum(values.sum() for values in self.attributions))
        return float(missing / max(self._magnitude, abs(self.effect), 1e-3))

    def _repr_svg_(self) -> str:
        """A still picture, coloured by the shares."""
        captions = [self.headline] + [""] * (len(self.trees) - 1)
        fills = [
            [colour(share * (not self._is_faint)) for share in shares] for shares in self.shares
        ]
        return to_svg(self.trees, captions, fills=fills or None)


def node_table(tree: Tree, **more: Any) -> list[dict[str, Any]]:
    columns = {"tag": tree.tags, "word": tree.node_words, "parent": tree.parents.tolist(), **more}
    columns = {name: column for name, column in columns.items() if column is not None}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@dataclass
class Explanation(Page):
    """What :func:`explain` returns. A notebook shows it, and ``save`` writes it as a page.

    Attributes:
        examples: The first few examples, each with its prediction and what led to it.
        table: A hypernetwork's neurons over all examples, the commonest group first.
        count: How many examples there were.
        reads_words: Whether that hypernetwork reads words, and not only tags.
        skipped: The inputs that could not be read, each with its ``file``, ``line`` and ``error``.
    """

    examples: list[Explained]
    table: list[NeuronGroup]
    count: int
    reads_words: bool = False
    skipped: list[Row] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Explanation({len(self.examples)} of {self.count} examples)"

    def to_dict(self) -> dict[str, Any]:
        """For JSON. Nodes are in post-order, and leaves, which are not scaled, have None."""
        return {
            "count": self.count,
            "examples": [{"file": e.file, "line": e.line} | e._to_dict() for e in self.examples],
            "skipped": self.skipped,
            "table": [asdict(group) for group in self.table],
        }

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        return page_of(self)
