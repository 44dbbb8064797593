"""Comparing a file with its model, on made-up trees or on the user's data."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from dgl_treelstm.compiler.onnx.graph import Unexportable
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.vectors.vectors import spellings
from dgl_treelstm.support.errors import CellError
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.regression.scales import Levels, Scales
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.trees.graph import Graph

from .samples import UNKNOWN, Samples
from .words import Pretrained

#: Long sums and long chains round more, so extreme trees get the second.
_TOLERANCE, _EXTREME_TOLERANCE = 1e-4, 1e-2
Run = Callable[[Sequence[Example]], Mapping[str, Any]]


def _in_spreads(task: TaskRunner, name: str, values: Any) -> Any:
    """Scores in units of the training scores' spread. Other outputs stay as they are."""
    scale = getattr(task.network, "scale", None)
    if isinstance(scale, Levels) and name == "score":
        return (values - scale.low) / (scale.high - scale.low)
    if not isinstance(scale, Scales) or name not in ("score", "low", "high"):
        return values
    scores = torch.tensor(values).reshape(len(values), -1)
    padded = torch.nn.functional.pad(scores, (0, scale.count - scores.shape[1]))
    return scale.standard(padded)[:, : scores.shape[1]].numpy()


def _agree(found: Any, right: Any, tolerance: float) -> bool:
    """Whether two outputs are equal within the tolerance.

    Errors count by the distance from the median, so that a large common part hides none.
    """
    distances = np.abs(np.nan_to_num(right) - np.median(np.nan_to_num(right)))
    allowed = tolerance * (distances + max(1.0, float(np.median(distances))))
    rounding = 8 * np.finfo(right.dtype).eps
    return bool(np.isclose(found, right, rounding, allowed, equal_nan=True).all())


def _compare(task: TaskRunner, run: Run, trees: list[Graph], tolerance: float) -> None:
    """Raise unless the file gives the model's outputs on these trees."""
    arity = task.setup.facts.arity
    shaped = (
        trees
        if task.setup.reader.task.per_node
        else list(map(task.setup.reader.shape.apply, trees))
    )
    examples = [
        Example(tuple((shaped * (arity + 1))[n : n + arity]), None, "<samples>", n + 1)
        for n in range(len(trees))
    ]
    expected, found = task.outputs(task.batch(examples)), run(examples)
    for name in expected:
        pair = found[name], expected[name].numpy()
        if pair[0].shape != pair[1].shape or not _agree(
            _in_spreads(task, name, pair[0]), _in_spreads(task, name, pair[1]), tolerance
        ):
            raise Unexportable(
                f"the file's {name} differ from the model's by more than {tolerance:g} on sample "
                "trees. Its code may use the trees' values or sizes in Python, or amplify rounding"
            )


def _sample_words(task: TaskRunner, pretrained: Pretrained | None) -> list[str]:
    """Words for the made-up trees: known, unknown and pretrained ones, some oddly spelled."""
    words, vectors = list(task.vocabularies["words"]), task.batcher.collator.vectors
    if pretrained is None:
        return words + [UNKNOWN] * (len(words) // 10 + 1)
    if vectors.is_endless:
        return words
    listed = list(pretrained.rows)
    new = random.Random(0).sample(listed, min(len(words), len(listed)))
    new += [word.capitalize().swapcase() for word in new] + [UNKNOWN] * (len(new) // 10 + 1)
    return words + [word for word in new if pretrained.omitted.isdisjoint(spellings(word))]


def check(task: TaskRunner, run: Run, pretrained: Pretrained | None, most: int | None) -> None:
    """Raises unless ``run`` gives the model's outputs, for nodes with up to ``most`` children."""
    vocabularies = task.vocabularies | {"words": _sample_words(task, pretrained)}
    samples = Samples(vocabularies, task.setup.facts, task.setup.reader.shape)

    def compare(most: int | None) -> None:
        for sizes in ([1], [1, 2, 9, 4, 12, 3]):
            _compare(task, run, samples.usual(most, sizes), _TOLERANCE)
        _compare(task, run, samples.extreme(most), _EXTREME_TOLERANCE)

    try:
        compare(most)
    except CellError:  # The cell itself has a limit that it does not declare.
        compare(2)


def report_differences(
    task: TaskRunner, run: Run, batches: Iterable[Sequence[Example]], is_multi_label: bool
) -> None:
    """Log how far the file's answers are from the model's on real examples."""
    pairs = [(run(examples), task.outputs(task.batch(examples))) for examples in batches]
    for name in pairs[0][1] if pairs else ():
        found, right = (np.concatenate([pair[side][name] for pair in pairs]) for side in (0, 1))
        log.info("the file's %s differ by at most %.2g", name, np.abs(found - right).max())
        if name == "probabilities":
            ours, its = (x > 0.5 if is_multi_label else x.argmax(1) for x in (right, found))
            changed = (ours != its).reshape(len(right), -1).any(1)
            log.info("the file changes %s of %s labels", f"{changed.sum():,}", f"{len(right):,}")
