"""The commands that train or use a model."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import write_json, write_rows
from dgl_treelstm.support.logs import figure, log, progress
from dgl_treelstm.support.outputs import Output, check_output
from dgl_treelstm.support.start_up import without_garbage_collection
from dgl_treelstm.tasks import TASKS
from dgl_treelstm.training.flat_settings import SPECS, flag
from dgl_treelstm.training.saving.loading import is_exported, load

from .flags import add_command, add_file, add_run_flags, given_settings
from .task_help import TaskHelp


def data_of(paths: list[str] | None, task: str) -> Any:
    """What ``fit`` and ``evaluate`` take for the paths that were given."""
    if paths and len(paths) > 1 + (task == "translate"):
        raise InputError("give one file or folder; only translate takes two, line-aligned")
    return paths and (paths[0] if len(paths) == 1 else paths)


@without_garbage_collection()
def open_model(arguments: Namespace, may_be_file: bool = False) -> tuple[Any, dict[str, Any]]:
    """Load the model that a command names. Returns it with the options of its call."""
    if is_exported(arguments.folder) and not may_be_file:
        raise InputError("this command needs a saved model's folder, not a file", arguments.folder)
    options = given_settings(arguments)
    machine = {name: options.pop(name) for name in ("device", "engine") if name in options}
    model = load(
        arguments.folder,
        vectors=arguments.moved_vectors,
        cell=arguments.own_cell,
        decoder_cell=arguments.own_decoder_cell,
        model=arguments.own_model,
        parser=arguments.own_parser,
        task=arguments.own_task,
        allow_code=arguments.allow_code,
        **machine,
    )
    return model, options


def _inference(arguments: Namespace) -> Any:
    """Start a call of a saved model or of an exported file."""
    model, options = open_model(arguments, may_be_file=True)
    from dgl_treelstm.training.inference.calls import inference

    return inference(model, arguments.rows, **options)


def _plain(value: Any) -> Any:
    """JSON's value for a tensor, an array or a tree, which the rows of a user's task may hold."""
    for method in ("tolist", "to_brackets"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise InputError(f"the task's results must be JSON values to be printed, not {value!r:.60}")


def _shown(value: Any) -> str:
    return figure(value) if isinstance(value, float) else str(value)


def page_kind(out: Path) -> Output:
    """Whether an explanation is written to this file as a page or as JSON."""
    return Output.PAGE_DATA if out.suffix == ".json" else Output.PAGE


def save_page(explanation: Any, out: Path) -> None:
    """Write an explanation in the form that the file's name asks for."""
    if page_kind(out) is Output.PAGE:
        explanation.save(out)
    else:
        write_json(out, explanation.to_dict(), Output.PAGE_DATA)


def train(arguments: Namespace) -> None:
    """Train a model and save it."""
    from dgl_treelstm.training.epochs.team import is_leader
    from dgl_treelstm.training.experiments.plots import PLOTS, plot_run
    from dgl_treelstm.training.fitting import fit
    from dgl_treelstm.training.saving.ownership import check_ours

    task, out = arguments.task, arguments.out
    data = data_of(arguments.train, task), data_of(arguments.dev, task)
    if arguments.plot:
        check_ours(out, PLOTS)
    model = fit(
        task,
        *data,
        out=out,
        resume=arguments.resume,
        overwrite=arguments.overwrite,
        **given_settings(arguments),
    )
    if is_leader():
        metrics, key = model.metrics, model.metrics["select"]
        if arguments.plot:
            plot_run(out, [metrics["history"]], key, metrics["dev"])
        saved = f"saved {out}: epoch {metrics['best_epoch']} of {metrics['epochs']}"
        if metrics["dev"]:
            saved += f", development {key.replace('_', ' ')} {_shown(metrics['dev'][key])}"
        print(saved)


def evaluate(arguments: Namespace) -> None:
    """Score a model on labelled examples."""
    model, options = open_model(arguments)
    data = data_of([path for path in (arguments.file, arguments.references) if path], model.task)
    metrics = model.evaluate(data, batch_size=arguments.rows, **options)
    if arguments.json:
        print(json.dumps(metrics, ensure_ascii=False, default=_plain))
        return
    for name, value in metrics.items():
        if not isinstance(value, list):
            print(f"{name}: {_shown(value)}")


def predict(arguments: Namespace) -> None:
    """Print a model's prediction for each input, as a line of JSON."""
    if arguments.sampling_temperature != 1 and arguments.sample is None:
        raise InputError("--temperature applies only with --sample")
    run = _inference(arguments)
    if arguments.nodes:
        rows = run.node_rows(arguments.file)
    elif arguments.sample is not None:
        rows = run.samples(arguments.file, arguments.sample, arguments.sampling_temperature)
    else:
        rows = run.rows(arguments.file)
    for row in progress(rows, "predicting"):
        print(json.dumps(row, ensure_ascii=False, default=_plain), flush=True)


