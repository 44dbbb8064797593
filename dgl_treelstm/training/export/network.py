"""A task's whole network as an ONNX graph, from the columns of trees to its outputs."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from dgl_treelstm.compiler.onnx.dags import Dags
from dgl_treelstm.compiler.onnx.forests import Forest, Graphs
from dgl_treelstm.compiler.onnx.graph import (
    Output,
    Unexportable,
    Value,
    checked,
    column,
    constant,
    filled,
    model_of,
    numbered,
    op,
    parameter,
    size,
)
from dgl_treelstm.compiler.onnx.recording import Gaps, Input, record
from dgl_treelstm.compiler.onnx.stand_in import (
    EDGES,
    NODES,
    OTHERS,
    TREES,
    OwnTranslations,
    StandIn,
    structure_of,
)
from dgl_treelstm.engines.fields import Tensors
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.encoded import GIVEN_NODES
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.training.inference.exported import UNKNOWN_WORDS

from .words import Pretrained, look_up

#: Outputs that lose nothing in float32, in whatever type the model gives them.
_FLOAT32 = ("vectors", "probabilities")


def _features(name: str, rows: str, width: int, scales: list[Values] | None) -> tuple[Value, Value]:
    """The file's input of this name, and its numbers as a batch has them."""
    origins = [scale.get("origin", 0.0) for scale in scales or ()]
    given = parameter(np.float64 if any(origins) else np.float32, [rows, width], name=name)
    return given, (given - constant(origins, np.float64)).to(np.float32) if any(origins) else given


def _file_inputs() -> dict[str, Value]:
    """All the inputs that a file may have, but for features."""
    shapes: dict[str, tuple[Any, list[Any]]] = {
        "parents": (np.int64, ["nodes"]),
        "sizes": (np.int64, ["graphs"]),
        "edges": (np.int64, ["edges", 2]),
        "edge_relations": (object, ["edges"]),
        **dict.fromkeys(("tags", "words", "relations"), (object, ["nodes"])),
        "bags": (object, ["nodes", "bag"]),
        "spellings": (object, ["spellings"]),
        GIVEN_NODES: (np.int64, ["given_nodes", 3]),
    }
    inputs = {name: parameter(*shapes[name], name=name) for name in shapes}
    inputs["spellings"].attributes["array"] = np.zeros(0, object)  # These are their defaults.
    inputs[GIVEN_NODES].attributes["array"] = np.zeros((0, 3), np.int64)
    return inputs


def _given_nodes(forest: Graphs, given: Value) -> Value:
    """The nodes that ``tag`` labels. If the caller gives none, each node stands for itself."""
    if not isinstance(forest, Forest):
        return column(forest.nodes) * [1, 0, 0]
    places = forest.positions + op("Not", forest.is_root).to(np.int64)
    own = op("Concat", *map(column, (forest.nodes, places, places * 0)), axis=1)
    count = op("Where", size(given) > 0, size(given), forest.size)
    return op("Slice", op("Concat", given, own, axis=0), [0], count)


