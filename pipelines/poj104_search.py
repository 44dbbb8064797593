"""POJ-104: find the programs that solve the same problem, among problems never seen in training."""

import dgl_treelstm as dt
from dgl_treelstm.cli.pipeline import Flags, pipeline
from dgl_treelstm.experiments.reports import report
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import write_json
from dgl_treelstm.training.ownership import METRICS

from .poj104_baselines import TokenStates, tfidf

FLAGS: Flags = {
    "baseline": {
        "choices": ("bilstm", "tfidf", "plain-tfidf"),
        "help": "measure this in place of the TreeLSTM",
    },
    "scored": {
        "choices": ("test", "dev"),
        "default": "test",
        "help": "problems 81 to 104, or to choose settings, 65 to 80",
    },
}
PUBLISHED = {"map_at_r": "without labels, Aroma 55.1; with them, MISIM 82.5, CodeBERT 82.7"}
PROBLEMS = {"dev": "problems 65 to 80", "test": "problems 81 to 104"}
TUNED = {"epochs": 1, "dev_share": 0.0}
BILSTM = {"model": TokenStates, "hidden_width": 64}

if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        splits = dt.datasets.poj104(job.data_dir, by_problem=True)
        if "tfidf" in (job.baseline or ""):
            if (job.out / METRICS).exists() and not job.overwrite:
                raise InputError("this folder has results already: add --overwrite", job.out)
            metrics = tfidf(splits[job.scored].read(), plain=job.baseline != "tfidf")
            metrics["signature"] = {"split": PROBLEMS[job.scored], "model": job.baseline}
            write_json(job.out / METRICS, metrics := metrics | {"published": PUBLISHED})
            print(report(metrics))
        else:
            job.run(
                "retrieve",
                {"train": splits["train"], "test": splits[job.scored]},
                split=PROBLEMS[job.scored],
                published=PUBLISHED,
                settings={"vectors": "none", "parser": "tree-sitter:cpp"}
                | (BILSTM if job.baseline else {}),
                tuned=TUNED,
            )
