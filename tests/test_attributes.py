"""Named numbers, bags, and the keys that give a node's attributes their roles."""

import json
import pickle

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.corpus import corpus_in_memory, open_corpus, write_corpus, write_info
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.trees.tree import trusted_tree, with_names
from dgl_treelstm.trees.writing import to_object

from .helpers import T, json_lines

NAN = float("nan")
RICH = T("(A (B b) (C c) (D (E e)))").replace(
    features=[[1, NAN], [2, 5], [3, 6], [4, 7], [None, 8]],
    feature_names=["kg", "cm"],
    bags=[["y", "x"], None, ["low"], ["high"], []],
    target_values=[[0.1], [NAN], [0.3], [0.4], [0.5]],
    target_names=["ms"],
)


@pytest.fixture
def trees(write):
    def read(content, name="data", **keys):
        content = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        return list(dt.read_trees(write(name, content), keys=keys))

    return read


def examples(data, target="label", inputs="one", **settings):
    return list(open_source(data, Needs(inputs, target), ReadingSettings(**settings)).read())


def column(tree, name):
    return [row[tree.feature_names.index(name)] for row in to_object(tree)["features"]]


def test_names_and_bags_survive(write, cli):
    assert pickle.loads(pickle.dumps(RICH)) == RICH
    assert dt.from_networkx(dt.to_networkx(RICH)) == RICH
    assert RICH.binarize().unbinarize() == RICH
    assert column(RICH.binarize("left"), "cm") == [None, 5, None, 6, 7, 8]
    assert RICH.collapse_unary().bags == (("x", "y"), (), ("high", "low"), ())
    assert RICH.replace(feature_names=["cm", "kg"]) != RICH
    assert RICH.replace(features=-RICH.features).replace(features=RICH.features) == RICH
    assert RICH.replace(features=np.ones((5, 3))).feature_names is None
    assert RICH.replace(features=None).feature_names is None
    printed = cli("convert", write("a", json.dumps(to_object(RICH))), "--to", "jsonl").out
    assert "NaN" not in printed
    assert list(dt.read_trees(write("b", printed))) == [RICH]


def test_a_pickle_with_only_the_first_seven_columns_opens():
    columns = (np.array([-1], np.int32), ("A",), ("a",), None, None, None, None)
    assert trusted_tree(*columns) == T("(A a)")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"features": [[1, np.inf]], "feature_names": ["a", "b"]}, "'b' is infinite"),
        ({"features": [["heavy"]]}, "numbers, not 'heavy'"),
        ({"features": [[1, 2]], "feature_names": ["a", "a"]}, "a different name"),
        ({"feature_names": ["a"]}, "but no features"),
        ({"target_values": [[1]]}, "needs target_names"),
        ({"bags": ["word"]}, "cannot hold a str"),
    ],
)
def test_bad_columns_are_refused(columns, message):
    with pytest.raises(dt.InputError, match=message):
        dt.Tree([-1], ["A"], **columns)


def test_a_corpus_gives_every_tree_every_column(tmp_path):
    other = T("(A a)").replace(features=[[9, 1]], feature_names=["age", "kg"])
    given = [Example((tree,), (1.0, 2.0), "f", 1) for tree in (RICH, other, T("(B b)"))]
    write_info(tmp_path, write_corpus(given, "f", tmp_path))
    for corpus in (corpus_in_memory(given, "f"), open_corpus(tmp_path)):
        first, second, third = (example.inputs[0] for example in corpus)
        assert corpus.info.feature_names == ["kg", "cm", "age"]
        assert with_names(first, ["kg", "cm"]) == RICH
        assert to_object(second)["features"] == [[1, None, 9]]
        assert to_object(third)["features"] == [[None] * 3]
        assert corpus.labels == [(1.0, 2.0)] * 3
    with pytest.raises(dt.InputError, match="those with names"):
        corpus_in_memory([*given, Example((other.replace(feature_names=None),))], "f")


KEYS = {"tag": "op", "word": "on", "features": ["kg", "cm"], "target": "ms", "text": "note"}
SEAL = {"op": "seal", "on": "left", "cm": 2.5, "ms": 1}
PUMP = {"op": "pump", "kg": 4, "ms": 9.5, "note": "worn out", "colour": "red"}
EXPECTED = T("(pump (X worn) (X out) (seal left))").replace(
    targets=[None, None, 1, 9.5],
    features=[[NAN, NAN], [NAN, NAN], [NAN, 2.5], [4, NAN]],
    feature_names=["kg", "cm"],
)
ROWS = [{"n": 7, "up": 3, **SEAL}, {"n": 3, "up": None, **PUMP}]
LINKS = {"id": "n", "parent": "up"}


