"""The folder of a saved model. Its configuration holds a checksum of each part."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import replacing, write_json
from dgl_treelstm.support.folders import read_current
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.facts import Facts, Findings, Vocabularies
from dgl_treelstm.training.flat_settings import checked

from .migrations import migrate_config
from .ownership import CHECKPOINT, CONFIG, METRICS, VOCABULARIES, WEIGHTS
from .tensor_files import check_stamp, parse_tensors, stamp, tensor_bytes

#: Of what a task has learned, these long lists stand in the file of vocabularies.
_LISTS = ("labels", "target_words", "target_tags")


class SavedModel(NamedTuple):
    """What the files of a model's folder hold."""

    task: str
    settings: Values
    found: Findings
    #: Digests of the user's code.
    code: dict[str, str]
    weights: dict[str, Tensor]
    metrics: dict[str, Any]


def learned_lists(learned: Values) -> Vocabularies:
    """The vocabularies among what a task has learned."""
    return {name: learned[name] for name in _LISTS if name in learned}


def _checksum(content: Any) -> str:
    """A digest of bytes, or of JSON by its values, since git and editors change line endings."""
    data = content if isinstance(content, bytes) else json.dumps(content, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()


def write_model(folder: Path, model: SavedModel) -> None:
    """Write a model's files into an empty folder."""
    found, lists = model.found, learned_lists(model.found.learned)
    config = stamp() | {
        "task": model.task,
        "settings": model.settings,
        "facts": asdict(found.facts),
    }
    config["learned"] = {name: x for name, x in found.learned.items() if name not in lists}
    config |= {"code": model.code} if model.code else {}
    vocabularies, weights = found.vocabularies | lists, tensor_bytes(model.weights)
    parts = {CONFIG: config, VOCABULARIES: vocabularies, WEIGHTS: weights}
    with replacing(folder / WEIGHTS) as scratch:
        scratch.write_bytes(weights)
    write_json(folder / VOCABULARIES, vocabularies)
    write_json(folder / METRICS, model.metrics)
    checksums = {name: _checksum(content) for name, content in parts.items()}
    write_json(folder / CONFIG, config | {"sha256": checksums})


def _bytes(folder: Path, name: str) -> bytes:
    data = read_current(folder, name)
    if data is None:
        raise InputError("the file is missing", folder / name)
    return data


def _object(folder: Path, name: str) -> dict[str, Any]:
    """The JSON object in one of the folder's files."""
    try:
        value = json.loads(_bytes(folder, name))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        line = getattr(error, "lineno", None)
        raise InputError(f"damaged or not JSON ({error})", folder / name, line) from None
    if not isinstance(value, dict):
        raise InputError("this file was not written by dgl_treelstm", folder / name)
    return value


def read_config(folder: Path) -> dict[str, Any]:
    """A model's ``config.json``, checked and brought to the current format."""
    if read_current(folder, CONFIG) is None:
        cause = f"there is no {CONFIG}" if folder.is_dir() else "there is no such folder"
        if (folder / CHECKPOINT).exists():
            cause = "its run has not finished: repeat the command with --resume"
        raise InputError(f"not a saved model: {cause}", folder)
    config = _object(folder, CONFIG)
    check_stamp(config, folder / CONFIG)
    try:
        if config["format_version"] > 1 or "sha256" in config:
            rest = {key: value for key, value in config.items() if key != "sha256"}
            if config["sha256"][CONFIG] != _checksum(rest):
                raise InputError("the file was changed or damaged after saving", folder / CONFIG)
        if not isinstance(config["task"], str):
            raise TypeError("the task has no name")
        return migrate_config(config)
    except (KeyError, TypeError) as error:
        raise InputError(f"the configuration is damaged: {error}", folder / CONFIG) from None


def _read_parts(folder: Path, config: dict[str, Any]) -> SavedModel:
    """Read the other files, and check that they belong with the configuration."""
    data, vocabularies = _bytes(folder, WEIGHTS), _object(folder, VOCABULARIES)
    weights, _ = parse_tensors(data, folder / WEIGHTS)
    if "sha256" in config:
        for name, content in ((WEIGHTS, data), (VOCABULARIES, vocabularies)):
            if config["sha256"].get(name) != _checksum(content):
                raise InputError(
                    f"this file and {CONFIG} do not belong together: it is damaged, or one of "
                    "them is from another run",
                    folder / name,
                )
    elif not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError("the file is damaged: some weights are not finite", folder / WEIGHTS)
    try:
        metrics = {} if read_current(folder, METRICS) is None else _object(folder, METRICS)
    except InputError as error:
        log.warning("%s; the model is whole, and opens without its metrics", error)
        metrics = {}
    try:
        settings, facts = checked(config["settings"]), Facts(**config["facts"])
        lists = {name: vocabularies.pop(name) for name in learned_lists(vocabularies)}
        found = Findings(facts, vocabularies, config["learned"] | lists)
    except (KeyError, TypeError, AttributeError, InputError) as error:
        cause = f"the configuration is damaged, or from a newer release: {error}"
        raise InputError(cause, folder / CONFIG) from None
    return SavedModel(config["task"], settings, found, config.get("code", {}), weights, metrics)


def read_model(folder: Path) -> SavedModel:
    """Read a model's files, and again if a run replaced them meanwhile."""
    while True:
        config = read_config(folder)
        try:
            return _read_parts(folder, config)
        except InputError:
            if read_config(folder) == config:  # Otherwise a run has just replaced the model.
                raise
