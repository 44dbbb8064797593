"""Telling whether a device computes faster in bfloat16."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself computes in bfloat16.

    ``torch.cuda.is_bf16_supported`` also counts the slow emulation of a T4 or a V100, and asks
    about the current card, whichever one ``device`` is.
    """
    import torch

    if device.type == "cuda":
        return bool(torch.version.hip) or torch.cuda.get_device_properties(device).major >= 8
    return device.type == "cpu" and bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())
