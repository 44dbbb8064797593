"""What the loop and a trained model ask of a task: its driver."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from dgl_treelstm.data.collator import Collator
from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.kinds import kind_of_inputs
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.preparation import Preparation
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import Source, open_source
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.data.splits import Keys, Parts, RunSplit, hold_out, input_digest, parts
from dgl_treelstm.data.vectors.sources import WordSource
from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.architecture import Architecture
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import UserCode
from dgl_treelstm.trees.tree import Tree

from .objectives import metric_value

#: The arguments of ``loss``. Each has a method ``to(device)``.
Inputs = tuple[Any, ...]
Metrics = dict[str, Any]
Row = dict[str, Any]


class Outcome(NamedTuple):
    """How the model did on one example."""

    gold: Any
    predicted: Any
    loss: float
    #: Whatever else the task's metrics need.
    details: Any = None
    #: The row that ``predict`` would give, where making it again would take long.
    row: Row | None = None


@dataclass(frozen=True, kw_only=True)
class Setup:
    """All that a task is given. ``settings`` are its own."""

    #: The task's class.
    definition: Any
    settings: Any
    architecture: Any
    parsing: ParsingSettings
    words: WordSource
    code: UserCode
    device: torch.device
    engine: str
    workers: int


class Driver(ABC):
    """How examples become tensors, a loss, metrics and rows of predictions.

    ``survey`` fills ``vocabularies`` and ``facts`` from the training data. They are saved with the
    weights, and ``build`` makes the network from them alone.
    """

    #: The architectures that it takes, the default first, and what they need for this task.
    architectures: ClassVar[dict[str, str]]
    architecture_defaults: ClassVar[dict[str, Values]] = {}
    #: The architectures for a class of the user's, and for a cell in place of the default.
    own_architecture: ClassVar[type[Architecture]]
    cell_architecture: ClassVar[type[Architecture] | None] = None
    #: The loss is a mean of terms that each need one example, so processes can share it out.
    separable = True
    #: Its usual data are sentences, which pretrained word vectors suit.
    reads_sentences: ClassVar[bool] = True
    #: The facts that ``survey`` chooses, unless a resumed run or an earlier model has them.
    choices: ClassVar[tuple[str, ...]] = ("data_kind",)
    #: Those of them that ``sides`` depends on, so that ``preview`` makes them before any parsing.
    previewed: ClassVar[tuple[str, ...]] = ("data_kind",)
    #: The facts of an earlier model that ``survey`` adds to.
    extended: ClassVar[tuple[str, ...]] = ()

    network: Any
    #: What a module's own ``survey`` found.
    learned: Values

    def __init__(self, setup: Setup, vocabularies: dict[str, list[str]], facts: Values) -> None:
        self.setup, self.vocabularies, self.facts = setup, vocabularies, facts
        self.run_split = RunSplit()

    @classmethod
    def default_model(cls) -> str:
        return next(iter(cls.architectures))

    @property
    @abstractmethod
    def selection(self) -> str:
        """The development metric that picks the epoch."""

    @property
    def costs(self) -> Sequence[str]:
        """The metrics of which less is better."""
        return ()

    @property
    def knows_costs(self) -> bool:
        """False for a user's task that does not say of which metrics less is better."""
        return True

    @property
    def calibrates(self) -> bool:
        """Whether ``calibrate`` fits something, such as an interval, to development examples."""
        return False

    @abstractmethod
    def needs(self, labelled: bool) -> Needs:
        """What is read of each example."""

    @abstractmethod
    def sides(self) -> list[Preparation]:
        """How each of an example's inputs becomes a tree."""

    @abstractmethod
    def survey(self, train: Corpus, whole: Corpus) -> None:
        """``whole`` also has the examples that were held out of ``train``."""

    @abstractmethod
    def build(self) -> nn.Module: ...

    @abstractmethod
    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        """With the targets. ``seed`` is given in training only."""

    @abstractmethod
    def loss(self, *inputs: Any) -> Tensor:
        """The mean over the examples."""

    @abstractmethod
    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]: ...

    @abstractmethod
    def scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        """The task's own metrics."""

    @abstractmethod
    def predict(self, examples: Sequence[Example]) -> list[Row]: ...

    @abstractmethod
    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """A vector for each tree, and one for each node."""

    def preview(self, examples: Sequence[Example]) -> None:
        """Make the ``previewed`` choices that are still open, from examples as they were read."""
        kind = self.setup.parsing.kind
        if kind == "auto":
            count = 1 if self.needs(True).translates else None
            kind = kind_of_inputs(examples, self.preparation(Shape()), count)
            log.info("taking the inputs as %s; --kind says otherwise", kind)
        self.facts["data_kind"] = kind

    def suited_model(self, examples: Sequence[Example]) -> Values:
        """Settings that replace the default model for such examples, as they were read."""
        return {}

    def suited_settings(self, corpus: Corpus) -> Values:
        """Defaults for this training data, in place of the recipe's."""
        return {}

    def what_is_read(self, labelled: bool) -> Needs:
        """A parser other than spaCy gets the text as it stands. Inputs are read as in training."""
        are_texts, uses_spacy = self.facts.get("text_inputs", ()), self.setup.parsing.uses_spacy
        holds = tuple("text" if is_text else self.facts["data_kind"] for is_text in are_texts)
        return replace(self.needs(labelled), raw_text=not uses_spacy, holds=holds)

    def source(self, data: Any, needs: Needs, reading: ReadingSettings) -> Source:
        """The examples to train on or to score."""
        return open_source(data, needs, reading)

    def input_digests(self, examples: Iterable[Example]) -> list[bytes]:
        """A hash for each example, equal where the encoder is given equal trees."""
        return [input_digest(self.sources(example)) for example in examples]

    def groups(self, corpus: Corpus) -> Keys:
        """A key for each example. A split keeps those with equal keys on one side."""
        return range(len(corpus)) if self.run_split.by_row else self.input_digests(corpus)

    def split(self, whole: Corpus, share: float, seed: int) -> Parts:
        """Choose the rows to train on and to hold out."""
        return hold_out(self.strata(whole), self.groups(whole), share, seed)

    def divide(self, whole: Corpus, share: float, seed: int) -> list[Corpus]:
        """This run's training and development data. A resumed run has chosen them already."""
        if self.run_split.held_out is None:
            self.run_split.held_out = self.split(whole, share, seed)[1]
        return [whole.subset(rows) for rows in parts(len(whole), self.run_split.held_out)]

    def log_overlap(self, train: Corpus, scored: Corpus, kind: str) -> None:
        """Say how many of the examples to be scored, of a split that we were given, are not new."""
        known = set(self.input_digests(train))
        seen = sum(digest in known for digest in self.input_digests(scored))
        (log.warning if seen > 0.05 * len(scored) else log.info)(
            "%d of the %d %s examples have an input that is also in the training data",
            *(seen, len(scored), kind),
        )

    def strata(self, corpus: Corpus) -> list[Hashable]:
        """The classes that a split keeps in proportion."""
        return [0] * len(corpus)

    def batches(self, train: Corpus, plain: list[list[int]], size: int) -> list[list[int]]:
        """An epoch's batches, given those that the loop would take."""
        return plain

    def shared(self, rank: int, size: int) -> Self:
        """If not ``separable``: the driver that gets whole batches, and encodes its share."""
        raise NotImplementedError

    def check_labels(self, examples: Iterable[Example]) -> None:  # noqa: B027
        """Raise for a label that the model cannot predict, before an epoch is spent."""

    def signature(self) -> Values:
        """What the survey chose that a reader of the results should know."""
        return {}

    def check_calibration(self, count: int) -> None:  # noqa: B027
        """Raise or warn if so many distinct inputs are too few to calibrate on."""

    def calibrate(self, outcomes: Sequence[Outcome], count: int) -> None:  # noqa: B027
        """Called after each epoch, with the outcomes of so many distinct inputs."""

    def idle(self) -> dict[str, str]:
        """The settings that only the data show to be unread."""
        return {}

    def row_names(self) -> dict[str, list[Hashable]]:
        """What each row stands for, in the weights whose rows move when a vocabulary grows."""
        return {}

    def for_development(self, select: str) -> Self:
        """The task as it is measured after each epoch."""
        return self

    def review(self, outcomes: Sequence[Outcome]) -> Metrics:
        """What only the development metrics keep of the outcomes, such as a plot's points."""
        return {}

    def replace_network(self, network: Any) -> None:
        self.network = network

    def with_setup(self, setup: Setup) -> Self:
        """Shares the network."""
        other = copy.copy(self)
        other.setup = setup
        return other

    def collation(self) -> Any:
        """``collate`` without the network and the user's code: all that a worker is sent."""
        self.collator  # noqa: B018
        architecture = replace(self.setup.architecture, code=UserCode())
        setup = replace(self.setup, definition=None, code=UserCode(), architecture=architecture)
        bare = self.with_setup(setup)
        del bare.network
        return bare.collate

    def measure(self, outcomes: Sequence[Outcome]) -> Metrics:
        """The task's metrics, then the user's."""
        own = {
            name: metric_value(name, metric, *self.answers(outcomes))
            for name, metric in self.setup.code.metrics.items()
        }
        return self.scores(outcomes) | own

    def is_cost(self, name: str, outcomes: Sequence[Outcome]) -> bool:
        """Whether a metric of the user's gives the right answers less than these outcomes."""
        (gold, predicted), metric = self.answers(outcomes), self.setup.code.metrics[name]
        score, perfect = metric_value(name, metric, gold, predicted), None
        with suppress(InputError):  # It may divide by the error.
            perfect = metric_value(name, metric, gold, gold)
        return perfect is not None and score is not None and perfect < score

    def answers(self, outcomes: Sequence[Outcome]) -> tuple[list[Any], list[Any]]:
        """The gold and the predicted answers, as a metric takes them."""
        labelled = [outcome for outcome in outcomes if outcome.gold is not None]
        return [each.gold for each in labelled], [each.predicted for each in labelled]

    def preparation(self, shape: Shape, **options: Any) -> Preparation:
        setup, shape = self.setup, replace(shape, data_kind=self.facts.get("data_kind", "auto"))
        return Preparation(
            setup.parsing, shape, own_parser=setup.code.parser, workers=setup.workers, **options
        )

    def extend_vocabulary(self, name: str, items: Iterable[str]) -> None:
        """What an earlier model knew keeps its numbers."""
        self.vocabularies[name] = list(dict.fromkeys([*self.vocabularies.get(name, ()), *items]))

    @cached_property
    def collator(self) -> Collator:
        words, tags = (Vocabulary(self.vocabularies[name]) for name in ("words", "tags"))
        return self.setup.words.collator(
            words, tags, self.facts["vectors"], self.facts["word_width"]
        )

    def word_input(self) -> WordInput:
        return self.setup.words.module(self.collator.words, self.facts["word_width"])

    def sources(self, example: Example) -> Sequence[Tree]:
        """The trees that the encoder reads."""
        return example.inputs

    def batch(self, examples: Sequence[Example]) -> Batch:
        """The encoder's input, on the host."""
        return self.collator([tree for example in examples for tree in self.sources(example)])
