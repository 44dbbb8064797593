"""Where a run computes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from dgl_treelstm.engines.openmp import share_cores
from dgl_treelstm.support.errors import InputError, SetupError, is_out_of_memory
from dgl_treelstm.support.logs import log

_reported: set[str] = set()


def _why_unusable(device: torch.device) -> str | None:
    """Why a GPU cannot compute, if so. Torch also lists a card that it has no kernels for."""
    count = torch.cuda.device_count()
    if (device.index or 0) >= count:
        return f"there is no device {device}: torch {torch.__version__} sees {count} GPUs"
    try:
        torch.ones(1, device=device).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__} cannot compute on {device} ({cause})"
    return None


def choose_device(name: str) -> torch.device:
    """The device of this name. ``auto`` is a GPU if there is one that works, or else the CPU."""
    if not re.fullmatch(r"auto|cpu(:0)?|cuda(:(0|[1-9][0-9]?))?", name):
        raise InputError(f"the device is auto, cpu, cuda or cuda:N, not {name!r}")
    share_cores()
    if name.startswith("cpu") or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    own = f"cuda:{os.environ['LOCAL_RANK']}" if "LOCAL_RANK" in os.environ else "cuda"
    device = torch.device(name if ":" in name else own)
    problem = _why_unusable(device)
    if problem is None:
        return device
    # The processes of one run must all compute on the same kind of device.
    if name != "auto" or "LOCAL_RANK" in os.environ:
        raise SetupError(f"{problem}. 'doctor' says more")
    if problem not in _reported:
        _reported.add(problem)
        log.warning("%s, so the CPU is used. 'doctor' says more", problem)
    return torch.device("cpu")


def _generators(device: torch.device) -> list[torch.Generator]:
    if device.type != "cuda":
        return [torch.default_generator]
    index = torch.cuda.current_device() if device.index is None else device.index
    return [torch.default_generator, torch.cuda.default_generators[index]]


def seed_generators(device: torch.device, seed: int) -> None:
    """Seed torch's random numbers on the host and on this device, but on no other."""
    for generator in _generators(device):
        generator.manual_seed(seed)


@contextmanager
def own_randomness(device: torch.device) -> Iterator[None]:
    """Leave the caller's generators, the host's and the device's, as they were."""
    states = [(generator, generator.get_state()) for generator in _generators(device)]
    try:
        yield
    finally:
        for generator, state in states:
            generator.set_state(state)


@contextmanager
def within_memory() -> Iterator[None]:
    """Refuse weights that cannot be trained here, before the system kills us for filling them."""
    import psutil

    # A weight has a gradient and two moments beside it.
    limit, total = psutil.virtual_memory().total // 4, 0

    def count(module: nn.Module, name: str, parameter: Any) -> None:
        nonlocal total
        total += 0 if parameter is None else parameter.numel() * parameter.element_size()
        if total > limit:
            raise MemoryError

    handle = nn.modules.module.register_module_parameter_registration_hook(count)
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"the model is too large: this machine's memory limits its weights to "
            f"{limit / 1e9:.1f} GB. Try a smaller --hidden-width, or other widths"
        ) from None
    finally:
        handle.remove()
