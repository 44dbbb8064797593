"""A sentence as an encoder's word pieces, in windows that fit the encoder."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from dgl_treelstm.trees.escapes import ordinary_spelling

Words = Sequence[str]


class Window(NamedTuple):
    """What an encoder reads in one go. Each list has an item for each piece."""

    ids: list[int]
    type_ids: list[int]
    #: The word that the piece counts towards, numbered through all sentences; else None.
    words: list[int | None]


def windows(tokenizer: Any, sentences: Sequence[Words], limit: int) -> Iterator[Window]:
    """Cut sentences into pieces, and those into windows of at most ``limit``.

    The words are tokenised as running text, since many tokenisers mark a word by its space.
    """
    plain = [[ordinary_spelling(word) for word in words] for words in sentences if words]
    if not plain:
        return
    encoded = tokenizer([" ".join(words) for words in plain], verbose=False)
    first_word = 0
    for words, pieces in zip(plain, encoded.encodings, strict=True):
        # A word's stretch of the text begins at the space before it.
        spaces = list(accumulate((len(word) + 1 for word in words), initial=-1))[1:-1]
        owners = [
            None if sequence is None else first_word + bisect_right(spaces, start)
            for sequence, (start, _) in zip(pieces.sequence_ids, pieces.offsets, strict=True)
        ]
        type_ids = pieces.type_ids if "token_type_ids" in encoded else [0] * len(owners)
        if owners:
            yield from _overlapping(Window(pieces.ids, type_ids, owners), limit)
        first_word += len(words)


def _overlapping(whole: Window, limit: int) -> Iterator[Window]:
    """Split a sentence that is too long into overlapping windows, each with its special pieces.

    Each piece counts in the one window in which it is most central.
    """
    length = len(whole.ids)
    if length <= limit:
        yield whole
        return
    inside = [at for at, word in enumerate(whole.words) if word is not None]
    first, last = inside[0], inside[-1] + 1
    margin = (limit - length + last - first) // 4
    for start in range(first, last, 2 * margin):
        span = range(max(first, start - margin), min(last, start + 3 * margin))
        places = [*range(first), *span, *range(last, length)]
        yield Window(
            [whole.ids[at] for at in places],
            [whole.type_ids[at] for at in places],
            [whole.words[at] if start <= at < start + 2 * margin else None for at in places],
        )
