"""`Dag`, and how a batch, a collator and a corpus hold it."""

import pickle

import networkx
import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.corpus import corpus_in_memory
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.splits import input_digest
from dgl_treelstm.trees.dag import as_dag

from .dags import random_dag, renumbered

DIAMOND = dt.Dag(
    [(3, 1), (3, 2), (2, 0), (1, 0), (1, 0)],
    ["add", "conv", "pool", "in", "alone"],
    features=[[0.0], [1.0], [2.0], [3.0], [4.0]],
    edge_relations=["a", "b", None, "a", "c"],
    edge_features=[[10.0], [11.0], [12.0], [13.0], [14.0]],
    edge_feature_names=["weight"],
    node_ids=["x", 7, (1, "y"), np.int64(3), 2.5],
)


def test_a_dag_keeps_the_order_given():
    assert DIAMOND.edges.tolist() == [[3, 1], [3, 2], [2, 0], [1, 0], [1, 0]]
    assert DIAMOND.levels.tolist() == [2, 1, 1, 0, 0]
    assert DIAMOND.child_counts.tolist() == [3, 1, 1, 0, 0]
    assert DIAMOND.sinks.tolist() == [0, 4]
    copy = pickle.loads(pickle.dumps(DIAMOND))
    assert copy == DIAMOND == DIAMOND.replace(node_ids=None) != DIAMOND.replace(edge_relations=None)
    assert copy.node_ids == ("x", 7, (1, "y"), 3, 2.5)


def test_nan_marks_an_unknown_target():
    assert dt.Dag([(0, 1)], targets=np.array([np.nan, 2.0])).targets == (None, 2.0)


def test_levels_are_the_generations_of_networkx():
    for seed in range(20):
        dag = random_dag(seed)
        graph = networkx.DiGraph(dag.edges.tolist())
        graph.add_nodes_from(range(len(dag)))
        for level, nodes in enumerate(networkx.topological_generations(graph)):
            assert set(dag.levels[nodes]) == {level}


@pytest.mark.parametrize(
    ("edges", "columns", "message"),
    [
        ([(0, 1), (1, 2), (2, 1), (2, 3)], {"node_ids": list("abcd")}, "cycle: 'b' -> 'c' -> 'b'$"),
        ([(0, 1), (1, 1)], {}, "cycle: 1 -> 1$"),
        ([(n, (n + 1) % 50) for n in range(50)], {}, r"1 -> 2 -> 3 .* \(50 nodes in all\)"),
        ([(0, 2)], {"tags": ["a", "b"]}, r"edge \(0, 2\) is outside"),
        ([(0, -1)], {}, "outside"),
        ([[0, 1, 2], [1, 2, 3]], {}, "transpose"),
        ([("a", "b")], {}, "pairs of node numbers"),
        ([], {}, "no nodes"),
        ([(0, 2_000_000)], {}, "2,000,000 nodes"),
        ([(0, 1)], {"edge_relations": ["a", "b"]}, "2 edge_relations for 1 edges"),
        ([(0, 1)], {"edge_features": [[1.0], [2.0]]}, r"shape \(1, width\)"),
        ([(0, 1)], {"node_ids": ["a", "a"]}, "two nodes have the id 'a'"),
    ],
)
def test_a_faulty_dag_is_refused(edges, columns, message):
    with pytest.raises(dt.InputError, match=message):
        dt.Dag(edges, **columns)


def test_a_deep_dag_needs_no_recursion():
    size = 300_000
    dag = dt.Dag(np.c_[np.arange(1, size), np.arange(size - 1)])
    assert dag.levels[0] == size - 1


def test_a_batch_has_nodes_and_edges_in_the_order_given():
    tree = dt.Tree.from_brackets("(S (A a) (B b))")
    batch = dt.batch([dt.Dag([], ["one"]), DIAMOND, tree])
    edges = [[4, 2], [4, 3], [3, 1], [2, 1], [2, 1], [6, 8], [7, 8]]
    assert batch.edges.tolist() == edges
    assert np.stack(batch.graph.edges(), 1).tolist() == edges
    assert batch.graph.edata["position"].tolist() == [0, 0, 0, 1, 2, 0, 1]
    assert batch.graph.batch_num_edges().tolist() == [0, 5, 2]
    assert (batch.leaves.tolist(), batch.sinks.tolist()) == ([0, 4, 5, 6, 7], [0, 1, 5, 8])
    with pytest.raises(dt.InputError, match="several sinks"):
        batch.roots  # noqa: B018


def test_a_tree_as_a_dag_makes_the_same_batch():
    trees = dt.random_trees(5, seed=1)
    of_trees, of_dags = dt.batch(trees), dt.batch(map(as_dag, trees))
    for name in ("edges", "roots", "leaves"):
        assert getattr(of_trees, name).equal(getattr(of_dags, name))


def test_numbering_changes_neither_the_digest_nor_the_chain():
    dags = [random_dag(seed) for seed in range(30)]
    others = [renumbered(dag, 1)[0] for dag in dags]
    digests = [input_digest([dag]) for dag in dags]
    assert digests == [input_digest([dag.replace(targets=[1] * len(dag))]) for dag in others]
    assert len(set(digests)) == len(dags)
    for order in ("pre-order", "leaves", "reversed leaves"):
        seen = []
        for graphs in (dags, others):
            chain = dt.batch(graphs).chain(order)
            features = np.concatenate([dag.features for dag in graphs])
            seen.append(features[chain.nodes.numpy()][chain.schedule.degrees > 0])
        assert np.array_equal(*seen)
    batch = dt.batch(dags)
    places = batch.chain("pre-order").rows[batch.edges]
    assert (places[:, 0] < places[:, 1]).all()


def test_a_collator_numbers_the_kinds_of_edges(tmp_path):
    dt.Collator.from_trees([DIAMOND]).save(tmp_path / "collator.json")
    alone = dt.Dag([], ["in"], features=[[9.0]])
    data = dt.Collator.load(tmp_path / "collator.json")([alone, DIAMOND]).data
    assert data["edge_relation_ids"].tolist() == [1, 2, 0, 1, 3]
    assert data["edge_features"].flatten().tolist() == [10, 11, 12, 13, 14]
    assert data["tag_ids"].tolist() == [4, 1, 2, 3, 4, 5]


def test_a_corpus_gives_every_dag_all_named_edge_features():
    other = DIAMOND.replace(edge_feature_names=["length"])
    corpus = corpus_in_memory([Example((DIAMOND,)), Example((other,))], "graphs")
    (first,), (second,) = (example.inputs for example in corpus)
    assert (first.node_ids, first.edge_feature_names) == (DIAMOND.node_ids, ("weight", "length"))
    assert np.array_equal(second.edge_features[0], [np.nan, 10], equal_nan=True)
    unnamed = DIAMOND.replace(edge_feature_names=None)
    with pytest.raises(dt.InputError, match="has 1 features an edge, but earlier ones have 0"):
        corpus_in_memory([Example((DIAMOND,)), Example((unnamed,))], "graphs")
