"""Prefix notation, as targets and as sources."""

import itertools
import json

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.parsing import prefix
from dgl_treelstm.trees.nesting import unnest_tree

from .helpers import TINY, T, flags

ARITIES = prefix.effective_arities({"sin": 1, "if": 3})
OWN = {"mul": 2, "INT+": 1, "cos": 1}
PAIRS = [("mul INT+ 2 y", "INT+ 2"), ("cos cos y", "mul cos y INT+ 1"), ("cos y", "y")]


def by_recursion(tokens):
    token = tokens.pop(0)
    below = [by_recursion(tokens) for _ in range(ARITIES.get(token, 0))]
    return f"({token} {' '.join(below)})" if below else f"(X {token})"


def test_all_short_texts_are_read_as_by_recursion():
    whole = 0
    for size in range(1, 7):
        for tokens in map(list, itertools.product(["+", "sin", "if", "a"], repeat=size)):
            text = " ".join(tokens)
            try:
                expected = by_recursion(tokens)
            except IndexError:
                expected = None
            assert prefix.fits(text, ARITIES) == (expected is not None and not tokens)
            if prefix.fits(text, ARITIES):
                nested, whole = prefix.nest_prefix(text, ARITIES), whole + 1
                assert prefix.prefix_text(nested) == text
                assert unnest_tree(nested) == T(expected.replace("(sin (X a))", "(sin a)"))
    assert whole > 50


def test_depth_is_no_limit():
    text = "sin " * 3000 + "a"
    assert prefix.prefix_text(prefix.nest_prefix(text, ARITIES)) == text
    assert prefix.PrefixParser(ARITIES)([text])[0].words == text.split()


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("- a * b", r"'\*', token 3, is missing 1 of its 2"),
        ("+ a b c d", r"'c d' is left over after '\+ a b'"),
        ("cos a", "'a' is left over after 'cos'; --arities"),
    ],
)
def test_a_target_that_does_not_fit_is_refused_with_its_line(target, cause, write):
    file = write("pairs.tsv", f"one\t+ a b\ntwo\t/ b a\nthree\t{target}\n")
    with pytest.raises(dt.InputError, match=f"pairs.tsv:3: .*{cause}"):
        dt.fit("translate", file, parser="brackets")


def test_given_arities_add_to_arithmetic_and_may_take_from_it():
    arities = prefix.effective_arities({"-": 1, "^": 0, "f": 3})
    assert arities == {"+": 2, "-": 1, "*": 2, "/": 2, "f": 3}


@pytest.mark.parametrize("arities", [{"f": -1}, {"f": 1.5}, {"f": True}, {"f g": 1}, {"": 1}, [1]])
def test_arities_are_checked(arities):
    with pytest.raises(dt.InputError, match="arit"):
        dt.fit("translate", PAIRS, arities=arities)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["+ a b", "a", "- * a b c"], True),
        (["add y mul y y", "sqrt add y y"], True),
        (["a + b", "- a + b", "a * - b"], False),
        (["add milk and sugar", "divide the dough"], False),
        (["select a from t where b = 1", "select b from t"], False),
        (["and ( or a b ) c", "or not a b"], False),
        (["a", "b"], False),
    ],
)
def test_prefix_notation_is_recognised(texts, expected):
    assert prefix.are_prefix(texts, ARITIES) is expected


def test_both_sides_are_trees_with_arities_and_refused_without(write, cli, tmp_path):
    file = write("pairs.tsv", "".join(f"{a}\t{b}\n" for a, b in PAIRS))
    settings = flags(**TINY | {"hidden_width": 16, "epochs": 18, "engine": "planned"})
    settings += flags(batch_size=3, learning_rate=0.04, max_nodes=12, dev_share=0)
    train = ("train", "translate", "--train", file, "--out", tmp_path / "model", *settings)
    assert "--arities" in cli(*train, code=2).err
    cli(*train, "--targets", "prefix", "--arities", json.dumps(OWN))
    model, sources = dt.load(tmp_path / "model"), [source for source, _ in PAIRS]
    rows = model.predict(sources)
    assert [row["text"] for row in rows] == [target for _, target in PAIRS]
    assert rows[1]["tree"] == "(mul (cos y) (INT+ 1))"
    read = model.node_states(sources[1:2])[0][0]
    assert read == T("(cos (operator cos) (cos (operator cos) (operand y)))")
    with pytest.raises(dt.InputError, match=r":2: .*is missing"):
        model.predict(["cos y", "mul y"])
    # What was prepared with those arities is not taken from the cache for others.
    assert "left over" in cli(*train, "--overwrite", "--arities", '{"mul": 2}', code=2).err


def test_an_operator_is_never_copied():
    pairs, once = [("a plus b", "+ a b")] * 2, {"epochs": 1, "engine": "planned", "max_nodes": 5}
    model = dt.fit("translate", pairs, parser="brackets", copy=True, **TINY | once)
    labels = model.collator(["new + a *"]).data["copy_labels"].tolist()
    piece = model.network.decoder.labels.piece
    assert [piece(label, ["new"]).text for label in labels if label >= 0] == ["new", "a"]


def test_any_command_may_parse_prefix_notation(write, cli):
    file = write("formulas.txt", "cos + a b\n")
    printed = cli("parse", file, "--parser=prefix", "--no-binarize", '--arities={"cos": 1}').out
    assert printed == "(cos (operator cos) (+ (operator +) (operand a) (operand b)))\n"
    with pytest.raises(dt.InputError, match="arities does not apply"):
        dt.fit("classify", [("a", "b")], arities=OWN)
