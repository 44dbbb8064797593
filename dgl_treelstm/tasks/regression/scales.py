"""How a network's outputs stand for scores: on a linear or a log scale, or as five levels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from dgl_treelstm.models.features import has_heavy_tail
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values

LEVELS = 5


def survey_scale(trained: NDArray[Any], whole: NDArray[Any], scale: str, what: str) -> Values:
    """One column of :class:`Scales`, from the training scores. NaN stands for an unknown score.

    ``whole`` also has the examples that were held out, which a log scale must take too.
    """
    trained, least = trained[~np.isnan(trained)], float(np.nanmin(whole))
    if scale == "log" and least < 0:
        raise InputError(f"{what} can be {least:g}, so it has no logarithm: see --scale")
    is_log = scale == "log" or (scale == "auto" and least >= 0 and has_heavy_tail(trained))
    floor = float(trained[trained > 0].min(initial=trained.max()) or 1) if is_log else 0.0
    offset = floor * (least == 0)
    values = np.log(trained + offset) if is_log else trained
    with np.errstate(over="ignore", invalid="ignore"):
        center, spread = float(values.mean()), float(values.std())
    if not math.isfinite(spread):
        raise InputError(f"{what} is too large to be learned: divide it by a power of ten")
    note = "%s runs from %.4g to %.4g, and is learned on a %s scale"
    log.info(note, what, trained.min(), trained.max(), "log" if is_log else "linear")
    return {"floor": floor, "offset": offset, "center": center, "spread": spread or 1.0}


class Scales(nn.Module):
    """A score for each column, from an output z::

        score = center + spread · z, or on a log scale exp(center + spread · z) - offset

    A column is on a log scale if it has a ``floor``, its least score above zero. With an interval,
    the outputs go on with log σ for each column, and the bounds are at z ± reach · σ.
    """

    is_log: Tensor
    floor: Tensor
    offset: Tensor
    center: Tensor
    spread: Tensor
    reach: Tensor

    def __init__(self, columns: Sequence[Values], has_interval: bool = False) -> None:
        super().__init__()
        self.count, self.outputs = len(columns), len(columns) * (1 + has_interval)
        for name in ("floor", "offset", "center", "spread"):
            values = torch.tensor([column[name] for column in columns], dtype=torch.float64)
            self.register_buffer(name, values, persistent=False)
        self.register_buffer("is_log", self.floor > 0, persistent=False)
        if has_interval:
            self.register_buffer("reach", torch.ones(self.count))

    def standard(self, scores: Tensor) -> Tensor:
        """The outputs that would give these scores, ``(rows, columns)``."""
        shifted = scores + self.offset
        logs = torch.where(shifted <= 0, self.floor, shifted).log()
        return (torch.where(self.is_log, logs, scores) - self.center) / self.spread

    def _scores(self, z: Tensor) -> Tensor:
        values = self.center + self.spread * z
        grown = ((values * self.is_log).clamp(-700, 700).exp() - self.offset).clamp(min=0)
        return torch.where(self.is_log, grown, values)

    def forward(self, outputs: Tensor) -> Tensor:
        """The scores, ``(rows, columns)``."""
        return self._scores(outputs[:, : self.count])

    def deviations(self, outputs: Tensor) -> Tensor:
        """Each σ. Its limits keep a close fit to the training data from making it vanish."""
        return (2 * outputs[:, self.count :].tanh() - 1).exp()

    def bounds(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The low and the high end of each score's interval."""
        z, margin = outputs[:, : self.count], self.reach * self.deviations(outputs)
        return self._scores(z - margin), self._scores(z + margin)

    def errors(self, outputs: Tensor, scores: Tensor) -> Tensor:
        """How far each output is from the one that gives the score, and 0 where that is NaN."""
        errors = outputs[:, : self.count] - self.standard(scores).to(outputs.dtype)
        return errors.masked_fill(scores.isnan(), 0)

    def losses(self, outputs: Tensor, scores: Tensor) -> Tensor:
        """The squared error. A log scale aims near the median, with mostly the absolute one."""
        errors = self.errors(outputs, scores)
        absolute = functional.smooth_l1_loss(errors, errors * 0, reduction="none", beta=0.05)
        squared = errors.square()
        return torch.where(self.is_log, absolute + squared / 10, squared / 2)

    def deviation_losses(self, outputs: Tensor, scores: Tensor) -> Tensor:
        """A Laplace distribution's loss, which teaches σ and leaves the scores alone."""
        errors, deviations = self.errors(outputs, scores).detach(), self.deviations(outputs)
        return (errors.abs() / deviations + deviations.log() + 3) * ~scores.isnan()


class Levels(nn.Module):
    """As in Tai et al. 2015, a score is the mean of a distribution over five evenly spaced levels.

    The levels span the training scores, so a prediction never leaves that range.
    """

    count, outputs = 1, LEVELS

    def __init__(self, low: float, high: float) -> None:
        super().__init__()
        self.low, self.high = low, high

    def forward(self, outputs: Tensor) -> Tensor:
        """The scores, ``(rows, 1)``."""
        options: Values = {"dtype": outputs.dtype, "device": outputs.device}
        levels = torch.linspace(self.low, self.high, LEVELS, **options)
        return (outputs.softmax(1) * levels).sum(1, keepdim=True)

    def losses(self, outputs: Tensor, scores: Tensor) -> Tensor:
        """The divergence from the distribution over two adjacent levels whose mean is the score."""
        levels = (scores - self.low) / (self.high - self.low) * (LEVELS - 1)
        shares = (1 - (levels - torch.arange(LEVELS, device=scores.device)).abs()).clamp(min=0)
        losses = functional.kl_div(outputs.log_softmax(1), shares.to(outputs), reduction="none")
        return losses.sum(1, keepdim=True)
