"""Folders in the cache that are built once from files, and are only served whole and unchanged."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from .errors import InputError
from .files import PathLike, cache_folder, digest
from .hashes import DATA_CODE, file_digest, file_stamp, folder_digest
from .logs import log


class ChangedWhileRead(InputError):
    """A source changed during a build, so the result may fit neither the old nor the new one."""


def cached_entry(
    kind: str, sources: Sequence[PathLike], options: Any, build: Callable[[Path], None]
) -> tuple[Path, bool]:
    """The folder that ``build`` fills from ``sources``, and whether it was there already.

    ``options`` is all else that shapes the result. A checksum of the finished folder, its seal,
    is written last, so a folder that is damaged or half built is never served.
    """
    before = [_state(file) for file in sources]
    folder = cache_folder(kind) / digest([content for _, content in before], options, DATA_CODE)
    seal = folder.with_suffix(".seal")
    with FileLock(folder.with_suffix(".lock")):
        if seal.exists():
            if seal.read_bytes() == folder_digest(folder, "*").encode():
                return folder, True
            log.warning("%s: the cache is damaged, and is rebuilt", folder)
            seal.unlink()
        # New files, not new content in the old ones, which another process may have mapped.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            build(folder)
            for file, state in zip(sources, before, strict=True):
                if _state(file) != state:
                    raise ChangedWhileRead("the file changed while it was being read", file)
            seal.write_text(folder_digest(folder, "*"))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    return folder, False


def _state(file: PathLike) -> tuple[tuple[int, ...], str]:
    """A file's stamp, which shows any write, and the hash of its content."""
    return file_stamp(file), file_digest(file)
