"""Trees as other programs and treebanks write them."""

import json
import re

import pytest
from hypothesis import given, settings, strategies

import dgl_treelstm as dt
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import tree_items
from dgl_treelstm.trees.writing import to_object

from .helpers import ROOT, T, json_lines, tree_strategy


@pytest.fixture
def trees(write):
    def read(content, name="data", **options):
        content = content if isinstance(content, str) else json.dumps(content)
        return list(dt.read_trees(write(name, content), **options))

    return read


def node(kind, **rest):
    return {"type": kind, **rest}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("(call [0, 0] - [0, 4]\n  function: (name [0, 0] - [0, 1]))", "(call (name))"),
        ('(call ; [0, 0] - [0, 4]\n  ("(") ; [0, 1] - [0, 2]\n)', r"(call (\x28))"),
        (
            '(a [0, 0] - [0, 1] (MISSING ")" [0, 1] - [0, 1]))\nx.c\t0 ms\t(a)',
            '(a (MISSING "-RRB-"))',
        ),
        ('; remark\n(print "a (b" 2) ; more\n', r'(print (X "a\x20-LRB-b") (X 2))'),
        ("(+ 1 (* 2 3))", "(+ (X 1) (* (X 2) (X 3)))"),
        ("((a,b)c,'d e':1e-2)[&&NHX:S=x]f;", r"(f (c (X a) (X b)) (X d\x20e))"),
        ("[&R] (a,\n (b, c)\n);", "(X (X a) (X (X b) (X c)))"),
        ("(Homo sapiens,Pan);", r"(X (X Homo\x20sapiens) (X Pan))"),
        ("(S (, ,) (NN a,b) (: ;))", "(S (, ,) (NN a,b) (: ;))"),
        ("(S (`` \") (NN a) ('' \"))", "(S (`` \") (NN a) ('' \"))"),
        ("[S [NP we] [VP f(x)]]", "(S (NP we) (VP f-LRB-x-RRB-))"),
        ("(S\n\xa0\xa0(NP\xa0we)\xa0(CD 2\xa01/2))", "(S (NP we) (CD 2\xa01/2))"),
        ("(\xa0(\xa0a\xa0b\xa0)\xa0c\xa0)", "(X (X (X a) (X b)) (X c))"),
        ("<S ID=1>\n( (IP (NP *pro*) (VV 来)) )\n</S>", "(IP (VV 来))"),
        ("( (IP (C 0) (NUM 0) (NP *) (VB go))\n  (ID a,1))", "(IP (NUM 0) (VB go))"),
        ("(Assign (ID x) (SYM *) (N 0) (N *hi*))", "(Assign (ID x) (SYM *) (N 0) (N *hi*))"),
        (
            "(S (NP (NNP (New York City))) (VP (VB (naps))))",
            r"(S (NP (NNP New\x20York\x20City)) (VP (VB naps)))",
        ),
        ("(S\n(NP a)\n(VP b)\n)", "(S (NP a) (VP b))"),
        ([node("A", children=[2, 1]), node("B", value=1), node("C"), 0], "(A (C) (B 1))"),
        ([node("B", id=7, parent=3), node("A", id=3, parent=None)], "(A (B))"),
        ({"parents": [None, 0, 0, 1], "tags": list("ABCD")}, "(A (B (D)) (C))"),
        (["S", ["NP", "we"], ["VP", ["V", "go"], "on"]], "(S (NP we) (VP (V go) (X on)))"),
        (node("call", text="f()", children=[node("name", text="f")]), "(call (name f))"),
        (node("Not", arg=node("Lit", value=False), loc={"start": 1}), "(Not (Lit false))"),
        ({"_type": "For", "target": {"_type": "Name", "id": "i"}}, "(For (Name i))"),
        ({"kind": "Decl", "inner": [{"kind": "Ref", "name": "n"}]}, "(Decl (Ref n))"),
        ({"value": 2, "left": {"value": 1}, "right": None}, "(X (X 1) (X 2))"),
        ({"label": "S", "type": "inner", "children": [{"label": "N", "word": "a"}]}, "(S (N a))"),
        ("id,parent_id\n1,\n2,1.0\n3,1.0\n", "(1 (2) (3))"),
        ("boss,worker\na,b\na,c\n", "(a (b) (c))"),
        ("(f '(a b) ()) ; none\n", "(f (quote (X a) (X b)) (X))"),
        (node("Name", value="x"), "(Name x)"),
        ("src dst\na b\na c\n", "(a (b) (c))"),
        ("# my tree\na -> b\nb -> c\n", "(a (b (c)))"),
        ("a,b,0.5\nb,c,0.5\n", "(a (b (c)))"),
        ("tree,parent,child\n1,-1,0\n1,0,1\n", "(0 (1))"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_notations_are_detected(trees, content, expected):
    assert [tree.to_brackets() for tree in trees(content)] == [expected]


def test_roles_lengths_and_places_are_kept(trees):
    assert trees("(sum left: (name) right: (name))")[0].relations == ("left", "right", None)
    assert trees("(a:0.5,b:2):0;")[0].features.tolist() == [[0.5], [2], [0]]
    assert trees("(S (VP (V 0=Is) (A 2=new)) (N 1=it))")[0].words == ["Is", "it", "new"]
    (tree,) = trees(node("Bin", operator="-", right=node("N", name="b"), left=node("N", name="a")))
    assert (tree.node_words, tree.relations) == (("b", "a", "-"), ("right", "left", None))


def test_labels_never_become_inputs(trees):
    for keep in (False, True):
        (tree,) = trees("(S|sentiment=1|prob=0.5 (N|sentiment=2 it))", keep_annotations=keep)
        assert (tree.tags, tree.targets) == (("N", "S"), (2, 1))
    for value in (
        node("Module", label="sort", children=[node("Name", value="x")]),
        {"label": "sort", "ast": [node("Module", children=[1]), node("Name", token="x")]},
        {"label": "sort", "parents": [1, -1], "tags": ["Name", "Module"], "words": ["x", None]},
    ):
        (tree,) = trees(value)
        assert (tree.to_brackets(), tree.targets) == ("(Module (Name x))", (None, "sort"))


@pytest.mark.parametrize(
    "content",
    [
        "# global.columns = FORM HEAD ID DEPREL XPOS\nwe\t2\t1\tSBJ\tP\ngo\t0\t2\tROOT\tV\n",
        "1 we _ _ _ P _ _ _ 2 _ SBJ _ _\n2 go _ _ _ V _ _ _ 0 _ ROOT Y go.01\n",
        "1\twe\t_\tP\t_\t_\t2\tSBJ\t_\t_\tB\n2\tgo\t_\tV\t_\t_\t0\tROOT\t_\t_\tO\n",
    ],
)
def test_columns_of_conll(trees, content):
    expected = dt.Tree([1, -1], ["P", "V"], ["we", "go"], relations=["SBJ", "ROOT"])
    assert trees(content) == [expected]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<corpus><s><terminals/></s></corpus>", "TIGER XML"),
        ("( Root (span 1 2)\n ( Nucleus (leaf 1)))", "RST"),
        ("# ::snt We go\n(g / go-01\n :ARG0 (w / we))", "AMR"),
        ("#NEXUS\nbegin trees;", "NEXUS"),
        ("digraph G {\na -> b\n}", "Graphviz"),
        ('{"nodes": [], "links": []}', "has no nodes"),
        ("source,target\nwe go,on y va\nno,non\n", "no column 'text'"),
        ("from,to\nb,a\nb,a\n", "--kind dags"),
        ("# global.columns = ID FORM\n1\ta\n", "no HEAD"),
        ('{"parents": [2, 0, 2], "tags": ["A", "B", "C"]}', "-1 for the one root"),
        ('[{"type": "A", "children": [1, 1]}, {"type": "B"}]', "two parents"),
        ("(a:x,b);", "'x' is not a number"),
    ],
)
def test_what_is_not_read_is_named(trees, content, message):
    with pytest.raises(dt.InputError, match=message):
        trees(content)


