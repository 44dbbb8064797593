"""The protocols of a loss and a metric, and the checks that hold a function to them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Protocol

from torch import Tensor

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import blaming, code_name, shape_of


class Loss(Protocol):
    """From a batch's outputs and targets to their mean loss, a scalar tensor.

    The outputs are logits, ``(rows, classes)``, and the targets class numbers, ``(rows,)``. Under
    ``multi_label`` the targets are 0 or 1 in the logits' shape. To regress, both are float64 scores
    in the data's own unit, with a column for each if there are several. To reconstruct or
    translate, there is a row for each choice that the decoder makes.

    >>> import torch, dgl_treelstm as dt
    >>> def focal(logits, targets):
    ...     losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
    ...     return ((1 - (-losses).exp()) ** 2 * losses).mean()
    >>> model = dt.fit("classify", dt.datasets.questions()[::9], loss=focal, epochs=1)
    >>> model.settings["loss"].endswith(":focal")
    True
    """

    def __call__(self, logits: Tensor, targets: Tensor, /) -> Tensor: ...


class Metric(Protocol):
    """From the gold and the predicted labels of a whole set to a number.

    An item is a label, a list of labels under ``multi_label``, a score in regression, a tree in
    reconstruction, or a text in translation. With a custom task, the gold item is the example's
    target, or a tuple of several, and the predicted one is its row from ``predict``.

    Lower is better if the right answers score lower than the untrained model does. With a custom
    task, its attribute ``lower_is_better`` decides instead.

    >>> import dgl_treelstm as dt
    >>> def people_found(gold, predicted):
    ...     return sum(g == p == "HUM" for g, p in zip(gold, predicted)) / max(gold.count("HUM"), 1)
    >>> rows = dt.datasets.questions()[::9]
    >>> model = dt.fit("classify", rows, metrics={"hum": people_found}, select="hum", epochs=2)
    >>> model.metrics["dev"]["hum"] == max(row["dev_hum"] for row in model.metrics["history"])
    True
    """

    def __call__(self, gold: list[Any], predicted: list[Any], /) -> float: ...


def mean_loss(loss: Loss, logits: Tensor, targets: Tensor) -> Tensor:
    """The checked result of a user's loss function."""
    contract = (
        f"the loss {code_name(loss)} must take tensors of the shapes {tuple(logits.shape)} and "
        f"{tuple(targets.shape)}, and return a scalar tensor, of the shape ()"
    )
    return checked_loss(contract, loss, (logits, targets), logits.requires_grad)


def checked_loss(contract: str, loss: Any, arguments: Sequence[Any], trains: bool) -> Tensor:
    """Call a loss, and raise unless it gives a scalar that, in training, has a gradient."""
    with blaming(contract):
        value = loss(*arguments)
    if not isinstance(value, Tensor) or value.dim():
        raise InputError(f"{contract}, not {shape_of(value)}")
    if trains and not value.requires_grad:
        raise InputError(f"{contract}, that has a gradient: is something detached?")
    return value


def metric_value(name: str, metric: Metric, gold: list[Any], predicted: list[Any]) -> float | None:
    """The checked result of a user's metric."""
    contract = f"the metric {name} must take (gold, predicted), two lists, and return a float"
    with blaming(contract):
        return as_metric(metric(list(gold), list(predicted)), contract)


def as_metric(value: Any, contract: str) -> float | None:
    """None where the metric is undefined."""
    if not hasattr(value, "__float__") or math.prod(getattr(value, "shape", ())) != 1:
        raise InputError(f"{contract}, not {shape_of(value)}")
    return float(value) if math.isfinite(value) else None
