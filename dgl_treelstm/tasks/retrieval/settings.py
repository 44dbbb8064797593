"""The settings of the task ``retrieve``."""

from __future__ import annotations

from dgl_treelstm.support.settings import MODEL, READING, TRAINING, setting
from dgl_treelstm.tasks.settings import TaskSettings

UNITS = ("example", "function")


class RetrieveSettings(TaskSettings):
    """The settings of ``retrieve``."""

    unit: str = setting(
        "example",
        "what gets a vector: each file or row, or each function in it",
        choices=UNITS,
        group=READING,
    )
    learn_from: str = setting(
        "auto",
        "what counts as similar: examples with the same label (groups), the two of a pair "
        "(pairs), or trees that look alike (trees)",
        choices=("auto", "groups", "pairs", "trees"),
    )
    temperature: float = setting(0.15, "the temperature of the contrastive loss", least=1e-3)
    neighbours: int = setting(
        10,
        "without labels, how many trees with the same rare subtrees count as similar to a tree; "
        "with 0, it is paired only with an altered copy of itself",
    )
    detectors: int = setting(
        1024,
        "the width of the linear layer that is max-pooled over the nodes",
        least=1,
        below=2**15,
        group=MODEL,
    )
    vector_width: int = setting(
        256,
        "the width of an embedding; it is at most the number of detectors",
        least=1,
        below=2**31,
        group=MODEL,
    )
    pattern_share: float = setting(
        0.0,
        "the weight in an embedding of hashed syntax patterns, which need no training",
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
