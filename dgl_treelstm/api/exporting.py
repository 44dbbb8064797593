"""Writing a trained model as an ONNX file, once that has given the model's own values."""

from __future__ import annotations

import copy
import importlib.util
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from numbers import Integral

import torch

from .. import __version__
from ..embeddings.new_words import NewWords
from ..embeddings.words import WordEmbedding
from ..exporting.words import ExtraWords, extra_words
from ..parsing.settings import ParsingSettings
from ..reading.settings import REMEMBERED
from ..support.errors import InputError, SetupError
from ..support.files import PathLike, replacing
from ..support.logs import log
from ..support.outputs import Output
from ..support.settings import Values
from ..tasks.driver import Driver
from ..tasks.module_driver import ModuleDriver
from ..training.evaluation import eval_mode
from .configuration import Configuration
from .exported import DESCRIPTION, FORMAT, NEEDS_EXTRA, Runner, open_session

_SETTINGS = (*REMEMBERED, *ParsingSettings.specs, "batch_nodes")
_FACTS = ("arity", "inputs", "feature_width", "feature_scales", "parser", "reads_tags", "width")
#: The most that protocol buffers hold.
_MOST_BYTES = 2**31 - 2**26


def _refusal(cause: object) -> InputError:
    return InputError(f"the model cannot be exported, because {cause}")


def _encoding_task(config: Configuration, task: Driver) -> ModuleDriver:
    if not isinstance(task, ModuleDriver):
        raise _refusal(f"the task {config.task} decodes trees, by a search that runs in Python")
    if config.words.is_contextual:
        raise _refusal(f"its word vectors come from {config['vectors']}, which needs transformers")
    if getattr(task.architecture, "hyper_input", "") == "shuffled":
        raise _refusal("it shuffles each tree's tags in Python")
    return task


@contextmanager
def _plainly(task: ModuleDriver) -> Iterator[ModuleDriver]:
    """In float32 on the CPU, on the engine that calls a cell's functions without tracing them."""
    if any(not x.is_cpu or x.dtype != torch.float32 for x in task.network.parameters()):
        task = task.with_setup(replace(task.setup, device=torch.device("cpu")))
        task.replace_network(copy.deepcopy(task.network).cpu().float())
    engines = {part: part.engine for part in task.network.modules() if hasattr(part, "engine")}
    try:
        for part in engines:
            part.engine = "planned"
        with eval_mode(task.network):
            yield task
    finally:
        for part, engine in engines.items():
            part.engine = engine


def _extra_words(task: ModuleDriver, count: int) -> ExtraWords | None:
    vectors = task.collator.vectors
    if not isinstance(vectors, NewWords):
        if count:
            raise InputError("extra words need a model with pretrained word vectors")
        return None
    own = next(part for part in task.network.modules() if isinstance(part, WordEmbedding))
    extra = extra_words(vectors, task.collator.words, own.weight.numpy(force=True), count)
    log.warning(
        "the file has the vectors of %s training words and of %s more. Any other word is unknown "
        "to it, whereas the saved model looks it up; see --extra-words",
        *(f"{len(words):,}" for words in (task.vocabularies["words"], extra.vectors)),
    )
    return extra


def _description(config: Configuration, task: ModuleDriver, max_children: int | None) -> Values:
    side, needs = task.sides()[0], task.what_is_read(False)
    return {
        "format": FORMAT,
        "task": config.task,
        "multi_label": config["multi_label"],
        "per_node": task.per_node,
        "settings": {name: config[name] for name in _SETTINGS},
        "facts": {name: task.facts[name] for name in _FACTS},
        "needs": {"inputs": needs.inputs, "raw_text": needs.raw_text, "names": needs.input_names},
        "shape": asdict(side.shape),
        "max_children": max_children or side.shape.max_children,
        "wants_tags": side.wants_tags,
        "tags": task.vocabularies["tags"],
    }


def _metadata(task: ModuleDriver, about: Values) -> dict[str, str]:
    names = [scale["name"] for scale in task.facts["feature_scales"] or () if scale["name"]]
    given = {"labels": task.vocabularies.get("labels"), "features": names, DESCRIPTION: about}
    return {key: json.dumps(value) for key, value in given.items() if value}


def _checked_file(
    config: Configuration, task: ModuleDriver, extra: ExtraWords | None, max_children: int
) -> bytes:
    import onnx

    from ..exporting.checking import check
    from ..exporting.graph import Unexportable
    from ..exporting.network import recorded

    try:
        model, most = recorded(task, extra, max_children)
        if sum(len(weight.raw_data) for weight in model.graph.initializer) > _MOST_BYTES:
            raise Unexportable("one ONNX file holds 2 GB at most")
        about = _description(config, task, most)
        model.producer_name, model.producer_version = "dgl_treelstm", __version__
        onnx.helper.set_model_props(model, _metadata(task, about))
        data: bytes = model.SerializeToString()
        onnx.checker.check_model(data)
        runner = Runner(open_session(data), about, [])
        check(task, runner.outputs, extra.rows if extra else (), about["max_children"])
    except Unexportable as refusal:
        raise _refusal(refusal) from None
    except InputError as error:  # It names the user's code in which something was raised.
        cause = error.__cause__
        raise _refusal(cause if isinstance(cause, Unexportable) else error) from None
    names = (", ".join(x.name for x in own) for own in (model.graph.input, model.graph.output))
    log.info("the file's inputs are %s; its outputs are %s", *names)
    return data


def export(
    config: Configuration, task: Driver, path: PathLike, *, extra_words: int, max_children: int
) -> None:
    encoding = _encoding_task(config, task)
    for name, value, least in (("extra_words", extra_words, 0), ("max_children", max_children, 2)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"{name} must be a whole number from {least}, not {value!r}")
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise SetupError(NEEDS_EXTRA)
    with _plainly(encoding) as plain:
        data = _checked_file(config, plain, _extra_words(plain, extra_words), int(max_children))
    with replacing(path, Output.ONNX) as scratch:
        scratch.write_bytes(data)
    log.info("%s: wrote %.1f MB", path, len(data) / 1e6)
