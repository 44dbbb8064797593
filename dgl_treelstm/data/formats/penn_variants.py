"""Notations that nest as Penn's does, and mean something else by their tags or words."""

from __future__ import annotations

import re

from dgl_treelstm.data.reading.data_file import DataFile
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.escapes import unescape_word
from dgl_treelstm.trees.nodes import Node, post_order
from dgl_treelstm.trees.tree import UNTAGGED

from .brackets import start_of
from .penn import Penn, wrapped_words

_INTEGER = re.compile(r"-?[0-9]{1,18}")
_LABEL = re.compile(r"\(([^()\s]+)\s*(\)?)")
_WORD = re.compile(r"\s([^\s()]+)\)")
_PLACED = re.compile(r"([0-9]{1,9})=(.+)")
_SQUARE = re.compile(r"\[\.?[A-Z][\w'-]*\s*(\[|$|[^\[\]]*\[)")
_SWAPPED = str.maketrans("[]()", "()[]")


class Unlabelled(Penn):
    """``( ( A man ) runs )``: brackets over words, without tags."""

    name, description = "unlabelled", "unlabelled brackets"
    is_labelled = is_annotated = False

    def fits(self, text: str) -> bool:
        return not _LABEL.search(text)

    def is_comment(self, line: str) -> bool:
        return False

    def recognises(self, file: DataFile) -> bool:
        """The first tree may be a word alone."""
        filled = file.sample.filled
        return super().recognises(file) or (
            file.reading.trees_only
            and self.may_hold(file)
            and not file.first.startswith(("(", "{"))
            and all(line.startswith("(") or " " not in line for line in filled)
            and any(line.startswith("( ") for line in filled)
            and not file.header
        )


class Sentiment(Penn):
    """``(3 (2 It) (4 shines))``: each node has an integer, which is its target."""

    name = "sentiment"
    description = "a sentiment treebank (node labels are targets, not tags)"
    is_annotated = False

    def fits(self, text: str) -> bool:
        return all(_INTEGER.fullmatch(found[1]) and not found[2] for found in _LABEL.finditer(text))

    def interpret(self, root: Node) -> None:
        for node in post_order(root):
            if not _INTEGER.fullmatch(node.tag) or not (node.children or node.word):
                raise InputError(
                    f"the file began as a sentiment treebank, but {node.tag[:40]!r} is not an "
                    "integer over words; if its labels are tags, pass --format penn"
                )
            node.target, node.tag = int(node.tag), UNTAGGED


class Discontinuous(Penn):
    """``(S (VP 0=Is 2=new) (NP 1=it))``: each word has its place in the sentence."""

    name, description = "discbracket", "discontinuous brackets"

    def fits(self, text: str) -> bool:
        text = start_of(text)
        return " 0=" in text and all(re.match(r"\d+=.", word) for word in _WORD.findall(text))

    def interpret(self, root: Node) -> None:
        for node in post_order(root):
            if node.word is not None:
                if not (match := _PLACED.fullmatch(node.word)):
                    raise InputError(f"{node.word[:40]!r} lacks its place, as in 0=word")
                node.position, node.word = int(match[1]), match[2]


class Wrapped(Penn):
    """``(NP (NN (ice cream)))``: each word has a bracket of its own."""

    name, description = "wrapped", "Penn brackets with a further bracket around each word"
    takes_innermost = "words; if the innermost are labels, pass --format penn"

    def fits(self, text: str) -> bool:
        return any(" " in word for word in wrapped_words(start_of(text)))

    def interpret(self, root: Node) -> None:
        """The innermost brackets hold a word, which may have spaces in it."""
        words: dict[Node, str] = {}
        bare: set[Node] = set()
        for node in post_order(root):
            if node.tag == UNTAGGED and node.word:
                bare.add(node)
            if all(child in bare for child in node.children):
                parts = [node.word, *(child.word for child in node.children)]
                words[node] = " ".join([unescape_word(node.tag), *filter(None, parts)])
            elif len(node.children) == 1 and node.children[0] in words:
                node.word, node.children = words[node.children[0]], []
            else:
                node.children = [
                    Node(UNTAGGED, word=words[child]) if child in words else child
                    for child in node.children
                ]


class Square(Penn):
    """``[S [NP we] [VP go]]``. It is read as Penn's, with the two kinds of brackets swapped."""

    name, description = "square", "square brackets"
    is_annotated, is_never_prose = False, True

    def matches(self, text: str) -> bool:
        return bool(re.match(r"""\s*\[\s*(\[|[^\s\[\]"',]+[\s\[\]])""", text))

    def is_evident(self, text: str) -> bool:
        return bool(_SQUARE.match(text)) and (
            text.count("[") > text.count("]") or text.endswith("]")
        )

    def recognises(self, file: DataFile) -> bool:
        return self.may_hold(file) and self.is_evident(file.first)

    def plain(self, line: str) -> str:
        return super().plain(line.translate(_SWAPPED))

    def interpret(self, root: Node) -> None:
        for node in post_order(root):
            node.tag = node.tag.translate(_SWAPPED)
            node.word = node.word and node.word.replace("[", "(").replace("]", ")")
