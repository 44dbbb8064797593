"""The Stanford Sentiment Treebank. Its labels are targets; tags for all splits come from spaCy."""

from typing import Any

import dgl_treelstm as dt
from dgl_treelstm.tools.cli.pipeline import Flags, pipeline
from dgl_treelstm.trees.nodes import freeze, thaw

PUBLISHED = {2: "paper: 91.2", 5: "Tai et al. 2015, binary TreeLSTM: 51.0"}
FLAGS: Flags = {
    "classes": {"type": int, "choices": (2, 5), "default": 2},
    "sentences_only": {"action": "store_true", "help": "train without the phrases' labels"},
    "split_phrases": {
        "action": "store_true",
        "help": "train on each labelled phrase as an example, for a model that labels no nodes",
    },
}


def distinct_phrases(source: Any) -> list[tuple[dt.Tree, Any]]:
    nodes = (node for example in source.read() for node in thaw(example.inputs[0]))
    rows = ((freeze(node), node.target) for node in nodes if node.target is not None)
    return list({tuple(tree.words): (tree, label) for tree, label in rows}.values())


if __name__ == "__main__":
    with pipeline(__doc__, **FLAGS) as job:
        splits: dict[str, Any] = dt.datasets.sst(job.data_dir, classes=job.classes)
        split = "official test set"
        if job.split_phrases:
            if job.sentences_only:
                raise dt.InputError("choose one of --sentences-only and --split-phrases")
            splits["train"] = distinct_phrases(splits["train"])
            split += ", trained on phrases as examples"
        phrases = not (job.sentences_only or job.split_phrases)
        job.run(
            "classify",
            splits,
            split=split,
            published={"accuracy": PUBLISHED[job.classes]},
            tuned={} if phrases else {"node_loss": 0.0},
            paper={"node_loss": 1.0 * phrases, "epochs": 12},
            contextual={"node_loss": 0.3 * phrases, "epochs": 4},
        )
