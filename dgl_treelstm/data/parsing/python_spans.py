"""Where the nodes of a Python program stand. ``ast`` places no operator, and few names."""

from __future__ import annotations

import ast
import re

from dgl_treelstm.trees.nodes import Node, hull, post_order
from dgl_treelstm.trees.spans import Span, character_offsets, line_starts

#: Between a node's children there are no strings, so every ``#`` begins a comment.
_TOKEN = re.compile(r"#[^\r\n]*|(?:\w|[^\x00-\x7f])+|\*\*|//|<<|>>|[<>=!]=|\S")


class Places:
    """Finds the spans of a syntax tree's nodes in the source of one Python program."""

    def __init__(self, source: str) -> None:
        self._source, utf8 = source, source.encode()
        # ``ast`` counts columns in bytes, and Latin-1 has a character for each.
        self._lines = line_starts(utf8.decode("latin-1"))
        self._characters = character_offsets(utf8).tolist()

    def span(self, item: ast.AST) -> Span | None:
        """The span that ``ast`` records for a node, in characters; None if it records none."""
        if isinstance(item, ast.Module):
            return 0, len(self._source)
        if not (line := getattr(item, "lineno", None)):
            return None
        start = self._offset(line, item.col_offset)  # type: ignore[attr-defined]
        end = self._offset(item.end_lineno, item.end_col_offset)  # type: ignore[attr-defined]
        return start, max(start, end)

    def _offset(self, line: int, column: int) -> int:
        """The offset in characters of a line and a column of ``ast``, kept within the source.

        Python 3.11 can misplace the parts of an f-string, even beyond the source.
        """
        byte = self._lines[min(line, len(self._lines)) - 1] + max(column, 0)
        return int(self._characters[min(byte, len(self._characters) - 1)])

    def complete(self, root: Node) -> None:
        """Give a span to every node that lacks one.

        Words are sought among their parent's tokens. What the source does not spell gets an empty
        span nearby.
        """
        nodes = [node for node in post_order(root) if node.children]
        for node in nodes:
            node.span = node.span or hull(node.children)
            if node.span and (words := [c for c in node.children if c.word and not c.span]):
                self._find(words, self._own_tokens(node))
        for node in reversed(nodes):
            assert node.span
            at = (hull(node.children) or node.span)[1]
            for child in reversed(node.children):
                child.span = child.span or (at, at)
                at = child.span[0]

    def _own_tokens(self, node: Node) -> list[re.Match[str]]:
        """The tokens within a node's span that none of its children covers."""
        assert node.span
        (at, end), tokens = node.span, list[re.Match[str]]()
        for start, after in sorted(tuple(child.span) for child in node.children if child.span):
            tokens += _TOKEN.finditer(self._source, at, max(at, start))
            at = max(at, after)
        tokens += _TOKEN.finditer(self._source, at, max(at, end))
        return [token for token in tokens if token[0][0] not in "#\\"]

    @staticmethod
    def _find(leaves: list[Node], tokens: list[re.Match[str]]) -> None:
        """Give each leaf, in order, the span of the next tokens that spell its word.

        A word such as ``not in`` or ``os.path`` is several tokens.
        """
        texts, at = [token[0] for token in tokens], 0
        for leaf in leaves:
            wanted = _TOKEN.findall(leaf.word or "")
            for first in range(at, len(texts)):
                if wanted and texts[first : first + len(wanted)] == wanted:
                    at = first + len(wanted)
                    leaf.span = tokens[first].start(), tokens[at - 1].end()
                    break
