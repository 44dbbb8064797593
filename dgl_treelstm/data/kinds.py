"""Telling from the first examples what kind of data they are."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from dgl_treelstm.trees.phrases.sentences import are_sentences
from dgl_treelstm.trees.tree import Tree

from .parsing.forms import is_name
from .parsing.prefix import Arities, are_prefix
from .parsing.settings import ParsingSettings
from .preparation import Preparation
from .reading.examples import Example
from .verbatim import as_text, written_target

_FORMAL = re.compile(r"[()\[\]{}=+*^|<>_]")
_SQL = re.compile(
    r"(select\s.+\sfrom\s|(insert\s+into|delete\s+from|(create|drop|alter)\s+table)\s).*[^.?!]",
    re.IGNORECASE | re.DOTALL,
)


def kind_of_inputs(examples: Sequence[Example], side: Preparation, count: int | None) -> str:
    """``sentences`` or ``trees``, for the first ``count`` inputs of each example.

    Text for spaCy is sentences. Text for another parser is judged by the trees that it gives.
    """
    given = [each for example in examples for each in example.inputs[:count]]
    trees = trees_among(given, side)
    is_text = side.settings.uses_spacy and 2 * len(trees) < len(given)
    return "sentences" if is_text or are_sentences(trees) else "trees"


def trees_among(given: Sequence[Any], side: Preparation) -> list[Tree]:
    """The inputs that are trees, or else some that a parser other than spaCy makes of them."""
    if not any(isinstance(each, Tree) for each in given) and not side.settings.uses_spacy:
        given = side.prepare(given[:32])
    return [tree for tree in given if isinstance(tree, Tree)]


def kind_of_targets(examples: Sequence[Example], arities: Arities) -> str:
    """``sentences``, ``forms``, ``prefix`` or ``trees``."""
    trees = [each.inputs[1] for each in examples if isinstance(each.inputs[1], Tree)]
    if 2 * len(trees) > len(examples) and are_sentences(trees):
        return "sentences"
    written = list(map(written_target, examples))
    if 2 * sum(isinstance(target, Tree) for target in written) > len(examples):
        return "trees"
    if are_prefix(written, arities):
        return "prefix"
    texts = [as_text(given).strip() for given in written if not isinstance(given, Tree)]
    plain = [text for text in texts if not _FORMAL.search(text) and not _SQL.fullmatch(text[:500])]
    # A bare constant fits both kinds.
    formal, others = len(texts) - len(plain), sum(not is_name(text) for text in plain)
    return "forms" if formal > 2 * others and 10 * formal > len(texts) else "sentences"


def kind_of_sources(examples: Sequence[Example], parsing: ParsingSettings) -> str:
    """A translation's sources are ``prefix``, or else of the kind that ``parsing`` has."""
    column = [each.inputs[0] for each in examples]
    is_text = parsing.uses_spacy and 2 * sum(isinstance(x, Tree) for x in column) <= len(column)
    return "prefix" if is_text and are_prefix(column, parsing.operators) else parsing.kind
