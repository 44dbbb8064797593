"""S-expressions with quoted strings, and the trees that tree-sitter prints."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ...support.errors import InputError
from ...support.lines import Line
from ...trees.nodes import Node
from ...trees.tree import UNTAGGED
from ...trees.validation import check_size
from .dialects import RANGE, STRING

_CHARACTER = r"(?<=UNEXPECTED )'(?:\\.|.)'"
_LISP = re.compile(rf"['`]?\(|\)|{STRING}|;.*|[^\s()]+")
_SITTER = re.compile(rf"[()]|{STRING}|{_CHARACTER}|(?:; )?{RANGE}|[^\s()]+")
_OPAQUE = re.compile(rf"{STRING}|{_CHARACTER}|(?<!\S);.*?(?=\)*$)")
_COMMENTED = re.compile(rf"{STRING}|(?<![^\s()]);.*")
_RANGE = re.compile(rf"(?:; )?{RANGE}")


def balance(text: str, sitter: bool) -> int:
    plain = (_OPAQUE if sitter else _COMMENTED).sub("", text)
    return plain.count("(") - plain.count(")")


def nest_expressions(
    group: list[Line], sitter: bool, removed: Counter[str]
) -> Iterator[tuple[int, int, Node]]:
    """A list's first atom is its tag, and the other atoms are words. Strings keep their quotes."""
    stack: list[Node] = []
    start, size, field, fresh = (0, 0), 0, None, False
    for number, line in group:
        for match in (_SITTER if sitter else _LISP).finditer(line):
            token, place = match[0], (number, match.start() + 1)
            if sitter and _RANGE.fullmatch(token):
                removed["source ranges"] += 1
                continue
            if token[0] == ";" and not sitter:
                removed["comments"] += 1
                continue
            if token in ("(", "'(", "`("):
                start, size = (start, size) if stack else (place, 0)
                stack.append(Node("" if token == "(" else "quote", relation=field))
                field = None
            elif not stack:
                cause = "closes nothing" if token == ")" else "stands outside any brackets"
                raise InputError(f"{token[:40]!r} {cause}", None, *place)
            elif token == ")":
                node = _closed(stack.pop())
                if stack:
                    stack[-1].children.append(node)
                else:
                    yield *start, node
            elif fresh:
                stack[-1].tag = (token[1:-1] if sitter and token[0] == '"' else "") or token
            elif sitter and token[-1] == ":":
                field = token[:-1]
            else:
                stack[-1].children.append(Node("", word=token, relation=field))
                field = None
            fresh, size = token == "(", size + (token != ")" and not fresh)
            check_size(size // 2)
    if stack:
        cause = f"the tree that opens here is never closed: {len(stack)} ')' missing"
        raise InputError(cause, None, *start)


def _closed(node: Node) -> Node:
    if len(node.children) == 1 and not node.children[0].tag:
        node.word, node.children = node.children[0].word, []
    for part in (node, *node.children):
        part.tag = part.tag or UNTAGGED
    return node
