"""Newick, the notation of phylogenies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ...support.errors import InputError
from ...support.lines import Line
from ...trees.nodes import Node
from ...trees.tree import UNTAGGED
from ...trees.validation import check_size

_ASIDE = r"""'(?:[^']|'')*'|"[^"]*"|\[[^\[\]]*\]"""
_TOKEN = re.compile(rf"{_ASIDE}|[(),;]|:\s*[^\s(),;\[]*|[^\s(),:;\[][^(),:;\[]*|\[")


def balance(text: str) -> int:
    plain = re.sub(_ASIDE, "", text)
    return plain.count("(") - plain.count(")")


def nest_newick(group: list[Line], removed: Counter[str]) -> Iterator[tuple[int, int, Node]]:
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
        cause = f"the tree that opens here is never closed: {len(stack)} ')' missing"
        raise InputError(cause, None, *start)
    if start:
        yield *start, node
