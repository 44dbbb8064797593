"""What the baseline ``flat`` reads: counts and pools of all that the nodes have, with no tree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher

from dgl_treelstm.data.corpus import CorpusInfo
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree, with_names

Array = NDArray[Any]

#: So many nodes or words at each end of a sequence are also known by their place.
_END = 8
#: Features are summed apart for the commonest terms, as long as that gives no more columns.
_MOST_SUMS = 1000
#: The n-grams of words are hashed into so many columns, and all other terms into as many more.
TEXT_COLUMNS = 2**19
_HASHER = FeatureHasher(TEXT_COLUMNS, input_type="string", alternate_sign=False, dtype=np.float32)


class Table(NamedTuple):
    """Flat features, with a row for each example or node."""

    #: A sparse matrix that says how often each term occurs. A term is a symbol or an n-gram.
    counts: Any
    #: Sizes and pooled features. NaN marks a missing one.
    numbers: Array
    #: Pooled pretrained vectors. Without any, it has no columns.
    vectors: Array

    def rows(self, numbers: Any) -> Table:
        """The table of these rows."""
        return Table(*(part[numbers] for part in self))

    @staticmethod
    def stacked(tables: Sequence[Table]) -> Table:
        """The rows of all these tables."""
        counts, numbers, vectors = zip(*tables, strict=True)
        return Table(sparse.vstack(counts, "csr"), np.vstack(numbers), np.vstack(vectors))


def _counts(text: list[list[str]], others: list[list[str]]) -> Any:
    """From each row's n-grams of words and its other terms to ``Table.counts``."""
    return sparse.hstack([_HASHER.transform(text), _HASHER.transform(others)], "csr")


def _grams(tokens: Sequence[str], sizes: Iterable[int]) -> Iterator[str]:
    """The n-grams of a sequence, with marks at its ends."""
    marked = ["<", *tokens, ">"]
    for size in sizes if tokens else ():
        shifted = (marked[start:] for start in range(size))
        yield from map("\0".join, zip(*shifted, strict=False))


def _places(count: int) -> list[int]:
    """The indices at both ends of a sequence, with the last ones counted from its end."""
    return [*range(min(count, _END)), *range(-min(count, _END), 0)]


def _pools(values: Array | None) -> list[Array]:
    """The sum, mean, least and greatest of each column's known values."""
    if values is None:
        return []
    sums, known = np.nansum(values, 0), (~np.isnan(values)).sum(0)
    ends = (pool.reduce(values, 0, initial=np.nan) for pool in (np.fmin, np.fmax))
    return [sums, sums / np.where(known, known, np.nan), *ends]


def _pair_terms(first: list[str], second: list[str]) -> list[str]:
    """Each side's terms, and whether the other side has them too."""
    a, b = set(first), set(second)
    parts = {"a": first, "b": second, "both": a & b, "only a": a - b, "only b": b - a}
    return [f"{name}\0{term}" for name, terms in parts.items() for term in terms]


def _replacements(first: list[str], second: list[str]) -> list[str]:
    """Pairs of a word that only the first side has, and one that only the second has."""
    old, new = [x for x in first if x not in second], [x for x in second if x not in first]
    return list(map("\0for\0".join, product(old[:_END], new[:_END])))


def _overlap(first: Iterable[str], second: Iterable[str]) -> list[float]:
    """How many items only one side has, and which share of each side's both have."""
    a, b = set(first), set(second)
    return [len(a - b), len(b - a), len(a & b) / max(len(a), 1), len(a & b) / max(len(b), 1)]


def _paired(columns: Array) -> Array:
    """From two rows for each pair to one: both sides, their difference and their product."""
    a, b = columns[::2], columns[1::2]
    return np.hstack([a, b, a - b, abs(a - b), a * b])


