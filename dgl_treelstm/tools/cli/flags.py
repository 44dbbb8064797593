"""The flags that commands share, most of which are made from the settings."""

from __future__ import annotations

import argparse
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.files import read_json
from dgl_treelstm.support.settings import GROUPS
from dgl_treelstm.training.flat_settings import CODE, SPECS, check_names, checked, flag


def add_command(
    commands: Any, run: Callable[[argparse.Namespace], None], *settings: str, **options: Any
) -> argparse.ArgumentParser:
    """Add a command that is named and described after its function, with some settings' flags."""
    parser: argparse.ArgumentParser = commands.add_parser(
        run.__name__.replace("_", "-"),
        help=run.__doc__,
        description=run.__doc__,
        allow_abbrev=False,
        **options,
    )
    parser.set_defaults(run=run)
    add_settings(parser, settings)
    return parser


def add_file(parser: argparse.ArgumentParser) -> None:
    """Add the argument that names a command's input."""
    parser.add_argument("file", metavar="FILE", help="a file, a folder, or - for standard input")


def add_settings(
    parser: argparse.ArgumentParser, names: Iterable[str], grouped: bool = False
) -> None:
    """Add a flag for each of these settings.

    One that is not given leaves no attribute, so that a recipe or a saved model decides.
    """
    wanted = set(names)
    for title in GROUPS:
        group = parser.add_argument_group(title) if grouped else parser
        for name, spec in SPECS.items():
            if name in wanted and spec.group == title:
                group.add_argument(flag(name), default=argparse.SUPPRESS, **_flag_options(name))


def _flag_options(name: str) -> dict[str, Any]:
    """The options of ``add_argument`` that fit a setting's type."""
    spec = SPECS[name]
    kind, options = type(spec.default), {"help": spec.help}
    if kind is bool:
        return options | {"action": argparse.BooleanOptionalAction}
    if spec.choices:
        return options | {"choices": spec.choices}
    if name in CODE and kind is not str:
        return options | {"action": "append", "metavar": "NAME"}
    metavar = {int: "N", float: "X", str: "NAME", dict: "JSON"}[kind]
    return options | {"type": str if kind is dict else kind, "metavar": metavar}


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of a training run: its folder, and every setting."""
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder for the model and its results",
    )
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="a TOML or JSON file of settings; flags override it",
    )
    parser.add_argument(
        "--resume", action="store_true", help="continue from the checkpoint in --out"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a run in --out")
    add_settings(parser, SPECS, grouped=True)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings of ``--config``, overruled by those that were given as flags."""
    config = getattr(arguments, "config", None)
    return (_read_config(config) if config else {}) | {
        name: value for name, value in vars(arguments).items() if name in SPECS
    }


def _read_config(path: Path) -> dict[str, Any]:
    """The checked settings of a TOML or JSON file."""
    try:
        values = (
            read_json(path)
            if path.suffix == ".json"
            else tomllib.loads(path.read_text(encoding="utf-8-sig"))
        )
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"not TOML: {error}", path) from None
    if not isinstance(values, dict):
        raise InputError("expected names with their values", path)
    if "format_version" in values:  # A saved model's config.json.
        values = values.get("settings", {})
    values = {name.replace("-", "_"): value for name, value in values.items()}
    try:
        check_names(values)
        checked({name: value for name, value in values.items() if name not in CODE})
    except InputError as error:
        raise InputError(error.cause, path) from None
    return values