def test_doubt_is_told_and_a_flag_settles_it(trees, caplog):
    content = "(S (NP (NN (cats))) (VP (VB (nap))))"
    assert trees(content)[0].words == []
    assert "--format wrapped" in caplog.text
    assert trees(content, format="wrapped")[0].words == ["cats", "nap"]
    assert trees("(F ())", format="sexp") == [T("(F (X))")]
    assert len(trees("boss,worker\na,b\na,c\n", format="edges")) == 2
    assert trees('label,tree\nx,"(a,b)"\n', format="penn") == [T("(a,b)", format="penn")]


def test_keys_that_are_left_out_are_named(write, cli):
    content = json.dumps(node("A", line=1, body=[node("B", name="b", value=3, line=2)]))
    assert "attributes 'line', 'name'" in cli("convert", write("a", content)).err


def nested(tree, shape):
    built = []
    for tag, word, children in zip(tree.tags, tree.node_words, tree.children, strict=True):
        built.append(shape(tag, word, [built[child] for child in children]))
    return built[-1]


def indented(tag, word, parts):
    return f"({tag} {word})" if word else "\n".join([f"({tag}", *parts]).replace("\n", "\n  ") + ")"


def root_first(tree):
    order = [len(tree) - 1]
    for parent in order:
        order += tree.children[parent]
    return order


