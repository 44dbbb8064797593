"""Keeping formulas, code and broken trees from a parser of sentences."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from dgl_treelstm.data.formats.brackets import looks_like_brackets
from dgl_treelstm.data.formats.groups import balance, is_one_bracket
from dgl_treelstm.data.formats.markup import is_markup
from dgl_treelstm.data.parsing.prefix import are_prefix, effective_arities
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise
from dgl_treelstm.support.pipes import look_ahead
from dgl_treelstm.trees.tree import Tree

from .columns import Needs
from .examples import ARITHMETIC, Example, Item

IS_MARKUP = "is XML or HTML: to read it as trees, name its column with --tree-column"
_MARK = re.compile(r"[()\[\]{}=+*^|]")
_NESTED = re.compile(r"[(\[][^)\]]*[(\[]")
_ASIDE = re.compile(r"(?<!\S)[(\[*][^\W\d][\w' ]+[)\]*]")
#: One number, or several with a fraction among them. A row of whole numbers may be a toy sentence.
_NUMBERS = re.compile(r"\d+|(?=.*\d\.\d)[-+\d.e\s,;]+", re.DOTALL)
_CALL = re.compile(r"[\w.]+ ?\( ?[\w.$]+ ?[,(].*\)|.*[A-Za-z_]\((?!s\)).*\).*|\[[A-Z]+ .*\]")


def is_formal(text: str) -> bool:
    """True for brackets, arithmetic and code."""
    text = text[:500].strip()
    marks = len(_MARK.findall(text if _NESTED.search(text) else _ASIDE.sub("", text)))
    dense = marks >= 3 and 10 * marks >= len("".join(text.split()))
    enclosed = is_one_bracket(text.removesuffix(";")) and (" " in text or "," in text)
    return dense or enclosed or bool(ARITHMETIC.fullmatch(text) or _CALL.fullmatch(text))


def _are_prefix(own: list[tuple[Example, Any]]) -> bool:
    """A translation's sources are then not parsed as sentences."""
    return are_prefix([given for _, given in own], effective_arities({}))


def _refuse_data(own: list[tuple[Example, Any]]) -> None:
    """Markup, ids and coordinates are no sentences, even in a column that is named as text."""
    for fits, least, cause in (
        (is_markup, 1, IS_MARKUP),
        (
            _NUMBERS.fullmatch,
            3,
            "holds only numbers: if they are ids, put the texts or trees that they stand for in "
            "their place; if they are a node's attributes, see --keys",
        ),
    ):
        found = [(example, text) for example, text in own if isinstance(text, str) and fits(text)]
        if 2 * len(found) > len(own) and len(found) >= least:
            example, text = found[0]
            raise InputError(
                f"the text, such as {text[:40]!r}, {cause}", example.file, example.line
            )


def checked_prose(
    items: Iterable[Item], needs: Needs, refuse: bool, refuse_data: bool
) -> Iterator[Item]:
    """The first examples decide for all. A translation's target may be anything."""
    start, source = look_ahead(items, 200, needs.is_live)
    examples = [item for item in start if isinstance(item, Example)]
    of_trees = []
    for side in range(1 if needs.translates else max((len(e.inputs) for e in examples), default=0)):
        own = [
            (example, example.inputs[side]) for example in examples if side < len(example.inputs)
        ]
        if refuse_data and not needs.translates:
            _refuse_data(own)
        formal = [example for example, text in own if isinstance(text, str) and is_formal(text)]
        if 2 * len(formal) > len(own) and not (needs.translates and _are_prefix(own)):
            _report(formal[0], side, refuse and not needs.translates)
        if 2 * sum(isinstance(given, Tree) for _, given in own) >= len(own):
            of_trees.append(side)
    if not of_trees:
        return chain(start, source)
    return _without_broken_trees(chain(start, source), of_trees)


def _without_broken_trees(items: Iterable[Item], sides: list[int]) -> Iterator[Item]:
    for item in items:
        for side in sides:
            given = item.inputs[side] if isinstance(item, Example) and item.inputs[side:] else None
            if isinstance(given, str) and balance(given) and looks_like_brackets(given):
                cause = "the brackets of this tree do not balance"
                item = InputError(cause, item.file, item.line)
        yield item


def _report(example: Example, side: int, refuse: bool) -> None:
    cause = (
        f"the text is not prose, as in {example.inputs[side][:40]!r}. For a column of trees pass "
        "--tree-column, and for formulas or code --parser"
    )
    if refuse:
        way = "; to parse it as sentences, pass --text-column (for lines, --format text)"
        raise InputError(cause + way, example.file, example.line)
    advise("%s: %s; it is parsed as sentences", example.file, cause)
