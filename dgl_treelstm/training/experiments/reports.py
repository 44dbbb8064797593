"""An experiment's results as text, beside the published ones."""

from __future__ import annotations

from dgl_treelstm.support.logs import figure
from dgl_treelstm.tasks.protocol import Metrics

#: How a score is printed: its factor and its decimals.
_PERCENT, _RATIO = (100, 1), (1, 2)
#: The scores worth printing.
_SHOWN = {
    "accuracy": _PERCENT,
    "reranked_accuracy": _PERCENT,
    "micro_f1": _PERCENT,
    "pearson": (1, 3),
    "rmse": (1, 3),
    "gate_error": (1, 3),
    "q_error_median": _RATIO,
    "q_error_mean": _RATIO,
    "q_error_90": _RATIO,
    "coverage": _PERCENT,
    "map_at_r": _PERCENT,
    "mrr": _PERCENT,
    "label_accuracy": _PERCENT,
    "structure_accuracy": _PERCENT,
    "exact_match": _PERCENT,
    "bleu": (1, 1),
    "chrf": (1, 1),
    "bleu1_fall": _PERCENT,
    "bleu2_fall": _PERCENT,
    "ill_formed": _PERCENT,
    "forbidden_targets": _PERCENT,
    "without_value": _PERCENT,
}
#: The forms of further scores, by which models may be compared.
_ALSO_KNOWN = dict.fromkeys(("macro_f1", "recall_at_1", "recall_at_10"), _PERCENT)
_ALSO_KNOWN |= {"q_error_geometric_mean": _RATIO, "spearman": (1, 3)}


def factor_of(metric: str) -> int:
    """100 for a share, which is shown in percent, and otherwise 1."""
    return (_SHOWN | _ALSO_KNOWN).get(metric, _RATIO)[0]


def shown(metric: str, value: float) -> str:
    """A score as text, in the unit and with the decimals that are usual for its metric."""
    if form := (_SHOWN | _ALSO_KNOWN).get(metric):
        return f"{form[0] * value:.{form[1]}f}"
    return figure(value)


def _figure(metrics: Metrics, key: str) -> str:
    """A score as text, with its standard deviation if there were several runs."""
    values = [metrics[key], metrics["deviation"][key]] if "deviation" in metrics else [metrics[key]]
    return " ± ".join(shown(key, value) for value in values)


def headline(metrics: Metrics) -> str:
    """The main scores in one line, for the log."""
    return ", ".join(
        f"{key.replace('_', ' ')} {_figure(metrics, key)}" for key in _SHOWN if key in metrics
    )


def report(metrics: Metrics) -> str:
    """Our figures beside the published ones, then the signature."""
    published = metrics["published"]
    lines = [
        f"{key.replace('_', ' ')}: {_figure(metrics, key)}"
        + (f"  ({published[key]})" if key in published else "")
        for key in _SHOWN
        if key in metrics
    ]
    lines += [f"{name}: {headline(own)}" for name, own in metrics.get("baselines", {}).items()]
    if part := metrics.get("breakdown"):
        pairs = zip(part["sizes"], part["accuracy"], strict=True)
        lines.append(f"by {part['by']}: " + ", ".join(f"{n}: {100 * x:.1f}" for n, x in pairs))
    signature = [f"{key}:{value}" for key, value in metrics["signature"].items()]
    lines.append("signature: " + "|".join(signature))
    lines += [f"{key}: {value}" for key, value in metrics.items() if key.endswith("_signature")]
    return "\n".join(lines)
