"""Reading what earlier releases stored. Each function gives the current format."""

from __future__ import annotations

from collections.abc import Set
from typing import Any

from dgl_treelstm.support.settings import GENERATION, MODEL
from dgl_treelstm.tasks.encoding import ONE_INPUT
from dgl_treelstm.training.flat_settings import NEUTRAL, in_groups

#: Format 1 translated nothing else.
_SENTENCES = {"sources": "sentences", "targets": "sentences"}
#: For a translation that does not say how it reads its targets.
_FIRST_TARGETS = {"target_version": 1}
#: Formats 1 and 2 read features as they stood, and every score had five levels.
_UNSCALED, _LEVELS = {"feature_scales": None}, {"scale": "levels"}
#: Formats 1 to 3 go on making the trees that they were trained on.
_FIRST_READING, _MERGES_CHAINS = {"reading_version": 1}, {"data_kind": "sentences"}


def _is_frozen_encoder(vectors: Any) -> bool:
    """Format 1 recorded ``train_vectors`` for an ``hf:`` encoder, but never trained one."""
    return isinstance(vectors, str) and vectors.startswith("hf:")


def migrate_config(config: dict[str, Any]) -> dict[str, Any]:
    """A saved model's ``config.json``. A setting that it lacks has its neutral value."""
    if config["format_version"] == 1 and _is_frozen_encoder(config["settings"]["vectors"]):
        config["settings"]["train_vectors"] = False
    if config["format_version"] == 1 and config["task"] == "translate":
        config["facts"] |= _SENTENCES
    if config["task"] == "translate":
        config["facts"] = _FIRST_TARGETS | config["facts"]
    if config["format_version"] < 3:
        config["facts"] |= _UNSCALED
        config["settings"] |= _LEVELS if config["task"] == "regress" else {}
    if config["format_version"] < 4:
        config["settings"] |= _FIRST_READING
        config["facts"] |= _MERGES_CHAINS
    return config


def migrate_checkpoint(about: dict[str, Any], left: Set[str]) -> dict[str, Any]:
    """``choices`` and ``pinned`` are the facts and settings that the run goes on with, and
    ``suited`` the defaults that its data gave it.

    Defaults have changed, so a number that the caller has ``left`` to them stays what it was,
    and a switch that came later stays off.
    """
    if about["format_version"] == 1:
        about |= {"choices": {"inputs": ONE_INPUT} | _SENTENCES, "pinned": {}, "suited": {}}
        if _is_frozen_encoder(about["identity"]["vectors"]):
            about["identity"]["train_vectors"] = about["pinned"]["train_vectors"] = False
    if about["format_version"] < 3:
        later = {name: False for name in in_groups(MODEL, GENERATION) if NEUTRAL[name] is False}
        for name, value in (later | about["identity"]).items():
            if name in left and isinstance(value, int | float):
                about["pinned"][name] = value
        about["choices"] |= _UNSCALED
        if about["identity"]["task"] == "regress":
            about["identity"] |= _LEVELS
            about["pinned"] |= _LEVELS
    if about["format_version"] < 4:
        about["pinned"] |= _FIRST_READING
        about["choices"] |= _MERGES_CHAINS
        about["split"] = {"by_row": True, "calibrating": []}
    about["choices"] = _FIRST_TARGETS | about["choices"]
    return about
