"""S-expressions with quoted strings, and the trees that tree-sitter prints."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.nodes import Node
from dgl_treelstm.trees.tree import UNTAGGED
from dgl_treelstm.trees.validation import check_size

from .brackets import Brackets, close, never_closed, start_of
from .notation import Root
from .treebanks import split_sentiments

_RANGE = r"\[\d+, ?\d+\] ?- ?\[\d+, ?\d+\]"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_CHARACTER = r"(?<=UNEXPECTED )'(?:\\.|.)'"
_LISP = re.compile(rf"['`]?\(|\)|{_STRING}|;.*|[^\s()]+")
_SITTER = re.compile(rf"[()]|{_STRING}|{_CHARACTER}|(?:; )?{_RANGE}|[^\s()]+")
_OPAQUE = re.compile(rf"{_STRING}|{_CHARACTER}|(?<!\S);.*?(?=\)*$)")
_COMMENTED = re.compile(rf"{_STRING}|(?<![^\s()]);.*")
_ASIDE = re.compile(rf"(?:; )?{_RANGE}")
_RANGED = re.compile(rf"\s*\([^\s()]+\s+(; )?{_RANGE}")
_LABEL = re.compile(r"\(([^()\s]+)")
_FIELD = re.compile(r"\s[a-z_]\w*: \(")
_BARE_WORD = re.compile(r"(?<!MISSING)(?<!UNEXPECTED)\s[^\s()]*[^\s():](?=[\s)])")
_WHOLE_STRING = re.compile(rf"(?<=[\s(]){_STRING}(?=[\s)])")
_LISP_SIGN = re.compile(r"\s'\(|\(\)|\)[ \t]+;+ [^)]")


class SExpressions(Brackets):
    """``(print "a b" 2)``, as Lisp writes it. A string is one word, and ``;`` starts a comment."""

    name, description = "sexp", "s-expressions"

    def fits(self, text: str) -> bool:
        text, label = start_of(text), _LABEL.search(text)
        is_upper = label is not None and label[1].isupper()
        return ('"' in text and _has_strings(text)) or (
            not is_upper and bool(_LISP_SIGN.search(text))
        )

    def balance(self, line: str) -> int:
        return super().balance(_COMMENTED.sub("", line))

    def roots(self, lines: list[Line], reading: Reading) -> Iterator[Root]:
        return _nest(lines, False, reading.removed)


class TreeSitter(Brackets):
    """``(call [0, 0] - [0, 3] function: (name))``. Fields become relations."""

    name, description = "tree-sitter", "tree-sitter's output"

    def fits(self, text: str) -> bool:
        return bool(
            _RANGED.match(text)
            or (": (" in text and _FIELD.search(text) and not _BARE_WORD.search(text))
        )

    def is_evident(self, text: str) -> bool:
        return super().is_evident(text) or bool(_ASIDE.search(text))

    def is_comment(self, line: str) -> bool:
        """It ends with the file's name and the time taken, if there is an error in the file."""
        return super().is_comment(line) or bool(re.match(r"[^\s(].*\t.*\d ms\b", line))

    def balance(self, line: str) -> int:
        return super().balance(_OPAQUE.sub("", line))

    def roots(self, lines: list[Line], reading: Reading) -> Iterator[Root]:
        return _nest(lines, True, reading.removed)


def _has_strings(sample: str) -> bool:
    """Whether quotation marks enclose strings. In a treebank, ``) (`` stands between two."""
    rest, strings = _WHOLE_STRING.sub("", sample), _WHOLE_STRING.findall(sample)
    crossing = sum(bool(re.search(r"\)\s*\(", string)) for string in strings)
    return (
        '"' not in rest
        and 2 * crossing < len(strings)
        and any(re.search(r"[\s()]", string) for string in strings)
    )


def _nest(group: list[Line], sitter: bool, removed: Counter[str]) -> Iterator[Root]:
    """A list's first atom is its tag, and the other atoms are words. Strings keep their quotes."""
    stack: list[Node] = []
    start, size, field, fresh = (0, 0), 0, None, False
    for number, line in group:
        for match in (_SITTER if sitter else _LISP).finditer(line):
            token, place = match[0], (number, match.start() + 1)
            if sitter and _ASIDE.fullmatch(token):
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
                close(node := stack.pop())
                node.tag = node.tag or UNTAGGED
                if stack:
                    stack[-1].children.append(node)
                else:
                    split_sentiments(group, node, removed)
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
        raise never_closed(len(stack), start)
