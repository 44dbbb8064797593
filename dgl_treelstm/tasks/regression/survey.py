"""What ``regress`` learns of its training data before the first step: columns and their scales."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dgl_treelstm.data.reading.labels import as_number
from dgl_treelstm.models.features import ScaledFeatures, narrowed
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.tree import Tree, with_names

from .scales import Scales, survey_scale
from .trend import with_trend

Array = NDArray[np.float64]
#: A line is fitted on so many trees.
_SAMPLE = 3000


def as_rows(scores: Sequence[Any], count: int) -> Array:
    """The examples' labels, ``(examples, count)``, with NaN for none."""
    rows = [np.full(count, np.nan) if each is None else np.ravel(each) for each in scores]
    return np.array(rows, np.float64).reshape(len(rows), count)


def node_values(tree: Tree, names: Sequence[str | None]) -> Array:
    """``(nodes, names)``, with NaN where unknown. The name None stands for ``tree.targets``."""
    values = np.full((len(tree), len(names)), np.nan)
    for column, name in enumerate(names):
        if name is None and tree.targets:
            values[:, column] = [
                np.nan if x is None else as_number(str(x), "a node's target") for x in tree.targets
            ]
        elif name is not None and name in (own := tree.target_names or ()):
            values[:, column] = np.asarray(tree.target_values)[:, own.index(name)]
    return values


def has_node_targets(tree: Tree) -> bool:
    return any(target is not None for target in (tree.targets or ())[:-1])


def _node_names(trees: Sequence[Tree]) -> list[str | None]:
    names: list[str | None] = [None] * any(map(has_node_targets, trees))
    if not (names := names + list(trees[0].target_names or ())):
        raise InputError("node_loss is set, but no node below a root has a target")
    return names


def _known(values: Array) -> Array:
    return values[~np.isnan(values)]


def _column(trained: Array, whole: Array, scale: str, what: str) -> Values:
    column = survey_scale(_known(trained), float(_known(whole).min()), scale, what)
    low, high = _known(trained).min(), _known(trained).max()
    kind = "log" if column["floor"] else "linear"
    log.info("%s runs from %.4g to %.4g, and is learned on a %s scale", what, low, high, kind)
    return column


def _with_trends(
    columns: list[Values], values: Array, terms_of: Callable[[bool], Array], width: int
) -> list[Values]:
    standard = Scales(columns).standard(torch.from_numpy(values)).numpy()
    return [with_trend(*pair, terms_of, width) for pair in zip(columns, standard.T, strict=True)]


def _lines(
    trees: Sequence[Tree],
    labels: Array,
    of_trees: list[Values],
    of_nodes: list[Values],
    scales: list[Values],
    distinct: list[int],
) -> tuple[list[Values], list[Values]]:
    """Both kinds of column, with their trends.

    A line is judged by leaving out each row, so it sees only the ``distinct`` rows: one an input.
    """
    sample = distinct[:: -(-len(distinct) // _SAMPLE)]
    picked, scale = [trees[number] for number in sample], ScaledFeatures(scales)
    wanted = [name for each in scales if (name := each["name"])]
    given: Any = [with_names(tree, wanted).features for tree in picked]
    scaled, sizes = scale(narrowed(np.concatenate(given), scales)), np.array([*map(len, picked)])
    starts = sizes.cumsum() - sizes
    # A feature that most trees lack has too few values to be followed beyond them.
    is_common = np.logical_or.reduceat(scaled.numpy() != 0, starts).mean(0) >= 0.5

    @cache
    def at_nodes(plain: bool) -> Any:
        return (scale.without_logarithms(scaled) if plain else scaled).double().numpy() * is_common

    def at_roots(plain: bool) -> Any:
        terms = at_nodes(plain)
        return np.c_[terms[starts + sizes - 1], np.add.reduceat(terms, starts), sizes]

    if of_trees:
        of_trees = _with_trends(of_trees, labels[sample], at_roots, scaled.shape[1])
    if of_nodes:
        names, step = [each["name"] for each in of_nodes], len(scaled) // (10 * _SAMPLE) + 1
        values = np.concatenate([node_values(tree, names) for tree in picked])[::step]
        of_nodes = _with_trends(of_nodes, values, lambda x: at_nodes(x)[::step], scaled.shape[1])
    return of_trees, of_nodes


def survey_columns(
    trees: Sequence[Tree] | None,
    scores: Sequence[Any],
    whole: Mapping[str, Sequence[Any]],
    settings: Any,
    feature_scales: list[Values] | None,
    distinct: list[int],
) -> Values:
    """``trees`` is None for pairs. ``of_trees`` and ``of_nodes`` are columns of :class:`Scales`."""
    count = max((np.size(each) for each in scores if each is not None), default=0)
    labels, all_labels = (
        as_rows(each if count else [], count) for each in (scores, whole["scores"])
    )
    if count and not np.ptp(labels[~np.isnan(labels[:, 0])], axis=0).any():
        same = next(each for each in scores if each is not None)
        raise InputError(f"every example has the score {same}: there is nothing to learn")
    if settings.scale == "levels":
        if count > 1:
            raise InputError(f"the scale levels takes one score for an example, not {count}")
        return {"scores": [labels.min(), labels.max()]}
    of_trees = [
        _column(*pair, settings.scale, "the score" if count == 1 else f"score {number}")
        for number, pair in enumerate(zip(labels.T, all_labels.T, strict=True), 1)
    ]
    of_nodes, is_shared = list[Values](), False
    if settings.node_loss:
        if trees is None:
            raise InputError("node_loss needs one tree for an example, not a pair")
        of_nodes = _node_columns(trees, whole["tree_a"], settings.scale)
        names = [column["name"] for column in of_nodes]
        roots = np.array([node_values(tree, names)[-1] for tree in trees])
        is_shared = len(names) >= count > 0 and np.allclose(
            roots[:, :count], labels, rtol=0, atol=1e-5 * np.nanstd(labels), equal_nan=True
        )
    if feature_scales and trees is not None:
        of_trees, of_nodes = _lines(trees, labels, of_trees, of_nodes, feature_scales, distinct)
    return {"of_trees": of_trees, "of_nodes": of_nodes, "is_shared": is_shared}


def _node_columns(trees: Sequence[Tree], whole: Sequence[Tree], scale: str) -> list[Values]:
    names = _node_names(trees)
    trained, everywhere = (
        np.concatenate([node_values(tree, names) for tree in part]).T for part in (trees, whole)
    )
    columns = [
        {"name": name} | _column(own, all_, scale, f"the nodes' {name or 'target'}")
        for name, own, all_ in zip(names, trained, everywhere, strict=True)
        if len(_known(own))
    ]
    if not columns:
        raise InputError("node_loss is set, but no node of the training examples has a target")
    return columns
