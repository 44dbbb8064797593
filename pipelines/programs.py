"""Generated programs, imperative to functional. The test's identifiers are all new."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline

FLAGS: Flags = {
    "length": {"choices": ("short", "long"), "default": "short"},
    "count": {"type": int, "help": "how many training pairs: 20,000 short or 40,000 long"},
}
COUNTS = {"short": 20_000, "long": 40_000}
#: Pairs are free, so each is seen once, and nothing is dropped out.
TUNED = {
    "epochs": 1,
    "hidden_width": 64,
    "word_width": 32,
    "batch_size": 32,
    "learning_rate": 0.014,
    "beam": 2,
    **dict.fromkeys(("dropout", "input_dropout", "word_dropout", "label_smoothing"), 0.0),
}

if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        count = COUNTS[job.length] if job.count is None else job.count
        job.run(
            "translate",
            datasets.programs(job.length, count=count),
            split=f"{job.length} programs with unseen identifiers, {count} training pairs",
            settings={"parser": "brackets", "copy": True},
            tuned=TUNED,
            paper=TUNED,
        )
