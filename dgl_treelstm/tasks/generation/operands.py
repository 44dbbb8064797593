"""Which source words look like those that training copied into its targets."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable

_WORD, _MARK, _NUMBER = "word", "mark", "0"
_NUMBERED = re.compile(r"([^\W\d]+)\d+")
#: A kind that fewer of the copied words have is chance, as ``pi`` is among numbers.
_LEAST_SHARE = 0.05


def _kind(word: str) -> str:
    """A number, a mark, a word, or a stem with any number: ``number0`` also for ``number12``."""
    if numbered := _NUMBERED.fullmatch(word):
        return numbered[1] + _NUMBER
    if any(map(str.isalpha, word)):
        return _WORD
    return _NUMBER if any(map(str.isnumeric, word)) else _MARK


def operand_kinds(copied: Iterable[str]) -> set[str]:
    """The kinds of these words. Names with many stems, as ``a1`` and ``tmp2``, are just words."""
    counts = Counter(map(_kind, copied))
    least = _LEAST_SHARE * counts.total()
    kinds = {kind for kind, count in counts.items() if count >= least}
    rare_names = sum(counts[kind] for kind in counts.keys() - kinds - {_NUMBER, _MARK})
    return kinds | {_WORD} if rare_names and rare_names >= least else kinds


def is_operand(word: str, kinds: Collection[str]) -> bool:
    """Whether a word is of one of these kinds.

    Where plain words are copied, so is anything with a letter or a digit.
    """
    kind = _kind(word)
    return kind in kinds or (_WORD in kinds and kind != _MARK)
