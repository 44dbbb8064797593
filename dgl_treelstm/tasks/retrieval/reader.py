"""What ``retrieve`` needs beyond the protocol: examples that may have no label, or be functions."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example, Item
from dgl_treelstm.data.reading.folders import is_folder
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import Source, open_source
from dgl_treelstm.data.vectors.words import WordEmbedding, WordInput
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.hashes import code_digest
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.driver import Outcome
from dgl_treelstm.tasks.module_driver import ModuleDriver

from .functions import files_for, functions_in
from .groups import groups_of_pairs, has_pairs, why_unlabelled

#: A change to these retires the prepared examples in the cache.
_CODE = code_digest("tasks/retrieval/*.py")
#: The epochs of a run are about so many examples.
_EXAMPLES, _MOST_EPOCHS = 60_000, 20


class RetrieveDriver(ModuleDriver):
    def source(self, data: Any, needs: Needs, reading: ReadingSettings) -> Source:
        """Single examples, each with its group as its label."""
        if not needs.target:
            return open_source(data, needs, reading)
        if isinstance(data, Source) and data.variant.endswith(_CODE):
            return data
        settings, is_scored = self.setup.settings, "arity" in self.facts
        wanted = settings.learn_from
        if is_scored and wanted != "pairs":
            wanted = "auto"
        elif wanted == "auto" and settings.unit == "function":
            wanted = "trees"
        given = data if isinstance(data, Source) else self._opened(data, needs, reading, wanted)

        def read() -> Iterator[Item]:
            are_pairs, items = has_pairs(given.read())
            items = groups_of_pairs(items) if are_pairs else items
            if settings.unit == "function":
                items = functions_in(items, self.sides()[0], reading.skip_invalid)
            for item in items:
                if isinstance(item, Example) and wanted == "trees":
                    item = replace(item, label=None)
                elif isinstance(item, Example) and item.label is None and is_scored:
                    cause = "to be scored, examples need labels, or must be pairs that are alike"
                    raise InputError(cause, item.file, item.line)
                yield item

        variant = f"{given.variant} {settings.unit} {wanted} {is_scored} {_CODE}"
        return replace(given, read=read, variant=variant)

    def _opened(self, data: Any, needs: Needs, reading: ReadingSettings, wanted: str) -> Source:
        files: list[PathLike] | None = None
        if isinstance(data, str | os.PathLike) and is_folder(data):
            files = files_for(self.sides()[0], data)
        elif isinstance(data, Iterator):
            data = list(data)
        needs = replace(needs, inputs={"pairs": "pair", "groups": "one"}.get(wanted, "either"))
        if wanted == "trees" and isinstance(data, str | os.PathLike):
            needs = replace(needs, target="")
        elif wanted != "groups" and (why := why_unlabelled(data, needs, reading, files)):
            needs = replace(needs, target="")
            log.info("reading no labels, since %s", " ".join(str(why).split()))
        return open_source(data, needs, reading, files)

    def suited_model(self, examples: Sequence[Example]) -> Values:
        return {}

    def suited_settings(self, corpus: Corpus) -> Values:
        """Without labels, nothing can be scored."""
        epochs = {"epochs": min(max(round(_EXAMPLES / len(corpus)), 1), _MOST_EPOCHS)}
        return epochs if any(corpus.labels) else epochs | {"dev_share": 0.0}

    def split(self, whole: Corpus, share: float, seed: int) -> tuple[list[int], list[int]]:
        if share and not any(whole.labels):
            raise InputError(
                "without labels nothing can be scored: leave dev_share out, or give --dev"
            )
        return super().split(whole, share, seed)

    def survey(self, train: Corpus, whole: Corpus) -> None:
        if not any(whole.labels):
            log.warning("no label says which examples are alike, so it learns from the trees alone")
        if self.setup.settings.unit == "function":  # They were parsed before they were cut.
            whole.about["parser"] = self.sides()[0].signature
        super().survey(train, whole)

    def build(self) -> Any:
        module = super().build()
        self.facts["width"] = module.whitening.projection.shape[1]
        return module

    def word_input(self) -> WordInput:
        """Words start as large as tags do, which lets the detectors tell them apart at once."""
        words = super().word_input()
        if isinstance(words, WordEmbedding):
            words.weight.data.normal_()
        return words

    def batches(self, train: Corpus, plain: list[list[int]], size: int) -> list[list[int]]:
        """Where ``batch_nodes`` makes the usual batch smaller, it makes these so too."""
        return super().batches(train, plain, statistics.median_high(map(len, plain)))

    def outcomes(self, examples: Sequence[Example]) -> list[Outcome]:
        return [each._replace(row=each.predicted) for each in super().outcomes(examples)]
