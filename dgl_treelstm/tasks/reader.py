"""How a task's examples are read: which columns it takes, and how their cells become trees."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

from dgl_treelstm.data.cache import prepared_corpus
from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.parsing.protocol import Parser
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.preparation import Preparation
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.folders import is_data_folder
from dgl_treelstm.data.reading.programs import files_in_language
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import Source, open_source
from dgl_treelstm.data.shapes import Shape
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.settings import Values
from dgl_treelstm.trees.tree import Tree

from .declaration import Declaration
from .facts import Facts

#: The inputs that :class:`UsualColumns` finds. With the last, the training data decide.
ONE, PAIR, ONE_OR_PAIR = ("tree",), ("tree_a", "tree_b"), ("tree_a", "tree_b?")


def _input(side: int, example: Example) -> Any:
    return example.inputs[side]


@dataclass(frozen=True)
class Column(Sequence[Any]):
    """A value for each example of a corpus, made only when it is asked for."""

    corpus: Corpus
    value_of: Callable[[Example], Any]

    def __len__(self) -> int:
        return len(self.corpus)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        return self.value_of(self.corpus[index])


@dataclass(frozen=True, kw_only=True)
class Reader:
    """Reads the columns that a task names. A task may name a subclass as its ``reader_type``.

    Training data are first read as they are. Once the model is chosen, :meth:`for_model` gives the
    reader that also shapes trees as that model takes them.
    """

    #: How many of an example's trees go to the encoder; None for all. The others are targets.
    encoded_count: ClassVar[int | None] = None

    task: Declaration
    #: The task's own settings.
    settings: Any
    reading: ReadingSettings
    parsing: ParsingSettings
    #: What ``parsing.parser`` names, unless that is spaCy.
    parser: Parser | None = None
    workers: int = 0
    #: What training has found, once it has surveyed its data.
    facts: Facts | None = None
    shape: Shape = field(default_factory=Shape)
    #: The model reads tags, so sentences without any get some.
    wants_tags: bool = False

    def for_model(self, architecture: Any, learned: Values) -> Reader:
        """The reader for a model of this architecture, whose task's survey has ``learned`` this."""
        if self.parsing.kind == "dags" and not architecture.takes_dags:
            raise InputError(
                "this model needs trees, but the data are DAGs. A model with --cell takes them, "
                "as do bilstm and transformer"
            )
        shape = replace(architecture.shape, data_kind=self.parsing.kind)
        return replace(self, shape=shape, wants_tags=architecture.wants_tags)

    # From a file to trees.

    def columns_wanted(self, labelled: bool) -> Needs:
        """The inputs, and with ``labelled`` the targets too."""
        inputs, targets = self.task.inputs, self.task.targets
        count = {1: "one", 2: "pair"}.get(len(inputs), "several")
        wanted = "values" if labelled and targets else ""
        return Needs(count, wanted, input_names=inputs, target_names=tuple(targets.items()))

    def needs(self, labelled: bool) -> Needs:
        """All that the file readers are asked for. A trained model reads as it did in training."""
        are_texts = (
            self.facts.text_inputs if self.facts else [False] * (self.parsing.kind == "dags")
        )
        holds = tuple("text" if is_text else self.parsing.kind for is_text in are_texts)
        raw_text = not self.parsing.uses_spacy
        return replace(self.columns_wanted(labelled), raw_text=raw_text, holds=holds)

    def source(self, data: Any, needs: Needs) -> Source:
        """The examples of a file, a folder or a list, before anything is parsed."""
        may_pass_over = is_data_folder(data) and self.reading.reading_version > 1
        return open_source(data, needs, self.reading, self.files(data) if may_pass_over else None)

    def files(self, folder: PathLike, even_strays: bool = False) -> list[PathLike]:
        """The files to read in a folder. If it has programs for the parser, only those."""
        language = getattr(self.parser, "grammar", self.parsing.parser)
        return files_in_language(folder, language, even_strays)

    def preparations(self) -> list[Preparation]:
        """How each of an example's inputs becomes a tree. The last serves all further inputs."""
        options = self.wants_tags, self.task.per_node, self.parser, self.workers
        return [Preparation(self.parsing, self.shape, *options)]

    def corpus(self, data: Any) -> Corpus:
        """Labelled examples as trees, from the cache if they have been read before."""
        needs = self.needs(True)
        return prepared_corpus(self.source(data, needs), needs, self.preparations(), self.reading)

    def choices(self, examples: Sequence[Example]) -> Values:
        """The settings that the first training examples decide, before anything is parsed."""
        return {}

    # From examples to a task's arguments.

    def inputs_of(self, example: Example) -> Sequence[Tree]:
        """The trees that the encoder reads."""
        return example.inputs[: self.encoded_count]

    def _values_in(self, label: Any) -> list[Any]:
        """Named targets are read into one JSON list. A named dataset has its label as it is."""
        is_list = isinstance(label, str) and label.startswith("[")
        return list(json.loads(label)) if is_list else [label]

    def targets_of(self, example: Example) -> list[Any]:
        """A value for each of the task's targets."""
        return self._values_in(example.label) if self.task.targets else []

    def target_columns(self, corpus: Corpus) -> list[Sequence[Any]]:
        """Each target's values, without making any tree."""
        rows = map(self._values_in, corpus.labels if self.task.targets else ())
        return list(map(list, zip(*rows, strict=True)))

    def columns(self, corpus: Corpus) -> dict[str, Sequence[Any]]:
        """A corpus's inputs and targets, by the task's names for them."""
        task, targets = self.task, self.target_columns(corpus)
        count = self.encoded_count or corpus.info.arity
        if count not in self.columns_wanted(False).counts or len(targets) != len(task.targets):
            raise InputError(
                f"{task.name} takes {', '.join((*task.inputs, *task.targets))}, but these examples "
                f"have {count} input(s) and {len(targets)} target(s)",
                corpus.info.name,
            )
        inputs = [Column(corpus, partial(_input, side)) for side in range(count)]
        return dict(zip((*task.inputs[:count], *task.targets), inputs + targets, strict=True))

    @property
    def fewest_to_split(self) -> int:
        """With fewer distinct inputs than this, none is held out."""
        return 0


class UsualColumns(Reader):
    """Finds one input or a pair, and one target, under any of the names that are usual for them."""

    def columns_wanted(self, labelled: bool) -> Needs:
        inputs = self.task.inputs
        if inputs == ONE_OR_PAIR and self.facts:
            inputs = ONE if self.facts.arity == 1 else PAIR
        count = "one" if inputs == ONE else "pair" if inputs == PAIR else "either"
        at_nodes = labelled and getattr(self.settings, "node_loss", 0) > 0
        return Needs(count, "".join(self.task.targets) if labelled else "", node_labels=at_nodes)

    def _values_in(self, label: Any) -> list[Any]:
        return [label]
