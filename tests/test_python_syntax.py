"""Trees of code keep what tells programs apart, and are never taken for sentences."""

import ast

import pytest

import dgl_treelstm as dt
from dgl_treelstm.trees.phrases.transforms import strictly_binary

PROGRAMS = """a+b; a-b; b-a; a<b; a<=b; a and b; a or b; -a; +a; not a; a; 1; '1'; 1.0; None
x[1:]; x[:1]; x[::1]; x[1]; x[1:1]; x[1::1]; x(1); x(*a); x(**a); x(a); x(a=1); x.a
[a]; (a,); {a}; [a, b]; (a, b); {a: b}; {**a}; {a: b, **c}; {**a, b: c}
return a; yield a; await a; del a; raise a; assert a; assert a, b; raise a from b
a = b; a += b; a: b; a: b = c; a = b = c; import a; import a as b; import a, b
from a import b; from .a import b; from ..a import b; f'{a}'; f'{a!r}'
lambda a: a; lambda *a: a; lambda **a: a; lambda *, a: a; lambda a, /: a
[a for a in b]; [a async for a in b]; (a for a in b)""".replace("\n", "; ").split("; ")
PROGRAMS += ["if a:\n b\n c", "if a:\n b\nelse:\n c", "while a:\n b\n c"]


def unordered(tree):
    """What a cell sees that sums its children."""
    seen = []
    for node, children in enumerate(tree.children):
        own = (tree.tags[node], tree.node_words[node], tree.relations[node])
        seen.append(repr((own, sorted(seen[child] for child in children))))
    return seen[-1]


def test_operators_and_literals_are_words_and_fields_are_relations():
    tree = dt.from_ast(ast.parse("n - 1", mode="eval").body)
    assert tree.to_brackets() == "(BinOp (Name n) (Sub -) (Constant 1))"
    assert tree.relations == ("left", "op", "right", None)


def test_binary_trees_tell_programs_apart():
    seen = {strictly_binary(dt.from_ast(code)).to_brackets(): code for code in PROGRAMS}
    assert list(seen.values()) == PROGRAMS


def test_unordered_trees_tell_programs_apart():
    assert list({unordered(dt.from_ast(code)): code for code in PROGRAMS}.values()) == PROGRAMS


def test_a_long_sum():
    total = ast.Name("a")
    for _ in range(4999):
        total = ast.BinOp(total, ast.Add(), ast.Name("a"))
    assert dt.from_ast(total).words == " + ".join("a" * 5000).split()
    with pytest.raises(dt.InputError, match=r"nested too deeply.*limit"):
        dt.from_ast("+".join("a" * 50_000))


@pytest.mark.parametrize("code", ["a +", "a\0", 3])
def test_what_is_not_python_is_refused(code):
    with pytest.raises(dt.InputError):
        dt.from_ast(code)


def test_relations_alone_make_no_sentence():
    tree = dt.Tree(
        [2, 2, -1],
        ["Name", "Number", "Binary"],
        ["n", "1", "-"],
        relations=["left", "right", None],
        targets=["a", "b", "c"],
    )
    assert tree.to_constituents().to_brackets() == "(Binary (Name n) (Number 1) (Binary -))"
    binary = strictly_binary(tree)
    assert binary.targets == ("a", "b", None, None, "c")
    assert binary.relations == ("left", "right", None, None, None)
