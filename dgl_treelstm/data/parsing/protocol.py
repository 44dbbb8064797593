"""The protocol of a parser."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import blaming, code_name, shape_of
from dgl_treelstm.trees.tree import Tree

#: A line of text, or its tokens.
Sentence = str | Sequence[str]


class Parser(Protocol):
    """From a list of strings to a list of as many trees. It raises for text that it cannot parse.

    >>> import dgl_treelstm as dt
    >>> def letters(texts):
    ...     leaves = [" ".join(f"(LETTER {letter})" for letter in text) for text in texts]
    ...     return [dt.Tree.from_brackets(f"(WORD {each})") for each in leaves]
    >>> model = dt.fit("classify", [("ab", "x"), ("cd", "y")] * 4, parser=letters, epochs=1)
    >>> model.node_states(["cab"])[0][0].words
    ['c', 'a', 'b']
    """

    def __call__(self, texts: list[str], /) -> Sequence[Tree]:
        """One tree for each text, in their order.

        Args:
            texts: Cells, lines or whole files, as they stand.
        """


def as_text(sentence: Sentence) -> str:
    """The text itself, or the tokens with a space between them."""
    return sentence if isinstance(sentence, str) else " ".join(sentence)


def placed_text(error: InputError, file: str, line: int) -> InputError:
    """A parser's error, for the text that stood at ``line`` of ``file``."""
    where = f" (line {error.line} of the text)" if error.line else ""
    return InputError(error.cause + where, file, line)


def parse_each(parser: Parser, given: Sequence[Sentence]) -> list[Tree | InputError]:
    """Each text's tree, or the error that says why it has none.

    If the parser raises, each half of the texts is tried again, down to the texts at fault.
    """
    texts = list(map(as_text, given))
    if not texts:
        return []
    try:
        with blaming(f"the parser {code_name(parser)} must return a Tree for each text"):
            trees = parser(texts)
            trees = list(trees) if hasattr(trees, "__next__") else trees
    except InputError as error:
        if len(texts) == 1:
            return [error]
        half = len(texts) // 2
        return parse_each(parser, texts[:half]) + parse_each(parser, texts[half:])
    if not isinstance(trees, Sequence) or isinstance(trees, str):
        found = shape_of(trees)
    elif len(trees) != len(texts):
        found = f"{len(trees)} for {len(texts)} texts"
    elif others := [tree for tree in trees if not isinstance(tree, Tree)]:
        found = f"a list that holds {shape_of(others[0])}"
    else:
        return list(trees)
    raise InputError(
        f"the parser {code_name(parser)} must return a list with a Tree for each text, not {found}"
    )
