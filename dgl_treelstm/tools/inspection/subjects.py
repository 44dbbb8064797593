"""What an explanation is of: one number an example, which depends on the task."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import blaming, shape_of
from dgl_treelstm.tasks.encoded import encode
from dgl_treelstm.tasks.head import HeadTask
from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.tasks.regression.regress import Regress
from dgl_treelstm.tasks.runner import TaskRunner

LOG_ODDS, VECTOR, COSINE = "log-odds", "likeness to its own vector", "cosine"


class Subject:
    """The decision of a built-in task that has a head."""

    #: What the number is called.
    quantity = LOG_ODDS

    def __init__(self, task: TaskRunner) -> None:
        self.task = task

    def outputs(self, batch: Batch) -> Tensor:
        logits: Tensor = self.task.network(batch)
        return logits

    def support(self, outputs: Tensor, decided: Tensor) -> Tensor:
        """For some copies of an example. ``decided`` is the whole example's output for each."""
        support: Tensor = self.task.network.support(outputs, decided)
        return support

    def unit(self, decided: Tensor) -> float:
        """A change of the number that matters."""
        return 1.0

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        return self.task.predict(examples)


class _Score(Subject):
    def __init__(self, task: TaskRunner) -> None:
        super().__init__(task)
        is_log = task.network.signature_entries()["scale"].startswith("log")
        self.quantity = "logarithm of the score" if is_log else "score"

    def unit(self, decided: Tensor) -> float:
        moved = decided.clone()
        moved[:, 0] += 1
        return float((self.support(moved, decided) - self.support(decided, decided)).abs())


class _Vectors(Subject):
    """Of a task that names no number: how like its final self each input's vector is."""

    quantity = VECTOR

    def outputs(self, batch: Batch) -> Tensor:
        return self.task.encode(batch)[0].float()

    def support(self, outputs: Tensor, decided: Tensor) -> Tensor:
        return functional.cosine_similarity(outputs, decided)

    def unit(self, decided: Tensor) -> float:
        return 0.1

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        rows: list[Row] = json.loads(json.dumps(super().predict(examples), default=_plain))
        return rows


def _plain(value: Any) -> Any:
    return getattr(value, "tolist", getattr(value, "to_brackets", value.__str__))()


class _OwnScores(_Vectors):
    """A user's ``scores_to_explain``."""

    quantity = "score"

    def outputs(self, batch: Batch) -> Tensor:
        task = self.task
        inputs = task.inputs(encode(task.network.encoder, batch))
        contract = (
            f"{type(task.network).__name__}.scores_to_explain must return a tensor with a number, "
            "or with a row of logits, for each example"
        )
        with blaming(contract):
            scores = task.network.scores_to_explain(*inputs)
        count = len(inputs[0].vectors)
        if not isinstance(scores, Tensor) or scores.ndim not in (1, 2) or len(scores) != count:
            raise InputError(f"{contract}, not {shape_of(scores)}")
        scores = scores.reshape(count, -1).float()
        self.quantity = LOG_ODDS if scores.shape[1] > 1 else "score"
        return scores

    def support(self, outputs: Tensor, decided: Tensor) -> Tensor:
        if outputs.shape[1] == 1:
            return outputs[:, 0]
        best = decided.argmax(1, keepdim=True)
        return outputs.gather(1, best)[:, 0] - outputs.scatter(1, best, -math.inf).logsumexp(1)

    def unit(self, decided: Tensor) -> float:
        return 1.0 if decided.shape[1] > 1 else 0.01 * float(decided.abs())


class Likeness(_Vectors):
    """The cosine of a pair. Each side is faded against the other's whole vector.

    Two bare shapes are much alike, so fading both against each other would credit no input.
    """

    quantity = COSINE

    def support(self, outputs: Tensor, decided: Tensor) -> Tensor:
        return super().support(outputs, decided.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)) / 2

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        vectors = self.outputs(self.task.batch(examples))
        cosines = torch.cosine_similarity(vectors[::2], vectors[1::2])
        return [{"score": cosine} for cosine in cosines.tolist()]


def subject_of(task: TaskRunner, example: Example) -> Subject:
    if len(example.inputs) > task.setup.facts.arity:
        return Likeness(task)
    if hasattr(task.network, "scores_to_explain"):
        return _OwnScores(task)
    if not isinstance(task.network, HeadTask):
        return _Vectors(task)
    return _Score(task) if isinstance(task.network, Regress) else Subject(task)
