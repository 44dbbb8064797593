"""Telling from the first examples how a translation's targets are written."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dgl_treelstm.trees.phrases.sentences import are_sentences
from dgl_treelstm.trees.tree import Tree

from .parsing.forms import is_name
from .parsing.prefix import Arities, are_prefix
from .reading.examples import Example
from .verbatim import as_text, written_target

_FORMAL = re.compile(r"[()\[\]{}=+*^|<>_]")
_SQL = re.compile(
    r"(select\s.+\sfrom\s|(insert\s+into|delete\s+from|(create|drop|alter)\s+table)\s).*[^.?!]",
    re.IGNORECASE | re.DOTALL,
)


def kind_of_targets(examples: Sequence[Example], arities: Arities) -> str:
    """How most targets are written: as ``sentences``, ``forms``, ``prefix`` or ``trees``."""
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
