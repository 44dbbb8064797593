"""Schedules of the learning rate: functions of the share of a run, and torch's schedulers."""

from __future__ import annotations

import inspect
import math
import warnings
from typing import Any

from torch.optim import Optimizer, lr_scheduler

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import blaming
from dgl_treelstm.training.settings import TrainingSettings

#: The share of a run in which the linear and the cosine schedule rise.
_WARM_UP = 0.03
#: Torch's manual has these take a step after each batch, and all others after each epoch.
_BY_BATCH = (lr_scheduler.OneCycleLR, lr_scheduler.CyclicLR)


def _linear(done: float) -> float:
    return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


def _cosine(done: float) -> float:
    return _linear(done) if done < _WARM_UP else (1 - math.cos(math.pi * _linear(done))) / 2


SCHEDULES: dict[str, Any] = {"constant": lambda done: 1.0, "linear": _linear, "cosine": _cosine}
SCHEDULES |= {
    name: kind
    for name, kind in sorted(vars(lr_scheduler).items())
    if isinstance(kind, type) and lr_scheduler.LRScheduler in kind.__mro__[1:] and name[0] != "_"
}


def takes_optimizer(schedule: Any) -> bool:
    """Whether a schedule makes one of torch's schedulers: its first parameter is the optimiser."""
    try:
        return next(iter(inspect.signature(schedule).parameters), "").startswith("opt")
    except (TypeError, ValueError):  # It is not callable, or is written in C.
        return False


class Schedule:
    """Sets an optimiser's learning rates before each step.

    It has no state to save: after a resumption, a scheduler takes all its earlier steps again.

    Args:
        own: The user's function or class, if the settings name one.
        watches_a_cost: Whether lower scores are better, for ``ReduceLROnPlateau``.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        settings: TrainingSettings,
        own: Any,
        steps_an_epoch: int,
        watches_a_cost: bool,
    ) -> None:
        self._optimizer, self._options = optimizer, dict(settings.schedule_options)
        self._name = f"the schedule {settings.schedule}"
        self._code = code = own or SCHEDULES[settings.schedule]
        self._scheduler: Any = None
        if not takes_optimizer(code):
            return
        by_batch = isinstance(code, type) and issubclass(code, _BY_BATCH)
        interval = self._options.pop("interval", "")
        if interval not in ("", "step", "epoch"):
            raise InputError(f"the interval of a schedule is step or epoch, not {interval!r}")
        by_batch = interval == "step" if interval else by_batch
        self._total = settings.epochs * (steps_an_epoch if by_batch else 1)
        offered: dict[str, Any] = {"T_max": self._total, "total_steps": self._total}
        offered["max_lr"] = [group["lr"] for group in optimizer.param_groups]
        offered = {name: x for name, x in offered.items() if _is_left_open(code, name)}
        offered |= {"mode": "min" if watches_a_cost else "max"} if _is_plateau(code) else {}
        with blaming(f"{self._name} must take the optimiser and its schedule_options"):
            self._scheduler = code(optimizer, **offered | self._options)
        if not hasattr(self._scheduler, "step"):
            raise InputError(f"{self._name} takes the optimiser, so it must return a scheduler")
        if not interval and isinstance(self._scheduler, _BY_BATCH):
            by_batch, self._total = True, settings.epochs * steps_an_epoch
        self._by_batch, self._taken = by_batch and not _is_plateau(type(self._scheduler)), 0

    def set_rates(self, step: int, done: float, scores: list[float]) -> None:
        """Give the optimiser the rates of the next step.

        Args:
            step: How many steps the run has taken.
            done: The share of the run that is done in the middle of this step.
            scores: For each epoch that has ended, the score that picks the best one.
        """
        if self._scheduler is None:
            factor = self._factor(done)
            for group in self._optimizer.param_groups:
                group["lr"] = group["initial_lr"] * factor
            return
        # With batch_nodes, epochs differ in their steps, so a run may have a few more than planned.
        due = min(step if self._by_batch else len(scores), self._total - 1)
        with blaming(f"{self._name} must take a step"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Detected call of")  # It precedes the optimiser's.
            for number in range(self._taken, due):
                watched = [scores[number]] if _is_plateau(type(self._scheduler)) else []
                self._scheduler.step(*watched)
        self._taken = due

    def _factor(self, done: float) -> float:
        contract = (
            f"{self._name} must take the share of the run that is done and return a factor of at "
            "least 0, or take a parameter called optimizer and return a scheduler"
        )
        with blaming(contract):
            factor = float(self._code(done, **self._options))
        if not 0 <= factor < math.inf:
            raise InputError(f"{contract}, but gave {factor} for {done:.3g}")
        return factor


def _is_left_open(function: Any, name: str) -> bool:
    """Whether a function has a parameter of this name, and no value of its own for it."""
    parameter = inspect.signature(function).parameters.get(name)
    return parameter is not None and (
        parameter.default is None or parameter.default is parameter.empty
    )


def _is_plateau(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, lr_scheduler.ReduceLROnPlateau)