def node_list(tree):
    order = root_first(tree)
    return [
        node(
            tree.tags[n],
            value=tree.node_words[n],
            children=list(map(order.index, tree.children[n])),
        )
        for n in order
    ]


def flat_root_first(tree):
    order = root_first(tree)
    return {
        "parents": [-1, *(order.index(tree.parents[n]) for n in order[1:])],
        "tags": [tree.tags[n] for n in order],
        "words": [tree.node_words[n] for n in order],
    }


def conll(tree):
    rows = enumerate(zip(tree.tags, tree.parents.tolist(), strict=True), 1)
    return "".join(f"{n}\tw\t_\t{tag}\t_\t_\t{up + 1}\tdep\t_\t_\n" for n, (tag, up) in rows)


def same(tree):
    return tree


#: For each notation: how to write a tree, and what of the tree it can hold.
NOTATIONS = {
    "penn": (dt.Tree.to_brackets, same),
    "indented": (lambda tree: nested(tree, indented), same),
    "square": (lambda tree: tree.to_brackets().replace("(", "[").replace(")", "]"), same),
    "wrapped": (lambda tree: nested(tree, lambda t, w, p: indented(t, w and f"({w})", p)), same),
    "sexp": (lambda tree: nested(tree, indented) + " ; (", same),
    "tree-sitter": (
        lambda tree: nested(tree, lambda t, w, p: indented(f"{t} [0, 1] - [2, 3]", None, p)),
        lambda tree: tree.replace(node_words=None),
    ),
    "newick": (
        lambda tree: nested(tree, lambda t, w, p: w or f"({','.join(p)}){t}") + ";",
        lambda tree: tree.replace(
            tags=["X" if w else t for t, w in zip(tree.tags, tree.node_words, strict=True)]
        ),
    ),
    "conllu": (
        conll,
        lambda tree: tree.replace(node_words=["w"] * len(tree), relations=["dep"] * len(tree)),
    ),
    "flat": (lambda tree: json.dumps(to_object(tree)), same),
    "root first": (lambda tree: json.dumps(flat_root_first(tree)), same),
    "node list": (lambda tree: json.dumps(node_list(tree)), same),
    "nested": (
        lambda tree: json.dumps(nested(tree, lambda t, w, p: node(t, value=w, children=p))),
        same,
    ),
}
FORESTS = strategies.lists(
    tree_strategy().filter(lambda tree: len(tree) > 1), min_size=1, max_size=4
)


