"""Writing files so that a crash, a full disk or a second process never leaves half of one."""

from __future__ import annotations

import errno
import functools
import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .logs import log
from .outputs import Output, check_output, is_stream
from .outputs import PathLike as PathLike

#: Matches any name that :func:`digest` gives.
DIGEST_GLOB = "[0-9a-f]" * 32


@contextmanager
def replacing(path: PathLike, kind: Output | None = None) -> Iterator[Path]:
    """Yield a scratch path whose content goes to ``path`` once the block has succeeded.

    A file is replaced in one step and keeps its permissions. Links, pipes and devices stay, and are
    written through. Give the ``kind`` of every file that a user names, so that no other is lost.
    """
    if kind is not None:
        check_output(path, kind)
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    target, streams = Path(os.path.realpath(path)), is_stream(path)
    folder = Path(tempfile.gettempdir()) if streams else target.parent
    scratch = folder / f".{target.name[:40]}.{uuid.uuid4().hex[:8]}.partial"
    try:
        with suppress(FileExistsError):  # Writing then says that it is no folder.
            folder.mkdir(parents=True)
        scratch.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as file:
            if streams:
                with path.open("ab") as stream:
                    shutil.copyfileobj(file, stream)
                return
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(scratch)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: PathLike, text: str, kind: Output | None = None) -> None:
    """Write a UTF-8 file in one step. For ``kind``, see :func:`replacing`."""
    with replacing(path, kind) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: PathLike, value: Any, kind: Output | None = None) -> None:
    """Write a JSON file in one step. For ``kind``, see :func:`replacing`."""
    write_text(path, json.dumps(value, ensure_ascii=False, indent=1) + "\n", kind)


def write_rows(path: PathLike, parts: Iterable[NDArray[np.float32]]) -> tuple[int, ...]:
    """Stream arrays into one ``.npy`` file, and return its shape.

    The header is written again after each part. It has room for the count to grow.
    """
    shape: tuple[int, ...] = (0,)
    with replacing(path, Output.VECTORS) as scratch, scratch.open("wb") as file:
        for part in parts:
            shape = (shape[0] + len(part), *part.shape[1:])
            file.seek(0)
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": shape}
            )
            file.seek(0, os.SEEK_END)
            file.write(part.astype("<f4").tobytes())
    return shape


def read_json(path: PathLike) -> Any:
    """A JSON file's value. A missing or damaged file is an InputError that names it."""
    try:
        return json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(error.strerror or str(error), path) from None
    except (ValueError, RecursionError) as error:
        cause = f"damaged or not JSON ({error})"
        raise InputError(cause, path, getattr(error, "lineno", None)) from None


def digest(*parts: Any) -> str:
    """A short hash of JSON-like values, for naming cache entries by their content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def cache_folder(name: str) -> Path:
    """A folder under ``$DGL_TREELSTM_CACHE``, or else under the user's cache folder.

    Where that cannot be written, one that lasts as long as this process stands in.
    """
    import platformdirs

    given = os.environ.get("DGL_TREELSTM_CACHE")
    root = Path(given or platformdirs.user_cache_dir("dgl_treelstm", appauthor=False)).expanduser()
    with suppress(OSError):
        (root / name).mkdir(parents=True, exist_ok=True)
        if os.access(root / name, os.W_OK | os.X_OK):
            _delete_old_requests(root)
            return root / name
    folder = Path(_stand_in(root).name, name)
    folder.mkdir(exist_ok=True)
    return folder


@functools.cache
def _delete_old_requests(root: Path) -> None:
    """Delete the files in which earlier releases kept all that was predicted on."""
    for name in ("parses", "features"):
        for file in list((root / name).glob(f"{DIGEST_GLOB}.sqlite*")):
            with suppress(OSError):
                file.unlink()


@functools.cache
def _stand_in(root: Path) -> tempfile.TemporaryDirectory[str]:
    """A temporary folder in place of a cache that cannot be written, with one warning."""
    log.warning(
        "%s: the cache cannot be written, so nothing is kept for later runs. "
        "Set DGL_TREELSTM_CACHE to a folder that you can write",
        root,
    )
    return tempfile.TemporaryDirectory(prefix="dgl_treelstm.")