def _collated(
    task: TaskRunner, inputs: dict[str, Value], forest: Graphs, pretrained: Pretrained | None
) -> tuple[dict[str, Input], Value]:
    """What a collator puts into ``batch.data``, but for features; and the unknown words."""

    def ids(kind: str, **others: int) -> Value:
        numbers = {item: n for n, item in enumerate(task.vocabularies.get(kind, ()), 1)}
        return numbered(inputs[kind], numbers | others, unknown=0)

    # The table of words has a row for no word, and then one for each word of the vocabulary.
    has_word, data = numbered(inputs["words"], {"": 0}, unknown=1), {}
    rows, count = (ids("words") + 1) * has_word, len(task.vocabularies["words"])
    word_ids, is_unknown = constant([0, *range(count + 1)]), op("Equal", rows, 1)
    if pretrained:  # It has a row for each node instead, which may get a new word's vector.
        words = inputs["words"], inputs["spellings"], ids("words"), count
        own_ids, is_new, vectors = look_up(*words, pretrained)
        word_ids, rows = op("Concat", [0], own_ids, axis=0), (forest.nodes + 1) * has_word
        is_unknown = op("And", is_unknown, op("And", own_ids < 1, op("Not", is_new)))
        data["new_rows"] = Input(rows.where(is_new), TREES)
        data["new_vectors"] = Input(vectors, TREES, pretrained.vectors.shape[1:], torch.float32)
    bags = ids("bags", **{"": -1})
    is_item, owners = (
        op("Reshape", bags, [-1]) > -1,
        filled(op("Shape", bags), column(forest.nodes)),
    )
    data |= {
        "word_ids": Input(word_ids, OTHERS),
        "word_rows": Input(rows, NODES),
        "tag_ids": Input(ids("tags"), NODES),
        "relation_ids": Input(ids("relations"), NODES),
        "edge_relation_ids": Input(ids("edge_relations"), EDGES),
        "bag_ids": Input(op("Compress", bags, is_item), OTHERS),
        "bag_nodes": Input(op("Compress", owners, is_item), OTHERS),
        GIVEN_NODES: Input(_given_nodes(forest, inputs[GIVEN_NODES]), OTHERS, (3,)),
    }
    return data, is_unknown


def _graphs(inputs: dict[str, Value], arity: int, are_dags: bool) -> Graphs:
    """The shapes that the inputs describe. A run fails if they are no whole number of examples."""
    given = inputs["sizes" if are_dags else "parents"]
    if arity > 1:
        count = size(given) if are_dags else op("ReduceSum", (given < 0).to(np.int64))
        rule = f"an example has {arity} {'graphs' if are_dags else 'trees'}"
        given = checked(given, op("Mod", count, arity) > 0, rule)
    return Dags(inputs["edges"], given) if are_dags else Forest(given)


def onnx_model(
    task: TaskRunner, pretrained: Pretrained | None, max_children: int
) -> tuple[Any, int | None]:
    """A task's ``onnx.ModelProto``, and the most children that it takes at a node, or None.

    The network must be on the CPU, in evaluation mode, without gradients.
    """
    facts, limits = task.setup.facts, list[int]()
    inputs = _file_inputs()
    forest = _graphs(inputs, facts.arity, task.setup.reader.parsing.kind == "dags")
    collated, is_unknown = _collated(task, inputs, forest, pretrained)
    data = structure_of(forest) | collated
    edge_scales = facts.edge_feature_scales or []
    for name, rows, count, width, scales in (
        ("features", "nodes", NODES, facts.feature_width, facts.feature_scales),
        ("edge_features", "edges", EDGES, len(edge_scales), edge_scales),
    ):
        inputs[name], values = _features(name, rows, width, scales)
        data[name] = Input(values, count, (width,), torch.float32)

    def compute(tensors: Tensors, gaps: Gaps) -> Tensors:
        batch: Any = StandIn(forest, tensors, gaps, max_children)
        with OwnTranslations(batch):
            found = task.outputs(batch)
        limits.extend(batch.limits)
        for name, x in found.items():
            if name in inputs or not (torch.is_tensor(x) and x.is_floating_point()):
                raise Unexportable(
                    f"its output {name!r} is no float tensor, or has an input's name"
                )
        return found

    outputs = {}
    for name, (value, like) in record(compute, data).items():
        dtype = np.float64 if like.dtype == torch.float64 and name not in _FLOAT32 else np.float32
        shape = [n if isinstance(n, int) else None for n in like.shape]
        outputs[name] = Output(value.to(dtype), shape, dtype)
    if "words" in facts.inputs and task.setup.reader.task.reports_unknown:
        outputs[UNKNOWN_WORDS] = Output(is_unknown, [None], np.bool_)
    return model_of(list(inputs.values()), outputs), min(limits, default=None)
