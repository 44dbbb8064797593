"""Running a task that follows the public protocol, whether it is built in or a user's."""

from __future__ import annotations

import inspect
import json
import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from typing import Any, Self

from torch import Tensor

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.preparation import as_given
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.labels import label_key
from dgl_treelstm.data.splits import Keys, Parts, hold_out_labels, joined, rows_by_key
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.json_values import through_json
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import blaming, construct, shape_of
from dgl_treelstm.trees.tree import Tree

from .driver import Inputs, Metrics, Outcome, Row, Setup
from .encoded import Encoded, by_input, encode, gathered
from .encoding import EncodingDriver
from .head import HeadTask
from .objectives import as_metric, checked_loss
from .protocol import declaration, named_keywords
from .settings import OwnTaskSettings

#: The built-in tasks' inputs, for which the reader knows many names. The data decide the last.
ONE, PAIR, ONE_OR_PAIR = ("tree",), ("tree_a", "tree_b"), ("tree_a", "tree_b?")
_USUAL: dict[tuple[str, ...], str] = {ONE: "one", PAIR: "pair", ONE_OR_PAIR: "either"}
#: The facts that are not the task's own.
_OURS = {
    "arity",
    "data_kind",
    "text_inputs",
    "inputs",
    "feature_width",
    "feature_scales",
    "word_width",
    "reads_tags",
    "width",
    "parser",
    "vectors",
}


@dataclass(frozen=True)
class _OnHost:
    """What a loss needs beside the encoder's batch."""

    targets: list[list[Any]]
    trees: Sequence[Tree]

    def to(self, device: Any) -> Self:
        return self


class _Trees(Sequence[Tree]):
    """A corpus's column of trees, each made when it is asked for."""

    def __init__(self, corpus: Corpus, side: int) -> None:
        self._corpus, self._side = corpus, side

    def __len__(self) -> int:
        return len(self._corpus)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        return self._corpus[index].inputs[self._side]


