"""The trees' numbers as a network reads them: scaled, with logarithms for heavy tails."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.settings import Values

from .inputs import FeatureInput

#: In ``batch.data``, what :class:`ScaledFeatures` made of the features when it last read the batch.
SCALED = "scaled_features"
#: In nats a value, how much better a normal distribution must fit the logarithms. Values that are
#: spread evenly over two powers of ten gain 0.6, over one 0.17.
_CLEAR_GAIN = 0.25
#: A feature whose mean is so many spreads from zero would lose four bits or more in float32.
_FAR = 16
_ENOUGH_VALUES = 50_000
_FREQUENCIES, _WAVE = (2, 5), 0.35


def has_heavy_tail(values: NDArray[Any]) -> bool:
    """Whether a normal distribution fits the logarithms clearly better than the values.

    It compares Box and Cox's likelihoods of the magnitudes that are not zero.
    """
    sizes = np.abs(values[values != 0], dtype=np.float64)
    if not len(sizes) or sizes.max() / 20 < sizes.min():
        return False
    logs = np.log(sizes) - np.log(sizes.max())
    return bool(np.log(np.exp(logs).std() / logs.std()) - logs.mean() > _CLEAR_GAIN)


def _signed_log(x: Tensor, unit: Tensor) -> Tensor:
    return x.sign() * ((x.abs() + unit).log() - unit.log())


def _scale_of(values: Tensor) -> Values:
    """How :class:`ScaledFeatures` is to scale a feature that has these values in training."""
    if not len(values) or values.min() == values.max():
        return {"unit": 0.0, "center": 0.0, "spread": 0.0}
    unit = 0.0
    if has_heavy_tail(values.numpy()):
        unit = float(np.quantile(values[values != 0].abs().numpy(), 0.01))
        values = _signed_log(values, values.new_tensor(unit))
    center, spread = float(values.mean()), float(values.std(correction=0))
    if not unit and abs(center) > _FAR * spread and (values.float() != values).any():
        return {"unit": unit, "origin": center, "center": 0.0, "spread": spread}
    return {"unit": unit, "center": center, "spread": spread}


def narrowed(features: NDArray[Any], scales: Sequence[Values]) -> Tensor:
    """Features in float32, as :class:`ScaledFeatures` takes them.

    One that lies far from zero, as Unix times do, is first measured from its ``origin``.
    """
    origins = np.array([scale.get("origin", 0.0) for scale in scales])
    return torch.from_numpy((features - origins).astype(np.float32))


def survey_features(matrices: Iterable[NDArray[Any]], names: Sequence[str | None]) -> list[Values]:
    """The argument of :class:`ScaledFeatures`, from all trees' features in a random order."""
    kept: list[list[NDArray[Any]]] = [[] for _ in names]
    counts, has_gaps, source = np.zeros(len(names)), np.zeros(len(names), bool), iter(matrices)
    while chunk := list(islice(source, 256)):
        known = ~np.isnan(rows := np.concatenate(chunk))
        has_gaps |= ~known.all(0)
        for column in np.flatnonzero(known.any(0) & (counts < _ENOUGH_VALUES)):
            kept[column].append(values := rows[known[:, column], column])
            counts[column] += len(values) * (values.min() < values.max())  # It may yet vary.
    return [
        {"name": name, "gaps": bool(gaps)}
        | _scale_of(torch.from_numpy(np.concatenate([np.empty(0), *parts])))
        for name, gaps, parts in zip(names, has_gaps, kept, strict=True)
    ]


class ScaledFeatures(FeatureInput):
    """Each feature in standard deviations from its mean in training, and 0 where it is missing::

        z = (t(x) - center) / spread
        t(x) = sign(x) log(1 + |x| / unit) if the feature has a unit, and otherwise x

    A feature that never varied is 0. After all features comes a column for each that had ``gaps``
    in training, which is 1 where it is present.

    A logarithm presses values close together. So that a cell can still tell them apart,
    ``at_nodes`` adds sines and cosines of z for each such feature without gaps.
    """

    is_log: Tensor
    unit: Tensor
    center: Tensor
    gain: Tensor
    flagged: Tensor
    waved: Tensor

    def __init__(self, scales: Sequence[Values]) -> None:
        flagged = [column for column, scale in enumerate(scales) if scale["gaps"]]
        waved = [n for n, scale in enumerate(scales) if scale["unit"] and not scale["gaps"]]
        super().__init__(len(scales) + len(flagged) + 2 * len(_FREQUENCIES) * len(waved))
        buffers = {
            "is_log": [scale["unit"] > 0 for scale in scales],
            "unit": [scale["unit"] or 1.0 for scale in scales],
            "center": [scale["center"] for scale in scales],
            "gain": [1 / s["spread"] if s["spread"] > 1e-37 else 0.0 for s in scales],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values), persistent=False)
        for name, columns in (("flagged", flagged), ("waved", waved)):
            self.register_buffer(name, torch.tensor(columns, dtype=torch.int64), persistent=False)

    def at_nodes(self, batch: Batch) -> Tensor:
        batch.data[SCALED] = scaled = super().at_nodes(batch)
        return self.with_waves(scaled)

    def with_waves(self, scaled: Tensor) -> Tensor:
        """The result of ``forward``, with the sines and cosines."""
        if not self.waved.numel():
            return scaled
        z = scaled.index_select(1, self.waved)
        angles = torch.cat([z * frequency for frequency in _FREQUENCIES], dim=1)
        return torch.cat([scaled, _WAVE * angles.sin(), _WAVE * angles.cos()], dim=1)

    def forward(self, features: Tensor) -> Tensor:
        """From ``(nodes, features)``, with NaN for a missing one, to z and the flags."""
        missing = features.isnan()
        x = features.masked_fill(missing, 0)
        z = (torch.where(self.is_log, _signed_log(x, self.unit), x) - self.center) * self.gain
        present = (~missing).to(z.dtype)
        return torch.cat([z * present, present.index_select(1, self.flagged)], dim=1)

    def without_logarithms(self, scaled: Tensor) -> Tensor:
        """From the result of ``forward`` to columns that are each linear in their feature."""
        z, flags = scaled[:, : len(self.gain)], scaled[:, len(self.gain) :]
        logs = (z / self.gain.clamp(min=1e-30) + self.center) * self.is_log
        grown = logs.sign() * (logs.abs().clamp(max=60).exp() - 1)
        return torch.cat([torch.where(self.is_log, grown, z), flags], dim=1)
