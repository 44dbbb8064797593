"""An index on disk: one file, so that one rename replaces it, and mapped into memory to be read.

It begins as a NumPy file of the vectors. Then come a row of ``PLACE`` for each vector, their
captions, a description in JSON, that description's length and a mark.
"""

from __future__ import annotations

import json
import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import replacing
from dgl_treelstm.support.outputs import Output
from dgl_treelstm.tasks.retrieval.cosines import Vectors

_COLUMNS = ("file", "line", "end_line", "nodes", "inner", "caption")
PLACE = np.dtype([(name, "<i4") for name in _COLUMNS])
_MARK, _FORMAT = b"dgl_treelstm index", 1
_TAIL = 8 + len(_MARK)


class Entries(NamedTuple):
    vectors: Vectors
    #: Each has the number of its file, and how many bytes of ``captions`` are its own.
    places: NDArray[Any]
    captions: NDArray[np.uint8]


def _write_header(file: IO[bytes], shape: tuple[int, int]) -> None:
    """NumPy leaves room in it for the count to grow."""
    file.seek(0)
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def write_index(path: Path, parts: Iterable[Entries], about: dict[str, Any]) -> None:
    """``about`` is read once the parts are written. There must be some."""
    count = width = 0
    with (
        replacing(path, Output.INDEX) as scratch,
        scratch.open("wb") as file,
        tempfile.TemporaryFile(dir=scratch.parent) as places,
        tempfile.TemporaryFile(dir=scratch.parent) as captions,
    ):
        for part in parts:
            if not width:
                _write_header(file, (0, width := part.vectors.shape[1]))
            count += len(part.vectors)
            file.write(np.ascontiguousarray(part.vectors, "<f4").data)
            places.write(part.places.tobytes())
            captions.write(part.captions.tobytes())
            del part  # It may be mapped from the file that is about to be replaced.
        for rest in (places, captions):
            rest.seek(0)
            shutil.copyfileobj(rest, file)
        text = json.dumps(about | {"format": _FORMAT}).encode()
        file.write(text + len(text).to_bytes(8, "little") + _MARK)
        _write_header(file, (count, width))


def read_index(path: Path) -> tuple[Entries, dict[str, Any]]:
    """All comes from one opening of the file, so a writer that replaces it does no harm."""
    if not Output.INDEX.describes(path):
        cause = "this is no index, or only a part of one" if path.exists() else "No such file"
        raise InputError(f"{cause}: the command index writes one", path)
    with path.open("rb") as file:
        data = np.asarray(np.memmap(file, np.uint8, "r"))
        if sys.platform == "win32":  # There, a file that any open Index maps cannot be replaced.
            data = np.frombuffer(data.tobytes(), np.uint8)
        try:
            end = len(data) - _TAIL - int.from_bytes(data[-_TAIL:][:8].tobytes(), "little")
            about = json.loads(data[end:-_TAIL].tobytes())
            if (version := about["format"]) == _FORMAT:
                file.seek(0)
                np.lib.format.read_magic(file)
                (count, width), _, _ = np.lib.format.read_array_header_1_0(file)
                edges = np.cumsum([file.tell(), 4 * count * width, count * PLACE.itemsize])
                _, vectors, places, captions = np.split(data[:end], edges)
                found = Entries(
                    vectors.view("<f4").reshape(count, width), places.view(PLACE), captions
                )
                if (len(found.places), found.places["caption"].sum()) != (count, len(captions)):
                    raise ValueError("its parts do not fit each other")
                return found, about
        except (ValueError, KeyError, TypeError) as error:
            cause = f"the index is damaged ({error}): make it anew, with --overwrite"
            raise InputError(cause, path) from None
    raise InputError(f"the index has the format {version}: upgrade dgl_treelstm", path)
