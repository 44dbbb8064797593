"""The command that shows and clears the cache."""

from __future__ import annotations

import shutil
from argparse import Namespace
from pathlib import Path
from typing import Any

from dgl_treelstm.support.files import DIGEST_GLOB, cache_folder

from .flags import add_command

#: Each folder of the cache, what it holds, and the names of our entries. DGL_TREELSTM_CACHE may
#: name a folder that also has the user's own files, and those are left alone.
_PARTS = {
    "corpora": ("training and development examples, with their text", f"{DIGEST_GLOB}*"),
    "parses": ("parsed training and development sentences", f"{DIGEST_GLOB}.*"),
    "features": ("an encoder's vectors for those sentences", f"{DIGEST_GLOB}.*"),
    "vectors": ("files of word vectors, converted", f"{DIGEST_GLOB}*"),
    "clones": ("patterns of the programs that clones has read", f"{DIGEST_GLOB}.sqlite*"),
    "code": ("compiled cells", DIGEST_GLOB),
    "hashes": ("checksums of large files", "sha256.sqlite*"),
    "datasets": ("public datasets, which --clear keeps, as some are fetched by hand", "*"),
}


def _size(entry: Path) -> int:
    return sum(file.stat().st_size for file in (entry, *entry.rglob("*")) if file.is_file())


def cache(arguments: Namespace) -> None:
    """Show what the cache holds, or clear it."""
    print(root := cache_folder(""))
    for name, (content, pattern) in _PARTS.items():
        if arguments.clear and name != "datasets":
            for entry in list((root / name).glob(pattern)):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        size = sum(map(_size, (root / name).glob(pattern)))
        print(f"{name:9}{size / 1e6:10,.1f} MB  {content}")


def add_commands(commands: Any) -> None:
    add_command(commands, cache).add_argument(
        "--clear", action="store_true", help="delete all that can be computed again"
    )
