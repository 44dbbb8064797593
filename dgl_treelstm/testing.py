"""Checks for a cell of your own."""

from __future__ import annotations

import copy
import inspect
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from .engines.batching import Batch, Direction
from .engines.dispatch import propagate
from .engines.fields import Tensors
from .engines.single_step import applied
from .models.decoders.cells import grow, initial_fields, make_decoder_cell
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
    raises :class:`CellError` at the first that fails. A decoder's cell runs down, and must also
    give the same states node by node, as a search grows a tree.

    Args:
        cell: A cell, or a class that takes ``input_width`` and ``hidden_width``. A decoder's cell
            is known by its ``initial_state(vectors)``, or as a class without ``input_width``.
        input_width: The width of the random ``x`` given to ``initial_state``. A class needs none.
        fields: Further random node fields, each with its width; all of them, if the cell has no
            ``initial_state``.
        trees: By default, random ones within the cell's ``max_children``, and a single leaf.
        direction: ``up`` from the leaves, or ``down`` from the roots.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if is_decoder := _is_decoder(cell, input_width):
            direction = "down"
        if isinstance(cell, type) and is_decoder:
            input_width = input_width or 4
            cell = make_decoder_cell(cell, input_width, 3, {"label_width": input_width}, {})
        elif isinstance(cell, type):
            input_width = input_width or 5
            cell = cell(input_width=input_width, hidden_width=4)
        widths = dict(fields or {})
        if hasattr(cell, "tag_width"):
            widths.setdefault("tag", cell.tag_width)
        if is_decoder and getattr(cell, "label_width", None):
            widths.setdefault("label", cell.label_width)
        if hasattr(cell, "initial_state") and input_width is not None:
            widths["x"] = input_width
        elif not fields:
            raise CellError(
                "check_cell needs input_width for initial_state, or the widths of the fields"
            )
        cell = copy.deepcopy(cell)
        start = getattr(cell, "initial_state", None) if input_width is not None else None
        start = (lambda x: initial_fields(cell, x, x)) if is_decoder else start
        trial = _Trial(cell, list(trees or _trees_for(cell, direction)), widths, direction, start)
        return [
            trial.engines_agree(),
            trial.batching_changes_nothing(),
            trial.gradients_are_right(),
            *([trial.growing_changes_nothing()] if is_decoder else []),
        ]


def _is_decoder(cell: Any, input_width: int | None) -> bool:
    """Whether a cell is to be checked as a decoder's. An object needs the width of its vectors."""
    if isinstance(cell, type):
        return inspect.signature(cell).parameters.keys().isdisjoint({"input_width", "kwargs"})
    start = getattr(cell, "initial_state", None)
    return bool(input_width and start and "vectors" in inspect.signature(start).parameters)


def _trees_for(cell: Any, direction: Direction) -> list[Tree]:
    """A few small trees whose numbers of children the cell takes."""
    most = getattr(cell, "max_children", 4 if direction == "up" else 3) or 4
    most = most if direction == "up" else getattr(cell, "positions", most)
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


@contextmanager
def _in_float64() -> Iterator[None]:
    """Make float64 the default type, for a cell's own ``torch.zeros(…)``."""
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(default)


class _Trial:
    """A cell with random inputs on some trees. Each check returns a line, or raises."""

    def __init__(
        self,
        cell: Any,
        trees: Sequence[Tree],
        widths: dict[str, int],
        direction: Direction,
        start: Callable[[Tensor], Tensors] | None,
    ) -> None:
        self._cell, self._batch, self._direction = cell, Batch(trees), direction
        self._start = start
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
        fields = {key: tensor[rows] for key, tensor in self._inputs.items()}
        with _in_float64():
            fields |= self._start(fields["x"]) if self._start else {}
            return propagate(
                batch or self._batch, self._cell, fields, direction=self._direction, engine=engine
            )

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

    @torch.no_grad()
    @_in_float64()
    def growing_changes_nothing(self) -> str:
        """Each node by itself, from its parent alone, must get what the whole sweep gave it."""
        swept, x, start = self._run(), self._inputs["x"], 0
        for tree in self._batch.trees:
            children, parents = tree.children, tree.parents.tolist()
            for node, parent in enumerate(parents):
                row, above = [start + node], [start + parent]
                state = initial_fields(self._cell, x[row], x[row])
                if parent < 0:
                    state |= applied(self._cell, state)
                else:
                    fields = {key: tensor[above] for key, tensor in swept.items()}
                    position = torch.tensor([children[parent].index(node)])
                    state |= grow(self._cell, fields, state, position)
                if key := _differing(state, {key: swept[key][row] for key in state}):
                    raise self._fail(
                        f"the field {key!r} differs when a tree grows node by node: does it depend "
                        "on a node's siblings or on its number?"
                    )
            start += len(tree)
        return "growing node by node changes nothing"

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
