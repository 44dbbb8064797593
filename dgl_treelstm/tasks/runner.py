"""Running a task on examples: encode their batch, call the task's method, and check its result."""

from __future__ import annotations

import inspect
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.encoders.protocol import ADDED_LOSS
from dgl_treelstm.support.errors import InputError, RowError
from dgl_treelstm.support.user_code import blaming, named_keywords, shape_of
from dgl_treelstm.trees.tree import Tree

from .batcher import Batcher, Collated
from .encoded import Encoded, by_input, encode, gathered
from .facts import Vocabularies
from .input_checks import InputChecker
from .objectives import Metric, as_metric, checked_loss, metric_value
from .protocol import Call, Metrics, Row, Setup
from .rows import with_unknown

#: Among a task's metrics, these are whole numbers that are no scores.
_COUNTS = ("examples", "nodes", "truncated")


class Outcome(NamedTuple):
    """How the model did on one labelled example."""

    #: The right answer and the model's, as a metric of the user's gets them.
    gold: Any
    predicted: Any
    loss: float
    #: What the task's ``metrics`` gets of this example.
    row: Row
    targets: list[Any]
    #: The row that ``predict`` would give, if it was made on the way.
    prediction: Row | None


@cache
def _takes_call(method: Any) -> bool:
    """Whether a task's method asks for the options of the call."""
    parameter = inspect.signature(method).parameters.get("call")
    return parameter is not None and parameter.kind is parameter.KEYWORD_ONLY


