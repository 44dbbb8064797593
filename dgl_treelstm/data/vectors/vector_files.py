"""Streaming GloVe, word2vec and fastText files, plain or compressed."""

from __future__ import annotations

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line, read_lines
from dgl_treelstm.support.logs import log

from .vector_text import text_vectors

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_HEADER = re.compile(rb"(\d+) (\d{1,5})\n")
_LONGEST_WORD = 1000


def read_vectors(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each word with its vector as float32 bytes."""
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(path.open("rb"))
            archived = file.peek(4).startswith(b"PK\x03\x04")
            if archived:
                file = stack.enter_context(_member(zipfile.ZipFile(file), path))
            elif file.peek(2).startswith(b"\x1f\x8b"):
                file = gzip.GzipFile(fileobj=file)
            start = file.read(1 << 16)
            file.seek(0)
            if start.startswith(_FASTTEXT_MAGIC):
                raise InputError("this is a fastText .bin model: give its .vec file instead", path)
            if _is_binary_word2vec(start):
                yield from _binary_vectors(io.BufferedReader(file, 1 << 20), path)
            else:
                yield from text_vectors(_utf8(file, path) if archived else _lines(path), path)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(
            getattr(error, "strerror", None) or f"the file is damaged: {error}", path
        ) from None


def _member(archive: zipfile.ZipFile, path: Path) -> Any:
    """Open the one file of a zip archive that holds the vectors."""
    files = [name for name in archive.namelist() if "__MACOSX" not in name and name[-1] != "/"]
    likely = [
        name
        for name in files
        if name.endswith((".txt", ".vec")) and not re.search("readme|licen[cs]e", name, re.I)
    ]
    names = likely or [name for name in files if name.endswith(".bin")] or files
    if len(names) != 1:
        raise InputError(
            f"the archive holds {len(names)} files ({', '.join(names)}): unpack the one to use",
            path,
        )
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # A password, or a compression that Python lacks.
        raise InputError(f"unpack the archive first: {error}", path) from None


def _lines(path: Path) -> Iterator[Line]:
    """The numbered lines of a file that is not archived."""
    try:
        yield from read_lines(path)
    except InputError as error:
        if "--encoding" not in error.cause:
            raise
        # That flag is for the data, so its advice would mislead here.
        raise InputError("the text is not UTF-8: save it as such", path, error.line) from None


def _utf8(member: Any, path: Path) -> Iterator[Line]:
    """The numbered lines of an archive's member, which must be UTF-8."""
    text = io.TextIOWrapper(member, "utf-8-sig", errors="surrogateescape")
    for number, line in enumerate(text, 1):
        try:
            line.encode()
        except UnicodeEncodeError:
            raise InputError("the archived text is not UTF-8: unpack it", path, number) from None
        yield number, line


def _is_binary_word2vec(start: bytes) -> bool:
    """Whether a file that starts with these bytes is in word2vec's binary format.

    Both of word2vec's formats begin with a line of two counts, and then a word.
    """
    header = _HEADER.match(start)
    if header is None:
        return False
    width, rest = int(header[2]), start[header.end() :]
    fields = re.split(rb"[\r\n]", rest, maxsplit=1)[0].split()
    if len(fields) > width and re.fullmatch(rb"[-+.,\deE]+", b"".join(fields[-width:])):
        return False
    return re.search(rb"[^\s -~]", rest.partition(b" ")[2][: 4 * width]) is not None


def _binary_vectors(file: io.BufferedReader, path: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each word of a binary word2vec file with its vector.

    Each record is a word, a space and the raw numbers; a line end may come between two.
    """
    count, width = map(int, file.readline().split())
    unreadable = 0
    for number in range(1, count + 1):
        word = bytearray()
        while (byte := file.read(1)) not in (b" ", b"") and len(word) < _LONGEST_WORD:
            word += byte
        vector = file.read(4 * width)
        whole = byte == b" " and len(vector) == 4 * width
        if not whole or not np.isfinite(np.frombuffer(vector, "<f4")).all():
            raise InputError(
                f"this binary word2vec file is cut short or damaged at word {number} of {count}",
                path,
            )
        try:
            yield word.lstrip(b"\n").decode(), vector
        except UnicodeDecodeError:  # word2vec cuts long words, even within a character.
            unreadable += 1
    if file.read(_LONGEST_WORD).strip():
        raise InputError(f"this binary word2vec file goes on after its {count} words", path)
    if unreadable:
        log.warning("%s: left out %d of %d words that are not UTF-8", path, unreadable, count)
