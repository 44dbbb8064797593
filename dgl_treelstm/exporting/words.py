"""The pretrained word vectors that go into a file beside those of the training words."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..corpus.vocabulary import Vocabulary
from ..embeddings.new_words import NewWords
from ..trees.escapes import escape_word


class ExtraWords(NamedTuple):
    #: Each word's row among the model's own vectors, followed by ``vectors``.
    rows: dict[str, int]
    vectors: NDArray[np.float32]


def extra_words(
    source: NewWords, known: Vocabulary, own: NDArray[np.float32], count: int
) -> ExtraWords:
    """The source's first ``count`` words that are not known, given the known ones' ``own`` vectors.

    Another spelling of any word is added too, if the model would look up a vector that is there.
    """
    listed = source.source.words() if count else ()
    words = list(islice((word for word in listed if word and word not in known), count))
    numbers = {vector.tobytes(): row for row, vector in enumerate(own)}
    new = {vector.tobytes(): vector for vector in source.lookup(words).values()}
    new = {key: vector for key, vector in new.items() if key not in numbers}
    numbers |= {key: row for row, key in enumerate(new, len(own))}
    spellings = (
        spelling
        for word in (*known, *words)
        for spelling in (word, word.lower(), word.capitalize(), word.upper(), escape_word(word))
        if spelling not in known
    )
    found = source.lookup(list(dict.fromkeys(spellings)))
    rows = {word: numbers[key] for word in found if (key := found[word].tobytes()) in numbers}
    return ExtraWords(rows, np.array(list(new.values()), np.float32).reshape(-1, source.width))
