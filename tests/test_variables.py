"""Programs without their variables' names, against renaming, and against Python's own compiler."""

import ast
import functools
import inspect
import re
import textwrap
import types

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.named_parsers import find_parser
from dgl_treelstm.data.parsing.variables import VARIABLE, anonymous
from dgl_treelstm.tasks.retrieval.functions import cut_functions

#: In each, v1, v2, … are variables, ~ is where a comment or a space may go, and `callee` and
#: `member` come from elsewhere.
PYTHON = """
def f(v1, v2=1, *v3, v4: int = 2, **v5):
    ¶
    v6, (v7, *v8) = [v9] = callee(~v1.member, member=v2)
    v10 ~+= 1
    for v11 in v3: v11(v4, v5, v6, v7, v8, v9)
    with callee() as v12, callee as (v13, v14): v12.member(v13, v14)
    try: pass
    except Exception as v15: v15.member()
    def v16(v17):
        ¶
        nonlocal v10
        v10 = [v18 for v18 in v17 if (v19 := v18)], v19, v1
        return v16(v17=lambda v20: v20(v17))
    import os as v21
    match v21:
        case [v22, *v23] | callee(member=v22, other=v23) as v24: return v22, v23, v24
"""
C = """
#define N 10 ~
int f(int v1, char *v2[], int (*v3)(int)) {
  int v4 = ~callee(v1), v5[3], *v6;~
  for (int v7 = 0; v7 < v4; v7++~) { struct s v8; v8.member = v3(v5[v7]) + *v6 + sizeof(v2); }
  %s
}"""
JAVASCRIPT = """
function f(v1, v2 = 1, {member: v3}, [v4, ...v5]) {
  var v6 = ~callee(v1.member); let v7;~
  for (const v8 of v2) v8.member(v3, v4, v5, v6, v7);
  try {} catch (v9) { v9.member(v10 => v10(), function (v11) { return v11 + v12(); }); }
  function v12() {}
}"""
PROGRAMS = {
    "python": PYTHON,
    "tree-sitter:python": PYTHON,
    "tree-sitter:c": C % "",
    "tree-sitter:cpp": C
    % """vector<int> v9(v1); auto [v10, v11] = v9; for (auto &v12 : v9) v12.member(v10, v11);
    auto v13 = [&v4, v14 = 1](int v15) { return v15 + v14; };
    try { v13(v4); } catch (error &v16) { v16.member(); }""",
    "tree-sitter:java": """
class K { int f(int v1, String... v2) {
  int v3 = ~callee(v1.member);~
  for (String v4 : v2) v4.member(v3);
  try (var v5 = callee()) { v5.member(); } catch (E v6) { v6.member(); }
  callee(v7 -> v7, (v8, v9) -> v8 + v9, v3::member);
  if (v1 instanceof String v10) return v10.member;
} }""",
    "tree-sitter:c_sharp": """
class K { int f(int v1, params int[] v2) {
  int v3 = ~callee(v1.member);~
  foreach (var v4 in v2) v4.member(v3, member: 1);
  try {} catch (E v5) { callee(v6 => v6, (v7, v8) => v7 + v8, out var v9, v9, v5); }
  if (v1 is string v10) return from v11 in v10 select v11;
} }""",
    "tree-sitter:go": """package m
func (v1 *T) f(v2, v3 int, v4 ...int) (v5 int) {
  var v6 = ~callee(v1.member); ~
  v7, v8 := v6.member(v2, v3)
  for v9, v10 := range v4 { v5 = v7(v8, v9, v10, func(v11 int) int { return v11 }) }
}""",
    "tree-sitter:javascript": JAVASCRIPT,
    "tree-sitter:typescript": JAVASCRIPT,
    "tree-sitter:php": "<?php function f($v1) { $v2 = ~callee($v1->member);~ return $v2($v1); }",
    "tree-sitter:ruby": """
def f(v1, v2 = 1, *v3, &v4)
  v5, v6 = callee(~v1.member)
  v3.each { |v7, (v8, v9)| v4.member(v2, v5, v6, v7, v8, v9) }
  begin; rescue E => v10; v10.member; end
end""",
    "tree-sitter:rust": """
fn f(v1: i32, (v2, mut v3): T) {
  let v4 = ~callee(v1.member);~
  for &v5 in v4 { callee(|v6| v6(v2, v3, v5)); }
  if let Some(v7) = v4 { match v7 { Q(v8) if v8 > 1 => println!("{}", v8.member()), None => 0 } }
}""",
}