@pytest.mark.parametrize("notation", NOTATIONS)
@settings(max_examples=15)
@given(FORESTS)
def test_every_notation_round_trips(tmp_path_factory, notation, forest):
    write, kept = NOTATIONS[notation]
    path = tmp_path_factory.getbasetemp() / "forest"
    path.write_text("".join(write(tree) + "\n" for tree in forest))
    format = notation if notation in ("square", "wrapped", "sexp") else "auto"
    assert list(dt.read_trees(path, format=format)) == [kept(tree) for tree in forest]


@settings(max_examples=15)
@given(FORESTS)
def test_edge_lists_round_trip(tmp_path_factory, forest):
    path = tmp_path_factory.getbasetemp() / "edges"
    rows = [f"{k},{up},{n}\n" for k, tree in enumerate(forest) for n, up in enumerate(tree.parents)]
    path.write_text("tree_id,parent,child\n" + "".join(rows))
    assert list(dt.read_trees(path)) == [
        dt.Tree(t.parents, map(str, range(len(t)))) for t in forest
    ]


DAMAGE = {
    "unclosed": lambda text: "".join(text.rsplit(")", 1)),
    "overclosed": lambda text: "))".join(text.rsplit(")", 1)),
    "closed early": lambda text: text.replace(")", "))", 1),
    "cut": lambda text: text[:-2],
    "headless": lambda text: text.replace("\t0\t", "\t99\t"),
}


@pytest.mark.parametrize(
    ("notation", "damage"),
    [
        *((n, d) for n in ("penn", "indented") for d in ("unclosed", "overclosed", "closed early")),
        ("tree-sitter", "unclosed"),
        ("newick", "unclosed"),
        ("conllu", "headless"),
        ("flat", "cut"),
    ],
)
@settings(max_examples=15)
@given(FORESTS, strategies.data())
def test_a_broken_tree_keeps_its_place(tmp_path_factory, notation, damage, forest, data):
    write, kept = NOTATIONS[notation]
    forest = [*forest, forest[0]]
    broken = data.draw(strategies.integers(0, len(forest) - 1))
    texts = [DAMAGE[damage](write(t)) if n == broken else write(t) for n, t in enumerate(forest)]
    path = tmp_path_factory.getbasetemp() / "broken"
    path.write_text("\n".join(texts) + "\n")
    items = tree_items(path, ReadingSettings(skip_invalid=True))
    assert [None if isinstance(item, dt.InputError) else item.inputs[0] for item in items] == [
        None if n == broken else kept(tree) for n, tree in enumerate(forest)
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("(S (A a)\n(S (B b))\n(S (C c)))\n(S (D d))", ["", "(S (B b))", "", "(S (D d))"]),
        ("(S\n(A a)\n\n(S\n(B b)\n(C c))\n", ["", "(S (B b) (C c))"]),
    ],
)
def test_broken_trees_do_not_merge_or_fall_apart(write, cli, content, expected):
    assert cli("convert", write("a", content), "--skip-invalid").out.splitlines() == expected


def test_convert_marks_a_skipped_tree(write, cli):
    printed = cli("convert", write("a", "(A a\n(B b)\n"), "--skip-invalid", "--to", "jsonl")
    error, tree = json_lines(printed.out)
    assert ("a:1:1: the tree" in error["error"], tree["words"]) == (True, ["b"])
    assert "skipped 1 row" in printed.err


def test_draw_replaces_no_input_and_no_folder(write, cli):
    path = write("trees/a.svg", "(A a)")
    for given_as in (path, path.parent):
        assert "also an input" in cli("draw", given_as, "--out", path, code=2).err
    assert "is a folder" in cli("draw", path, "--out", path.parent, code=2).err
    assert path.read_text() == "(A a)"


def test_the_manuals_examples_are_right(trees):
    page = (ROOT / "docs" / "formats.md").read_text()
    rows = re.findall(r"^\| `([\w-]+)` \| `([(\[].*?)` \| `(.*?)` \|", page, re.MULTILINE)
    assert len(rows) == 6
    for name, example, expected in rows:
        for format in (name, "auto"):
            assert [tree.to_brackets() for tree in trees(example, format=format)] == [expected]
