"""Trees of source code, from a tree-sitter grammar."""

from __future__ import annotations

import functools
import importlib
import re
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dgl_treelstm.support.errors import InputError, SetupError
from dgl_treelstm.support.logs import log
from dgl_treelstm.trees.spans import character_offsets
from dgl_treelstm.trees.tree import Tree, trusted_tree, with_column
from dgl_treelstm.trees.validation import check_size

PREFIX = "tree-sitter:"
#: A node's type and its opening bracket already say what these would.
_IMPLIED = {")", "]", "}", ",", ";"}
_BLANK = b" \t\r\n\f\v\\\xef\xbb\xbf"
_REMEMBERED = 50_000

#: A type of node: its tag, its text if it is a bare token, and whether it may be left out.
Kind = tuple[str, str | None, bool]


@functools.cache
def load_grammar(grammar: str) -> Any:
    """The parser of tree-sitter for a grammar, or a SetupError that says what to install."""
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
    """A leaf's word: its text, which is quoted if it is all spaces."""
    text = source.decode(errors="replace")
    return text if text.strip() else repr(text) if text else None


def _kind(item: Any) -> Kind:
    """Describe the type of one of tree-sitter's nodes, as a `Kind`."""
    name = item.type.strip()
    if item.is_named:
        return name or "newline", None, "comment" in name
    return name or "newline", name, item.type in _IMPLIED or not name


def _tree(root: Any, source: bytes, kinds: dict[int, Kind]) -> Tree:
    """Make a `Tree` of tree-sitter's, in one walk that fills its columns directly.

    Most of the time for a program is spent here, so this asks tree-sitter little and makes no
    `Node`. ``kinds`` remembers each type of node that was seen. Until the end, a row names its
    parent by the order in which inner nodes are entered.
    """
    rows: list[Any] = []  # Six values a node, in post-order.
    places: list[int] = []  # Each inner node's row.
    stack: list[tuple[Any, ...]] = []
    item, tag, role, (first, last) = root, _kind(root)[0], None, root.byte_range
    if not root.child_count:
        return Tree([-1], [tag], [_word(source[first:last])], spans=_spans([[first, last]], source))
    children, own, end, tokens, before = enumerate(root.children), 0, first, "", 0
    places.append(0)
    while True:
        for number, child in children:
            start, stop = child.byte_range
            # What no child covers, such as a string's text between its escapes, is a leaf.
            if start > end and source[end:start].strip(_BLANK):
                rows += own, "text", source[end:start], None, end, start
            end = stop
            if not (kind := kinds.get(child.kind_id)):
                kind = kinds[child.kind_id] = _kind(child)
            name, token, dropped = kind
            if token is not None:
                tokens += token
                if dropped:
                    continue
                field = item.field_name_for_child(number)
                if field == "operator" and stop == last and len(rows) > before:
                    field = "postfix"
            elif dropped and child.is_extra:
                continue
            else:
                field, tokens = item.field_name_for_child(number) or tokens or None, ""
            if start == stop and child.is_missing:
                name = "MISSING"
            if not child.child_count:
                rows += own, name, source[start:stop], field, start, stop
                continue
            stack.append((item, tag, role, first, last, children, own, end, tokens, before))
            item, tag, role, first, last = child, name, field, start, stop
            children, own, end, tokens = enumerate(child.children), len(places), start, ""
            before = len(rows)
            places.append(0)
            break
        else:
            if last > end and source[end:last].strip(_BLANK):
                rows += own, "text", source[end:last], None, end, last
            places[own] = len(rows) // 6
            rows += stack[-1][6] if stack else -1, tag, b"", role, first, last
            if not stack:
                break
            item, tag, role, first, last, children, own, end, tokens, before = stack.pop()
    check_size(len(rows) // 6)
    parents = np.array([*places, -1], np.int32)[rows[::6]]
    tags, texts, roles = (tuple(rows[column::6]) for column in (1, 2, 3))
    words = tuple(map({text: _word(text) for text in set(texts)}.get, texts))
    tree = trusted_tree(parents, tags, words, None, None, roles if any(roles) else None)
    return with_column(
        tree, "spans", _spans(np.array([rows[4::6], rows[5::6]], np.int32).T, source)
    )


def _spans(in_bytes: Any, source: bytes) -> NDArray[np.int32]:
    """Spans in characters, from spans in bytes."""
    spans = np.ascontiguousarray(in_bytes, np.int32)
    return spans if source.isascii() else character_offsets(source)[spans]


def _error_line(node: Any) -> int:
    """The line at which tree-sitter first had to recover from an error, or 0."""
    if not node.has_error:
        return 0
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return int(node.start_point[0]) + 1


class TreeSitterParser:
    """The parser of ``--parser tree-sitter:NAME``.

    Node types are tags. Names, literals, keywords and operators are words.

    A child's relation is its field, or else the tokens just before it: the ``1`` of ``x[:1]`` has
    ``:``. The ``++`` of ``i++`` has ``postfix``. Comments, closing brackets, commas and
    semicolons are left out.
    """

    def __init__(self, name: str) -> None:
        self.grammar = name.removeprefix(PREFIX).lower().replace("-", "_").replace("c++", "cpp")
        if not re.fullmatch(r"[a-z0-9_]+", self.grammar):
            raise InputError(f"a grammar is named as in {PREFIX}cpp, not {name!r}")
        self._kinds: dict[int, Kind] = {}
        self._error_lines: dict[int, int] = {}

    @property
    def version(self) -> str:
        load_grammar(self.grammar)
        return metadata.version(f"tree_sitter_{self.grammar}")

    def __call__(self, texts: list[str]) -> list[Tree]:
        if len(self._error_lines) > _REMEMBERED:
            self._error_lines.clear()
        trees = []
        for text in texts:
            source = text.encode(errors="replace")
            root = load_grammar(self.grammar).parse(source).root_node
            self._error_lines[hash(text)] = _error_line(root)
            trees.append(_tree(root, source, self._kinds))
        return trees

    def error_line(self, text: str) -> int:
        """The line of the first syntax error, or 0. A recent text is not parsed again."""
        if (line := self._error_lines.get(hash(text))) is not None:
            return line
        return _error_line(
            load_grammar(self.grammar).parse(text.encode(errors="replace")).root_node
        )


def syntax_error(parser: object, text: object) -> InputError | None:
    """The first syntax error from which tree-sitter recovered; None with any other parser."""
    if not isinstance(parser, TreeSitterParser) or not isinstance(text, str):
        return None
    line = parser.error_line(text)
    return InputError("a syntax error", line=line) if line else None


def warn_of_syntax_errors(errors: list[InputError]) -> None:
    """Log one warning for all the inputs that have syntax errors."""
    if errors:
        note = "inputs with syntax errors, whose recovered trees are used: %d; the first is %s"
        log.warning(note, len(errors), errors[0])
