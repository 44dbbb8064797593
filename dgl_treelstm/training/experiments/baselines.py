"""The baselines ``constant`` and ``flat``, for the built-in tasks.

Each becomes a model like any other. The task's network is built as for training, and then gets its
outputs from the baseline. So both are scored by the same code as a tree model.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.splits import input_digest
from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.inputs import input_kinds
from dgl_treelstm.models.search.hypotheses import Generated
from dgl_treelstm.models.settings import INPUT_KINDS
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.tasks.encoded import Encoded
from dgl_treelstm.tasks.generation.generating import GeneratingTask
from dgl_treelstm.tasks.labels.multi_label import MultiLabel
from dgl_treelstm.tasks.regression.regress import Regress
from dgl_treelstm.tasks.retrieval.cosines import ranking_scores
from dgl_treelstm.tasks.retrieval.retrieve import Retrieve
from dgl_treelstm.training.batches import cut
from dgl_treelstm.training.devices import choose_device, own_randomness
from dgl_treelstm.training.epochs.team import Team
from dgl_treelstm.training.inference.trained import TrainedModel, trained_model
from dgl_treelstm.training.reading import TrainingData
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.settling import settle
from dgl_treelstm.training.starting import Run, build_run

from . import learners
from .features import Array, Describer, Table
from .learners import Predictor, Problem, Similarity

Learner = Callable[[Problem, int], Predictor]


def fit_baseline(name: str, request: Request, data: TrainingData) -> TrainedModel:
    """Fit ``constant`` or ``flat``. The model can be evaluated, but not saved."""
    config, device = settle(request, data), choose_device(request.so_far()["device"])
    with own_randomness(device), torch.no_grad():
        run = build_run(config, data, None, Team(device), None)
        network = run.runner.network.eval()
        describer = _describer(run, name == "flat")
        if isinstance(network, GeneratingTask):
            _answer_with_training_targets(run, describer)
        elif isinstance(network, Retrieve):
            _rank_by_terms(run, describer)
        else:
            if name == "constant" and isinstance(network, Regress):
                network.trend = None
            _replace_head(run, describer, getattr(learners, name))
    signature = run.report["signature"] | {"model": name}
    report = run.report | {"signature": signature, "parameters": 0, "select": network.select}
    return trained_model(config, run.runner, report, {})


def _describer(run: Run, reads: bool) -> Describer:
    """If it ``reads`` at all, then all that the nodes have, unless ``inputs`` says less."""
    inputs, facts = run.config["inputs"], run.runner.setup.facts
    layers = (part for part in run.runner.network.modules() if isinstance(part, WordInput))
    kinds = INPUT_KINDS if inputs == "auto" else input_kinds(inputs)
    vectors = next(layers) if facts.vectors else None
    describer = Describer(kinds if reads else (), run.train.info, facts.arity, vectors)
    sample = run.train.subset(range(0, len(run.train), len(run.train) // 500 + 1))
    describer.choose_groups(run.runner.batch(list(sample)).trees)
    return describer


def _chunks(run: Run) -> Iterator[list[Example]]:
    """The training examples, a batch at a time."""
    return cut(iter(run.train), lambda example: len(example.inputs[0]), 256, 50_000)


def _training_table(run: Run, describe: Callable[[Batch], Table]) -> Table:
    return Table.stacked([describe(run.runner.batch(chunk)) for chunk in _chunks(run)])


# Labels and numbers.


class _Outputs(Backbone):
    """Stands in for an encoder and a head: its vectors and states are the task's outputs.

    It keeps the encoder, whose scaling of features the trend of ``regress`` uses.
    """

    def __init__(self, encoder: nn.Module, width: int, describer: Describer) -> None:
        super().__init__(width)
        self.encoder, self._describer = encoder, describer
        #: For examples and for nodes, the predictor of the outputs from each column on.
        self.of_examples: dict[int, Predictor] = {}
        self.of_nodes: dict[int, Predictor] = {}

    def _outputs(self, predictors: dict[int, Predictor], table: Table) -> Tensor:
        outputs = np.zeros((len(table.numbers), self.width), np.float32)
        for first, predict in predictors.items():
            found = predict(table)
            outputs[:, first : first + found.shape[1]] = found
        return torch.from_numpy(outputs)

    def node_states(self, batch: Batch) -> Tensor:
        if not self.of_nodes:
            return torch.zeros(batch.num_nodes, self.width, device=batch.device)
        return self._outputs(self.of_nodes, self._describer.nodes(batch)).to(batch.device)

    def forward(self, batch: Batch, states: Tensor | None = None) -> Tensor:
        if not self.of_examples:  # Where only nodes have targets, a tree's are its last node's.
            return self.node_states(batch)[batch.tree_ids.bincount().cumsum(0) - 1]
        outputs = self._outputs(self.of_examples, self._describer.examples(batch))
        return outputs.repeat_interleave(self._describer.arity, 0).to(batch.device)


class _FirstColumns(nn.Module):
    """The head above :class:`_Outputs`. Of a pair's features, the first are one side's vector."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors[:, : self.count]


