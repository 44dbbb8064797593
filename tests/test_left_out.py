"""What reading leaves out of trees is known afterwards, and may not be all that they said."""

import json

import networkx
import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source

ROWS = [("a", 1, "scan"), ("b", 2, "scan"), ("a", 3, "join")]


def markup(label, number, op):
    return f'<p label="{label}" made="{number}"><r NodeId="{number}" op="{op}">x</r></p>'


def nested(label, number, op):
    child = {"tag": "r", "word": "x", "node_id": number, "how": op}
    return {"tag": "p", "label": label, "made": number, "children": [child]}


FILES = {
    "a.xml": "\n".join(markup(*row) for row in ROWS),
    "a.tsv": "label\ttree\n" + "\n".join(f"{row[0]}\t{markup(*row)}" for row in ROWS),
    "a.jsonl": "\n".join(json.dumps(nested(*row)) for row in ROWS),
    "a.csv": "id,parent,word,label,how\n"
    + "".join(f"p{n},,p,{label},\nr{n},p{n},r,,{op}\n" for label, n, op in ROWS),
}


@pytest.mark.parametrize("name", [*FILES, "python"])
def test_a_digest_covers_left_out_values_but_no_label_or_id(tmp_path, name):
    data = [nested(*row) for row in ROWS]
    if name in FILES:
        (data := tmp_path / name).write_text(FILES[name])
    settings = ReadingSettings(format="nodes" if name == "a.csv" else "auto")
    source = open_source(data, Needs(target="label"), settings)
    items = iter(source.read())
    first = next(items)
    assert {"op", "how"} & set(source.unread_keys)
    second, third = items
    assert first.inputs[0].words == third.inputs[0].words
    assert first.digest == second.digest != third.digest


PROFILE = {"latency": 2, "children": [{"operator": {}, "op_name": n, "children": []} for n in "ab"]}
TREEBANK = (
    '<bank><sentence id="1"><w id="1" form="canis"/><w id="2" form="bibit"/></sentence></bank>'
)


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [("a.json", json.dumps(PROFILE), "op_name"), ("a.xml", TREEBANK, "form")],
)
def test_trees_that_said_everything_in_left_out_keys_are_refused(tmp_path, name, text, key):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(dt.InputError, match=f"{name}:1: .*'{key}'.*--keys"):
        list(dt.read_trees(path))
    with pytest.raises(dt.InputError, match=f"'{key}'.*--keys"):
        dt.fit("reconstruct", path)
    (tree,) = dt.read_trees(path, keys={"word": key})
    assert len(tree.words) == 2
    (shape,) = dt.read_trees(path, keys={"features": []})
    assert not shape.words


def test_a_shape_with_nothing_but_ids_is_read(tmp_path):
    (path := tmp_path / "a.xml").write_text('<r made="today"><n id="1"/><n id="2"/></r>')
    assert [tree.to_brackets() for tree in dt.read_trees(path)] == ["(r (n) (n))"]


def test_attributes_of_a_graph_that_are_not_read_are_named_once(caplog):
    graph = networkx.DiGraph()
    graph.add_node("a", label=1, x=[2.0], word="kept")
    graph.add_edge("a", "b", relation="left", position=0)
    for _ in range(2):
        assert dt.from_networkx(graph).words == ["kept"]
    (warning,) = caplog.messages
    assert "left out the edges' 'relation', the nodes' 'label', the nodes' 'x'." in warning

    caplog.clear()
    tree = dt.Tree([1, -1], ["a", "b"], features=[[1], [2]])
    assert dt.from_networkx(dt.to_networkx(tree)) == tree
    dt.from_dgl(own := dt.to_dgl(tree))
    assert not caplog.messages
    own.ndata["feat"], own.edata["relation"] = own.ndata["features"], own.edata["position"]
    dt.from_dgl(own)
    assert "left out the edges' 'relation', the nodes' 'feat'." in caplog.text
