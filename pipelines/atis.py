"""ATIS: questions about flights to logical forms."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import pipeline

from .geo import SETTINGS

if __name__ == "__main__":
    with pipeline(__doc__) as job:
        job.run(
            "translate",
            datasets.atis(job.data_dir),
            published={"exact_match": "Dong and Lapata 2016, Seq2Tree: 84.6"},
            settings=SETTINGS,
        )
