import contextlib
import gzip
import json

import pytest
from hypothesis import given, settings, strategies

import dgl_treelstm as dt

from .helpers import T, json_lines, tree_strategy

ANY_TEXT = strategies.lists(
    strategies.sampled_from([*"()\\ \t\n\u00a0-ax猫", "-LRB-", "RRB", "\\x28"]),
    min_size=1,
    max_size=5,
).map("".join)


def conllu(*heads):
    return "".join(
        f"{n}\tw{n}\t_\tNOUN\tNN\t_\t{head}\tdep\t_\t_\n" for n, head in enumerate(heads, 1)
    )


SENTENCE = (
    "# text = I don't know\n1\tI\tI\tPRON\tPRP\t_\t4\tnsubj\t_\t_\n"
    "2-3\tdon't\t_\t_\t_\t_\t_\t_\t_\t_\n"
    "2\tdo\tdo\tAUX\tVBP\t_\t4\taux\t_\t_\n3\tn't\tnot\tPART\tRB\t_\t4\tadvmod\t_\t_\n"
    "4\tknow\tknow\tVERB\tVB\t_\t0\troot\t_\t_\n4.1\tknow\t_\t_\t_\t_\t_\t_\t_\t_\n\n"
)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("(S\n  (NP a)\r\n  (VP b)) (UH Wow)", ["(S (NP a) (VP b))", "(UH Wow)"]),
        (
            "( (S (NP-SBJ-1 (NN a)) (VP=2 (VB b) (NP (-NONE- *T*-1)))) )",
            ["(S (NP (NN a)) (VP (VB b)))"],
        ),
        ("( ( A man ) runs )\nGo\n", ["(X (X (X A) (X man)) (X runs))", "(X Go)"]),
        ("Go\n( a b )\n", ["(X Go)", "(X (X a) (X b))"]),
        ("(3 (7) (12 (5)))\n(A-1 (B))", ["(3 (7) (12 (5)))", "(A-1 (B))"]),
        ("parent,child\nr,b\nr,a\nb,c\nx,y\n", ["(r (b (c)) (a))", "(x (y))"]),
        ("Child;Parent\nb;r\na;r\n", ["(r (b) (a))"]),
        ('{"tag": "S", "children": [{"tag": "N", "word": "a"}, "b"]}\n', ["(S (N a) (X b))"]),
        ('[\n {"tag": "A"},\n {"label": "B", "children": []}\n]', ["(A)", "(B)"]),
        ('label,tree\nx,"(S (, ,) (N a))"\n', ["(S (, ,) (N a))"]),
    ],
)
def test_formats_are_detected(write, content, expected):
    for path in (write("plain", content), write("packed.gz", gzip.compress(content.encode()))):
        assert [tree.to_brackets() for tree in dt.read_trees(path)] == expected


def test_sentiments_are_targets_and_never_tags(write):
    path = write("sst", "(3 (2 a) (4 b))\n")
    (tree,) = dt.read_trees(path)
    assert (set(tree.tags), tree.targets, tree.to_brackets()) == (
        {"X"},
        (2, 4, 3),
        "(3 (2 a) (4 b))",
    )
    assert next(dt.read_trees(path, format="penn")).tags == ("2", "4", "3")


def test_what_is_left_out_is_counted_and_can_be_kept(write, cli):
    path = write("a.mrg", "(S (NP-SBJ (-NONE- *)) (VP go))")
    assert "1 empty elements" in cli("convert", path).err
    assert cli("convert", path, "--keep-annotations").out == path.read_text() + "\n"


def test_read_trees_skips_a_broken_tree_when_asked(write, caplog):
    assert list(dt.read_trees(write("a", "(A a\n(B b)\n"), skip_invalid=True)) == [T("(B b)")]
    assert "skipped 1 row" in caplog.text


def test_a_folder_is_read_by_name(write):
    write("d/README", "words")
    write("d/b/2.txt", "(B b)")
    assert [tree.tags[0] for tree in dt.read_trees(write("d/a.txt", "(A a)").parent)] == ["A", "B"]


def test_conllu_as_dependencies_and_as_phrases(write, cli):
    path = write("a", SENTENCE)
    (tree,) = dt.read_trees(path)
    assert (tree.words, tree.relations) == (
        ["I", "do", "n't", "know"],
        ("nsubj", "aux", "advmod", "root"),
    )
    assert (
        cli("convert", path, "--binarize").out
        == "(ROOT (NP I) (VP (@VP (VBP do) (ADVP n't)) (VP know)))\n"
    )
    assert list(dt.read_trees(write("b", cli("convert", path, "--to", "jsonl").out))) == [tree]


def test_words_that_break_other_tools():
    words = ["f", "(", "x", ")", ":-)"]
    tree = dt.Tree([5] * 5 + [-1], ["X"] * 6, [*words, None])
    assert T(tree.to_brackets()).words == words
    assert T("(CD 2\u00a01/2)").words == ["2\u00a01/2"]


