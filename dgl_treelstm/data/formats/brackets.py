"""What the notations with brackets have in common."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator

from dgl_treelstm.data.reading.data_file import DataFile
from dgl_treelstm.data.reading.sample import COMMENT
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.trees.nodes import Node, post_order
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .groups import balance, is_one_bracket, tree_groups
from .notation import Notation, Root

_OPENS = re.compile(r"\s*\(")
_BRACKETS = re.compile(r"\s*\((\s*[^\s()]*\s*(\(|$)|[^\s()a-z]+( [^\s()]+)?\)\s*$| .* \)\s*$)")
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
_LAYOUT = re.compile(r"^\s+|(?<=\))\s+|(?<!\s)\s+(?=\(|$)|(?<=\()\xa0+")
_AFTER_TAG = re.compile(r"(\([^()\s]+)\xa0")
_SENTIMENT = re.compile(r"(.*?)\|sentiment=(-?[0-9]{1,9})(\|prob=.*)?")


def looks_like_brackets(text: str) -> bool:
    """True for ``(S (NP …`` and ``(UH Wow)``, but not for ``(Reuters) Prices rose``."""
    return bool(_BRACKETS.match(text if len(text) < 2000 else text[:2000] + " )"))


def start_of(text: str) -> str:
    """Enough whole lines to tell a notation by."""
    return text[: text.find("\n", 50_000) + 1 or None]


def never_closed(depth: int, start: tuple[int, int]) -> InputError:
    return InputError(
        f"the tree that opens here is never closed: {depth} ')' missing", None, *start
    )


def close(node: Node) -> None:
    """Words are children without a tag until their bracket closes. A lone one is its node's own."""
    children = node.children
    if len(children) == 1 and not children[0].tag:
        node.word, node.children = children[0].word, []
    else:
        for child in children:
            child.tag = child.tag or UNTAGGED


class Brackets(Notation):
    """A tree may take many lines, and comments may stand between trees."""

    hints = (".ptb", ".mrg", ".tree", ".psd", ".sexp", ".bracket", ".discbracket")
    aligned_by = "tree"

    @abstractmethod
    def fits(self, text: str) -> bool:
        """`matches`, for text that opens a bracket. Each cell is asked, so test cheaply first."""

    @abstractmethod
    def nest(self, lines: list[Line], removed: Counter[str]) -> Iterator[Root]:
        """`roots`, for lines that are `plain`."""

    def balance(self, line: str) -> int:
        """How many more brackets open than close."""
        return balance(line)

    def is_comment(self, line: str) -> bool:
        return bool(COMMENT.match(line))

    def plain(self, line: str) -> str:
        """With ASCII spaces wherever a space is layout."""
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
        if file.trees_only or file.suffix in self.hints or self.is_evident(file.first):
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

    def parse(self, text: str, simplify: bool = True, removed: Counter[str] | None = None) -> Tree:
        return super().parse("\n".join(map(self.plain, text.split("\n"))), simplify, removed)

    def roots(self, lines: list[Line], removed: Counter[str]) -> Iterator[Root]:
        is_scored = any("|sentiment=" in line for _, line in lines[:2])
        for found in self.nest(lines, removed):
            if is_scored:
                _split_sentiments(found[2], removed)
            yield found


def _split_sentiments(root: Node, removed: Counter[str]) -> None:
    """CoreNLP writes ``NP|sentiment=3|prob=0.6``."""
    for node in post_order(root):
        if match := _SENTIMENT.fullmatch(node.tag):
            node.tag, node.target = match[1] or UNTAGGED, int(match[2])
            if match[3]:
                removed["probabilities of sentiments"] += 1
