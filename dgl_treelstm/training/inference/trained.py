"""A network together with all that it needs to read raw input: what ``fit`` and ``load`` return."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.folders import updating
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.outputs import Output, check_output
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.user_code import blaming
from dgl_treelstm.tasks.facts import Findings
from dgl_treelstm.tasks.generation.generating import GeneratingTask
from dgl_treelstm.tasks.labels.labelling import LabellingTask
from dgl_treelstm.tasks.protocol import Metrics, Row
from dgl_treelstm.tasks.regression.regress import Regress
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.training.configuration import Configuration
from dgl_treelstm.training.naming import named_metrics
from dgl_treelstm.training.saving.checkpoints import checksum
from dgl_treelstm.training.saving.code_digests import code_digests
from dgl_treelstm.training.saving.model_files import SavedModel, learned_lists, write_model
from dgl_treelstm.training.saving.ownership import MODEL_FILES, check_ours
from dgl_treelstm.trees.tree import Tree

from .calls import ModelCall, Vectors, inference


def _checksum(state: dict[str, Any]) -> str:
    return checksum({key: x for key, x in state.items() if torch.is_tensor(x) and not x.is_sparse})


def _checked_vectors(vectors: Any, width: int) -> torch.Tensor:
    """An array, a tensor or a list of rows as one tensor of the shape ``(trees, width)``."""
    contract = f"decode takes numbers in the shape (trees, {width})"
    with blaming(contract):
        rows = [torch.as_tensor(row) for row in vectors]
        given = torch.stack(rows) if rows else torch.zeros(0, width)
    if given.shape[1:] != (width,):
        raise InputError(f"{contract}, not {tuple(given.shape)}")
    if len(bad := (~given.isfinite()).nonzero()):
        raise InputError(f"row {int(bad[0, 0]) + 1} of the vectors is not finite")
    return given


class ModelCollator:
    """Parses, shapes and numbers inputs just as ``predict`` does. The batch is on the host.

    Attributes:
        words, tags: The vocabularies, as in a :class:`Collator`.
    """

    def __init__(self, call: ModelCall) -> None:
        self._call, collator = call, call.runner.batcher.collator
        self.words, self.tags = collator.words, collator.tags

    def __call__(self, inputs: Iterable[Any]) -> Batch:
        chunks = self._call.prepared_batches(inputs, self._call.needs(False))
        examples = [item for chunk in chunks for item in chunk if isinstance(item, Example)]
        if not examples:
            raise InputError("a batch needs at least one input")
        batch: Batch = self._call.runner.batcher.collate(examples).batch
        return batch


class TrainedModel:
    """What :func:`fit` and :func:`load` return.

    Its methods share three arguments. ``data`` is the path of a file or a folder, or a list of
    trees or strings, with a tuple for an example of several inputs. ``batch_size`` is how many
    examples are computed together. ``options`` are settings for this call alone: those of reading
    (``format``, ``encoding``, ``skip_invalid``, the columns, ``tokenizer``, ``workers``) and those
    of generation (``beam``, ``n_best``, ``length_penalty``, ``max_nodes``, ``max_depth``,
    ``grammar``, ``rules``, ``unordered``, and ``forbid``, a callable that rules out labels).

    Several threads may call ``predict`` at once, but the model must not be trained, exported or
    changed meanwhile. A custom parser, cell or task must be thread-safe itself.

    Attributes:
        task: The task's name, such as ``classify`` or ``mine:Ranked``.
        metrics: What training measured; the content of ``metrics.json``.
        folder: Where it was last loaded from or saved to, or None.
    """

    def __init__(
        self, config: Configuration, runner: TaskRunner, metrics: Metrics, code: dict[str, str]
    ) -> None:
        self._config, self._runner = config, runner
        self._call = ModelCall(runner, runner.setup.reader, config.values).with_options({})
        self.task, self.metrics = config.task, metrics
        self.folder: Path | None = None
        # The metrics and the digests of the user's code hold for these weights only.
        self._weights = _checksum(runner.network.state_dict())
        self._measured, self._code = copy.deepcopy(metrics), code

    def _call_with(self, options: Values) -> ModelCall:
        """The call with these options, whose runner is a copy that shares the network."""
        options, unread = dict(options), self._config.unread
        forbid = None if "beam" in unread else options.pop("forbid", None)
        if forbid is not None and not callable(forbid):
            raise InputError(f"forbid must be callable, and {forbid!r} is not")
        call = self._call.with_options(options)
        runner = self._runner.with_call(settings=call.reader.settings, forbid=forbid)
        if (metrics := options.pop("metrics", None)) is not None:
            runner = replace(runner, own_metrics=named_metrics(metrics)[1])
        for name in sorted((options.keys() & unread.keys()) - call.warned):
            call.warned.add(name)
            log.warning("%s does not apply to %s, and is ignored", name, unread[name])
        return replace(call, runner=runner)

    def __repr__(self) -> str:
        model = self._config["cell"] or self._config["model"]
        return f"{type(self).__name__}(task={self.task!r}, model={model!r})"

    @property
    def network(self) -> Any:
        """The ``nn.Module``. With a task of your own it is that task, with its ``encoder``."""
        return self._runner.network

    @property
    def settings(self) -> Values:
        """Every setting that shaped the model."""
        return copy.deepcopy(self._config.settings)

    @property
    def history(self) -> list[Metrics]:
        """A row for each epoch: ``epoch``, ``train_loss``, ``seconds`` and the ``dev_`` metrics."""
        return [dict(row) for row in self.metrics.get("history", [])]

    @property
    def vocabularies(self) -> dict[str, Vocabulary]:
        """``words``, ``tags`` and any others, numbered as the network's embeddings are."""
        found = self._runner.vocabularies | learned_lists(self._runner.learned)
        return {name: Vocabulary(found[name]) for name in found if name != "labels"}

    @property
    def collator(self) -> ModelCollator:
        """A ``collate_fn`` from inputs to the :class:`Batch` that ``network`` takes."""
        return ModelCollator(self._call)

    def predict(self, data: Any, *, batch_size: int = 32, **options: Any) -> list[Row]:
        """Predict for each input.

        The keys of a prediction depend on the task:

        - ``classify`` and ``match`` give ``label`` and ``probabilities``. With ``multi_label``, a
          list ``labels`` takes the place of ``label``.
        - ``tag`` gives ``labels`` and ``probabilities``, each with an entry for every node. A
          tree's nodes are in post-order, and ``tree`` has it with the labels as its targets.
        - ``regress`` gives ``score``, and with an interval ``low`` and ``high``.
        - ``retrieve`` gives ``vector``.
        - ``translate`` and ``reconstruct`` give ``tree``, ``text``, ``score`` and ``truncated``.

        Args:
            data: A file, a folder, or a list of inputs.
            batch_size: How many examples are computed together.
            options: Settings of reading and of generation, for this call.

        Returns:
            One dict for each input, as the ``predict`` command prints them.
        """
        return list(inference(self, batch_size, **options).rows(data))

    def evaluate(self, data: Any, *, batch_size: int = 32, **options: Any) -> Metrics:
        """Score the model on labelled examples.

        - With ``multi_label``, ``accuracy`` is the share of examples whose whole set of labels is
          right. For ``tag`` it is the share of nodes, and ``exact_match`` that of whole trees.
        - If ``regress`` predicts several scores, each has its own metrics, such as ``pearson_2``,
          and the plain name is their mean. Metrics of targets at nodes start with ``node_``.
        - For ``retrieve``, a tie between a right and a wrong result counts against the model.
        - For ``translate``, ``exact_match`` ignores spacing. BLEU counts brackets as tokens, and
          tokenises sentences as sacreBLEU does for ``target_lang``.

        Args:
            data: Examples in any form that :func:`fit` takes.
            batch_size: How many examples are computed together.
            options: As for ``predict``. ``metrics`` adds your own, as in :func:`fit`.

        Returns:
            The task's metrics, with the number of examples as ``examples``.
        """
        return inference(self, batch_size, **options).evaluate(data)[0]

    def embed(self, data: Any, *, batch_size: int = 32, **options: Any) -> Vectors:
        """Give the encoder's vector of each tree or text.

        A model for ``retrieve`` gives vectors of length 1. It gives one for each file or row, even
        if it was trained on functions; an :class:`Index` has one for each function.

        Args:
            data: As for ``predict``. A model of several inputs also takes single ones.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.

        Returns:
            An array of the shape ``(examples, width)``, or ``(examples, inputs, width)`` where an
            example has several inputs. A row that was skipped is NaN.
        """
        return inference(self, batch_size, **options).all_embeddings(data)

    def node_states(
        self, data: Any, *, batch_size: int = 32, **options: Any
    ) -> list[tuple[Tree, Vectors]]:
        """Give the encoder's state at each node.

        Args:
            data: As for ``embed``.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.

        Returns:
            Each tree as the model reads it, with an array that has a row for each of its nodes.
        """
        found = inference(self, batch_size, **options).of_each_tree(data, self._runner.node_states)
        return [pair for pairs in found if not isinstance(pairs, InputError) for pair in pairs]

    def save(self, folder: PathLike) -> None:
        """Write the folder that :func:`load` opens.

        If you have changed the weights, what was measured of the earlier ones is left out.

        Args:
            folder: Where to write. An older model there is replaced as a whole.
        """
        check_ours(Path(folder), MODEL_FILES)
        with updating(Path(folder)) as scratch:
            write_model(scratch, saved_form(self))
        self.folder = Path(folder).absolute()

    def export(
        self,
        path: PathLike,
        *,
        extra_words: int | None = None,
        max_children: int = 64,
        test: Any = None,
    ) -> None:
        """Write the model as one ONNX file, which runs without torch.

        Nothing is written unless the file gives the model's outputs on made-up trees, with known
        and unknown words. They must agree to 10⁻⁴ on ordinary trees. On a node with 600 children, a
        chain of 100 nodes and a batch of 300 trees, which round more, they must agree to 10⁻².
        Scores are compared in units of the training scores' spread.

        The file needs none of your custom code, except a parser to read text. Its pretrained
        vectors are not rounded. A model that exceeds ONNX's limit of 2 GB is refused.

        Args:
            path: The file to write.
            extra_words: For a smaller file, how many pretrained vectors of words that training
                never saw go in. By default all do, so the file gives this model's answers. The
                first ones are kept, which in GloVe, fastText and spaCy are the commonest.
            max_children: The widest node that the file takes. It applies only to a cell whose
                equations may change with that number: one that reads ``mail.size(1)``, or cuts
                its mailbox short. A cell that tells its children apart takes at most 8.
            test: Inputs, as for ``predict``, on which to compare the file's answers with this
                model's. The differences are logged.
        """
        from dgl_treelstm.training.export.exporting import export

        check_output(path, Output.ONNX)
        export(self._config, self._runner, path, extra_words, max_children, test)