def _targets(run: Run) -> tuple[Array, Array]:
    """What there is to learn, with a row for each example and for each node. NaN is unknown."""
    network, nothing = run.runner.network, np.zeros((0, 0))

    def numbered(labels: Any) -> Array:
        classes = network.classes(labels).numpy()[:, None]
        return np.where(classes < 0, np.nan, classes)

    if isinstance(network, Regress):
        return _remaining_scores(run)
    if isinstance(network, MultiLabel):
        sets = (network.classes(labels).numpy() for labels in run.train.labels)
        return np.array([np.isin(range(len(network.labels)), own) for own in sets], float), nothing
    if run.runner.setup.reader.task.per_node:
        trees = (example.inputs[0] for example in run.train)
        return nothing, numbered(chain(*(tree.targets or [None] * len(tree) for tree in trees)))
    return numbered(run.train.labels), nothing


def _remaining_scores(run: Run) -> tuple[Array, Array]:
    """The standardised scores, less the trend that ``regress`` gives every model."""
    outcomes = chain.from_iterable(map(run.runner.outcomes, _chunks(run)))
    scale, found = run.runner.network.scale, list[Array]()
    for outcome in outcomes:
        compared = torch.from_numpy(outcome.row["compared"]).to(scale.center.device)
        found.append(
            (scale.standard(compared[:, 0]) - scale.standard(compared[:, 1])).cpu().numpy()
        )
    return np.stack([own[0] for own in found]), np.concatenate([own[1:] for own in found])


def _replace_head(run: Run, describer: Describer, learn: Learner) -> None:
    """Fit a learner for each score or each of several labels, or else one for all classes."""
    network, width = run.runner.network, run.runner.network.head[-1].out_features
    network.encoder = outputs = _Outputs(network.encoder, width, describer)
    network.head = _FirstColumns(width)
    inputs = np.unique([input_digest(each.inputs).hex() for each in run.train], return_inverse=True)
    of_examples, of_nodes = _targets(run)
    levels = [
        (of_examples, describer.examples, inputs[1], outputs.of_examples),
        (of_nodes, describer.nodes, inputs[1].repeat(run.train.sizes), outputs.of_nodes),
    ]
    for targets, describe, groups, predictors in levels:
        is_known = ~np.isnan(targets)
        if not is_known.any():
            continue
        table = _training_table(run, describe)
        for column in np.flatnonzero(is_known.any(0)).tolist():
            problem = Problem(table, targets[:, column], groups).rows(is_known[:, column])
            predictors[column] = _fit_column(run, learn, problem, column)
    if not (outputs.of_examples or outputs.of_nodes):
        raise InputError("no example has a label; for labels at nodes, compare with the task tag")


def _fit_column(run: Run, learn: Learner, problem: Problem, column: int) -> Predictor:
    network, seed = run.runner.network, run.config["seed"]
    if isinstance(network, Regress):
        return learn(replace(problem, is_robust=bool(network.scale.is_log[column])), seed)
    problem = replace(problem, targets=problem.targets.astype(int))
    weights = run.runner.learned.get("class_weights")
    if not isinstance(network, MultiLabel):
        problem = replace(problem, class_weights=weights and np.array(weights))
        return learn(replace(problem, classes=len(network.labels)), seed)
    own_weights = weights and np.array([1, weights[column]])
    no_and_yes = learn(replace(problem, classes=2, class_weights=own_weights), seed)
    return lambda table: np.diff(no_and_yes(table))


# Retrieval and generation.


def _rank_by_terms(run: Run, describer: Describer) -> None:
    """Rank by TF-IDF. A baseline that reads nothing ranks at random, since a tie is a miss."""
    network, table = run.runner.network, _training_table(run, describer.examples)
    similarity, chance = Similarity(table), np.random.default_rng(run.config["seed"])

    def groups(labels: list[Any]) -> list[Any]:
        return [row if label is None else str(label) for row, label in enumerate(labels)]

    def rows_for_metrics(tree: Encoded, label: list[Any]) -> list[dict[str, Any]]:
        found = describer.examples(tree.batch)
        return [{"table": found.rows([row]), "at": chance.random()} for row in range(len(label))]

    def metrics(rows: list[dict[str, Any]], label: list[Any]) -> dict[str, float]:
        if not describer.kinds:
            places = np.array([row["at"] for row in rows], np.float32)
            return ranking_scores(lambda own: -abs(places[own, None] - places), groups(label))
        searched = Table.stacked([row["table"] for row in rows])
        return similarity.ranking_scores(searched, groups(label))

    if describer.kinds:
        similarity.tune(table, groups(run.train.labels), run.config["seed"])
    network.rows_for_metrics, network.metrics = rows_for_metrics, metrics
    network.predict = lambda tree: [{} for _ in tree.vectors]


def _answer_with_training_targets(run: Run, describer: Describer) -> None:
    """Answer with the target of the most alike training source, or else with the commonest."""
    network, targets = run.runner.network, [example.inputs[-1] for example in run.train]
    commonest, similarities = Counter(targets).most_common(1)[0][0], None
    if describer.kinds:
        table = _training_table(run, describer.examples)
        similarities = Similarity(table).to(table)

    def generate(source: Encoded, call: Any) -> list[list[Generated]]:
        chosen = [commonest] * len(source.batch)
        if similarities:
            chosen = [
                targets[row] for row in similarities(describer.examples(source.batch)).argmax(1)
            ]
        return [[Generated(tree, 0.0, False)] for tree in chosen]

    task_metrics = network.metrics

    def metrics(*columns: Any) -> dict[str, Any]:
        """Such a model has no probabilities."""
        return {name: x for name, x in task_metrics(*columns).items() if name != "perplexity"}

    network.generate, network.metrics = generate, metrics
    network.select = network.select.replace("perplexity", "bleu")
