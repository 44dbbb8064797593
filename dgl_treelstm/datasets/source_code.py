"""POJ-104: students' programs, labelled by the problem that they solve."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.sources import Source
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike

from .downloads import DAMAGE, Distribution, members

POJ = Distribution.from_page("poj104", "https://github.com/microsoft/CodeXGLUE", "programs.tar.gz")
#: Five parts, dealt within each problem.
_PARTS = {"train": (0, 1, 2), "dev": (3,), "test": (4,)}
#: CodeXGLUE's split.
_PROBLEMS = {"train": range(1, 65), "dev": range(65, 81), "test": range(81, 105)}


def _read(path: Path, split: str, by_problem: bool) -> Iterator[Example]:
    """One split's programs from the archive, which has a folder for each problem."""
    try:
        programs = {Path(*name.parts[-2:]): file.read() for name, file in members(path, path.name)}
    except DAMAGE as error:
        raise InputError(f"the archive is damaged: {error}", path) from None
    order = sorted(programs, key=lambda name: (name.parent.name, zlib.crc32(name.name.encode())))
    for number, name in enumerate(order):
        if by_problem and not name.parent.name.isdecimal():
            raise InputError("a program's folder must be its problem's number", path / name)
        if int(name.parent.name) in _PROBLEMS[split] if by_problem else number % 5 in _PARTS[split]:
            # Only comments and strings are not ASCII, and their encoding was lost long ago.
            text = programs[name].decode(errors="replace")
            yield Example((text,), name.parent.name, str(path / name), 1, (text,), name.as_posix())


def poj104(data_dir: PathLike | None = None, *, by_problem: bool = False) -> dict[str, Source]:
    """POJ-104 (Mou et al. 2016) as ``train``, ``dev`` and ``test``, 3:1:1 within each problem.

    The programs are text, for ``parser="tree-sitter:cpp"``. They are not downloaded: get
    ``programs.tar.gz``, which has a folder for each problem, by way of CodeXGLUE.

    Args:
        data_dir: The folder that has the files, or a subfolder ``poj104`` with them. By default
            the current folder is searched.
        by_problem: Split as CodeXGLUE does for search: problems 1 to 64, 65 to 80, and 81 to 104.
    """
    path = POJ.find(POJ.folder(data_dir), "programs.tar*")
    return {
        split: Source(
            f"POJ-104 {split}",
            partial(_read, path, split, by_problem),
            (path,),
            split + " problems" * by_problem,
        )
        for split in _PARTS
    }
