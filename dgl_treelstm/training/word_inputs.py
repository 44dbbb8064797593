"""A model's word vectors: where they come from, in training and afterwards."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch

from ..data.contextual import ContextualVectors
from ..data.corpus import Corpus
from ..data.vectors import StaticVectors, Vector, static_vectors
from ..data.vocabulary import Vocabulary
from ..errors import InputError, SetupError
from ..models.words import ContextualInput, WordEmbedding, WordInput
from ..reporting import log
from ..settings import Settings

_REMEMBERED = 20_000


def vector_source(
    settings: Settings, device: torch.device
) -> StaticVectors | ContextualVectors | None:
    if settings.vectors.startswith("hf:"):
        if settings.train_vectors and settings.recipe == "contextual":
            raise InputError("an hf: encoder stays frozen; train_vectors does not apply to it")
        return ContextualVectors(
            settings.vectors.removeprefix("hf:"), device, settings.encoder_layers
        )
    return None if settings.vectors == "none" else static_vectors(settings.vectors)


def make_word_input(settings: Settings, words: Vocabulary, width: int) -> WordInput:
    options = {
        "width": width,
        "dropout": settings.input_dropout,
        "word_dropout": settings.word_dropout,
    }
    if settings.vectors.startswith("hf:"):
        return ContextualInput(**options)  # type: ignore[arg-type]
    embedding = WordEmbedding(words=len(words), **options)  # type: ignore[arg-type]
    return embedding.requires_grad_(settings.train_vectors or settings.vectors == "none")


def initialise(module: WordInput, source: Any, words: Vocabulary, corpus: Corpus) -> float | None:
    """Load the pretrained vectors; return the share of the vocabulary that they cover."""
    if isinstance(module, ContextualInput):
        sample = source.encode(
            [
                example.inputs[0].words
                for example in islice(corpus, 0, None, max(1, len(corpus) // 500))
            ]
        )
        module.calibrate(torch.from_numpy(np.concatenate(sample)).float())
    elif isinstance(module, WordEmbedding) and source is not None:
        return module.fill(words, source)
    return None


class NewWords:
    """Vectors for words that training never saw. If their source is gone, it says so once."""

    def __init__(self, source: StaticVectors, signature: str, width: int) -> None:
        self._source, self._signature, self._width = source, signature, width
        self._usable: bool | None = None
        self._known: dict[str, Vector | None] = {}

    def _check(self) -> bool:
        try:
            if self._source.width != self._width:
                raise InputError(
                    f"{self._source.signature} has {self._source.width} numbers a word, "
                    f"not {self._width}"
                )
        except (InputError, SetupError) as error:
            log.warning(
                "the model's word vectors are gone (%s). Words outside its vocabulary count "
                "as unknown; --vectors names their new place",
                error,
            )
            return False
        if self._source.signature.rpartition("@")[2] != self._signature.rpartition("@")[2]:
            log.warning(
                "the model was trained with the vectors %s, but new words now come from %s",
                self._signature,
                self._source.signature,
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
            self._known |= dict.fromkeys(new) | self._source.lookup(new)
        return {word: vector for word in words if (vector := self._known[word]) is not None}
