"""Trees of source code, from a tree-sitter grammar."""

from __future__ import annotations

import functools
import importlib
import re
from importlib import metadata
from typing import Any

from ..support.errors import InputError, SetupError
from ..support.logs import log
from ..trees.nodes import Node, unfold
from ..trees.tree import Tree

PREFIX = "tree-sitter:"
#: A node's type and its opening bracket already say what these would.
_IMPLIED = {")", "]", "}", ",", ";"}

#: A node of tree-sitter's or a finished leaf, and its role.
Part = tuple[Any, str | None]


@functools.cache
def _parser(grammar: str) -> Any:
    wanted = f"tree-sitter tree-sitter-{grammar.replace('_', '-')}"
    try:
        import tree_sitter

        package = importlib.import_module(f"tree_sitter_{grammar}")
    except ImportError:
        raise SetupError(f"{PREFIX}{grammar} needs its grammar: pip install {wanted}") from None
    try:
        # A package with several grammars, such as TypeScript's, has a function for each.
        language = getattr(package, "language", None) or getattr(package, f"language_{grammar}")
        return tree_sitter.Parser(tree_sitter.Language(language()))
    except (AttributeError, TypeError, ValueError) as error:
        raise SetupError(
            f"the grammar {PREFIX}{grammar} does not fit the installed tree-sitter ({error}): "
            f"pip install --upgrade {wanted}"
        ) from None


def _word(source: bytes) -> str | None:
    text = source.decode(errors="replace")
    return text if text.strip() else repr(text) if text else None


def _expand(source: bytes, part: Part) -> tuple[Node, list[Part]]:
    item, role = part
    if isinstance(item, Node):
        return item, []
    node = Node("MISSING" if item.is_missing else item.type.strip() or "newline", relation=role)
    if not item.child_count:
        node.word = _word(source[item.start_byte : item.end_byte])
        return node, []
    parts: list[Part] = []
    end, tokens = item.start_byte, ""

    def add_text(until: int) -> None:
        """What no child covers, such as a string's text between its escapes."""
        if source[end:until].strip(b" \t\r\n\f\v\\\xef\xbb\xbf"):
            parts.append((Node("text", word=_word(source[end:until])), None))

    for number, child in enumerate(item.children):
        if child.start_byte > end:
            add_text(child.start_byte)
        end, kind = child.end_byte, child.type
        if not child.is_named:
            tokens += kind.strip()
            if kind not in _IMPLIED and kind.strip():
                field = item.field_name_for_child(number)
                parts.append(
                    (
                        child,
                        "postfix"
                        if field == "operator" and end == item.end_byte and parts
                        else field,
                    )
                )
        elif not (child.is_extra and "comment" in kind):
            parts.append((child, item.field_name_for_child(number) or tokens or None))
            tokens = ""
    add_text(item.end_byte)
    return node, parts


class TreeSitterParser:
    """Node types are tags. Names, literals, keywords and operators are words.

    A child's relation is its field, or else the tokens just before it: the ``1`` of ``x[:1]`` has
    ``:``. The ``++`` of ``i++`` has ``postfix``. Comments, closing brackets, commas and
    semicolons are left out.
    """

    def __init__(self, name: str) -> None:
        self.grammar = name.removeprefix(PREFIX).lower().replace("-", "_").replace("c++", "cpp")
        if not re.fullmatch(r"[a-z0-9_]+", self.grammar):
            raise InputError(f"a grammar is named as in {PREFIX}cpp, not {name!r}")

    @property
    def version(self) -> str:
        _parser(self.grammar)
        return metadata.version(f"tree_sitter_{self.grammar}")

    def __call__(self, texts: list[str]) -> list[Tree]:
        trees = []
        for text in texts:
            source = text.encode(errors="replace")
            root: Part = (_parser(self.grammar).parse(source).root_node, None)
            trees.append(unfold(root, functools.partial(_expand, source)))
        return trees


def syntax_error(parser: object, text: object) -> InputError | None:
    """Where tree-sitter first had to recover, if it is the parser and it had to."""
    if not isinstance(parser, TreeSitterParser) or not isinstance(text, str):
        return None
    node = _parser(parser.grammar).parse(text.encode(errors="replace")).root_node
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return InputError("a syntax error", line=int(node.start_point[0]) + 1)


def warn_of_syntax_errors(errors: list[InputError]) -> None:
    if errors:
        note = "inputs with syntax errors, whose recovered trees are used: %d; the first is %s"
        log.warning(note, len(errors), errors[0])
