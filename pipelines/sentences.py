"""What the pipelines of the first paper's sentence datasets share."""

from typing import Any

from dgl_treelstm.tools.cli.pipeline import Pipeline


def for_leaf_lstm(job: Pipeline, **values: Any) -> dict[str, Any]:
    """Settings that were tuned for TagHyperTreeLSTM and the LSTM, whose words are read both ways.

    Any other model keeps its defaults: to a cell, ``bidirectional`` means a downward pass.
    """
    if getattr(job, "cell", "") or getattr(job, "model", "lstm") not in ("tag-hyper", "lstm"):
        return {}
    return {"bidirectional": True, **values}
