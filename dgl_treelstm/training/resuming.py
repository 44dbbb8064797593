"""What a checkpoint records of how its run began, and what must be the same for it to go on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.data.splits import RunSplit
from dgl_treelstm.support.settings import READING, Values
from dgl_treelstm.tasks.facts import Facts

from .configuration import Configuration
from .flat_settings import NEUTRAL, SPECS, in_groups

#: The reading settings show in the data's fingerprints, and the vectors in their signature.
_FREE = {name for name, spec in SPECS.items() if spec.may_change} | in_groups(READING) | {"vectors"}
BATCH_LIMITS = {"batch_size", "batch_nodes"}


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """All that was settled when a run began, so that no later default can change it."""

    task: str
    settings: Values
    #: The size and the fingerprint of the ``training`` and the ``development`` data.
    data: dict[str, str]
    facts: Facts
    #: What the task's survey returned. With None, it surveys again.
    learned: Values | None
    split: RunSplit
    #: Digests of the user's code.
    code: dict[str, str]

    @staticmethod
    def from_json(stored: dict[str, Any]) -> RunRecord:
        """From what :func:`dataclasses.asdict` made of one."""
        parts: Values = {"facts": Facts(**stored["facts"]), "split": RunSplit(**stored["split"])}
        return RunRecord(**stored | parts)


def describe_data(train: Corpus, dev: Corpus) -> dict[str, str]:
    """For a record's ``data``."""
    parts = {"training": train, "development": dev}
    return {name: f"{len(part)} examples, {part.fingerprint}" for name, part in parts.items()}


def differences(
    begun: RunRecord, now: RunRecord, config: Configuration
) -> dict[str, tuple[Any, Any]]:
    """All that keeps a run from going on, by name, with what it was and what it is now."""
    was, free = NEUTRAL | begun.settings, _FREE | config.unread.keys()
    pairs = {name: (was[name], now.settings[name]) for name in now.settings if name not in free}
    pairs["task"] = begun.task, now.task
    if not config.word_source().matches(begun.facts.vectors):
        pairs["vectors"] = begun.facts.vectors, now.facts.vectors
    # A record of an earlier format has only the sizes.
    for name, described in begun.data.items():
        if not now.data[name].startswith(described):
            pairs[f"the {name} data"] = described, now.data[name]
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
