"""Checking new trees against the features and symbols that training saw. This imports no torch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.graph import Graph
from dgl_treelstm.trees.tree import Tree, with_names

from .facts import Facts

#: Unseen tags get a warning if a batch has at least so many, and they are this share of its tags.
_MANY_TAGS, _LARGE_SHARE = 10, 0.2
_UNREAD = "training saw no %s, so the model does not read them"


def _symbols(kind: str, trees: Iterable[Graph]) -> list[str]:
    """All the symbols of some trees: ``words``, ``tags``, ``bags`` or a kind of relations."""
    columns = [getattr(tree, "node_words" if kind == "words" else kind) or () for tree in trees]
    return list(filter(None, chain(*chain(*columns)) if kind == "bags" else chain(*columns)))


def _given(kind: str, symbols: Collection[str]) -> Collection[str]:
    """The user's own symbols. Tags that start with @ come from binarising."""
    return [tag for tag in symbols if tag[0] != "@"] if kind == "tags" else symbols


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few names in quotes, for a message."""
    more = f" and {len(names) - most} more" * (len(names) > most)
    return ", ".join(map(repr, names[:most])) + more


class InputChecker:
    """Gives trees the features that a model reads, in its order, and refuses those that lack them.

    It warns once of each feature that training never saw, and of such tags where they are many.
    """

    def __init__(self, facts: Facts, vocabularies: Mapping[str, Iterable[str]]) -> None:
        self._facts, self.known_tags = facts, frozenset(vocabularies["tags"])
        kinds = {"relations", "bags"}.intersection(facts.inputs.split("+"), vocabularies)
        kinds |= {"edge_relations"} & vocabularies.keys()
        #: For each kind of symbol that the model reads, but for words, those that training saw.
        self._known = {kind: frozenset(vocabularies[kind]) for kind in kinds}
        self._known |= {"tags": self.known_tags} if facts.reads_tags else {}
        self._of_nodes = _Features(facts.feature_scales or [], "", self._warn)
        self._of_edges = _Features(facts.edge_feature_scales or [], "edge_", self._warn)
        self._warned: set[tuple[str, str]] = set()

    def trees(
        self, examples: Iterable[Example], trees_of: Callable[[Example], Iterable[Graph]]
    ) -> list[Any]:
        """The checked trees of all the examples. An error names its example's file and line."""
        trees: list[Graph] = []
        for example in examples:
            try:
                trees += map(self._with_features, trees_of(example))
            except InputError as error:
                raise InputError(error.cause, example.file, example.line) from None
        known = self.known_tags
        if self._facts.reads_tags and not all(known.issuperset(tree.tags) for tree in trees):
            tags = _given("tags", _symbols("tags", trees))
            new = [tag for tag in tags if tag not in known]
            if len(new) >= max(_MANY_TAGS, _LARGE_SHARE * len(tags)):
                self._warn("tags that training never saw are all read alike: %s", new)
        if (known := self._known.get("edge_relations", frozenset())) and (
            new := [kind for kind in _symbols("edge_relations", trees) if kind not in known]
        ):
            self._warn("kinds of edges that training never saw are all read alike: %s", new)
        if "bags" in self._known and any(isinstance(x, Dag) and not x.bags for x in trees):
            note = "the model reads %s, which a graph lacks: keep an x of integers as in training"
            self._warn(note, ["bags"])
        return trees

    def unknown_shares(self, trees: Sequence[Graph], unknown_words: set[str]) -> list[float]:
        """For each example among a batch's trees, the share that the model does not know.

        Words, tags, relations and the words in bags each have their own share, and the largest
        counts. Familiar tags therefore do not hide that all the words are new.
        """
        arity = self._facts.arity
        examples = [trees[start : start + arity] for start in range(0, len(trees), arity)]
        unknown = {kind: set(_symbols(kind, trees)) - known for kind, known in self._known.items()}
        shares = [0.0] * len(examples)
        for kind, new in {**unknown, "words": unknown_words}.items():
            for number, own in enumerate(examples if _given(kind, new) else ()):
                if not new.isdisjoint(symbols := _symbols(kind, own)):
                    given = _given(kind, symbols)
                    share = sum(map(new.__contains__, given)) / max(len(given), 1)
                    shares[number] = max(shares[number], share)
        return shares

    def _warn(self, message: str, names: Iterable[str]) -> None:
        if new := [name for name in dict.fromkeys(names) if (message, name) not in self._warned]:
            self._warned.update((message, name) for name in new)
            log.warning(message, listed(new))

    def _with_features(self, tree: Graph) -> Graph:
        width, scales, values = self._facts.feature_width, self._facts.feature_scales, tree.features
        if self._facts.edge_feature_scales and len(tree.edges):
            tree = self._of_edges.aligned(tree)
        elif self._facts.reads_edges and tree.edge_features is not None:
            self._warn(_UNREAD, ["edge_features"])
        if self._facts.reads_edges and tree.edge_relations and "edge_relations" not in self._known:
            self._warn(_UNREAD, ["edge_relations"])
        if "features" not in self._facts.inputs:
            if values is not None and not width:
                self._warn(_UNREAD, ["features"])
            return tree
        if not scales:
            if values is None or values.shape[1] != width or np.isnan(values).any():
                raise InputError(
                    f"the model reads {width} features at each node, with none missing"
                )
            return tree
        return self._of_nodes.aligned(tree)


