"""English to Chinese, on Tatoeba or the UN corpus, with the paper's test of robustness."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline

FLAGS: Flags = {
    "corpus": {"choices": ("tatoeba", "un"), "default": "tatoeba"},
    "sizes": {"type": int, "nargs": "+", "default": [0], "help": "train on so many pairs, in turn"},
}
PUBLISHED = {
    "bleu": "paper: 13.4 to 29.3 on UN data, with a tokenisation that is not comparable",
    "bleu1_fall": "paper: 18.9",
    "bleu2_fall": "paper: 30.9",
}

if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        splits, split = getattr(datasets, job.corpus)(job.data_dir), f"{job.corpus} test set"
        if "train" not in splits:
            splits = {"train": splits["dev"], "test": splits["test"]}
            split += ", TRAINED ON THE DEVELOPMENT SET"
        for size in job.sizes:
            job.run(
                "translate",
                splits,
                split=f"{split}, {size or 'all'} training pairs",
                published=PUBLISHED,
                size=size,
                subfolder=f"size-{size}" if len(job.sizes) > 1 else "",
            )