def embed(arguments: Namespace) -> None:
    """Write each input's embedding to a NumPy file."""
    check_output(arguments.out, Output.VECTORS, arguments.file)
    vectors = _inference(arguments).embeddings(arguments.file)
    shape = write_rows(arguments.out, progress(vectors, "embedding"))
    log.info("%s: wrote an array of shape %s", arguments.out, shape)


def explain(arguments: Namespace) -> None:
    """Show how a model came to its predictions, as a web page."""
    from dgl_treelstm.tools.inspection import explaining

    check_output(arguments.out, page_kind(arguments.out), arguments.file)
    model, options = open_model(arguments)
    explanation = explaining.explain(
        model, arguments.file, limit=arguments.limit, batch_size=arguments.rows, **options
    )
    save_page(explanation, arguments.out)
    log.info(
        "%s: shows %d of %d examples", arguments.out, len(explanation.examples), explanation.count
    )


def add_model_flags(own: ArgumentParser) -> None:
    """Add the flags that :func:`open_model` reads, except for ``folder``."""
    for role in ("task", "cell", "decoder_cell", "model", "parser"):
        own.add_argument(
            flag(role),
            dest=f"own_{role}",
            metavar="MODULE:CALLABLE" if role == "parser" else "MODULE:CLASS",
            help=f"your own {role.replace('_', ' ')}, if it was trained with one",
        )
    own.add_argument(
        "--allow-code",
        action="store_true",
        help="import the custom code that the saved model names; only for a model that you trust",
    )
    own.add_argument(
        "--vectors",
        dest="moved_vectors",
        metavar="SOURCE",
        help="where the model's pretrained vectors are now, if they have moved; or none",
    )


def add_model_command(
    commands: Any, run: Callable[[Namespace], None], settings: Iterable[str], **options: Any
) -> ArgumentParser:
    """Add a command that runs a saved model on batches of examples."""
    own = add_command(commands, run, *settings, "engine", "device", **options)
    own.add_argument(
        "--batch-size",
        type=int,
        default=64,
        dest="rows",
        metavar="N",
        help="the number of examples in a batch",
    )
    add_model_flags(own)
    return own


def settings_of(command: str) -> set[str]:
    """The settings that a call of this command may change."""
    return {name for name, spec in SPECS.items() if command in spec.commands}


def add_commands(commands: Any) -> None:
    """Add ``train``, ``evaluate``, ``predict``, ``embed`` and ``explain``."""

    def command(run: Callable[[Namespace], None], model: str = "a saved model") -> ArgumentParser:
        own = add_model_command(commands, run, settings_of(run.__name__))
        own.add_argument("folder", type=Path, metavar="DIR", help=model)
        add_file(own)
        return own

    or_file = "a saved model, or its ONNX file"
    usage = "%(prog)s TASK --train FILE --out DIR [settings]"
    own = add_command(commands, train, add_help=False, usage=usage)
    own.add_argument(
        "-h",
        "--help",
        action=TaskHelp,
        nargs=0,
        help="show this help; after TASK, show only that task's settings, with their defaults",
    )
    own.add_argument("task", help=f"{', '.join(TASKS)}, or MODULE:CLASS for your own")
    own.add_argument(
        "--train",
        required=True,
        nargs="+",
        metavar="FILE",
        help="the training data: a file or a folder, or for translate two line-aligned files",
    )
    own.add_argument(
        "--dev",
        nargs="+",
        metavar="FILE",
        help="the validation set; by default a share of --train is held out",
    )
    own.add_argument(
        "--plot",
        action="store_true",
        help="draw the learning curves, and the confusion matrix or predicted against true scores",
    )
    add_run_flags(own)

    own = command(evaluate)
    own.add_argument(
        "references", nargs="?", metavar="REFERENCES", help="translations, line-aligned with FILE"
    )
    own.add_argument("--json", action="store_true", help="print one JSON object")

    own = command(predict, or_file)
    mode = own.add_mutually_exclusive_group()
    mode.add_argument("--nodes", action="store_true", help="also predict for every node")
    mode.add_argument(
        "--sample",
        type=int,
        metavar="SEED",
        help="sample each tree from the model, in place of beam search",
    )
    own.add_argument(
        "--temperature",
        dest="sampling_temperature",
        type=float,
        default=1.0,
        metavar="X",
        help="the temperature for --sample; higher values give more varied trees",
    )

    command(embed, or_file).add_argument("--out", type=Path, required=True, metavar="X.npy")

    own = command(explain)
    own.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="X.html",
        help="the web page to write; a name that ends in .json gets its data instead",
    )
    own.add_argument(
        "--limit",
        type=int,
        default=100,
        metavar="N",
        help="explain only the first N examples (100); the table of neurons still uses all",
    )
