"""One or several scores for each tree or pair, and for a tree's nodes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ..corpus.arrays import Corpus
from ..engines.fields import dense
from ..models.features import ScaledFeatures
from ..support.errors import InputError
from ..support.settings import Values
from ..trees.tree import Tree
from .driver import Metrics, Row
from .encoded import Encoded
from .head import HeadTask
from .module_driver import ONE_OR_PAIR
from .recipes import LIGHTLY_REGULARISED, recipes_from
from .regression_metrics import conformal_quantile, score_metrics
from .regression_survey import as_rows, node_values, survey_columns
from .rows import score_rows
from .scales import Levels, Scales
from .settings import RegressSettings
from .trend import Trend

_MOST_POINTS = 1000


def _plain(values: list[float]) -> float | list[float]:
    return values[0] if len(values) == 1 else values


class Regress(HeadTask):
    """The head has a column for each of an example's scores, then one for each target at nodes.

    Where only nodes have targets, a tree's scores are its root's.
    """

    inputs = ONE_OR_PAIR
    targets: ClassVar = {"scores": None}
    settings_type = RegressSettings
    recipes = recipes_from(LIGHTLY_REGULARISED)

    @staticmethod
    def suited_settings(corpus: Corpus, settings: RegressSettings) -> Values:
        has_nodes = corpus.about["target_names"] and corpus.arity == 1
        return {"node_loss": 1.0} if has_nodes else {}

    @staticmethod
    def survey(
        tree_a: Sequence[Tree],
        scores: Sequence[Any],
        whole: Mapping[str, Sequence[Any]],
        settings: RegressSettings,
        feature_scales: list[Values] | None,
        arity: int,
    ) -> Values:
        return survey_columns(
            tree_a if arity == 1 else None, scores, whole, settings, feature_scales
        )

    @staticmethod
    def signature(learned: Values) -> Values:
        columns = learned.get("of_trees") or learned.get("of_nodes") or ()
        kinds = ["log" if column["floor"] else "linear" for column in columns]
        return {"scale": ",".join(kinds) or "levels"}

    def __init__(
        self,
        *,
        scores: Sequence[float] = (),
        of_trees: Sequence[Values] = (),
        of_nodes: Sequence[Values] = (),
        is_shared: bool = False,
        **shared: Any,
    ) -> None:
        columns, has_interval = [*of_trees, *of_nodes], shared["settings"].interval > 0
        scale: Any = Levels(*scores) if scores else Scales(columns, has_interval)
        super().__init__(outputs=scale.outputs, **shared)
        self.scale, self.has_interval, self._is_shared = scale, has_interval, is_shared
        #: How many scores an example has, which are the first columns.
        self.count = len(of_trees) or scale.count
        self._names = [column["name"] for column in of_nodes]
        self._floors = [column["floor"] for column in columns] or [0.0]
        self.trend = Trend(columns, scale.outputs) if any("at_node" in c for c in columns) else None
        if scores:
            self.low, self.high = scores
        one = "q_error_geometric_mean" if self._floors[0] else "mean_squared_error"
        self.select = "pearson" if scores else one if self.count == 1 else "loss"

    @property
    def lower_is_better(self) -> Any:
        return _Costs()

    # From states to outputs.

    def _features(self, tree: Encoded) -> Tensor:
        inputs = next(part for part in self.encoder.modules() if isinstance(part, ScaledFeatures))
        return dense(inputs.lookup(tree.batch))

    def logits(self, *inputs: Encoded) -> Tensor:
        outputs = super().logits(*inputs)
        if self.trend is None:
            return outputs
        batch = inputs[0].batch
        with torch.autocast(batch.device.type, enabled=False):
            line: Tensor = self.trend(self._features(inputs[0]), batch.roots, batch.tree_ids)
        return outputs + line

    def _at_nodes(self, tree: Encoded) -> Tensor:
        outputs: Tensor = self.head(tree.states).float()
        with torch.autocast(outputs.device.type, enabled=False):
            return outputs + (self.trend.of_nodes(self._features(tree)) if self.trend else 0)

    # Targets, each with a row for a tree or a node, and NaN in the columns that it lacks.

    def _of_trees(self, scores: Sequence[Any]) -> Tensor:
        gold = np.full((len(scores), self.scale.count), np.nan)
        gold[:, : self.count] = as_rows(scores, self.count)
        return torch.from_numpy(gold)

    def _of_nodes(self, tree: Encoded) -> Tensor:
        gold = np.full((tree.batch.num_nodes, self.scale.count), np.nan)
        values = [node_values(each, self._names) for each in tree.batch.trees]
        gold[:, -len(self._names) :] = np.concatenate(values)
        return torch.from_numpy(gold)

    def check_targets(self, scores: Any) -> None:
        if scores is None:
            return
        if np.size(scores) != self.count:
            raise InputError(f"the model predicts {self.count} score(s), not {np.size(scores)}")
        for score, floor in zip(np.ravel(scores), self._floors, strict=False):
            if floor and score < 0:
                raise InputError(f"the score {score:g} is negative, but the model's scale is log")

    def _summed_losses(self, outputs: Tensor, gold: Tensor, own: bool = False) -> Tensor:
        """For each row."""
        losses: Tensor = outputs[:, :1] * 0 if own else self.scale.losses(outputs, gold)
        if self.has_interval:
            losses = losses + self.scale.deviation_losses(outputs, gold)
        return losses.sum(1)

    def loss(self, *columns: Any) -> Tensor:
        *inputs, scores = columns
        outputs = self(*inputs).float()
        gold = self._of_trees(scores).to(outputs.device, non_blocking=True)
        loss = self._summed_losses(outputs, gold, self.own_loss is not None).mean() / self.count
        if self.own_loss is not None and (
            known := [n for n, x in enumerate(scores) if x is not None]
        ):
            pair = (x[known, : self.count].squeeze(1).float() for x in (self.scale(outputs), gold))
            loss = loss + self.own_loss(*pair) * len(known) / len(scores)
        if self._names:
            gold, trees = self._of_nodes(inputs[0]).to(outputs.device), inputs[0].batch.tree_ids
            known = outputs.new_zeros(len(outputs)).index_add(
                0, trees, (~gold.isnan()).sum(1).float()
            )
            at_nodes = (
                self._summed_losses(self._at_nodes(inputs[0]), gold) / known.clamp(min=1)[trees]
            )
            loss = loss + self.settings.node_loss * at_nodes.sum() / len(outputs)
        return loss

    # Predicting.

    def _estimates(self, logits: Tensor, first: int, count: int) -> dict[str, Tensor]:
        logits = logits.double()
        found = {"score": self.scale(logits)}
        if self.has_interval:
            found["low"], found["high"] = self.scale.bounds(logits)
        columns = first if count == 1 else slice(first, first + count)
        return {key: values[:, columns] for key, values in found.items()}

    def outputs(self, *inputs: Encoded) -> dict[str, Tensor]:
        return self._estimates(self(*inputs), 0, self.count)

    def predict(self, *inputs: Encoded) -> list[Row]:
        return score_rows(self.outputs(*inputs))

    def predict_nodes(self, tree: Encoded) -> list[Row]:
        """A node's ``score`` is its first target, unless nodes have the same ones as the tree."""
        if not self._names:
            raise InputError("this model was trained without node_loss, so it scores no nodes")
        first, logits = self.scale.count - len(self._names), self._at_nodes(tree)[tree.node_rows]
        count = self.count if self._is_shared or not first else 1
        nodes = score_rows(self._estimates(logits, first, count))
        for node, values in zip(nodes, self.scale(logits)[:, first:].tolist(), strict=True):
            if named := {name: x for name, x in zip(self._names, values, strict=True) if name}:
                node["values"] = named
        rows, remaining = self.predict(tree), iter(nodes)
        for row, given in zip(rows, tree.trees, strict=True):
            pairs = zip(given.tags, given.node_words, strict=True)
            own = [next(remaining) | {"tag": tag, "word": word} for tag, word in pairs]
            own[-1] |= row if self._is_shared else {}
            row |= {"tree": given.to_brackets(), "nodes": own}
        return rows

    def support(self, logits: Tensor, decided: Tensor) -> Tensor:
        """The first score, or on a log scale its logarithm."""
        if self._floors[0]:
            values: Tensor = self.scale.center[0] + self.scale.spread[0] * logits[:, 0]
        else:
            values = self.scale(logits)[:, 0]
        return values.to(logits.dtype)

    # Measuring.

    def _compared(self, outputs: Tensor, gold: Tensor) -> Any:
        """``(rows, 4, columns)``: true and predicted scores, the loss, and the error over σ."""
        outputs, gold = outputs.double(), gold.to(outputs.device)
        parts = [gold, self.scale(outputs), self.scale.losses(outputs, gold), gold]
        if self.has_interval:
            parts[3] = self.scale.errors(outputs, gold).abs() / self.scale.deviations(outputs)
        return torch.stack(parts, 1).cpu().numpy()

    def rows_for_metrics(self, *columns: Any) -> list[Row]:
        """``compared`` has a row for the tree, and then one for each node."""
        *inputs, scores = columns
        parts = [self._compared(self(*inputs), self._of_trees(scores))[:, None]]
        if self._names:
            nodes = self._compared(self._at_nodes(inputs[0]), self._of_nodes(inputs[0]))
            parts.append(np.split(nodes, inputs[0].batch.roots.cpu().numpy()[:-1] + 1))
        return [
            {
                "predicted": _plain(own[0][0, 1, : self.count].tolist()),
                "loss": float(sum(part[:, 2].sum() for part in own)),
                "compared": np.concatenate(own),
            }
            for own in zip(*parts, strict=True)
        ]

    def _by_column(self, rows: list[Row]) -> list[Any]:
        """For each column, the four parts of ``compared`` where a true score is known."""
        columns = np.concatenate([row["compared"] for row in rows]).transpose(2, 1, 0)
        return [parts[:, ~np.isnan(parts[0])] for parts in columns]

    def review(self, rows: list[Row]) -> Metrics:
        """Calibrates the interval. ``points`` are the first column's true and predicted scores."""
        columns = self._by_column(rows)
        for column, parts in enumerate(columns if self.has_interval else ()):
            if parts.size:
                self.scale.reach[column] = conformal_quantile(parts[3], self.settings.interval)
        step = len(columns[0][0]) // _MOST_POINTS + 1
        return {"points": columns[0][:2, ::step].T.tolist()}

    def metrics(self, rows: list[Row], scores: list[Any]) -> Metrics:
        """Of several scores, each has its own with its number, and a correlation has their mean."""
        measured: list[Metrics] = []
        for column, (true, predicted, losses, distances) in enumerate(self._by_column(rows)):
            own = score_metrics(true, predicted, self._floors[column]) if len(true) else {}
            if own and self.has_interval:
                own["coverage"] = np.mean(distances <= float(self.scale.reach[column]))
            measured.append(own and own | {"loss": losses.mean()})
        main, at_nodes = measured[: self.count], measured[len(measured) - len(self._names) :]
        if not all(main):
            raise InputError("no example has a score to compare the prediction with")
        metrics = {
            name: np.mean([own[name] for own in main])
            for name in main[0]
            if all(name in own for own in main)
        }
        for number, own in enumerate(main if self.count > 1 else (), 1):
            metrics |= {f"{name}_{number}": value for name, value in own.items() if name != "loss"}
        for name, own in zip(self._names, at_nodes, strict=True):
            for key in ("q_error_median" if "q_error_median" in own else "mean_absolute_error",):
                if key in own:
                    metrics["_".join(filter(None, ("node", name, key)))] = own[key]
        return metrics

    def row_names(self) -> dict[str, list[Hashable]]:
        if isinstance(self.scale, Levels):
            return {}
        names = [*range(self.scale.count - len(self._names)), *self._names]
        keys = list(zip(names, map(bool, self._floors), strict=True))
        rows: list[Hashable] = [*keys, *[("σ", key) for key in keys] * self.has_interval]
        return {f"head.{len(self.head) - 1}.{part}": rows for part in ("weight", "bias")}


class _Costs:
    """The names of the metrics of which less is better."""

    def __contains__(self, name: str) -> bool:
        return name == "loss" or "_error" in name