@dataclass
class Describer:
    """Makes the :class:`Table` of a batch. A tree's nodes count as a sequence, in post-order."""

    #: What is read, of words, tags, relations, features and bags.
    kinds: Collection[str]
    #: The description of the training examples, and how many trees of each are read.
    trained: CorpusInfo
    arity: int
    #: The layer that gives a batch's nodes their pretrained vectors, if there are any.
    word_vectors: Any = None
    #: The features of the nodes that have one of these terms are also summed apart.
    groups: dict[str, int] = field(default_factory=dict)

    def choose_groups(self, trees: Sequence[Graph]) -> None:
        """Take the terms that most of these training trees have as ``groups``."""
        if (features := self._features(trees[0])) is not None:
            found = Counter(chain(*(dict.fromkeys(chain(*self._roles(tree))) for tree in trees)))
            commonest = found.most_common(_MOST_SUMS // features.shape[1])
            self.groups = {term: number for number, (term, _) in enumerate(commonest)}

    def _features(self, tree: Graph) -> Array | None:
        return tree.features if "features" in self.kinds else None

    def _words(self, tree: Graph) -> list[str]:
        return [word.lower() for word in tree.words] if "words" in self.kinds else []

    def _symbols(self, tree: Graph) -> list[list[str]]:
        """For each node, its word, tag and relation, and the kinds of its edges, as terms."""
        terms: list[list[str]] = [[] for _ in tree.tags]
        columns = {"words": tree.node_words, "tags": tree.tags, "relations": tree.relations}
        for kind in columns.keys() & self.kinds:
            for own, symbol in zip(terms, columns[kind] or (), strict=False):
                if symbol is not None:
                    own.append(f"{kind}\0{symbol}")
        if not isinstance(tree, Tree):
            kinds = tree.edge_relations or [None] * len(tree.edges)
            for (source, destination), relation in zip(tree.edges.tolist(), kinds, strict=True):
                terms[source].append(f"out\0{relation}")
                terms[destination].append(f"in\0{relation}")
        return list(map(sorted, terms))

    def _roles(self, tree: Graph) -> list[list[str]]:
        """For each node, its symbols, and whether it is the root or one of the first two."""
        roles = self._symbols(tree)
        for node in tree.sinks.tolist():
            roles[node].append("root")
        for node, own in enumerate(roles[:2]):
            own.append(f"node {node}")
        return roles

    def _bags(self, tree: Graph) -> Sequence[Sequence[str]]:
        bags = tree.bags if "bags" in self.kinds else None
        return [[f"bags\0{word}" for word in bag] for bag in bags or [()] * len(tree)]

    def _terms(self, tree: Graph) -> list[str]:
        """The symbols, the n-grams of tags, and what stands at each end."""
        symbols, words = self._symbols(tree), self._words(tree)
        terms = list(chain(*symbols, *self._bags(tree)))
        terms += ["\0".join(own) for own in symbols if len(own) > 1]
        terms += _grams(tree.tags if "tags" in self.kinds else (), (2, 3))
        terms += [f"{at}\0{term}" for at in _places(len(tree)) for term in symbols[at]]
        terms += [f"{at}\0{words[at]}" for at in _places(len(words))]
        if not isinstance(tree, Tree):  # The corner of its adjacency matrix.
            terms += map(str, tree.edges[(tree.edges < 2 * _END).all(1)].tolist())
        return terms

    def _edge_features(self, graph: Graph) -> Array:
        """A row for each edge, with the columns of training even where a graph has no edges."""
        width = self.trained.edge_feature_width * ("features" in self.kinds)
        found = with_names(graph, edge_feature_names=self.trained.edge_feature_names).edge_features
        return found if width and found is not None else np.full((len(graph.edges), width), np.nan)

    def _numbers(self, tree: Graph) -> Array:
        """The tree's size, and pools of its features."""
        features = self._features(tree)
        parts: list[Any] = [[len(tree), len(self._words(tree))], *_pools(features)]
        if features is not None:
            sums, values = np.zeros((len(self.groups), features.shape[1])), np.nan_to_num(features)
            for own, roles in zip(values, self._roles(tree), strict=True):
                sums[[self.groups[role] for role in roles if role in self.groups]] += own
            parts.append(sums.ravel())
        if self.trained.edge_feature_width:
            parts += _pools(self._edge_features(tree))
        return np.concatenate(parts)

    def _node_vectors(self, batch: Batch) -> Array:
        if self.word_vectors is None:
            return np.zeros((batch.num_nodes, 0), np.float32)
        vectors: Array = self.word_vectors(batch).float().numpy(force=True)
        return vectors

    def examples(self, batch: Batch) -> Table:
        """A row for each example. A pair also has features of its difference."""
        trees = batch.trees
        terms, numbers = list(map(self._terms, trees)), np.stack([*map(self._numbers, trees)])
        at_nodes, starts = self._node_vectors(batch), np.cumsum([0, *map(len, trees[:-1])])
        lengths = np.array([[max(len(tree.words), 1)] for tree in trees], np.float32)
        means = np.add.reduceat(at_nodes, starts) / lengths
        vectors = np.hstack([means, np.maximum.reduceat(at_nodes, starts)])
        words = list(map(self._words, trees))
        text = [list(_grams(own, (1, 2, 3))) for own in words]
        if self.arity == 1:
            return Table(_counts(text, terms), numbers, vectors)
        pairs = [slice(at, at + 2) for at in range(0, len(trees), 2)]
        counts = _counts(
            [_pair_terms(*text[pair]) + _replacements(*words[pair]) for pair in pairs],
            [_pair_terms(*terms[pair]) for pair in pairs],
        )
        overlaps = [[x for own in (words, text, terms) for x in _overlap(*own[p])] for p in pairs]
        return Table(counts, np.c_[_paired(numbers), overlaps], _paired(means))

    def _node_terms(self, tree: Graph) -> list[list[str]]:
        """For each node, its own terms, and those of its neighbours among nodes and among words."""
        roles = self._roles(tree)
        terms = [[*own, *bag] for own, bag in zip(roles, self._bags(tree), strict=True)]
        padded = [["<"], ["<"], *self._symbols(tree), [">"], [">"]]
        for at, own in enumerate(terms, 2):
            own += [f"{step}\0{term}" for step in (-2, -1, 1, 2) for term in padded[at + step]]
            own += ["\0".join([str(step), *padded[at], *padded[at + step]]) for step in (-1, 0, 1)]
        words = ["<", "<", *self._words(tree), ">", ">"]
        for at, node in enumerate(tree.word_nodes if "words" in self.kinds else (), 2):
            terms[node] += [f"word {step}\0{words[at + step]}" for step in (-2, -1, 0, 1, 2)]
            terms[node] += [f"ending\0{words[at][-size:]}" for size in (1, 2, 3)]
        return terms

    def nodes(self, batch: Batch) -> Table:
        """A row for each node, which also has the features of the nodes before and after it."""
        terms, numbers = list[list[str]](), []
        for tree in batch.trees:
            places, features = np.arange(len(tree)), self._features(tree)
            columns: list[Array] = [places, places[::-1]]
            if features is not None:
                padded = np.pad(features, [(1, 1), (0, 0)], constant_values=np.nan)
                columns += [features, padded[:-2], padded[2:]]
            of_edges = np.nan_to_num(self._edge_features(tree))
            columns.append(incoming := np.zeros((len(tree), of_edges.shape[1])))
            np.add.at(incoming, tree.edges[:, 1], of_edges)
            terms += self._node_terms(tree)
            numbers.append(np.column_stack(columns).astype(float))
        return Table(
            _counts([[]] * len(terms), terms), np.vstack(numbers), self._node_vectors(batch)
        )
