"""The guard of users' files: what we write replaces only a file of its own kind that we wrote."""

from __future__ import annotations

import mmap
import os
import re
import sys
from contextlib import suppress
from enum import Enum
from pathlib import Path

from .errors import InputError

PathLike = str | os.PathLike[str]


class Output(Enum):
    """The kinds of file that we write, each with a name and a pattern of its bytes.

    The patterns also fit what earlier releases wrote.
    """

    ONNX = "an exported model", rb"\x08.\x12\x0cdgl_treelstm"
    INDEX = "an index", rb"\x93NUMPY.*+(?<=dgl_treelstm index)"
    VECTORS = (
        "an array of vectors",
        rb"\x93NUMPY.{4}\{'descr': '<f4', 'fortran_order': False, 'shape': \((0,\)|\d+, \d)"
        rb".*+(?<!dgl_treelstm index)",
    )
    PAGE = "a page", rb'<!doctype html>.{,300}"default-src \'none\'; style-src \'unsafe-inline\';'
    PAGE_DATA = "a page's data", rb'\{\r?\n "count": \d+,\r?\n "examples": '
    DRAWING = "a drawing", rb'<svg [^>]+ font-size="13" text-anchor="middle" fill="#1b2430">'
    PLOT = "a plot", rb"(\x89PNG|<\?xml|%PDF).*https?://matplotlib\.org"
    COLLATOR = "a collator", rb'\{\s*"collator_format": '
    VOCABULARY = "a vocabulary", rb'\[(\r?\n "[^\n]*+(\n "[^\n]*+)*+\n)?\]\s*\Z'
    CONFIG = "a model's configuration", rb'\{.*"format":\s*"dgl_treelstm"'
    METRICS = "a run's metrics", rb'\{(\}\s*\Z|(?=.*"signature":).*"(parameters|published)":)'
    CHECKPOINT = "a checkpoint", rb'.*?\\"format\\": \\"dgl_treelstm\\"'
    TABLE = "a comparison's table", rb"model,metric,mean,low,high,seconds,p,p_adjusted,"
    LATEX = "a comparison in LaTeX", rb"% A comparison by dgl_treelstm"
    LOG = "a run's log", rb"epoch,train_loss,seconds"

    def __init__(self, description: str, pattern: bytes) -> None:
        self.description, self._pattern = description, re.compile(pattern, re.DOTALL)

    def describes(self, path: PathLike) -> bool:
        """Whether ``path`` is a file of this kind."""
        if not os.path.isfile(path) or not os.path.getsize(path):
            return False
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return bool(self._pattern.match(data))


def _is_same(path: PathLike, other: PathLike | int) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.stat(other))
    except OSError:
        return False


def is_stream(path: Path) -> bool:
    """True for a pipe, a device, or the file that standard output or error is redirected to."""
    return path.exists() and (not path.is_file() or any(_is_same(path, own) for own in (1, 2)))


def _is_input(path: Path, given: PathLike) -> bool:
    """Whether ``path`` is ``given``, lies in that folder, or is standard input for ``-``."""
    if os.fspath(given) == "-":
        with suppress(AttributeError, OSError, ValueError):  # It may be closed or no file.
            return _is_same(path, sys.stdin.fileno())
    return any(_is_same(path, file) for file in (given, *Path(given).rglob("*")))


def check_output(out: PathLike, kind: Output | None, *inputs: PathLike | None) -> None:
    """Raise an InputError if writing a file of this kind to ``out`` would destroy something.

    Args:
        out: The file to write. It may be missing, empty, a stream, or an older one of ``kind``.
        kind: None for a file that nothing shows to be ours, which is never replaced.
        inputs: What the output is made from: files, folders, or ``-`` for standard input. These
            are not replaced even if we wrote them, as when a drawing is read as XML.
    """
    path = Path(out)
    if path.is_dir() or os.fspath(out).endswith(("/", os.sep)):
        raise InputError("this is a folder: name the file to write", out)
    if not path.is_file() or not path.stat().st_size:
        return
    if any(_is_input(path, given) for given in inputs if given):
        raise InputError("this is also an input: name another file to write", out)
    if not is_stream(path) and not (kind and kind.describes(path)):
        what = kind.description if kind else "part of a run"
        raise InputError(
            f"this file is not {what} from dgl_treelstm, so it is never replaced: "
            "delete it, or write to another place",
            out,
        )
