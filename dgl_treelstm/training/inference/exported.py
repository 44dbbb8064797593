"""A model in an ONNX file, which reads raw input as the saved model does. This imports no torch."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from dgl_treelstm.data.parsing.named_parsers import find_parser, is_built_in
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.preparation import as_given
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.shapes import Shape, given_nodes
from dgl_treelstm.data.vectors.vectors import spellings
from dgl_treelstm.data.vocabulary import Vocabulary
from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.declaration import Declaration
from dgl_treelstm.tasks.facts import Facts
from dgl_treelstm.tasks.novelties import Novelties
from dgl_treelstm.tasks.reader import Reader
from dgl_treelstm.tasks.rows import label_rows, multi_label_rows, score_rows, tag_rows
from dgl_treelstm.training.flat_settings import NEUTRAL
from dgl_treelstm.training.naming import named_parser
from dgl_treelstm.trees.tree import Tree

from .streams import Row, Streams, Vectors, changes

#: The key of the metadata that say how input is read, and their version.
DESCRIPTION, FORMAT = "dgl_treelstm", 2
NEEDS_EXTRA = "ONNX files need two more packages: pip install onnx onnxruntime"
_COLUMNS = {"tags": "tags", "words": "node_words", "relations": "relations"}


def open_session(model: str | bytes) -> Any:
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
    if name == "features":
        return np.concatenate([np.asarray(tree.features) for tree in trees])
    if name == "bags":
        bags = [bag for tree in trees for bag in tree.bags or [()] * len(tree)]
        most = max(map(len, bags))
        return np.array([(*bag, *[""] * (most - len(bag))) for bag in bags], object)
    columns = [getattr(tree, _COLUMNS[name]) or [""] * len(tree) for tree in trees]
    return np.array([item or "" for column in columns for item in column], object)


class Runner:
    """From prepared examples to the file's outputs and to rows. ``about`` is its description."""

    def __init__(self, session: Any, about: Values, labels: list[str]) -> None:
        self._session, self.about, self._labels = session, about, labels
        self.facts, self.shape = Facts(**about["facts"]), Shape(**about["shape"])
        self.known_tags, self._novelties = Vocabulary(about["tags"]), Novelties()
        self._known = frozenset(self.known_tags)
        self._inputs = {each.name: each.type for each in session.get_inputs()}
        self._outputs = [each.name for each in session.get_outputs()]
        self._optional = {each.name for each in session.get_overridable_initializers()}

    def _trees(self, example: Example) -> Iterator[Tree]:
        most = self.about["max_children"]
        try:
            for given in example.inputs:
                tree = self.shape.apply(given) if self.about["per_node"] else given
                if most != self.shape.max_children and (count := tree.child_counts.max()) > most:
                    raise InputError(
                        f"a node has {count} children, but the file takes {most}: "
                        "use the model's folder, or see export's --max-children"
                    )
                yield self._novelties.matched(tree, self.facts)
        except InputError as error:
            raise InputError(error.cause, example.file, example.line) from None

    def outputs(self, examples: Sequence[Example]) -> dict[str, Any]:
        trees = [tree for example in examples for tree in self._trees(example)]
        if self.facts.reads_tags and not all(self._known.issuperset(t.tags) for t in trees):
            self._novelties.of_tags(trees, self.known_tags)
        count = len(trees)
        trees += trees[:1] * (-count % self.facts.arity)  # Single trees, for their vectors.
        given = {name: _column(name, trees) for name in self._inputs}
        if "features" in given:
            is_double = self._inputs["features"] == "tensor(double)"
            given["features"] = given["features"].astype(np.float64 if is_double else np.float32)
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
        return found | {"vectors": found["vectors"][:count]}

    def evaluating(self) -> nullcontext[None]:
        """A file has no dropout to turn off."""
        return nullcontext()

    def embed(self, examples: Sequence[Example]) -> Vectors:
        vectors: Vectors = self.outputs(examples)["vectors"]
        return vectors

    def predict(self, examples: Sequence[Example]) -> list[Row]:
        outputs, task = self.outputs(examples), self.about["task"]
        vectors = outputs.pop("vectors")
        if task == "retrieve":
            return score_rows({"vector": vectors})
        if not outputs:
            raise InputError(f"a file exported for the task {task} has only vectors: see embed")
        if task == "tag":
            pairs = [(as_given(example, 0), example.inputs[0]) for example in examples]
            trees = [given if isinstance(given, Tree) else parsed for given, parsed in pairs]
            return tag_rows(outputs["probabilities"], self._labels, trees)
        if task in ("classify", "match"):
            rows = multi_label_rows if self.about["multi_label"] else label_rows
            return rows(outputs["probabilities"], self._labels)
        return score_rows(outputs)


