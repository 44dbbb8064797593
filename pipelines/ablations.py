"""Tables 5 and 6 of the first paper on TREC and SICK, with baselines. Try --seeds 3."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import pipeline

#: The paper's model reads the words one way, and classifies the root's state.
AS_PRINTED = {"bidirectional": False, "readout": "root"}
VARIANTS: dict[str, dict[str, object]] = {
    "hypernetwork on words": {"hyper_input": "words"},
    "hypernetwork on words and tags": {"hyper_input": "both"},
    "no leaf LSTM": {"leaf_lstm": False},
    "no hypernetwork": {"hyper_input": "none"},
    "shuffled tags": {"hyper_input": "shuffled"},
    "sequential LSTM": {"model": "lstm"},
}
PUBLISHED = {
    "TREC": "tree 96.0, on words 95.6, on words and tags 96.0, no leaf LSTM 95.2",
    "SICK": "tree 83.9, on words 83.3, on words and tags 84.0, no leaf LSTM 83.3",
}

if __name__ == "__main__":
    with pipeline(__doc__) as job:
        tasks: dict[str, tuple[str, dict]] = {
            "TREC": ("classify", datasets.trec(job.data_dir)),
            "SICK": ("match", datasets.sick(job.data_dir)),
        }
        for name, (task, splits) in tasks.items():
            # Under torchrun, only rank 0 has figures.
            if rows := job.compare(task, splits, VARIANTS, subfolder=name, tuned=AS_PRINTED):
                print(f"{name}\n{rows}\nThe paper has: {PUBLISHED[name]}.\n")
