"""The protocol of a task, and the checks that hold a class to it."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from torch import Tensor, nn

from dgl_treelstm.support.errors import InputError

#: How the reader takes a target of each type. Without a type, a value stays what it is.
_KINDS = {str: "label", list: "labels", float: "score", None: "value"}
_ROWS = "a list with a dict for each example"
#: What each method must return.
RESULTS = {
    "loss": "the batch's mean loss, a scalar tensor of the shape ()",
    "predict": _ROWS,
    "predict_nodes": _ROWS,
    "rows_for_metrics": _ROWS,
    "metrics": "a dict from names to numbers",
    "survey": "(as a static method) a dict of JSON values, whose keys __init__ names as keywords",
    "compose_batches": "a list of batches, each a list of at least one number from order",
    "augment": "a list with a Tree for each of trees",
}


class Task(Protocol):
    """An ``nn.Module`` from encoded trees to a loss, to predictions and to metrics.

    Its constructor takes the keyword ``width``, which is that of the encoder's output, and then
    ``task_options``. The encoder is added to it afterwards, as the attribute ``encoder``. The
    guide to extending has the optional members.

    >>> import torch, dgl_treelstm as dt
    >>> class Length(torch.nn.Module):
    ...     inputs, targets, select = ("question",), ("words",), "right"
    ...     def __init__(self, *, width):
    ...         super().__init__()
    ...         self.w = torch.nn.Linear(width, 1)
    ...     def loss(self, question, words):
    ...         guesses = self.w(question.vectors).flatten()
    ...         return (guesses - guesses.new_tensor(words)).abs().mean()
    ...     def predict(self, question):
    ...         return [{"words": round(x)} for x in self.w(question.vectors).flatten().tolist()]
    ...     def metrics(self, rows, words):
    ...         return {"right": sum(r["words"] == n for r, n in zip(rows, words)) / len(rows)}
    >>> rows = [(tree, len(tree.words)) for tree, _ in dt.datasets.questions()[::9]]
    >>> sorted(dt.fit(Length, rows, epochs=1).evaluate(rows))
    ['examples', 'right']

    Attributes:
        inputs: The names of the columns of trees or text. One encoder reads them all.
        targets: The names of other columns. As a dict, it gives each the type ``str``, ``float``
            or ``list``.
        select: The metric that picks the epoch. Higher is better, unless the attribute
            ``lower_is_better`` lists it. A name such as ``error`` needs that attribute.
    """

    inputs: ClassVar[Any]
    targets: ClassVar[Any]
    select: str

    def loss(self, *columns: Any) -> Tensor:
        """The batch's mean loss, a scalar.

        Args:
            columns: An :class:`Encoded` for each input, then a list of values for each target.
        """

    def predict(self, *inputs: Any) -> list[dict[str, Any]]:
        """A row for each example.

        Args:
            inputs: An :class:`Encoded` for each input.
        """

    def metrics(self, *columns: Any) -> Mapping[str, float]:
        """The scores of a whole set of examples, by name.

        Args:
            columns: All of ``predict``'s rows, then a list of values for each target.
        """


@dataclass(frozen=True)
class Declaration:
    """What a task's class says of its data, checked. It holds none of the task's code."""

    name: str
    inputs: tuple[str, ...]
    #: Each with its kind, as the reader names it.
    targets: dict[str, str]
    stratify: str
    hold_out_together: str
    separable: bool
    per_node: bool

    def arguments(self, method: str) -> list[str]:
        inputs = ["rows"] if method == "metrics" else self.inputs
        return [
            *inputs,
            *(self.targets if method in ("loss", "rows_for_metrics", "metrics") else ()),
        ]

    def contract(self, method: str) -> str:
        arguments = (
            "…"
            if method in ("survey", "compose_batches", "augment")
            else ", ".join(self.arguments(method))
        )
        return f"{self.name}.{method}({arguments}) must return {RESULTS[method]}"


def _names(kind: type, member: str) -> tuple[str, ...]:
    given = getattr(kind, member, ())
    is_names = isinstance(given, tuple | list | Mapping) and all(isinstance(x, str) for x in given)
    if not is_names or (member == "inputs" and not given):
        raise InputError(
            f"{kind.__name__}.{member} must be a class attribute with names of columns, such as "
            f"('a', 'b') or ('a',), not {given!r}"
        )
    return tuple(given)


def declaration(kind: Any) -> Declaration:
    name = kind.__name__
    if not issubclass(kind, nn.Module):
        raise InputError(f"{name} must be a torch.nn.Module, so that its weights are trained")
    inputs, targets = _names(kind, "inputs"), _names(kind, "targets")
    if len({*inputs, *targets}) < len(inputs) + len(targets):
        raise InputError(f"{name}.inputs and {name}.targets name a column twice")
    types = kind.targets if targets and isinstance(kind.targets, Mapping) else {}
    if any(each not in list(_KINDS) for each in types.values()):
        raise InputError(f"a type in {name}.targets is str, float, list or None, not {types}")
    found = Declaration(
        name,
        inputs,
        {target: _KINDS[types.get(target)] for target in targets},
        getattr(kind, "stratify", ""),
        getattr(kind, "hold_out_together", ""),
        bool(getattr(kind, "separable", False)),
        bool(getattr(kind, "per_node", False)),
    )
    for member in ("stratify", "hold_out_together"):
        if (target := getattr(found, member)) not in ("", *targets):
            raise InputError(f"{name}.{member} must name one of its targets, not {target!r}")
    if found.per_node and len(inputs) > 1:
        raise InputError(f"{name} has per_node, and so takes one input, not {len(inputs)}")
    for method in ("loss", "predict", "metrics"):
        if not callable(getattr(kind, method, None)):
            raise InputError(f"{name} lacks a method: {found.contract(method)}")
    return found


def named_keywords(function: Any, offered: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the function names."""
    return {
        name: offered[name] for name in inspect.signature(function).parameters if name in offered
    }
