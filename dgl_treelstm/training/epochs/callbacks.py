"""The protocol of a callback."""

from __future__ import annotations

import inspect
import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Protocol

from torch import nn

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import code_name


@dataclass
class EpochEnd:
    """What a callback is given.

    Attributes:
        epoch: The epoch that has just ended or is under way, counted from 1.
        step: How many steps the whole run has taken.
        ends_epoch: False in the calls that ``every_steps`` asks for.
        metrics: Numbers by name, with NaN for one that is undefined. After an epoch they are the
            development metrics and ``train_loss``, and after a step ``step_loss``. Both have the
            ``learning_rate``.
        details: The development results that are no numbers, such as a confusion matrix.
        network: The network as training goes on with it: not its average, and not the best so far.
        stopped: Whether ``stop`` has been called.
    """

    epoch: int
    step: int
    ends_epoch: bool
    metrics: dict[str, Any]
    network: nn.Module
    details: dict[str, Any] = field(init=False)
    stopped: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        given = {name: math.nan if x is None else x for name, x in self.metrics.items()}
        self.metrics = {name: x for name, x in given.items() if isinstance(x, Real)}
        self.details = {name: x for name, x in given.items() if name not in self.metrics}

    def stop(self) -> None:
        """End the run now. An epoch under way is scored as it is, and the best one is kept."""
        self.stopped = True


class Callback(Protocol):
    """Called after each epoch, in every process of a run.

    With the attribute ``every_steps = N``, it is also called after every N steps.

    >>> import dgl_treelstm as dt
    >>> def after_two(end):
    ...     if end.epoch == 2:
    ...         end.stop()
    >>> model = dt.fit("classify", dt.datasets.questions()[::9], callbacks=[after_two], epochs=9)
    >>> model.metrics["epochs"]
    2
    """

    def __call__(self, end: EpochEnd, /) -> object: ...


def check_callback(callback: Any) -> None:
    """Refuse a function that cannot be called with one argument, before an epoch is spent."""
    every = getattr(callback, "every_steps", 0)
    if not isinstance(every, Integral) or int(every) < 0:
        raise InputError(
            f"every_steps of the callback {code_name(callback)} must be a whole number of steps, "
            f"not {every!r}"
        )
    try:
        inspect.signature(callback).bind(None)
    except ValueError:  # Some functions written in C have no signature.
        pass
    except TypeError as error:
        raise InputError(
            f"the callback {code_name(callback)} must take one argument, which has epoch, "
            f"metrics, network and stop(): {error}"
        ) from None
