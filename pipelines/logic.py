"""Propositional logic: train on formulas of up to 6 operators, and test on 7 to 12."""

import dgl_treelstm as dt
from dgl_treelstm.tools.cli.pipeline import pipeline
from dgl_treelstm.training.experiments.breakdown import Breakdown


def operators(*formulas: dt.Tree) -> int:
    """As in the dataset's files, the last group also has the few that are larger."""
    counts = (sum(word in ("and", "or", "not") for word in each.words) for each in formulas)
    return min(max(counts), 12)


if __name__ == "__main__":
    with pipeline(__doc__) as job:
        job.run(
            "match",
            dt.datasets.logic(job.data_dir),
            split="test sets of 7 to 12 operators",
            published={"accuracy": "published, at 12 operators: LSTM 69, TreeLSTM 86"},
            breakdown=Breakdown("operators", operators),
        )
