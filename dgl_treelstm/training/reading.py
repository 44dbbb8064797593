"""The first step of training: reading the data as they are, and summarising them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from dgl_treelstm.data.cache import first_examples
from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.languages import detected_languages
from dgl_treelstm.data.losses import check_still_distinct
from dgl_treelstm.data.reading.keys import INPUT_ROLES
from dgl_treelstm.data.reading.programs import parser_by_endings
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.reader import Reader
from dgl_treelstm.tasks.summary import SAMPLE, Summary, summarise
from dgl_treelstm.trees.dag import Dag

from .flat_settings import NEUTRAL
from .request import Request

#: What the log calls the things that a reader's choices are about.
_CHOSEN_FOR = {"targets": "targets", "parser": "sources", "anonymize": "setting anonymize"}


@dataclass(frozen=True)
class TrainingData:
    """Training examples that are parsed, but not yet shaped, so that any model can take them."""

    summary: Summary
    reader: Reader
    #: The settings that reading chose by the first examples, such as the language.
    choices: Values

    @property
    def corpus(self) -> Corpus:
        """The examples."""
        return self.summary.corpus

    def subset(self, rows: Iterable[int]) -> TrainingData:
        """Some of the examples, such as a fold's."""
        return replace(self, summary=replace(self.summary, corpus=self.corpus.subset(rows)))


def read_training_data(request: Request, data: Any) -> TrainingData:
    """Choose by endings and first examples how all are read, read them, and check for losses."""
    if isinstance(data, TrainingData):
        return data
    config = request.so_far()
    config.word_source().signature  # noqa: B018  A wrong path is to fail before any parsing.
    unset = NEUTRAL.keys() - request.fixed.keys()
    choices: Values = {}
    may_be_programs = "parser" in unset and isinstance(data, str | os.PathLike)
    if may_be_programs and (parser := parser_by_endings(data)):
        log.info("taking the files as programs, by their endings: --parser %s", parser)
        choices["parser"] = parser
    reader = request.so_far(choices).reader()
    examples, source = first_examples(reader.source(data, reader.needs(True)), SAMPLE)
    for each in examples if reader.task.builds_encoder else ():
        if any(isinstance(given, Dag) for given in each.inputs):
            raise InputError(f"{request.task} needs trees, and this is a DAG", each.file, each.line)
    for name, value in reader.choices(examples).items():
        if name in unset:
            log.info("taking the %s as %s; --%s says otherwise", _CHOSEN_FOR[name], value, name)
            choices[name] = value
    if config["reading_version"] > 1:
        choices |= detected_languages(
            examples, request.so_far(choices).reader().preparations(), unset
        )
    reader = request.so_far(choices).reader()
    corpus = reader.corpus(source)
    drops_names = reader.parsing.anonymize and reader.parsing.reads_programs
    if config["reading_version"] > 1 and not (config["keys"].keys() & INPUT_ROLES or drops_names):
        check_still_distinct(examples, corpus, reader.encoded_count, source.unread_keys)
    return TrainingData(summarise(corpus, reader), reader, choices)
