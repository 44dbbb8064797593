"""An experiment's results as text, beside the published ones."""

from __future__ import annotations

from collections.abc import Mapping

from dgl_treelstm.tasks.protocol import Metrics

#: The scores worth printing, with their factor and decimals.
_SHOWN = {
    "accuracy": (100, 1),
    "reranked_accuracy": (100, 1),
    "micro_f1": (100, 1),
    "pearson": (1, 3),
    "q_error_median": (1, 2),
    "q_error_mean": (1, 2),
    "q_error_90": (1, 2),
    "coverage": (100, 1),
    "map_at_r": (100, 1),
    "mrr": (100, 1),
    "label_accuracy": (100, 1),
    "structure_accuracy": (100, 1),
    "exact_match": (100, 1),
    "bleu": (1, 1),
    "chrf": (1, 1),
    "bleu1_fall": (100, 1),
    "bleu2_fall": (100, 1),
    "ill_formed": (100, 1),
    "forbidden_targets": (100, 1),
    "without_value": (100, 1),
}


def _figure(metrics: Metrics, key: str) -> str:
    factor, decimals = _SHOWN[key]
    spread = (
        f" ± {factor * metrics['deviation'][key]:.{decimals}f}" if "deviation" in metrics else ""
    )
    return f"{factor * metrics[key]:.{decimals}f}{spread}"


def headline(metrics: Metrics) -> str:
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
    return "\n".join(
        [
            *lines,
            "signature: " + "|".join(signature),
            *(f"{key}: {value}" for key, value in metrics.items() if key.endswith("_signature")),
        ]
    )


def comparison_table(
    results: Mapping[str, Mapping[str, Metrics]], published: Mapping[str, Mapping[str, float]]
) -> str:
    """A table of accuracy by variant and dataset, each variant tested against the first."""
    from scipy.stats import ttest_ind_from_stats

    baseline = next(iter(results.values()))
    lines = [
        f"| model | parameters | {' | '.join(f'{name} | paper' for name in baseline)} |",
        "|---" * (2 + 2 * len(baseline)) + "|",
    ]
    for variant, by_dataset in results.items():
        cells = [variant, f"{next(iter(by_dataset.values()))['parameters']:,}"]
        for name, metrics in by_dataset.items():
            verdict = ""
            if by_dataset is not baseline and "deviation" in metrics:
                samples = [
                    value
                    for m in (metrics, baseline[name])
                    for value in (m["accuracy"], m["deviation"]["accuracy"], len(m["runs"]))
                ]
                verdict = (
                    " (differs)"
                    if ttest_ind_from_stats(*samples, equal_var=False).pvalue < 0.05
                    else " (noise)"
                )
            cells += [
                _figure(metrics, "accuracy") + verdict,
                str(published.get(variant, {}).get(name, "")),
            ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(
        [
            *lines,
            "",
            "(noise): the difference from the first row is within the seeds' noise, "
            "by Welch's t-test at 5%.",
        ]
    )
