"""Word vectors from a frozen pretrained encoder. Those of training's sentences are cached."""

from __future__ import annotations

import functools
import importlib.metadata
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import get_worker_info

from dgl_treelstm.support.database import remembered, storing
from dgl_treelstm.support.errors import MainProcessOnly, SetupError
from dgl_treelstm.support.files import cache_folder, digest
from dgl_treelstm.support.hashes import DATA_CODE
from dgl_treelstm.support.logs import progress
from dgl_treelstm.support.precision import has_fast_bfloat16

from .encoder_files import EncoderFiles
from .pieces import Words
from .pretrained_encoder import PretrainedEncoder

#: The architectures whose states were found to stay close in bfloat16.
_SAFE_IN_BFLOAT16 = ("bert", "distilbert", "roberta", "xlm-roberta")


class ContextualVectors(EncoderFiles):
    """A pretrained encoder as a collator uses it, to give each sentence its words' vectors.

    One that is not ``frozen`` runs within the model instead, and the collator does not call it.
    """

    def __init__(self, name: str, device: torch.device, layers: str, frozen: bool = True) -> None:
        super().__init__(name)
        self.device, self._layers, self.frozen = device, layers, frozen
        # Asked now, because a forked worker cannot ask CUDA.
        self._has_bfloat16 = has_fast_bfloat16(device)

    def __getstate__(self) -> dict[str, Any]:
        """A worker that finds all its features in the cache need not import transformers."""
        return {
            key: value for key, value in vars(self).items() if key not in ("config", "_encoder")
        }

    @property
    def _precision(self) -> torch.dtype:
        narrow = self._has_bfloat16 and self.config.model_type in _SAFE_IN_BFLOAT16
        return torch.bfloat16 if narrow else torch.float32

    @functools.cached_property
    def _encoder(self) -> PretrainedEncoder:
        encoder = PretrainedEncoder(self, self.pretrained(), self._layers)
        return encoder.to(self.device, self._precision)

    @functools.cached_property
    def _cache(self) -> Path:
        """The cache's file for this encoder, these layers and these versions of the libraries."""
        options = self.signature, self._layers, str(self._precision)
        libraries = [importlib.metadata.version(name) for name in ("transformers", "tokenizers")]
        return cache_folder("features") / f"{digest(options, libraries, DATA_CODE)}.db"

    @storing()
    def fill_cache(self, sentences: Iterable[Words]) -> None:
        """Encode training sentences once, and store their vectors for all epochs."""
        source = iter(progress(sentences, f"encoding with {self.name}"))
        while chunk := list(islice(source, 2000)):
            self.encode(chunk)

    def encode(self, sentences: Sequence[Words]) -> list[NDArray[np.floating[Any]]]:
        """A ``(words, width)`` matrix for each sentence."""
        found, width = remembered(self._cache, sentences, self._compute), self.width
        matrices = []
        for words, data in zip(sentences, found, strict=True):
            kind = "<f2" if len(data) == 2 * len(words) * width else "<f4"
            matrices.append(np.frombuffer(data, kind).reshape(-1, width))
        return matrices

    @torch.no_grad()
    def _compute(self, sentences: list[Words]) -> list[bytes]:
        """Each sentence's vectors as bytes, in half precision unless that overflows (T5)."""
        if (worker := get_worker_info()) and (
            self.device.type != "cpu" or hasattr(worker.dataset, "hands_back")
        ):
            raise MainProcessOnly(f"{self.name} cannot run in a DataLoader's worker")
        vectors = self._encoder(sentences).cpu()
        if not vectors.isfinite().all():
            raise SetupError(f"the encoder {self.name} gives numbers that are not finite")
        return [
            (own.half() if own.half().isfinite().all() else own).numpy().tobytes()
            for own in vectors.split([len(words) for words in sentences])
        ]
