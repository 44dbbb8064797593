"""What the notations with brackets have in common."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator

from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import DataFile
from dgl_treelstm.data.reading.sample import COMMENT
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.nodes import Node
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .groups import balance, is_one_bracket, tree_groups
from .notation import Notation

_OPENS = re.compile(r"\s*\(")
_BRACKETS = re.compile(r"\s*\((\s*[^\s()]*\s*(\(|$)|[^\s()a-z]+( [^\s()]+)?\)\s*$| .* \)\s*$)")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
_LAYOUT = re.compile(r"^\s+|(?<=\))\s+|(?<!\s)\s+(?=\(|$)|(?<=\()\xa0+")
_AFTER_TAG = re.compile(r"(\([^()\s]+)\xa0")


def looks_like_brackets(text: str) -> bool:
    """True for ``(S (NP …`` and ``(UH Wow)``, but not for ``(Reuters) Prices rose``."""
    return bool(_BRACKETS.match(text if len(text) < 2000 else text[:2000] + " )"))


def start_of(text: str) -> str:
    """Enough whole lines to tell a notation by."""
    return text[: text.find("\n", 50_000) + 1 or None]


def never_closed(depth: int, start: tuple[int, int]) -> InputError:
    """The error for a tree that starts at this line and column, and lacks ``depth`` brackets."""
    return InputError(
        f"the tree that opens here is never closed: {depth} ')' missing", None, *start
    )


def close(node: Node) -> None:
    """Finish a node whose bracket closes. Its words are children without a tag until then.

    A lone word becomes the node's own.
    """
    children = node.children
    if len(children) == 1 and not children[0].tag:
        node.word, node.children = children[0].word, []
    else:
        for child in children:
            child.tag = child.tag or UNTAGGED


class Brackets(Notation):
    """A notation with round brackets. A tree may take many lines, with comments between trees."""

    hints = (".ptb", ".mrg", ".tree", ".psd", ".sexp", ".bracket", ".discbracket")
    aligned_by = "tree"

    @abstractmethod
    def fits(self, text: str) -> bool:
        """`matches`, for text that opens a bracket. Each cell is asked, so test cheaply first."""

    def balance(self, line: str) -> int:
        """How many more brackets open than close."""
        return balance(line)

    def is_comment(self, line: str) -> bool:
        """Whether a line stands between the trees, and is left out."""
        return bool(COMMENT.match(line))

    def plain(self, line: str) -> str:
        """The line, with ASCII spaces wherever a space is layout and no part of a word."""
        if line.isascii() or not _ODD_SPACE.search(line):
            return line
        if " " not in line.strip():
            line = _ODD_SPACE.sub(" ", line)
        return _AFTER_TAG.sub(r"\1 ", _LAYOUT.sub(lambda match: " " * len(match[0]), line))

    def matches(self, text: str) -> bool:
        return bool(_OPENS.match(text)) and self.fits(text)

    def is_evident(self, text: str) -> bool:
        return looks_like_brackets(text)

    def recognises(self, file: DataFile) -> bool:
        """Prose may open with a bracket too, but does not stay inside it line after line."""
        if not super().recognises(file):
            return False
        if file.reading.trees_only or file.suffix in self.hints or self.is_evident(file.first):
            return True
        if file.needs.holds == ("trees",) and is_one_bracket(file.first):
            return True
        lines = file.body.split("\n", 50)[:50]
        if balance(file.first) > 0 and len(lines) > 1 and re.match(r"\s+(\w+: )?\(", lines[1]):
            return True
        nested = sum(line.count("(") for line in lines) > len(lines)
        return nested and all(is_one_bracket(line.strip()) for line in lines[:20])

    def groups(self, lines: Iterable[Line], removed: Counter[str]) -> Iterator[list[Line]]:
        def kept() -> Iterator[Line]:
            for number, line in lines:
                if self.is_comment(line):
                    removed["lines of comment"] += 1
                else:
                    yield number, self.plain(line)

        return tree_groups(kept(), self.balance)

    def parse(self, text: str, reading: Reading) -> Tree:
        return super().parse("\n".join(map(self.plain, text.split("\n"))), reading)
