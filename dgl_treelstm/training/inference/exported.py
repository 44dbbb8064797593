"""A model in an ONNX file, which reads raw input as the saved model does. This imports no torch."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, compress
from pathlib import Path
from typing import Any

import numpy as np

from dgl_treelstm.data.parsing.named_parsers import find_parser, is_built_in
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.preparation import given_tree
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.shapes import Shape, given_nodes
from dgl_treelstm.data.vectors.vectors import spellings
from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.declaration import Declaration
from dgl_treelstm.tasks.facts import Facts
from dgl_treelstm.tasks.input_checks import InputChecker
from dgl_treelstm.tasks.reader import Reader
from dgl_treelstm.tasks.retrieval.patterns import with_patterns
from dgl_treelstm.tasks.rows import (
    Row,
    is_of_nodes,
    label_rows,
    multi_label_rows,
    node_score_rows,
    score_rows,
    tag_rows,
    with_unknown,
)
from dgl_treelstm.training.flat_settings import NEUTRAL
from dgl_treelstm.training.naming import named_parser
from dgl_treelstm.trees.tree import Tree

from .calls import ModelCall, Vectors, inference

#: The key of the metadata that say how input is read, and their version.
DESCRIPTION, FORMAT = "dgl_treelstm", 2
#: The output that has, for each node, whether the file has no vector for its word.
UNKNOWN_WORDS = "unknown_words"
NEEDS_EXTRA = "ONNX files need one more package: pip install onnxruntime"
_COLUMNS = {"tags": "tags", "words": "node_words", "relations": "relations"}


@dataclass(frozen=True, kw_only=True)
class Description:
    """What a file's metadata say of how its model reads input. The fields are the JSON's keys."""

    format: int = FORMAT
    task: str
    multi_label: bool
    per_node: bool
    reports_unknown: bool
    #: Those of reading and parsing.
    settings: Values
    #: Some fields of the model's ``Facts``, of its reader's ``Needs``, and all of its ``Shape``.
    facts: Values
    needs: Values
    shape: Values
    #: The most children that the file takes at a node, if there is a limit.
    max_children: int | None
    wants_tags: bool
    #: The tags that training saw.
    tags: list[str]
    #: The relations and the words in bags that it saw. Format 1 has neither, nor ``UNKNOWN_WORDS``.
    symbols: dict[str, list[str]] = field(default_factory=dict)
    #: For ``regress``, the names of the targets at nodes, and whether it had no others.
    node_targets: list[str | None] = field(default_factory=list)
    only_nodes: bool = False


def open_session(model: str | bytes) -> Any:
    """An onnxruntime session on the CPU, from a file's path or its content."""
    try:
        import onnxruntime
    except ImportError:
        raise SetupError(NEEDS_EXTRA) from None
    options, threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    options.log_severity_level = 4  # It raises its errors too.
    options.intra_op_num_threads = int(threads) if threads.isdigit() else 0
    # Threads that spin while they wait stall each other beside a busy process.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _column(name: str, trees: Sequence[Tree]) -> Any:
    """One input of the file."""
    if name == "parents":
        parents = np.concatenate([tree.parents for tree in trees], dtype=np.int64)
        for start, tree in zip(accumulate(map(len, trees)), trees[1:], strict=False):
            parents[start : start + len(tree) - 1] += start
        return parents
    if name == "sizes":
        return np.array([*map(len, trees)], np.int64)
    if name == "edges":
        starts = zip(trees, accumulate(map(len, trees), initial=0), strict=False)
        return np.concatenate([tree.edges + start for tree, start in starts], dtype=np.int64)
    if name == "edge_relations":
        columns = [tree.edge_relations or [""] * len(tree.edges) for tree in trees]
        return np.array([item or "" for column in columns for item in column], object)
    if name == "bags":
        bags = [bag for tree in trees for bag in tree.bags or [()] * len(tree)]
        most = max(map(len, bags))
        return np.array([(*bag, *[""] * (most - len(bag))) for bag in bags], object)
    columns = [getattr(tree, _COLUMNS[name]) or [""] * len(tree) for tree in trees]
    return np.array([item or "" for column in columns for item in column], object)


def _features(declared: Any, trees: Sequence[Tree]) -> Any:
    """The features of nodes or of edges, in the type that the file declares for that input."""
    matrices = [own for tree in trees if (own := getattr(tree, declared.name)) is not None]
    dtype = np.float64 if declared.type == "tensor(double)" else np.float32
    return np.concatenate([np.empty((0, declared.shape[1])), *matrices], dtype=dtype)


