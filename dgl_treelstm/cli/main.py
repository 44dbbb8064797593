"""The ``dgl-treelstm`` program."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import __version__
from ..settings import TASKS
from . import model_commands, tree_commands
from .console import console
from .demo import demo
from .doctor import doctor
from .flags import FILE_FLAGS, add_run_flags, add_settings


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dgl-treelstm",
        description="Tree-structured neural networks on DGL.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(
        run: Callable[[argparse.Namespace], None],
        *settings: str,
        model: bool = False,
        file: bool = True,
    ) -> argparse.ArgumentParser:
        own = commands.add_parser(
            run.__name__, help=run.__doc__, description=run.__doc__, allow_abbrev=False
        )
        own.set_defaults(run=run)
        if model:
            own.add_argument("folder", type=Path, metavar="DIR", help="a saved model")
            own.add_argument(
                "--batch-size",
                type=int,
                default=64,
                dest="rows",
                metavar="N",
                help="examples computed together",
            )
            own.add_argument(
                "--cell",
                dest="own_cell",
                metavar="MODULE:CLASS",
                help="your own cell, if the model has one",
            )
            own.add_argument(
                "--allow-code", action="store_true", help="import the cell that the model names"
            )
            own.add_argument(
                "--vectors",
                dest="moved_vectors",
                metavar="SOURCE",
                help="where the model's vectors are now",
            )
            settings = (*FILE_FLAGS, "tokenizer", "workers", "engine", "device", *settings)
        if file:
            own.add_argument(
                "file", metavar="FILE", help="a file, a folder, or - for standard input"
            )
        add_settings(own, settings)
        return own

    command(demo, file=False)
    command(doctor, file=False)

    reading = ("format", "encoding", "tree_column", "skip_invalid", "keep_annotations")
    own = command(tree_commands.convert, *reading, "binarization", "lang")
    own.add_argument(
        "--to",
        choices=("brackets", "jsonl"),
        default="brackets",
        help="jsonl keeps everything that a tree holds",
    )
    shape = own.add_mutually_exclusive_group()
    shape.add_argument(
        "--binarize",
        action="store_true",
        help="give every node two children or none, as the models do",
    )
    shape.add_argument(
        "--unbinarize", action="store_true", help="remove the nodes that binarisation added"
    )
    own.add_argument(
        "--keep-unary",
        action="store_true",
        help="with --binarize, leave unary chains, so that it can be undone",
    )
    own.add_argument(
        "--constituents",
        action="store_true",
        help="project dependency trees to phrases, as brackets always do",
    )
    own.add_argument(
        "--add-tags", action="store_true", dest="tag", help="tag untagged bracketings with spaCy"
    )

    own = command(
        tree_commands.parse,
        "lang",
        "tokenizer",
        "binarization",
        "encoding",
        "skip_invalid",
        "workers",
    )
    own.add_argument(
        "--no-binarize",
        action="store_false",
        dest="binarize",
        help="keep wide nodes and unary chains",
    )
    own.add_argument(
        "--tokenized",
        action="store_const",
        const="whitespace",
        dest="tokenizer",
        default=argparse.SUPPRESS,
        help="short for --tokenizer whitespace",
    )

    own = command(tree_commands.draw, *reading)
    own.add_argument("--out", type=Path, required=True, metavar="X.svg")
    own.add_argument(
        "--limit", type=int, default=50, metavar="N", help="draw only the first N trees (50)"
    )

    own = command(model_commands.train, file=False)
    own.add_argument("task", choices=TASKS)
    own.add_argument(
        "--train",
        required=True,
        nargs="+",
        metavar="FILE",
        help="a file or folder; to translate, also two line-aligned files",
    )
    own.add_argument(
        "--dev",
        nargs="+",
        metavar="FILE",
        help="chooses the best epoch; by default a share of --train is held out",
    )
    own.add_argument(
        "--plot", action="store_true", help="draw the learning curves and the confusion matrix"
    )
    add_run_flags(own)

    generation = ("beam", "length_penalty", "max_nodes", "max_depth")
    own = command(model_commands.evaluate, "label_column", *generation, model=True)
    own.add_argument(
        "references", nargs="?", metavar="REFERENCES", help="translations, line-aligned with FILE"
    )
    own.add_argument("--json", action="store_true", help="print one JSON object")

    own = command(model_commands.predict, *generation, model=True)
    mode = own.add_mutually_exclusive_group()
    mode.add_argument("--nodes", action="store_true", help="also label every node")
    mode.add_argument(
        "--sample", type=int, metavar="SEED", help="draw each tree from the model's distribution"
    )

    command(model_commands.embed, model=True).add_argument(
        "--out", type=Path, required=True, metavar="X.npy"
    )

    own = command(model_commands.explain, model=True)
    own.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="X.html",
        help="a page, or its data if the name ends in .json",
    )
    own.add_argument(
        "--limit",
        type=int,
        default=100,
        metavar="N",
        help="draw only the first N examples (100); the table counts all",
    )
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    with console():
        arguments = _parser().parse_args(argv)
        arguments.run(arguments)
