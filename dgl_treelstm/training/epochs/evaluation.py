"""Measuring a task on its development data."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.splits import hold_out, parts
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.driver import Driver, Metrics, Outcome
from dgl_treelstm.training.settings import TrainingSettings

from .steps import cut
from .team import Team

#: Words that, in the name of a metric, suggest that less of it is better.
_COST_WORDS = re.compile(
    "error|loss(?!less)|cost|distance|devia|diverg|entropy|perplex|residual|mistake|mismatch|wrong|"
    "(^|[^a-z])(err|dist|r?msl?e|s?mape|mae|nll|ppl|wer|cer|ece|brier|l1|l2)($|[^a-z])"
)


@contextmanager
def eval_mode(network: nn.Module) -> Iterator[None]:
    if network.training:
        network.eval()
    with torch.no_grad():
        yield


class Judge:
    """Scores each epoch, and tells which is better."""

    def __init__(self, task: Driver, dev: Corpus, team: Team, settings: TrainingSettings) -> None:
        self.metric = settings.select or task.selection
        #: On few examples, the best of many epochs is mostly the luckiest.
        self.picks = len(dev) >= settings.least_dev or bool(settings.select or settings.patience)
        self._task, self._dev, self._team = task.for_development(self.metric), dev, team
        # Without gradients, four batches take no more memory than one does in training.
        self._most_examples, self._most_nodes = 4 * settings.batch_size, 4 * settings.batch_nodes
        self._seed, self._is_cost = settings.seed, self.metric in task.costs
        #: The rows that the metrics are of, and those that calibrate, with their distinct inputs.
        self.scored, self._calibrating, self._inputs = list(range(len(dev))), list[int](), 0
        #: The untrained model's score, where it is only assumed that more is better.
        self._untrained: float | None = None

    def plan_calibration(self, has_dev: bool) -> None:
        """Errors on the rows that picked the epoch are too small, so another half calibrates."""
        task, split = self._task, self._task.run_split
        if not task.calibrates:
            return
        if has_dev:
            groups = task.groups(self._dev)
            if split.calibrating is None:
                share = 0.5 * self.picks
                split.calibrating = hold_out([0] * len(groups), groups, share, self._seed)[1]
            self.scored, apart = parts(len(groups), split.calibrating)
            self._calibrating = apart or self.scored
            self._inputs = len({groups[row] for row in self._calibrating})
        task.check_calibration(self._inputs)

    def check(self) -> None:
        """Try the metrics, before an epoch is spent."""
        own = (code := self._task.setup.code).metrics
        if not own and code.task is None and self.metric == self._task.selection:
            return
        outcomes = self._outcomes(range(len(self._dev)))
        if taken := own.keys() & self._task.scores(outcomes).keys():
            raise InputError(f"the task has a metric {min(taken)} already: give yours another name")
        metrics = self._task.measure(outcomes)
        names = [name for name in metrics if name in own or isinstance(metrics[name], float)]
        if self.metric not in names:
            raise InputError(f"select is one of {', '.join(names)}, not {self.metric!r}")
        if self.metric in own and code.task is None:
            self._is_cost = self._task.is_cost(self.metric, outcomes)
        elif not (self._task.knows_costs or self._is_cost):
            if _COST_WORDS.search(self.metric.lower()):
                raise InputError(
                    f"is a lower {self.metric} better? If so, give the task the attribute "
                    f"lower_is_better = ({self.metric!r},), and otherwise lower_is_better = ()"
                )
            self._untrained = metrics[self.metric]

    def check_direction(self, history: list[Metrics]) -> None:
        """After training: warn if a metric that was taken for a gain has only fallen."""
        if self._untrained is None or not self.picks:
            return
        scores = [self.merit(row[f"dev_{self.metric}"]) for row in history]
        if scores[-1] < min(self._untrained, scores[0]):
            log.warning(
                "%s fell in training, but the epoch with the highest was kept. If lower is better, "
                "name it in the task's lower_is_better",
                self.metric,
            )

    def _outcomes(self, indices: range) -> list[Outcome]:
        chunks = cut(list(indices), self._dev, self._most_examples, self._most_nodes)
        with eval_mode(self._task.network):
            return [
                outcome
                for chunk in chunks
                for outcome in self._task.outcomes([self._dev[index] for index in chunk])
            ]

    def evaluate(self) -> Metrics | None:
        """None if the loss is not finite. Each process takes its own examples."""
        team = self._team
        own = range(team.rank, len(self._dev), team.size)
        found = dict(team.gather(list(zip(own, self._outcomes(own), strict=True))))
        outcomes = [found[index] for index in range(len(found))]
        if not math.isfinite(sum(outcome.loss for outcome in outcomes)):
            return None
        if self._calibrating:
            self._task.calibrate([outcomes[row] for row in self._calibrating], self._inputs)
        scored = [outcomes[row] for row in self.scored]
        return self._task.measure(scored) | self._task.review(scored)

    def merit(self, value: float | None) -> float:
        """Higher is better."""
        if value is None:
            return -math.inf
        return -value if self._is_cost else value


class LastEpochJudge(Judge):
    """For a run without development data. It gives no scores, so every epoch is as good.

    A few training examples show whether the model's outputs are still finite.
    """

    def __init__(self, task: Driver, train: Corpus, team: Team, settings: TrainingSettings) -> None:
        super().__init__(task, train.subset(range(min(4, len(train)))), team, settings)

    def check(self) -> None:
        if self._task.setup.code.task is not None:
            self.evaluate()

    def evaluate(self) -> Metrics | None:
        outcomes = self._outcomes(range(len(self._dev)))
        return {} if math.isfinite(sum(outcome.loss for outcome in outcomes)) else None
