"""The files of a folder."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike
from dgl_treelstm.support.lines import display_name
from dgl_treelstm.support.logs import log

_README_OR_LICENCE = re.compile(r"(readme|licen[cs]e)([-_][\w-]*)?(\.(txt|md|rst))?", re.IGNORECASE)


def is_folder(path: PathLike) -> bool:
    """Whether a path is a folder. ``-`` is standard input, even beside a folder of that name."""
    return display_name(path) != "<stdin>" and os.path.isdir(path)


def is_data_folder(data: Any) -> bool:
    """Whether data, which may also be examples in memory, are the path of a folder."""
    return isinstance(data, str | os.PathLike) and is_folder(data)


def files_under(path: PathLike) -> list[PathLike]:
    """The file itself, or a folder's files by name, but none that is hidden or is no data."""
    if not is_folder(path):
        return [path]
    found: list[Path] = []
    hidden, seen = 0, set()

    def refuse(error: OSError) -> None:
        raise InputError(error.strerror or str(error), error.filename)

    for folder, below, names in os.walk(path, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            log.info("%s: passed over, as it was read under another name", folder)
            below[:], names = [], []
        seen.add(real)
        hidden += sum(map(is_hidden, below + names))
        below[:] = sorted(name for name in below if not is_hidden(name))
        found += [Path(folder, name) for name in names if not is_hidden(name)]
    if hidden:
        log.info("%s: passed over %d hidden files and folders", path, hidden)
    return data_files(found, path)


def data_files(found: list[Path], folder: PathLike) -> list[PathLike]:
    """Those of a folder's files that may be data, in order."""
    notes_are_data = 2 * sum(file.suffix == ".md" for file in found) > len(found)
    files: list[PathLike] = []
    for file in sorted(found):
        if _is_no_data(file) or (file.suffix == ".md" and not notes_are_data):
            log.info("%s: passed over", file)
        else:
            files.append(file)
    if not files:
        raise InputError("the folder holds no data files", folder)
    return files


def _is_no_data(file: Path) -> bool:
    """Whether it is a README, a licence, or the empty file that marks a package of Python."""
    is_marker = file.name == "__init__.py" and file.is_file() and not file.stat().st_size
    return is_marker or bool(_README_OR_LICENCE.fullmatch(file.name))


def is_hidden(name: str) -> bool:
    """Whether a file or folder is hidden, or is one that a system leaves behind."""
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")
