"""TREC: six types of question. There is no development set; --dev-share holds one out."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import pipeline

if __name__ == "__main__":
    with pipeline(__doc__) as job:
        job.run(
            "classify",
            datasets.trec(job.data_dir),
            published={"accuracy": "paper: 96.0"},
        )
