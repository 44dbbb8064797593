"""What an experiment writes and measures for some tasks, beside their metrics."""

from __future__ import annotations

import random
from pathlib import Path
from typing import Any

from dgl_treelstm.data.preparation import as_given
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.support.files import write_text
from dgl_treelstm.tasks.protocol import Metrics
from dgl_treelstm.tasks.runner import Outcome
from dgl_treelstm.training.inference.calls import inference
from dgl_treelstm.training.inference.trained import TrainedModel
from dgl_treelstm.trees.drawing import draw

FILES: tuple[str, ...] = ("hypotheses.txt", "references.txt", "comparison.svg")


def extra_scores(
    model: TrainedModel, test: Any, scores: Metrics, outcomes: list[Outcome], folder: Path
) -> Metrics:
    """Write the task's own files into the folder, and return its further scores."""
    if model.task == "regress":
        return {"points": model.network.plot_points([outcome.row for outcome in outcomes])}
    if model.task == "translate":
        write_text(folder / "hypotheses.txt", "".join(f"{each.predicted}\n" for each in outcomes))
        write_text(folder / "references.txt", "".join(f"{each.gold}\n" for each in outcomes))
        return _robustness(model, test, scores)
    if model.task == "reconstruct":
        shown = [tree for outcome in outcomes[:20] for tree in (outcome.gold, outcome.predicted)]
        captions = ["reference", "result"] * (len(shown) // 2)
        draw(shown, folder / "comparison.svg", captions=captions, columns=2)
    return {}


def _robustness(model: TrainedModel, test: Any, scores: Metrics) -> Metrics:
    """Between sentences, replace one source word at random, parse anew, and see BLEU fall."""
    run, rng, pairs = inference(model, 1000), random.Random(0), []
    known = model.vocabularies["words"].items
    if not known or {model.settings[name] for name in ("kind", "targets")} != {"sentences"}:
        return {}
    for chunk in run.prepared_batches(test, run.needs(True)):
        for example in (item for item in chunk if isinstance(item, Example)):
            words = example.inputs[0].words
            words[rng.randrange(len(words))] = rng.choice(known)
            pairs.append((words, as_given(example, 1)))
    noisy = model.evaluate(pairs, batch_size=64)
    return {
        f"{key}_fall": 1 - noisy[key] / scores[key] if scores[key] else 0.0
        for key in ("bleu1", "bleu2")
    }