class _Features:
    """The features that a model reads at nodes, or with the ``prefix`` ``edge_`` at edges."""

    def __init__(
        self, scales: list[Values], prefix: str, warn: Callable[[str, Iterable[str]], None]
    ) -> None:
        self._prefix, self._warn = prefix, warn
        self._are_named = any(scale["name"] is not None for scale in scales)
        self._names = tuple(scale["name"] or f"column {n}" for n, scale in enumerate(scales, 1))
        self._never_missing = np.array([not scale["gaps"] for scale in scales], bool)

    def _columns(self, tree: Graph) -> tuple[Any, tuple[str, ...]]:
        """The tree's matrix or None, and its names."""
        names = getattr(tree, f"{self._prefix}feature_names")
        return getattr(tree, f"{self._prefix}features"), names or ()

    def aligned(self, tree: Graph) -> Graph:
        """The tree with just these features, in this order."""
        (values, own), count = self._columns(tree), len(self._names)
        if not self._are_named:
            if own or values is None or values.shape[1] != count:
                place = "edge" if self._prefix else "node"
                raise self._refusal(f"{count} features at each {place}, without names", tree)
        elif own != self._names:
            tree = self._by_name(tree)
        if (gaps := np.isnan(self._columns(tree)[0]) & self._never_missing).any():
            message = "features that were never missing in training are taken at their mean: %s"
            self._warn(message, compress(self._names, gaps.any(0)))
        return tree

    def _by_name(self, tree: Graph) -> Graph:
        values, own = self._columns(tree)
        unknown = set(own).difference(self._names)
        is_unnamed = values is not None and not own
        if len(unknown) == len(own) and (is_unnamed or self._never_missing.any()):
            whose = "the edges'" if self._prefix else "the"
            raise self._refusal(f"{whose} features {listed(self._names)}", tree)
        if unknown:
            present = compress(own, ~np.isnan(values).all(0))
            message = "features that training never saw are not read: %s"
            self._warn(message, (name for name in present if name in unknown))
        return with_names(tree, **{f"{self._prefix}feature_names": self._names})

    def _refusal(self, wanted: str, tree: Graph) -> InputError:
        values, own = self._columns(tree)
        found = (
            listed(own) if own else "none" if values is None else f"{values.shape[1]} without names"
        )
        kind = "tree" if isinstance(tree, Tree) else "graph"
        return InputError(f"the model reads {wanted}, but this {kind} has {found}")
