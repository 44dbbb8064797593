"""An experiment's results as text, beside the published ones."""

from __future__ import annotations

from collections.abc import Mapping

from dgl_treelstm.tasks.protocol import Metrics

#: How a score is printed: its factor and its decimals.
_PERCENT, _RATIO = (100, 1), (1, 2)
#: The scores worth printing.
_SHOWN = {
    "accuracy": _PERCENT,
    "reranked_accuracy": _PERCENT,
    "micro_f1": _PERCENT,
    "pearson": (1, 3),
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


def _figure(metrics: Metrics, key: str) -> str:
    """A score as text, with its standard deviation if there were several runs."""
    factor, decimals = _SHOWN[key]
    values = [metrics[key], metrics["deviation"][key]] if "deviation" in metrics else [metrics[key]]
    return " ± ".join(f"{factor * value:.{decimals}f}" for value in values)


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
    if part := metrics.get("breakdown"):
        pairs = zip(part["sizes"], part["accuracy"], strict=True)
        lines.append(f"by {part['by']}: " + ", ".join(f"{n}: {100 * x:.1f}" for n, x in pairs))
    signature = [f"{key}:{value}" for key, value in metrics["signature"].items()]
    lines.append("signature: " + "|".join(signature))
    lines += [f"{key}: {value}" for key, value in metrics.items() if key.endswith("_signature")]
    return "\n".join(lines)


def _verdict(metrics: Metrics, baseline: Metrics) -> str:
    """Whether an accuracy differs from the baseline's by more than the seeds' noise."""
    from scipy.stats import ttest_ind_from_stats

    if metrics is baseline or "deviation" not in metrics:
        return ""
    own, other = (
        (each["accuracy"], each["deviation"]["accuracy"], len(each["runs"]))
        for each in (metrics, baseline)
    )
    differs = ttest_ind_from_stats(*own, *other, equal_var=False).pvalue < 0.05
    return " (differs)" if differs else " (noise)"


def comparison_table(
    results: Mapping[str, Mapping[str, Metrics]], published: Mapping[str, Mapping[str, float]]
) -> str:
    """A table of accuracy by variant and dataset, each variant tested against the first."""
    baseline = next(iter(results.values()))
    lines = [
        f"| model | parameters | {' | '.join(f'{name} | paper' for name in baseline)} |",
        "|---" * (2 + 2 * len(baseline)) + "|",
    ]
    for variant, by_dataset in results.items():
        cells = [variant, f"{next(iter(by_dataset.values()))['parameters']:,}"]
        for name, metrics in by_dataset.items():
            cells.append(_figure(metrics, "accuracy") + _verdict(metrics, baseline[name]))
            cells.append(str(published.get(variant, {}).get(name, "")))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + (
        "\n\n(noise): the difference from the first row is within the seeds' noise, "
        "by Welch's t-test at 5%."
    )