@pytest.mark.parametrize(
    ("content", "more"),
    [
        ([{**PUMP, "has": [SEAL]}], {"children": "has"}),
        ([{"tree": {**PUMP, "children": [SEAL]}, "label": "a"}], {}),
        ([ROWS], LINKS),
        (ROWS, LINKS),
        (
            "N;Up;Op;On;kg;cm;ms;note;colour\n7;3;seal;left;NA;2,5;1;;\n"
            "3;;pump;;4;;9.5;worn out;red",
            LINKS,
        ),
        (
            '<n op="pump" kg="4" ms="9.5" note="worn out" colour="red">\n'
            '<n op="seal" on="left" cm="2.5" ms="1"/>\n</n>',
            {},
        ),
        (
            "<all><n><op>pump</op><kg>4</kg><ms>9.5</ms><note>worn out</note><colour>red</colour>"
            '<n op="seal" on="left" cm="2.5" ms="1"/></n></all>',
            {"children": "n", "tree": "n"},
        ),
    ],
    ids=["nested", "cell", "list", "json rows", "csv", "attributes", "elements"],
)
def test_the_same_keys_read_every_form(trees, caplog, content, more):
    caplog.set_level("INFO")
    assert trees(content, **KEYS, **more) == [EXPECTED]
    assert caplog.text.count("left out the attributes 'colour' (") == 1
    assert "WARNING" not in caplog.text


def test_keys_read_python_values_and_parquet(tmp_path):
    pyarrow = pytest.importorskip("pyarrow.parquet")
    table = pyarrow.core.pa.Table.from_pylist([dict.fromkeys(ROWS[1]) | ROWS[0], ROWS[1]])
    pyarrow.write_table(table, tmp_path / "a.parquet")
    nested = {**PUMP, "children": [SEAL]}
    for data in ([nested], [(nested, 9.5)], [json.dumps(nested)]):
        (example,) = examples(data, "score", keys=KEYS)
        assert (example.inputs, example.label) == ((EXPECTED,), 9.5)
    for data in (ROWS, table, tmp_path / "a.parquet"):
        (example,) = examples(data, "score", keys=KEYS | LINKS)
        assert (example.inputs, example.label) == ((EXPECTED,), 9.5)


def test_trees_of_a_file_share_their_columns(trees):
    first, second = trees([{"tag": "A", "features": {"a": 1}}, {"tag": "A", "features": {"b": 2}}])
    assert first.feature_names == second.feature_names == ("a", "b")
    assert column(first, "b") + column(second, "b") == [None, 2]
    (tree,) = trees([{"tag": "A", "size": [1, 2], "on": True}], features=["size", "on"])
    assert (tree.feature_names, tree.features.tolist()) == (("size.0", "size.1", "on"), [[1, 2, 1]])


@pytest.mark.parametrize("value", ["heavy", "inf", "1e39"])
def test_a_bad_feature_is_placed(trees, value):
    for content, line in (
        ([{"tag": "A", "kg": 1}, {"tag": "A", "kg": value}], 2),
        (f"id,parent,kg\n1,,1\n2,1,1\n3,,{value}\n", 4),
        (f'<a>\n<b/>\n<b kg="{value}"/>\n</a>', 1 if value == "1e39" else 3),
    ):
        with pytest.raises(dt.InputError, match=rf"data:{line}:.*'kg'"):
            trees(content, features="kg")


def test_wrong_keys_are_told(trees, caplog):
    with pytest.raises(dt.InputError, match="no role 'tags'"):
        trees("(A a)", tags="kind")
    with pytest.raises(dt.InputError, match="a target and an input"):
        trees("(A a)", target="ms", features=["ms"])
    with pytest.raises(dt.InputError, match="id and its parent"):
        trees("a,b\n1,2\n", id="a", parent="above")
    trees([{"tag": "A", "kg": 1}], features=["kg", "Kg"])
    assert "no node has 'Kg'" in caplog.text