class TrainedClassifier(TrainedModel):
    """A model for ``classify``, ``match`` or ``tag``."""

    @property
    def labels(self) -> list[str]:
        """The classes, in the order of the network's outputs."""
        return list(self._runner.learned["labels"])

    def predict_nodes(self, data: Any, *, batch_size: int = 32, **options: Any) -> list[Row]:
        """Label every node as well as the whole tree, with a model for ``classify``.

        Args:
            data: A file, a folder, or a list of inputs.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.

        Returns:
            The rows of ``predict``, each with ``nodes``: a label for each node, in post-order.
        """
        return list(inference(self, batch_size, **options).node_rows(data))


class TrainedRegressor(TrainedModel):
    """A model for ``regress``."""

    def predict_nodes(self, data: Any, *, batch_size: int = 32, **options: Any) -> list[Row]:
        """Score every node as well as the whole tree, with a model that had a ``node_loss``.

        Args:
            data: A file, a folder, or a list of inputs.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.

        Returns:
            The rows of ``predict``, each with ``nodes``: a score for each node, in post-order.
        """
        return list(inference(self, batch_size, **options).node_rows(data))


class TrainedGenerator(TrainedModel):
    """A model for ``reconstruct`` or ``translate``."""

    def sample(
        self,
        data: Any,
        *,
        seed: int = 0,
        temperature: float = 1.0,
        batch_size: int = 32,
        **options: Any,
    ) -> list[Row]:
        """As ``predict``, but draw each tree from the model's distribution.

        Args:
            data: A file, a folder, or a list of inputs.
            seed: The same seed and batch size give the same trees.
            temperature: Divides the log-probabilities of each choice. At 0 the likeliest is always
                taken, and above 1 the trees vary more. A row's ``score`` is still the model's own.
            batch_size: How many examples are computed together.
            options: Settings of reading and of generation, for this call.
        """
        return list(inference(self, batch_size, **options).samples(data, seed, temperature))

    def decode(self, vectors: Any, *, batch_size: int = 32, **options: Any) -> list[Row]:
        """Generate a tree from each vector, as ``predict`` does from an input with that embedding.

        A decoder that attends to its source or copies from it needs more, and refuses.

        Args:
            vectors: An array of the shape ``(trees, width)``, such as ``embed`` gives.
            batch_size: How many vectors are computed together.
            options: Settings of generation, for this call.
        """
        runner, network = inference(self, batch_size, **options).runner, self.network
        given = _checked_vectors(vectors, network.embed_width).to(network.decoder.embedding)
        rows: list[Row] = []
        with runner.evaluating():
            for start in range(0, len(given), batch_size):
                source = network.from_vectors(given[start : start + batch_size])
                rows += network.predict(source, call=runner.call)
        return rows

    def score(self, data: Any, *, batch_size: int = 32, **options: Any) -> list[float]:
        """Give the natural logarithm of each target's probability.

        Args:
            data: ``(source, target)`` pairs, or a file of them.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.
        """
        call = inference(self, batch_size, **options)
        needs = replace(call.needs(True), inputs="translation")
        compute = partial(call.runner.predict, method="scores", labelled=True)
        scores: Iterable[Row | InputError] = call.run_batches(data, needs, compute)
        return [math.nan if isinstance(row, InputError) else row["score"] for row in scores]


def trained_model(
    config: Configuration, runner: TaskRunner, metrics: Metrics, code: dict[str, str]
) -> TrainedModel:
    """The model, of the class that has its task's methods."""
    if isinstance(runner.network, GeneratingTask):
        return TrainedGenerator(config, runner, metrics, code)
    if isinstance(runner.network, Regress):
        return TrainedRegressor(config, runner, metrics, code)
    kind = TrainedClassifier if isinstance(runner.network, LabellingTask) else TrainedModel
    return kind(config, runner, metrics, code)


def saved_form(model: TrainedModel) -> SavedModel:
    """All that the model's folder holds."""
    runner, weights = model._runner, model.network.state_dict()
    metrics, code, was = model.metrics, model._code, model._measured
    if _checksum(weights) != model._weights:
        log.info("the weights have changed since they were measured, so those metrics are left out")
        code = code | code_digests(model._config.code)
        if added := {key: x for key, x in metrics.items() if key not in was or was[key] != x}:
            # A folder's metrics.json is known as ours by these two.
            added = {key: was[key] for key in ("signature", "parameters") if key in was} | added
        metrics = added
    found = Findings(runner.setup.facts, runner.vocabularies, runner.learned)
    return SavedModel(model.task, model.settings, found, code, weights, metrics)
