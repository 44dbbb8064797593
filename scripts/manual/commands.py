"""Every command's flags, from the parser of the command line."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from dgl_treelstm.tools.cli.main import parser
from dgl_treelstm.training.flat_settings import SPECS

from .markdown import escaped


def _argument(action: argparse.Action) -> str:
    value = action.metavar or action.dest.upper()
    if not action.option_strings:
        return f"`{value}`"
    after = "" if action.nargs == 0 else f" {value}" + " ..." * (action.nargs == "+")
    return ", ".join(f"`{flag}{after}`" for flag in action.option_strings)


def _command(name: str, command: argparse.ArgumentParser) -> Iterator[str]:
    yield f"## {name}\n\n{escaped(command.description or '')}"
    # With the flags that are listed below, the usual line of usage would fill a screen.
    required = [each for each in command._actions if each.required or not each.option_strings]
    words = [_argument(each).replace("`", "") for each in required]
    words = [
        word if each.required else f"[{word}]" for each, word in zip(required, words, strict=True)
    ]
    yield f"```text\ndgl-treelstm {' '.join([name, *words])}\n```"
    for action in sorted(command._actions, key=lambda each: each not in required):
        if "--help" in action.option_strings:
            continue
        notes = [escaped((action.help or "").replace("%%", "%"))]
        if action.choices:
            notes.append("one of " + ", ".join(f"`{choice}`" for choice in action.choices))
        text = "; ".join(filter(None, notes)) or "the file to write"
        if action.dest in SPECS and action.option_strings and action.default == argparse.SUPPRESS:
            text += f" ({{confval}}`{action.dest}`)"
        elif (
            action.default not in (None, False, argparse.SUPPRESS)
            and str(action.default) not in text
        ):
            text += f" (by default `{action.default}`)"
        yield f"{_argument(action)}\n: {text}"


def flags() -> str:
    (commands,) = (each for each in parser()._actions if isinstance(each.choices, dict))
    assert isinstance(commands.choices, dict)
    return "\n\n".join(part for item in commands.choices.items() for part in _command(*item))
