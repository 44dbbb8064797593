"""Preparing a source once, for all later runs and all processes of this one."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dgl_treelstm.support.cached_folders import ChangedWhileRead, cached_entry
from dgl_treelstm.support.database import storing
from dgl_treelstm.support.hashes import code_digest
from dgl_treelstm.support.logs import log, progress

from .corpus import Corpus, corpus_in_memory, open_corpus, write_about, write_corpus
from .preparation import Preparation, Preparer
from .reading.columns import Needs
from .reading.examples import Example, Item
from .reading.settings import ReadingSettings
from .reading.sources import Source

#: Any change to the code that reads and shapes trees retires what it made.
_PACKAGES = ("support", "trees", "data", "datasets")
_CODE = code_digest(*(f"{package}/**/*.py" for package in _PACKAGES))


def first_examples(source: Source, count: int = 1000) -> tuple[list[Example], Source]:
    """And a source that goes on from them, since a pipe or a generator is read only once."""
    items = iter(source.read())
    start = list(islice(items, count))
    begun = [chain(start, items)]
    again = replace(source, read=lambda: begun.pop() if begun else source.read())
    return [item for item in start if isinstance(item, Example)], again


@storing()
def prepared_corpus(
    source: Source, needs: Needs, sides: list[Preparation], settings: ReadingSettings
) -> Corpus:
    preparer = Preparer(sides, settings.skip_invalid)

    def items() -> Iterator[Item]:
        return iter(progress(preparer(source.read()), f"preparing {source.name}"))

    def in_memory() -> Corpus:
        corpus = corpus_in_memory(items(), source.name)
        corpus.about |= preparer.about
        return corpus

    def build(folder: Path) -> None:
        about = write_corpus(items(), source.name, folder)
        write_about(folder, about | preparer.about)

    # Nothing tells when a user's own parser changes, so its side has no description.
    described = [side.describe() for side in sides]
    if None in described or not source.files or not all(map(os.path.isfile, source.files)):
        return in_memory()
    # A file's ending can decide its format. In a folder, paths give labels and appear in messages.
    names: list[Any] = [os.fspath(file) for file in source.files]
    if names == [source.name]:
        names = Path(source.name).suffixes
    options = (names, source.variant, asdict(needs), asdict(settings), described, _CODE)
    try:
        folder, reused = cached_entry("corpora", source.files, options, build)
    except ChangedWhileRead as error:
        log.warning("%s; reading it again, without the cache", error)
        return in_memory()
    corpus = open_corpus(folder)
    corpus.about["name"] = source.name
    if reused:
        skipped = corpus.about["skipped"]
        note = f"; skipped {skipped} rows" if skipped else ""
        log.info("%s: %d prepared examples from the cache%s", source.name, len(corpus), note)
    return corpus
