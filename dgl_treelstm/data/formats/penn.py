"""Penn brackets: a tag after each opening bracket, and words."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dgl_treelstm.data.reading.context import Reading
from dgl_treelstm.data.reading.data_file import DataFile, Record
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.lines import Line
from dgl_treelstm.support.logs import advise
from dgl_treelstm.trees.escapes import unescape_tag, unescape_word
from dgl_treelstm.trees.nodes import Node
from dgl_treelstm.trees.tree import UNTAGGED
from dgl_treelstm.trees.validation import MAX_NODES

from .brackets import Brackets, close, never_closed
from .notation import Root
from .treebanks import is_from_treebank, remove_annotations, remove_identifier, split_sentiments

# ASCII white space only: U+00A0 is part of a word in the sentiment treebank.
_TOKEN = re.compile(r"[()]|[^()\s]+", re.ASCII)
_INNERMOST = re.compile(r"\(([^()]+)\)")
_WRAPPED = re.compile(r"\([^\sa-z()]+\s*\(([^()]+)\)\s*\)")
_LONE = re.compile(r"\([^\s()]+\)")


def wrapped_words(sample: str) -> list[str]:
    """The words, if the sample may be written ``(NN (word))``. That is also a tree of labels."""
    if not _LONE.search(sample) or not re.search(r"\((NP|VP|NN)", sample):
        return []
    words = _WRAPPED.findall(sample)
    lower = sum(word != word.upper() for word in words)
    return words if len(_INNERMOST.findall(sample)) * 0.9 <= len(words) <= 3 * lower else []


class Penn(Brackets):
    """``(S (NP we) (VP go))``. It takes any brackets that no other notation matches."""

    name, description = "penn", "Penn brackets"
    is_never_prose = False
    #: The first token in a bracket is its tag.
    is_labelled = True
    #: Function tags and empty elements are removed, unless the user keeps them.
    is_annotated = True
    #: How it reads ``(NN (x))``, for a warning.
    takes_innermost = (
        "a tree of labels, without words; if the innermost are words, pass --format wrapped"
    )

    def fits(self, text: str) -> bool:
        return True

    def read(self, file: DataFile) -> Iterator[Record]:
        if file.settings.format == "auto" and wrapped_words("\n".join(file.sample.filled[:200])):
            advise("%s: taking (NN (x)) as %s", file.name, self.takes_innermost)
        return super().read(file)

    def roots(self, lines: list[Line], reading: Reading) -> Iterator[Root]:
        for found in _nest(lines, self.is_labelled):
            split_sentiments(lines, found[2], reading.removed)
            yield found

    def interpret(self, root: Node) -> None:
        """Where a variant's tags or words stand for something else, it rewrites them here."""

    def finish(self, root: Node, reading: Reading) -> Node:
        simplify = self.is_annotated and not reading.settings.keep_annotations
        historical = simplify and remove_identifier(root, reading.removed)
        if not root.tag:
            root = root.children[0] if len(root.children) == 1 else Node("ROOT", root.children)
        self.interpret(root)
        # Version 1 removed annotations without asking whose tags these are.
        if simplify and (
            historical or reading.settings.reading_version == 1 or is_from_treebank(root)
        ):
            remove_annotations(root, reading.removed, historical)
        return root


def _nest(group: list[Line], labelled: bool) -> Iterator[Root]:
    """The trees of some lines. An outermost bracket without a label has an empty tag."""
    stack: list[Node] = []
    start, size, wants_label = (0, 0), 0, False
    for number, line in group:
        for match in _TOKEN.finditer(line):
            token = match[0]
            if token == "(":
                if not stack:
                    start, size = (number, match.start() + 1), 0
                stack.append(Node("", []))
                size += 1
                if size > MAX_NODES:
                    cause = "the tree that opens here is never closed, or passes the limit of "
                    raise InputError(f"{cause}{MAX_NODES:,} nodes", None, *start)
                wants_label = labelled
                continue
            if token == ")":
                if not stack:
                    raise InputError("this ')' closes nothing", None, number, match.start() + 1)
                node = stack.pop()
                if not node.tag and not node.children:
                    cause = "empty brackets (--format sexp reads them as a leaf)"
                    raise InputError(cause, None, number, match.start() + 1)
                close(node)
                if stack or not labelled:
                    node.tag = node.tag or UNTAGGED
                if stack:
                    stack[-1].children.append(node)
                else:
                    yield *start, node
            elif wants_label:
                stack[-1].tag = unescape_tag(token)
            elif stack:
                stack[-1].children.append(Node("", [], unescape_word(token)))
            elif not labelled and token == line.strip():
                yield number, 1, Node(UNTAGGED, word=unescape_word(token))
            else:
                cause = f"{token[:40]!r} stands outside any brackets"
                raise InputError(cause, None, number, match.start() + 1)
            wants_label = False
    if stack:
        raise never_closed(len(stack), start)