@given(tree_strategy(ANY_TEXT, ANY_TEXT))
def test_any_tags_and_words_survive_brackets(tree):
    assert T(tree.to_brackets(), format="penn") == tree


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("(A a)\n (S (NP a)", ":2:2: the tree that opens here is never closed"),
        ("(S (NP a)))", ":1:11: this ')' closes nothing"),
        ("(A a)\nstray", ":2:1: 'stray' stands outside"),
        ("(S ())", ":1:5: empty brackets"),
        (conllu(2, 1, 0), ":1: word 1 is part of a cycle"),
        (conllu(0, 0), ":2: two roots"),
        (conllu(0, 7), ":2: head 7 is out of range"),
        (conllu(0) + conllu(0), ":2: expected word number 2"),
        ("parent,child\na,b\na,b\n", ":3: 'b' already has the parent 'a'"),
        ("parent,child\na,b\nb,a\n", "is part of a cycle"),
        ('{"tag": "A"}\n{"tag": }\n', ":2:9: not JSON"),
        ('{"children": [' * 5000 + "]}" * 5000, ":1: the JSON is nested too deeply"),
        ("\n \n", ":1: the file is empty"),
        ("just words\n", ":1: these are not trees"),
        (gzip.compress(b"(A a)" * 50, mtime=0)[:-9], "the compressed file is damaged"),
        (
            "(A " * 200_001,
            ":1:1: the tree that opens here is never closed, or passes the limit of 200,000",
        ),
    ],
    ids=lambda value: repr(value[:25]),
)
def test_bad_files_are_refused_with_their_place(write, cli, content, message):
    path = write("bad", content)
    error = cli("convert", path, code=2).err.splitlines()[-1]
    assert error.startswith(str(path))
    assert message in error


def test_edges_and_nodes_give_their_trees_in_the_order_of_their_rows(write):
    edges = write("edges.csv", "parent,child\nlost,a\n,r\nr,b\n")
    assert [tree.to_brackets() for tree in dt.read_trees(edges)] == ["(lost (a))", "(r (b))"]
    nodes = write("nodes.csv", "id,parent,tag\n1,9,a\n2,,r\n3,2,b\n")
    trees = dt.read_trees(nodes, keys={"tag": "tag"})
    assert [tree.to_brackets() for tree in trees] == ["(X (a))", "(r (b))"]


def test_jsonl_keeps_everything(write, cli):
    nested = {
        "tag": "A",
        "target": 1.5,
        "features": [1, 2],
        "children": [{"tag": "B", "word": "b", "target": "x"}],
    }
    (row,) = json_lines(cli("convert", write("a", json.dumps(nested)), "--to", "jsonl").out)
    assert row == {
        "parents": [1, -1],
        "tags": ["B", "A"],
        "words": ["b", None],
        "targets": ["x", 1.5],
        "features": [[None, None], [1, 2]],
    }


def test_a_genealogy_is_cut_into_binary_trees(write, caplog):
    rows = "advisor,student\na,b\na,c\na,d\nx,b\nb,e\ne,a\ne,f\nf,g\ng,h\n"
    trees = [tree.to_brackets() for tree in dt.read_trees(write("a.csv", rows))]
    assert sorted(trees) == ["(a (b (e (f (g)))) (c))", "(a (d))", "(g (h))"]
    assert "1 edges that name a further advisor (the first on line 5)" in caplog.text
    assert "1 edges that would close a cycle (the first on line 7)" in caplog.text


@pytest.mark.parametrize(
    "sample",
    [
        "( (S (NP-SBJ a) (VP (-NONE- *) (V b))) )\n(3 (2 a))",
        SENTENCE,
        '{"parents": [1, -1], "tags": ["A", "B"], "features": [[1], [2]]}',
        'tree,label\n"(A a)",b\n',
        '[{"type": "A", "children": [1]}, {"type": "B", "left": {"type": "C", "value": 1}}]',
        "((a:1,'b c')d[x],e);",
        '(a [0, 0] - [0, 1] left: (MISSING ")"))',
        "1\tNone\ta\n1\ta\tb\n",
    ],
    ids=["brackets", "conllu", "json", "table", "nodes", "newick", "tree-sitter", "edges"],
)
@settings(max_examples=60)
@given(strategies.data())
def test_damaged_files_raise_only_our_error(tmp_path_factory, sample, data):
    content = bytearray(sample.encode())
    for _ in range(data.draw(strategies.integers(1, 4))):
        at = data.draw(strategies.integers(0, len(content)))
        content[at : at + data.draw(strategies.integers(0, 3))] = data.draw(
            strategies.sampled_from([b"", *(bytes([b]) for b in b'()\t\n -.019_"[{,\xff\0')])
        )
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(content)
    with contextlib.suppress(dt.InputError):
        for tree in dt.read_trees(path):
            assert (
                T(tree.binarize().to_brackets(), format="penn", simplify=False).words == tree.words
            )
