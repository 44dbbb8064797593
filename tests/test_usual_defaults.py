"""The defaults that the tasks that encode take from their data."""

import random

import pytest

import dgl_treelstm as dt
from dgl_treelstm.training.reading import read_training_data
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.settling import settle


def settled(rows, task="classify", **settings):
    request = Request.of(task, settings)
    return settle(request, read_training_data(request, rows))


def differences(count, numbers=10):
    """Formulas, each with whether its value is positive."""
    rng = random.Random(0)
    triples = ([rng.randrange(numbers) for _ in "abc"] for _ in range(count))
    return [
        (dt.Tree.from_brackets(f"(SUB (N {a}) (SUB (N {b}) (N {c})))"), str(a - (b - c) > 0))
        for a, b, c in triples
    ]


@pytest.mark.parametrize(
    ("count", "numbers", "settings", "cell", "curriculum"),
    [
        (1000, 10, {}, "gated-recursive", 0.5),
        (1000, 10, {"cell": "gru"}, "gru", 0.5),
        (1000, 10, {"recipe": "paper"}, "", 0),
        (999, 10, {}, "binary", 0),
        (1000, 100, {}, "binary", 0),
    ],
)
def test_formulas_are_many_trees_of_few_symbols(count, numbers, settings, cell, curriculum):
    config = settled(differences(count, numbers), **settings)
    assert (config["cell"], config["curriculum"]) == (cell, curriculum)


def test_pairs_of_formulas_are_formulas():
    rows = [(tree, tree, label) for tree, label in differences(1000)]
    assert settled(rows, "match")["cell"] == "gated-recursive"
