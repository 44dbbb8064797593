"""SUBJ: subjective and objective sentences, by stratified ten-fold cross-validation."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import pipeline

from .sentences import for_leaf_lstm

TUNED = {"readout": "max", "epochs": 10, "input_dropout": 0.45, "learning_rate": 6e-3}

if __name__ == "__main__":
    with pipeline(__doc__, folds={"type": int, "default": 10, "help": "how many folds"}) as job:
        job.run(
            "classify",
            datasets.subj(job.data_dir),
            published={"accuracy": "paper: 95.2"},
            tuned={"epochs": 4} | for_leaf_lstm(job, **TUNED, dev_share=0.0),
            paper={"epochs": 8},
            contextual={"epochs": 4},
        )
