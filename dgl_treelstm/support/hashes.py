"""Hashes of files and of the package's own code, by which caches tell what is still valid."""

from __future__ import annotations

import hashlib
import os
import time
from pathlib import Path

from .database import remembered, storing
from .files import PathLike, cache_folder, digest

_LARGE = 1 << 25
#: Some file systems keep times to two seconds, so a younger file could change unnoticed.
_SETTLED_SECONDS = 2


def file_stamp(path: PathLike) -> tuple[int, ...]:
    """A file's identity, size and times, which change with any write, even one that is undone."""
    status = os.stat(path)
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _sha256(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digest(path: PathLike) -> str:
    """The SHA-256 of the whole file. A large one is read again only once its stamp has changed."""
    status = os.stat(path)
    if status.st_size < _LARGE or time.time() - status.st_ctime < _SETTLED_SECONDS:
        return _sha256(path)
    known = cache_folder("hashes") / "sha256.sqlite"
    with storing():
        return remembered(known, [file_stamp(path)], lambda _: [_sha256(path).encode()])[0].decode()


def folder_digest(folder: Path, *patterns: str) -> str:
    """A hash of the names and contents of the files that match, wherever the folder is."""
    files = {file for pattern in patterns for file in folder.glob(pattern) if file.is_file()}
    return digest({file.relative_to(folder).as_posix(): file_digest(file) for file in files})


def code_digest(*patterns: str) -> str:
    """A hash of the package's source files that match.

    Call it on import, while those files are the code that runs.
    """
    return folder_digest(Path(__file__).parent.parent, *patterns)


#: The code that reads, parses and converts data. A change to it retires what it put in the cache.
DATA_CODE = code_digest("support/*.py", "trees/**/*.py", "data/**/*.py", "datasets/*.py")