class FileRunner:
    """Does for an exported file what a ``TaskRunner`` does for a network.

    Args:
        session: Runs the file.
        description: What ``export`` stored of how the model reads its input.
        labels: The classes, if the task has any.
    """

    #: A file has no dropout or gradients to turn off.
    evaluating = nullcontext

    def __init__(self, session: Any, description: Description, labels: list[str]) -> None:
        self._session, self._description, self._labels = session, description, labels
        self.facts, self.shape = Facts(**description.facts), Shape(**description.shape)
        self.checker = InputChecker(self.facts, description.symbols | {"tags": description.tags})
        self._inputs = {each.name: each for each in session.get_inputs()}
        self._outputs = [each.name for each in session.get_outputs()]
        self._optional = {each.name for each in session.get_overridable_initializers()}

    def offers(self, method: str) -> bool:
        """Of a task's optional methods, a file can only have ``predict_nodes``."""
        return method == "predict_nodes" and "node_values" in self._outputs

    def for_nodes(self) -> FileRunner:
        """A file that scores nodes reads DAGs, which always stay as they were given."""
        return self

    def _trees(self, example: Example) -> Iterator[Tree]:
        most = self._description.max_children
        for given in example.inputs:
            tree = self.shape.apply(given) if self._description.per_node else given
            if most != self.shape.max_children and (count := tree.child_counts.max()) > most:
                raise InputError(
                    f"a node has {count} children, but the file takes {most}: "
                    "use the model's folder, or see export's --max-children"
                )
            yield tree

    def outputs(self, examples: Sequence[Example]) -> dict[str, Any]:
        """The file's outputs by name, for one batch."""
        return self._run(examples, self.checker.trees(examples, self._trees))

    def _run(self, examples: Sequence[Example], trees: list[Tree]) -> dict[str, Any]:
        count = len(trees)
        trees = trees + trees[:1] * (-count % self.facts.arity)  # Single trees, for their vectors.
        given = {
            name: _features(declared, trees) if name.endswith("features") else _column(name, trees)
            for name, declared in self._inputs.items()
        }
        if "spellings" in self._optional:
            forms = {word: spellings(word) for word in set(given["words"])}
            given["spellings"] = np.array(
                [forms[word] for word in given["words"]], object
            ).T.ravel()
        if "given_nodes" in self._optional:
            nodes = given_nodes(self.shape, (example.inputs[0] for example in examples))
            given["given_nodes"] = np.array(nodes, np.int64)
        try:
            found = dict(zip(self._outputs, self._session.run(self._outputs, given), strict=True))
        except Exception as error:  # A node that checks its input is named after its rule.
            rules = re.findall(r"Name:'([^']+?) *'", str(error))
            cause = rules[-1] if rules else f"onnxruntime failed: {error}"
            for example in examples if len(examples) > 1 else ():
                self.outputs([example])  # This finds the one at fault.
            raise InputError(cause, examples[0].file, examples[0].line) from None
        if share := self._description.settings.get("pattern_share"):
            found["vectors"] = with_patterns(found["vectors"], trees, share)
        return found | {"vectors": found["vectors"][:count]}

    def embed(self, examples: Sequence[Example]) -> Vectors:
        """A row for each tree of each example."""
        vectors: Vectors = self.outputs(examples)["vectors"]
        return vectors

    def answers(self, examples: Sequence[Example], method: str = "predict") -> list[Row]:
        """A row for each example, as that method of the saved model gives it."""
        trees = self.checker.trees(examples, self._trees)
        outputs = self._run(examples, trees)
        with_nodes = method == "predict_nodes" or self._description.only_nodes
        if self._description.node_targets and not with_nodes:
            outputs = {name: values for name, values in outputs.items() if not is_of_nodes(name)}
        if not self._description.reports_unknown:
            return self._task_rows(examples, outputs)
        words: Any = (word for tree in trees for word in tree.node_words)
        unknown = set(compress(words, outputs.pop(UNKNOWN_WORDS, np.zeros(0)).tolist()))
        shares = self.checker.unknown_shares(trees, unknown)
        return with_unknown(self._task_rows(examples, outputs), shares)

    def _task_rows(self, examples: Sequence[Example], outputs: dict[str, Any]) -> list[Row]:
        """The rows that the task's ``predict`` makes of these outputs."""
        task, vectors = self._description.task, outputs.pop("vectors")
        if task == "retrieve":
            return score_rows({"vector": vectors})
        if not outputs:
            raise InputError(f"a file exported for the task {task} has only vectors: see embed")
        if task == "tag":
            return tag_rows(outputs["probabilities"], self._labels, map(given_tree, examples))
        if task in ("classify", "match"):
            rows = multi_label_rows if self._description.multi_label else label_rows
            return rows(outputs["probabilities"], self._labels)
        if task == "regress" and "node_values" in outputs:
            names = self._description.node_targets
            return node_score_rows(outputs, names, map(given_tree, examples))
        return score_rows(outputs)


