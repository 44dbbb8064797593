"""The defaults of the tasks that encode. They were chosen on development data."""

from __future__ import annotations

from typing import Any

from dgl_treelstm.support.settings import Values

TUNED: Values = {
    "learning_rate": 8e-3,
    "schedule": "linear",
    "weight_decay": 0.1,
    "label_smoothing": 0.1,
    "dropout": 0.3,
    "input_dropout": 0.3,
    "word_dropout": 0.05,
    "averaging": 1.0,
    "epochs": 12,
    "batch_nodes": 30_000,
}
LIGHTLY_REGULARISED: Values = TUNED | {
    "dropout": 0.1,
    "input_dropout": 0.1,
    "word_dropout": 0.0,
    "learning_rate": 6e-3,
}


def recipes_from(tuned: Values, **contextual: Any) -> dict[str, Values]:
    """The three recipes, given the tuned one and the task's changes to the contextual one."""
    paper = {"optimizer": "adadelta", "learning_rate": 1.0, "epochs": 20}
    encoder = {"vectors": "hf:FacebookAI/roberta-base", "learning_rate": 2e-3, "epochs": 8}
    return {
        "tuned": tuned,
        "paper": paper | {"candidate": "sigmoid", "unit_scale": False},
        "contextual": tuned | encoder | contextual,
    }
