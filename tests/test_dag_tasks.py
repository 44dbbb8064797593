"""Every task that encodes, trained on DAGs."""

import json
import logging

import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.tasks.splitting import Splitter
from dgl_treelstm.training.reading import read_training_data
from dgl_treelstm.training.request import Request
from dgl_treelstm.trees.dag import as_dag
from dgl_treelstm.trees.writing import to_object

from .dags import random_dag, renumbered
from .helpers import flags, json_lines
from .own_tasks import Ranked
from .test_resuming import same_files

DAGS = [random_dag(seed) for seed in range(24)]
LABELLED = [(dag, "ab"[number % 2]) for number, dag in enumerate(DAGS)]
SCORED = [(dag, float(dag.features.sum())) for dag in DAGS]
NUMBERED = [dag.replace(targets=dag.levels.astype(float)) for dag in DAGS]
TAGGED = [dag.replace(targets=[f"level {min(x, 2)}" for x in dag.levels]) for dag in DAGS]
QUICK = {"epochs": 1, "hidden_width": 8, "engine": "planned"}
TREES = dt.random_trees(12, seed=0)


def node_scores(row):
    return [node["score"] for node in row["nodes"]]


@pytest.fixture(scope="module")
def classifier():
    return dt.fit("classify", LABELLED, **QUICK)


@pytest.fixture(scope="module")
def of_nodes():
    return dt.fit("regress", NUMBERED, **QUICK)


def test_dags_get_dagnn_in_both_directions(classifier):
    settings = classifier.settings
    assert (settings["kind"], settings["cell"], settings["bidirectional"]) == (
        "dags",
        "dagnn",
        True,
    )
    assert set(classifier.vocabularies["edge_relations"]) == {"plain", "inverted"}


@pytest.mark.parametrize("column", ["edge_relations", "edge_features"])
def test_a_label_is_learned_from_one_edge_among_many_sinks(column):
    rng, rows = np.random.default_rng(0), []
    for number in range(200):
        is_marked = (np.arange(4) == rng.integers(4)) & (number % 2 == 1)
        values = {
            "edge_relations": np.where(is_marked, "rare", "usual"),
            "edge_features": 1.7e9 + 5 * is_marked[:, None] + rng.random((4, 1)),
        }
        dag = dt.Dag([(0, 1), (0, 2), (3, 2), (3, 4)], **{column: values[column]})
        rows.append((renumbered(dag, number)[0], number % 2))
    model = dt.fit("classify", rows[:160], **QUICK | {"epochs": 15, "hidden_width": 16})
    assert model.evaluate(rows[160:])["accuracy"] == 1


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"readout": "root"},
        {"readout": "attention", "bidirectional": False},
        {"cell": "child-sum"},
        {"cell": "gru"},
        {"model": "bilstm"},
        {"model": "transformer"},
    ],
    ids=str,
)
def test_neither_numbering_nor_the_batch_changes_a_result(settings):
    model = dt.fit("regress", SCORED, **QUICK | settings)
    others, orders = zip(*(renumbered(dag, 5) for dag in DAGS), strict=True)
    scores = [
        [row["score"] for row in model.predict(x, batch_size=n)]
        for x, n in ((DAGS, 32), (others, 1))
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)
    pairs = zip(model.node_states(DAGS), model.node_states(others), orders, strict=True)
    for (_, states), (_, moved), order in pairs:
        assert np.allclose(states[order], moved, atol=1e-5)


def test_nodes_are_scored_in_the_users_order(of_nodes):
    other, order = renumbered(DAGS[0], 3)
    row, moved = of_nodes.predict_nodes([DAGS[0], other])
    assert [node["id"] for node in moved["nodes"]] == list(other.node_ids)
    assert np.array(node_scores(row))[order] == pytest.approx(node_scores(moved), abs=1e-5)
    assert row["score"] == pytest.approx(np.array(node_scores(row))[DAGS[0].sinks].mean(), abs=1e-5)
    assert of_nodes.predict([DAGS[0], other]) == [row, moved]


