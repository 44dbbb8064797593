"""The protocol of a callback."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import nn

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import code_name


@dataclass
class EpochEnd:
    """What a callback is given.

    Attributes:
        epoch: The epoch that has just ended, counted from 1.
        metrics: Its development metrics, and ``train_loss``.
        network: The network as training goes on with it: not its average, and not the best so far.
        stopped: Whether ``stop`` has been called.
    """

    epoch: int
    metrics: dict[str, Any]
    network: nn.Module
    stopped: bool = field(default=False, init=False)

    def stop(self) -> None:
        """End the run after this epoch. The best epoch so far is kept."""
        self.stopped = True


class Callback(Protocol):
    """Called after each epoch, in every process of a run.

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
    try:
        inspect.signature(callback).bind(None)
    except ValueError:  # Some functions written in C have no signature.
        pass
    except TypeError as error:
        raise InputError(
            f"the callback {code_name(callback)} must take one argument, which has epoch, "
            f"metrics, network and stop(): {error}"
        ) from None
