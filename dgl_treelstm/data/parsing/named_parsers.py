"""The parsers that ``--parser`` names."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import import_function
from dgl_treelstm.trees.tree import Tree

from .forms import bracket_tree
from .prefix import PrefixParser, effective_arities
from .protocol import Parser
from .python_syntax import from_ast
from .tree_sitter_parser import PREFIX, TreeSitterParser


@dataclass(frozen=True)
class _OneByOne:
    """A parser made of a function from one text to its tree. Its version is saved with a model."""

    parse: Callable[[str], Tree]
    version: str

    def __call__(self, texts: list[str]) -> list[Tree]:
        return list(map(self.parse, texts))


#: spaCy has none: it also tags, and has settings of its own.
_BUILT_IN: dict[str, Parser | None] = {
    "spacy": None,
    "python": _OneByOne(from_ast, f"{sys.version_info.major}.{sys.version_info.minor}"),
    "brackets": _OneByOne(bracket_tree, "1"),
    "prefix": PrefixParser(effective_arities({})),
}
PARSER_NAMES = f"{', '.join(_BUILT_IN)}, {PREFIX}NAME or MODULE:CALLABLE"


def is_built_in(name: str) -> bool:
    """Whether ``--parser`` names one of the package's parsers, and not the user's code."""
    return name in _BUILT_IN or name.startswith(PREFIX)


def find_parser(name: str) -> Parser | None:
    """The parser that ``--parser`` names, or None for spaCy."""
    if name.startswith(PREFIX):
        return TreeSitterParser(name)
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if ":" not in name:
        raise InputError(f"the parser is {PARSER_NAMES}, not {name!r}")
    parser: Parser = import_function(name, "parser")
    return parser
