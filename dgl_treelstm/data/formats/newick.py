"""Newick, the notation of phylogenies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.nodes import Node, mark_missing
from dgl_treelstm.trees.tree import UNTAGGED
from dgl_treelstm.trees.validation import check_size

from .brackets import Brackets, never_closed
from .notation import Root

_ASIDE = r"""'(?:[^']|'')*'|"[^"]*"|\[[^\[\]]*\]"""
_TOKEN = re.compile(rf"{_ASIDE}|[(),;]|:\s*[^\s(),;\[]*|[^\s(),:;\[][^(),:;\[]*|\[")
_START = re.compile(r"\s*(\[[^\[\]]*\]\s*)*\(")
_EVIDENT = re.compile(r"(\[&\w\]\s*)?(?=\().*?(;$|\(\s*\(|,\s*\(|:\d|,$)")
_NOT_NEWICK = re.compile(r"[^\s(,;\]]\s*\(")
_PLAIN_START = re.compile(r"""\s*[^'"\[\n]{0,200}""")
_QUOTE_OR_COMMENT = re.compile(r"'[^'\n]*'|\[[^\[\]]*\]")


class Newick(Brackets):
    """``((cat:0.1,dog:0.2)pets,cod);``"""

    name, description, suffixes = "newick", "Newick", (".nwk", ".newick", ".nhx")
    aligned_by = "record"

    def matches(self, text: str) -> bool:
        """A comment such as ``[&R]`` may come first."""
        return bool(_START.match(text)) and self.fits(text)

    def fits(self, text: str) -> bool:
        """A bracket opens only after a comma or another bracket, and never after a name."""
        if "," not in text and ";" not in text:
            return False
        if _NOT_NEWICK.search(_PLAIN_START.match(text)[0]):  # type: ignore[index]
            return False
        plain = _QUOTE_OR_COMMENT.sub(lambda match: "x" * (match[0][0] == "'"), text.strip())
        lines = re.sub(r"(?<=[^\s,(])[ \t]*\n\s*\(", ";(", plain)
        ended = bool(re.search(r"\)[^\s()]*\s*;\s*$", plain, re.MULTILINE))
        return (
            not _NOT_NEWICK.search(lines)
            and (ended or bool(re.search(r"[^\s(],", plain)))
            and (ended or not re.search(r"[^\s(),:;]\s+[^\s(),:;]", lines))
        )

    def is_evident(self, text: str) -> bool:
        return super().is_evident(text) or bool(_EVIDENT.match(text))

    def is_comment(self, line: str) -> bool:
        return super().is_comment(line) and line[0] != ";"

    def balance(self, line: str) -> int:
        return super().balance(re.sub(_ASIDE, "", line))

    def roots(self, lines: list[Line], reading: Reading) -> Iterator[Root]:
        return _nest(lines, reading.removed)

    def finish(self, root: Node, reading: Reading) -> Node:
        """Version 1 took a missing length for 0."""
        if reading.settings.reading_version > 1:
            mark_missing(root)
        return root


def _nest(group: list[Line], removed: Counter[str]) -> Iterator[Root]:
    """Leaves' names are words, inner nodes' names are tags, and a length is a node's feature."""
    stack: list[Node] = []
    node, start, size, named = Node(UNTAGGED), None, 0, False
    for number, line in group:
        for match in _TOKEN.finditer(line):
            token, place = match[0].strip(), (number, match.start() + 1)
            if token[0] == "[" and len(token) > 1:
                removed["comments"] += 1
                continue
            start = start or place
            is_new = not (named or node.children or node.features)
            if token == "(" and is_new:
                stack.append(node)
                node = Node(UNTAGGED)
            elif token in (",", ")") and stack:
                check_size(size := size + 1)
                stack[-1].children.append(node)
                node, named = Node(UNTAGGED) if token == "," else stack.pop(), False
            elif token == ";" and stack:
                break
            elif token == ";":
                if not is_new:
                    yield *start, node
                node, start, size, named = Node(UNTAGGED), None, 0, False
            elif token[0] == ":" and not node.features:
                try:
                    node.features = [float(token[1:])]
                except ValueError:
                    cause = f"the length {token[1:40]!r} is not a number"
                    raise InputError(cause, None, *place) from None
            elif token[0] not in "(),:[" and not named and not node.features:
                quoted = len(token) > 1 and token[0] == token[-1] and token[0] in "'\""
                name, named = token[1:-1].replace("''", "'") if quoted else token, True
                if node.children:
                    node.tag = name or UNTAGGED
                else:
                    node.word = name or None
            else:
                raise InputError(f"Newick has no place for {token[:40]!r} here", None, *place)
    if start and stack:
        raise never_closed(len(stack), start)
    if start:
        yield *start, node
