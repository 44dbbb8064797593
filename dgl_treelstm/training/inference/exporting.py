"""Writing a trained model as an ONNX file, once that has given the model's own values."""

from __future__ import annotations

import copy
import importlib.util
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import torch

from dgl_treelstm import __version__
from dgl_treelstm.data.parsing.settings import ParsingSettings
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import REMEMBERED
from dgl_treelstm.data.vectors.vectors import StaticVectors
from dgl_treelstm.data.vectors.words import WordEmbedding
from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.files import PathLike, replacing
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.outputs import Output
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.regression.scales import Scales
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.training.configuration import Configuration

from .calls import ModelCall
from .exported import DESCRIPTION, FORMAT, NEEDS_EXTRA, FileRunner, open_session

if TYPE_CHECKING:
    from dgl_treelstm.compiler.onnx.words import Pretrained

_SETTINGS = (*REMEMBERED, *ParsingSettings.specs, "batch_nodes")
_FACTS = ("arity", "inputs", "feature_width", "feature_scales", "parser", "reads_tags", "width")


def _refusal(cause: object) -> InputError:
    return InputError(f"the model cannot be exported, because {cause}")


def _encoding_task(config: Configuration, task: TaskRunner) -> TaskRunner:
    if task.setup.reader.task.builds_encoder:
        raise _refusal(f"the task {config.task} decodes trees, by a search that runs in Python")
    if config["vectors"].startswith("hf:"):
        raise _refusal(f"its word vectors come from {config['vectors']}, which needs transformers")
    if getattr(config.architecture, "hyper_input", "") == "shuffled":
        raise _refusal("it shuffles each tree's tags in Python")
    return task


@contextmanager
def _plainly(task: TaskRunner) -> Iterator[TaskRunner]:
    """In float32 on the CPU, on the engine that calls a cell's functions without tracing them."""
    if any(not x.is_cpu or x.dtype != torch.float32 for x in task.network.parameters()):
        network = copy.deepcopy(task.network).cpu()
        task = replace(task, network=network, device=torch.device("cpu"))
        if any(x.dtype != torch.float32 for x in network.parameters()):
            scales = {x: dict(x.named_buffers()) for x in network.modules() if type(x) is Scales}
            network.float()
            for part, buffers in scales.items():  # The scores need all their digits.
                for name, buffer in buffers.items():
                    setattr(part, name, buffer)
    engines = {part: part.engine for part in task.network.modules() if hasattr(part, "engine")}
    try:
        for part in engines:
            part.engine = "planned"
        with task.evaluating():
            yield task
    finally:
        for part, engine in engines.items():
            part.engine = engine


def _pretrained(task: TaskRunner, count: int | None) -> Pretrained | None:
    from dgl_treelstm.compiler.onnx.words import pretrained_words

    vectors, known = task.batcher.collator.vectors, task.batcher.collator.words
    if not isinstance(vectors, StaticVectors):
        if count:
            raise InputError("extra words need a model with pretrained word vectors")
        return None
    own = next(part for part in task.network.modules() if isinstance(part, WordEmbedding))
    found = pretrained_words(vectors, known, own.weight.numpy(force=True), count)
    log.info(
        "the file has the vectors of %s training words and %s more%s",
        *(f"{len(words):,}" for words in (known.items, found.vectors)),
        "; --extra-words N keeps only the commonest" * (count is None),
    )
    if found.omitted or vectors.is_endless:
        log.warning(
            "the file has no vector for %s words that the model looks up, so its answers differ "
            "on inputs with one of them; --test FILE measures by how much",
            "all other" if vectors.is_endless else f"{len(found.omitted):,}",
        )
    return found


def _description(config: Configuration, task: TaskRunner, max_children: int | None) -> Values:
    side, needs = task.setup.reader.sides()[0], task.setup.reader.needs(False)
    return {
        "format": FORMAT,
        "task": config.task,
        "multi_label": config["multi_label"],
        "per_node": task.setup.reader.task.per_node,
        "settings": {name: config[name] for name in _SETTINGS},
        "facts": {name: getattr(task.setup.facts, name) for name in _FACTS},
        "needs": {
            "inputs": needs.inputs,
            "raw_text": needs.raw_text,
            "names": needs.input_names,
            "holds": needs.holds,
        },
        "shape": asdict(side.shape),
        "max_children": max_children or side.shape.max_children,
        "wants_tags": side.wants_tags,
        "tags": task.vocabularies["tags"],
    }


def _metadata(task: TaskRunner, about: Values) -> dict[str, str]:
    names = [scale["name"] for scale in task.setup.facts.feature_scales or () if scale["name"]]
    given = {"labels": task.learned.get("labels"), "features": names, DESCRIPTION: about}
    return {key: json.dumps(value) for key, value in given.items() if value}


def _checked_file(
    config: Configuration, task: TaskRunner, extra_words: int | None, max_children: int
) -> tuple[bytes, FileRunner]:
    import onnx

    from dgl_treelstm.compiler.onnx.checking import check
    from dgl_treelstm.compiler.onnx.graph import Unexportable
    from dgl_treelstm.compiler.onnx.network import Network

    try:
        pretrained = _pretrained(task, extra_words)
        network = Network(task, pretrained, max_children)
        model, about = network.model(), _description(config, task, network.max_children)
        model.producer_name, model.producer_version = "dgl_treelstm", __version__
        onnx.helper.set_model_props(model, _metadata(task, about))
        names = [", ".join(x.name for x in own) for own in (model.graph.input, model.graph.output)]
        data: bytes = model.SerializeToString()
        del model
        onnx.checker.check_model(data)
        try:
            runner = FileRunner(open_session(data), about, [])
        except Exception as error:  # Its errors have no base class of their own.
            raise Unexportable(f"onnxruntime cannot run it: {error}") from None
        check(task, runner.outputs, pretrained, about["max_children"])
        network.check_sizes()
    except Unexportable as refusal:
        raise _refusal(refusal) from None
    except InputError as error:  # It names the user's code in which something was raised.
        cause = error.__cause__
        raise _refusal(cause if isinstance(cause, Unexportable) else error) from None
    if (most := about["max_children"]) != about["shape"]["max_children"]:
        log.warning(
            "the cell's equations may change with the number of children, so the file refuses a "
            "node with more than %d%s",
            *(most, "; see --max-children" * (most == max_children)),
        )
    log.info("the file's inputs are %s; its outputs are %s", *names)
    return data, runner


def _test(config: Configuration, task: TaskRunner, runner: FileRunner, data: Any) -> None:
    from dgl_treelstm.compiler.onnx.checking import report_differences

    reader = ModelCall(task, task.setup.reader, config.values).with_options({})
    chunks = reader.chunks(data, reader.needs(False))
    batches = ([item for item in chunk if isinstance(item, Example)] for chunk in chunks)
    report_differences(task, runner.outputs, batches, config["multi_label"])


def export(
    config: Configuration,
    task: TaskRunner,
    path: PathLike,
    extra_words: int | None,
    max_children: int,
    test: Any,
) -> None:
    encoding = _encoding_task(config, task)
    limits = ("extra_words", extra_words or 0, 0), ("max_children", max_children, 2)
    for name, value, least in limits:
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number from {least}, not {value!r}")
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise SetupError(NEEDS_EXTRA)
    with _plainly(encoding) as plain:
        data, runner = _checked_file(config, plain, extra_words, int(max_children))
        if test is not None:
            _test(config, plain, runner, test)
    with replacing(path, Output.ONNX) as scratch:
        scratch.write_bytes(data)
    log.info("%s: wrote %.1f MB", path, len(data) / 1e6)
