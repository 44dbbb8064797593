"""SUBJ: subjective and objective sentences, by stratified ten-fold cross-validation."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import pipeline

if __name__ == "__main__":
    with pipeline(__doc__, folds={"type": int, "default": 10, "help": "how many folds"}) as job:
        job.run(
            "classify",
            datasets.subj(job.data_dir),
            published={"accuracy": "paper: 95.2"},
            paper={"epochs": 8},
            contextual={"epochs": 4},
        )
