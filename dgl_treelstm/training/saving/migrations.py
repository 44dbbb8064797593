"""Reading what earlier releases stored. Each function gives the current format."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.facts import FIRST_PRESENT, Facts
from dgl_treelstm.training.flat_settings import NEUTRAL

_FACTS = {field.name for field in fields(Facts)}


def _migrate(version: int, task: str, settings: Values, facts: Values) -> None:
    """Bring the settings and the facts of formats 1 to 3 to format 4, in place."""
    vectors = settings.get("vectors")
    if version == 1 and isinstance(vectors, str) and vectors.startswith("hf:"):
        settings["train_vectors"] = False  # It was recorded, but no encoder was ever trained.
    if version < 3:  # Features were read as they stood, and every score had five levels.
        facts["feature_scales"] = None
        settings |= {"scale": "levels"} if task == "regress" else {}
    # Trees are made as they were in training, when every binary model merged only children.
    settings |= {"reading_version": 1, "kind": "sentences"}
    # Models of tokens read only leaves, and an embedding was always the state h.
    settings |= {"inner_nodes": False, "embed_memory": False}
    sources, targets = facts.pop("sources", "sentences"), facts.pop("targets", "sentences")
    target_version = facts.pop("target_version", 1)
    if task == "translate":
        settings |= {"targets": targets, "target_version": target_version}
        settings |= {} if sources == "sentences" else {"kind": "trees"}
        settings |= {"parser": "prefix"} if sources == "prefix" else {}


def migrate_config(config: dict[str, Any]) -> dict[str, Any]:
    """A saved model's ``config.json``. A setting that it lacks has its neutral value."""
    if config["format_version"] < 4:
        facts = config["facts"]
        _migrate(config["format_version"], config["task"], config["settings"], facts)
        config["learned"] = {name: facts.pop(name) for name in facts.keys() - _FACTS}
    return config


def migrate_checkpoint(about: dict[str, Any]) -> dict[str, Any]:
    """What a checkpoint says of its run. Formats 1 to 3 had no whole record of it.

    Their fingerprints of the data cannot be made again, so only the sizes are compared.
    """
    if about["format_version"] >= 4:
        return about
    identity = about["identity"]
    task, facts = identity["task"], about.get("choices", {"inputs": FIRST_PRESENT})
    # A setting that came later was off. The others that it lacks may change in a resumed run.
    later: Values = {name: False for name, value in NEUTRAL.items() if value is False}
    later |= {"least_dev": 0, "bag_dropout": 0.0}
    recorded = about.get("suited", {}) | identity | about.get("pinned", {})
    settings = later | {name: value for name, value in recorded.items() if name in NEUTRAL}
    _migrate(about["format_version"], task, settings, facts)
    facts["vectors"] = settings.pop("vectors")  # It is their signature, and not their place.
    sizes = {x: identity[f"the {x} data"].partition(",")[0] for x in ("training", "development")}
    return about | {
        "run": {
            "task": task,
            "settings": settings,
            "data": sizes,
            "facts": facts,
            "learned": about.get("learned"),
            "split": {"by_row": True, "calibrating": []},
            "code": about.get("code", {}),
        }
    }
