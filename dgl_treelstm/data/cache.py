"""Preparing a source once, for all later runs and all processes of this one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from dgl_treelstm.support.cached_folders import ChangedWhileRead, cached_entry
from dgl_treelstm.support.database import storing
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.logs import log, progress

from .corpus import Corpus, CorpusInfo, corpus_in_memory, open_corpus, write_corpus, write_info
from .preparation import Preparation, Preparer
from .reading.columns import Needs
from .reading.examples import Example, Item
from .reading.settings import ReadingSettings
from .reading.sources import Source
from .shapes import Shape


def first_examples(source: Source, count: int = 1000) -> tuple[list[Example], Source]:
    """A source's first examples, and a source that still gives all of them.

    Use the new source from then on, since a pipe or a generator can be read only once.
    """
    items = iter(source.read())
    start = list(islice(items, count))
    begun = [chain(start, items)]
    again = replace(source, read=lambda: begun.pop() if begun else source.read())
    return [item for item in start if isinstance(item, Example)], again


def _corpus_of(
    items: Callable[[], Iterable[Item]],
    name: str,
    describe: Callable[[CorpusInfo], CorpusInfo],
    key: Any,
    files: Sequence[PathLike] = (),
) -> tuple[Corpus, bool]:
    """A corpus of the items, and whether the cache had it.

    ``key`` and the content of ``files`` name its entry in the cache. Without a key, it stays in
    memory. ``describe`` completes its description once the items have been read.
    """
    if key is None:
        corpus = corpus_in_memory(items(), name)
        corpus.info = describe(corpus.info)
        return corpus, False

    def build(folder: Path) -> None:
        write_info(folder, describe(write_corpus(items(), name, folder)))

    try:
        folder, reused = cached_entry("corpora", files, key, build)
    except ChangedWhileRead as error:
        log.warning("%s; reading it again, without the cache", error)
        return _corpus_of(items, name, describe, None)
    corpus = open_corpus(folder)
    corpus.info.name = name
    return corpus, reused


@storing()
def prepared_corpus(
    source: Source, needs: Needs, sides: list[Preparation], settings: ReadingSettings
) -> Corpus:
    """A source's examples as trees. What is made from files is kept in the cache."""
    preparer = Preparer(sides, settings.skip_invalid)
    # A file's ending can decide its format. In a folder, paths give labels and appear in messages.
    names: list[Any] = [os.fspath(file) for file in source.files]
    if names == [source.name]:
        names = Path(source.name).suffixes
    # Nothing tells when a user's own parser changes, so its side has no description.
    described = [side.describe() for side in sides]
    is_kept = None not in described and source.files and all(map(os.path.isfile, source.files))
    corpus, reused = _corpus_of(
        lambda: progress(preparer(source.read()), f"preparing {source.name}"),
        source.name,
        lambda info: replace(info, parser=preparer.parser, text_inputs=preparer.text_inputs),
        (names, source.variant, asdict(needs), asdict(settings), described) if is_kept else None,
        source.files,
    )
    if reused:
        note = f"; skipped {corpus.info.skipped} rows" if corpus.info.skipped else ""
        log.info("%s: %d prepared examples from the cache%s", source.name, len(corpus), note)
    return corpus


@storing()
def shaped_corpus(corpus: Corpus, side: Preparation, count: int | None) -> Corpus:
    """A parsed corpus with its first ``count`` inputs, or all, in the shape that a model takes."""
    if side.shape.takes_any and not side.wants_tags:
        return corpus
    parsed = corpus.info
    # A parse of text is no tree that was given.
    side = replace(side, keeps_given=side.keeps_given and not parsed.text_inputs[0])
    unchanged = [] if count is None else [Preparation(side.settings, Shape())]
    preparer = Preparer([side, *unchanged])

    def describe(info: CorpusInfo) -> CorpusInfo:
        parser = parsed.parser or preparer.parser
        return replace(info, skipped=parsed.skipped, text_inputs=parsed.text_inputs, parser=parser)

    def shape(whole: Corpus) -> Corpus:
        key = whole.folder and (whole.folder.name, side.describe(), count)
        return _corpus_of(lambda: progress(preparer(whole), "shaping"), parsed.name, describe, key)[
            0
        ]

    return corpus.remade(shape)
