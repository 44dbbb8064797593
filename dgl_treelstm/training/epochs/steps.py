"""Each epoch's batches: the same for one seed, however many processes share them."""

from __future__ import annotations

import multiprocessing
import multiprocessing.resource_tracker
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.context import BaseContext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.support.errors import InputError, MainProcessOnly
from dgl_treelstm.tasks.batcher import Collated
from dgl_treelstm.training.settings import TrainingSettings

from .signals import deaf_children
from .team import Team


def derived_seed(*parts: int) -> int:
    """All randomness in training is a function of the seed, the epoch, the step and the rank."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def cut(order: list[int], corpus: Corpus, most_examples: int, most_nodes: int) -> list[list[int]]:
    """Batches of the examples in this order. 0 nodes stands for no limit."""
    batches: list[list[int]] = []
    nodes = 0
    for index, size in zip(order, corpus.sizes[order].tolist(), strict=True):
        if not batches or len(batches[-1]) == most_examples or 0 < most_nodes < nodes + size:
            batches.append([])
            nodes = 0
        batches[-1].append(index)
        nodes += size
    return batches


def epoch_batches(corpus: Corpus, settings: TrainingSettings, epoch: int) -> list[list[int]]:
    order = np.random.RandomState(derived_seed(settings.seed, epoch)).permutation(len(corpus))
    if epoch < int(settings.curriculum * settings.epochs):
        order = order[corpus.sizes[order] <= np.median(corpus.sizes)]
    return cut(order.tolist(), corpus, settings.batch_size, settings.batch_nodes)


class Step(NamedTuple):
    """One process's part in a step of training."""

    inputs: Collated
    #: Makes the mean of all processes' gradients that of the whole batch's mean loss.
    weight: float
    seed: int
    #: How many examples ``inputs`` hold.
    count: int  # type: ignore[assignment]


#: Makes the inputs of a loss from examples and the step's seed.
Collate = Callable[[Sequence[Example], int], Collated]


class _Order(NamedTuple):
    """One process's part in a step."""

    examples: list[int]
    weight: float
    seed: int


@dataclass(frozen=True)
class _Maker(Dataset[Step | InputError]):
    """All that a worker is given."""

    corpus: Corpus
    collate: Collate
    #: A worker may raise MainProcessOnly, and the main process then makes that step.
    hands_back = True

    def __getitem__(self, order: _Order) -> Step | InputError:
        """A worker's error is returned: if raised, torch would wrap a traceback around it."""
        try:
            inputs = self.collate([self.corpus[index] for index in order.examples], order.seed)
        except InputError as error:
            return error
        return Step(inputs, order.weight, order.seed, len(order.examples))


def _unchanged(step: Any) -> Any:
    return step


def _worker_context() -> BaseContext:
    """Forked where the program's own processes are, and otherwise started as joblib's are.

    Unlike ``spawn``, that does not run the caller's script again. Unlike ``forkserver``, it has no
    server, which would die of a signal to the group or hand our signal mask on to others.
    """
    chosen = multiprocessing.get_start_method(allow_none=True)
    if (chosen or multiprocessing.get_all_start_methods()[0]) == "fork":
        return multiprocessing.get_context("fork")
    from joblib.externals.loky.backend import get_context, resource_tracker

    if os.name == "posix":  # A tracker that started with the workers would unblock their signals.
        resource_tracker.ensure_running()
        multiprocessing.resource_tracker.ensure_running()
    context: BaseContext = get_context("loky")
    return context


class StepSource:
    """Makes this process's steps for a whole run. Workers start once, and end with ``close``."""

    def __init__(self, corpus: Corpus, collate: Collate, team: Team, workers: int) -> None:
        self._team, self._maker = team, _Maker(corpus, collate)
        #: The loader reads this list anew for each epoch.
        self._orders: list[_Order] = []
        self._made: Iterator[Step | InputError] = iter(())
        self._loader: Iterable[Step | InputError] = DataLoader(
            self._maker,
            batch_size=None,
            sampler=self._orders,
            collate_fn=_unchanged,
            num_workers=workers,
            persistent_workers=workers > 0,
            multiprocessing_context=_worker_context() if workers else None,
            pin_memory=team.device.type == "cuda",
            generator=torch.Generator(),
        )

    def epoch(self, batches: list[list[int]], seed: int, epoch: int, first: int) -> Iterator[Step]:
        """The steps from number ``first`` on."""
        rank, size = self._team.rank, self._team.size
        self._orders.clear()
        for number, whole in enumerate(batches[first:], first + 1):
            # A process without a share still takes part in the step, with a weight of zero.
            own, step_seed = whole[rank::size], derived_seed(seed, epoch, number, rank)
            self._orders.append(_Order(own or whole[:1], bool(own) * size / len(whole), step_seed))
        with deaf_children():
            self._made = iter(self._loader)
        for order in self._orders:
            if isinstance(step := next(self._made), MainProcessOnly):
                step = self._maker[order]
            if isinstance(step, InputError):
                raise step
            yield step

    def close(self) -> None:
        """Dropping the last references ends the workers."""
        self._loader = self._made = iter(())
