"""Writing a trained model as an ONNX file, once that has given the model's own values."""

from __future__ import annotations

import copy
import importlib.util
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..embeddings.new_words import NewWords
from ..embeddings.words import WordEmbedding
from ..exporting.samples import UNKNOWN, Samples
from ..exporting.words import ExtraWords, extra_words
from ..parsing.settings import ParsingSettings
from ..reading.examples import Example
from ..reading.settings import REMEMBERED
from ..support.errors import CellError, InputError, SetupError
from ..support.files import PathLike, replacing
from ..support.logs import log
from ..support.settings import Values
from ..tasks.driver import Driver
from ..tasks.module_driver import ModuleDriver
from ..training.evaluation import eval_mode
from ..trees.tree import Tree
from .configuration import Configuration
from .exported import DESCRIPTION, FORMAT, NEEDS_EXTRA, Runner, open_session

_TOLERANCE = 1e-4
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
    """On the CPU, and on the engine that calls a cell's functions without tracing them."""
    if task.setup.device.type != "cpu":
        task = task.with_setup(replace(task.setup, device=torch.device("cpu")))
        task.replace_network(copy.deepcopy(task.network).cpu())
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


def _compare(task: ModuleDriver, runner: Runner, trees: list[Tree], only_vectors: bool) -> None:
    shaped, arity = (
        trees if task.per_node else [*map(runner.shape.apply, trees)],
        task.facts["arity"],
    )
    examples = [
        Example(tuple((shaped * (arity + 1))[n : n + arity]), None, "<samples>", n + 1)
        for n in range(len(trees))
    ]
    expected, found = task.outputs(task.batch(examples)), runner.outputs(examples)
    for name in ("vectors",) if only_vectors else expected:
        right = expected[name].float().numpy()
        scale = max(1.0, float(np.median(np.abs(np.nan_to_num(right)))))
        if found[name].shape != right.shape or not np.allclose(
            found[name], right, _TOLERANCE, _TOLERANCE * scale, equal_nan=True
        ):
            raise _refusal(
                f"the file's {name} differ from the model's by more than {_TOLERANCE:g} on sample "
                "trees. Its code may work with the trees' values or sizes in Python"
            )


def _check(task: ModuleDriver, runner: Runner, extra: ExtraWords | None) -> None:
    """Raises unless the file gives the model's values."""
    vectors, words = (
        task.collator.vectors,
        [*task.vocabularies["words"], *(extra.rows if extra else ())],
    )
    if vectors is None or not vectors.lookup([UNKNOWN]):
        words += [UNKNOWN] * (len(words) // 10 + 1)
    samples = Samples(task.vocabularies | {"words": words}, task.facts)

    def compare(most: int | None) -> None:
        usual = samples.usual(most)
        for trees in (usual[:1], usual):
            _compare(task, runner, trees, only_vectors=False)
        # Far from the training data, a score may be too large for float32 to be that exact.
        _compare(task, runner, samples.extreme(most), only_vectors=True)

    try:
        compare(runner.about["max_children"])
    except CellError:  # The cell itself has a limit that it does not declare.
        compare(2)


def export(
    config: Configuration, task: Driver, path: PathLike, *, extra_words: int, max_children: int
) -> None:
    encoding = _encoding_task(config, task)
    for name, value, least in (("extra_words", extra_words, 0), ("max_children", max_children, 2)):
        if not isinstance(value, int) or value < least:
            raise InputError(f"{name} must be a whole number from {least}, not {value!r}")
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise SetupError(NEEDS_EXTRA)
    import onnx

    from ..exporting.graph import Unexportable
    from ..exporting.network import recorded

    with _plainly(encoding) as plain:
        extra = _extra_words(plain, extra_words)
        try:
            model, most = recorded(plain, extra, max_children)
        except Unexportable as refusal:
            raise _refusal(refusal) from None
        except InputError as error:  # It names the user's code in which something was raised.
            cause = error.__cause__
            raise _refusal(cause if isinstance(cause, Unexportable) else error) from None
        about = _description(config, plain, most)
        model.producer_name, model.producer_version = "dgl_treelstm", __version__
        onnx.helper.set_model_props(model, _metadata(plain, about))
        if sum(len(weight.raw_data) for weight in model.graph.initializer) > _MOST_BYTES:
            raise _refusal("one ONNX file holds 2 GB at most")
        data: Any = model.SerializeToString()
        onnx.checker.check_model(data)
        _check(plain, Runner(open_session(data), about, []), extra)
    with replacing(path) as scratch:
        scratch.write_bytes(data)
    inputs, outputs = (
        ", ".join(x.name for x in xs) for xs in (model.graph.input, model.graph.output)
    )
    log.info("%s: wrote %.1f MB, from %s to %s", path, len(data) / 1e6, inputs, outputs)
