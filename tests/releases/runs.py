"""Tiny runs of every kind of model, in public calls alone.

With a release first on the import path, ``python tests/releases/runs.py tests/saved_models/vN``
stores those that its format lacks.
"""

import itertools
import json
import math
import signal
import sys
from pathlib import Path
from unittest import mock

import torch

import dgl_treelstm as dt

T = dt.Tree.from_brackets
A, B = T("(S (A yes) (B no))"), T("(S (B no) (S (A yes) (B no)))")
BARE = T("(S (A yes) (C))")
ROWS = {
    "classify": [(A, "a"), (B, "b")],
    "match": [(A, B, "a"), (B, B, "b")],
    "regress": [(A, 1), (B, 2)],
    "reconstruct": [A, B],
    "translate": [(A, B), (B, A)],
}
TAGGED = [T("(S (A yes) (B no))").replace(targets=("a", "b", "a"))]
SIZES = {"hidden_width": 2, "tag_width": 2, "word_width": 2, "epochs": 1}
#: An encoder of this name is made in the current folder by ``write_encoder``.
ENCODER = "hf:encoder"
RUNS = {
    **{task: (task, {}) for task in ROWS},
    "cell": ("classify", {"cell": "child-sum", "bidirectional": True, "readout": "attention"}),
    "cell-on-tags": ("classify", {"cell": "tag-gated", "inputs": "tags"}),
    "lstm": ("classify", {"model": "lstm"}),
    "linear": ("match", {"model": "linear"}),
    "paper": ("classify", {"recipe": "paper", "hyper_input": "both", "leaf_lstm": False}),
    "rae": ("reconstruct", {"model": "rae"}),
    "tree2tree": ("reconstruct", {"model": "tree2tree", "cell": "gru"}),
    "lstm-attention": ("translate", {"model": "lstm-attention"}),
    "hf": ("classify", {"vectors": ENCODER}),
    "hf-translate": ("translate", {"vectors": ENCODER}),
}
SINCE_FORMAT_2 = {
    "tag": ("tag", {}),
    "gumbel": ("classify", {"model": "gumbel"}),
    "bilstm": ("classify", {"model": "bilstm"}),
    "transformer": ("classify", {"model": "transformer", "model_options": {"heads": 1}}),
    "two-way": ("classify", {"bidirectional": True, "readout": "max"}),
    "two-way-lstm": ("classify", {"model": "lstm", "bidirectional": True}),
    "joined": ("classify", {"cell": "gated-recursive", "inputs": "words+tags"}),
    "copying": ("translate", {"targets": "trees", "copy": True}),
}
#: Formats 1 and 2 read these features as they stand.
SIZED = [(A.replace(features=[[3.0**n], [n], [1]]), 2.0**n) for n in range(8)]
NAMED = (
    [
        (
            A.replace(
                features=[[3.0**n, n], [1, math.nan], [3.0**n, 0]],
                feature_names=["cost", "size"],
                bags=[["a"], ["a", "b"], []],
                target_values=[[n], [1], [2.0**n]],
                target_names=["time"],
            ),
            2.0**n,
        )
        for n in range(8)
    ]
    if hasattr(A, "bags")
    else []
)
DAGS = (
    [(dt.Dag([(0, 1), (0, 2), (1, 2)][: 2 + n % 2], ["in", "a", "b"]), n) for n in range(4)]
    if hasattr(dt, "Dag")
    else []
)
#: These are trained on their own rows, and asked about the first two.
OWN_ROWS = {"features": SIZED, "named-features": NAMED, "dags": DAGS}
BY_FORMAT = {
    "v1": RUNS,
    "v2": RUNS | SINCE_FORMAT_2,
    "more-of-v2": {"features": ("regress", {"cell": "child-sum"})},
    "v3": {"regress": RUNS["regress"], "named-features": ("regress", {"interval": 0.5})},
    "v4": {name: (RUNS | SINCE_FORMAT_2)[name] for name in (*ROWS, "tag", "copying")}
    | {"named-features": ("regress", {"interval": 0.5}), "dags": ("regress", {})},
}
#: These keep their checkpoints.
RESUMED = ("classify", "features", "named-features")
#: Stopped within the second epoch. It has a leaf without a word, and every kind of randomness.
MID_RUN = SIZES | {"cell": "binary", "head_width": 2, "epochs": 3, "batch_size": 2}
MID_RUN_ROWS = [(A, "a"), (B, "b"), (BARE, "a")] * 4


def write_encoder():
    """A BERT whose weights follow from a formula, so that none need be stored."""
    import transformers

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "yes", "no"]
    sizes = {"hidden_size": 4, "intermediate_size": 4, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=len(pieces), num_hidden_layers=2, num_attention_heads=1, **sizes
    )
    model = transformers.BertModel(config)
    for name, parameter in model.named_parameters():
        values = torch.sin(len(name) + torch.arange(parameter.numel()) ** 2.0)
        parameter.data = (values * 16).round().div(16).view_as(parameter)
    model.save_pretrained("encoder")
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("encoder")


def outputs(model, name=""):
    inputs = [(A, B)] if model.task == "match" else [A, B]
    inputs = [tree for tree, _ in OWN_ROWS.get(name, ())[:2]] or inputs
    rows = model.predict(
        inputs, **{"max_nodes": 7} if model.task in ("reconstruct", "translate") else {}
    )
    found = [row.get("probabilities", {"": row.get("score")}) for row in rows]
    if model.task == "tag":
        found = [node for tree in found for node in tree]
    numbers = [value for each in found for value in each.values()]
    numbers += [row[bound] for row in rows for bound in ("low", "high") if bound in row]
    return {
        "choices": [row.get("label", row.get("labels", row.get("tree"))) for row in rows],
        "numbers": numbers + model.embed(inputs).ravel().tolist(),
    }


def fit_mid_run(**options):
    return dt.fit("classify", MID_RUN_ROWS, ROWS["classify"], **MID_RUN | options)


def _store(folder, model, *drop):
    (folder / "expected.json").write_text(json.dumps(outputs(model, folder.name)) + "\n")
    for name in (".lock", "log.csv", *drop):
        (folder / name).unlink(missing_ok=True)


def stopped_after(steps):
    """Within it, the process gets a signal in that step of training."""
    backward, count = torch.Tensor.backward, itertools.count(1)

    def counted(*arguments, **options):
        if next(count) == steps:
            signal.raise_signal(signal.SIGTERM)
        return backward(*arguments, **options)

    return mock.patch.object(torch.Tensor, "backward", counted)


def _store_mid_run(folder):
    whole = fit_mid_run()
    with stopped_after(9):
        try:
            fit_mid_run(out=folder)
        except KeyboardInterrupt:
            files = ("config.json", "model.safetensors", "vocabularies.json", "metrics.json")
            _store(folder, whole, *files)


if __name__ == "__main__":
    if "hf" in (runs := BY_FORMAT[Path(sys.argv[1]).name]) and not Path(sys.argv[1], "hf").exists():
        write_encoder()
    for name, (task, settings) in runs.items():
        if not (out := Path(sys.argv[1], name)).exists():
            head = {} if task in ("reconstruct", "translate") else {"head_width": 2}
            rows = OWN_ROWS.get(name) or ROWS.get(task, TAGGED)
            model = dt.fit(task, rows, rows, out=out, **SIZES | head | settings)
            _store(out, model, *["checkpoint.safetensors"] * (name not in RESUMED))
    if "classify" in runs and not (out := Path(sys.argv[1], "mid-run")).exists():
        _store_mid_run(out)
