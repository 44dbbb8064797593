"""The settings of the task ``retrieve``."""

from __future__ import annotations

from dgl_treelstm.support.settings import MODEL, READING, TRAINING, setting
from dgl_treelstm.tasks.settings import TaskSettings

UNITS = ("example", "function")


class RetrieveSettings(TaskSettings):
    """The settings of ``retrieve``."""

    unit: str = setting(
        "example",
        "what gets an embedding: each file or row, or each function in it",
        choices=UNITS,
        group=READING,
    )
    learn_from: str = setting(
        "auto",
        "how training knows which examples are similar: from equal labels (groups), from given "
        "pairs, or from the trees alone",
        choices=("auto", "groups", "pairs", "trees"),
    )
    temperature: float = setting(
        0.15,
        "the temperature of the contrastive loss, by which the cosines are divided",
        least=1e-3,
    )
    neighbours: int = setting(
        10,
        "without labels, each tree counts as similar to this many others with which it shares "
        "rare subtrees; 0 turns this off",
    )
    detectors: int = setting(
        1024,
        "the number of learned filters that are applied at every node and pooled over the tree",
        least=1,
        below=2**15,
        group=MODEL,
    )
    vector_width: int = setting(
        256,
        "the largest size that an embedding may have",
        least=1,
        below=2**31,
        group=MODEL,
    )
    pattern_share: float = setting(
        0.0,
        "the share of a program's embedding that is not learned, but computed from the small "
        "subtrees that it contains",
        below=1.0001,
        group=MODEL,
    )
    renaming: float = setting(
        0.5,
        "data augmentation: the share of a training tree's variables that are renamed",
        below=1.0001,
        group=TRAINING,
    )
    subtree_dropout: float = setting(
        0.01,
        "data augmentation: the probability that a small subtree is dropped",
        below=1,
        group=TRAINING,
    )

    def idle(self) -> dict[str, str]:
        return {"readout": "the task retrieve, whose detectors read every node"}
