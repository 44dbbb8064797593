"""Checks for a cell of your own."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .engines.batching import Batch, Direction
from .engines.dispatch import propagate
from .engines.fields import Tensors
from .support.errors import CellError
from .trees.generators import random_parse
from .trees.tree import Tree

__all__ = ["check_cell"]

_TOLERANCE, _NUDGE = 1e-7, 1e-6


def check_cell(
    cell: Any,
    *,
    input_width: int | None = None,
    fields: Mapping[str, int] | None = None,
    trees: Iterable[Tree] | None = None,
    direction: Direction = "up",
) -> list[str]:
    """Check that engines agree, that batching changes nothing, and that gradients are right.

    A copy of the cell runs in float64 and in evaluation mode. Returns the checks that passed, and
    raises :class:`CellError` at the first that fails.

    Args:
        cell: A cell, or a class that takes ``input_width`` and ``hidden_width``.
        input_width: The width of the random ``x`` given to ``initial_state``. A class needs none.
        fields: Further random node fields, each with its width; all of them, if the cell has no
            ``initial_state``.
        trees: By default, random ones within the cell's ``max_children``, and a single leaf.
        direction: ``up`` from the leaves, or ``down`` from the roots.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if isinstance(cell, type):
            input_width = input_width or 5
            cell = cell(input_width=input_width, hidden_width=4)
        widths = dict(fields or {})
        if hasattr(cell, "tag_width"):
            widths.setdefault("tag", cell.tag_width)
        if hasattr(cell, "initial_state") and input_width is not None:
            widths["x"] = input_width
        elif not fields:
            raise CellError(
                "check_cell needs input_width for initial_state, or the widths of the fields"
            )
        cell = copy.deepcopy(cell)
        trial = _Trial(
            cell,
            list(trees or _trees_for(cell, direction)),
            widths,
            direction,
            input_width is not None,
        )
        return [
            trial.engines_agree(),
            trial.batching_changes_nothing(),
            trial.gradients_are_right(),
        ]


def _trees_for(cell: Any, direction: Direction) -> list[Tree]:
    """A few small trees whose numbers of children the cell takes."""
    most = (
        getattr(cell, "max_children", 4) if direction == "up" else getattr(cell, "positions", 3)
    ) or 4
    if most == 1:
        return [Tree([*range(1, size), -1], ["X"] * size) for size in (5, 1, 3)]
    rng = random.Random(0)
    return [
        random_parse(words, rng, most, getattr(cell, "min_children", 1))
        for words in (7, 1, 2, 11, 4)
    ]


def _differing(one: Mapping[str, Tensor], other: Mapping[str, Tensor]) -> str | None:
    """The first key whose tensors differ or that one side lacks, if any."""
    for key in sorted(one.keys() | other.keys()):
        if (
            key not in one
            or key not in other
            or not torch.allclose(one[key].double(), other[key].double(), _TOLERANCE, _TOLERANCE)
        ):
            return key
    return None