def test_a_label_is_no_input_under_keys(write):
    rows = [{"type": "A", "kg": 1, "label": "x"}, {"type": "A", "kg": 1, "value": 3}]
    for row, settings, label in zip(rows, ({}, {"label_column": "value"}), "x3", strict=True):
        (example,) = examples(write("a", json.dumps(row)), keys={"features": "kg"}, **settings)
        assert (example.inputs[0].words, example.label) == ([], label)


def test_a_label_may_be_several_numbers(write):
    path = write("a.csv", "tree,a,b\n(A a),1,2.5\n")
    assert examples(path, "scores", label_column="b,a")[0].label == (2.5, 1)
    assert examples(path, "scores", label_column="b")[0].label == 2.5
    assert examples([("(A a)", np.array([1, 2]))], "scores")[0].label == (1, 2)
    (example,) = examples([{"tag": "A", "a": 1, "b": 0.1}], "scores", keys={"target": ["a", "b"]})
    assert (example.label, example.inputs[0].target_names) == ((1, 0.1), ("a", "b"))
    with pytest.raises(dt.InputError, match="takes 1 target column"):
        examples(path, "score", label_column="a,b")
    with pytest.raises(dt.InputError, match="have 2 scores, not 1"):
        examples([("(A a)", [1, 2]), ("(A a)", 1)], "scores")


def test_a_model_remembers_its_keys(tmp_path, write, cli):
    rows = [{"op": op, "ms": ms, "has": [{"op": "leaf"}]} for op, ms in (("a", 1), ("b", 5))]
    keys = {"tag": "op", "children": "has", "target": "ms"}
    dt.fit("classify", rows * 4, keys=keys, cell="child-sum", epochs=1, out=tmp_path / "run")
    path = write("new.jsonl", '{"op": "a", "has": [{"op": "leaf"}]}\n{"op": "b"}\n')
    first, second = json_lines(cli("predict", tmp_path / "run", path).out)
    assert set(first["probabilities"]) == {"1", "5"}
    assert first["probabilities"] != second["probabilities"]
    assert cli("convert", path, "--keys", json.dumps(keys)).out == "(a (leaf))\n(b)\n"


def test_posts_keep_their_words(trees, write):
    expected = T("(X (X tea) (X is) (X hot) (X (X really)))")
    reply = {"text": "really"}
    assert trees([{"tree": {"text": "tea is hot", "children": [reply]}}]) == [expected]
    path = write("a.csv", "id,parent_id,text,label\nr,p,really,\np,,tea is hot,yes\nq,,no,no\n")
    first, second = examples(path)
    assert first.inputs[0].replace(targets=None) == expected
    assert (first.label, second.label) == ("yes", "no")
    assert [each.inputs for each in examples(path, "", text_column="text")][:1] == [("really",)]


def test_parents_without_rows_are_told(trees, caplog, write):
    with pytest.raises(dt.InputError, match="no parent_id is any row's id"):
        trees("id,parent_id,body\na,t3_x,hi\nb,t1_a,ho\n")
    (tree,) = trees("id,parent_id,body\na,x,hi\nb,a,ho\nc,x,hu\n")
    assert tree == T("(X (X (X hi) (X (X ho))) (X (X hu)))")
    assert "such as 'x', are no row's id" in caplog.text
    trees("id,parent_id\na,t3_x\nb,t1_a\n")
    assert "such as 't3_x'" in caplog.text
    apart = write("a.csv", "id,parent_id,text,label\na,x,hi,1\nb,y,ho,0\n")
    assert [each.inputs for each in examples(apart)] == [("hi",), ("ho",)]


def test_a_bad_row_costs_only_its_tree(write):
    path = write("a.csv", "id,parent,kg\n1,,1\n2,1,heavy\n3,,2\n")
    (tree,) = dt.read_trees(path, keys={"features": "kg"}, skip_invalid=True)
    assert tree.features.tolist() == [[2]]


def test_a_list_of_nodes_may_have_its_ids_elsewhere(trees):
    top = {"n": 1, "parent": 0, "tag": "form", "id": "", "text": "", "value": ""}
    nodes = [top, top | {"n": 2, "parent": 1, "tag": "a", "text": "Go"}]
    with pytest.raises(dt.InputError, match="--keys"):
        trees([nodes], "a.jsonl")
    assert trees([nodes], id="n") == [T("(form (a Go))")]
    assert trees([{"1": {"2": [], "3": {"4": {}}}}]) == [T("(1 (2) (3 (4)))", format="penn")]


