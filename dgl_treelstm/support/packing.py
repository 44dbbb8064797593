"""Plain values and arrays as bytes, for the cache. Unlike a pickle, these can run no code."""

from __future__ import annotations

from typing import Any

import msgpack
import numpy as np

#: A file's name or a word may hold half of a character.
_ERRORS = "surrogatepass"


def pack(value: Any) -> bytes:
    """Nested lists or tuples of strings, numbers, None and arrays, as MessagePack."""
    return msgpack.packb(value, default=_packable, unicode_errors=_ERRORS)


def _packable(value: Any) -> Any:
    """A stand-in for what MessagePack lacks: an array, or an integer of more than 64 bits."""
    if isinstance(value, int):
        return msgpack.ExtType(0, b"%x" % value)
    return {"shape": value.shape, "dtype": value.dtype.str, "buffer": value.tobytes()}


def unpack(data: Any) -> Any:
    """Undoes :func:`pack`. Lists come back as tuples, and arrays are read-only."""
    return msgpack.unpackb(
        data,
        use_list=False,
        unicode_errors=_ERRORS,
        object_hook=lambda array: np.ndarray(**array),
        ext_hook=lambda _, digits: int(digits, 16),
    )
