"""What ``explain`` returns, as objects, as JSON and as a page."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..tasks.driver import Row
from ..trees.drawing import to_svg
from ..trees.tree import Tree
from .hypernetwork import NeuronGroup
from .pages import Page, colour, render, shown_tree
from .subtrees import brief, subtree_sums

_TABLE_ROWS = 60


class Cause(NamedTuple):
    """A node, with the share of its own input in the decision."""

    tree: int
    node: int
    tag: str
    word: str | None
    share: float


@dataclass
class Explained:
    """A tree or a pair as the model reads it, and its prediction.

    The lists have an entry for each tree, with a row for each node in post-order.

    Attributes:
        scaling: A hypernetwork's ``(nodes, width)`` scaling vectors, or an empty list.
        attributions: What each node's own input adds to the log-odds of the predicted label, or
            to the score.
        subtrees: The prediction for each subtree alone; of a tagger, each node's label.
        method: What found the attributions.
        effect: What all inputs add together, which the attributions sum to if the method is exact.
    """

    trees: list[Tree]
    prediction: dict[str, Any]
    scaling: list[NDArray[np.float32]]
    attributions: list[NDArray[np.float64]] = field(default_factory=list)
    subtrees: list[list[Row | None]] = field(default_factory=list)
    method: str = ""
    effect: float = 0.0

    _page: ClassVar = "decisions.html", "What the model looked at"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.headline!r})"

    @property
    def _magnitude(self) -> float:
        return float(sum(abs(values).sum() for values in self.attributions)) or 1.0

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
    def headline(self) -> str:
        """The prediction in a few words."""
        if "tree" in self.prediction:
            return f"Labels for {len(self.prediction['labels'])} nodes"
        return _caption(brief(self.prediction))

    def _scaling(self, side: int) -> list[list[float] | None] | None:
        if not self.scaling:
            return None
        rows, counts = self.scaling[side].astype(float).round(3), self.trees[side].child_counts
        return [row if count else None for row, count in zip(rows.tolist(), counts, strict=True)]

    def _to_dict(self) -> dict[str, Any]:
        trees = [
            {
                "tree": tree.to_brackets(),
                "scaling": self._scaling(side),
                "nodes": node_table(
                    tree,
                    attribution=self.attributions[side].tolist(),
                    share=shares.tolist(),
                    prediction=self.subtrees[side],
                ),
            }
            for side, (tree, shares) in enumerate(zip(self.trees, self.shares, strict=True))
        ]
        return {
            "prediction": self.prediction,
            "method": self.method,
            "effect": self.effect,
            "trees": trees,
        }

    def _shown(self) -> Any:
        return [
            shown_tree(tree)
            | {
                "own": (self.attributions[side] / self._magnitude).round(5).tolist(),
                "shares": shares.round(4).tolist(),
                "predictions": [_caption(row) if row else "" for row in self.subtrees[side]],
                "scaling": self._scaling(side),
            }
            for side, (tree, shares) in enumerate(zip(self.trees, self.shares, strict=True))
        ]

    @property
    def _unexplained(self) -> float:
        missing = abs(self.effect - sum(values.sum() for values in self.attributions))
        return float(missing / max(self._magnitude, abs(self.effect), 1e-3))

    def _repr_svg_(self) -> str:
        """A still picture, coloured by the shares."""
        captions = [self.headline] + [""] * (len(self.trees) - 1)
        fills = [[colour(share) for share in shares] for shares in self.shares]
        return to_svg(self.trees, captions, fills=fills or None)


def _caption(row: Row) -> str:
    if "label" in row:
        return f"{row['label']} ({row['probability']:.0%})"
    if "labels" in row:
        return ", ".join(row["labels"]) or "no label"
    return f"{row['score']:.4g}"


def node_table(tree: Tree, **more: Any) -> list[dict[str, Any]]:
    columns = {"tag": tree.tags, "word": tree.node_words, "parent": tree.parents.tolist(), **more}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@dataclass
class Explanation(Page):
    """What :func:`explain` returns. A notebook shows it, and ``save`` writes it as a page.

    Attributes:
        examples: The first few examples, each with its prediction and what led to it.
        table: A hypernetwork's neurons over all examples, the commonest group first.
        count: How many examples there were.
        reads_words: Whether that hypernetwork reads words, and not only tags.
    """

    examples: list[Explained]
    table: list[NeuronGroup]
    count: int
    reads_words: bool = False

    def __repr__(self) -> str:
        return f"Explanation({len(self.examples)} of {self.count} examples)"

    def to_dict(self) -> dict[str, Any]:
        """For JSON. Nodes are in post-order, and leaves, which are not scaled, have None."""
        return {
            "count": self.count,
            "examples": [example._to_dict() for example in self.examples],
            "table": [asdict(group) for group in self.table],
        }

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        data: dict[str, Any] = {"examples": [example._shown() for example in self.examples]}
        inner = [
            scaling[tree.child_counts > 0]
            for example in self.examples
            for tree, scaling in zip(example.trees, example.scaling, strict=False)
        ]
        if inner:
            rows = np.concatenate(inner)
            data |= {
                "width": rows.shape[1],
                "neuron": int(rows.std(0).argmax()) if len(rows) else 0,
            }
        template, title = self.examples[0]._page
        return render(
            template,
            title=title,
            data=data,
            explanation=self,
            groups=self.table[:_TABLE_ROWS],
            colour=colour,
        )
