"""A task's whole network, from the columns of trees to its outputs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch

from ..tasks.encoded import GIVEN_NODES
from ..tasks.module_driver import ModuleDriver
from .forests import Forest
from .graph import (
    Unexportable,
    Value,
    checked,
    column,
    filled,
    model_of,
    numbered,
    op,
    parameter,
    size,
)
from .recorder import Recorder
from .stand_in import StandIn
from .words import ExtraWords


class Network(NamedTuple):
    #: An ``onnx.ModelProto``.
    model: Any
    #: The most children that it takes at a node, if there is a limit.
    max_children: int | None


def _numbers(items: Iterable[str], first: int = 1) -> dict[str, int]:
    return {item: number for number, item in enumerate(items, first)}


def _add_words(batch: StandIn, known: list[str], extra: ExtraWords | None, words: Value) -> Value:
    """All the words count as the batch's own, after no word and the unknown one. Gives the rows."""
    numbers, ids = _numbers(known, 2) | {"": 0}, [0, *range(len(known) + 1)]
    if extra is not None:
        numbers |= {word: 1 + row for word, row in extra.rows.items()}
        batch.data["new_rows"] = len(ids) + torch.arange(len(extra.vectors))
        batch.data["new_vectors"] = torch.from_numpy(extra.vectors)
        ids += [0] * len(extra.vectors)
    batch.data["word_ids"] = torch.tensor(ids)
    return numbered(words, numbers, unknown=1)


def _given_nodes(forest: Forest, given: Value) -> Value:
    """If the caller gives none, each node stands for itself."""
    places = forest.positions + op("Not", forest.is_root).to(np.int64)
    own = op("Concat", *map(column, (forest.nodes, places, places * 0)), axis=1)
    count = op("Where", size(given) > 0, size(given), forest.size)
    return op("Slice", op("Concat", given, own, axis=0), [0], count)


def _inputs(feature_width: int) -> dict[str, Value]:
    shapes: dict[str, tuple[Any, list[Any]]] = {
        "parents": (np.int64, ["nodes"]),
        **dict.fromkeys(("tags", "words", "relations"), (object, ["nodes"])),
        "features": (np.float32, ["nodes", feature_width]),
        "bags": (object, ["nodes", "bag"]),
        GIVEN_NODES: (np.int64, ["given_nodes", 3]),
    }
    inputs = {name: parameter(*shapes[name], name=name) for name in shapes}
    inputs[GIVEN_NODES].attributes["array"] = np.zeros((0, 3), np.int64)  # Its default.
    return inputs


def recorded(task: ModuleDriver, extra: ExtraWords | None, max_children: int) -> Network:
    """The task's network must be on the CPU, in evaluation mode, and without gradients."""
    network, vocabularies, arity = task.network, task.vocabularies, task.facts["arity"]
    inputs = _inputs(width := task.facts["feature_width"])
    parents = inputs["parents"]
    if arity > 1:
        trees = op("ReduceSum", (parents < 0).to(np.int64))
        parents = checked(parents, op("Mod", trees, arity) > 0, f"an example has {arity} trees")
    recorder = Recorder(forest := Forest(parents), [*network.parameters(), *network.buffers()])
    batch = StandIn(recorder, arity, max_children)

    def numbers(kind: str, **more: int) -> Value:
        return numbered(inputs[kind], _numbers(vocabularies.get(kind, ())) | more, unknown=0)

    bags, items = numbers("bags", **{"": -1}), recorder.new_size()
    is_item = op("Reshape", bags, [-1]) > -1
    owners = filled(op("Shape", bags), column(forest.nodes))
    for key, value in {
        "word_rows": _add_words(batch, vocabularies["words"], extra, inputs["words"]),
        "tag_ids": numbers("tags"),
        "relation_ids": numbers("relations"),
    }.items():
        batch.data[key] = recorder.zeros(value, batch.num_nodes)
    for key, value in {"bag_ids": bags, "bag_nodes": owners}.items():
        batch.data[key] = recorder.zeros(op("Compress", value, is_item), items)
    batch.data["features"] = recorder.zeros(
        inputs["features"], batch.num_nodes, width, dtype=torch.float32
    )
    given = _given_nodes(forest, inputs[GIVEN_NODES])
    batch.data[GIVEN_NODES] = recorder.zeros(given, recorder.new_size(), 3)

    stand_in: Any = batch
    with recorder:
        found = task.outputs(stand_in)
    names = {len(batch) // arity: "examples", len(batch): "trees", batch.num_nodes: "nodes"}
    outputs = {}
    for name, tensor in found.items():
        if name in inputs or not (torch.is_tensor(tensor) and tensor.is_floating_point()):
            raise Unexportable(f"its output {name!r} is no float tensor, or has an input's name")
        shape = [names.get(n) if recorder.size_of(n) else n for n in tensor.shape]
        outputs[name] = recorder.value(tensor), shape
    return Network(model_of(list(inputs.values()), outputs), min(batch.limits, default=None))
