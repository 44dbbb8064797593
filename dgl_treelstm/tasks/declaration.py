"""What a task's class says of its data, and what its methods must return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dgl_treelstm.support.errors import InputError

#: How the reader takes a target of each type. Without a type, a value stays what it is.
_KINDS = {str: "label", list: "labels", float: "score", None: "value"}
_ROWS = "a list with a dict for each example"
_RESULTS = {
    "loss": "the batch's mean loss, a scalar tensor of the shape ()",
    "metrics": "a dict from names to numbers",
    "survey": "(as a static method) a dict of JSON values, whose keys __init__ names as keywords",
    "compose_batches": "a list of batches, each a list of at least one number from order",
    "augment": "a list with a Tree for each of trees",
}
_SWITCHES = (
    *("separable", "per_node", "builds_encoder"),
    *("surveys_held_out", "costly_metrics", "reports_unknown"),
)


@dataclass(frozen=True)
class Declaration:
    """A task's class attributes, checked; :class:`protocol.Task` says what each means.

    It holds none of the task's code, so a worker process can be given it.
    """

    name: str
    inputs: tuple[str, ...]
    #: Each target's name, with its kind as the reader names it.
    targets: dict[str, str] = field(default_factory=dict)
    stratify: str = ""
    hold_out_together: str = ""
    separable: bool = False
    per_node: bool = False
    builds_encoder: bool = False
    surveys_held_out: bool = False
    costly_metrics: bool = False
    reports_unknown: bool = False

    def contract(self, method: str) -> str:
        """A sentence that says what the method takes and returns, for an error."""
        arguments = {
            "predict": self.inputs,
            "predict_nodes": self.inputs,
            "loss": (*self.inputs, *self.targets),
            "rows_for_metrics": (*self.inputs, *self.targets),
            "metrics": ("rows", *self.targets),
        }.get(method, "…")
        result = _RESULTS.get(method, _ROWS)
        return f"{self.name}.{method}({', '.join(arguments)}) must return {result}"


def _column_names(task: type, member: str) -> tuple[str, ...]:
    given = getattr(task, member, ())
    is_names = isinstance(given, tuple | list | Mapping) and all(isinstance(x, str) for x in given)
    if not is_names or (member == "inputs" and not given):
        raise InputError(
            f"{task.__name__}.{member} must be a class attribute with names of columns, such as "
            f"('a', 'b') or ('a',), not {given!r}"
        )
    return tuple(given)


def declaration(task: Any) -> Declaration:
    """Read a task's class, and raise if it breaks the protocol."""
    name = task.__name__
    if not hasattr(task, "named_parameters"):
        raise InputError(f"{name} must be a torch.nn.Module, so that its weights are trained")
    inputs, targets = _column_names(task, "inputs"), _column_names(task, "targets")
    if len({*inputs, *targets}) < len(inputs) + len(targets):
        raise InputError(f"{name}.inputs and {name}.targets name a column twice")
    types = task.targets if targets and isinstance(task.targets, Mapping) else {}
    if any(each not in list(_KINDS) for each in types.values()):
        raise InputError(f"a type in {name}.targets is str, float, list or None, not {types}")
    found = Declaration(
        name,
        inputs,
        {target: _KINDS[types.get(target)] for target in targets},
        getattr(task, "stratify", ""),
        getattr(task, "hold_out_together", ""),
        *(bool(getattr(task, switch, False)) for switch in _SWITCHES),
    )
    for member in ("stratify", "hold_out_together"):
        if (target := getattr(found, member)) not in ("", *targets):
            raise InputError(f"{name}.{member} must name one of its targets, not {target!r}")
    if found.per_node and len(inputs) > 1:
        raise InputError(f"{name} has per_node, and so takes one input, not {len(inputs)}")
    for method in ("loss", "predict", "metrics"):
        if not callable(getattr(task, method, None)):
            raise InputError(f"{name} lacks a method: {found.contract(method)}")
    return found
