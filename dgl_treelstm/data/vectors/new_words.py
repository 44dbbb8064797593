"""Vectors, at prediction time, for words outside a model's vocabulary."""

from __future__ import annotations

from collections.abc import Sequence

from .vectors import StaticVectors, Vector

_REMEMBERED = 20_000


class NewWords:
    """Vectors for words that training never saw, with the version of the source that it used."""

    def __init__(self, source: StaticVectors, signature: str, width: int) -> None:
        self.source, self.signature, self.width = source, signature, width
        self._known: dict[str, Vector | None] = {}

    def lookup(self, words: Sequence[str]) -> dict[str, Vector]:
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        if new := [word for word in words if word not in self._known]:
            self._known |= dict.fromkeys(new) | self.source.lookup(new)
        return {word: vector for word in words if (vector := self._known[word]) is not None}
