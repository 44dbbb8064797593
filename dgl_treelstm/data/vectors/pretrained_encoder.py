"""A transformer that gives one vector a word."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .encoder_files import EncoderFiles
from .pieces import Window, Words, windows

_PIECES_A_BATCH = 2000
#: For encoders such as T5 and XLNet, whose positions are relative and have no end.
_USUAL_LIMIT = 512


class PretrainedEncoder(nn.Module):
    """A transformer with its tokeniser, which turns sentences into one vector a word.

    A word's vector is the mean of its pieces over ``all`` layers, or their ``upper`` half.

    A word of which the tokeniser keeps nothing, such as a zero-width space, gets zeros.
    """

    own_learning_rate: float

    def __init__(self, files: EncoderFiles, transformer: Any, layers: str) -> None:
        super().__init__()
        self.transformer, self.width, self._layers = transformer, files.width, layers
        self._tokenizer = files.tokenizer()
        self._limit = min(self._tokenizer.model_max_length, _positions(transformer))
        with files.explained():
            self._may_pad = self._try_out()

    @torch.no_grad()
    def _try_out(self) -> bool:
        """Raise unless there is a state for each piece; tell whether padding leaves it alone."""
        known, rows = len(self._tokenizer), self.transformer.get_input_embeddings().weight.shape[0]
        if known > rows:
            raise ValueError(f"its tokeniser has {known} pieces, but its weights only {rows}")
        longer, short = windows(self._tokenizer, [["a"] * 6, ["a"] * 3], self._limit)
        alone = self._states([short])[0]
        if alone.shape != (len(short.ids), self.width):
            raise ValueError("it does not give one state for each piece")
        padded = self._states([longer, short])[1, : len(alone)]
        return bool((padded - alone).norm() <= 1e-4 * alone.norm())

    def forward(self, sentences: Sequence[Words]) -> Tensor:
        """The ``(words, width)`` vectors, for the words of all the sentences in turn."""
        device, total = self.transformer.device, sum(map(len, sentences))
        # The last row collects the pieces that belong to no word, and the padding.
        sums = torch.zeros(total + 1, self.width, device=device)
        counts = torch.zeros(total + 1, device=device)
        for part in self._batches(list(windows(self._tokenizer, sentences, self._limit))):
            owners = [[total if word is None else word for word in window.words] for window in part]
            rows = _padded(owners, total, device).flatten()
            sums.index_add_(0, rows, self._states(part).flatten(0, 1))
            counts += rows.bincount(minlength=total + 1)
        return (sums / counts.clamp(min=1)[:, None])[:-1]

    def _batches(self, waiting: list[Window]) -> Iterator[list[Window]]:
        """Group the windows into batches of like length, the longest first."""
        part: list[Window] = []
        for window in sorted(waiting, key=lambda window: -len(window.ids)):
            longest = len((part[0] if part else window).ids)
            fits = self._may_pad or len(window.ids) == longest
            if part and (not fits or (len(part) + 1) * longest > _PIECES_A_BATCH):
                yield part
                part = []
            part.append(window)
        if part:
            yield part

    def _states(self, part: list[Window]) -> Tensor:
        """The ``(windows, pieces, width)`` mean of the chosen layers' states."""
        device, padding = self.transformer.device, self._tokenizer.pad_token_id or 0
        inputs = {
            "input_ids": _padded([window.ids for window in part], padding, device),
            "attention_mask": _padded([[1] * len(window.ids) for window in part], 0, device),
        }
        if any(any(window.type_ids) for window in part):  # Some mark an added piece so.
            inputs["token_type_ids"] = _padded([window.type_ids for window in part], 0, device)
        layers = self.transformer(**inputs, output_hidden_states=True).hidden_states
        first = len(layers) // 2 if self._layers == "upper" else 0
        return torch.stack(layers[first:]).mean(0, dtype=torch.float32)


def _padded(rows: list[list[int]], filler: int, device: torch.device) -> Tensor:
    longest = max(map(len, rows))
    return torch.tensor([row + [filler] * (longest - len(row)) for row in rows], device=device)


def _positions(transformer: Any) -> int:
    """How many pieces the model can place. RoBERTa's kind counts on from its padding's number."""
    rows = getattr(transformer.config, "max_position_embeddings", 0)
    if rows <= 0:
        return _USUAL_LIMIT
    table = getattr(getattr(transformer, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return int(rows if padding is None else rows - padding - 1)
