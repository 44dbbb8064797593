"""A last linear map, under which the ways in which alike trees differ count for little."""

from __future__ import annotations

from typing import Self

import torch
from torch import Tensor, nn

#: This share of the mean variance is added in every direction.
_SHRINKAGE = 0.5


class Whitening(nn.Module):
    """Linear discriminant analysis, with pairs in place of classes.

    As a batch norm does, it keeps running statistics of the training batches, of about the last
    fifth of them. ``eval()`` makes the map from those. Only the map is saved with a model.
    """

    mean: Tensor
    projection: Tensor
    #: The covariances of all vectors, and of the differences within pairs.
    total: Tensor
    within: Tensor
    #: How many batches were observed, and how many of them the map reflects.
    counts: Tensor

    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(input_width))
        self.register_buffer("projection", torch.eye(input_width, min(output_width, input_width)))
        for name in ("total", "within"):
            self.register_buffer(name, torch.zeros(input_width, input_width), persistent=False)
        self.register_buffer("counts", torch.zeros(2, dtype=torch.int64), persistent=False)

    @torch.no_grad()
    def observe(self, vectors: Tensor) -> None:
        """Add a batch to the running statistics. Each even row is like the next."""
        rate, mean = 5 / (self.counts[0].to(vectors.dtype) + 5), vectors.mean(0)
        self.counts[0] += 1
        self.mean.lerp_(mean, rate)
        spreads = (self.total, vectors - mean), (self.within, vectors[::2] - vectors[1::2])
        for covariance, rows in spreads:
            covariance.mul_(1 - rate).addmm_(rows.T * (rate / len(rows)), rows)

    def train(self, mode: bool = True) -> Self:
        if not mode and self.counts[0] != self.counts[1]:
            self.counts[1] = self.counts[0]
            self.projection.copy_(self._fitted())
        return super().train(mode)

    def _fitted(self) -> Tensor:
        """Whiten the differences, then keep the directions in which the vectors vary most."""
        within, total = self.within.double(), self.total.double()
        if not (within + total).isfinite().all():
            return self.projection * torch.nan
        floor = _SHRINKAGE * within.diag().mean() + 1e-4 * total.diag().mean() + 1e-12
        eye = torch.eye(len(within), dtype=within.dtype, device=within.device)
        root = torch.linalg.cholesky(within + floor * eye)
        white: Tensor = torch.linalg.solve_triangular(root, eye, upper=False).float()
        directions: Tensor = torch.linalg.eigh(white @ total.float() @ white.T).eigenvectors
        return white.T @ directions.flip(1)[:, : self.projection.shape[1]]

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) @ self.projection