class _Trial:
    """A cell with random inputs on some trees. Each check returns a line, or raises."""

    def __init__(
        self,
        cell: Any,
        trees: Sequence[Tree],
        widths: dict[str, int],
        direction: Direction,
        starts: bool,
    ) -> None:
        self._cell, self._batch, self._direction = cell, Batch(trees), direction
        self._start: Callable[[Tensor], Tensors] | None = (
            getattr(cell, "initial_state", None) if starts else None
        )
        self._inputs = {
            key: torch.randn(self._batch.num_nodes, width, dtype=torch.float64, requires_grad=True)
            for key, width in widths.items()
        }
        module = (
            cell
            if isinstance(cell, nn.Module)
            else nn.ModuleDict({k: v for k, v in vars(cell).items() if isinstance(v, nn.Module)})
        )
        self._variables = {f"the field {key!r}": tensor for key, tensor in self._inputs.items()}
        self._variables |= {
            f"the parameter {name}": p
            for name, p in module.cpu().double().eval().named_parameters()
            if p.requires_grad
        }

    def _fail(self, what: str) -> CellError:
        return CellError(f"{type(self._cell).__name__}: {what}")

    def _run(
        self, engine: str = "planned", batch: Batch | None = None, rows: slice = slice(None)
    ) -> Tensors:
        fields, default = (
            {key: tensor[rows] for key, tensor in self._inputs.items()},
            torch.get_default_dtype(),
        )
        torch.set_default_dtype(torch.float64)  # For the cell's own torch.zeros(…).
        try:
            fields |= self._start(fields["x"]) if self._start else {}
            return propagate(
                batch or self._batch, self._cell, fields, direction=self._direction, engine=engine
            )
        finally:
            torch.set_default_dtype(default)

    @staticmethod
    def _scalar(states: Tensors) -> Tensor:
        """A loss that depends on every number of the states, each with another weight."""
        return torch.stack(
            [
                (t.flatten() * torch.arange(t.numel(), dtype=torch.float64).cos()).sum()
                for _, t in sorted(states.items())
            ]
        ).sum()

    def _gradients(self, states: Tensors) -> Tensors:
        gradients = torch.autograd.grad(
            self._scalar(states),
            list(self._variables.values()),
            allow_unused=True,
            materialize_grads=True,
        )
        return dict(zip(self._variables, gradients, strict=True))

    def engines_agree(self) -> str:
        reference = self._run("prop_nodes")
        for key, tensor in reference.items():
            if not tensor.isfinite().all():
                node = int(tensor.isfinite().logical_not().nonzero()[0, 0])
                raise self._fail(
                    f"the field {key!r} is not finite at "
                    f"{self._batch._schedule('up').describe(node)}"
                )
        if field := _differing(reference, self._run("prop_nodes")):
            raise self._fail(
                f"two equal runs give different values of the field {field!r}: "
                "is there randomness, or state kept between calls?"
            )
        gradients = self._gradients(reference)
        engines, remark = ["prop_nodes"], ""
        for engine in ("planned", "fused"):
            try:
                states = self._run(engine)
            except CellError as error:
                if engine == "planned":
                    raise
                remark = f" ({error})"
                break
            engines.append(engine)
            if field := _differing(reference, states):
                raise self._fail(
                    f"the engines prop_nodes and {engine} disagree on the field {field!r}: "
                    "does it depend on the order of nodes, or change an input in place?"
                )
            if variable := _differing(gradients, self._gradients(states)):
                raise self._fail(
                    f"the engines prop_nodes and {engine} disagree on the gradient of {variable}"
                )
        return f"the engines agree: {', '.join(engines)}{remark}"

    @torch.no_grad()
    def batching_changes_nothing(self) -> str:
        together, offsets = self._run(), self._batch._offsets.tolist()
        for number, tree in enumerate(self._batch.trees):
            rows = slice(*offsets[number : number + 2])
            alone = self._run(batch=Batch([tree]), rows=rows)
            if key := _differing(alone, {key: together[key][rows] for key in alone}):
                raise self._fail(
                    f"batching changes the field {key!r} of tree {number}: "
                    "does a function mix rows, as a sum over dimension 0 would?"
                )
        return "batching changes nothing"

    def gradients_are_right(self) -> str:
        for name, gradient in self._gradients(self._run()).items():
            variable, ends = self._variables[name], []
            way, original = torch.randn_like(variable), variable.detach().clone()
            with torch.no_grad():
                for step in (_NUDGE, -_NUDGE):
                    variable.copy_(original + step * way)
                    ends.append(float(self._scalar(self._run())))
                variable.copy_(original)
            measured, derived = (ends[0] - ends[1]) / (2 * _NUDGE), float((gradient * way).sum())
            if not abs(measured - derived) <= 1e-5 * (1 + abs(measured)):
                raise self._fail(
                    f"the gradient of {name} is wrong: autograd gives the slope "
                    f"{derived:.6g}, finite differences {measured:.6g}. Is something detached?"
                )
        return "gradients match finite differences"
