"""``explain``: how any trained model came to its predictions."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.folders import is_data_folder
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import progress
from dgl_treelstm.tasks.protocol import Row
from dgl_treelstm.tools.indexing.index import Index
from dgl_treelstm.training.inference.calls import inference
from dgl_treelstm.training.inference.trained import TrainedModel

from .explanation import Explanation
from .hypernetwork import NeuronGroup, count_groups, has_hypernetwork, scaling_vectors
from .inputs import Place
from .matches import explain_matches
from .one_example import explain_example
from .subjects import subject_of


def explain(
    model: Any, data: Any = None, *, limit: int = 100, batch_size: int = 32, **options: Any
) -> Explanation:
    """Each subtree's prediction and share in the decision, or each step of a generated tree.

    For a TagHyperTreeLSTM it also has figures 3 to 5 and table 7 of the paper.

    The shares are parts of one number, which depends on the task:

    - For ``classify`` and ``match`` it is the log-odds of the predicted label. While one tree of a
      pair is cut into subtrees, the other stays whole.
    - With ``multi_label`` it is the summed log-odds of the predicted labels, or those of the
      likeliest label if none is predicted.
    - For ``tag`` it is the summed log-odds of all the nodes' labels.
    - For ``regress`` it is the first score, or on a log scale its natural logarithm.
    - For ``retrieve`` it is a pair's cosine. A single input is compared with its own vector.

    Small examples get Shapley values, sampled from 8 to 16 orders with a fixed seed. Larger ones,
    and all with contextual word vectors, get integrated gradients in 24 or 96 steps. If those miss
    the total by over 2%, as they do under discrete choices or normalised inputs, an example of up
    to 500 nodes gets Shapley values from 2 to 16 orders instead.

    A custom task says what to explain with these members, which are all optional:

    - ``scores_to_explain`` takes what ``predict`` takes. It returns a number for each example, or a
      row of logits, of which the largest one's log-odds are explained. A task with ``per_node`` may
      return a row for each node, and their log-odds are added up.
    - ``support_to_explain(logits, decided)`` turns each row into the number to explain in another
      way. ``decided`` has the logits of the whole example.
    - ``quantity_to_explain`` names that number, and ``target_to_explain`` the predicted score.
    - ``explains_nodes = True`` shows the ``nodes`` of ``predict_nodes``, in place of a prediction
      for each subtree alone.
    - ``explains_pairs = True`` asks the task's ``reader_type`` for one input or two, and explains
      the cosine of two.

    Args:
        model: What :func:`fit` or :func:`load` returned. An :class:`Index` explains each query's
            best match, or without ``data`` its most alike pairs.
        data: A file, a folder, or a list of inputs, as for ``model.predict``. A model for
            ``retrieve`` also takes pairs, and explains their cosine.
        limit: How many examples to explain. The table of neurons counts them all.
        batch_size: How many examples are read together.
        options: Settings of reading and of generation, as for ``model.predict``.

    Returns:
        An explanation, which a notebook shows and whose ``save`` writes a page.
    """
    if isinstance(model, Index):
        if data is None:
            return explain_matches(model, model.duplicates(max(limit, 1)), None, limit, **options)
        data = list(data) if isinstance(data, Iterator) else data
        rows = model.search(data, 1, batch_size=batch_size, **options)
        return explain_matches(model, rows, data, limit, **options)
    if not isinstance(model, TrainedModel):
        raise InputError(
            f"explain takes the model that fit or load returns, not a {type(model).__name__}"
        )
    run, groups = inference(model, batch_size, **options), dict[Any, NeuronGroup]()
    runner, encoder = run.runner, model.network.encoder
    kept: list[Example] = []

    def note(examples: Sequence[Example]) -> Sequence[Example]:
        """Count a batch's neurons, and keep its examples up to the limit."""
        if has_hypernetwork(encoder):
            batch = runner.batch(examples)
            for tree, rows in zip(batch.trees, scaling_vectors(encoder, batch), strict=True):
                count_groups(tree, rows, groups)
        kept.extend(examples[: max(limit, 1) - len(kept)])
        return examples

    files, skipped = Counter[str | None](), list[Row]()
    needs = run.needs(False)
    if getattr(model.network, "explains_pairs", False):
        needs = replace(needs, inputs="either")
    for item in run.run_batches(data, needs, note):
        files[item.file] += 1
        if isinstance(item, InputError):
            skipped.append(_skipped(item, data))
    if not kept:
        raise InputError("there are no examples to explain")
    examples = []
    with runner.evaluating():
        for example in progress(kept, "explaining"):
            is_whole = example.line == files[example.file] == 1
            place = Place.of(example.relative_path or example.file, example.line, is_whole)
            places = [place] * len(example.inputs)
            examples.append(explain_example(subject_of(runner, example), example, places))
    table = sorted(groups.values(), key=lambda group: -group.count)
    reads_words = has_hypernetwork(encoder) and encoder.hyper_input != "tags"
    return Explanation(examples, table, files.total() - len(skipped), reads_words, skipped)


def _skipped(error: InputError, data: Any) -> Row:
    """The row that lists an input which could not be read."""
    file = error.file
    if file and is_data_folder(data):
        file = Path(os.path.relpath(file, data)).as_posix()
    return Place.of(file, error.line)._asdict() | {"error": error.cause}
