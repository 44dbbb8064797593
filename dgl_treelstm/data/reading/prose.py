"""Keeping formulas, code and broken trees from a parser of sentences."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from dgl_treelstm.data.formats.brackets import looks_like_brackets
from dgl_treelstm.data.formats.groups import balance, is_one_bracket
from dgl_treelstm.data.formats.markup import is_markup
from dgl_treelstm.data.parsing.prefix import are_prefix, effective_arities
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import advise
from dgl_treelstm.support.pipes import look_ahead
from dgl_treelstm.trees.graph import Graph

from .context import Reading
from .examples import Example, Item

IS_MARKUP = "is XML or HTML: to read it as trees, name its column with --tree-column"
ARITHMETIC = re.compile(r"[-\s(]*([\d.]++|[a-z])[\s)]*([-+*/^][\s(]*([\d.]++|[a-z])[\s)]*)+")
_MARK = re.compile(r"[()\[\]{}=+*^|]")
_NESTED = re.compile(r"[(\[][^)\]]*[(\[]")
_ASIDE = re.compile(r"(?<!\S)[(\[*][^\W\d][\w' ]+[)\]*]")
#: One number, or several with a fraction among them. A row of whole numbers may be a toy sentence.
_NUMBERS = re.compile(r"\d+|(?=.*\d\.\d)[-+\d.e\s,;]+", re.DOTALL)
_CALL = re.compile(r"[\w.]+ ?\( ?[\w.$]+ ?[,(].*\)|.*[A-Za-z_]\((?!s\)).*\).*|\[[A-Z]+ .*\]")


def is_formal(text: str) -> bool:
    """Whether a text is brackets, arithmetic or code, and no sentence."""
    text = text[:500].strip()
    marks = len(_MARK.findall(text if _NESTED.search(text) else _ASIDE.sub("", text)))
    dense = marks >= 3 and 10 * marks >= len("".join(text.split()))
    enclosed = is_one_bracket(text.removesuffix(";")) and (" " in text or "," in text)
    return dense or enclosed or bool(ARITHMETIC.fullmatch(text) or _CALL.fullmatch(text))


def checked_prose(items: Iterable[Item], reading: Reading, may_refuse: bool) -> Iterator[Item]:
    """The items, once the first of them have shown that their texts are sentences.

    Other texts get a warning. With ``may_refuse`` they are refused, unless the user or a trained
    model says that they are text. A translation's target may be anything.
    """
    needs = reading.needs
    is_text = reading.settings.format in ("text", "document") or set(needs.holds) == {"text"}
    start, rest = look_ahead(items, 200, needs.is_live)
    examples = [item for item in start if isinstance(item, Example)]
    items = chain(start, rest)
    for side in range(1 if needs.translates else max(needs.counts)):
        own = [example for example in examples if side < len(example.inputs)]
        _check_side(own, side, reading, may_refuse and not is_text and not needs.translates)
        if own and 2 * sum(isinstance(each.inputs[side], Graph) for each in own) >= len(own):
            items = _without_broken_trees(items, side)
    return iter(items)


def _check_side(examples: list[Example], side: int, reading: Reading, refuse: bool) -> None:
    """Raise or warn if most of the examples' inputs on one side are text but no prose."""
    inputs = [example.inputs[side] for example in examples]

    def error_if_most(fits: Callable[[str], object], cause: str) -> InputError | None:
        """An error at the first text that fits, if most do. ``{}`` in the cause stands for it."""
        found = [n for n, text in enumerate(inputs) if isinstance(text, str) and fits(text)]
        if 2 * len(found) <= len(inputs):
            return None
        first = examples[found[0]]
        return InputError(cause.format(repr(first.inputs[side][:40])), first.file, first.line)

    # Markup, ids and coordinates are no sentences, even in a column that is named as text.
    if refuse and (error := error_if_most(is_markup, "the text, such as {}, " + IS_MARKUP)):
        raise error
    cause = (
        "the text, such as {}, holds only numbers: if they are ids, put the texts or trees that "
        "they stand for in their place; if they are a node's attributes, see --keys"
    )
    if refuse and len(inputs) > 2 and (error := error_if_most(_NUMBERS.fullmatch, cause)):
        raise error
    cause = (
        "the text is not prose, as in {}. For a column of trees pass --tree-column, and for "
        "formulas or code --parser"
    )
    error = error_if_most(is_formal, cause)
    # A translation's sources in prefix notation are not parsed as sentences.
    if not error or (reading.needs.translates and are_prefix(inputs, effective_arities({}))):
        return
    if refuse and not reading.settings.text_column:
        way = "; to parse it as sentences, pass --text-column (for lines, --format text)"
        raise InputError(error.cause + way, error.file, error.line)
    advise("%s: %s; it is parsed as sentences", error.file, error.cause)


def _without_broken_trees(items: Iterable[Item], side: int) -> Iterator[Item]:
    """Among trees, a text with brackets that do not balance becomes an error."""
    for item in items:
        given = item.inputs[side] if isinstance(item, Example) and item.inputs[side:] else None
        if isinstance(given, str) and balance(given) and looks_like_brackets(given):
            cause = "the brackets of this tree do not balance"
            item = InputError(cause, item.file, item.line).of_row(item.row_id)
        yield item