@dataclass(frozen=True, kw_only=True)
class TaskRunner:
    """A task's network with the batcher that feeds it. Training and prediction both go through it.

    A changed copy, as for one call with another beam, shares the network.
    """

    #: The task's module, which has the encoder as an attribute.
    network: Any
    batcher: Batcher
    setup: Setup
    call: Call
    device: torch.device
    vocabularies: Vocabularies
    #: What the task's ``survey`` returned.
    learned: dict[str, Any]
    #: The user's metrics, which are measured beside the task's.
    own_metrics: dict[str, Metric] = field(default_factory=dict)

    @property
    def checker(self) -> InputChecker:
        """Checks trees against what training saw."""
        return self.batcher.checker

    def offers(self, method: str) -> bool:
        """Whether the task has the optional method of this name."""
        return hasattr(self.network, method)

    def with_call(self, **options: Any) -> TaskRunner:
        """A copy with some fields of its :class:`Call` replaced."""
        return replace(self, call=self.call._replace(**options))

    def for_nodes(self) -> TaskRunner:
        """The runner that keeps trees as they were given, as ``predict_nodes`` needs them."""
        reader = self.batcher.reader
        reader = replace(reader, task=replace(reader.task, per_node=True))
        setup, batcher = replace(self.setup, reader=reader), replace(self.batcher, reader=reader)
        return replace(self, setup=setup, batcher=batcher)

    def for_sampling(self, seed: int, temperature: float = 1.0) -> TaskRunner:
        """The runner that draws each tree at random, in place of searching for the best."""
        if not (isinstance(temperature, Real) and 0 <= temperature < 1e30):
            raise InputError(f"temperature must be a number from 0 up, not {temperature!r}")
        sampler = torch.Generator().manual_seed(seed % 2**64)
        return self.with_call(sampler=sampler, temperature=float(temperature))

    def evaluating(self) -> torch.no_grad:
        """Turn dropout off, and give the context in which no gradients are recorded."""
        if self.network.training:
            self.network.eval()
        return torch.no_grad()

    def epoch_batches(self, train: Corpus, plain: list[list[int]], size: int) -> list[list[int]]:
        """The task's own batches of an epoch, or else ``plain``, which the loop would take."""
        if not hasattr(self.network, "compose_batches"):
            return plain
        reader, compose, order = (
            self.setup.reader,
            self.network.compose_batches,
            list(chain(*plain)),
        )
        # batch_nodes may make the usual batch smaller than batch_size.
        offered = {"usual_size": statistics.median_high(map(len, plain))} | reader.columns(train)
        with blaming(contract := reader.task.contract("compose_batches")):
            made = compose(
                **named_keywords(compose, offered | {"order": order.copy(), "size": size})
            )
            made = [list(batch.tolist() if hasattr(batch, "tolist") else batch) for batch in made]
        numbers = list(chain(*made))
        is_whole = all(isinstance(number, Integral) for number in numbers)
        if not (made and all(made) and is_whole and set(numbers) <= set(order)):
            raise InputError(f"{contract}, not {str(made)[:60]}")
        return [list(map(int, batch)) for batch in made]

    # Encoding.

    def batch(self, examples: Sequence[Example]) -> Batch:
        """The encoder's input, on the device."""
        return self.batcher.collate(examples).batch.to(self.device)

    def run_encoder(self, collated: Collated) -> Encoded:
        """Run the encoder on all the trees of a batch."""
        if self.setup.reader.task.builds_encoder:
            own: Encoded = self.network.encode_batch(collated.batch)
            return own
        encoded = encode(self.network.encoder, collated.batch, collated.given)
        if collated.whole is None:
            return encoded
        return gathered(encoded, collated.whole, self.setup.facts.arity, collated.given)

    def inputs(self, encoded: Encoded) -> list[Encoded]:
        """Divide an encoded batch into one part for each of the task's inputs."""
        return by_input(encoded, self.setup.facts.arity, self.batcher.batch_with_ids)

    def vectors(self, encoded: Encoded) -> Tensor:
        """A vector for each tree: the task's own ``embed``, or else the encoder's."""
        embed = getattr(self.network, "embed", None)  # A layer of that name is no such method.
        vectors: Tensor = embed(encoded) if inspect.ismethod(embed) else encoded.vectors
        return vectors

    def vectors_and_states(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """A vector for each tree, and one for each node."""
        encoded = self.run_encoder(Collated(batch))
        return self.vectors(encoded), encoded.states

    def node_states(self, examples: Sequence[Example]) -> list[tuple[Tree, NDArray[np.float32]]]:
        """Each tree as the encoder read it, with the state of each of its nodes."""
        batch = self.batch(examples)
        states = self.vectors_and_states(batch)[1].float().numpy(force=True)
        ends = np.cumsum([len(tree) for tree in batch.trees])
        return list(zip(batch.trees, np.split(states, ends[:-1]), strict=True))

    def embed(self, examples: Sequence[Example]) -> NDArray[np.float32]:
        """A row for each tree of each example."""
        return (
            self.vectors(self.run_encoder(Collated(self.batch(examples)))).float().numpy(force=True)
        )

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        """What an exported model gives: ``vectors``, and the task's own ``outputs``."""
        encoded, own = self.run_encoder(Collated(batch)), getattr(self.network, "outputs", None)
        found = own(*self.inputs(encoded)) if inspect.ismethod(own) else {}
        return {"vectors": self.vectors(encoded), **found}

    # The task's methods.

    def loss(self, collated: Collated) -> Tensor:
        """The mean loss of one step's examples, with the term that the encoder adds."""
        encoded, contract = self.run_encoder(collated), self.setup.reader.task.contract("loss")
        added = collated.batch.data.pop(ADDED_LOSS, None)
        columns = *self.inputs(encoded), *collated.targets
        loss = checked_loss(contract, self.network.loss, columns, encoded.vectors.requires_grad)
        if added is None:
            return loss
        if collated.whole is not None:  # Each process has the term of its own share alone.
            count, size = (
                len(collated.whole) // self.setup.facts.arity,
                distributed.get_world_size(),
            )
            added = added * (len(range(distributed.get_rank(), count, size)) * size / count)
        total: Tensor = loss + added
        return total

    def _rows(
        self, name: str, examples: Sequence[Example], encoded: Encoded, targets: Sequence[Any] = ()
    ) -> list[Row]:
        """Call the method of this name, which must give a dict for each example."""
        method, contract = getattr(self.network, name), self.setup.reader.task.contract(name)
        options = {"call": self.call} if _takes_call(getattr(method, "__func__", method)) else {}
        try:
            with blaming(contract):
                rows = method(*self.inputs(encoded), *targets, **options)
        except RowError as error:
            example = examples[error.row]
            raise InputError(error.cause, example.file, example.line) from None
        if not isinstance(rows, list | tuple):
            raise InputError(f"{contract}, here {len(examples)}, not {shape_of(rows)}")
        if others := [row for row in rows if not isinstance(row, dict)]:
            raise InputError(f"{contract}, but one of them is {shape_of(others[0])}")
        if len(rows) != len(examples):
            raise InputError(f"{contract}, here {len(examples)}, not {len(rows)}")
        return list(rows)

    def predict(
        self, examples: Sequence[Example], method: str = "predict", labelled: bool = False
    ) -> list[Row]:
        """A row for each example, from the task's ``predict`` or from a method like it."""
        collated = self.batcher.collate(examples, labelled).to(self.device)
        return self._rows(method, examples, self.run_encoder(collated), collated.targets)

    def answers(self, examples: Sequence[Example], method: str = "predict") -> list[Row]:
        """The rows that a user gets, with ``unknown`` if the task has ``reports_unknown``."""
        rows = self.predict(examples, method)
        if not self.setup.reader.task.reports_unknown:
            return rows
        return with_unknown(rows, self.batcher.unknown_shares(examples))

    def check_targets(self, examples: Iterable[Example]) -> None:
        """Raise for an example that the model cannot be scored on, as with a label unseen."""
        if not hasattr(self.network, "check_targets"):
            return
        reader = self.setup.reader
        for example in examples:
            with blaming(f"{reader.task.name}.check_targets must take one example's targets"):
                try:
                    self.network.check_targets(*reader.targets_of(example))
                except ValueError as error:
                    raise InputError(str(error), example.file, example.line) from None

    # Measuring.

    @property
    def compares(self) -> bool:
        """Whether the task makes its own rows for metrics, with its answers beside the gold."""
        return hasattr(self.network, "rows_for_metrics")

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        """Run the model on labelled examples."""
        self.check_targets(examples)
        collated = self.batcher.collate(examples, labelled=True).to(self.device)
        encoded = self.run_encoder(collated)
        if self.compares:
            rows = self._rows("rows_for_metrics", examples, encoded, collated.targets)
        else:
            rows = self._rows("predict", examples, encoded)
        outcomes, loss = [], 0.0 if encoded.vectors.isfinite().all() else math.nan
        for row, targets in zip(rows, map(self.setup.reader.targets_of, examples), strict=True):
            own: Row = row if self.compares else {"prediction": row}
            gold = own.get("gold", targets[0] if len(targets) == 1 else tuple(targets))
            predicted, prediction = own.get("predicted", row), own.get("prediction")
            outcomes.append(
                Outcome(gold, predicted, own.get("loss", loss), row, targets, prediction)
            )
        return outcomes

    def task_scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        """The task's own metrics, with the number of examples."""
        contract = self.setup.reader.task.contract("metrics")
        targets = map(list, zip(*(outcome.targets for outcome in outcomes), strict=True))
        with blaming(contract):
            found = self.network.metrics([outcome.row for outcome in outcomes], *targets)
        if not isinstance(found, Mapping):
            raise InputError(f"{contract}, not {shape_of(found)}")
        wanted = self.network.select
        if wanted not in {*found, *self.own_metrics} and self.call.selecting in ("", wanted):
            raise InputError(f"{contract}, with {wanted!r}, which select names: {list(found)}")
        scores: Metrics = {"examples": len(outcomes)}
        for name, value in found.items():
            stays = (
                isinstance(value, list)
                or name.endswith("_signature")
                or (name in _COUNTS and type(value) is int)
            )
            scores[str(name)] = value if stays else as_metric(value, f"{contract}, also for {name}")
        return scores

    def _gold_and_predicted(self, outcomes: Sequence[Outcome]) -> tuple[list[Any], list[Any]]:
        """The gold and the predicted answers, as a metric of the user's takes them."""
        labelled = [outcome for outcome in outcomes if outcome.gold is not None]
        gold, predicted = [each.gold for each in labelled], [each.predicted for each in labelled]
        is_of_nodes = self.setup.reader.task.per_node or getattr(self.network, "only_nodes", False)
        if is_of_nodes and self.compares:
            return list(chain(*gold)), list(chain(*predicted))
        return gold, predicted

    def measure(self, outcomes: Sequence[Outcome]) -> Metrics:
        """The task's metrics, then the user's."""
        return self.task_scores(outcomes) | {
            name: metric_value(name, metric, *self._gold_and_predicted(outcomes))
            for name, metric in self.own_metrics.items()
        }

    def is_cost(self, name: str, outcomes: Sequence[Outcome]) -> bool:
        """Whether a metric of the user's gives the right answers less than these outcomes."""
        (gold, predicted), metric = self._gold_and_predicted(outcomes), self.own_metrics[name]
        score, perfect = metric_value(name, metric, gold, predicted), None
        with suppress(InputError):  # It may divide by the error.
            perfect = metric_value(name, metric, gold, gold)
        return perfect is not None and score is not None and perfect < score
