"""Only sentences are merged or stripped. Other trees reach the model whole."""

import pytest

import dgl_treelstm as dt
from dgl_treelstm.trees.phrases.sentences import are_sentences
from dgl_treelstm.trees.phrases.transforms import strictly_binary

T = dt.Tree.from_brackets
SMALL = {"hidden_width": 8, "word_width": 8, "head_width": 8, "epochs": 1}
ONCE, TWICE = T("(AND (NOT (VAR a)) (VAR b))"), T("(AND (NOT (NOT (VAR a))) (VAR b))")
SENTENCE = T("(S (NP (PRP it)) (VP (VBZ works)))")


@pytest.mark.parametrize(
    ("brackets", "expected"),
    [
        ("(S (NP (PRP it)) (VP (VBZ works)))", True),
        ("(IP (NP (PN 我)) (VP (VV 来)))", True),
        ("(3 (2 quite) (3 (3 good) (2 film)))", True),
        ("( ( the cat ) sleeps )", True),
        ("(AND (NOT (VAR a)) (VAR b))", False),
        ("(ADD (NUM 1) (ADD (NUM 2) (NUM 3)))", False),
        ("(S (S (S (N 0))))", False),
        ("(NP (NN) (NN))", False),
        ("( ( ( [MAX 2 ) 9 ) ] )", False),
        ("( a ( and ( not b ) ) )", False),
    ],
)
def test_sentences_need_positive_evidence(brackets, expected):
    assert are_sentences([T(brackets)]) is expected


def chances(model, *trees):
    return [row["probabilities"]["x"] for row in model.predict(list(trees))]


@pytest.mark.parametrize(
    "named", [{}, {"model": "tag-hyper"}, {"cell": "binary"}, {"model": "gumbel"}], ids=str
)
def test_a_formula_keeps_its_chains_in_every_model(named, tmp_path):
    dt.fit("classify", [(ONCE, "x"), (TWICE, "y")] * 3, out=tmp_path, **SMALL | named)
    once, twice = chances(dt.load(tmp_path), ONCE, TWICE)
    assert once != twice


def test_the_default_model_sees_the_order_of_operands():
    a, b = T("(SUB (VAR a) (VAR b))"), T("(SUB (VAR b) (VAR a))")
    model = dt.fit(
        "classify",
        [(a, "x"), (b, "y")] * 8,
        **SMALL
        | {"epochs": 40, "dev_share": 0, "batch_size": 4, "hidden_width": 32, "head_width": 32},
    )
    assert [row["label"] for row in model.predict([a, b])] == ["x", "y"]


def test_the_kind_is_logged_and_a_setting_overrules_it(said):
    rows = [(ONCE, "x"), (T("(OR (VAR a) (VAR b))"), "y")] * 3
    dt.fit("classify", rows, **SMALL)
    assert (
        "defaults: for trees that are not sentences, --kind trees; "
        "for nodes with a few ordered children, --cell binary" in said()
    )
    once, twice = chances(dt.fit("classify", rows, kind="sentences", **SMALL), ONCE, TWICE)
    assert once == pytest.approx(twice)


def test_a_model_of_sentences_merges_every_later_tree_alike():
    model = dt.fit("classify", [(SENTENCE, "x"), (T("(NP (DT a) (NN b))"), "y")] * 3, **SMALL)
    assert model.collator([SENTENCE, TWICE]).trees[1] == T("(AND (NOT a) (VAR b))")


def test_making_a_formula_binary_can_be_undone():
    tree = T("(IF (NOT (NOT (VAR a))) (NEG (VAR b)) (VAR c))")
    binary = strictly_binary(tree)
    assert set(binary.child_counts) == {0, 2} and binary.unbinarize() == tree


def test_a_collator_merges_only_sentences(tmp_path):
    assert dt.Collator.from_trees([SENTENCE])([SENTENCE]).trees[0] == T("(S (NP it) (VP works))")
    dt.Collator.from_trees([ONCE]).save(tmp_path / "collator.json")
    shaped = dt.Collator.load(tmp_path / "collator.json")([TWICE, SENTENCE]).trees
    assert [tree.unbinarize() for tree in shaped] == [TWICE, SENTENCE]


def test_only_a_treebanks_tags_lose_annotations():
    assert T("(ADD (REG-1 x) (REG-2 y))").tags == ("REG-1", "REG-2", "ADD")
    assert T("(S (N-1 x) (N-2 *T*))").words == ["x", "*T*"]
    assert T("(S (NP-SBJ-1 (NN x)) (VP (VB y) (NP (-NONE- *-1))))") == T(
        "(S (NP (NN x)) (VP (VB y)))"
    )


def test_the_limit_of_nodes_counts_the_tree_as_given(monkeypatch):
    flat = T("(NP " + "(NN a) " * 9 + ")")
    monkeypatch.setattr("dgl_treelstm.trees.validation.MAX_NODES", len(flat))
    assert len(strictly_binary(flat)) == 17


def test_rows_that_reading_has_made_equal_stop_training():
    plan = '<Plan><Op Kind="{}" Rows="{}">rows</Op></Plan>'
    rows = [(plan.format(kind, n), n) for n, kind in enumerate(["Scan", "Seek", "Sort"] * 2)]
    with pytest.raises(dt.InputError, match=r"6 different rows .* only 1 .*Kind, Rows: .*--keys"):
        dt.fit("regress", rows, **SMALL)
    model = dt.fit("regress", rows, keys={"tag": "Kind", "features": "Rows"}, **SMALL)
    assert len({row["score"] for row in model.predict([plan for plan, _ in rows])}) == 6
