"""Tables 5 and 6 of the first paper on TREC and SICK, with baselines. Try --seeds 3."""

from dgl_treelstm import datasets
from dgl_treelstm.tools.cli.pipeline import pipeline
from dgl_treelstm.training.experiments.reports import comparison_table

VARIANTS: dict[str, dict[str, object]] = {
    "TagHyperTreeLSTM": {},
    "hypernetwork on words": {"hyper_input": "words"},
    "hypernetwork on words and tags": {"hyper_input": "both"},
    "no leaf LSTM": {"leaf_lstm": False},
    "no hypernetwork": {"hyper_input": "none"},
    "shuffled tags": {"hyper_input": "shuffled"},
    "sequential LSTM": {"model": "lstm"},
}
PUBLISHED = {
    "TagHyperTreeLSTM": {"TREC": 96.0, "SICK": 83.9},
    "hypernetwork on words": {"TREC": 95.6, "SICK": 83.3},
    "hypernetwork on words and tags": {"TREC": 96.0, "SICK": 84.0},
    "no leaf LSTM": {"TREC": 95.2, "SICK": 83.3},
}

if __name__ == "__main__":
    with pipeline(__doc__) as job:
        tasks: dict[str, tuple[str, dict]] = {
            "TREC": ("classify", datasets.trec(job.data_dir)),
            "SICK": ("match", datasets.sick(job.data_dir)),
        }
        results = {
            variant: {
                name: job.measure(
                    *task, settings=settings, subfolder=f"{name}/{variant.replace(' ', '-')}"
                )
                for name, task in tasks.items()
            }
            for variant, settings in VARIANTS.items()
        }
        if results["TagHyperTreeLSTM"]["TREC"]:  # Under torchrun, only rank 0 has figures.
            print(comparison_table(results, PUBLISHED))
