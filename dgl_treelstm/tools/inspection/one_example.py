"""Explaining one prepared example, for any task."""

from __future__ import annotations

from typing import Any

import numpy as np

from dgl_treelstm.data.preparation import as_given
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.tasks.generation.generating import GeneratingTask
from dgl_treelstm.tasks.head import HeadTask
from dgl_treelstm.tasks.retrieval.retrieve import Retrieve
from dgl_treelstm.tasks.runner import TaskRunner

from .attribution import attribute
from .explanation import Explained
from .growth import growth
from .hypernetwork import has_hypernetwork, scaling_vectors
from .subjects import Subject, subject_of
from .subtrees import node_predictions, node_scores, subtree_predictions
from .texts import text_of


def explained(task: TaskRunner, example: Example, subject: Subject | None = None) -> Explained:
    """Without its file and line."""
    found: Explained
    if isinstance(task.network, GeneratingTask):
        found = growth(task, example)
    else:
        found = _decision(subject or subject_of(task, example), example)
    is_code = not task.setup.reader.parsing.uses_spacy
    found._texts = [text_of(as_given(example, n), t, is_code) for n, t in enumerate(found.trees)]
    return found


def _decision(subject: Subject, example: Example) -> Explained:
    task = subject.task
    batch, is_built_in = task.batch([example]), isinstance(task.network, HeadTask | Retrieve)
    encoder: Any = task.network.encoder
    (prediction,), found = subject.predict([example]), attribute(subject, example)

    def by_tree(values: Any) -> list[Any]:
        return [] if values is None else np.split(values, batch._offsets[1:-1])

    attributions = by_tree(found.values)
    at_nodes: Any
    if task.setup.reader.task.per_node:
        at_nodes = node_predictions(prediction, batch) if is_built_in else [None] * batch.num_nodes
    elif is_built_in and "vector" in prediction:
        at_nodes = [None] * batch.num_nodes
    else:
        at_nodes = node_scores(task, example) if len(example.inputs) == 1 else []
    subtrees = (
        [at_nodes]
        if at_nodes
        else [
            subtree_predictions(subject.predict, example, *each) for each in enumerate(attributions)
        ]
    )
    scaling = scaling_vectors(encoder, batch) if has_hypernetwork(encoder) else []
    return Explained(
        *(list(batch.trees), prediction, scaling, attributions, subtrees),
        method=found.method,
        effect=found.effect,
        quantity=subject.quantity,
        feature_attributions=by_tree(found.of_features),
        _is_faint=found.is_faint,
        _is_built_in=is_built_in,
        _at_nodes=any(at_nodes),
    )
