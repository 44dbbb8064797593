"""The ``dgl-treelstm`` program."""

from __future__ import annotations

import argparse
import atexit
from collections.abc import Sequence

from dgl_treelstm import __version__
from dgl_treelstm.support.start_up import skip_last_collection

from . import (
    cache_command,
    compare_command,
    doctor,
    export_command,
    model_commands,
    search_commands,
    tree_commands,
)
from .console import console
from .demo import demo
from .flags import add_command


def parser() -> argparse.ArgumentParser:
    """The parser of all commands. Each puts its function in the attribute ``run``."""
    top = argparse.ArgumentParser(
        prog="dgl-treelstm",
        description="Tree-structured neural networks on DGL.",
        allow_abbrev=False,
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    add_command(commands, demo)
    groups = doctor, tree_commands, model_commands, compare_command
    for group in (*groups, search_commands, export_command, cache_command):
        group.add_commands(commands)
    return top


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command in ``argv``, or else the one that this process was started with."""
    if argv is None:
        atexit.register(skip_last_collection)
    with console():
        arguments = parser().parse_args(argv)
        arguments.run(arguments)
