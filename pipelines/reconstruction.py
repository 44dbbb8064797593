"""Recover a tree from its root's vector: random trees, a file of trees, or a genealogy."""

import random
from typing import Any

import dgl_treelstm as dt
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline

FLAGS: Flags = {
    "trees": {"metavar": "FILE", "help": "a file or folder to use instead of random trees"},
    "count": {"type": int, "default": 10_000, "help": "how many random trees"},
    "depth": {"type": int, "default": 4, "help": "their greatest depth"},
}


def separate(train: list[dt.Tree], dev: list[dt.Tree], test: list[dt.Tree]) -> dict[str, Any]:
    """Small trees recur. Those that are held out leave the training data."""
    held = {*dev, *test}
    return {"train": [tree for tree in train if tree not in held], "dev": dev, "test": test}


if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        if job.trees:
            trees = list(dt.read_trees(job.trees, format=getattr(job, "format", "auto")))
            random.Random(0).shuffle(trees)
        else:
            trees = dt.random_trees(job.count, depth=job.depth)
        held = max(1, len(trees) // 20)
        splits = separate(trees[: -2 * held], trees[-2 * held : -held], trees[-held:])
        origin = job.trees or f"{job.count} random trees of depth {job.depth}"
        job.run(
            "reconstruct",
            splits,
            split=f"the last 5% of {origin}, none of them a training tree",
            published={
                "label_accuracy": "paper, on genealogies: 85.9",
                "structure_accuracy": "paper: 100",
            },
        )
