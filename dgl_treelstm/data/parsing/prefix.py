"""Prefix notation, such as ``- * a b c``: each operator stands before its arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.nesting import END, OPEN, Piece, nest, pieces_of
from dgl_treelstm.trees.nodes import Node, freeze
from dgl_treelstm.trees.spans import token_spans
from dgl_treelstm.trees.tree import Tree
from dgl_treelstm.trees.validation import check_size

from .protocol import as_text

#: How many arguments each operator takes. Any other token is an operand.
Arities = Mapping[str, int]

_ARITHMETIC = dict.fromkeys("+-*/^", 2)
_MOST_ARGUMENTS = 1000
_LIKE_AN_OPERATOR = re.compile(
    r"[-=+*/^|&<>!~%]+|INT[+-]|add|sub(tract)?|mul(t|tiply)?|div(ide)?|pow(er)?|neg|sqrt|exp|log"
    r"|ln|sin|cos|tan|abs|min|max|and|or|not|implies",
    re.IGNORECASE,
)
_HOW_TO_GIVE = """--arities says how many arguments each operator takes, as in '{"sin": 1}'"""


def effective_arities(given: Mapping[Any, Any]) -> dict[str, int]:
    """Check the user's arities, and add those of arithmetic. With 0, a token is an operand."""
    for operator, count in given.items():
        if not isinstance(operator, str) or operator.split() != [operator]:
            raise InputError(f"an operator in arities is a token without spaces, not {operator!r}")
        if type(count) is not int or not 0 <= count <= _MOST_ARGUMENTS:
            raise InputError(
                f"the arity of {operator!r} is a whole number from 0 to {_MOST_ARGUMENTS}, "
                f"not {count!r}"
            )
    return {operator: count for operator, count in (_ARITHMETIC | dict(given)).items() if count}


def _steps(text: str, arities: Arities) -> Iterator[tuple[str, int]]:
    """Each token, and how many operators have their last argument with it."""
    tokens = text.split()
    if not tokens:
        raise InputError("the text is empty")
    check_size(len(tokens))
    problem = f"{text.strip()[:40]!r} does not fit the arities"
    places, wanted = list[int](), list[int]()
    for place, token in enumerate(tokens):
        if place and not wanted:
            whole, rest = " ".join(tokens[:place]), " ".join(tokens[place:])
            raise InputError(
                f"{problem}: {rest[:40]!r} is left over after {whole[-40:]!r}; {_HOW_TO_GIVE}"
            )
        if wanted:
            wanted[-1] -= 1
        if token in arities:
            places.append(place)
            wanted.append(arities[token])
        depth = len(wanted)
        while wanted and not wanted[-1]:
            del places[-1], wanted[-1]
        yield token, depth - len(wanted)
    if wanted:
        operator = tokens[places[-1]]
        raise InputError(
            f"{problem}: {operator!r}, token {places[-1] + 1}, is missing {wanted[-1]} of its "
            f"{arities[operator]} argument(s); {_HOW_TO_GIVE}"
        )


def fits(text: str, arities: Arities) -> bool:
    """Whether the text is one whole expression under these arities."""
    try:
        return bool(list(_steps(text, arities)))
    except InputError:
        return False


def are_prefix(column: Sequence[Any], arities: Arities) -> bool:
    """Whether most texts fit ``arities``, or look as if they had operators that it lacks."""
    texts = [as_text(text) for text in column if not isinstance(text, Tree)]
    rows = [row for row in map(str.split, texts) if len(row) > 1]
    if 10 * len(rows) <= len(column):
        return False
    if 2 * sum(fits(" ".join(row), arities) for row in rows) > len(rows):
        return True
    tokens = {token for row in rows for token in row}
    operators = {*arities, *filter(_LIKE_AN_OPERATOR.fullmatch, tokens)}
    heads = [row[0] for row in rows if row[0] in operators and row[-1] not in operators]
    return (
        2 * len(heads) > len(rows)
        and len(set(heads)) > 1
        and any({*pair} <= operators for row in rows for pair in pairwise(row))
        and not re.search(r"[()\[\]{}]", "".join(tokens))
    )


def nest_prefix(text: str, arities: Arities) -> Tree:
    """An expression as the nested tree that a decoder grows.

    An operator is an opening, with an end after its last argument.
    """
    pieces = []
    for token, ends in _steps(text, arities):
        pieces.append(Piece(OPEN + token) if token in arities else Piece(token, True))
        pieces += [Piece(END)] * ends
    return nest([*pieces, Piece(END)])


def prefix_text(nested: Tree) -> str:
    """The text of a nested expression. Undoes :func:`nest_prefix`."""
    tokens = (text if is_word else text[1:] for text, is_word in pieces_of(nested))
    return " ".join(filter(None, tokens))


@dataclass(frozen=True)
class PrefixParser:
    """The parser of ``--parser prefix``.

    An operator tags the node over its arguments. It is also that node's first leaf, so that it is
    not lost to a model that reads only words, or that merges unary chains.
    """

    arities: Arities
    version: ClassVar[str] = "1"

    def __call__(self, texts: list[str]) -> list[Tree]:
        return list(map(self._tree, texts))

    def _tree(self, text: str) -> Tree:
        stack, steps = [Node("")], list(_steps(text, self.arities))
        for (token, ends), span in zip(steps, token_spans(text, text.split()), strict=True):
            if is_operator := token in self.arities:
                stack[-1].children.append(Node(token))
                stack.append(stack[-1].children[-1])
            tag = "operator" if is_operator else "operand"
            stack[-1].children.append(Node(tag, word=token, span=span))
            del stack[len(stack) - ends :]
        return freeze(stack[0].children[0])
