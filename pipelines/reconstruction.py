"""Recover a tree from its root's vector: random trees, a file of trees, or a genealogy."""

import random

import dgl_treelstm as dt
from dgl_treelstm.cli.pipeline import Flags, pipeline

FLAGS: Flags = {
    "trees": {"metavar": "FILE", "help": "a file or folder to use instead of random trees"},
    "count": {"type": int, "default": 10_000, "help": "how many random trees"},
    "depth": {"type": int, "default": 4, "help": "their greatest depth"},
}

if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        if job.trees:
            trees = list(dt.read_trees(job.trees, format=getattr(job, "format", "auto")))
            random.Random(0).shuffle(trees)
        else:
            trees = dt.random_trees(job.count, depth=job.depth)
        held = max(1, len(trees) // 20)
        job.run(
            "reconstruct",
            {"train": trees[: -2 * held], "dev": trees[-2 * held : -held], "test": trees[-held:]},
            split=f"the last 5% of {job.trees or f'{job.count} random trees of depth {job.depth}'}",
            published={
                "label_accuracy": "paper, on genealogies: 85.9",
                "structure_accuracy": "paper: 100",
            },
        )
