"""What must be the same for a run to go on from its checkpoint."""

from __future__ import annotations

from dgl_treelstm.data.corpus import Corpus
from dgl_treelstm.support.settings import READING, Values
from dgl_treelstm.tasks.driver import Driver

from .configuration import Configuration
from .flat_settings import NEUTRAL, SPECS, in_groups
from .saving.checkpoints import Checkpoint

#: The reading settings show in the data's fingerprints.
_FREE = {name for name, spec in SPECS.items() if spec.may_change} | in_groups(READING)
_BATCHES = ("batch_size", "batch_nodes")


def identity(config: Configuration, task: Driver, train: Corpus, dev: Corpus) -> Values:
    ignored = _FREE | config.unread.keys()
    fixed = {name: value for name, value in config.settings.items() if name not in ignored}
    data = {
        f"the {name} data": f"{len(part)} examples, {part.fingerprint}"
        for name, part in (("training", train), ("development", dev))
    }
    return fixed | {"task": config.task, "vectors": task.facts["vectors"]} | data


def changes_since(checkpoint: Checkpoint, now: Values, task: Driver) -> list[str]:
    """After running out of memory the batches may change, and the epoch then starts again."""
    was, progress = NEUTRAL | checkpoint.about["identity"], checkpoint.about["progress"]
    changed = [name for name, value in now.items() if was[name] != value]
    if "vectors" in changed and task.setup.words.matches(was["vectors"]):
        changed.remove("vectors")
    if progress.get("out_of_memory") and set(changed) & set(_BATCHES):
        changed = [name for name in changed if name not in _BATCHES]
        progress |= {"step": 0, "loss_sum": 0.0}
    return [f"{name} was {was[name]!r} and is now {now[name]!r}" for name in changed]