class ModuleDriver(EncodingDriver):
    """``network`` is the task's own module, with the encoder added to it."""

    #: This process's rank and the number of them, where the loss gets all their examples.
    _share: tuple[int, int] | None = None
    _stand_in: HeadTask | None = None
    #: The module's ``augment``, which a worker gets without the module.
    _augment: Any = None

    def __init__(self, setup: Setup, vocabularies: dict[str, list[str]], facts: Values) -> None:
        super().__init__(setup, vocabularies, facts)
        declared = self._declared = declaration(setup.definition)
        self.separable, self.per_node = declared.separable, declared.per_node
        if self.per_node and not self.architecture.labels_nodes:
            raise InputError("this model has no state for each node of a tree, so it cannot tag")
        self._is_built_in = not isinstance(setup.settings, OwnTaskSettings)

    @property
    def module(self) -> Any:
        """What has the task's methods."""
        return self.network if self._stand_in is None else self._stand_in

    def replace_network(self, network: Any) -> None:
        if isinstance(self.module, HeadTask):
            self._stand_in = None if isinstance(network, HeadTask) else self.module.around(network)
        self.network = network

    @property
    def selection(self) -> str:
        return str(self.module.select)

    @property
    def costs(self) -> Sequence[str]:
        return getattr(self.module, "lower_is_better", ("loss",))

    @property
    def knows_costs(self) -> bool:
        return self._is_built_in or hasattr(self.module, "lower_is_better")

    @property
    def calibrates(self) -> bool:
        return self._is_built_in and getattr(self.module, "has_interval", False)

    # Reading.

    def needs(self, labelled: bool) -> Needs:
        inputs, targets = self._declared.inputs, self._declared.targets
        if not self._is_built_in:
            count = {1: "one", 2: "pair"}.get(len(inputs), "several")
            wanted = "values" * (labelled and bool(targets))
            return Needs(count, wanted, input_names=inputs, target_names=tuple(targets.items()))
        if inputs == ONE_OR_PAIR and "arity" in self.facts:
            inputs = ONE if self.facts["arity"] == 1 else PAIR
        at_nodes = labelled and getattr(self.setup.settings, "node_loss", 0) > 0
        return Needs(_USUAL[inputs], "".join(targets) * labelled, node_labels=at_nodes)

    def _values(self, label: Any) -> list[Any]:
        """One example's targets. A named dataset has its one label as it is."""
        if not self._declared.targets:
            return []
        is_list = not self._is_built_in and isinstance(label, str) and label.startswith("[")
        return list(json.loads(label)) if is_list else [label]

    def _targets(self, labels: Iterable[Any]) -> list[list[Any]]:
        return list(map(list, zip(*map(self._values, labels), strict=True)))

    def _columns(self, corpus: Corpus) -> dict[str, Sequence[Any]]:
        declared, targets = self._declared, self._targets(corpus.labels)
        found = corpus.arity, len(targets)
        if not self._is_built_in and found != (len(declared.inputs), len(declared.targets)):
            cause = f"{declared.name} takes {', '.join(declared.arguments('loss'))}, but these "
            cause += f"examples have {found[0]} input(s) and {found[1]} target(s)"
            raise InputError(cause, corpus.about["name"])
        trees = {name: _Trees(corpus, side) for side, name in enumerate(declared.inputs)}
        return {**trees, **dict(zip(declared.targets, targets, strict=True))}

    def _keys(self, corpus: Corpus, target: str) -> list[Hashable]:
        """A target's values as a split compares them. Formats 1 to 3 merged their spellings."""
        return list(map(label_key if self.run_split.by_row else str, self._columns(corpus)[target]))

    def strata(self, corpus: Corpus) -> list[Hashable]:
        target = self._declared.stratify
        return self._keys(corpus, target) if target else super().strata(corpus)

    def _labels_held_together(self, corpus: Corpus) -> Keys:
        """An example without one stands alone."""
        target = self._declared.hold_out_together
        pairs = zip(self._columns(corpus)[target], self._keys(corpus, target), strict=True)
        return [row if value is None else key for row, (value, key) in enumerate(pairs)]

    def groups(self, corpus: Corpus) -> Keys:
        if not self._declared.hold_out_together:
            return super().groups(corpus)
        return joined(super().groups(corpus), self._labels_held_together(corpus))

    def split(self, whole: Corpus, share: float, seed: int) -> Parts:
        if not self._declared.hold_out_together:
            return super().split(whole, share, seed)
        return hold_out_labels(self._labels_held_together(whole), self.groups(whole), share, seed)

    # Making the module.

    @property
    def _options(self) -> Values:
        settings = self.setup.settings
        if isinstance(settings, OwnTaskSettings):
            return settings.task_options
        return {
            "settings": settings,
            "own_loss": self.setup.code.loss,
            "input_count": self.facts["arity"],
            "deep_head": self.architecture.deep_head,
        }

    def suited_settings(self, corpus: Corpus) -> Values:
        own = getattr(self.setup.definition, "suited_settings", None) if self._is_built_in else None
        values = super().suited_settings(corpus) | (own(corpus, self.setup.settings) if own else {})
        given = getattr(self.setup.definition, "defaults", {})
        return {name: value for name, value in values.items() if name not in given}

    def signature(self) -> Values:
        names = getattr(self.setup.definition, "signature", None) if self._is_built_in else None
        return dict(names(self.learned)) if names else {}

    def survey(self, train: Corpus, whole: Corpus) -> None:
        kind, columns = self.setup.definition, self._columns(train)
        super().survey(train, whole)
        self.vocabularies.pop("labels", None)  # Those of the model that this one starts from.
        if not hasattr(kind, "survey"):
            return
        keywords, contract = inspect.signature(kind).parameters, self._declared.contract("survey")
        offered = {key: p.default for key, p in keywords.items() if p.default is not p.empty}
        offered |= self._options | {"whole": self._columns(whole)} | columns
        if self._is_built_in:
            offered |= {name: self.facts[name] for name in ("feature_scales", "arity")}
            if "distinct" in inspect.signature(kind.survey).parameters:
                offered["distinct"] = [rows[0] for rows in rows_by_key(self.groups(train))]
        try:
            with blaming(contract):
                found = kind.survey(**named_keywords(kind.survey, offered))
                found = through_json(found, lambda value: value.tolist())
        except InputError as error:
            raise error if error.file else InputError(error.cause, train.about["name"]) from error
        if not isinstance(found, dict) or not found.keys() <= keywords.keys():
            shown = list(found) if isinstance(found, dict) else shape_of(found)
            raise InputError(f"{contract}, not {shown}")
        if taken := found.keys() & _OURS:
            raise InputError(f"{kind.__name__}.survey must give {min(taken)} another name")
        self.learned = found

    @property
    def learned(self) -> Values:
        facts = {key: value for key, value in self.facts.items() if key not in _OURS}
        return facts | {
            key: self.vocabularies[key] for key in self.vocabularies.keys() & {"labels"}
        }

    @learned.setter
    def learned(self, facts: Values) -> None:
        self.facts |= facts
        if "labels" in facts:
            self.vocabularies["labels"] = self.facts.pop("labels")

    def build(self) -> Any:
        kind, encoder = self.setup.definition, self.build_encoder()
        # The module may change its arguments, which are still to be saved.
        learned = json.loads(json.dumps(named_keywords(kind, self.learned)))
        module = construct(kind, {"width": encoder.width}, {}, self._options | learned)
        if getattr(module, "encoder", None) is not None:
            raise InputError(
                f"{kind.__name__} has an attribute encoder, but the encoder of trees is added "
                "under that name: give yours another"
            )
        if not isinstance(getattr(module, "select", None), str):
            raise InputError(f"{kind.__name__} needs select: the metric that picks the epoch")
        if not isinstance(costs := getattr(module, "lower_is_better", ()), Collection):
            raise InputError(f"{kind.__name__}.lower_is_better must name metrics, not {costs!r}")
        with blaming(f"{kind.__name__}.__init__ must call super().__init__()"):
            module.encoder = encoder
        self._augment = getattr(module, "augment", None)
        return module

    def row_names(self) -> dict[str, list[Hashable]]:
        return dict(getattr(self.module, "row_names", dict)())

    # Training.

    def batches(self, train: Corpus, plain: list[list[int]], size: int) -> list[list[int]]:
        if not hasattr(self.module, "compose_batches"):
            return plain
        order, contract = list(chain(*plain)), self._declared.contract("compose_batches")
        offered = self._columns(train) | {"order": order.copy(), "size": size}
        with blaming(contract):
            made = self.module.compose_batches(
                **named_keywords(self.module.compose_batches, offered)
            )
            made = [list(batch.tolist() if hasattr(batch, "tolist") else batch) for batch in made]
        numbers = list(chain(*made))
        is_whole = all(isinstance(number, Integral) for number in numbers)
        if not (made and all(made) and is_whole and set(numbers) <= set(order)):
            raise InputError(f"{contract}, not {str(made)[:60]}")
        return [list(map(int, batch)) for batch in made]

    def shared(self, rank: int, size: int) -> Self:
        other = self.with_setup(self.setup)
        other._share = rank, size
        return other

    def _given(self, examples: Sequence[Example]) -> list[Tree]:
        """For ``per_node``. Text has only its parse."""
        pairs = [(as_given(each, 0), each.inputs[0]) for each in examples if self.per_node]
        return [given if isinstance(given, Tree) else parsed for given, parsed in pairs]

    def _augmented(self, examples: Sequence[Example], seed: int) -> list[Example]:
        trees = [tree for each in examples for tree in each.inputs]
        with blaming(contract := self._declared.contract("augment")):
            changed = list(self._augment(trees.copy(), seed))
        if len(changed) != len(trees) or not all(isinstance(tree, Tree) for tree in changed):
            raise InputError(f"{contract}, here {len(trees)}, not {shape_of(changed)}")
        made = iter(changed if self.per_node else map(self._shape.apply, changed))
        return [
            Example(tuple(next(made) for _ in each.inputs), each.label, each.file, each.line)
            for each in examples
        ]

    def collate(self, examples: Sequence[Example], seed: int | None = None) -> Inputs:
        if seed is not None and self._augment is not None:
            examples = self._augmented(examples, seed)
        rest = _OnHost(self._targets(each.label for each in examples), self._given(examples))
        if self._share is None:
            return self.batch(examples), rest
        rank, size = self._share
        return self.batch(examples[rank::size] or examples[:1]), rest, self.batch(examples)

    def _inputs(self, encoded: Encoded) -> list[Encoded]:
        return by_input(encoded, self.facts["arity"], self.numbered)

    def loss(self, *inputs: Any) -> Tensor:
        batch, rest, *whole = inputs
        encoded = encode(self.module.encoder, batch, rest.trees)
        if whole:
            encoded = gathered(encoded, whole[0], self.facts["arity"], rest.trees)
        contract, loss = self._declared.contract("loss"), self.module.loss
        columns = *self._inputs(encoded), *rest.targets
        return checked_loss(contract, loss, columns, encoded.vectors.requires_grad)

    # Predicting and measuring.

    def _encoded(self, examples: Sequence[Example], trees: Sequence[Tree]) -> Encoded:
        return encode(self.module.encoder, self.batch(examples).to(self.setup.device), trees)

    def _rows(self, method: str, encoded: Encoded, *targets: list[Any]) -> list[Row]:
        inputs, contract = self._inputs(encoded), self._declared.contract(method)
        with blaming(contract):
            rows = getattr(self.module, method)(*inputs, *targets)
        count = len(inputs[0].vectors)
        if not isinstance(rows, list | tuple):
            raise InputError(f"{contract}, here {count}, not {shape_of(rows)}")
        if others := [row for row in rows if not isinstance(row, dict)]:
            raise InputError(f"{contract}, but one of them is {shape_of(others[0])}")
        if len(rows) != count:
            raise InputError(f"{contract}, here {count}, not {len(rows)}")
        return list(rows)

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        return self._rows("predict", self._encoded(examples, self._given(examples)))

    def for_nodes(self) -> Self:
        """The driver whose ``predict_nodes`` takes trees as they were given."""
        other = self.with_setup(self.setup)
        other.per_node = True
        return other

    def predict_nodes(self, examples: Sequence[Example]) -> list[Row]:
        trees = [each.inputs[0] for each in examples]
        return self._rows("predict_nodes", self._encoded(examples, trees))

    def check_labels(self, examples: Iterable[Example]) -> None:
        if not hasattr(self.module, "check_targets"):
            return
        for example in examples:
            with blaming(f"{self._declared.name}.check_targets must take one example's targets"):
                try:
                    self.module.check_targets(*self._values(example.label))
                except ValueError as error:
                    raise InputError(str(error), example.file, example.line) from None

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        """The details are the row and the targets that the task's ``metrics`` gets."""
        self.check_labels(examples)
        labels = [each.label for each in examples]
        encoded, compares = self._encoded(examples, self._given(examples)), self._compares
        if compares:
            rows = self._rows("rows_for_metrics", encoded, *self._targets(labels))
        else:
            rows = self._rows("predict", encoded)
        outcomes, loss = [], 0.0 if encoded.vectors.isfinite().all() else math.nan
        for row, label in zip(rows, labels, strict=True):
            values, said = self._values(label), row if compares else {}
            gold = said.get("gold", values[0] if len(values) == 1 else tuple(values))
            predicted = said.get("predicted", row)
            outcomes.append(Outcome(gold, predicted, said.get("loss", loss), (row, label)))
        return outcomes

    def check_calibration(self, count: int) -> None:
        self.module.check_calibration(count)

    def calibrate(self, outcomes: Sequence[Outcome], count: int) -> None:
        self.module.calibrate([outcome.details[0] for outcome in outcomes], len(outcomes) / count)

    def review(self, outcomes: Sequence[Outcome]) -> Metrics:
        if not (self._is_built_in and hasattr(self.module, "points")):
            return {}
        return {"points": self.module.points([outcome.details[0] for outcome in outcomes])}

    @property
    def _compares(self) -> bool:
        return hasattr(self.module, "rows_for_metrics")

    def answers(self, outcomes: Sequence[Outcome]) -> tuple[list[Any], list[Any]]:
        gold, predicted = super().answers(outcomes)
        if self.per_node and self._compares:
            return list(chain(*gold)), list(chain(*predicted))
        return gold, predicted

    def scores(self, outcomes: Sequence[Outcome]) -> Metrics:
        rows, labels = zip(*(outcome.details for outcome in outcomes), strict=True)
        contract = self._declared.contract("metrics")
        with blaming(contract):
            found = self.module.metrics(list(rows), *self._targets(labels))
        if not isinstance(found, Mapping):
            raise InputError(f"{contract}, not {shape_of(found)}")
        if self.selection not in {*found, *self.setup.code.metrics}:
            raise InputError(
                f"{contract}, with {self.selection!r}, which select names: {list(found)}"
            )
        scores: Metrics = {"examples": len(rows)}
        for name, value in found.items():
            stays = isinstance(value, list) or (
                name in ("examples", "nodes") and type(value) is int
            )
            scores[str(name)] = value if stays else as_metric(value, f"{contract}, also for {name}")
        return scores

    def _vectors(self, encoded: Encoded) -> Tensor:
        embed = getattr(self.module, "embed", None)  # A layer of that name is no such method.
        vectors: Tensor = embed(encoded) if inspect.ismethod(embed) else encoded.vectors
        return vectors

    def outputs(self, batch: Batch) -> dict[str, Tensor]:
        """What an exported model gives: ``vectors``, and the task's own ``outputs``."""
        encoded, own = encode(self.module.encoder, batch), getattr(self.module, "outputs", None)
        found = own(*self._inputs(encoded)) if inspect.ismethod(own) else {}
        return {"vectors": self._vectors(encoded), **found}

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        encoded = encode(self.module.encoder, batch)
        return self._vectors(encoded), encoded.states
