"""The bytes of an exported file: its graph and its metadata, checked against the model."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

import onnx

from dgl_treelstm import __version__
from dgl_treelstm.compiler.onnx.graph import Unexportable
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import REMEMBERED
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.training.configuration import Configuration
from dgl_treelstm.training.inference.calls import ModelCall
from dgl_treelstm.training.inference.exported import (
    DESCRIPTION,
    Description,
    FileRunner,
    open_session,
)

from .checking import check, report_differences
from .network import onnx_model
from .words import pretrained_of

#: The settings and the facts of a model that a file needs in order to read its input.
_SETTINGS = (*REMEMBERED, *ParsingSettings.specs, "batch_nodes", "pattern_share")
_FACTS = (
    "arity",
    "inputs",
    "feature_width",
    "feature_scales",
    "parser",
    "reads_tags",
    "width",
    "reads_edges",
    "edge_feature_scales",
)


def _refuse_python_parts(config: Configuration, task: TaskRunner) -> None:
    """Raise if the settings alone show that a part of the model runs in Python."""
    if task.setup.reader.task.builds_encoder:
        raise Unexportable(f"the task {config.task} decodes trees, by a search that runs in Python")
    if (vectors := config["vectors"]).startswith("hf:"):
        raise Unexportable(f"its word vectors come from {vectors}, which needs transformers")
    if getattr(config.architecture, "hyper_input", "") == "shuffled":
        raise Unexportable("it shuffles each tree's tags in Python")


def _description(config: Configuration, task: TaskRunner, max_children: int | None) -> Description:
    """How the model reads its input, which ``load`` needs to know of a file."""
    reader = task.setup.reader
    side, needs = reader.preparations()[0], reader.needs(False)
    kinds = [*task.batcher.symbols, "edge_relations"]
    return Description(
        task=config.task,
        multi_label=config["multi_label"],
        per_node=reader.task.per_node,
        reports_unknown=reader.task.reports_unknown,
        settings={name: config[name] for name in _SETTINGS},
        facts={name: getattr(task.setup.facts, name) for name in _FACTS},
        needs={
            "inputs": needs.inputs,
            "raw_text": needs.raw_text,
            "names": needs.input_names,
            "holds": needs.holds,
        },
        shape=asdict(side.shape),
        max_children=max_children or side.shape.max_children,
        wants_tags=side.wants_tags,
        tags=task.vocabularies["tags"],
        symbols={kind: task.vocabularies[kind] for kind in kinds if kind in task.vocabularies},
        node_targets=[column["name"] for column in task.learned.get("of_nodes", ())]
        if config.task == "regress"
        else [],
        only_nodes=getattr(task.network, "only_nodes", False) is True,
    )


def _metadata(task: TaskRunner, description: Description) -> dict[str, str]:
    def names(scales: Any) -> list[str]:
        return [scale["name"] for scale in scales or () if scale["name"]]

    given = {
        "labels": task.learned.get("labels"),
        "features": names(task.setup.facts.feature_scales),
        "edge_features": names(task.setup.facts.edge_feature_scales),
        DESCRIPTION: vars(description),
    }
    return {key: json.dumps(value) for key, value in given.items() if value}


def _checked_file(
    config: Configuration, task: TaskRunner, extra_words: int | None, max_children: int
) -> tuple[bytes, FileRunner]:
    """The file and what runs it, once it has given the model's outputs on made-up trees."""
    _refuse_python_parts(config, task)
    pretrained = pretrained_of(task, extra_words)
    model, limit = onnx_model(task, pretrained, max_children)
    description = _description(config, task, limit)
    model.producer_name, model.producer_version = "dgl_treelstm", __version__
    onnx.helper.set_model_props(model, _metadata(task, description))
    names = [", ".join(x.name for x in own) for own in (model.graph.input, model.graph.output)]
    data: bytes = model.SerializeToString()
    del model  # With all pretrained vectors, it takes hundreds of megabytes.
    try:
        onnx.checker.check_model(data)
        runner = FileRunner(open_session(data), description, [])
    except Exception as error:  # Its errors have no base class of their own.
        raise Unexportable(f"onnxruntime cannot run it: {error}") from None
    check(task, runner.outputs, pretrained, description.max_children)
    if limit and limit != description.shape["max_children"]:
        log.warning(
            "the cell's equations may change with the number of children, so the file refuses a "
            "node with more than %d%s",
            *(limit, "; see --max-children" * (limit == max_children)),
        )
    log.info("the file's inputs are %s; its outputs are %s", *names)
    return data, runner


def checked_contents(
    config: Configuration, task: TaskRunner, extra_words: int | None, max_children: int, test: Any
) -> bytes:
    """The file's bytes. If there are ``test`` inputs, log how its answers differ on them."""
    try:
        data, runner = _checked_file(config, task, extra_words, max_children)
    except (Unexportable, InputError) as error:
        raise InputError(f"the model cannot be exported, because {error}") from None
    if test is not None:
        call = ModelCall(task, task.setup.reader, config.values).with_options({})
        chunks = call.prepared_batches(test, call.needs(False))
        batches = ([item for item in chunk if isinstance(item, Example)] for chunk in chunks)
        report_differences(task, runner.outputs, batches, config["multi_label"])
    return data
