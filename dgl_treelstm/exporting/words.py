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
    """The source's first ``count`` vectors that are not among the known words' ``own``.

    Another spelling of any word is added too, if the model would look up a vector that is there.
    """
    numbers = {vector.tobytes(): row for row, vector in enumerate(own)}
    words, new = list[str](), list[NDArray[np.float32]]()
    listed = (word for word in (source.source.words() if count else ()) if word not in known)
    while len(new) < count and (some := list(islice(listed, 1000))):
        for word, vector in source.lookup(some).items():
            words.append(word)
            if len(new) < count and vector.tobytes() not in numbers:
                numbers[vector.tobytes()] = len(own) + len(new)
                new.append(vector)
    spellings = (
        spelling
        for word in (*known, *words)
        for spelling in (word, word.lower(), word.capitalize(), word.upper(), escape_word(word))
        if spelling and spelling not in known
    )
    found = source.lookup(list(dict.fromkeys(spellings)))
    rows = {word: numbers[key] for word in found if (key := found[word].tobytes()) in numbers}
    return ExtraWords(rows, np.array(new, np.float32).reshape(-1, source.width))
