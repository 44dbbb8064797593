"""The command ``compare``."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.tasks import TASKS
from dgl_treelstm.training.experiments.names import BASELINES
from dgl_treelstm.training.flat_settings import SPECS, check_names

from .flags import add_command, add_run_flags, given_settings
from .model_commands import data_of

_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def _values(name: str, text: str) -> list[Any]:
    """The values of a setting that stand between commas, each in the setting's type."""
    kind, parts = type(SPECS[name].default), [part.strip() for part in text.split(",")]
    try:
        if kind is dict:
            return list(json.loads(f"[{text}]"))
        if kind is bool:
            return [_SWITCHES[part.lower()] for part in parts]
        return list(map(kind if kind in (int, float) else str, parts))
    except (KeyError, ValueError):
        wanted = {dict: "JSON objects", bool: "true and false", int: "whole numbers"}
        raise InputError(
            f"--vary {name} takes {wanted.get(kind, 'numbers')}, not {text!r}"
        ) from None


def _varied(given: list[str]) -> dict[str, list[Any]]:
    """From each ``--vary NAME=A,B`` to the setting's values."""
    found: dict[str, list[Any]] = {}
    for each in given:
        name, _, text = each.partition("=")
        if not text:
            raise InputError(
                f"--vary takes a setting and its values, as cell=gru,binary, not {each!r}"
            )
        check_names([name := name.strip().lstrip("-").replace("-", "_")])
        found.setdefault(name, []).extend(_values(name, text))
    return found


def given_seeds(arguments: Namespace) -> int | list[int] | None:
    """What ``--seeds`` says: how many seeds to run, or which."""
    if not arguments.seeds:
        return None
    try:
        numbers = [int(number) for number in ",".join(arguments.seeds).split(",")]
    except ValueError:
        return 0
    return numbers if len(numbers) > 1 else numbers[0]


def add_repeat_flags(parser: ArgumentParser, usual_seeds: str, usual_jobs: str) -> None:
    """Add ``--seeds`` and ``--jobs``, with their defaults in words."""
    seeds = f"how many seeds to run, or a list of them; by default {usual_seeds}"
    parser.add_argument("--seeds", nargs="+", metavar="N", help=seeds)
    jobs = f"how many runs go at once; by default {usual_jobs}"
    parser.add_argument("--jobs", type=int, metavar="N", help=jobs)


def compare(arguments: Namespace) -> None:
    """Find out whether a tree model beats simple baselines, and which settings help."""
    vary, settings = _varied(arguments.vary), given_settings(arguments)
    from dgl_treelstm.training.experiments import comparing

    if arguments.resume and arguments.overwrite:
        raise InputError("resume and overwrite exclude each other")
    train, test, dev = (
        data_of(getattr(arguments, x), arguments.task) for x in ("train", "test", "dev")
    )
    rows = comparing.compare(
        arguments.task,
        train,
        test,
        dev=dev,
        vary=vary,
        baselines={name.strip() for name in arguments.baselines.split(",")} - {"none", ""},
        metric=arguments.metric,
        folds=arguments.folds,
        seeds=given_seeds(arguments),
        jobs=arguments.jobs,
        out=arguments.out,
        resume=not arguments.overwrite,
        **settings,
    )
    if rows and arguments.json:
        print("\n".join(json.dumps(row, ensure_ascii=False) for row in rows))
        log.info("%s", rows.verdict)
    elif rows:
        print(rows)


def add_commands(commands: Any) -> None:
    """Add ``compare``."""
    own = add_command(commands, compare, usage="%(prog)s TASK --train FILE --out DIR [options]")
    own.add_argument("task", help=f"{', '.join(TASKS)}, or MODULE:CLASS for your own")
    files = {
        "--train": "labelled examples, as for train; without --test, they are cross-validated",
        "--test": "score the models on these examples",
        "--dev": "the validation set; by default each run holds out some training examples",
    }
    for name, text in files.items():
        own.add_argument(name, required=name == "--train", nargs="+", metavar="FILE", help=text)
    own.add_argument(
        "--vary",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME=A,B",
        help="add a candidate for each value of a setting; with several, for each combination",
    )
    own.add_argument(
        "--baselines",
        default=",".join(BASELINES),
        metavar="NAMES",
        help="which of constant, flat and sequence to run, or none; by default all",
    )
    own.add_argument("--metric", default="", metavar="NAME", help="the score to compare")
    own.add_argument("--folds", type=int, metavar="K", help="how many folds; by default 5")
    add_repeat_flags(own, "1, or 3 with --test", "as many as there are free cores")
    own.add_argument("--json", action="store_true", help="print a JSON line for each model")
    add_run_flags(own)
    for action in own._actions:
        action.help = {
            "out": "the folder for the tables, the plot and the finished runs",
            "resume": "keep the runs in --out whose data and settings are the same; the default",
            "overwrite": "do all runs again",
        }.get(action.dest, action.help)
