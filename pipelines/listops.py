"""ListOps: the value of nested MIN, MAX, MED and SM. The training rows are generated."""

from itertools import accumulate

import dgl_treelstm as dt
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline
from dgl_treelstm.training.experiments.breakdown import Breakdown

FLAGS: Flags = {"count": {"type": int, "default": 90_000, "help": "how many training rows"}}


def depth(tree: dt.Tree) -> int:
    return max(accumulate(word.startswith("[") - (word == "]") for word in tree.words))


if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        job.run(
            "classify",
            dt.datasets.listops(job.data_dir, count=job.count),
            published={"accuracy": "Nangia and Bowman 2018, TreeLSTM: 98.7"},
            breakdown=Breakdown("depth of operators", depth),
        )