def test_the_error_is_over_all_nodes(of_nodes):
    predicted = np.concatenate([node_scores(row) for row in of_nodes.predict(DAGS)])
    errors = predicted - np.concatenate([dag.targets for dag in NUMBERED])
    assert of_nodes.evaluate(NUMBERED)["mean_squared_error"] == pytest.approx(
        np.mean(errors**2), rel=1e-4
    )


def test_targets_and_ids_are_no_inputs(of_nodes):
    bare = [dag.replace(node_ids=None) for dag in DAGS]
    assert np.array_equal(of_nodes.embed(NUMBERED), of_nodes.embed(bare))


def test_plain_targets_beside_a_score_are_learned_too():
    model = dt.fit("regress", [(dag, len(dag)) for dag in NUMBERED], **QUICK)
    assert len(node_scores(model.predict_nodes(DAGS[:1])[0])) == len(DAGS[0])


def test_a_graph_and_its_nodes_may_both_have_scores():
    rows = [
        (dag.replace(target_values=dag.levels[:, None], target_names=["depth"]), score)
        for dag, score in SCORED
    ]
    model = dt.fit("regress", rows, interval=0.5, **QUICK)
    (row,) = model.predict_nodes(DAGS[:1])
    assert row["score"] == model.predict(DAGS[:1])[0]["score"]
    assert [set(node["values"]) for node in row["nodes"]] == [{"depth"}] * len(DAGS[0])


def test_tag_labels_every_node():
    model = dt.fit("tag", TAGGED, **QUICK)
    other, order = renumbered(DAGS[0], 3)
    row, moved = model.predict([DAGS[0], other])
    assert model.settings["cell"] == "dagnn"
    assert moved["ids"] == list(other.node_ids)
    for node, chances in zip(order, moved["probabilities"], strict=True):
        assert chances == pytest.approx(row["probabilities"][node], abs=1e-5)
    assert model.evaluate(TAGGED)["nodes"] == sum(map(len, DAGS))


def test_classify_learns_from_the_last_node_too():
    last = [dag.replace(targets=[None] * (len(dag) - 1) + ["c"]) for dag in DAGS]
    rows = [(dag, label) for dag, (_, label) in zip(last, LABELLED, strict=True)]
    model = dt.fit("classify", rows, node_loss=1, **QUICK)
    assert model.labels == ["a", "b", "c"]
    assert [node["id"] for node in model.predict_nodes(DAGS)[0]["nodes"]] == list(DAGS[0].node_ids)


def test_match_takes_a_dag_beside_a_tree():
    rows = [
        (dt.Dag(dag.edges, dag.tags), tree, label)
        for (dag, label), tree in zip(LABELLED, TREES, strict=False)
    ]
    model = dt.fit("match", rows, **QUICK)
    dag, tree, _ = rows[0]
    first, second = model.predict([(dag, tree), (dag, as_dag(tree))])
    assert first["probabilities"] == pytest.approx(second["probabilities"])


@pytest.mark.parametrize("data", [LABELLED, DAGS], ids=["groups", "unlabelled"])
def test_an_index_finds_a_renumbered_copy(data, tmp_path):
    model = dt.fit("retrieve", data, **QUICK)
    assert model.settings["cell"] == "dagnn"
    index = dt.Index.build(model, DAGS, tmp_path / "index")
    (hits,) = index.search([renumbered(DAGS[7], 1)[0]], top=1)
    (match,) = hits["matches"]
    assert (match["line"], match["score"]) == (8, pytest.approx(1, abs=1e-3))


def test_a_saved_model_and_its_collator_give_the_same_answers(classifier, tmp_path):
    classifier.save(tmp_path / "model")
    loaded = dt.load(tmp_path / "model")
    rows = loaded.predict(DAGS)
    assert np.allclose(loaded.embed(DAGS), classifier.embed(DAGS), atol=1e-5)
    chances = loaded.network.eval()(loaded.collator(DAGS)).softmax(1)
    assert chances[:, 0].tolist() == pytest.approx(
        [row["probabilities"]["a"] for row in rows], abs=1e-5
    )


