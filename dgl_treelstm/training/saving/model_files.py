"""The folder of a saved model. Its configuration holds a checksum of each part."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import replacing, write_json
from dgl_treelstm.support.folders import read_current
from dgl_treelstm.support.logs import log

from .migrations import migrate_config
from .ownership import CHECKPOINT, CONFIG, METRICS, VOCABULARIES, WEIGHTS
from .tensor_files import check_stamp, parse_tensors, stamp, tensor_bytes


class SavedModel(NamedTuple):
    #: Has ``task``, ``settings`` and ``facts``, and ``code`` with digests of any that is a user's.
    config: dict[str, Any]
    vocabularies: dict[str, list[str]]
    weights: dict[str, Tensor]
    metrics: dict[str, Any]


def _checksum(content: Any) -> str:
    """JSON counts by its values, as git and editors change line endings."""
    data = content if isinstance(content, bytes) else json.dumps(content, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()


def write_model(folder: Path, model: SavedModel) -> None:
    """Into an empty folder."""
    config, weights = stamp() | model.config, tensor_bytes(model.weights)
    parts = {CONFIG: config, VOCABULARIES: model.vocabularies, WEIGHTS: weights}
    with replacing(folder / WEIGHTS) as scratch:
        scratch.write_bytes(weights)
    write_json(folder / VOCABULARIES, model.vocabularies)
    write_json(folder / METRICS, model.metrics)
    checksums = {name: _checksum(content) for name, content in parts.items()}
    write_json(folder / CONFIG, config | {"sha256": checksums})


def _bytes(folder: Path, name: str) -> bytes:
    data = read_current(folder, name)
    if data is None:
        raise InputError("the file is missing", folder / name)
    return data


def _object(folder: Path, name: str) -> dict[str, Any]:
    try:
        value = json.loads(_bytes(folder, name))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        line = getattr(error, "lineno", None)
        raise InputError(f"damaged or not JSON ({error})", folder / name, line) from None
    if not isinstance(value, dict):
        raise InputError("this file was not written by dgl_treelstm", folder / name)
    return value


def read_config(folder: Path) -> dict[str, Any]:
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
    return SavedModel(config, vocabularies, weights, metrics)


def read_model(folder: Path) -> SavedModel:
    while True:
        config = read_config(folder)
        try:
            return _read_parts(folder, config)
        except InputError:
            if read_config(folder) == config:  # Otherwise a run has just replaced the model.
                raise
