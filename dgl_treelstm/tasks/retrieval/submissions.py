"""A folder as the work that several people handed in, and the code that they all were given."""

from __future__ import annotations

import math
import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: With fewer submissions, code that all have may as well be a copy.
_FEWEST, _FEWEST_LAID_OUT_ALIKE = 5, 3
#: The share that is nearly every submission.
NEARLY_EVERY = 0.8


class Submissions:
    """Divides a folder's files into submissions: its subfolders if it has enough, else its files.

    Args:
        files: The files' paths below the folder, with slashes.

    Attributes:
        are_folders: Whether the submissions are the subfolders.
        of_file: For each file, the number of its submission, or -1 if it is in none.
    """

    def __init__(self, files: Sequence[str]) -> None:
        top = posixpath.commonpath([posixpath.dirname(file) for file in files] or [""])
        paths = [file.removeprefix(top).lstrip("/").partition("/") for file in files]
        folders = {name: None for name, slash, _ in paths if slash}
        namesakes = Counter(rest for _, slash, rest in paths if slash and rest != "__init__.py")
        are_alike = max(namesakes.values(), default=0) >= NEARLY_EVERY * len(folders)
        has_most = 2 * sum(bool(slash) for _, slash, _ in paths) > len(paths)
        fewest = _FEWEST_LAID_OUT_ALIKE if are_alike else _FEWEST
        self.are_folders = has_most and len(folders) >= fewest
        if self.are_folders:
            numbers = {name: number for number, name in enumerate(folders)}
            self.of_file = np.array([numbers.get(name, -1) for name, _, _ in paths])
        else:
            self.of_file = (
                np.arange(len(files)) if len(files) >= _FEWEST else np.full(len(files), -1)
            )

    def common(
        self, keys: NDArray[Any], files: NDArray[Any], share: float = NEARLY_EVERY
    ) -> NDArray[Any]:
        """The keys that this share of the submissions has. ``files`` says where each key is."""
        count, owners = int(self.of_file.max(initial=-1)) + 1, self.of_file[files]
        distinct, numbers = np.unique(keys[owners >= 0], return_inverse=True)
        once_each = np.unique(numbers * count + owners[owners >= 0]) // max(count, 1)
        least = max(math.ceil(share * count), min(count, _FEWEST))
        found: NDArray[Any] = distinct[np.bincount(once_each, minlength=len(distinct)) >= least]
        return found