def test_edges_are_checked_against_training(classifier, caplog):
    dag = DAGS[0]
    with pytest.raises(dt.InputError, match="2: the model reads 1 features at each edge"):
        classifier.predict([dag, dag.replace(edge_features=None)])
    with caplog.at_level(logging.WARNING):
        (row,) = classifier.predict([dag.replace(edge_relations=["new"] * len(dag.edges))])
    assert row["unknown"] == 1
    assert "kinds of edges that training never saw" in caplog.text


class Summed(torch.nn.Module):
    """A user's encoder: each node adds up the vectors of its incoming edges."""

    def __init__(self, *, input_width, hidden_width, edge_width):
        super().__init__()
        self.edge, self.output_width = torch.nn.Linear(edge_width, input_width), input_width

    def forward(self, batch, x):
        return x.index_add(0, batch.edges[:, 1], self.edge(batch.data["edge"]))


def test_a_users_encoder_gets_the_edges():
    model = dt.fit("classify", LABELLED, model=Summed, **QUICK)
    other = DAGS[0].replace(edge_features=DAGS[0].edge_features + 50)
    assert not np.allclose(*model.embed([DAGS[0], other]))


@pytest.mark.parametrize(
    ("task", "data", "settings", "message"),
    [
        ("classify", LABELLED, {"model": "tag-hyper"}, "this model needs trees"),
        ("classify", LABELLED, {"model": "gumbel"}, "this model needs trees"),
        ("classify", LABELLED, {"cell": "binary"}, r"node 'n\d+' has \d incoming edge"),
        ("classify", LABELLED, {"kind": "trees"}, "1: this is a DAG"),
        ("reconstruct", DAGS, {}, "reconstruct needs trees"),
        ("translate", list(zip(DAGS, DAGS, strict=True)), {}, "translate needs trees"),
        ("regress", NUMBERED, {"node_loss": 0}, "no scores"),
    ],
)
def test_what_needs_a_tree_says_so(task, data, settings, message):
    with pytest.raises(dt.InputError, match=message):
        dt.fit(task, data, epochs=1, **settings)


def test_a_model_of_trees_refuses_a_dag():
    rows = [(tree, "ab"[number % 2]) for number, tree in enumerate(TREES)]
    model = dt.fit("classify", rows, cell="child-sum", **QUICK)
    with pytest.raises(dt.InputError, match="2: this is a DAG, but the model reads trees"):
        model.predict([TREES[0], DAGS[0]])


def test_a_users_task_takes_several_dags():
    rows = [(*DAGS[n : n + 3], 1.0) for n in range(20)]
    model = dt.fit(Ranked, rows, **QUICK)
    moved = tuple(renumbered(dag, 1)[0] for dag in DAGS[:3])
    first, second = model.predict([tuple(DAGS[:3]), moved])
    assert first["gap"].item() == pytest.approx(second["gap"].item(), abs=1e-5)


def test_trees_among_dags_become_dags(caplog):
    rows = [(dt.Dag(dag.edges, dag.tags), label) for dag, label in LABELLED]
    named = [tree.replace(relations=["of"] * len(tree)) for tree in TREES]
    model = dt.fit("classify", [(tree, "a") for tree in named] + rows, **QUICK)
    assert list(model.vocabularies["edge_relations"]) == ["of"]
    assert np.array_equal(model.embed(named), model.embed(list(map(as_dag, named))))
    model.predict(DAGS[:1])
    assert "training saw no 'edge_features'" in caplog.text


