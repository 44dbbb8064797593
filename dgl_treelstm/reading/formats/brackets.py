"""Bracketed trees: reading every notation of them, and writing Penn's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from ...support.errors import InputError
from ...support.lines import Line
from ...trees.escapes import unescape_tag, unescape_word
from ...trees.nodes import Node, freeze, post_order
from ...trees.tree import UNTAGGED, Tree
from ...trees.validation import MAX_NODES
from . import groups, newick, sexpressions, treebanks
from .dialects import DIALECTS, detect_dialect

#: What stands between the trees of a treebank: remarks, and the Chinese Treebank's markup.
COMMENT = re.compile(r"(;|#|%%|\*x\*)(?!\S*\))|</?[A-Za-z][^()]*>\s*$")

# ASCII white space only: U+00A0 is part of a word in the sentiment treebank.
_TOKEN = re.compile(r"[()]|[^()\s]+", re.ASCII)
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")
_LAYOUT = re.compile(r"^\s+|(?<=\))\s+|(?<!\s)\s+(?=\(|$)|(?<=\()\xa0+")
_AFTER_TAG = re.compile(r"(\([^()\s]+)\xa0")
_SWAPPED = str.maketrans("[]()", "()[]")


def parse_brackets(
    text: str,
    *,
    format: str | None = None,
    simplify: bool = True,
    removed: Counter[str] | None = None,
) -> Tree:
    if format is None and not text.lstrip().startswith(("(", "[")):
        raise InputError(f"a tree starts with '(', but this is {text[:40]!r}")
    dialect = format or detect_dialect(text)
    group = list(_prepared(enumerate(text.split("\n"), 1), dialect))
    trees = _trees(group, "<string>", dialect, simplify, Counter() if removed is None else removed)
    if len(trees) != 1:
        raise InputError(f"expected one tree, found {len(trees)}")
    return trees[0][1]


def read_brackets(
    lines: Iterable[Line],
    name: str,
    dialect: str,
    simplify: bool = True,
    removed: Counter[str] | None = None,
) -> Iterator[tuple[int, Tree | InputError]]:
    """Each tree, or why it is broken, with its first line. ``removed`` counts what is left out."""
    removed = Counter() if removed is None else removed
    balance: groups.Balance = newick.balance if dialect == "newick" else groups.balance
    if dialect in ("sexp", "tree-sitter"):
        balance = partial(sexpressions.balance, sitter=dialect != "sexp")
    if dialect != "unlabelled":
        lines = _without_comments(lines, dialect, removed)
    for group in groups.tree_groups(_prepared(lines, dialect), balance):
        try:
            yield from _trees(group, name, dialect, simplify, removed)
        except InputError as error:
            yield group[0][0], error


def _without_comments(lines: Iterable[Line], dialect: str, removed: Counter[str]) -> Iterator[Line]:
    for line in lines:
        # tree-sitter ends with the file's name and the time taken, if there is an error in it.
        if (COMMENT.match(line[1]) and (dialect != "newick" or line[1][0] != ";")) or (
            dialect == "tree-sitter" and re.match(r"[^\s(].*\t.*\d ms\b", line[1])
        ):
            removed["lines of comment"] += 1
        else:
            yield line


def _prepared(lines: Iterable[Line], dialect: str) -> Iterator[Line]:
    """With round brackets, and with ASCII spaces wherever a space is layout."""
    if dialect not in DIALECTS:
        raise InputError(f"the format of brackets is one of {', '.join(DIALECTS)}, not {dialect!r}")
    for number, line in lines:
        if dialect == "square":
            line = line.translate(_SWAPPED)
        if not line.isascii() and _ODD_SPACE.search(line):
            if " " not in line.strip():
                line = _ODD_SPACE.sub(" ", line)
            line = _AFTER_TAG.sub(r"\1 ", _LAYOUT.sub(lambda match: " " * len(match[0]), line))
        yield number, line


def _trees(
    group: list[Line], name: str, dialect: str, simplify: bool, removed: Counter[str]
) -> list[tuple[int, Tree]]:
    if dialect == "newick":
        roots = newick.nest_newick(group, removed)
    elif dialect in ("sexp", "tree-sitter"):
        roots = sexpressions.nest_expressions(group, dialect != "sexp", removed)
    else:
        roots = _nest(group, labelled=dialect != "unlabelled")
    scored = any("|sentiment=" in line for _, line in group[:2])
    trees: list[tuple[int, Tree]] = []
    place = (group[0][0], 1)
    try:
        for line, column, root in roots:
            place = (line, column)
            if scored:
                treebanks.split_sentiments(root, removed)
            trees.append((line, freeze(_finished(root, dialect, simplify, removed))))
    except InputError as error:
        at = place if error.line is None else (error.line, error.column)
        raise InputError(error.cause, name, *at) from None
    return trees


def _finished(root: Node, dialect: str, simplify: bool, removed: Counter[str]) -> Node:
    simplify = simplify and dialect in ("penn", "wrapped", "discbracket")
    historical = simplify and treebanks.remove_identifier(root, removed)
    if not root.tag:
        root = root.children[0] if len(root.children) == 1 else Node("ROOT", root.children)
    if dialect == "sentiment":
        treebanks.labels_to_targets(root)
    elif dialect == "discbracket":
        treebanks.place_words(root)
    elif dialect == "wrapped":
        _unwrap_words(root)
    elif dialect == "square":
        for node in post_order(root):
            node.tag, node.word = node.tag.translate(_SWAPPED), _swapped_back(node.word)
    if simplify:
        treebanks.simplify(root, removed, historical)
    return root


def _swapped_back(word: str | None) -> str | None:
    return word and word.replace("[", "(").replace("]", ")")


def _unwrap_words(root: Node) -> None:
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


def _nest(group: list[Line], labelled: bool) -> Iterator[tuple[int, int, Node]]:
    """An outermost bracket that has no label is yielded with an empty tag."""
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
                _close(node, is_wrapper=labelled and not stack)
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
        cause = f"the tree that opens here is never closed: {len(stack)} ')' missing"
        raise InputError(cause, None, *start)


def _close(node: Node, is_wrapper: bool) -> None:
    children = node.children
    if len(children) == 1 and not children[0].tag:
        node.word, node.children = children[0].word, []
    else:
        for child in children:
            child.tag = child.tag or UNTAGGED
    if not is_wrapper:
        node.tag = node.tag or UNTAGGED
