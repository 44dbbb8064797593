"""Learning curves, confusion matrices, predicted against true scores, and comparisons."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import PathLike, replacing
from dgl_treelstm.support.outputs import Output

CURVES, CONFUSION, SCORES = PLOTS = ("curves.png", "confusion.png", "predicted.png")
BREAKDOWN = "breakdown.png"
_MOST_CLASSES = 40


def save_figure(figure: Any, path: Path) -> None:
    with replacing(path, Output.PLOT) as scratch:
        figure.savefig(scratch, format=path.suffix[1:] or "png")


def _figure(width: float, height: float) -> Any:
    import matplotlib.figure

    class Figure(matplotlib.figure.Figure):
        """A notebook shows a plain Figure only once pyplot is in use."""

        def _repr_png_(self) -> bytes:
            self.savefig(png := io.BytesIO(), format="png")
            return png.getvalue()

    return Figure(figsize=(width, height), layout="constrained")


def _curves(histories: list[tuple[str, list[dict[str, float]]]], metric: str) -> Any:
    """The training loss and the development score over the epochs, a line for each history."""
    from matplotlib.ticker import MaxNLocator

    titles = {"train_loss": "training loss"}
    if any(f"dev_{metric}" in history[0] for _, history in histories):
        titles[f"dev_{metric}"] = f"development {metric}"
    figure = _figure(4.5 * len(titles), 3.4)
    for place, (key, title) in enumerate(titles.items(), 1):
        axes = figure.add_subplot(1, len(titles), place)
        for _, rows in histories:
            axes.plot([row["epoch"] for row in rows], [row.get(key) for row in rows], marker=".")
        axes.set_title(title.replace("_", " "), parse_math=False)
        axes.set_xlabel("epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if any(names := [name for name, _ in histories]):
        # Before version 3.10, matplotlib drops a name that starts with an underscore.
        texts = axes.legend(axes.lines, ["name"] * len(names)).get_texts()
        for text, name in zip(texts, names, strict=True):
            text.set(text=name, parse_math=False)
    return figure


def learning_curve(models: Any, path: PathLike | None = None) -> Any:
    """Each epoch's training loss and development score, as a matplotlib ``Figure``.

    Args:
        models: A trained model, or a dict of several by name.
        path: Also write the picture to this ``.png``, ``.svg`` or ``.pdf`` file.

    Returns:
        The figure, which a notebook shows.
    """
    named = models if isinstance(models, Mapping) else {"": models}
    if not named or not all(getattr(model, "history", None) for model in named.values()):
        raise InputError("learning_curve takes a model that fit has trained, or a dict of them")
    metrics = sorted({each.metrics["select"] for each in named.values()})
    if len(metrics) > 1:
        raise InputError(
            f"the models' epochs were chosen by different metrics: {', '.join(metrics)}"
        )
    figure = _curves([(str(name), model.history) for name, model in named.items()], metrics[0])
    if path is not None:
        save_figure(figure, Path(path))
    return figure


def _predicted_against_true(points: list[list[float]], is_log: bool) -> Any:
    """A scatter plot. A log scale is linear below the least positive score, to show a zero."""
    figure, values = _figure(4.5, 4.5), np.array(points)
    axes, ends = figure.subplots(), [values.min(), values.max()]
    if is_log and ends[1] > 0:
        scale = {} if ends[0] > 0 else {"linthresh": values[values > 0].min()}
        for set_scale in (axes.set_xscale, axes.set_yscale):
            set_scale("symlog" if scale else "log", **scale)
    axes.plot(ends, ends, color="grey", linewidth=1)
    axes.scatter(*values.T, s=12, alpha=0.6)
    axes.set(xlabel="true", ylabel="predicted")
    return figure


def _confusion(counts: list[list[int]], labels: list[str]) -> Any:
    from sklearn.metrics import ConfusionMatrixDisplay

    size = 3 + 0.4 * len(labels)
    axes = _figure(size, size).subplots()
    display = ConfusionMatrixDisplay(np.array(counts))
    display.plot(ax=axes, cmap="Blues", values_format="d", colorbar=False, im_kw={"vmin": 0})
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    return axes.figure


def plot_run(
    folder: Path, histories: list[list[dict[str, float]]], metric: str, scores: dict[str, Any]
) -> None:
    """Write ``curves.png``, and ``predicted.png`` or ``confusion.png`` if the scores have one."""
    if histories:
        save_figure(_curves([("", history) for history in histories], metric), folder / CURVES)
    if points := scores.get("points"):
        is_log = bool({"q_error_median", "q_error_median_1"} & scores.keys())
        save_figure(_predicted_against_true(points, is_log), folder / SCORES)
    if "confusion" in scores and len(scores["labels"]) <= _MOST_CLASSES:
        save_figure(_confusion(scores["confusion"], scores["labels"]), folder / CONFUSION)


def plot_breakdown(folder: Path, measured: Mapping[str, Any]) -> None:
    """Write ``breakdown.png``: accuracy by size, with larger dots for more examples."""
    from matplotlib.ticker import MaxNLocator

    figure, most = _figure(5, 3.4), max(measured["examples"])
    axes, points = figure.subplots(), (measured["sizes"], [100 * x for x in measured["accuracy"]])
    axes.plot(*points, linewidth=1)
    axes.scatter(*points, s=[6 + 90 * count / most for count in measured["examples"]])
    axes.set(xlabel=measured["by"], ylabel="test accuracy", ylim=(0, 104))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    save_figure(figure, folder / BREAKDOWN)


def intervals(rows: Sequence[Mapping[str, Any]], factor: float, title: str, marked: str) -> Any:
    """A dot for each model's mean and a bar for its interval, with a line through ``marked``."""
    figure = _figure(6.5, 1.0 + 0.36 * len(rows))
    axes = figure.subplots()
    for place, row in enumerate(rows):
        if row["mean"] is None:
            continue
        low, mean, high = (factor * row[key] for key in ("low", "mean", "high"))
        color = "#0072b2" if row["model"] == marked else "#555555"
        axes.errorbar(mean, place, xerr=[[mean - low], [high - mean]], fmt="o", capsize=3, c=color)
        if row["model"] == marked:
            axes.axvline(mean, color=color, linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(rows)), [row["label"] for row in rows], parse_math=False)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel(title, parse_math=False)
    axes.grid(axis="x", color="#e5e5e5")
    return figure