@dataclass(frozen=True, kw_only=True)
class _StoredReader(Reader):
    """Asks for what the saved model's reader did, which the file records."""

    stored: Needs

    def needs(self, labelled: bool) -> Needs:
        return self.stored


class ExportedModel:
    """A model that runs from an ONNX file. :func:`load` returns it for a file from ``export``.

    It needs onnxruntime, and neither torch nor DGL. It parses its input as the saved model does,
    and its methods take the same arguments. To evaluate or explain, open the saved model instead.
    It uses as many threads as ``OMP_NUM_THREADS`` says, or else all cores.
    If the file has no output ``unknown_words``, a row's ``unknown`` does not count words.

    Attributes:
        task: The task's name.
        labels: The classes, in the order of the file's ``probabilities``; none for other tasks.
    """

    def __init__(
        self, session: Any, description: Description, labels: list[str], parser: Any
    ) -> None:
        self.task, self.labels = description.task, list(labels)
        runner, needs = FileRunner(session, description, labels), description.needs
        # Files of format 1 record no version of the reading rules.
        settings = NEUTRAL | {"reading_version": 1} | description.settings
        names, holds = tuple(needs["names"]), tuple(needs.get("holds", ()))
        reader = _StoredReader(
            stored=Needs(
                needs["inputs"], raw_text=needs["raw_text"], input_names=names, holds=holds
            ),
            task=Declaration(self.task, names, per_node=description.per_node),
            settings=None,
            reading=ReadingSettings.pick(settings),
            parsing=ParsingSettings.pick(settings),
            parser=parser,
            facts=runner.facts,
            shape=runner.shape,
            wants_tags=description.wants_tags,
        )
        self._call = ModelCall(runner, reader, settings)
        self._call_with = self._call.with_options

    def __repr__(self) -> str:
        return f"ExportedModel(task={self.task!r})"

    def predict(self, data: Any, *, batch_size: int = 32, **options: Any) -> list[Row]:
        """Predict for each input.

        Args:
            data: A file, a folder, or a list of inputs.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.

        Returns:
            The rows that the saved model gives.
        """
        return list(inference(self, batch_size, **options).rows(data))

    def predict_nodes(self, data: Any, *, batch_size: int = 32, **options: Any) -> list[Row]:
        """Score every node, with a model for ``regress`` that had targets at the nodes of DAGs.

        Args:
            data: A file, a folder, or a list of inputs.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.

        Returns:
            The rows that the saved model gives.
        """
        return list(inference(self, batch_size, **options).node_rows(data))

    def embed(self, data: Any, *, batch_size: int = 32, **options: Any) -> Vectors:
        """Give the encoder's vector of each tree or text.

        Args:
            data: As for ``predict``. A model of several inputs also takes single ones.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.

        Returns:
            The array that the saved model gives.
        """
        return inference(self, batch_size, **options).all_embeddings(data)


def _parser(name: str, given: Any, allow_code: bool, path: Path) -> Any:
    if not is_built_in(name) and given is not None:
        return named_parser(given)[1]
    if given not in (None, name):
        raise InputError("the model was not trained with a parser of your own", path)
    return find_parser(name) if allow_code or is_built_in(name) else None


def load_exported(file: PathLike, *, parser: Any = None, allow_code: bool = False) -> ExportedModel:
    """Open a file that ``export`` wrote. The keywords are those of :func:`load`."""
    if not (path := Path(file)).is_file():
        raise InputError("No such file", path)
    try:
        session = open_session(str(path))
    except SetupError:
        raise
    except Exception as error:  # Its errors have no base class of their own.
        cause = str(error).rpartition(" : ")[2].strip()
        raise InputError(
            f"this is neither a saved model's folder nor a whole ONNX file ({cause})", path
        ) from None
    metadata = session.get_modelmeta().custom_metadata_map
    if DESCRIPTION not in metadata:
        raise InputError("this ONNX file was not written by the command export", path)
    try:
        stored = json.loads(metadata[DESCRIPTION])
        if stored["format"] > FORMAT:
            raise InputError("a later release wrote this file: upgrade dgl_treelstm", path)
        # Format 1 does not say, and then only the rows of a built-in task get it.
        stored.setdefault("reports_unknown", ":" not in stored["task"])
        description = Description(**stored)
        own = _parser(description.settings["parser"], parser, allow_code, path)
        return ExportedModel(session, description, json.loads(metadata.get("labels", "[]")), own)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"the file's metadata are damaged ({error!r})", path) from None
