"""The processes that share a run."""

from __future__ import annotations

import atexit
import functools
import gc
import importlib
import inspect
import os
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

T = TypeVar("T")

#: How long a process waits while another prepares data or tests. NCCL would wait ten minutes.
PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Team:
    """The processes that ``torchrun`` started; without it, this one alone."""

    device: torch.device
    rank: int = 0
    size: int = 1
    #: A group on the host, for waits of any length. It still notices a process that has died.
    patient: Any = None

    @property
    def leads(self) -> bool:
        """Whether this is the first process, which alone writes files."""
        return self.rank == 0

    def total(self, values: Tensor) -> Tensor:
        """The sum over all processes, on the host."""
        if self.size > 1:
            values = values.to(self.device, copy=True)
            distributed.all_reduce(values)
        return values.cpu()

    def gather(self, items: list[T]) -> list[T]:
        """All processes' items."""
        if self.size == 1:
            return items
        parts: list[Any] = [None] * self.size
        distributed.all_gather_object(parts, items, self.patient)
        return [item for part in parts for item in part]

    def leaders(self, value: T) -> T:
        """The first process's value."""
        return self.gather([value] if self.leads else [])[0]

    def parallel(self, module: nn.Module) -> nn.Module:
        """The module with its gradients averaged over the processes. Each keeps its own buffers."""
        if self.size == 1:
            return module
        kind = nn.parallel.DistributedDataParallel
        has_new_name = "forward_sync_buffers" in inspect.signature(kind).parameters
        buffers: Any = {"forward_sync_buffers" if has_new_name else "broadcast_buffers": False}
        return kind(module, find_unused_parameters=True, **buffers)

    def wait(self) -> None:
        """Return once all processes have come here."""
        self.gather([])


def is_leader() -> bool:
    """Whether this is the first process, by what ``torchrun`` has put in the environment."""
    return int(os.environ.get("WORLD_SIZE", 1)) == 1 or int(os.environ.get("RANK", 0)) == 0


@functools.cache
def _patient_group(world: Any) -> Any:
    return distributed.new_group(backend="gloo", timeout=PATIENCE)


def join_team(device: torch.device) -> Team:
    """Connect to the other processes of the run, if there are any."""
    if not distributed.is_available():
        return Team(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # Imported later, this module would keep the group alive in its default arguments.
        importlib.import_module("torch.distributed.nn")
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(_leave)
    if not distributed.is_initialized():
        return Team(device)
    patient = _patient_group(distributed.group.WORLD)
    return Team(device, distributed.get_rank(), distributed.get_world_size(), patient)


def _leave() -> None:
    """End the groups' threads, which can abort the process if they outlive Python."""
    _patient_group.cache_clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()
    gc.collect()  # A finished run's cycles still hold the groups.
