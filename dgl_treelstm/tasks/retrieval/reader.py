"""Reading examples for ``retrieve``, which may have no label, or be functions."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example, Item
from dgl_treelstm.data.reading.folders import is_data_folder
from dgl_treelstm.data.reading.programs import own_programs
from dgl_treelstm.data.reading.sources import Source, open_source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.hashes import code_digest, file_digest
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.reader import UsualColumns
from dgl_treelstm.tasks.summary import SAMPLE

from .functions import functions_in
from .groups import groups_of_pairs, has_pairs, why_unlabelled
from .submissions import Submissions

#: A change to these retires the prepared examples in the cache.
_CODE = code_digest("tasks/retrieval/*.py")


class RetrieveReader(UsualColumns):
    """Reads groups, pairs or unlabelled trees, and may cut files into their functions."""

    def corpus(self, data: Any) -> Corpus:
        corpus = super().corpus(data)
        if self.settings.unit == "function":  # They were parsed before they were cut.
            corpus.info.parser = self.preparations()[0].signature
        return corpus

    def files(self, folder: PathLike, even_strays: bool = False) -> list[PathLike]:
        """A second link to a program, or an installed package, would be the best match of all."""
        if self.reading.reading_version > 1 and self.parsing.reads_programs:
            language = getattr(self.parser, "grammar", self.parsing.parser)
            if programs := own_programs(folder, language):
                return programs
        return super().files(folder, even_strays)

    def choices(self, examples: Sequence[Example]) -> Values:
        """Many labelled programs keep their names, from which the labels then teach something.

        It also warns if subfolders became labels, which they may not be.
        """
        by_folder = (each.relative_path.startswith(f"{each.label}/") for each in examples)
        are_files = examples and os.path.isfile(examples[0].file)
        if self.settings.learn_from == "auto" and are_files and all(by_folder):
            log.warning(
                "taking each subfolder as a label, so all files in %r count as alike. If "
                "subfolders are students or packages, set --learn-from trees, or use the command "
                "clones; --learn-from groups says that they are labels",
                examples[0].label,
            )
        are_labelled = sum(each.label is not None for each in examples) >= SAMPLE
        is_of_files = self.parsing.reads_programs and self.settings.unit == "example"
        return {"anonymize": False} if are_labelled and is_of_files else {}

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

    def _has_starter(self, folder: Any, files: list[PathLike]) -> bool:
        """Whether training data are submissions with the same file, which no labels can be."""
        if self.facts is not None or not self.parsing.anonymize or not self.parsing.reads_programs:
            return False
        files = list(filter(os.path.isfile, files))
        owners = Submissions([Path(file).relative_to(folder).as_posix() for file in files])
        if not owners.are_folders:
            return False
        contents = np.array(list(map(file_digest, files)))
        return bool(len(owners.common(contents, np.arange(len(files)))))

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
        elif wanted == "auto" and self._has_starter(data, files or []):
            needs = replace(needs, target="")
            log.info("the subfolders are no labels, since nearly all have one file in common")
        elif wanted != "groups" and (why := why_unlabelled(data, needs, self.reading, files)):
            needs = replace(needs, target="")
            log.info("reading no labels, since %s", " ".join(str(why).split()))
        return open_source(data, needs, self.reading, files)
