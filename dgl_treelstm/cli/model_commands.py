"""The commands that train or use a model."""

from __future__ import annotations

import json
from argparse import Namespace
from typing import Any

from ..errors import InputError
from ..reporting import log, progress
from ..storage import write_json, write_rows
from .flags import given_settings


def _data(paths: list[str] | None, task: str) -> Any:
    if paths and len(paths) > 1 + (task == "translate"):
        raise InputError("give one file or folder; only translate takes two, line-aligned")
    return paths and (paths[0] if len(paths) == 1 else paths)


def _open(arguments: Namespace) -> tuple[Any, dict[str, Any]]:
    from ..training.saved import load

    options = given_settings(arguments)
    machine = {name: options.pop(name) for name in ("device", "engine") if name in options}
    model = load(
        arguments.folder,
        vectors=arguments.moved_vectors,
        cell=arguments.own_cell,
        allow_code=arguments.allow_code,
        **machine,
    )
    return model, options


def train(arguments: Namespace) -> None:
    """Train a model, and save its best epoch."""
    from ..training.devices import is_leader
    from ..training.fitting import fit
    from ..training.plots import plot_run

    task, out = arguments.task, arguments.out
    data = _data(arguments.train, task), _data(arguments.dev, task)
    model = fit(
        task,
        *data,
        out=out,
        resume=arguments.resume,
        overwrite=arguments.overwrite,
        **given_settings(arguments),
    )
    if is_leader():
        metrics, key = model.metrics, model._selection[0]
        if arguments.plot:
            plot_run(out, [metrics["history"]], key, metrics["dev"])
        print(
            f"saved {out}: epoch {metrics['best_epoch']} of {metrics['epochs']}, "
            f"development {key.replace('_', ' ')} {metrics['dev'][key]:.4f}"
        )


def evaluate(arguments: Namespace) -> None:
    """Score a model on labelled examples."""
    model, options = _open(arguments)
    data = _data([path for path in (arguments.file, arguments.references) if path], model.task)
    metrics = model.evaluate(data, batch_size=arguments.rows, **options)
    if arguments.json:
        print(json.dumps(metrics, ensure_ascii=False))
        return
    for name, value in metrics.items():
        if not isinstance(value, list):
            print(f"{name}: {value:.4f}" if isinstance(value, float) else f"{name}: {value}")


def predict(arguments: Namespace) -> None:
    """Print one JSON line for each input, in order."""
    model, options = _open(arguments)
    if arguments.nodes and model.task != "classify":
        raise InputError("--nodes needs a model for the task classify")
    if arguments.sample is not None and not hasattr(model, "sample"):
        raise InputError("--sample needs a model that generates trees")
    how = (
        model._predict_nodes
        if arguments.nodes
        else None
        if arguments.sample is None
        else model._sampler(arguments.sample)
    )
    for row in progress(
        model._predictions(arguments.file, arguments.rows, options, how), "predicting"
    ):
        print(json.dumps(row, ensure_ascii=False))


def embed(arguments: Namespace) -> None:
    """Write each input's vector to a NumPy file."""
    model, options = _open(arguments)
    shape = write_rows(
        arguments.out,
        progress(model._embeddings(arguments.file, arguments.rows, options), "embedding"),
    )
    log.info("%s: wrote an array of shape %s", arguments.out, shape)


def explain(arguments: Namespace) -> None:
    """Show what the hypernetwork's neurons respond to, as a web page."""
    from ..inspection import neurons

    model, options = _open(arguments)
    explanation = neurons.explain(
        model, arguments.file, limit=arguments.limit, batch_size=arguments.rows, **options
    )
    if arguments.out.suffix == ".json":
        write_json(arguments.out, explanation.to_dict())
    else:
        explanation.save(arguments.out)
    log.info(
        "%s: shows %d of %d examples", arguments.out, len(explanation.examples), explanation.count
    )