@dataclass(frozen=True, kw_only=True)
class _StoredReader(Reader):
    """Asks for what the saved model's reader did, which the file records."""

    stored: Needs

    def needs(self, labelled: bool) -> Needs:
        return self.stored


def _streams(model: ExportedModel, batch_size: int, options: Values) -> Streams:
    runner, values = model._runner, model._values | changes(options)
    about, needs = runner.about, runner.about["needs"]
    names, holds = tuple(needs["names"]), tuple(needs.get("holds", ()))
    reader = _StoredReader(
        stored=Needs(needs["inputs"], raw_text=needs["raw_text"], input_names=names, holds=holds),
        task=Declaration(about["task"], names, per_node=about["per_node"]),
        settings=None,
        reading=ReadingSettings.pick(values),
        parsing=ParsingSettings.pick(values),
        parser=model._parser,
        workers=values["workers"],
        facts=runner.facts,
        shape=runner.shape,
        wants_tags=about["wants_tags"],
    )
    return Streams(reader, runner, model._warned, batch_size, values["batch_nodes"], options)


class ExportedModel:
    """What :func:`load` returns for a file that ``export`` wrote.

    It needs onnxruntime, and neither torch nor DGL. Its methods take the arguments of a trained
    model's.

    Attributes:
        task: The task's name.
        labels: The classes, in the order of the file's ``probabilities``; none for other tasks.
    """

    def __init__(self, session: Any, about: Values, labels: list[str], parser: Any) -> None:
        self.task, self.labels = about["task"], list(labels)
        self._runner = Runner(session, about, labels)
        # Files of format 1 record no version of the reading rules.
        self._values = NEUTRAL | {"reading_version": 1} | about["settings"]
        self._parser, self._warned = parser, set[str]()
        #: For calls without options, by the batch size.
        self._streams: dict[int, Streams] = {}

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
        return list(streams(self, batch_size, **options).rows(data))

    def embed(self, data: Any, *, batch_size: int = 32, **options: Any) -> Vectors:
        """Give the encoder's vector of each tree or text.

        Args:
            data: As for ``predict``. A model of several inputs also takes single ones.
            batch_size: How many examples are computed together.
            options: Settings of reading, for this call.

        Returns:
            The array that the saved model gives.
        """
        return streams(self, batch_size, **options).all_embeddings(data)


def streams(model: ExportedModel, batch_size: int = 32, /, **options: Any) -> Streams:
    """The way into a model for the rest of the package."""
    if options:
        return _streams(model, batch_size, options)
    if batch_size not in model._streams:
        model._streams[batch_size] = _streams(model, batch_size, {})
    return model._streams[batch_size]


def _parser(name: str, given: Any, allow_code: bool, path: Path) -> Any:
    if not is_built_in(name) and given is not None:
        return named_parser(given)[1]
    if given not in (None, name):
        raise InputError("the model was not trained with a parser of your own", path)
    return find_parser(name) if allow_code or is_built_in(name) else None


def load_exported(file: PathLike, *, parser: Any = None, allow_code: bool = False) -> ExportedModel:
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
        about, labels = json.loads(metadata[DESCRIPTION]), json.loads(metadata.get("labels", "[]"))
        if about["format"] > FORMAT:
            raise InputError("a later release wrote this file: upgrade dgl_treelstm", path)
        own = _parser(about["settings"]["parser"], parser, allow_code, path)
        return ExportedModel(session, about, labels, own)
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise InputError(f"the file's metadata are damaged ({error!r})", path) from None
