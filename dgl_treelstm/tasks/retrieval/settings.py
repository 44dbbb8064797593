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
        "what says which examples are alike: their labels, their pairing, or the trees alone",
        choices=("auto", "groups", "pairs", "trees"),
    )
    temperature: float = setting(0.15, "divides the cosines in the contrastive loss", least=1e-3)
    neighbours: int = setting(
        10, "without labels, so many trees with the same rare subtrees count as alike; 0 for none"
    )
    detectors: int = setting(
        1024, "how many patterns are looked for at every node", least=1, below=2**15, group=MODEL
    )
    vector_width: int = setting(
        256, "the most numbers that a vector has", least=1, below=2**31, group=MODEL
    )
    pattern_share: float = setting(
        0.0,
        "the share of a vector that is not learned, but made of the small patterns in its program",
        below=1.0001,
        group=MODEL,
    )
    renaming: float = setting(
        0.5,
        "the share of a training tree's variables that are renamed",
        below=1.0001,
        group=TRAINING,
    )
    subtree_dropout: float = setting(
        0.01,
        "the chance that a small subtree of a training tree is dropped",
        below=1,
        group=TRAINING,
    )

    def idle(self) -> dict[str, str]:
        return {"readout": "the task retrieve, whose detectors read every node"}
