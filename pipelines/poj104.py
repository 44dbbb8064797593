"""POJ-104: which of 104 problems a C or C++ program solves."""

import dgl_treelstm as dt
from dgl_treelstm.tools.cli.pipeline import pipeline
from dgl_treelstm.training.experiments.breakdown import Breakdown

if __name__ == "__main__":
    with pipeline(__doc__) as job:
        job.run(
            "classify",
            dt.datasets.poj104(job.data_dir),
            split="a fifth of each problem's programs",
            published={"accuracy": "TBCNN 94.0, ASTNN 98.2"},
            breakdown=Breakdown("nodes, to the next 100", lambda tree: -(-len(tree) // 100) * 100),
            settings={"parser": "tree-sitter:cpp"},
        )
