"""SNLI, on its own parses.

Without the training file, it trains on the development set and says so.
"""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import pipeline

if __name__ == "__main__":
    with pipeline(__doc__) as job:
        splits, split = datasets.snli(job.data_dir), "official test set"
        if "train" not in splits:
            splits = {"train": splits["dev"], "test": splits["test"]}
            split += ", TRAINED ON THE DEVELOPMENT SET"
        job.run(
            "match",
            splits,
            split=split,
            published={"accuracy": "paper: 85.5, trained on 549,000 pairs"},
        )
