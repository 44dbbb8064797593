"""Measuring a task on its development data."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from ..corpus.arrays import Corpus
from ..support.errors import InputError
from ..tasks.driver import Driver, Metrics, Outcome
from .settings import TrainingSettings
from .steps import cut
from .team import Team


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
        more = self._task.review(outcomes)
        return self._task.measure(outcomes) | more

    def merit(self, value: float | None) -> float:
        """Higher is better."""
        if value is None:
            return -math.inf
        is_cost = self.metric in self._task.costs
        return -value if is_cost else value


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
