"""The small dataset that ships with the package."""

from __future__ import annotations

from importlib.resources import files

from dgl_treelstm.trees.tree import Tree


def questions() -> list[tuple[Tree, str]]:
    """A few hundred ``(tree, label)`` pairs in TREC's six classes, for demonstrations.

    The questions are model-written and model-labelled, and were parsed by this package with spaCy.
    """
    rows = (files(__package__) / "questions.tsv").read_text(encoding="utf-8").splitlines()[1:]
    return [(Tree.from_brackets(tree), label) for label, tree in (row.split("\t") for row in rows)]
