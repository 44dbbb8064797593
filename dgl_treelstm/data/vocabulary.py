"""Numbers for words, tags and labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike, read_json, write_json
from dgl_treelstm.support.outputs import Output


class Vocabulary:
    """Numbers the given items from 1, in order of first appearance. 0 stands for any other.

    >>> words = Vocabulary(["cats", "sleep", "cats"])
    >>> words.ids(["sleep", "purr"]), len(words)
    ([2, 0], 3)

    Attributes:
        items: The items, in the order of their numbers.
    """

    def __init__(self, items: Iterable[str] = ()) -> None:
        self.items = list(dict.fromkeys(items))
        self._ids = {item: number for number, item in enumerate(self.items, 1)}

    def ids(self, items: Iterable[str]) -> list[int]:
        """The number of each item."""
        return list(map(self._ids.get, items, repeat(0)))

    def save(self, path: PathLike) -> None:
        """Write the items to a file, as a JSON list."""
        write_json(path, stored_items(self.items, path), Output.VOCABULARY)

    @classmethod
    def load(cls, path: PathLike) -> Vocabulary:
        """Read a file that :meth:`save` wrote. Every item has the number that it had."""
        return cls(stored_items(read_json(path), path))

    def __contains__(self, item: object) -> bool:
        return item in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self.items)

    def __len__(self) -> int:
        """The rows that an embedding needs, the unknown item's included."""
        return len(self.items) + 1


def stored_items(items: Any, path: PathLike) -> list[str]:
    """Check the items of a vocabulary that is saved or loaded, and return them.

    An item that occurred twice would shift the numbers of all after it.
    """
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise InputError("a stored vocabulary is a list of strings", path)
    if repeated := [item for item, count in Counter(items).items() if count > 1]:
        raise InputError(f"the vocabulary has {repeated[0]!r} more than once", path)
    return items