def test_renumbered_copies_stay_on_one_side_of_the_split():
    rows = [(renumbered(dag, seed)[0], label) for dag, label in LABELLED for seed in range(3)]
    request = Request.of("classify", {})
    data = read_training_data(request, rows)
    held = Splitter(data.corpus, data.reader).held_out(0.25, 0)
    assert set(np.bincount(np.array(held) // 3)) == {0, 3}


def test_a_resumed_run_is_the_whole_run(tmp_path):
    for name, epochs in (("whole", 2), ("extended", 1), ("extended", 2)):
        settings = QUICK | {"epochs": epochs, "schedule": "constant", "averaging": 0.0}
        dt.fit("regress", NUMBERED, out=tmp_path / name, resume=True, **settings)
    assert same_files(tmp_path / "whole", tmp_path / "extended")


def test_a_run_goes_on_from_a_model_with_fewer_kinds_of_edges(classifier, tmp_path):
    classifier.save(tmp_path / "first")
    new = (DAGS[0].replace(edge_relations=["new"] * len(DAGS[0].edges)), "a")
    settings = {"epochs": 1, "learning_rate": 0.0, "dev_share": 0.0, "engine": "planned"}
    model = dt.fit("classify", [*LABELLED, new], init_from=tmp_path / "first", **settings)
    assert "new" in model.vocabularies["edge_relations"]
    assert np.allclose(model.embed(DAGS), classifier.embed(DAGS), atol=1e-5)


def test_the_estimator_and_the_collator_take_networkx(classifier):
    graphs = list(map(dt.to_networkx, DAGS))
    estimator = dt.sklearn.TreeClassifier(**QUICK).fit(graphs, [label for _, label in LABELLED])
    assert np.allclose(estimator.predict_proba(graphs), estimator.predict_proba(DAGS), atol=1e-5)
    batch = dt.Collator.from_trees(graphs)(graphs)
    assert len(batch.data["edge_relation_ids"]) == sum(len(dag.edges) for dag in DAGS)
    assert dt.batch(graphs[0]).num_nodes == len(DAGS[0])


def test_the_commands_take_dags(cli, write, tmp_path):
    text = "".join(json.dumps(to_object(dag)) + "\n" for dag in NUMBERED)
    path = write("graphs.jsonl", text)
    assert cli("convert", path).out == text
    assert "a DAG can only be written as it is" in cli("convert", path, "--binarize", code=2).err
    for name in ("first", "second"):
        said = cli("train", "regress", "--train", path, "--out", tmp_path / name, *flags(**QUICK))
    assert "from the cache" in said.err
    model = dt.load(tmp_path / "first")
    rows = json_lines(cli("predict", tmp_path / "second", path).out)
    for row, right, dag in zip(rows, model.predict(DAGS), DAGS, strict=True):
        assert [node["id"] for node in row["nodes"]] == list(dag.node_ids)
        assert node_scores(row) == pytest.approx(node_scores(right), abs=1e-4)
    scores = json.loads(cli("evaluate", tmp_path / "second", path, "--json").out)
    assert scores["loss"] == pytest.approx(model.evaluate(NUMBERED)["loss"], rel=1e-4)


def test_a_users_metric_gets_the_nodes_where_only_they_have_targets(of_nodes):
    def squared(gold, predicted):
        return float(np.mean(np.subtract(gold, predicted) ** 2))

    scores = of_nodes.evaluate(NUMBERED, metrics={"squared": squared})
    assert scores["squared"] == pytest.approx(scores["mean_squared_error"])


def test_a_users_loss_gets_the_nodes_where_only_they_have_targets():
    seen = []

    def absolute(predicted, gold):
        seen.extend(gold.tolist())
        return (predicted - gold).abs().mean()

    dt.fit("regress", NUMBERED, loss=absolute, dev_share=0.0, **QUICK)
    assert sorted(seen) == sorted(target for dag in NUMBERED for target in dag.targets)


def test_the_default_read_out_can_count():
    """Neither a maximum nor a mean over nodes that are all alike can tell their number."""
    rows = [(dt.Dag([], ["part"] * size), size) for size in range(1, 41)]
    model = dt.fit("regress", rows, dev_share=0.0, **QUICK | {"epochs": 40, "batch_size": 8})
    assert model.evaluate(rows)["pearson"] > 0.95
