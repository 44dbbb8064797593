"""Learned, static and contextual word vectors behind one interface."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from dgl_treelstm.data.collator import Collator
from dgl_treelstm.data.vocabulary import Vocabulary

from .contextual import ContextualVectors
from .encoder_files import EncoderFiles
from .new_words import NewWords
from .pretrained_encoder import PretrainedEncoder
from .settings import WordSettings
from .vectors import static_vectors
from .words import ContextualInput, FineTunedInput, WordEmbedding, WordInput


class WordSource:
    """Where a model's word vectors come from. This base class learns them from scratch.

    Training reads ``signature`` and ``width``, then calls ``collator``, ``module``, ``warm_up`` and
    ``initialise``. Loading calls only ``collator`` and ``module``, with what training recorded.
    """

    #: Whether the model stores a vector for each word that training saw.
    has_vocabulary = True

    def __init__(self, settings: WordSettings) -> None:
        self._settings = settings

    @property
    def signature(self) -> str | None:
        """Names pretrained vectors and their version. Raises if they are gone."""
        return None

    def matches(self, recorded: str | None) -> bool:
        """Whether a run that recorded this ``signature``, in any format, had these vectors."""
        return recorded is None

    @property
    def width(self) -> int:
        return self._settings.word_width

    def collator(
        self, words: Vocabulary, tags: Vocabulary, signature: str | None, width: int
    ) -> Collator:
        return Collator(words, tags, binarize=False)

    def module(self, words: Vocabulary, width: int) -> WordInput:
        """A submodule with the attribute ``own_learning_rate`` is trained at that rate."""
        settings = self._settings
        return WordEmbedding(
            words=len(words),
            width=width,
            dropout=settings.input_dropout,
            word_dropout=settings.word_dropout,
        )

    def warm_up(self, sentences: Iterable[Sequence[str]]) -> None:
        """Do once, in one process, what every epoch would repeat."""

    def initialise(
        self, module: WordInput, words: Vocabulary, sample: Iterable[Sequence[str]]
    ) -> float | None:
        """Load what is pretrained; return the share of the vocabulary that it covers."""
        return None


class _Static(WordSource):
    def __init__(self, settings: WordSettings) -> None:
        super().__init__(settings)
        self._vectors = static_vectors(settings.vectors)

    @property
    def signature(self) -> str:
        return self._vectors.signature

    def matches(self, recorded: str | None) -> bool:
        return self._vectors.matches(recorded)

    @property
    def width(self) -> int:
        return self._vectors.width

    def collator(
        self, words: Vocabulary, tags: Vocabulary, signature: str | None, width: int
    ) -> Collator:
        new_words = NewWords(self._vectors, signature or "", width)
        return Collator(words, tags, binarize=False, vectors=new_words)

    def module(self, words: Vocabulary, width: int) -> WordInput:
        return super().module(words, width).requires_grad_(self._settings.train_vectors)

    def initialise(
        self, module: WordInput, words: Vocabulary, sample: Iterable[Sequence[str]]
    ) -> float:
        assert isinstance(module, WordEmbedding)
        return module.fill(words, self._vectors)


class _Contextual(WordSource):
    has_vocabulary = False

    def __init__(self, settings: WordSettings, device: torch.device) -> None:
        super().__init__(settings)
        self._files = EncoderFiles(settings.vectors.removeprefix("hf:"))
        self._device = device
        self._vectors = ContextualVectors(
            self._files, device, settings.encoder_layers, frozen=not settings.train_vectors
        )

    @property
    def signature(self) -> str:
        return self._files.signature

    def matches(self, recorded: str | None) -> bool:
        return self._files.matches(recorded)

    @property
    def width(self) -> int:
        return self._vectors.width

    def collator(
        self, words: Vocabulary, tags: Vocabulary, signature: str | None, width: int
    ) -> Collator:
        return Collator(words, tags, binarize=False, vectors=self._vectors)

    def module(self, words: Vocabulary, width: int) -> WordInput:
        settings = self._settings
        return ContextualInput(
            width=width, dropout=settings.input_dropout, word_dropout=settings.word_dropout
        )

    def warm_up(self, sentences: Iterable[Sequence[str]]) -> None:
        self._vectors.fill_cache(sentences)

    def initialise(
        self, module: WordInput, words: Vocabulary, sample: Iterable[Sequence[str]]
    ) -> None:
        assert isinstance(module, ContextualInput)
        features = np.concatenate(self._vectors.encode(list(sample)))
        module.calibrate(torch.from_numpy(features).float())


class _FineTuned(_Contextual):
    def module(self, words: Vocabulary, width: int) -> WordInput:
        settings = self._settings
        encoder = PretrainedEncoder(
            self._files, self._files.architecture(), settings.encoder_layers
        )
        encoder.own_learning_rate = settings.encoder_learning_rate
        return FineTunedInput(
            encoder, width=width, dropout=settings.input_dropout, word_dropout=settings.word_dropout
        )

    def warm_up(self, sentences: Iterable[Sequence[str]]) -> None:
        """Features change with every step, so none can be made ahead."""

    @torch.no_grad()
    def initialise(
        self, module: WordInput, words: Vocabulary, sample: Iterable[Sequence[str]]
    ) -> None:
        assert isinstance(module, FineTunedInput)
        module.encoder.transformer.load_state_dict(self._files.pretrained().state_dict())
        module.to(self._device).eval()
        module.calibrate(module.encoder(list(sample)))
        module.train()


def word_source(settings: WordSettings, device: torch.device) -> WordSource:
    if settings.is_contextual:
        return (_FineTuned if settings.train_vectors else _Contextual)(settings, device)
    return WordSource(settings) if settings.vectors == "none" else _Static(settings)
