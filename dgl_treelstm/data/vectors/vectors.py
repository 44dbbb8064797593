"""Pretrained word vectors, looked up by word."""

from __future__ import annotations

import functools
import hashlib
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.data.parsing.spacy_models import load_spacy, model_name, model_signature
from dgl_treelstm.support.cached_folders import cached_entry
from dgl_treelstm.support.database import connect, select
from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.hashes import file_digest
from dgl_treelstm.support.logs import log, progress
from dgl_treelstm.trees.escapes import escape_word, ordinary_spelling

from .vector_files import read_vectors

Vector = NDArray[np.float32]

_REMEMBERED = 20_000
_TABLE = "vectors.sqlite"


def version_of(signature: str | None) -> str:
    """A signature without the name of its file or folder, which a copy need not share."""
    return (signature or "").rpartition("@")[2]


def spellings(word: str) -> tuple[str, ...]:
    """The forms under which a word's vector is sought, in order."""
    plain = ordinary_spelling(word)
    return plain, word, plain.lower(), plain.capitalize(), escape_word(word).lower()


class StaticVectors(ABC):
    """A table with one pretrained vector for each word. It remembers recent lookups."""

    def __init__(self, place: str) -> None:
        #: What :func:`static_vectors` makes the same vectors from.
        self.place = place
        self._recent: dict[str, Vector | None] = {}

    @property
    @abstractmethod
    def signature(self) -> str:
        """Names the source and its version. Raises if the source is gone."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def _get(self, words: Sequence[str]) -> dict[str, Vector]:
        """The vectors of those words that the table has in exactly this spelling."""

    @abstractmethod
    def items(self) -> Iterator[tuple[str, bytes]]:
        """Each word with its vector as float32, in the source's order: the commonest first."""

    @property
    def is_endless(self) -> bool:
        """Whether it makes a vector for any word, and so cannot list them."""
        return False

    def matches(self, recorded: str | None) -> bool:
        """Whether these are the vectors that had the signature ``recorded``."""
        return version_of(recorded) == version_of(self.signature)

    def lookup(self, words: Sequence[str]) -> dict[str, Vector]:
        """The words that have a vector: as written, unescaped, or in another case."""
        recent = self._recent
        if tried := {word: spellings(word) for word in words if word not in recent}:
            found = self._get(list(set().union(*tried.values())))
            for word, options in tried.items():
                recent[word] = next((found[each] for each in options if each in found), None)
        if len(recent) > _REMEMBERED:
            self._recent = {}
        return {word: vector for word in words if (vector := recent[word]) is not None}


class SpacyVectors(StaticVectors):
    """The word vectors of a spaCy pipeline."""

    def __init__(self, name: str) -> None:
        super().__init__(f"spacy:{name}")
        self._name = model_name(name)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_table"}

    @functools.cached_property
    def _table(self) -> Any:
        return load_spacy(self._name).vocab.vectors

    @functools.cached_property
    def signature(self) -> str:
        return f"spacy:{model_signature(self._name)}"

    @property
    def width(self) -> int:
        if not self._table.size:
            raise InputError(
                f"the spaCy model {self._name} has no word vectors; en_core_web_lg has"
            )
        return int(self._table.shape[1])

    @property
    def is_endless(self) -> bool:
        return bool(self._table.mode == "floret")  # Its vectors are made from character n-grams.

    def _get(self, words: Sequence[str]) -> dict[str, Vector]:
        table = self._table
        if self.is_endless:
            return dict(zip(words, table.get_batch(words), strict=True))
        rows = table.find(keys=words).tolist()
        return {word: table.data[row] for word, row in zip(words, rows, strict=True) if row >= 0}

    def items(self) -> Iterator[tuple[str, bytes]]:
        from spacy.strings import StringStore

        keys, folder = self._table.key2row, load_spacy(self._name).path
        strings = StringStore().from_disk(folder / "vocab" / "strings.json")  # Loading skips them.
        for key, row in keys.items():  # The keys have the commonest first; the rows do not.
            if key in strings:
                yield strings[key], self._table.data[row].astype(np.float32).tobytes()


