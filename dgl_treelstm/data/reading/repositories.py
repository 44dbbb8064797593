"""The files of a folder of code that are its owner's: each once, and none that git ignores."""

from __future__ import annotations

import os
import stat
from collections import defaultdict, deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from dgl_treelstm.support.files import PathLike

from .folders import is_hidden

#: Git's rules, each with the folder in which they hold. Later ones win.
Rules = tuple[tuple[Path, GitIgnoreSpec], ...]


class PassedOver(defaultdict[str, list[str]]):
    """The files and folders that were not read, by the reason."""

    def __init__(self) -> None:
        super().__init__(list)

    def __str__(self) -> str:
        return ", ".join(f"{len(names):,} {reason}" for reason, names in self.items())


def _rules_of(folder: Path) -> Rules:
    found = []
    for file in filter(os.path.isfile, (folder / ".git/info/exclude", folder / ".gitignore")):
        with suppress(OSError):
            patterns = list[Any]()
            for line in file.read_text("utf-8-sig", "surrogateescape").split("\n"):
                with suppress(ValueError):  # Git too passes over a rule that it cannot read.
                    patterns += GitIgnoreSpec.from_lines([line]).patterns
            found.append((folder, GitIgnoreSpec(patterns)))
    return tuple(found)


def _is_ignored(path: Path, is_folder: bool, rules: Rules) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


def _rules_above(root: Path) -> Rules:
    """The rules of the repository around a folder, unless they ignore the folder itself."""
    way = [root, *root.parents]
    top = next((at for at, folder in enumerate(way) if os.path.exists(folder / ".git")), 0)
    rules: Rules = ()
    for at in range(top, 0, -1):
        if _is_ignored(way[at - 1], True, rules := rules + _rules_of(way[at])):
            return ()
    return rules


def _is_environment(folder: Path) -> bool:
    has_mark = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return has_mark or folder.name in ("node_modules", "site-packages")


def own_files(folder: PathLike) -> tuple[list[str], PassedOver]:
    """The paths below a folder of its owner's files, in order, and what was passed over."""
    root, files, passed = Path(folder).resolve(), [], PassedOver()
    seen = {(status.st_dev, status.st_ino) for status in map(os.stat, root.parents)}
    # Links wait until the end, so that a file is known by its own name.
    waiting, links = deque([(root, _rules_above(root))]), deque[tuple[Path, Rules]]()
    while waiting or links:
        path, rules = (waiting or links).popleft()
        name = path.relative_to(root).as_posix()
        try:
            status = path.stat()
            is_folder, identity = stat.S_ISDIR(status.st_mode), (status.st_dev, status.st_ino)
            if path != root and is_folder and _is_environment(path):
                passed["with installed packages (a virtual environment)"].append(name)
            elif path != root and _is_ignored(path, is_folder, rules):
                passed["ignored by git"].append(name)
            elif path != root and is_hidden(path.name):
                passed["hidden"].append(name)
            elif identity in seen and status.st_ino:
                passed["linked a second time"].append(name)
            elif is_folder:
                seen.add(identity)
                rules += _rules_of(path)
                for child in sorted(path.iterdir()):
                    (links if child.is_symlink() else waiting).append((child, rules))
            elif stat.S_ISREG(status.st_mode):
                seen.add(identity)
                files.append(name)
            else:
                passed["unreadable"].append(f"{name}: this is no regular file")
        except OSError as error:
            if path == root:
                raise
            if os.path.isdir(path):
                passed["unreadable"].append(f"{name}: {error.strerror}")
            elif not _is_ignored(path, False, rules):
                files.append(name)  # Whoever reads it says why that fails.
    return sorted(files), passed
