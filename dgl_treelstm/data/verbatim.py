"""Preparing the targets of a generating task, so that they come back as they were written."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.trees.nesting import nest_tree
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .formats.brackets import looks_like_brackets
from .parsing.forms import TARGET_VERSION, nest_form
from .parsing.prefix import nest_prefix
from .parsing.protocol import as_text
from .parsing.spacing import with_spacing
from .parsing.spacy_models import language_of
from .preparation import Preparation
from .reading.examples import Example


def written_target(example: Example) -> Any:
    """The target as the file has it, unless that is JSON or a list of words."""
    given, raw = example.inputs[1], example.raw[1] if example.raw else None
    is_json = isinstance(given, Tree) and bool(re.match(r'\s*(\{|\[\s*["{])', raw or ""))
    return given if raw is None or is_json else raw


@dataclass(frozen=True)
class Spaced(Preparation):
    """The preparation of a target that is a sentence: it is parsed, and keeps its spacing."""

    def describe(self) -> dict[str, Any]:
        return {"spaced": super().describe()}

    def prepare(self, column: Sequence[Any]) -> list[Tree | InputError]:
        language = language_of(self.settings.lang)
        return [
            with_spacing(tree, given if isinstance(given, str) else None, language)
            if isinstance(tree, Tree)
            else tree
            for given, tree in zip(column, super().prepare(column), strict=True)
        ]


@dataclass(frozen=True)
class Verbatim(Preparation):
    """The preparation of a target that needs no parser: it is nested as it was written.

    ``kind`` is its notation: ``forms``, ``prefix`` or ``trees``.
    """

    kind: str = "forms"
    version: int = TARGET_VERSION

    def describe(self) -> dict[str, Any]:
        return {"verbatim": [self.kind, self.settings.arities, self.version]}

    def needs_parser(self, given: Any) -> bool:
        return False

    def input_of(self, example: Example, side: int) -> Any:
        return example.inputs[side] if self.kind == "trees" else written_target(example)

    def prepare(self, column: Sequence[Any]) -> list[Tree | InputError]:
        results: list[Tree | InputError] = []
        for given in column:
            try:
                results.append(self._nested(given))
            except InputError as error:
                results.append(InputError(error.cause))
        return results

    def _nested(self, given: Any) -> Tree:
        if self.kind == "prefix":
            if isinstance(given, Tree):
                raise InputError("the target is a tree, not prefix notation; see --targets trees")
            return nest_prefix(as_text(given), self.settings.operators)
        if isinstance(given, Tree) and self.kind == "trees":
            return nest_tree(given)
        text = given.to_brackets() if isinstance(given, Tree) else as_text(given)
        if self.kind == "forms":
            return nest_form(text, self.version)
        if len(text.split()) == 1 and not looks_like_brackets(text):
            return nest_tree(Tree([-1], [UNTAGGED], [text.strip()]))
        return nest_tree(Tree.from_brackets(text, simplify=False))
