"""A task's whole network, from the columns of trees to its outputs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from dgl_treelstm.tasks.encoded import GIVEN_NODES
from dgl_treelstm.tasks.runner import TaskRunner

from .forests import Forest
from .graph import (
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
    outline,
    parameter,
    size,
)
from .operations import numpy_type
from .recorder import Recorder
from .stand_in import StandIn
from .words import Pretrained, look_up

#: More nodes than a tree may have, or a batch is likely to.
_HUGE = 1_000_000
#: Outputs that lose nothing in float32, in whatever type the model gives them.
_FLOAT32 = ("vectors", "probabilities")


def _numbers(items: Iterable[str], first: int = 1) -> dict[str, int]:
    return {item: number for number, item in enumerate(items, first)}


def _given_nodes(forest: Forest, given: Value) -> Value:
    """If the caller gives none, each node stands for itself."""
    places = forest.positions + op("Not", forest.is_root).to(np.int64)
    own = op("Concat", *map(column, (forest.nodes, places, places * 0)), axis=1)
    count = op("Where", size(given) > 0, size(given), forest.size)
    return op("Slice", op("Concat", given, own, axis=0), [0], count)


def _inputs(feature_width: int, feature_type: Any) -> dict[str, Value]:
    shapes: dict[str, tuple[Any, list[Any]]] = {
        "parents": (np.int64, ["nodes"]),
        **dict.fromkeys(("tags", "words", "relations"), (object, ["nodes"])),
        "features": (feature_type, ["nodes", feature_width]),
        "bags": (object, ["nodes", "bag"]),
        "spellings": (object, ["spellings"]),
        GIVEN_NODES: (np.int64, ["given_nodes", 3]),
    }
    inputs = {name: parameter(*shapes[name], name=name) for name in shapes}
    inputs["spellings"].attributes["array"] = np.zeros(0, object)  # These are their defaults.
    inputs[GIVEN_NODES].attributes["array"] = np.zeros((0, 3), np.int64)
    return inputs


class Network:
    """A task's network as a graph. It must be on the CPU, in evaluation mode, without gradients.

    Attributes:
        max_children: The most children that it takes at a node, if there is a limit.
    """

    def __init__(self, task: TaskRunner, pretrained: Pretrained | None, most: int) -> None:
        self._task, self._most, facts = task, most, task.setup.facts
        origins = [scale.get("origin", 0.0) for scale in facts.feature_scales or ()]
        self._inputs = _inputs(facts.feature_width, np.float64 if any(origins) else np.float32)
        self._features, parents = self._inputs["features"], self._inputs["parents"]
        if any(origins):
            self._features = (self._features - constant(origins, np.float64)).to(np.float32)
        if (arity := facts.arity) > 1:
            trees = op("ReduceSum", (parents < 0).to(np.int64))
            parents = checked(parents, op("Mod", trees, arity) > 0, f"an example has {arity} trees")
        self._forest = Forest(parents)
        words = self._inputs["words"], self._inputs["spellings"], task.vocabularies["words"]
        self._words = look_up(*words, pretrained) if pretrained else None
        self._outputs, self.max_children = self._recorded()

    def _ids(self, kind: str, first: int = 1, unknown: int = 0, empty: int | None = None) -> Value:
        numbers = _numbers(self._task.vocabularies.get(kind, ()), first)
        return numbered(
            self._inputs[kind], numbers | ({} if empty is None else {"": empty}), unknown
        )

    def _add_words(self, batch: StandIn, recorder: Recorder) -> None:
        """As a collator does. After the row for no word comes one for each word or each node."""
        data, zeros = batch.data, recorder.zeros
        if self._words is None:
            data["word_ids"] = torch.tensor([0, *range(len(self._task.batcher.collator.words))])
            data["word_rows"] = zeros(self._ids("words", 2, unknown=1, empty=0), batch.num_nodes)
            return
        (ids, is_new, vectors), rows = self._words, self._forest.nodes + 1
        has_word, new = numbered(self._inputs["words"], {"": 0}, unknown=1), recorder.new_size()
        data["word_ids"] = zeros(op("Concat", [0], ids, axis=0), recorder.new_size())
        data["word_rows"] = zeros(rows * has_word, batch.num_nodes)
        data["new_rows"] = zeros(rows.where(is_new), new)
        data["new_vectors"] = zeros(
            vectors, new, self._task.setup.facts.word_width, dtype=torch.float32
        )

    def _batch(self, recorder: Recorder) -> StandIn:
        forest, facts = self._forest, self._task.setup.facts
        batch = StandIn(recorder, facts.arity, self._most)
        self._add_words(batch, recorder)
        for key, kind in (("tag_ids", "tags"), ("relation_ids", "relations")):
            batch.data[key] = recorder.zeros(self._ids(kind), batch.num_nodes)
        bags, items = self._ids("bags", empty=-1), recorder.new_size()
        is_item = op("Reshape", bags, [-1]) > -1
        owners = filled(op("Shape", bags), column(forest.nodes))
        for key, value in {"bag_ids": bags, "bag_nodes": owners}.items():
            batch.data[key] = recorder.zeros(op("Compress", value, is_item), items)
        batch.data["features"] = recorder.zeros(
            self._features, batch.num_nodes, facts.feature_width, dtype=torch.float32
        )
        given = _given_nodes(forest, self._inputs[GIVEN_NODES])
        batch.data[GIVEN_NODES] = recorder.zeros(given, recorder.new_size(), 3)
        return batch

    def _recorded(self, **sizes: int) -> tuple[dict[str, Output], int | None]:
        network, arity = self._task.network, self._task.setup.facts.arity
        recorder = Recorder(self._forest, [*network.parameters(), *network.buffers()], **sizes)
        batch: Any = self._batch(recorder)
        with recorder:
            found = self._task.outputs(batch)
        names = {len(batch) // arity: "examples", len(batch): "trees", batch.num_nodes: "nodes"}
        outputs = {}
        for name, tensor in found.items():
            if name in self._inputs or not (torch.is_tensor(tensor) and tensor.is_floating_point()):
                raise Unexportable(
                    f"its output {name!r} is no float tensor, or has an input's name"
                )
            shape = [names.get(n) if recorder.size_of(n) else n for n in tensor.shape]
            dtype = torch.float32 if name in _FLOAT32 else tensor.dtype
            outputs[name] = Output(recorder.value(tensor, dtype), shape, numpy_type(dtype))
        return outputs, min(batch.limits, default=None)

    def model(self) -> Any:
        """The ``onnx.ModelProto``."""
        return model_of(list(self._inputs.values()), self._outputs)

    def check_sizes(self) -> None:
        """Raise unless the network's code does the same for a huge batch as for a small one."""
        small, huge = (
            outline([output.value for output in outputs.values()])
            for outputs in (self._outputs, self._recorded(least=_HUGE)[0])
        )
        if small != huge:
            raise Unexportable(
                "its code takes another path in Python for many nodes or trees than for a few"
            )
