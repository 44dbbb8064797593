"""GeoQuery: questions about geography to logical forms."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline

from .recombination import with_recombined

FLAGS: Flags = {
    "recombined": {
        "type": int,
        "default": 0,
        "metavar": "N",
        "help": "add N pairs, each made of two training pairs; they flatter a --dev-share",
    }
}
#: Published scores ignore the order of these functions' arguments.
SETTINGS = {"unordered": "and,or"}

if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        splits = datasets.geo(job.data_dir)
        job.run(
            "translate",
            {**splits, "train": with_recombined(splits["train"], job.recombined)},
            split=f"official test set, up to {job.recombined} recombined training pairs",
            published={"exact_match": "Dong and Lapata 2016, Seq2Tree: 87.1"},
            settings=SETTINGS,
        )
