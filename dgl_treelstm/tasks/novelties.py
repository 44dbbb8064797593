"""Matching new trees to what training saw, and saying once what it never saw."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.tree import Tree, with_names

from .facts import Facts


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" * (len(names) > most)
    return ", ".join(map(repr, names[:most])) + more


class Novelties:
    """One model's memory of what it has warned of."""

    def __init__(self) -> None:
        self._said: set[tuple[str, str]] = set()

    def warn(self, message: str, names: Iterable[str]) -> None:
        if new := [name for name in dict.fromkeys(names) if (message, name) not in self._said]:
            self._said.update((message, name) for name in new)
            log.warning(message, listed(new))

    def of_tags(self, trees: Iterable[Tree], known: Vocabulary) -> None:
        """The tags that binarising adds are none of the user's."""
        tags = (tag for tree in trees for tag in tree.tags if tag not in known and tag[0] != "@")
        self.warn("tags that training never saw are all read alike: %s", tags)

    def matched(self, tree: Tree, facts: Facts) -> Tree:
        """With just the features that a model reads, in its order, given the model's facts."""
        width, scales = facts.feature_width, facts.feature_scales
        if "features" not in facts.inputs:
            if tree.features is not None and not width:
                self.warn("training saw no %s, so the model does not read them", ["features"])
            return tree
        if not scales:
            values = tree.features
            if values is None or values.shape[1] != width or np.isnan(values).any():
                raise InputError(
                    f"the model reads {width} features at each node, with none missing"
                )
            return tree
        names = [scale["name"] or f"column {n}" for n, scale in enumerate(scales, 1)]
        needed = [column for column, scale in enumerate(scales) if not scale["gaps"]]
        if scales[0]["name"] is None:
            if tree.feature_names or tree.features is None or tree.features.shape[1] != len(names):
                cause = f"the model reads {len(names)} features at each node, without names"
                raise InputError(f"{cause}, but this tree has {_described(tree)}")
        elif tree.feature_names != tuple(names):
            tree = self._by_name(tree, names, bool(needed))
        if (gaps := np.isnan(np.asarray(tree.features)[:, needed])).any():
            message = "features that were never missing in training are taken at their mean: %s"
            self.warn(message, (names[needed[at]] for at in np.flatnonzero(gaps.any(0))))
        return tree

    def _by_name(self, tree: Tree, names: list[str], needs_some: bool) -> Tree:
        own = tree.feature_names or ()
        unknown = set(own).difference(names)
        if len(unknown) == len(own) and (needs_some or (tree.features is not None and not own)):
            cause = f"the model reads the features {listed(names)}"
            raise InputError(f"{cause}, but this tree has {_described(tree)}")
        if unknown:
            present = compress(own, ~np.isnan(np.asarray(tree.features)).all(0))
            message = "features that training never saw are not read: %s"
            self.warn(message, (name for name in present if name in unknown))
        return with_names(tree, names)


def _described(tree: Tree) -> str:
    if tree.feature_names:
        return listed(tree.feature_names)
    return "none" if tree.features is None else f"{tree.features.shape[1]} without names"