class FileVectors(StaticVectors):
    """A file, read once into a cache on disk from which only the needed words are fetched."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path.absolute()))
        self._path = path

    def _check_path(self) -> None:
        if not self._path.is_file():
            cause = "this is not a regular file" if self._path.exists() else "No such file"
            raise InputError(
                f"{cause}; vectors are a file, spacy:NAME, hf:NAME or none", self._path
            )

    @functools.cached_property
    def signature(self) -> str:
        self._check_path()
        return f"{self._path.name}@{file_digest(self._path)[:16]}"

    def matches(self, recorded: str | None) -> bool:
        return super().matches(recorded) or version_of(recorded) == self._hash_of_ends()

    def _hash_of_ends(self) -> str:
        """The hash that models of format 1 recorded: of the size, and a mebibyte at each end."""
        with self._path.open("rb") as file:
            size, start = self._path.stat().st_size, file.read(1 << 20)
            file.seek(max(size - (1 << 20), 0))
            return hashlib.sha256(start + file.read() + b"%d" % size).hexdigest()[:12]

    @functools.cached_property
    def _cache(self) -> Path:
        """The cache's table of this file's vectors, which is built on first use."""
        self._check_path()
        folder, _ = cached_entry("vectors", [self._path], None, self._build)
        return folder / _TABLE

    def _build(self, folder: Path) -> None:
        log.info("%s: reading the vectors into the cache, once", self._path)
        rows = progress(read_vectors(self._path), "reading vectors")
        try:
            with connect(folder / _TABLE) as database, database:
                added = database.executemany("INSERT OR IGNORE INTO items VALUES (?, ?)", rows)
        except sqlite3.OperationalError as error:
            cause = f"the cache cannot be written ({error}); DGL_TREELSTM_CACHE moves it"
            raise InputError(cause, folder.parent) from None
        if added.rowcount < 1:
            raise InputError("the file holds no vectors", self._path)

    def _connect(self) -> Any:
        if not self._cache.exists():  # The cache was emptied while a model stayed loaded.
            del self._cache
        return connect(self._cache)

    @property
    def width(self) -> int:
        with self._connect() as database:
            return len(database.execute("SELECT value FROM items LIMIT 1").fetchone()[0]) // 4

    def _get(self, words: Sequence[str]) -> dict[str, Vector]:
        with self._connect() as database:
            return {word: np.frombuffer(value, "<f4") for word, value in select(database, words)}

    def items(self) -> Iterator[tuple[str, bytes]]:
        with self._connect() as database:
            yield from database.execute("SELECT key, value FROM items ORDER BY rowid")


def static_vectors(source: PathLike) -> StaticVectors:
    """The vectors that ``spacy:NAME`` or a file's path names. Nothing is read yet."""
    source = os.fspath(source)
    return (
        SpacyVectors(source.removeprefix("spacy:"))
        if source.startswith("spacy:")
        else FileVectors(Path(source))
    )


def check_vectors(source: Any, signature: str, width: int, *, is_named: bool) -> None:
    """Raise unless a source still has the vectors with which a model was trained.

    Other vectors give other answers, so they are taken only if the user has just named them.
    ``source`` has a ``signature``, a ``width`` and the method ``matches``.
    """
    way_on = "name their place with --vectors (in Python, vectors=)"
    try:
        now = source.signature
    except (InputError, SetupError) as error:
        if is_named:
            raise
        raise type(error)(
            f"the model's word vectors are gone ({error}). Put them back, or {way_on}"
        ) from None
    if source.matches(signature):
        return
    change = f"the model was trained with the vectors {signature}, but these are {now}"
    if not is_named:
        raise InputError(f"{change}. To use the old ones, or these after all, {way_on}")
    if source.width != width:
        raise InputError(f"{now} has {source.width} numbers a word, not {width}")
    log.warning("%s, so its answers may differ", change)