@pytest.mark.parametrize("name", ["cell.swc", "cell.txt"])
def test_swc(trees, name):
    (tree,) = trees("# a cell\n1 1 0 0 0 2 -1\n 2\t3 1.5 -2 1e1 .5 1\n", name)
    assert (tree.tags, tree.feature_names) == (("3", "1"), ("x", "y", "z", "radius"))
    assert tree.features.tolist() == [[1.5, -2, 10, 0.5], [0, 0, 0, 2]]


def test_estree_tells_programs_apart(trees):
    name = {"type": "Identifier", "name": "n"}
    kinds = [
        *({"type": "MemberExpression", "computed": on, "object": name} for on in (True, False)),
        *({"type": "UpdateExpression", "prefix": on, "argument": name} for on in (True, False)),
        *(
            {"type": "VariableDeclaration", "kind": k, "declarations": [name]}
            for k in ("let", "var")
        ),
        *({"type": "TemplateElement", "value": {"raw": raw}} for raw in "ab"),
    ]
    found = trees([{"type": "Program", "body": [kind]} for kind in kinds])
    assert len({tree.to_brackets() for tree in found}) == len(kinds)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '<?xml version="1.0"?>\n<m:a xmlns:m="u">\n<!-- c -->x <b>y</b>z</m:a>',
            "(a (X x) (b y) (X z))",
        ),
        (
            "<math><mi>&alpha;</mi><mo>&lt;</mo><![CDATA[<x>]]></math>",
            "(math (mi α) (mo <) (X <x>))",
        ),
        ("<ul><li>a<li>é</ul>", "(ul (li a) (li é))"),
        ("<p>a</p><p>b</p>", "(body (p a) (p b))"),
        ("<!DOCTYPE html>\n<html><script>a<b</script><p>x", "(html (head (script)) (body (p x)))"),
        ("<div><script>f()</script></div>", "(div (script))"),
    ],
)
def test_markup(trees, content, expected):
    assert [tree.to_brackets() for tree in trees(content)] == [expected]


def test_deep_markup_is_whole_or_refused(trees):
    assert len(trees("<a>" * 5000 + "</a>" * 5000)[0]) == 5000
    with pytest.raises(dt.InputError, match="cannot be read whole"):
        trees("<div>" * 5000 + "<br>x</div>")


def test_no_entity_is_fetched_or_expanded(trees, write):
    other = write("other.dtd", '<!ENTITY e "elsewhere">').as_uri()
    for declared in ('[<!ENTITY e "x">]', f'[<!ENTITY e SYSTEM "{other}">]', f'SYSTEM "{other}"'):
        with pytest.raises(dt.InputError, match="the entity 'e' is not expanded"):
            trees(f"<!DOCTYPE a {declared}>\n<a>&e;</a>")
    with pytest.raises(dt.InputError, match=r"data:3:\d+: not XML: mismatched"):
        trees("\n<one>\n<two></one>")


def test_markup_ids_and_coordinates_are_no_sentences(write):
    page = write("a.csv", "label,text\nx,<p>Buy <b>it</b></p>\n")
    for settings in ({}, {"text_column": "text"}):
        with pytest.raises(dt.InputError, match=r"XML or HTML.*--tree-column"):
            examples(page, **settings)
    expected = (T("(p (X Buy) (b it))"),)
    assert examples(page, tree_column="text")[0].inputs == expected
    assert examples([("<p>Buy <b>it</b></p>", "x")])[0].inputs == expected
    assert examples(write("a.txt", "<b>Buy</b> it now\n"), "")[0].inputs == ("<b>Buy</b> it now",)
    pairs = write("pairs", "11\t12\t0\n11\t13\t1\n12\t13\t0\n")
    with pytest.raises(dt.InputError, match="only numbers"):
        examples(pairs, inputs="pair", text_column="1,2", label_column="3")
    with pytest.raises(dt.InputError, match="only numbers"):
        examples(write("points", "0.5 1.5 2\n" * 3), "")


def test_a_tree_with_unknown_keys_is_refused_with_the_flag_that_names_them(cli, write):
    path = write("teams.jsonl", '{"role": "team", "staff": [{"role": "cook"}]}\n')
    assert "with --keys" in cli("convert", path, code=2).err
    keys = '--keys={"tag": "role", "children": "staff"}'
    assert cli("convert", path, keys).out == "(team (cook))\n"
