"""The subject of an explanation: the one number of an example that is divided among its nodes."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import blaming, shape_of
from dgl_treelstm.tasks.batcher import Collated
from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.tasks.runner import TaskRunner

LOG_ODDS = "log-odds"


def _plain(value: Any) -> Any:
    return getattr(value, "tolist", getattr(value, "to_brackets", value.__str__))()


@dataclass
class Subject:
    """The cosine of each input's vector with that of the whole input, which any task has.

    An attribution fades some nodes of an example, takes the model's ``outputs`` for that copy, and
    measures their ``support`` for ``decided``, which are the outputs of the whole example.
    """

    runner: TaskRunner
    #: What the number is called.
    quantity = "likeness to its own vector"

    def outputs(self, batch: Batch) -> Tensor:
        """What the model computes: one row or several for each example."""
        return self.runner.vectors_and_states(batch)[0].float()

    def support(self, outputs: Tensor, decided: Tensor) -> Tensor:
        """A number for each row. Those of an example's rows are added up."""
        return torch.cosine_similarity(outputs, decided)

    def unit(self, decided: Tensor) -> float:
        """The size of a change in the number that matters."""
        return 0.1

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        """The model's answers, with any tensors, arrays and trees in them as JSON's values."""
        rows = self.runner.predict(examples)
        with suppress(TypeError):
            json.dumps(rows)
            return rows
        return list(json.loads(json.dumps(rows, default=_plain)))


class Scores(Subject):
    """What the task's ``scores_to_explain`` gives: a score, or the largest logit's log-odds.

    A task that decides from its logits in another way says how in ``support_to_explain``.
    """

    def outputs(self, batch: Batch) -> Tensor:
        runner, network = self.runner, self.runner.network
        inputs = runner.inputs(runner.run_encoder(Collated(batch)))
        contract = (
            f"{type(network).__name__}.scores_to_explain must return a tensor with a number, "
            "or with a row of logits, for each example"
        )
        with blaming(contract):
            scores = network.scores_to_explain(*inputs)
        counts = [len(inputs[0].vectors)]
        if runner.setup.reader.task.per_node:
            counts.append(len(inputs[0].node_rows))
        if not isinstance(scores, Tensor) or scores.ndim not in (1, 2) or len(scores) not in counts:
            raise InputError(f"{contract}, not {shape_of(scores)}")
        scores = scores.reshape(len(scores), -1).float()
        usual = LOG_ODDS if scores.shape[1] > 1 else "score"
        self.quantity = getattr(network, "quantity_to_explain", usual)
        return scores

    def support(self, outputs: Tensor, decided: Tensor) -> Tensor:
        if hasattr(self.runner.network, "support_to_explain"):
            own: Tensor = self.runner.network.support_to_explain(outputs, decided)
            return own
        if outputs.shape[1] == 1:
            return outputs[:, 0]
        best = decided.argmax(1, keepdim=True)
        return outputs.gather(1, best)[:, 0] - outputs.scatter(1, best, -math.inf).logsumexp(1)

    def unit(self, decided: Tensor) -> float:
        """What a step of 1 in the first logit does, or else a hundredth of the score."""
        if self.quantity == LOG_ODDS:
            return 1.0
        if not hasattr(self.runner.network, "support_to_explain"):
            return 0.01 * float(decided.abs().sum())
        moved = decided.clone()
        moved[:, 0] += 1
        return float((self.support(moved, decided) - self.support(decided, decided)).abs().sum())


class Likeness(Subject):
    """The cosine of a pair. Each side is faded against the other's whole vector.

    Two bare shapes are much alike, so fading both against each other would credit no input.
    """

    quantity = "cosine"

    def support(self, outputs: Tensor, decided: Tensor) -> Tensor:
        return super().support(outputs, decided.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)) / 2

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        vectors = self.outputs(self.runner.batch(examples))
        cosines = torch.cosine_similarity(vectors[::2], vectors[1::2])
        return [{"score": cosine} for cosine in cosines.tolist()]


def subject_of(runner: TaskRunner, example: Example) -> Subject:
    """Choose by what the task has. A pair that is given to a model of one input is compared."""
    if len(example.inputs) > runner.setup.facts.arity:
        return Likeness(runner)
    return Scores(runner) if hasattr(runner.network, "scores_to_explain") else Subject(runner)
