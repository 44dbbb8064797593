"""What ``regress`` learns of its training data before the first step: columns and their scales."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dgl_treelstm.data.reading.labels import as_number
from dgl_treelstm.models.features import ScaledFeatures, narrowed
from dgl_treelstm.support.errors import InputError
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


def node_values(trees: Iterable[Tree], names: Sequence[str | None]) -> Array:
    """The targets with these names at all the trees' nodes, ``(nodes, names)``, or else NaN.

    The name None stands for ``tree.targets``.
    """
    return np.concatenate([_values_of(tree, names) for tree in trees])


def _values_of(tree: Tree, names: Sequence[str | None]) -> Array:
    values = np.full((len(tree), len(names)), np.nan)
    for column, name in enumerate(names):
        if name is None and tree.targets:
            values[:, column] = _as_numbers(tree.targets)
        elif name is not None and name in (own := tree.target_names or ()):
            values[:, column] = np.asarray(tree.target_values)[:, own.index(name)]
    return values


def _as_numbers(targets: tuple[Any, ...]) -> Sequence[float]:
    """Nodes' targets as numbers, and NaN for None. Ordinary numbers need no reading."""
    numbers = [np.nan] * len(targets)
    for node, target in enumerate(targets):
        if type(target) in (int, float) and abs(target) < 1e30:
            numbers[node] = target
        elif target is not None:
            numbers[node] = as_number(str(target), "a node's target")
    return numbers


def _with_trends(
    columns: list[Values], scores: Array, terms: Sequence[Array], width: int
) -> list[Values]:
    standard = Scales(columns).standard(torch.from_numpy(scores)).numpy()
    return [with_trend(*pair, terms, width) for pair in zip(columns, standard.T, strict=True)]


def _fit_lines(
    trees: Sequence[Tree],
    labels: Array,
    of_trees: list[Values],
    of_nodes: list[Values],
    scales: list[Values],
) -> tuple[list[Values], list[Values]]:
    """Both kinds of column again, each with a line from the features if one fits."""
    scale, wanted = ScaledFeatures(scales), [name for each in scales if (name := each["name"])]
    given: Any = [with_names(tree, wanted).features for tree in trees]
    scaled, sizes = scale(narrowed(np.concatenate(given), scales)), np.array([*map(len, trees)])
    starts, width = sizes.cumsum() - sizes, scaled.shape[1]
    # A feature that most trees lack has too few values to be followed beyond them.
    is_common = np.logical_or.reduceat(scaled.numpy() != 0, starts).mean(0) >= 0.5
    at_nodes = [x.double().numpy() * is_common for x in (scaled, scale.without_logarithms(scaled))]
    if of_trees:
        has_root = isinstance(trees[0], Tree)
        terms = [
            np.c_[x[starts + sizes - 1] * has_root, np.add.reduceat(x, starts), sizes]
            for x in at_nodes
        ]
        of_trees = _with_trends(of_trees, labels, terms, width)
    if of_nodes:
        step = len(scaled) // (10 * _SAMPLE) + 1
        values = node_values(trees, [column["name"] for column in of_nodes])
        of_nodes = _with_trends(of_nodes, values[::step], [x[::step] for x in at_nodes], width)
    return of_trees, of_nodes


def survey_columns(
    trees: Sequence[Tree] | None,
    scores: Sequence[Any],
    whole: Mapping[str, Sequence[Any]],
    settings: Any,
    feature_scales: list[Values] | None,
    distinct: list[int],
) -> Values:
    """The keywords of :class:`Regress`: how each score of a tree or a node is scaled.

    ``trees`` is None for pairs. ``of_trees`` and ``of_nodes`` in the result are columns of
    :class:`Scales`, and ``is_shared`` says that a tree's scores are its root's first targets.
    """
    count = max((np.size(each) for each in scores if each is not None), default=0)
    labels, all_labels = (
        as_rows(each if count else [], count) for each in (scores, whole["scores"])
    )
    if count and not np.ptp(labels[~np.isnan(labels[:, 0])], axis=0).any():
        same = next(each for each in scores if each is not None)
        raise InputError(f"every example has the score {same}: there is nothing to learn")
    if not count and not settings.node_loss:
        raise InputError("the examples have no scores; for targets at nodes, see --node-loss")
    if settings.scale == "levels":
        if count > 1:
            raise InputError(f"the scale levels takes one score for an example, not {count}")
        return {"scores": [labels.min(), labels.max()]}
    of_trees = [
        survey_scale(*pair, settings.scale, "the score" if count == 1 else f"score {number}")
        for number, pair in enumerate(zip(labels.T, all_labels.T, strict=True), 1)
    ]
    if count == 1 and trees is not None and _are_query_times(labels[:, 0], trees):
        of_trees[0]["name"] = "time"
    of_nodes, is_shared = list[Values](), False
    if settings.node_loss:
        if trees is None:
            raise InputError("node_loss needs one tree for an example, not a pair")
        of_nodes = _node_columns(trees, whole["tree_a"], settings.scale)
        names = [column["name"] for column in of_nodes]
        roots = np.array([_values_of(tree, names)[-1] for tree in trees])
        is_shared = (
            isinstance(trees[0], Tree)
            and len(names) >= count > 0
            and np.allclose(
                roots[:, :count], labels, rtol=0, atol=1e-5 * np.nanstd(labels), equal_nan=True
            )
        )
    if feature_scales and trees is not None:
        # A line is judged by leaving out each row, so it sees only one row of each input.
        sample = distinct[:: -(-len(distinct) // _SAMPLE)]
        picked = [trees[number] for number in sample]
        labels = labels[sample] if count else labels
        of_trees, of_nodes = _fit_lines(picked, labels, of_trees, of_nodes, feature_scales)
    return {"of_trees": of_trees, "of_nodes": of_nodes, "is_shared": is_shared}


def _are_query_times(labels: Array, trees: Sequence[Tree]) -> bool:
    """Whether the labels are the times of query plans, in milliseconds, so that a page may say so.

    Users may give labels of their own. A query takes a little longer than its plan's root.
    """
    if "time_per_loop" not in (trees[0].target_names or ()):
        return False
    roots = np.array([_values_of(tree, ["time"])[-1, 0] for tree in trees])
    return bool(np.mean((0.99 * roots <= labels) & (labels <= 1.5 * roots + 1)) > 0.8)


def _node_columns(trees: Sequence[Tree], whole: Sequence[Tree], scale: str) -> list[Values]:
    """A column of :class:`Scales` for each target that some training node has."""
    end = -1 if isinstance(trees[0], Tree) else None  # A root's target is its tree's score.
    has_plain = any(x is not None for tree in trees for x in (tree.targets or ())[:end])
    names = [None] * has_plain + list(trees[0].target_names or ())
    if not names:
        raise InputError("node_loss is set, but no node below a root has a target")
    trained, everywhere = node_values(trees, names).T, node_values(whole, names).T
    columns = [
        {"name": name} | survey_scale(own, all_, scale, f"the nodes' {name or 'target'}")
        for name, own, all_ in zip(names, trained, everywhere, strict=True)
        if not np.isnan(own).all()
    ]
    if not columns:
        raise InputError("node_loss is set, but no node of the training examples has a target")
    return columns
