"""Checking new trees against the features and tags that training saw. This imports no torch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import compress

import numpy as np

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.tree import Tree, with_names

from .facts import Facts


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few names in quotes, for a message."""
    more = f" and {len(names) - most} more" * (len(names) > most)
    return ", ".join(map(repr, names[:most])) + more


class InputChecker:
    """Gives trees the features that a model reads, in its order, and refuses those that lack them.

    It warns once of each feature and each tag that training never saw.
    """

    def __init__(self, facts: Facts, known_tags: Iterable[str]) -> None:
        self._facts, self.known_tags = facts, frozenset(known_tags)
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
            # Tags that start with @ come from binarising, and are none of the user's.
            new = (tag for tree in trees for tag in tree.tags if tag not in known and tag[0] != "@")
            self._warn("tags that training never saw are all read alike: %s", new)
        return trees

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
