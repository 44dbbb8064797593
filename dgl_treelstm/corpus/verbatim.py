"""Targets that must come back exactly: telling them from sentences, and preparing them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..parsing.forms import is_name, nest_form
from ..parsing.phrases.label_sets import is_treebank_tag
from ..reading.examples import Example
from ..reading.formats.brackets import looks_like_brackets
from ..support.errors import InputError
from ..trees.dependencies import is_dependency_tree
from ..trees.nesting import nest_tree
from ..trees.tree import UNTAGGED, Tree
from .preparation import Preparation
from .shapes import is_sentence

_FORMAL = re.compile(r"[()\[\]{}=+*^|<>_]")


def are_sentences(trees: Sequence[Tree]) -> bool:
    """Whether these are a treebank's trees: words at all leaves, under mostly familiar phrases."""
    if all(is_dependency_tree(tree) and tree.words for tree in trees):
        return True
    tagged = [
        (tag, word is None)
        for tree in trees
        for tag, word in zip(tree.tags, tree.node_words, strict=True)
        if tag != UNTAGGED
    ]
    tags = [tag for tag, is_phrase in tagged if is_phrase] or [tag for tag, _ in tagged]
    known = Counter(map(is_treebank_tag, tags))
    return 2 * sum(map(is_sentence, trees)) > len(trees) and known[True] > known[False]


def _written(example: Example) -> Any:
    """The target as the file has it, unless that is JSON or a list of words."""
    given, raw = example.inputs[1], example.raw[1] if example.raw else None
    is_json = isinstance(given, Tree) and bool(re.match(r'\s*(\{|\[\s*["{])', raw or ""))
    return given if raw is None or is_json else raw


def _text(given: str | Sequence[str]) -> str:
    return given if isinstance(given, str) else " ".join(given)


def kind_of_targets(examples: Sequence[Example]) -> str:
    """``sentences``, ``forms`` or ``trees``."""
    trees = [each.inputs[1] for each in examples if isinstance(each.inputs[1], Tree)]
    if 2 * len(trees) > len(examples) and are_sentences(trees):
        return "sentences"
    written = list(map(_written, examples))
    if 2 * sum(isinstance(target, Tree) for target in written) > len(examples):
        return "trees"
    texts = [_text(given).strip() for given in written if not isinstance(given, Tree)]
    formal = sum(bool(_FORMAL.search(text)) for text in texts)
    # A bare constant fits both kinds.
    others = sum(not _FORMAL.search(text) and not is_name(text) for text in texts)
    return "forms" if formal > 2 * others and 10 * formal > len(texts) else "sentences"


@dataclass(frozen=True)
class Verbatim(Preparation):
    """Nests a target, and needs no parser."""

    kind: str = "forms"

    def describe(self) -> dict[str, Any]:
        return {"verbatim": self.kind}

    def needs_parser(self, given: Any) -> bool:
        return False

    def input_of(self, example: Example, side: int) -> Any:
        return _written(example) if self.kind == "forms" else example.inputs[side]

    def prepare(self, column: Sequence[Any]) -> list[Tree | InputError]:
        results: list[Tree | InputError] = []
        for given in column:
            try:
                results.append(self._nested(given))
            except InputError as error:
                results.append(InputError(error.cause))
        return results

    def _nested(self, given: Any) -> Tree:
        if isinstance(given, Tree):
            return nest_form(given.to_brackets()) if self.kind == "forms" else nest_tree(given)
        text = _text(given)
        if self.kind == "forms":
            return nest_form(text)
        if len(text.split()) == 1 and not looks_like_brackets(text):
            return nest_tree(Tree([-1], [UNTAGGED], [text.strip()]))
        return nest_tree(Tree.from_brackets(text, simplify=False))
