"""A cache of results by key, in SQLite files that several processes may use at once."""

from __future__ import annotations

import functools
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from .files import digest
from .logs import log

T = TypeVar("T")

#: What sqlite reports for a file whose own structure is broken.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_is_storing = ContextVar("is_storing", default=False)


@contextmanager
def storing() -> Iterator[None]:
    """Let :func:`remembered` store what it computes within this block.

    Training data is prepared in one. What a model is only asked about must leave no trace.
    """
    token = _is_storing.set(True)
    try:
        yield
    finally:
        _is_storing.reset(token)


def connect(path: Path) -> closing[sqlite3.Connection]:
    """Open the file's table of bytes by key, for one ``with`` block. It is made if it is absent."""
    database = sqlite3.connect(path, timeout=600)
    try:
        database.execute("PRAGMA page_size = 16384")
        database.execute("CREATE TABLE IF NOT EXISTS items (key TEXT PRIMARY KEY, value BLOB)")
    except BaseException:
        database.close()
        raise
    return closing(database)


def select(database: sqlite3.Connection, keys: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Those keys that are present, with their values."""
    for start in range(0, len(keys), 500):
        part = keys[start : start + 500]
        query = f"SELECT key, value FROM items WHERE key IN ({','.join('?' * len(part))})"
        yield from database.execute(query, part)


def remembered(
    path: Path, inputs: Sequence[T], compute: Callable[[list[T]], list[bytes]]
) -> list[bytes]:
    """The result for each JSON-like input, computing only those that ``path`` lacks.

    New results are kept only within :func:`storing`. Where two processes store the same one, both
    get the first. A damaged result is computed again, and an unusable file is done without.
    """
    keys = [digest(given) for given in inputs]
    found = _exchange(path, keys, {}) if path.exists() else {}
    missing = {key: given for key, given in zip(keys, inputs, strict=True) if key not in found}
    if missing:
        computed = dict(zip(missing, compute(list(missing.values())), strict=True))
        found |= computed
        if _is_storing.get():
            found |= _exchange(path, list(computed), computed)
    return [found[key] for key in keys]


def _checksum(key: str, value: bytes) -> bytes:
    """Four bytes that are stored before a value, and show damage to it or to its key."""
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4)


def _exchange(path: Path, keys: list[str], new: dict[str, bytes]) -> dict[str, bytes]:
    """Add the new values, then read the keys that are present and intact."""
    found = {}
    try:
        with connect(path) as database, database:
            if new:
                rows = ((key, _checksum(key, value) + value) for key, value in new.items())
                database.executemany("INSERT OR IGNORE INTO items VALUES (?, ?)", rows)
            for key, row in list(select(database, keys)):
                if isinstance(row, bytes) and row[:4] == _checksum(str(key), row[4:]):
                    found[key] = row[4:]
                else:
                    database.execute("DELETE FROM items WHERE key = ?", [key])
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        # An error without a code is Python's own, about text that is no longer text.
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
            _warn_once(path, "is damaged, and is rebuilt")
            with suppress(OSError):
                path.unlink()
        else:
            _warn_once(path, f"cannot be used ({error}); going on without it")
    return found


@functools.cache
def _warn_once(path: Path, what: str) -> None:
    log.warning("%s: the cache %s", path, what)