@functools.cache
def parsed(parser, text):
    if ":" in parser:
        pytest.importorskip("tree_sitter_" + parser.partition(":")[2])
    return find_parser(parser)([text])[0]


def plain(parser):
    return re.sub("[~¶]", "", PROGRAMS[parser])


@pytest.mark.parametrize("parser", PROGRAMS)
def test_variables_and_nothing_else_get_numbers(parser):
    words = anonymous(parsed(parser, plain(parser))).words
    assert not [word for word in words if re.fullmatch(r"v\d+", word)]
    for name in ("callee", "member"):
        assert words.count(name) == PROGRAMS[parser].count(name)
    variables = {word for word in words if word.startswith(VARIABLE)}
    assert 0 <= len(variables) - len(set(re.findall(r"v\d+", PROGRAMS[parser]))) <= 2  # f and K


@pytest.mark.parametrize("parser", PROGRAMS)
@settings(max_examples=6, phases=[Phase.generate])
@given(rng=st.randoms(use_true_random=True))
def test_names_layout_comments_and_docstrings_change_no_tree(parser, rng):
    names = [f"{rng.choice(['x', '_a', 'longName'])}{n}" for n in rng.sample(range(99), 25)]
    is_like_c = "python" not in parser and "ruby" not in parser
    fillers = {
        "~": ["", "  ", "/* v1 */"] if is_like_c else ["", " \t", "\\\n  "],
        "¶": ["", "# v1", '"""It has v1."""', "'a' 'b'"],
    }
    text = re.sub(r"\bv(\d+)", lambda found: names[int(found[1])], PROGRAMS[parser])
    text = re.sub("[~¶]", lambda found: rng.choice(fillers[found[0]]), text)
    if "python" in parser:
        text = rng.choice(fillers["¶"]) + text
    expected, found = (parsed(parser, own) for own in (plain(parser), text))
    assert anonymous(found) == anonymous(expected) == anonymous(anonymous(expected))
    functions = ([*map(anonymous, cut_functions(tree))] for tree in (found, expected))
    assert next(functions) == next(functions)


@pytest.mark.parametrize(
    ("parser", "template"),
    [
        ("python", "def f(V): return V\ndef g(a): return json.load(a)"),
        ("python", "def f(a): return [V for V in json.load(a)], json"),
        ("python", "def f(V: json = json): return V"),
        ("python", "def f(V): return a.json(json=V)"),
        ("python", "def f(V):\n  class K:\n    json = 1\n    def g(self): return V"),
        ("tree-sitter:c", "void f() { json(); { int V = 1; } json(); }"),
        ("tree-sitter:java", "class K { void f(int V) { V = json(V) + this.json; } }"),
        ("tree-sitter:go", "package m\nfunc f() { V := json(1); g(V) }"),
    ],
)
def test_a_variable_may_have_the_name_of_something_that_it_does_not_hide(parser, template):
    same, other = (anonymous(parsed(parser, template.replace("V", x))) for x in ("json", "x"))
    assert same == other
    assert "json" in same.words


def codes_in(code):
    yield code
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from codes_in(inner)


@pytest.mark.parametrize("module", [textwrap, functools, inspect])
def test_the_names_that_stay_are_those_that_python_does_not_take_for_local(module):
    for node in ast.parse(inspect.getsource(module)).body:
        inner = (ast.Import, ast.ImportFrom, ast.ClassDef)
        if isinstance(node, ast.FunctionDef) and not any(
            isinstance(x, inner) for x in ast.walk(node)
        ):
            codes = list(codes_in(compile(ast.Module([node], []), "", "exec")))
            outer = {name for code in codes for name in code.co_names} - {node.name}
            local = {name for code in codes for name in (*code.co_varnames, *code.co_cellvars)}
            used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            tree = anonymous(dt.from_ast(node))
            kept = {x for tag, x in zip(tree.tags, tree.node_words, strict=True) if tag == "Name"}
            assert used & outer - local <= kept
            assert not kept & (local - outer)
