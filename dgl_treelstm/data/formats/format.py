"""What a format is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.support.errors import InputError, SetupError


class Format(ABC):
    """A way of writing trees or examples in a file."""

    #: What ``--format`` takes.
    name: str
    #: It ends the note "reading …".
    description: str
    #: A file with such a suffix is in this format, whatever it holds.
    suffixes: tuple[str, ...] = ()
    #: Such a suffix only tips the balance in `recognises`.
    hints: tuple[str, ...] = ()
    #: Its files are no text, so their suffix counts even beside ``--format``.
    is_binary = False
    #: How it is paired with an aligned file: by ``line``, by ``record``, or by ``tree`` only where
    #: trees take several lines. A line stays text, which a target may have to give back as it is.
    aligned_by = "line"

    def claims(self, file: DataFile) -> bool:
        """Whether the file's name settles it. Every format is asked this first."""
        return file.suffix in self.suffixes

    def recognises(self, file: DataFile) -> bool:
        """Whether the file's first lines are in this format, given that no earlier entry's are."""
        return False

    def open(self, file: DataFile) -> Format:
        """Raise if the file can give nothing that is needed. Returns the format that reads it."""
        if not self.is_binary:
            _ = file.sample
        return self

    @abstractmethod
    def read(self, file: DataFile) -> Iterator[Record]:
        """The file's records. What is left out is counted in ``file.reading.removed``."""


@contextmanager
def read_by_library(file: DataFile, package: str, kind: str) -> Iterator[IO[bytes]]:
    """Open a binary file for an optional package to read, and turn its failures into our errors."""
    try:
        with open(file.path, "rb") as stream:
            yield stream
    except ImportError:
        cause = f"reading {kind} needs {package}: pip install {package}, or save the table as CSV"
        raise SetupError(f"{file.name}: {cause}") from None
    except InputError as error:
        raise error.at(file.name, error.line) from None
    except Exception as error:  # A damaged file makes these packages raise errors of any type.
        cause = getattr(error, "strerror", None) or f"cannot be read as {kind}: {error}"
        raise InputError(cause, file.name) from None
