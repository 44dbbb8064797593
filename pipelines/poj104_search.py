"""POJ-104: find the programs that solve the same problem, among problems never seen in training."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dgl_treelstm as dt
from dgl_treelstm.data.reading.examples import Example, Item
from dgl_treelstm.data.reading.sources import Source
from dgl_treelstm.tools.cli.pipeline import BASELINE, Flags, pipeline

#: Further names for --baseline, each with the baseline that it stands for and its settings.
BASELINES: dict[str, tuple[str | None, dict[str, Any]]] = {
    "sequence": ("sequence", {"hidden_width": 64}),
    "bilstm": ("sequence", {"hidden_width": 64}),
    "tfidf": ("flat", {}),
    "plain-tfidf": ("flat", {"inputs": "words", "learn_from": "trees"}),
}
FLAGS: Flags = {
    "baseline": BASELINE | {"choices": ("constant", "flat", *BASELINES)},
    "searched_only": {
        "action": "store_true",
        "help": "train on the scored programs themselves, without their labels",
    },
    "scored": {
        "choices": ("test", "dev"),
        "default": "test",
        "help": "problems 81 to 104, or to choose settings, 65 to 80",
    },
}
PUBLISHED = {"map_at_r": "without labels, Aroma 55.1; with them, MISIM 82.5, CodeBERT 82.7"}
PROBLEMS = {"dev": "problems 65 to 80", "test": "problems 81 to 104"}
TUNED = {"epochs": 1, "dev_share": 0.0}


def unlabelled(source: Source) -> Source:
    def read() -> Iterator[Item]:
        return (replace(each, label=None) for each in source.read() if isinstance(each, Example))

    return replace(source, read=read, variant=f"{source.variant} unlabelled")


if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        splits = dt.datasets.poj104(job.data_dir, by_problem=True)
        scored = splits[job.scored]
        job.baseline, settings = BASELINES.get(job.baseline or "", (job.baseline, {}))
        train, split = splits["train"], PROBLEMS[job.scored]
        if job.searched_only:
            train, split = unlabelled(scored), f"{split}, also TRAINED ON without labels"
        job.run(
            "retrieve",
            {"train": train, "test": scored},
            split=split,
            published=PUBLISHED,
            settings={"parser": "tree-sitter:cpp"} | settings,
            tuned=TUNED | ({"epochs": 2} if job.searched_only else {}),
        )
