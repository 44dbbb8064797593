"""``demo``: the main job in small, with no network and no parser."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import suppress
from itertools import count
from pathlib import Path

from dgl_treelstm.data.splits import hold_out
from dgl_treelstm.support.files import write_text
from dgl_treelstm.support.logs import log


def _new_folder() -> Path:
    """``runs/demo``, or else the first of ``runs/demo-2`` and so on that does not exist."""
    Path("runs").mkdir(exist_ok=True)
    names = (Path("runs", f"demo-{number}" if number > 1 else "demo") for number in count(1))
    while True:
        with suppress(FileExistsError):
            (folder := next(names)).mkdir()
            return folder


def demo(_: Namespace) -> None:
    """Train on bundled questions through DGL's prop_nodes, and keep the model in runs/demo."""
    import torch

    from dgl_treelstm.datasets.bundled import questions
    from dgl_treelstm.training.fitting import fit

    # So small a model gains nothing from more threads, and one on a busy core stalls the rest.
    torch.set_num_threads(1)
    examples = questions()
    train, test = (
        [examples[index] for index in part]
        for part in hold_out([label for _, label in examples], examples, 0.2, seed=0)
    )
    print(
        f"Training TagHyperTreeLSTM with DGL's prop_nodes on {len(train)} model-written questions.",
        flush=True,
    )
    model = fit(
        "classify",
        train,
        engine="prop_nodes",
        epochs=16,
        word_width=64,
        batch_size=16,
        learning_rate=0.006,
        word_dropout=0.1,
    )
    metrics = model.evaluate(test)
    print(
        f"\nHeld-out accuracy: {metrics['accuracy']:.1%} on {metrics['examples']} questions "
        f"in {len(metrics['labels'])} classes.\n"
    )
    shown = test[:: len(test) // 3][:3]
    for (tree, label), row in zip(shown, model.predict([tree for tree, _ in shown]), strict=True):
        print(
            f"{' '.join(tree.words)}\n  predicted {row['label']} "
            f"({row['probabilities'][row['label']]:.0%}), labelled {label}\n{tree}\n"
        )
    program = os.environ.get("DGL_TREELSTM_PROGRAM", "dgl-treelstm")
    try:
        model.save(folder := _new_folder())
        new = (folder / "questions.txt").as_posix()
        write_text(new, "".join(f"{tree.to_brackets()}\n" for tree, _ in test[:: len(test) // 10]))
    except OSError as error:
        log.warning("the model is not kept, as the folder runs cannot be written here: %s", error)
    else:
        kept = folder.as_posix()
        print(
            f"The model is in {kept}, with some held-out questions. Try it:\n"
            f"  {program} predict {kept} {new}\n"
            f"  {program} explain {kept} {new} --out {kept}/explained.html\n"
        )
    print(
        f"Then, with a table of your own that has the columns label and text:\n"
        f"  {program} train classify --train yours.csv --out "
        "runs/yours\n"
        f"'{program} doctor' checks the set-up, and docs/tour.md shows the Python side."
    )
