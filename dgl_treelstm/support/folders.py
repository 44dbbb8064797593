"""Replacing several files of a folder as one step.

The new files are written into a scratch folder, which one rename turns into ``.update``. From then
on they count, and are moved into place. A reader looks in ``.update`` first, so wherever a writer
is killed, it finds all the old files or all the new ones.
"""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_UPDATE = ".update"


def finish_update(folder: Path) -> None:
    """Move the files that wait in ``.update`` into the folder, if there are any."""
    with suppress(FileNotFoundError):  # There is none, or another process was first.
        for path in list((folder / _UPDATE).iterdir()):
            path.replace(folder / path.name)
        (folder / _UPDATE).rmdir()


@contextmanager
def updating(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files join ``folder`` once the block has succeeded."""
    scratch = folder / f"{_UPDATE}.{uuid.uuid4().hex[:8]}.partial"
    scratch.mkdir(parents=True)
    try:
        yield scratch
        finish_update(folder)
        scratch.rename(folder / _UPDATE)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    finish_update(folder)


def current_path(folder: Path, name: str) -> Path:
    """Where a file is: in an update that was not finished, or else in the folder itself."""
    waiting = folder / _UPDATE / name
    return waiting if waiting.exists() else folder / name


def read_current(folder: Path, name: str) -> bytes | None:
    """A file's content, or None if there is no such file."""
    for path in (folder / _UPDATE / name, folder / name):
        with suppress(FileNotFoundError, NotADirectoryError):
            return path.read_bytes()
    return None


def remove_leftovers(folder: Path) -> None:
    """Delete the scratch files of writers that were killed. No other may be at work."""
    for path in folder.glob(".*.????????.partial"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
