"""One or several scores for each tree or pair, and for a tree's nodes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgl_treelstm.data.splits import input_digest
from dgl_treelstm.models.features import SCALED, ScaledFeatures
from dgl_treelstm.models.readout import per_tree
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.encoded import Encoded
from dgl_treelstm.tasks.head import HeadTask
from dgl_treelstm.tasks.protocol import Metrics, Row, Setup
from dgl_treelstm.tasks.reader import ONE_OR_PAIR
from dgl_treelstm.tasks.recipes import LIGHTLY_REGULARISED, recipes_from
from dgl_treelstm.tasks.rows import node_score_rows, score_rows
from dgl_treelstm.tasks.settings import RegressSettings
from dgl_treelstm.tasks.summary import Default, Summary, usual_defaults
from dgl_treelstm.trees.dag import Dag
from dgl_treelstm.trees.tree import Tree

from .metrics import combined, conformal_quantile, cost_names, score_metrics
from .scales import Levels, Scales
from .survey import as_rows, node_values, survey_columns
from .trend import Trend

_MOST_POINTS = 1000
#: So many DAGs are not learned by heart: dropout only blurs their scores, and more epochs help.
_MANY_DAGS, _FOR_MANY_DAGS = 2000, {"dropout": 0.0, "epochs": 24}


class _Column(NamedTuple):
    """How the model did in one column, with an entry for each tree or node whose score is known."""

    true: NDArray[Any]
    predicted: NDArray[Any]
    losses: NDArray[Any]
    #: With an interval, each error in units of its σ.
    distances: NDArray[Any]


class Regress(HeadTask):
    """The task ``regress``: a number, or several, for each tree or pair.

    The head has a column for each of an example's scores, then one for each target at nodes. Where
    only nodes have targets, a tree's scores are its root's, and a DAG's the mean of its sinks'.
    """

    inputs = ONE_OR_PAIR
    targets: ClassVar = {"scores": None}
    settings_type = RegressSettings
    recipes = recipes_from(LIGHTLY_REGULARISED)

    @staticmethod
    def defaults_for(summary: Summary, settings: RegressSettings) -> list[Default]:
        """An interval gets enough distinct development inputs for three to lie outside it."""
        corpus, table = summary.corpus, usual_defaults(summary, settings)
        inputs = (example.inputs[0] for example in corpus)
        has_node_targets = corpus.info.arity == 1 and (
            bool(corpus.info.target_names)
            # A tree's plain targets may be just its root's score. A DAG's are always its nodes'.
            or (summary.kind == "dags" and any(isinstance(x, Dag) and x.targets for x in inputs))
        )
        table.append(Default(has_node_targets, "targets at nodes", {"node_loss": 2.0}))
        if summary.kind == "dags":
            table.append(Default(has_node_targets, "targets at nodes", {"dropout": 0.0}))
            table.append(Default(len(corpus) >= _MANY_DAGS, "many DAGs", _FOR_MANY_DAGS))
        if settings.interval:
            count = len({input_digest(example.inputs) for example in corpus})
            enough = 3 / (1 - settings.interval)
            # Choosing the epoch takes half of them, so it must wait until there are twice as many.
            least = [row.values.get("least_dev", 0) for row in table if row.applies]
            values = {"dev_share": min(max(enough / count, 0.1), 0.3)}
            values["least_dev"] = max([round(2 * enough), *least])
            table.append(Default(True, "the interval", values))
        return table

    @staticmethod
    def survey(
        tree_a: Sequence[Tree],
        scores: Sequence[Any],
        whole: Mapping[str, Sequence[Any]],
        setup: Setup,
        distinct: list[int],
    ) -> Values:
        trees, scales = tree_a if setup.facts.arity == 1 else None, setup.facts.feature_scales
        return survey_columns(trees, scores, whole, setup.settings, scales, distinct)

    def __init__(
        self,
        *,
        width: int,
        setup: Setup,
        scores: Sequence[float] = (),
        of_trees: Sequence[Values] = (),
        of_nodes: Sequence[Values] = (),
        is_shared: bool = False,
    ) -> None:
        """The keywords after ``setup`` are the survey's. ``scores`` has the ends of the levels."""
        columns, has_interval = [*of_trees, *of_nodes], setup.settings.interval > 0
        scale: Any = Levels(*scores) if scores else Scales(columns, has_interval)
        super().__init__(outputs=scale.outputs, width=width, setup=setup)
        self.scale, self.calibrates, self._is_shared = scale, has_interval, is_shared
        self.trend = Trend(columns, scale.outputs) if any("at_node" in c for c in columns) else None
        #: How many scores an example has, which are the first columns.
        self.count = len(of_trees) or scale.count
        #: The names of the targets at nodes, which are the last columns.
        self._names = [column["name"] for column in of_nodes]
        #: For each column, its least score above zero if its scale is log, and otherwise 0.
        self._floors = [column["floor"] for column in columns] or [0.0]
        error = "q_error_geometric_mean" if self._floors[0] else "mean_squared_error"
        self.select = "pearson" if scores else error if self.count == 1 else "loss"
        self.lower_is_better = cost_names(self.count, self._names)
        self.quantity_to_explain = "logarithm of the score" if self._floors[0] else "score"
        named = (of_nodes if is_shared else columns) if self.count == 1 else []
        self.target_to_explain = named[0].get("name") if named else None
        self.explains_nodes = bool(of_nodes)
        self._is_of_dags = setup.reader.parsing.kind == "dags"
        #: It has learned from DAGs that had targets at their nodes alone.
        self.only_nodes = self._is_of_dags and bool(of_nodes) and not of_trees

    def signature_entries(self) -> Values:
        kinds = ",".join("log" if floor else "linear" for floor in self._floors[: self.count])
        return {"scale": "levels" if isinstance(self.scale, Levels) else kinds}

    # From states to outputs.

    def _features(self, tree: Encoded) -> Tensor:
        """The terms of the trend at each node, ``(nodes, terms)``."""
        scaled = tree.batch.data.get(SCALED)
        if scaled is None:  # The batch has other processes' trees too, so no encoder read it.
            scaled = self._scaler()(tree.batch.data["features"])
        if self.trend is None or not self.trend.takes_plain:
            return scaled
        return torch.cat([scaled, self._scaler().without_logarithms(scaled)], dim=1)

    def _scaler(self) -> Any:
        return next(part for part in self.encoder.modules() if isinstance(part, ScaledFeatures))

    def logits(self, *inputs: Encoded) -> Tensor:
        if self.only_nodes:
            batch = inputs[0].batch
            return per_tree(self._at_nodes(inputs[0]), batch, "mean", batch.sinks)
        outputs = super().logits(*inputs)
        if self.trend is None:
            return outputs
        batch = inputs[0].batch
        with torch.autocast(batch.device.type, enabled=False):
            line: Tensor = self.trend(self._features(inputs[0]), batch)
        return outputs + line

    def _at_nodes(self, tree: Encoded) -> Tensor:
        """The outputs at each node of the batch, ``(nodes, outputs)``."""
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
        gold[:, -len(self._names) :] = node_values(tree.batch.trees, self._names)
        return torch.from_numpy(gold)

    def check_targets(self, scores: Any) -> None:
        if scores is None:
            return
        if np.size(scores) != self.count:
            raise InputError(f"the model predicts {self.count} score(s), not {np.size(scores)}")
        for score, floor in zip(np.ravel(scores), self._floors, strict=False):
            if floor and score < 0:
                raise InputError(f"the score {score:g} is negative, but the model's scale is log")

    def _losses(self, logits: Tensor, gold: Tensor, of_scores: bool = True) -> Tensor:
        """Each row's loss over all its columns. Without ``of_scores``, only the interval's."""
        losses: Tensor = self.scale.losses(logits, gold) * of_scores
        if self.calibrates:
            losses = losses + self.scale.deviation_losses(logits, gold)
        return losses.sum(1)

    def _node_loss(self, tree: Encoded) -> Tensor:
        """The sum over the trees of each one's mean over its known targets."""
        gold, trees = self._of_nodes(tree).to(tree.batch.device), tree.batch.tree_ids
        losses, known = self._losses(self._at_nodes(tree), gold), (~gold.isnan()).sum(1)
        counts = known.new_zeros(len(tree.batch)).index_add(0, trees, known)
        return (losses / counts.clamp(min=1)[trees]).sum()

    def loss(self, *columns: Any) -> Tensor:
        *inputs, scores = columns
        if self.only_nodes and self.own_loss is None:
            return self.settings.node_loss * self._node_loss(inputs[0]) / len(scores)
        if self.only_nodes:  # The user's loss gets the nodes in place of the examples.
            logits, gold = self._at_nodes(inputs[0]), self._of_nodes(inputs[0])
        else:
            logits, gold = self(*inputs).float(), self._of_trees(scores)
        known = self._labelled(gold.numpy()).tolist()
        gold = gold.to(logits.device, non_blocking=True)
        loss = self._losses(logits, gold, self.own_loss is None).sum() / self.count
        if self.own_loss is not None and known:
            pair = (x[known, : self.count].squeeze(1).double() for x in (self.scale(logits), gold))
            loss = loss + self.own_loss(*pair) * len(known)
        if self._names and not self.only_nodes:
            loss = loss + self.settings.node_loss * self._node_loss(inputs[0])
        return loss / len(gold)

    def _labelled(self, gold: NDArray[Any]) -> NDArray[np.int64]:
        """The rows that have all their scores."""
        return np.flatnonzero(~np.isnan(gold[:, : self.count]).any(1))

    # Predicting.

    def _estimates(self, logits: Tensor, first: int, count: int) -> dict[str, Tensor]:
        """The score, and with an interval its ends, in ``count`` columns from ``first`` on."""
        logits = logits.double()
        found = {"score": self.scale(logits)}
        if self.calibrates:
            found["low"], found["high"] = self.scale.bounds(logits)
        columns = first if count == 1 else slice(first, first + count)
        return {key: values[:, columns] for key, values in found.items()}

    def _scores(self, *inputs: Encoded) -> dict[str, Tensor]:
        return self._estimates(self(*inputs), 0, self.count)

    def _node_scores(self, tree: Encoded) -> dict[str, Tensor]:
        """A node's ``score`` is its first target, unless nodes have the same ones as the tree."""
        first, logits = self.scale.count - len(self._names), self._at_nodes(tree)[tree.node_rows]
        count = self.count if self._is_shared or not first else 1
        found = self._estimates(logits, first, count)
        found["values"] = self.scale(logits.double())[:, first:]
        return {f"node_{key}": values for key, values in found.items()}

    def outputs(self, *inputs: Encoded) -> dict[str, Tensor]:
        has_nodes = self._is_of_dags and bool(self._names)
        return self._scores(*inputs) | (self._node_scores(*inputs) if has_nodes else {})

    def predict(self, *inputs: Encoded) -> list[Row]:
        return self.predict_nodes(*inputs) if self.only_nodes else score_rows(self._scores(*inputs))

    def predict_nodes(self, tree: Encoded) -> list[Row]:
        """The rows of ``predict``, each with its ``nodes``."""
        if not self._names:
            raise InputError("this model was trained without node_loss, so it scores no nodes")
        scores = self._scores(tree)
        rows = node_score_rows(scores | self._node_scores(tree), self._names, tree.trees)
        for row in rows if self._is_shared else ():
            row["nodes"][-1] |= {key: row[key] for key in scores}
        return rows

    def support_to_explain(self, logits: Tensor, decided: Tensor) -> Tensor:
        """The first score, or on a log scale its logarithm."""
        if self._floors[0]:
            values: Tensor = self.scale.center[0] + self.scale.spread[0] * logits[:, 0]
        else:
            values = self.scale(logits)[:, 0]
        return values.to(logits.dtype)

    # Measuring.

    def _compared(self, outputs: Tensor, gold: Tensor) -> Any:
        """The parts of a :class:`_Column` side by side, ``(rows, 4, columns)``."""
        outputs, gold = outputs.double(), gold.to(outputs.device)
        parts = [gold, self.scale(outputs), self.scale.losses(outputs, gold), gold]
        if self.calibrates:
            parts[3] = self.scale.errors(outputs, gold).abs() / self.scale.deviations(outputs)
        return torch.stack(parts, 1).cpu().numpy()

    def rows_for_metrics(self, *columns: Any) -> list[Row]:
        """``compared`` has a row for the tree, and then one for each node."""
        *inputs, scores = columns
        parts = [self._compared(self(*inputs), self._of_trees(scores))[:, None]]
        if self._names:
            nodes = self._compared(self._at_nodes(inputs[0]), self._of_nodes(inputs[0]))
            parts.append(np.split(nodes, inputs[0].batch._offsets[1:-1]))
        rows: list[Row] = [
            {
                "predicted": own[0][0, 1, : self.count].squeeze().tolist(),
                "loss": float(sum(part[:, 2].sum() for part in own)),
                "compared": np.concatenate(own),
            }
            for own in zip(*parts, strict=True)
        ]
        for row in rows if self.only_nodes else ():  # A user's metric then gets the nodes.
            known = row["compared"][self._labelled(row["compared"][:, 0]), :2]
            pair = known[..., 0] if self.count == 1 else known
            row |= {"gold": pair[:, 0].tolist(), "predicted": pair[:, 1].tolist()}
        return rows

    def _by_column(self, rows: list[Row]) -> list[_Column]:
        """From the rows of :meth:`rows_for_metrics`, the results in each column."""
        columns = np.concatenate([row["compared"] for row in rows]).transpose(2, 1, 0)
        return [_Column(*parts[:, ~np.isnan(parts[0])]) for parts in columns]

    def plot_points(self, rows: list[Row]) -> list[list[float]]:
        """Pairs of a true and a predicted score from the first column, for a plot."""
        pairs = np.stack(self._by_column(rows)[0][:2], axis=1)
        return list(pairs[:: len(pairs) // _MOST_POINTS + 1].tolist())

    def check_calibration(self, count: int) -> None:
        """Say what coverage to expect of an interval that ``count`` examples calibrate."""
        share = self.settings.interval
        if not count:
            raise InputError("an interval is calibrated on development examples: see --dev-share")
        aim = min(share, count / (count + 1))
        (log.info if aim == share else log.warning)(
            "the interval is calibrated on %d examples, so it will cover %.0f ± %.0f%% of new ones",
            *(count, 100 * aim, 100 * math.sqrt(aim * (1 - aim) / (count + 2))),
        )

    def calibrate(self, rows: list[Row], repeats: float) -> None:
        """Set the interval's width. Each distinct input has ``repeats`` of the rows on average."""
        share = self.settings.interval
        for number, column in enumerate(self._by_column(rows)):
            if len(column.distances):
                self.scale.reach[number] = conformal_quantile(column.distances, share, repeats)

    def metrics(self, rows: list[Row], scores: list[Any]) -> Metrics:
        measured: list[Metrics] = []
        for column, (true, predicted, losses, distances) in enumerate(self._by_column(rows)):
            own = score_metrics(true, predicted, self._floors[column]) if len(true) else {}
            if own and self.calibrates:
                own["coverage"] = np.mean(distances <= float(self.scale.reach[column]))
            measured.append(own and own | {"loss": losses.mean()})
        at_nodes = zip(self._names, measured[len(measured) - len(self._names) :], strict=True)
        return combined(measured[: self.count], dict(at_nodes))

    def row_names(self) -> dict[str, list[Hashable]]:
        """What each row of the last layer stands for, so that ``init_from`` can match rows."""
        if isinstance(self.scale, Levels):
            return {}
        names = [*range(self.scale.count - len(self._names)), *self._names]
        keys = list(zip(names, map(bool, self._floors), strict=True))
        rows: list[Hashable] = [*keys, *[("σ", key) for key in keys] * self.calibrates]
        return {f"head.{len(self.head) - 1}.{part}": rows for part in ("weight", "bias")}
