"""Numbered lines from a file, whatever its compression, encoding and line ends."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import sys
import tokenize
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import chardet

from .errors import InputError
from .files import PathLike
from .logs import log

Line = tuple[int, str]

MAX_LINE = 16_000_000
#: ``json.dump`` writes a graph of a million nodes on one line.
MAX_JSON_LINE = 500_000_000
#: The buffer's size in bytes, and so the most that is in view when the encoding is recognised.
_BUFFER = 16_000_000
#: Stands for bytes that the encoding lacks, so that the error can name their line.
_UNDECODED = "\udc80"
codecs.register_error(__name__, lambda error: (_UNDECODED, error.end))
_OF_PYTHON = (".py", ".pyi", ".pyw")
_NOT_TEXT = {
    (b"PK\x03\x04",): "an archive or a workbook: unpack it, or pass --format xlsx",
    (b"\xfd7zXZ", b"BZh91AY", b"\x28\xb5\x2f\xfd"): "an archive: unpack it, or use gzip",
    (b"\xd0\xcf\x11\xe0",): "an old Office file, such as .xls: save it as xlsx or CSV",
    (b"PAR1\x15",): "Parquet: pass --format parquet",
    (b"ARROW1\0", b"\xff\xff\xff\xff"): "an Arrow or Feather file: save it as Parquet",
    (b"\x80\x04\x95", b"\x80\x05\x95"): "a pickle, which is never opened: save it as CSV or JSON",
}


def display_name(path: PathLike) -> str:
    return "<stdin>" if os.fspath(path) == "-" else os.fspath(path)


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[Line]:
    """Yield ``(number, line)`` without line ends. ``-`` is standard input.

    Only CR and LF end a line: U+0085 and U+2028, which ``str.splitlines`` also takes, are text.
    """
    name = display_name(path)
    try:
        with _opened(path) as file:
            stream: Any = file
            if stream.peek().startswith(b"\x1f\x8b"):
                stream = io.BufferedReader(gzip.GzipFile(fileobj=stream), _BUFFER)
            start = stream.peek()
            for marks, kind in _NOT_TEXT.items():
                if start.startswith(marks):
                    raise InputError(f"this is {kind}", name)
            if not encoding and name.lower().removesuffix(".gz").endswith(_OF_PYTHON):
                encoding = tokenize.detect_encoding(io.BytesIO(start).readline)[0]
            used = encoding or _encoding_of(start)
            text = io.TextIOWrapper(stream, used, errors=__name__)
            yield from _numbered(text, name, is_guess=not encoding and not used.startswith("utf"))
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot be read as {encoding}: {error}", name) from None
    except SyntaxError as error:
        raise InputError(f"Python cannot read this file: {error.msg}", name, 1) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the compressed file is damaged: {error}", name) from None
    except OSError as error:
        raise InputError(error.strerror or str(error), name) from None


@contextmanager
def _opened(path: PathLike) -> Iterator[IO[bytes]]:
    """The file's bytes, in a large buffer. Standard input is left open."""
    if os.fspath(path) != "-":
        with open(path, "rb", _BUFFER) as file:
            yield file
        return
    given: Any = sys.stdin.buffer
    stream = io.BufferedReader(getattr(given, "raw", given), _BUFFER)
    try:
        yield stream
    finally:
        stream.detach()


def _encoding_of(start: bytes) -> str:
    """The encoding of a file that starts with these bytes. ASCII may go on as UTF-8."""
    found = chardet.detect(
        start, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_BUFFER, compat_names=False
    )["encoding"]
    return "utf-8" if found in ("ascii", None) else found


def _numbered(text: io.TextIOWrapper, name: str, is_guess: bool) -> Iterator[Line]:
    """With ``is_guess``, a warning shows the first line that another encoding would change.

    If that line is UTF-8, the file mixes encodings, and any guess would garble it.
    """
    is_json = name.lower().removesuffix(".gz").endswith((".json", ".jsonl"))
    limit = MAX_JSON_LINE if is_json else MAX_LINE
    for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
        line = line.removesuffix("\n")
        if len(line) > limit:
            cause = f"the line is longer than the limit of {limit:,} characters"
            raise InputError(cause, name, number)
        if "\0" in line:
            raise InputError("a NUL byte: this is not a text file", name, number)
        if _UNDECODED in line:
            cause = f"the text is not {text.encoding.upper()}: name its encoding with --encoding"
            raise InputError(cause, name, number)
        if is_guess and not line.isascii():
            if "\ufffd" not in line.encode(text.encoding).decode(errors="replace"):
                cause = (
                    "this line is UTF-8, but a later one is not: --encoding utf-8 finds that one"
                )
                raise InputError(cause, name, number)
            is_guess, word = False, next(word for word in line.split(" ") if not word.isascii())
            message = "%s:%d: not UTF-8; as %s it has %r (else pass --encoding)"
            log.warning(message, name, number, text.encoding, word[:60])
        yield number, line.removeprefix("\ufeff")
