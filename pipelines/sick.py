"""SICK: entailment between two sentences, or how related they are."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline

FLAGS: Flags = {"relatedness": {"action": "store_true", "help": "predict the score from 1 to 5"}}

if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        job.run(
            "regress" if job.relatedness else "match",
            datasets.sick(job.data_dir),
            published={"accuracy": "paper: 83.9", "pearson": "Tai et al. 2015: 0.868"},
            settings={"scale": "levels"} if job.relatedness else {},
        )
