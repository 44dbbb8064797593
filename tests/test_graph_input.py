"""DAGs as people hold them: other libraries' objects, node-link JSON, and tables."""

import json
import logging

import networkx
import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.trees.writing import to_object

EDGES = [(0, 1), (0, 2), (1, 3), (2, 3)]
X, W = [[1.0, 2], [3, 4], [5, 6], [7, 8]], [[0.5], [1.5], [2.5], [3.5]]
DIAMOND = dt.Dag(EDGES, list("0112"), features=X, edge_relations=list("0011"), edge_features=W)
TARGETS = (1, 0, 0, 1)


def read(data, target="", holds=(), **settings):
    needs = Needs("one", target, holds=holds)
    examples = open_source(data, needs, ReadingSettings(**settings)).read()
    return [(each.inputs[0], each.label) for each in examples]


def named_edges(dag):
    return [(dag.node_ids[a], dag.node_ids[b]) for a, b in dag.edges.tolist()]


@pytest.fixture
def file(tmp_path):
    def write(text, name="graphs.csv"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    return write


def digraph(kind=networkx.DiGraph, **of_whole):
    graph = kind(**of_whole)
    for node, name in enumerate("sabt"):
        graph.add_node(name, tag=DIAMOND.tags[node], features=np.array(X[node]))
    for (a, b), relation, weight in zip(EDGES, "0011", W, strict=True):
        graph.add_edge("sabt"[a], "sabt"[b], relation=relation, features=weight)
    return graph


def data(**more):
    given = {"x": X, "node_type": [0, 1, 1, 2], "edge_type": [0, 0, 1, 1], "edge_attr": W} | more
    given = {name: torch.tensor(value) for name, value in given.items()}
    pyg = pytest.importorskip("torch_geometric.data")
    return pyg.Data(**{"edge_index": torch.tensor(EDGES).T} | given)


def test_every_form_gives_the_same_dag_and_label(file, caplog):
    lines = [
        json.dumps(
            networkx.node_link_data(digraph(label="a"), edges=key), default=np.ndarray.tolist
        )
        for key in ("links", "edges")
    ]
    forms = [
        [digraph(label="a"), digraph(networkx.MultiDiGraph, y="a")],
        [(digraph(), "a"), (data(y=[7]), "a")],
        {"graph": [digraph(), data()], "label": ["a", "a"]},
        list(map(json.loads, lines)),
        file("\n".join(lines), "lines.jsonl"),
        file(f"[{','.join(lines)}]", "list.json"),
        file("".join(f'{{"graph": {line}}}\n' for line in lines), "rows.jsonl"),
    ]
    for form in forms:
        assert read(form, "label") == [(DIAMOND, "a")] * 2
    one = file(json.dumps(json.loads(lines[0]), indent=2), "one.json")
    assert read(one, "label") == read(digraph(label="a"), "label") == [(DIAMOND, "a")]
    assert read(list(dt.read_trees(one)), "label") == [(DIAMOND, "a")]
    assert read(one)[0][0].node_ids == tuple("sabt")
    assert not [record for record in caplog.records if record.levelno > logging.INFO]


def test_a_dag_survives_json_and_networkx():
    dag = dt.Dag(
        [(1, 0), (1, 0)],
        ["a", "b"],
        [None, "w"],
        targets=[None, "t"],
        features=[[1], [np.nan]],
        feature_names=["size"],
        bags=[["p"], []],
        target_values=[[1, 2], [3, 4]],
        target_names=["c", "d"],
        edge_relations=["r", None],
        edge_features=[[1], [2]],
        edge_feature_names=["w"],
        node_ids=[("n", 1), 7],
    )
    for form in (json.loads(json.dumps(to_object(dag))), dt.to_networkx(dag)):
        ((back, _),) = read([form])
        assert (back, back.node_ids) == (dag, dag.node_ids)


def test_y_is_at_the_nodes_if_every_graph_has_a_row_for_each():
    lone = data(y=[5]).subgraph(torch.tensor([0]))
    at_nodes = read([lone, data(y=TARGETS)], "scores")
    assert [(dag.targets, label) for dag, label in at_nodes] == [((5,), None), (TARGETS, None)]
    assert [label for _, label in read([lone, data(y=[2])], "scores")] == [5, 2]
    assert read([data(y=[TARGETS])], "scores") == [(DIAMOND, TARGETS)]
    ((dag, _),) = read([data(y=X)], "scores")
    assert (dag.target_names, dag.target_values.tolist()) == (("y.0", "y.1"), X)
    assert read([data(acc=[0.5])], "scores", label_column="acc") == [(DIAMOND, 0.5)]
    assert read([data(a=[1], b=[2])], "scores", label_column="a,b") == [(DIAMOND, (1, 2))]
    with pytest.raises(dt.InputError, match="the graph has no score"):
        read([data(y=[1])], "scores", label_column="acc")
    assert read([(data(), torch.tensor([3]))], "label") == [(DIAMOND, "3")]


def test_pyg_batches_loaders_and_datasets():
    from torch_geometric.data import Batch, InMemoryDataset
    from torch_geometric.loader import DataLoader

    graphs, dataset = [data(y=[0]), data(y=[1])], InMemoryDataset()
    dataset._data, dataset.slices = dataset.collate(graphs)
    for form in (Batch.from_data_list(graphs), DataLoader(graphs, batch_size=2), dataset):
        assert read(form, "label") == [(DIAMOND, "0"), (DIAMOND, "1")]


def test_dgl_graphs_by_default_names_and_by_keys():
    import dgl

    graph = dgl.graph(tuple(torch.tensor(EDGES).T))
    graph.ndata.update(
        feat=torch.tensor(X), label=torch.tensor(TARGETS), op=torch.tensor([0, 1, 1, 2])
    )
    graph.edata.update(kind=torch.tensor([0, 0, 1, 1]), w=torch.tensor(W))
    keys = {"tag": "op", "relation": "kind", "edge_features": "w"}
    assert read(dgl.batch([graph] * 2), keys=keys) == [(DIAMOND.replace(targets=TARGETS), None)] * 2


def test_keys_name_attributes_and_the_rest_is_reported(caplog):
    graph = networkx.DiGraph(made="today")
    graph.add_node(1, op="in", size=2, cost=9, colour="red")
    graph.add_edge(1, 2, weight=0.5, note="x")
    keys = {"tag": "op", "features": ["size", "weight"], "target": "cost"}
    ((dag, _),) = read([graph], keys=keys)
    assert (dag.tags, dag.targets) == (("in", "X"), (9, None))
    assert (dag.feature_names, dag.edge_feature_names) == (("size",), ("weight",))
    assert "the edges' 'note', the graph's 'made', the nodes' 'colour'" in caplog.text
    with pytest.raises(dt.InputError, match=r"the nodes' 'op'.*--keys"):
        read([graph, graph])


def test_a_graph_that_is_a_tree_keeps_its_edges():
    ((dag, _),) = read([networkx.DiGraph(["ab", "ac"])])
    assert dag == dt.Dag([(0, 1), (0, 2)], list("abc"))


def test_bad_graphs_are_refused_with_their_nodes(file):
    both_ways = data(edge_index=[[0, 1, 2, 3], [1, 0, 3, 2]])
    for graph, cause in [
        (networkx.Graph(["ab"]), ":2: the graph is undirected, as between 'a' and 'b'"),
        (networkx.DiGraph(["sa", "ab", "ba"]), "cycle: '[ab]' -> '[ab]' -> '[ab]'"),
        (both_ways, "cycle.*undirected"),
        (data(y=TARGETS, train_mask=[True] * 4), "train_mask is not read"),
        (data(edge_attr=[1.0]), "'edge_attr' has 1 rows, but the graph has 4 edges"),
        ({"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}]}, "2, which is no node"),
    ]:
        with pytest.raises(dt.InputError, match=cause):
            read([digraph(), graph])
    with pytest.raises(dt.InputError, match=r"graphs.csv:[345]: the graph has a cycle: '[bcd]'"):
        read(file("source,target\na,b\nb,c\nc,d\nd,b\n"))
    with pytest.raises(dt.InputError, match="shared nodes"):
        dt.from_networkx(digraph())


def test_one_shared_node_makes_dags_of_a_whole_file_or_folder(file, tmp_path):
    tree, shared = "1,a,b\n1,a,c\n", "2,a,c\n2,b,c\n"
    header = "graph,source,target\n"
    assert read(file(header + tree)) == [(dt.Tree.from_brackets("(a (b) (c))"), None)]
    file(header + tree, "all/1.csv"), file(header + shared, "all/2.csv")
    for dags in (read(file(header + tree + shared)), read(tmp_path / "all")):
        expected = [[("a", "b"), ("a", "c")], [("a", "c"), ("b", "c")]]
        assert [named_edges(dag) for dag, _ in dags] == expected
    ((dag, _),) = read(file(header + tree), holds=("dags",))
    assert named_edges(dag) == expected[0]
    with pytest.raises(dt.InputError, match=r":3: 'c' already has the parent 'a'.*--kind dags"):
        read(file(header + shared), holds=("trees",))


def test_an_edge_list_has_further_columns(file):
    path = file(
        "Net;Source;Target;Kind;Weight;Source op;Target op;Score\n"
        "g;a;b;p;0,5;in;conv;1,5\ng;a;b;q;;in;;1,5\nh;;z;;7;;in;2\n"
    )
    keys = {
        "tree": "Net",
        "relation": "Kind",
        "features": "Weight",
        "tag": ["Source op", "Target op"],
    }
    first = dt.Dag(
        [(0, 1), (0, 1)],
        ["in", "conv"],
        edge_relations=["p", "q"],
        edge_features=[[0.5], [np.nan]],
        edge_feature_names=["weight"],
    )
    lone = dt.Dag([], ["in"], features=[[7]], feature_names=["weight"])
    assert read(path, "scores", keys=keys) == [(first, 1.5), (lone, 2)]


@pytest.mark.parametrize(
    "rows",
    ["t,,add,4,1\ns,a;b,in,1,0\na,t,mul,,0\n", "t,,add,4,1\ns,a,in,1,0\na,t,mul,,0\ns,b,in,,\n"],
)
def test_a_table_of_nodes_may_give_a_node_several_parents(file, rows):
    path = file("id,parent,type,size,label\n" + rows + "b,t,neg,3,0\n")
    ((dag, label),) = read(path, keys={"features": ["size"]})
    assert sorted(named_edges(dag)) == [("a", "t"), ("b", "t"), ("s", "a"), ("s", "b")]
    assert (dag.tags, dag.targets, label) == (("add", "in", "mul", "neg"), (1, 0, 0, 0), None)
    np.testing.assert_array_equal(dag.features, [[4], [1], [np.nan], [3]])
    assert read(path, "label", keys={"features": ["size"]})[0][1] == "1"


def test_rows_in_python_list_their_inputs():
    rows = [{"id": "x y", "in": [], "op": "a"}, {"id": "z", "in": [], "op": "b"}]
    rows.append({"id": "sum", "in": ["x y", "z"], "op": "c"})
    ((dag, _),) = read(rows, keys={"parent": "in", "tag": "op"})
    assert dag == dt.Dag([(0, 2), (1, 2)], list("abc"))


def test_columns_in_python_are_an_edge_list_by_keys(caplog):
    columns = {"src": ["a", "b"], "dst": ["c", "c"], "w": [1, 2]}
    ((dag, _),) = read(columns, keys={"parent": "src", "id": "dst", "features": "w"})
    assert named_edges(dag) == [("a", "c"), ("b", "c")]
    assert (dag.edge_features.tolist(), caplog.messages) == ([[1], [2]], [])


def test_a_named_label_is_no_input_under_a_usual_name_of_words(file):
    path = file("id,parent,value,cost\na,,7,1\nb,a,7,2\nc,a;b,7,3\n")
    for keys in ({"features": []}, {"target": "cost"}):
        ((dag, _),) = read(path, "scores", keys=keys, label_column="value")
        assert dag.words == []


def test_rows_of_one_node_must_agree(file):
    path = file("id,parent,type\na,,f\nb,a,g\nc,a,g\nb,c,h\n")
    with pytest.raises(dt.InputError, match=":5: the node 'b' has the type 'h', but 'g'"):
        read(path, keys={"tag": "type"})


NODES = "graph_id,Id,type,cost\n1,s,in,1\n1,a,mul,2\n1,t,out,\n1,lone,in,4\n2,s,in,5\n"
LINKS = "Graph ID;src;dst;type;delay\n1;s;a;wire;0,5\n1;a;t;wire;1\n1;s;t;skip;2\n"


def test_tables_of_nodes_edges_and_graphs_are_joined(file, caplog):
    folder = file(NODES, "data/nodes.csv").parent
    file(LINKS.replace("type", "kind"), "data/edges.csv")
    file("graph_id,label\n2,no\n1,yes\n", "data/graphs.csv")
    keys = {"tag": "type", "features": ["cost"], "relation": "kind", "edge_features": ["Delay"]}
    (first, yes), (second, no) = read(folder, "label", keys=keys)
    assert (yes, no, second.tags, len(second.edges)) == ("yes", "no", ("in",), 0)
    assert named_edges(first) == [("s", "a"), ("a", "t"), ("s", "t")]
    assert first.tags == ("in", "mul", "out", "in")
    assert first.edge_relations == ("wire", "wire", "skip")
    np.testing.assert_array_equal(first.features[:, 0], [1, 2, np.nan, 4])
    assert first.edge_features[:, 0].tolist() == [0.5, 1, 2]
    assert "left out" not in caplog.text

    file(LINKS, "data/edges.csv")
    (first, _), _ = read(folder, keys={"tag": "type", "target": "cost"})
    assert (first.targets, first.edge_relations) == ((1, 2, None, 4), None)
    assert "the edges' 'delay', the edges' 'type'" in caplog.text


@pytest.mark.parametrize(
    ("nodes", "edges", "cause"),
    [
        (NODES, LINKS + "1;t;x;wire;1\n", "the end 'x', which is no node"),
        (NODES, LINKS + "3;s;a;wire;1\n", "edges.csv:5: this row's graph has no node"),
        (NODES, LINKS + "1;t;s;wire;1\n", "a cycle: 's' -> "),
        (NODES + "2,s,in,6\n", LINKS, "nodes.csv:7: the id 's' is on line 6 too"),
        (NODES, "s,a\na,t\n", "edges.csv:1: .* a header with source and target"),
    ],
)
def test_tables_that_do_not_fit_together_are_refused(file, nodes, edges, cause):
    file(edges, "data/a_edges.csv")
    with pytest.raises(dt.InputError, match=cause):
        read(file(nodes, "data/a_nodes.csv").parent, keys={"tag": "type"})


def test_a_cycle_without_a_shared_node_is_refused_with_all_its_nodes(file):
    with pytest.raises(dt.InputError, match="'b' -> 'c' -> 'a' -> 'b'"):
        read(file("source,target\na,b\nb,c\nc,a\na,d\n"))


def test_integers_in_x_are_learned_as_categories(caplog):
    pyg, classes = pytest.importorskip("torch_geometric.data"), torch.tensor([0, 1, 1, 0, 1] * 6)
    codes = torch.randint(30, (120, 4, 1), generator=torch.Generator().manual_seed(0))
    graphs = [pyg.Data(x, torch.tensor(EDGES).T, y=classes[x[:, 0]]) for x in codes]
    model = dt.fit("tag", graphs[:100], epochs=12, batch_size=16, engine="planned")
    assert model.evaluate(graphs[100:])["accuracy"] > 0.95
    assert "integers" not in caplog.text
    model.predict([pyg.Data(codes[0].float(), torch.tensor(EDGES).T)])
    assert "keep an x of integers" in caplog.text


def test_an_edge_list_without_a_header(file):
    (dag,) = dt.read_trees(file("a b\na c\nb d\nc d\n", "edges.txt"))
    assert dag == dt.Dag(EDGES, list("abcd"))


def test_a_model_of_dags_reads_a_tree_in_any_form_with_its_edges_as_given(file, tmp_path):
    header = "graph,source,target,label\n"
    train = file(header + "1,a,b,x\n1,a,c,x\n1,b,c,x\n2,b,a,y\n2,c,a,y\n")
    dt.fit("classify", train, epochs=1, engine="planned", out=tmp_path / "run")
    model = dt.load(tmp_path / "run")
    expected = model.embed([dt.Dag([(0, 1), (0, 2)], list("abc"))])
    assert not np.allclose(model.embed([dt.Dag([(1, 0), (2, 0)], list("abc"))]), expected)
    for form in (file("source,target\na,b\na,c\n", "new.csv"), networkx.DiGraph(["ab", "ac"])):
        np.testing.assert_allclose(model.embed(form), expected, atol=1e-6)
