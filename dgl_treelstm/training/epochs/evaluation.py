"""Measuring a task on its development data."""

from __future__ import annotations

import math
import re

from dgl_treelstm.data.splits import hold_out, parts
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.runner import Outcome
from dgl_treelstm.tasks.splitting import Splitter, input_digests
from dgl_treelstm.training.batches import cut
from dgl_treelstm.training.starting import Run

from .team import Team

#: Words that, in the name of a metric, suggest that less of it is better.
_COST_WORDS = re.compile(
    "error|loss(?!less)|cost|distance|devia|diverg|entropy|perplex|residual|mistake|mismatch|wrong|"
    "(^|[^a-z])(err|dist|r?msl?e|s?mape|mae|nll|ppl|wer|cer|ece|brier|l1|l2)($|[^a-z])"
)


class Judge:
    """Scores each epoch on the development data, and tells which epoch is better.

    Without development data it gives no scores, so every epoch is as good. A few training examples
    then show whether the model's outputs are still finite.
    """

    def __init__(self, run: Run, team: Team) -> None:
        settings, network = run.config.training, run.runner.network
        self.metric = settings.select or network.select
        self._runner, self._team = run.runner.with_call(selecting=self.metric), team
        self._has_dev = bool(len(run.dev))
        self._dev = run.dev if self._has_dev else run.train.subset(range(min(4, len(run.train))))
        #: Whether scores pick the epoch. On few examples, the best is mostly the luckiest.
        self._picks = len(run.dev) >= settings.least_dev or bool(
            settings.select or settings.patience
        )
        # Without gradients, four batches take no more memory than one does in training.
        self._batch_limits = 4 * settings.batch_size, 4 * settings.batch_nodes
        self.is_cost = self.metric in getattr(network, "lower_is_better", ("loss",))
        #: The rows that the metrics are of, and those that calibrate, with their distinct inputs.
        self._scored, self._calibrating, self._inputs = list(range(len(self._dev))), list[int](), 0
        #: The untrained model's score, where it is only assumed that more is better.
        self._untrained: float | None = None
        if getattr(network, "calibrates", False):
            on_all = getattr(network, "calibrates_on_all", False)
            (self._calibrate_on_new_rows if on_all else self._calibrate_on_half)(run)
        is_usual = self.metric == network.select and not run.runner.own_metrics
        if not (is_usual and run.runner.setup.reader.task.costly_metrics):
            self._try_metrics()

    @property
    def description(self) -> str:
        """How the epoch is chosen, for the log."""
        picks = self._has_dev and self._picks
        return f"choosing the epoch on {len(self._scored)}" if picks else "keeping the last epoch"

    def _calibrate_on_new_rows(self, run: Run) -> None:
        """Calibrate on all the development rows whose inputs the model is not trained on."""
        reader = run.runner.setup.reader
        inputs = input_digests(run.dev, reader)
        is_held_out = bool(run.split.held_out)  # Equal inputs were then held out together.
        trained = set(input_digests(run.train, reader) if inputs and not is_held_out else ())
        self._calibrating = [row for row, digest in enumerate(inputs) if digest not in trained]
        self._inputs = len(set(inputs) - trained)

    def _calibrate_on_half(self, run: Run) -> None:
        """Set aside half of the development rows to calibrate on.

        The errors on the rows that picked the epoch are too small for that.
        """
        if self._has_dev and run.dev is not run.train:
            split = run.split
            groups = Splitter(run.dev, run.runner.setup.reader, split.by_row).groups()
            if split.calibrating is None:
                share, seed = 0.5 * self._picks, run.config["seed"]
                split.calibrating = hold_out([0] * len(groups), groups, share, seed)[1]
            self._scored, apart = parts(len(groups), split.calibrating)
            self._calibrating = apart or self._scored
            self._inputs = len({groups[row] for row in self._calibrating})
        run.runner.network.check_calibration(self._inputs)

    def _try_metrics(self) -> None:
        """Measure the untrained model, to find mistakes in the metrics and which way is better."""
        runner, outcomes = self._runner, self._outcomes(range(len(self._dev)))
        if not self._has_dev:
            return
        own = runner.own_metrics
        if taken := own.keys() & runner.task_scores(outcomes).keys():
            raise InputError(f"the task has a metric {min(taken)} already: give yours another name")
        metrics = runner.measure(outcomes)
        names = [name for name, x in metrics.items() if name in own or isinstance(x, float | None)]
        if self.metric not in names:
            raise InputError(f"select is one of {', '.join(names)}, not {self.metric!r}")
        if self.metric in own and runner.compares:
            self.is_cost = self.is_cost or runner.is_cost(self.metric, outcomes)
        elif not (self.is_cost or hasattr(runner.network, "lower_is_better")):
            if _COST_WORDS.search(self.metric.lower()):
                raise InputError(
                    f"is a lower {self.metric} better? If so, give the task the attribute "
                    f"lower_is_better = ({self.metric!r},), and otherwise lower_is_better = ()"
                )
            self._untrained = metrics[self.metric]

    def check_direction(self, history: list[Metrics]) -> None:
        """After training: warn if a metric that was taken for a gain has only fallen."""
        if self._untrained is None or not self._picks:
            return
        scores = [self._merit(row[f"dev_{self.metric}"]) for row in history]
        if scores[-1] < min(self._untrained, scores[0]):
            log.warning(
                "%s fell in training, but the epoch with the highest was kept. If lower is better, "
                "name it in the task's lower_is_better",
                self.metric,
            )

    def _outcomes(self, indices: range) -> list[Outcome]:
        chunks = cut(indices, self._dev.sizes.tolist().__getitem__, *self._batch_limits)
        with self._runner.evaluating():
            return [
                outcome
                for chunk in chunks
                for outcome in self._runner.outcomes([self._dev[index] for index in chunk])
            ]

    def evaluate(self) -> Metrics | None:
        """The development metrics, or None if the loss is not finite. Processes share the work."""
        team = self._team
        own = range(team.rank, len(self._dev), team.size)
        found = dict(team.gather(list(zip(own, self._outcomes(own), strict=True))))
        outcomes = [found[index] for index in range(len(found))]
        if not math.isfinite(sum(outcome.loss for outcome in outcomes)):
            return None
        if not self._has_dev:
            return {}
        network, scored = self._runner.network, [outcomes[row] for row in self._scored]
        if rows := [outcomes[row].row for row in self._calibrating]:
            network.calibrate(rows, len(rows) / self._inputs)
        metrics = self._runner.measure(scored)
        if hasattr(network, "plot_points"):
            metrics["points"] = network.plot_points([outcome.row for outcome in scored])
        return metrics

    def prefers(self, metrics: Metrics, best: Metrics) -> bool:
        """Whether an epoch with these metrics takes the place of the best one so far.

        Of equally good epochs the later wins: on a small development set, many are.
        """
        if not (best and self._picks):
            return True
        return self._merit(metrics.get(self.metric)) >= self._merit(best[self.metric])

    def _merit(self, score: float | None) -> float:
        """The score with its sign turned so that higher is better."""
        if score is None:
            return -math.inf
        return -score if self.is_cost else score
