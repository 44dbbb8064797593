"""Any form and any tree becomes a binary tree, and comes back exactly."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dgl_treelstm as dt
from dgl_treelstm.data.parsing import forms
from dgl_treelstm.trees import nesting
from dgl_treelstm.trees.nodes import Node, freeze

from .helpers import T

quick = settings(max_examples=200, deadline=None, derandomize=True, database=None)

names = st.text("aX()'=\0:0 ", min_size=1, max_size=3)


def node(children):
    return st.builds(
        lambda tag, below, word, relation: Node(tag, below, word, relation=relation),
        st.just("X") | names,
        children,
        st.none() | names,
        st.none() | st.none() | names,
    )


trees = st.recursive(node(st.builds(list)), lambda n: node(st.lists(n, max_size=6))).map(freeze)
atoms = st.sampled_from([*"ab1$:.-,;+<=é語", " ", " ", "\n", "\n  ", "x1", "'", '"', "\\"])
texts = st.recursive(
    st.lists(atoms, max_size=4).map("".join),
    lambda inner: st.tuples(
        st.sampled_from(["()", "[]", "{}", ["", ""]]), st.lists(inner, max_size=4).map("".join)
    ).map(lambda parts: parts[0][0] + parts[1] + parts[0][1]),
    max_leaves=12,
).map(lambda text: re.sub(" +", " ", text).strip())


@quick
@given(trees)
def test_any_tree_comes_back(tree):
    nested = nesting.nest_tree(tree)
    assert nested.child_counts.max() <= 2
    assert nesting.unnest_tree(nested) == tree


@quick
@given(texts.filter(bool))
def test_any_balanced_text_comes_back(text):
    nested = forms.nest_form(text)
    assert nested.child_counts.max() <= 2
    assert forms.form_text(nested) == text


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("(answer (depth (lake orva)))", "(answer (depth (lake orva)))"),
        ("lambda $0 e ( at:t c0 $0 )", "(lambda (X $0) (X e) (at:t (X c0) (X $0)))"),
        ("f ( a , g ( b ) )", "(f (X a) (g b))"),
        ("answer(town(all),3.5)", "(answer (town all) (X 3.5))"),
        ("[IN:FERRY [SL:TO kell ] ]", "(IN:FERRY (SL:TO kell))"),
        ("po0", "(X po0)"),
    ],
)
def test_a_form_is_read_as_functions_over_arguments(text, tree):
    nested = forms.nest_form(text)
    assert forms.form_text(nested) == text
    assert forms.form_tree(nested).to_brackets() == tree


def test_names_are_bare_and_quoted_brackets_do_not_count():
    nested = forms.nest_form("""say('new orva',  "a  :(" , 2*x)""")
    assert forms.form_text(nested) == """say('new orva', "a  :(" , 2*x)"""
    assert {"say", "new", "orva", "a", "2", "x"} < set(nested.words)


@pytest.mark.parametrize("text", ["(f (a)", "f a)", "(f a]"])
def test_brackets_must_balance(text):
    with pytest.raises(dt.InputError, match="do not balance"):
        forms.nest_form(text)


def test_depth_is_no_limit():
    text = "(f " * 3000 + "a" + ")" * 3000
    nested = forms.nest_form(text)
    assert (forms.form_text(nested), nesting.nesting_depth(nested)) == (text, 3000)
    assert nesting.unnest_tree(nesting.nest_tree(T(text))) == forms.form_tree(nested) == T(text)


@pytest.mark.parametrize("seed", range(3))
def test_whatever_a_decoder_grows_is_well_formed(seed):
    rng = random.Random(seed)
    of_forms = nesting.pieces_of(forms.nest_form("f( a, [b]c {} )"))
    of_trees = nesting.pieces_of(
        nesting.nest_tree(T("(A (B b) (C) (X c))").replace(node_words=list("bccd")))
    )
    for choices in [of_forms, of_trees] * 100:
        pieces, waiting = [], 1
        while waiting:
            pieces.append(rng.choice(choices if len(pieces) < 30 else choices[-1:]))
            waiting += 0 if pieces[-1].is_word else nesting.child_count(pieces[-1].text) - 1
        nested = nesting.nest(pieces)
        if choices is of_trees:
            words = [piece.text for piece in pieces if piece.is_word]
            assert sorted(nesting.unnest_tree(nested).words) == sorted(words)
        elif len(pieces) > 1:
            assert forms.form_key(forms.nest_form(forms.form_text(nested)))
            assert len(forms.form_tree(nested))


@pytest.mark.parametrize(
    ("a", "b", "equal"),
    [
        ("(and (p x) (or a b))", "( and ( or b a ) ( p x ) )", True),
        ("and (p x) (q x)", "(and (q x) (p x))", False),
        ("and p q", "and q p", True),
        ("not(and(p(x),or(a,b)))", "not ( and ( or ( b , a ) , p ( x ) ) )", True),
        ("(less a b)", "(less b a)", False),
        ("and(less(a,b),c)", "and(less(b,a),c)", False),
        ("(f (a b))", "(f [a b])", False),
        ("(f a b)", "(f ab)", False),
    ],
)
def test_a_key_ignores_spacing_and_the_order_of_named_arguments(a, b, equal):
    first, second = (forms.form_key(forms.nest_form(text), ("and", "or")) for text in (a, b))
    assert (first == second) is equal


def test_a_trees_key_ignores_only_the_named_order():
    a, b = T("(and (p x) (q y))"), T("(and (q y) (p x))")
    assert nesting.tree_key(a, ["and"]) == nesting.tree_key(b, ["and"])
    assert nesting.tree_key(a) != nesting.tree_key(b)
