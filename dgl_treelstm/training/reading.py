"""The first step of training: reading the data as they are, and summarising them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from dgl_treelstm.data.cache import first_examples
from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.languages import detected_languages
from dgl_treelstm.data.losses import check_still_distinct
from dgl_treelstm.data.reading.keys import INPUT_ROLES
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.reader import Reader
from dgl_treelstm.tasks.summary import SAMPLE, Summary, summarise

from .flat_settings import NEUTRAL
from .request import Request

#: What the log calls the things that a reader's choices are about.
_CHOSEN_FOR = {"targets": "targets", "parser": "sources"}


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
    """Choose by the first examples how all are read, read them, and check that nothing was lost."""
    if isinstance(data, TrainingData):
        return data
    config = request.so_far()
    config.word_source().signature  # noqa: B018  A wrong path is to fail before any parsing.
    reader, unset = config.reader(), NEUTRAL.keys() - request.fixed.keys()
    examples, source = first_examples(reader.source(data, reader.needs(True)), SAMPLE)
    choices = {name: x for name, x in reader.choices(examples).items() if name in unset}
    for name, value in choices.items():
        log.info("taking the %s as %s; --%s says otherwise", _CHOSEN_FOR[name], value, name)
    if config["reading_version"] > 1:
        choices |= detected_languages(
            examples, request.so_far(choices).reader().preparations(), unset
        )
    reader = request.so_far(choices).reader()
    corpus = reader.corpus(source)
    if config["reading_version"] > 1 and not config["keys"].keys() & INPUT_ROLES:
        check_still_distinct(examples, corpus, reader.encoded_count, source.unread_keys)
    return TrainingData(summarise(corpus, reader), reader, choices)
