"""Checking new trees against the features and symbols that training saw. This imports no torch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import chain, compress

import numpy as np

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.tree import Tree, with_names

from .facts import Facts

#: Unseen tags get a warning if a batch has at least so many, and they are this share of its tags.
_MANY_TAGS, _LARGE_SHARE = 10, 0.2


def _symbols(kind: str, trees: Iterable[Tree]) -> list[str]:
    """All the ``words``, ``tags``, ``relations`` or words in ``bags`` of some trees."""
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
        #: For each kind of symbol that the model reads, but for words, those that training saw.
        self._known = {kind: frozenset(vocabularies[kind]) for kind in kinds}
        self._known |= {"tags": self.known_tags} if facts.reads_tags else {}
        scales = facts.feature_scales or []
        self._names = tuple(scale["name"] or f"column {n}" for n, scale in enumerate(scales, 1))
        self._never_missing = np.array([not scale["gaps"] for scale in scales], bool)
        self._warned: set[tuple[str, str]] = set()

    def trees(
        self, examples: Iterable[Example], trees_of: Callable[[Example], Iterable[Tree]]
    ) -> list[Tree]:
        """The checked trees of all the examples. An error names its example's file and line."""
        trees: list[Tree] = []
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
        return trees

    def unknown_shares(self, trees: Sequence[Tree], unknown_words: set[str]) -> list[float]:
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

    def _with_features(self, tree: Tree) -> Tree:
        width, scales, values = self._facts.feature_width, self._facts.feature_scales, tree.features
        if "features" not in self._facts.inputs:
            if values is not None and not width:
                self._warn("training saw no %s, so the model does not read them", ["features"])
            return tree
        if not scales:
            if values is None or values.shape[1] != width or np.isnan(values).any():
                raise InputError(
                    f"the model reads {width} features at each node, with none missing"
                )
            return tree
        if scales[0]["name"] is None:
            if tree.feature_names or values is None or values.shape[1] != len(scales):
                cause = f"the model reads {len(scales)} features at each node, without names"
                raise InputError(f"{cause}, but this tree has {_described(tree)}")
        elif tree.feature_names != self._names:
            tree = self._by_name(tree)
        if (gaps := np.isnan(np.asarray(tree.features)) & self._never_missing).any():
            message = "features that were never missing in training are taken at their mean: %s"
            self._warn(message, compress(self._names, gaps.any(0)))
        return tree

    def _by_name(self, tree: Tree) -> Tree:
        own = tree.feature_names or ()
        unknown = set(own).difference(self._names)
        is_unnamed = tree.features is not None and not own
        if len(unknown) == len(own) and (is_unnamed or self._never_missing.any()):
            cause = f"the model reads the features {listed(self._names)}"
            raise InputError(f"{cause}, but this tree has {_described(tree)}")
        if unknown:
            present = compress(own, ~np.isnan(np.asarray(tree.features)).all(0))
            message = "features that training never saw are not read: %s"
            self._warn(message, (name for name in present if name in unknown))
        return with_names(tree, self._names)


def _described(tree: Tree) -> str:
    if tree.feature_names:
        return listed(tree.feature_names)
    return "none" if tree.features is None else f"{tree.features.shape[1]} without names"
