"""Vectors, at prediction time, for words outside a model's vocabulary."""

from __future__ import annotations

from collections.abc import Sequence

from ..support.errors import InputError, SetupError
from ..support.logs import log
from .vectors import StaticVectors, Vector

_REMEMBERED = 20_000


class NewWords:
    """Vectors for words that training never saw. If their source is gone, it says so once."""

    def __init__(self, source: StaticVectors, signature: str, width: int) -> None:
        self.source, self.signature, self.width = source, signature, width
        self._usable: bool | None = None
        self._known: dict[str, Vector | None] = {}

    def _check(self) -> bool:
        try:
            if self.source.width != self.width:
                raise InputError(
                    f"{self.source.signature} has {self.source.width} numbers a word, "
                    f"not {self.width}"
                )
        except (InputError, SetupError) as error:
            log.warning(
                "the model's word vectors are gone (%s). Words outside its vocabulary count "
                "as unknown; --vectors, or vectors= in Python, names their new place",
                error,
            )
            return False
        if not self.source.matches(self.signature):
            log.warning(
                "the model was trained with the vectors %s, but new words now come from %s",
                self.signature,
                self.source.signature,
            )
        return True

    def lookup(self, words: Sequence[str]) -> dict[str, Vector]:
        if self._usable is None:
            self._usable = self._check()
        if not self._usable:
            return {}
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        if new := [word for word in words if word not in self._known]:
            self._known |= dict.fromkeys(new) | self.source.lookup(new)
        return {word: vector for word in words if (vector := self._known[word]) is not None}
