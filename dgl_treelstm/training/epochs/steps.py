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
from dgl_treelstm.training.batches import cut
from dgl_treelstm.training.settings import TrainingSettings

from .signals import deaf_children
from .team import Team


def derived_seed(*parts: int) -> int:
    """A seed made of several numbers.

    All randomness in training is a function of the run's seed, the epoch, the step and the rank.
    """
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def epoch_batches(corpus: Corpus, settings: TrainingSettings, epoch: int) -> list[list[int]]:
    """An epoch's examples, shuffled and cut into batches. A curriculum starts with small ones."""
    order = np.random.RandomState(derived_seed(settings.seed, epoch)).permutation(len(corpus))
    if epoch < int(settings.curriculum * settings.epochs):
        order = order[corpus.sizes[order] <= np.median(corpus.sizes)]
    size_of = corpus.sizes.tolist().__getitem__
    return list(cut(order.tolist(), size_of, settings.batch_size, settings.batch_nodes))


class Step(NamedTuple):
    """One process's part in a step of training."""

    #: The numbers of its examples in the training data.
    examples: list[int]
    #: Makes the mean of all processes' gradients that of the whole batch's mean loss.
    weight: float
    seed: int


def share_of(batch: list[int], team: Team, seed: int) -> Step:
    """This process's part of a batch. With no example, it still takes part, at a weight of zero."""
    own = batch[team.rank :: team.size]
    return Step(own or batch[:1], len(own) * team.size / len(batch), seed)


@dataclass(frozen=True)
class StepInputs(Dataset[Collated | InputError]):
    """The inputs of the loss for any step. This is all that a worker is given."""

    corpus: Corpus
    #: Makes the inputs from examples and the step's seed.
    collate: Callable[[Sequence[Example], int], Collated]
    #: A worker may raise MainProcessOnly, and the main process then makes that step.
    hands_back = True

    def __getitem__(self, step: Step) -> Collated | InputError:
        """A worker's error is returned: if raised, torch would wrap a traceback around it."""
        try:
            return self.collate([self.corpus[index] for index in step.examples], step.seed)
        except InputError as error:
            return error


def _unchanged(inputs: Any) -> Any:
    return inputs


def _worker_context() -> BaseContext:
    """How workers are started: forked if the program's own processes are, or else as joblib's are.

    Unlike ``spawn``, joblib's way does not run the caller's script again. Unlike ``forkserver``, it
    has no server, which would die of a signal to the group or hand our signal mask on to others.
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


class StepLoader:
    """Collates the steps of a whole run. Workers start once, and end with ``close``."""

    def __init__(self, inputs: StepInputs, device: torch.device, workers: int) -> None:
        self._inputs = inputs
        #: The loader reads this list anew for each epoch.
        self._steps: list[Step] = []
        self._made: Iterator[Collated | InputError] = iter(())
        self._loader: Iterable[Collated | InputError] = DataLoader(
            inputs,
            batch_size=None,
            sampler=self._steps,
            collate_fn=_unchanged,
            num_workers=workers,
            persistent_workers=workers > 0,
            multiprocessing_context=_worker_context() if workers else None,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),
        )

    def load(self, steps: list[Step]) -> Iterator[tuple[Step, Collated]]:
        """Each of an epoch's steps with its inputs."""
        self._steps[:] = steps
        with deaf_children():
            self._made = iter(self._loader)
        for step in steps:
            if isinstance(inputs := next(self._made), MainProcessOnly):
                inputs = self._inputs[step]
            if isinstance(inputs, InputError):
                raise inputs
            yield step, inputs

    def close(self) -> None:
        """End the workers, by dropping the last references to them."""
        self._loader = self._made = iter(())
