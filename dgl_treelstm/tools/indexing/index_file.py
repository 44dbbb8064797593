"""An index on disk: one file, so that one rename replaces it, and mapped into memory to be read.

It begins as a NumPy file of the vectors. Then come a row of six integers for each vector, their
captions, a description in JSON, that description's length and a mark. Unlike a safetensors file, it
can be written while the entries arrive, before their number is known.
"""

from __future__ import annotations

import json
import shutil
import struct
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import replacing
from dgl_treelstm.support.outputs import Output
from dgl_treelstm.tasks.retrieval.cosines import Vectors

#: The columns of the integers. ``file`` counts in the description, and ``caption`` is in bytes.
_PLACE = np.dtype([(x, "<i4") for x in ("file", "line", "end_line", "nodes", "inner", "caption")])
_MARK, _FORMAT = b"dgl_treelstm index", 1
_TAIL = 8 + len(_MARK)


class Entry(NamedTuple):
    """One example or function of a file."""

    line: int
    end_line: int
    nodes: int
    #: How many of the next entries lie within it.
    inner: int
    #: A function's name, or the start of a row's text.
    caption: str
    vector: Vectors


@dataclass
class IndexedFile:
    """What an index records of one of its files. Python's examples count as one file."""

    #: As matches show it.
    name: str
    #: Of its content, or None if it cannot be read twice.
    digest: str | None
    #: The number of its entries.
    count: int = 0
    #: A message for each part of it that could not be read.
    skipped: list[str] = field(default_factory=list)


@dataclass
class Description:
    """What an index records beside its entries."""

    unit: str
    #: A digest of all that decides the entries, besides the weights. None allows no reuse.
    recipe: str | None
    #: The model's fingerprint.
    model: str
    #: These two have a path from the index's folder and an absolute one, or none.
    source: list[str]
    model_folder: list[str]
    files: list[IndexedFile] = field(default_factory=list)
    #: Its entries are programs, of which some may be starter code.
    of_programs: bool = False


def _write_header(file: IO[bytes], shape: tuple[int, int]) -> None:
    """Write NumPy's header, whose padding leaves room for any shape."""
    file.seek(0)
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def write_index(path: Path, entries: Iterable[tuple[int, Entry]], description: Description) -> None:
    """Write some entries with their files' numbers, and then the description as it is by then."""
    with (
        replacing(path, Output.INDEX) as scratch,
        scratch.open("wb") as file,
        tempfile.TemporaryFile(dir=scratch.parent) as places,
        tempfile.TemporaryFile(dir=scratch.parent) as captions,
    ):
        _write_header(file, (count := 0, 0))
        for number, (*place, caption, vector) in entries:
            count += 1
            file.write(vector.astype("<f4").data)
            size = captions.write(caption.encode(errors="replace"))
            places.write(struct.pack("<6i", number, *place, size))
        for rest in (places, captions):
            rest.seek(0)
            shutil.copyfileobj(rest, file)
        text = json.dumps(asdict(description) | {"format": _FORMAT}).encode()
        file.write(text + len(text).to_bytes(8, "little") + _MARK)
        _write_header(file, (count, len(vector)))


class IndexFile:
    """An open index. All comes from one opening, so a writer that replaces it does no harm."""

    def __init__(self, path: Path) -> None:
        if not Output.INDEX.describes(path):
            cause = "this is no index, or only a part of one" if path.exists() else "No such file"
            raise InputError(f"{cause}: the command index writes one", path)
        try:
            with path.open("rb") as file:
                version = self._read(file)
        except (ValueError, KeyError, TypeError) as error:
            cause = f"the index is damaged ({error}): make it anew, with --overwrite"
            raise InputError(cause, path) from None
        if version != _FORMAT:
            raise InputError(f"the index has the format {version}: upgrade dgl_treelstm", path)

    def _read(self, file: IO[bytes]) -> int:
        """Return the file's format, after mapping its parts if that format is ours."""
        np.lib.format.read_magic(file)
        (count, width), _, _ = np.lib.format.read_array_header_1_0(file)
        edges = np.cumsum([file.tell(), 4 * count * width, count * _PLACE.itemsize])
        data = np.asarray(np.memmap(file, np.uint8, "r"))
        if sys.platform == "win32":  # There, a file that any open Index maps cannot be replaced.
            data = np.frombuffer(data.tobytes(), np.uint8)
        end = len(data) - _TAIL - int.from_bytes(data[-_TAIL:][:8].tobytes(), "little")
        fields = json.loads(data[end:-_TAIL].tobytes())
        version: int = fields.pop("format")
        if version == _FORMAT:
            fields["files"] = [IndexedFile(**each) for each in fields["files"]]
            self.description = Description(**fields)
            _, vectors, places, self._captions = np.split(data[:end], edges)
            self.vectors, self.places = (
                vectors.view("<f4").reshape(count, width),
                places.view(_PLACE),
            )
            self._caption_ends = self.places["caption"].cumsum()
            if (len(self.places), self.places["caption"].sum()) != (count, len(self._captions)):
                raise ValueError("its parts do not fit each other")
        return version

    def entry(self, row: int) -> tuple[int, Entry]:
        """The entry in a row, with its file's number. It is a copy, and keeps nothing mapped."""
        number, line, end_line, nodes, inner, size = self.places[row].tolist()
        end = self._caption_ends[row]
        caption = self._captions[end - size : end].tobytes().decode()
        return number, Entry(line, end_line, nodes, inner, caption, self.vectors[row].copy())
