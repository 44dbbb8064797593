"""Comparing a file with its model, on made-up trees."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..reading.examples import Example
from ..support.errors import CellError
from ..tasks.module_driver import ModuleDriver
from ..trees.tree import Tree
from .graph import Unexportable
from .samples import UNKNOWN, Samples

_TOLERANCE = 1e-4
Run = Callable[[Sequence[Example]], Mapping[str, Any]]


def _compare(task: ModuleDriver, run: Run, trees: list[Tree], only_vectors: bool = False) -> None:
    arity = task.facts["arity"]
    shaped = trees if task.per_node else list(map(task.sides()[0].shape.apply, trees))
    examples = [
        Example(tuple((shaped * (arity + 1))[n : n + arity]), None, "<samples>", n + 1)
        for n in range(len(trees))
    ]
    expected, found = task.outputs(task.batch(examples)), run(examples)
    for name in ("vectors",) if only_vectors else expected:
        right = expected[name].float().numpy()
        scale = max(1.0, float(np.median(np.abs(np.nan_to_num(right)))))
        if found[name].shape != right.shape or not np.allclose(
            found[name], right, _TOLERANCE, _TOLERANCE * scale, equal_nan=True
        ):
            raise Unexportable(
                f"the file's {name} differ from the model's by more than {_TOLERANCE:g} on sample "
                "trees. Its code may use the trees' values or sizes in Python, or amplify rounding"
            )


def check(task: ModuleDriver, run: Run, extra_words: Iterable[str], most: int | None) -> None:
    """Raises unless ``run`` gives the model's outputs, for nodes with up to ``most`` children."""
    vectors, words = task.collator.vectors, [*task.vocabularies["words"], *extra_words]
    if vectors is None or not vectors.lookup([UNKNOWN]):
        words += [UNKNOWN] * (len(words) // 10 + 1)
    samples = Samples(task.vocabularies | {"words": words}, task.facts)

    def compare(most: int | None) -> None:
        usual = samples.usual(most)
        _compare(task, run, usual[:1])
        _compare(task, run, usual)
        # Far from the training data, a score may be too large for float32 to be that exact.
        _compare(task, run, samples.extreme(most), only_vectors=True)

    try:
        compare(most)
    except CellError:  # The cell itself has a limit that it does not declare.
        compare(2)
