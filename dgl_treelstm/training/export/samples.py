"""Trees or DAGs of several shapes, made of what a model knows, on which an export is checked."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence

import numpy as np

from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.facts import Facts
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.generators import random_parse
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree

#: No model warns of a tag that starts as those of binarising do.
UNKNOWN = "@\x1f"
_WIDE, _DEEP, _MANY = 600, 100, 300


def _feature(scale: Values, rng: random.Random) -> float:
    """A random value of a feature, distributed as in the training data."""
    if scale["gaps"] and rng.random() < 0.5:
        return np.nan
    value, unit = rng.gauss(scale["center"], scale["spread"]), scale["unit"]
    value = np.sign(value) * unit * np.expm1(min(abs(value), 40)) if unit else value
    return float(value + scale.get("origin", 0.0))


class Samples:
    """Makes random trees with a model's words, tags and features, and with some unknown ones."""

    def __init__(
        self, vocabularies: Mapping[str, Sequence[str]], facts: Facts, shape: Shape
    ) -> None:
        self._items, self._rng, self._shape = vocabularies, random.Random(0), shape
        self._edge_scales = facts.edge_feature_scales or []
        plain = {"name": None, "gaps": False, "unit": 0, "center": 0, "spread": 1}
        width = facts.feature_width * ("features" in facts.inputs)
        self._scales = facts.feature_scales or [plain] * width

    def _any(self, kind: str, count: int) -> list[str]:
        return self._rng.choices(self._items.get(kind) or [UNKNOWN], k=count)

    def _features(self, prefix: str, scales: Sequence[Values], count: int) -> Values:
        """The keywords for the features of so many nodes or, by their ``prefix``, edges."""
        if not scales:
            return {}
        values = [[_feature(each, self._rng) for each in scales] for _ in range(count)]
        names = [scale["name"] for scale in scales] if scales[0]["name"] is not None else None
        return {f"{prefix}features": values, f"{prefix}feature_names": names}

    def _tangled(self, parents: Sequence[int]) -> Values:
        """The keywords for a DAG's edges, with its nodes in no order.

        Each node has as many incoming edges as it has children in the tree. The last stays, which
        keeps the depth, and the others come from any earlier node.
        """
        rng, edges = self._rng, list[tuple[int, int]]()
        for child, parent in enumerate(parents[:-1]):
            if child + 1 == parent:
                edges += [(child, parent)]
            if (child + 1 == parent) == (self._shape.kind == "binary"):
                edges += [(rng.randrange(parent), parent)]
        numbers = rng.sample(range(len(parents)), len(parents))
        edges = [(numbers[a], numbers[b]) for a, b in rng.sample(edges, len(edges))]
        more = {"edges": edges} | self._features("edge_", self._edge_scales, len(edges))
        if "edge_relations" in self._items:
            kinds = self._any("edge_relations", len(edges))
            more["edge_relations"] = [None if rng.random() < 0.1 else kind for kind in kinds]
        return more

    def _tree(self, parents: Sequence[int]) -> Graph:
        count, inner, rng = len(parents), set(parents), self._rng
        tags = [UNKNOWN if rng.random() < 0.1 else tag for tag in self._any("tags", count)]
        words = [None if n in inner else word for n, word in enumerate(self._any("words", count))]
        more = self._features("", self._scales, count)
        if "bags" in self._items:
            more["bags"] = [[*self._any("bags", rng.randrange(3)), UNKNOWN][:2] for _ in parents]
        if self._shape.data_kind == "dags":
            return Dag(tags=tags, node_words=words, **more, **self._tangled(parents))
        if "relations" in self._items:
            more["relations"] = self._any("relations", count)
        return Tree(parents, tags, words, **more)

    def usual(self, most: int | None, sizes: Sequence[int]) -> list[Graph]:
        """Trees with these numbers of leaves."""
        shapes = (random_parse(n, self._rng, min(most or 4, 4), 1) for n in sizes)
        return [self._tree(shape.parents.tolist()) for shape in shapes]

    def extreme(self, most: int | None) -> list[Graph]:
        """A wide tree, a deep one, and so many small ones that the batch is large."""
        wide, many = most or _WIDE, self.usual(most, [1, 2, 3] * (_MANY // 3))
        return [self._tree([wide] * wide + [-1]), self._tree([*range(1, _DEEP), -1]), *many]
