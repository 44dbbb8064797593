"""``explain``: how any trained model came to its predictions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..api.trained import TrainedModel, inference
from ..reading.examples import Example
from ..support.errors import InputError
from ..support.logs import progress
from ..tasks.driver import Driver
from ..tasks.generation import GeneratingDriver
from ..tasks.module_driver import ModuleDriver
from ..training.evaluation import eval_mode
from .attribution import attribute
from .explanation import Explained, Explanation
from .growth import growth
from .hypernetwork import NeuronGroup, count_groups, has_hypernetwork, scaling_vectors
from .subtrees import node_predictions, subtree_predictions


def explain(
    model: Any, data: Any, *, limit: int = 100, batch_size: int = 32, **options: Any
) -> Explanation:
    """Each subtree's prediction and share in the decision, or each step of a generated tree.

    For a TagHyperTreeLSTM it also has figures 3 to 5 and table 7 of the paper.

    Args:
        model: What :func:`fit` or :func:`load` returned.
        data: A file, a folder, or a list of inputs, as for ``model.predict``.
        limit: How many examples to explain. The table of neurons counts them all.
        batch_size: How many examples are read together.
        options: Settings of reading and of generation, as for ``model.predict``.

    Returns:
        An explanation, which a notebook shows and whose ``save`` writes a page.
    """
    if not isinstance(model, TrainedModel):
        raise InputError(
            f"explain takes the model that fit or load returns, not a {type(model).__name__}"
        )
    run, groups = inference(model, batch_size, **options), dict[Any, NeuronGroup]()
    task, encoder = run.task, model.network.encoder
    if task.setup.code.task is not None:
        raise InputError(
            f"explain knows the predictions of built-in tasks only, not of {model.task}"
        )
    kept: list[Example] = []

    def note(examples: Sequence[Example]) -> Sequence[Example]:
        if has_hypernetwork(encoder):
            batch = task.batch(examples).to(task.setup.device)
            for tree, rows in zip(batch.trees, scaling_vectors(encoder, batch), strict=True):
                count_groups(tree, rows, groups)
        kept.extend(examples[: max(limit, 1) - len(kept)])
        return examples

    count = sum(isinstance(item, Example) for item in run.each(data, run.needs(False), note))
    if not count:
        raise InputError("there are no examples to explain")
    with eval_mode(task.network):
        examples = [_explained(task, example) for example in progress(kept, "explaining")]
    table = sorted(groups.values(), key=lambda group: -group.count)
    reads_words = has_hypernetwork(encoder) and encoder.hyper_input != "tags"
    return Explanation(examples, table, count, reads_words)


def _explained(task: Driver, example: Example) -> Explained:
    if isinstance(task, GeneratingDriver):
        return growth(task, example)
    assert isinstance(task, ModuleDriver)
    batch = task.batch([example]).to(task.setup.device)
    encoder: Any = task.network.encoder
    (prediction,) = task.predict([example])
    values, method, effect = attribute(task, example)
    attributions = np.split(values, batch._offsets[1:-1])
    if task.per_node:
        subtrees = [node_predictions(prediction, batch)]
    else:
        subtrees = [subtree_predictions(task, example, *each) for each in enumerate(attributions)]
    scaling = scaling_vectors(encoder, batch) if has_hypernetwork(encoder) else []
    return Explained(list(batch.trees), prediction, scaling, attributions, subtrees, method, effect)
