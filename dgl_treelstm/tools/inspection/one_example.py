"""Explaining one prepared example, for any task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dgl_treelstm.data.preparation import as_given
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.models.decoders.decoder import Decoder
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.dag import Dag

from .attribution import attribute
from .captions import brief
from .explained import Explained
from .growth import growth
from .hypernetwork import has_hypernetwork, scaling_vectors
from .inputs import Place, input_of
from .subjects import Subject
from .subtrees import node_predictions, subtree_predictions

#: The shares of all that leads to each node take time and memory by the square of this.
_MOST_DAG_NODES = 30_000


def explain_example(subject: Subject, example: Example, places: Sequence[Place]) -> Explained:
    """Follow the task's decoder if it has one, and otherwise divide the subject among the nodes.

    ``places`` says where each of the example's inputs is.
    """
    runner, dags = subject.runner, [each for each in example.inputs if isinstance(each, Dag)]
    if (size := max(map(len, dags), default=0)) > _MOST_DAG_NODES:
        cause = f"a DAG of {size:,} nodes is too large to explain: the limit is {_MOST_DAG_NODES:,}"
        raise InputError(cause, example.file, example.line)
    batch, is_code = runner.batch([example]), not runner.setup.reader.parsing.uses_spacy
    inputs = [
        input_of(as_given(example, side), tree, places[side], is_code)
        for side, tree in enumerate(batch.trees)
    ]
    if isinstance(getattr(runner.network, "decoder", None), Decoder):
        return growth(runner, example, inputs)

    def by_tree(values: Any) -> list[Any]:
        return [] if values is None else np.split(values, batch._offsets[1:-1])

    (prediction,), found = subject.predict([example]), attribute(subject, example)
    attributions, encoder = by_tree(found.values), runner.network.encoder
    at_nodes = node_predictions(runner, example, prediction) if len(inputs) == 1 else []
    if at_nodes:
        subtrees: list[Any] = [at_nodes]
    elif dags or brief(prediction).keys() == {"vector"}:  # No subtrees, or no readable answers.
        subtrees = [[None] * len(tree) for tree in batch.trees]
    else:
        subtrees = [subtree_predictions(subject, example, *x) for x in enumerate(attributions)]
    return Explained(
        inputs=inputs,
        prediction=prediction,
        scaling=scaling_vectors(encoder, batch) if has_hypernetwork(encoder) else [],
        attributions=attributions,
        subtrees=subtrees,
        method=found.method,
        effect=found.effect,
        baseline=found.baseline,
        quantity=subject.quantity,
        target=getattr(runner.network, "target_to_explain", None),
        feature_attributions=by_tree(found.of_features),
        is_faint=found.is_faint,
        is_at_nodes=any(at_nodes),
    )
