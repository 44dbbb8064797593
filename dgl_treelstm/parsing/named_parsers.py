"""The parsers that ``--parser`` names."""

from __future__ import annotations

import sys

from ..support.errors import InputError
from ..support.user_code import import_function
from ..trees.tree import Tree
from .forms import bracket_tree
from .protocol import Parser
from .python_syntax import from_ast
from .tree_sitter_parser import PREFIX, TreeSitterParser

PARSER_NAMES = f"spacy, python, brackets, {PREFIX}NAME or MODULE:CALLABLE"


class PythonParser:
    """Python's own ``ast``."""

    version = f"{sys.version_info.major}.{sys.version_info.minor}"

    def __call__(self, texts: list[str]) -> list[Tree]:
        return [from_ast(text) for text in texts]


class BracketParser:
    """Any notation, by its brackets alone."""

    version = "1"

    def __call__(self, texts: list[str]) -> list[Tree]:
        return list(map(bracket_tree, texts))


def is_built_in(name: str) -> bool:
    return name in ("spacy", "python", "brackets") or name.startswith(PREFIX)


def find_parser(name: str) -> Parser | None:
    """None for spaCy, which also tags and has settings of its own."""
    if name.startswith(PREFIX):
        return TreeSitterParser(name)
    if name == "brackets":
        return BracketParser()
    if is_built_in(name):
        return PythonParser() if name == "python" else None
    if ":" not in name:
        raise InputError(f"the parser is {PARSER_NAMES}, not {name!r}")
    parser: Parser = import_function(name, "parser")
    return parser
