"""Forms: text in any notation with brackets, such as ``(f a b)``, ``f ( a , b )`` or ``2*(x+1)``.

A form is cut into names, marks and brackets, and nested by its brackets. Marks and brackets keep
the spaces around them, so the text comes back as it was written, and names stay bare for copying.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.nesting import END, OPEN, Piece, nest, pieces_of
from dgl_treelstm.trees.nodes import Node, freeze
from dgl_treelstm.trees.spans import token_spans
from dgl_treelstm.trees.tree import UNTAGGED, Tree
from dgl_treelstm.trees.validation import check_size

from .balancing import CLOSING, balance

#: With combining accents, and the vowel signs of South Asian scripts.
_LETTERS = r"\w$\u0300-\u036f\u0900-\u0eff"
_JOINT = r":|(?<=\d)\.(?=\d)|(?<=[^\W\d]{2})-(?=[^\W\d])"
_NAME = re.compile(rf"[{_LETTERS}]+(?:(?:{_JOINT})[{_LETTERS}]+)*")
_TOKEN = re.compile(rf"""(\s*)({_NAME.pattern}|[^\s{_LETTERS}()\[\]{{}},;"']+|\S)""")
#: Ends the tag of a closing bracket that a name follows without a space.
_GLUED = "+"
#: How a new model reads its targets, which it keeps as a fact. In version 1, a sentence loses its
#: spacing. Before 3, a word of any kind is copied. For strings in forms, see :func:`balance`.
TARGET_VERSION = 3


class _Token(NamedTuple):
    """A name, a mark or a bracket, with the spaces before it as ``gap``."""

    gap: str
    text: str
    #: 1 for an opening bracket, -1 for a closing one.
    step: int


def is_name(word: str) -> bool:
    """Whether a token is an identifier or a number, and not a mark or a bracket."""
    return bool(_NAME.fullmatch(word))


def _tokens(text: str, version: int) -> list[_Token]:
    """Cut a form into tokens. Raises an InputError if it is empty or does not balance."""
    text = text.strip()
    if not text:
        raise InputError("the text is empty")
    (steps, strings), tokens = balance(text, version), []
    for match in _TOKEN.finditer(text):
        gap, token = match.groups()
        if match.start(2) not in strings and "\n" not in gap:
            gap = " " * bool(gap)
        tokens.append(_Token(gap, token, steps.get(match.start(2), 0)))
    check_size(len(tokens))
    return tokens


def nest_form(text: str, version: int = TARGET_VERSION) -> Tree:
    """A form as the nested tree that a decoder grows.

    Outside quotation marks, a run of spaces and tabs within a line becomes one space.
    """
    tokens = _tokens(text, version)
    pieces, before, last_end = [], "", END
    for (_, token, step), (gap, following, _) in zip(
        tokens, [*tokens[1:], _Token("", "", 0)], strict=True
    ):
        if step >= 0 and not is_name(token):
            pieces.append(Piece(OPEN * step + before + token + gap, not step))
            before = ""
            continue
        name_follows = is_name(following)
        if step:
            last_end = END + before
            pieces.append(Piece(last_end + _GLUED * (name_follows and not gap)))
        else:
            pieces.append(Piece(token, True))
        if name_follows and gap not in ("", " "):
            pieces.append(Piece(gap, True))
        before = "" if name_follows else gap
    # The last end is never written. Spelled like the others, it leaves a decoder nothing to learn.
    return nest([*pieces, Piece(last_end)])


def _written(nested: Tree) -> Iterator[tuple[str, int]]:
    """Each token of a nested form with its spaces, and its step as in `_Token`."""
    waiting, spaced = [], False
    for text, is_word in pieces_of(nested)[:-1]:
        if is_word:
            yield " " * (spaced and is_name(text)) + text, 0
            spaced = is_name(text)
        elif text[0] == OPEN:
            waiting.append(CLOSING[text[1:].strip()])
            yield text[1:], 1
            spaced = False
        else:
            yield text[1:].removesuffix(_GLUED) + waiting.pop(), -1
            spaced = not text.endswith(_GLUED)


def form_text(nested: Tree) -> str:
    """The text of a nested form. Undoes :func:`nest_form`."""
    return "".join(text for text, _ in _written(nested)).strip()


def _bare_tokens(nested: Tree) -> list[tuple[str, int]]:
    """Each token of a nested form without its spaces, and its step."""
    return [(text.strip(), step) for text, step in _written(nested) if text.strip()]


def split_form(text: str) -> list[str]:
    """The names, marks and brackets of a text, which need not balance."""
    return [token for _, token in _TOKEN.findall(text.strip())]


def has_calls(nested: Tree) -> bool:
    """Whether a function stands before its brackets, and not first within them."""
    return _has_calls(_bare_tokens(nested))


def _has_calls(tokens: list[tuple[str, int]]) -> bool:
    steps = [step for _, step in tokens[:2]]
    return steps == [0, 1] or (steps[:1] == [0] and (",", 0) in tokens)


def form_tree(nested: Tree) -> Tree:
    """The form as functions over their arguments, without commas and kinds of bracket."""
    tokens = _bare_tokens(nested)
    calls, after_word = _has_calls(tokens), False
    groups: list[list[Node]] = [[]]
    heads: list[str | None] = []
    for text, step in tokens:
        if step > 0:
            heads.append(groups[-1].pop().word if calls and after_word else None)
            groups.append([])
        elif step < 0:
            node = _applied(heads.pop(), groups.pop(), calls)
            groups[-1].append(node)
        elif text != ",":
            groups[-1].append(Node(UNTAGGED, word=text))
        after_word = not step and is_name(text)
    return freeze(groups[0][0] if len(groups[0]) == 1 else _applied(None, groups[0], calls))


def _is_word(node: Node) -> bool:
    return node.tag == UNTAGGED and node.word is not None


def _applied(head: str | None, parts: list[Node], calls: bool) -> Node:
    """The node for one pair of brackets. Without ``calls``, its first word is its head."""
    if not calls and parts and _is_word(parts[0]):
        head = parts.pop(0).word
    if head and head != UNTAGGED and len(parts) == 1 and _is_word(parts[0]):
        return Node(head, word=parts[0].word)
    return Node(head or UNTAGGED, parts)


def form_key(nested: Tree, unordered: Collection[str] = ()) -> str:
    """A text that is equal for forms that differ only in spacing or in ``unordered`` arguments."""
    tokens = _bare_tokens(nested)
    calls = _has_calls(tokens)
    groups: list[list[str]] = [[]]

    def joined(parts: list[str], head: list[str]) -> str:
        if calls and head and head[0] in unordered:
            arguments: list[list[str]] = [[]]
            for part in parts:
                if part == ",":
                    arguments.append([])
                else:
                    arguments[-1].append(part)
            parts = list(chain.from_iterable([*each, ","] for each in sorted(arguments)))
        elif not calls and parts and parts[0] in unordered:
            parts = [parts[0], *sorted(parts[1:])]
        return " ".join(parts)

    for text, step in tokens:
        if step < 0:
            inside = joined(groups.pop(), groups[-1][-2:-1])
            groups[-1][-1] += f" {inside} {text}"
        else:
            groups[-1].append(text)
            if step:
                groups.append([])
    return joined(groups[0], [])


def bracket_tree(text: str) -> Tree:
    """The tree of ``--parser brackets``: each token is a leaf, and each pair of brackets a node."""
    stack, tokens = [Node("form")], _tokens(text, version=1)
    spans = token_spans(text, (token.text for token in tokens))
    for (_, token, step), span in zip(tokens, spans, strict=True):
        if step > 0:
            stack[-1].children.append(Node("group"))
            stack.append(stack[-1].children[-1])
        stack[-1].children.append(Node("name" if is_name(token) else "mark", word=token, span=span))
        if step < 0:
            stack.pop()
    return freeze(stack[0])
