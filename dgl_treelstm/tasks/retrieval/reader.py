"""Reading examples for ``retrieve``, which may have no label, or be functions."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example, Item
from dgl_treelstm.data.reading.folders import is_data_folder
from dgl_treelstm.data.reading.sources import Source, open_source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.hashes import code_digest
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.reader import UsualColumns

from .functions import functions_in
from .groups import groups_of_pairs, has_pairs, why_unlabelled

#: A change to these retires the prepared examples in the cache.
_CODE = code_digest("tasks/retrieval/*.py")


class RetrieveReader(UsualColumns):
    """Reads groups, pairs or unlabelled trees, and may cut files into their functions."""

    def corpus(self, data: Any) -> Corpus:
        corpus = super().corpus(data)
        if self.settings.unit == "function":  # They were parsed before they were cut.
            corpus.info.parser = self.preparations()[0].signature
        return corpus

    def source(self, data: Any, needs: Needs) -> Source:
        """Single examples, each with its group as its label."""
        if not needs.target:
            return super().source(data, needs)
        if isinstance(data, Source) and data.variant.endswith(_CODE):
            return data
        settings, is_scored = self.settings, self.facts is not None
        wanted = settings.learn_from
        if is_scored and wanted != "pairs":
            wanted = "auto"
        elif wanted == "auto" and settings.unit == "function":
            wanted = "trees"
        given = data if isinstance(data, Source) else self._opened(data, needs, wanted)

        def read() -> Iterator[Item]:
            are_pairs, items = has_pairs(given.read())
            items = groups_of_pairs(items) if are_pairs else items
            if settings.unit == "function":
                items = functions_in(items, self.preparations()[0], self.reading.skip_invalid)
            for item in items:
                if isinstance(item, Example) and wanted == "trees":
                    item = replace(item, label=None)
                elif isinstance(item, Example) and item.label is None and is_scored:
                    cause = "to be scored, examples need labels, or must be pairs that are alike"
                    raise InputError(cause, item.file, item.line)
                yield item

        variant = f"{given.variant} {settings.unit} {wanted} {is_scored} {_CODE}"
        return replace(given, read=read, variant=variant)

    def _opened(self, data: Any, needs: Needs, wanted: str) -> Source:
        """Open the data with their labels, unless they have none or ``wanted`` ignores them."""
        files: list[PathLike] | None = None
        if is_data_folder(data):
            files = self.files(data, even_strays=True)
        elif isinstance(data, Iterator):
            data = list(data)
        needs = replace(needs, inputs={"pairs": "pair", "groups": "one"}.get(wanted, "either"))
        if wanted == "trees" and isinstance(data, str | os.PathLike):
            needs = replace(needs, target="")
        elif wanted != "groups" and (why := why_unlabelled(data, needs, self.reading, files)):
            needs = replace(needs, target="")
            log.info("reading no labels, since %s", " ".join(str(why).split()))
        return open_source(data, needs, self.reading, files)
