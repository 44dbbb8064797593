"""Learned, static and contextual word vectors behind one interface."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from dgl_treelstm.data.collator import Collator
from dgl_treelstm.data.vocabulary import Vocabulary

from .contextual import ContextualVectors
from .pieces import Words
from .pretrained_encoder import PretrainedEncoder
from .settings import WordSettings
from .vectors import static_vectors
from .words import ContextualInput, FineTunedInput, WordEmbedding, WordInput


class WordSource:
    """Where a model's word vectors come from. This base class learns them from scratch.

    Training reads ``signature`` and ``width``, then calls ``collator``, ``module``, ``warm_up`` and
    ``initialise``. Loading calls only ``collator`` and ``module``.

    Args:
        settings: The settings of word vectors.
        vectors: What is pretrained: static vectors, a contextual encoder, or None.
    """

    #: Whether the model stores a vector for each word that training saw.
    has_vocabulary = True

    def __init__(self, settings: WordSettings, vectors: Any = None) -> None:
        self._settings, self._vectors = settings, vectors
        self._dropouts = {"dropout": settings.input_dropout, "word_dropout": settings.word_dropout}

    @property
    def signature(self) -> str | None:
        """The name and version of pretrained vectors. Raises if they are gone."""
        return self._vectors.signature if self._vectors else None

    def matches(self, recorded: str | None) -> bool:
        """Whether a run that recorded this ``signature``, in any format, had these vectors."""
        return self._vectors.matches(recorded) if self._vectors else recorded is None

    @property
    def width(self) -> int:
        return self._vectors.width if self._vectors else self._settings.word_width

    def collator(self, words: Vocabulary, tags: Vocabulary) -> Collator:
        """The collator that puts into a batch what ``module`` reads."""
        return Collator(words, tags, binarize=False, vectors=self._vectors)

    def module(self, words: Vocabulary, width: int) -> WordInput:
        """The layer that gives each node its word's vector, still with random weights."""
        return WordEmbedding(words=len(words), width=width, **self._dropouts)

    def warm_up(self, sentences: Iterable[Words]) -> None:
        """Do once, in one process, what every epoch would repeat."""

    def initialise(self, module: Any, words: Vocabulary, sample: Iterable[Words]) -> float | None:
        """Load what is pretrained into ``module``; return the share of ``words`` that it covers."""
        return None


class _Static(WordSource):
    """An embedding that starts from a table of vectors, such as GloVe's."""

    def module(self, words: Vocabulary, width: int) -> WordInput:
        return super().module(words, width).requires_grad_(self._settings.train_vectors)

    def initialise(self, module: WordEmbedding, words: Vocabulary, sample: object) -> float:
        return module.fill(words, self._vectors)


class _Frozen(WordSource):
    """An encoder such as BERT that runs in the collator, once for each training sentence."""

    has_vocabulary = False

    def module(self, words: Vocabulary, width: int) -> WordInput:
        return ContextualInput(width, **self._dropouts)

    def warm_up(self, sentences: Iterable[Words]) -> None:
        self._vectors.fill_cache(sentences)

    def initialise(self, module: ContextualInput, words: object, sample: Iterable[Words]) -> None:
        features = np.concatenate(self._vectors.encode(list(sample)))
        module.calibrate(torch.from_numpy(features).float())


class _FineTuned(WordSource):
    """An encoder that is part of the model, and is trained at a learning rate of its own."""

    has_vocabulary = False

    def module(self, words: Vocabulary, width: int) -> WordInput:
        files, settings = self._vectors, self._settings
        encoder = PretrainedEncoder(files, files.architecture(), settings.encoder_layers)
        encoder.own_learning_rate = settings.encoder_learning_rate
        return FineTunedInput(encoder, width=width, **self._dropouts)

    @torch.no_grad()
    def initialise(self, module: FineTunedInput, words: object, sample: Iterable[Words]) -> None:
        module.encoder.transformer.load_state_dict(self._vectors.pretrained().state_dict())
        module.to(self._vectors.device).eval()
        module.calibrate(module.encoder(list(sample)))
        module.train()


def word_source(settings: WordSettings, device: torch.device) -> WordSource:
    """The source that ``settings.vectors`` names. An encoder runs on ``device``."""
    if settings.vectors == "none":
        return WordSource(settings)
    if not settings.is_contextual:
        return _Static(settings, static_vectors(settings.vectors))
    name, frozen = settings.vectors.removeprefix("hf:"), not settings.train_vectors
    encoder = ContextualVectors(name, device, settings.encoder_layers, frozen)
    return (_Frozen if frozen else _FineTuned)(settings, encoder)
