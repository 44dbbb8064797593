"""Explanations are faithful: to a planted cause, to a formula, and to the model's own answers."""

import json
import random
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import dgl_treelstm as dt
from dgl_treelstm.tools.inspection import attribution, subtrees

from .helpers import TINY, T, examples, parses, triples
from .own_cells import MeanCell
from .own_parts import SumEncoder
from .own_tasks import Grouped, Ranked

SAVED = Path(__file__).parent / "saved_models" / "v1"
# As sentences, the planted trees get TagHyperTreeLSTM, and their random tags are no input.
QUICK = {"kind": "sentences", "hidden_width": 12, "epochs": 5, "learning_rate": 0.03}


class Normalising(SumEncoder):
    """Blind to the size of its inputs, so it has no gradient along the way from zero."""

    def forward(self, batch, x):
        return super().forward(batch, nn.functional.normalize(x))


class OwnTags(SumEncoder):
    def __init__(self, *, input_width, hidden_width, tags):
        super().__init__(input_width=4, hidden_width=hidden_width)
        self.tags = nn.Embedding(tags, 4)

    def forward(self, batch, x):
        return super().forward(batch, self.tags(batch.data["tag_ids"]))


def planted(kind, count, seed, labels="ab"):
    """Trees, their labels, and the one leaf of each that decides.

    The label ``u`` plants nothing. Without it in training, a model may tell ``b`` by the lack of an
    ``a``, and then the planted leaf is not its reason.
    """
    rng = random.Random(seed)
    for tree in parses(count + 1, 6, seed)[1:]:
        label, node = rng.choice(labels), rng.choice(tree.word_nodes)
        columns = {
            "node_words": [word and rng.choice("uvw") for word in tree.node_words],
            "tags": [rng.choice("UVW") for _ in tree.tags],
            "features": [[0, rng.random()] for _ in tree.tags] if kind == "features" else None,
        }
        if label != "u":
            columns[kind][node] = [{"a": 1, "b": -1}[label], 0.5] if kind == "features" else label
        yield tree.replace(**columns), label, node


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("node_words", {}),
        ("node_words", {"cell": MeanCell, "readout": "max"}),
        ("tags", {"epochs": 12}),
        ("tags", {"cell": "child-sum", "inputs": "words+tags"}),
        ("tags", {"model": OwnTags}),
        ("features", {"model": SumEncoder}),
    ],
    ids=["tag-hyper", "own cell", "hypernetwork", "joined", "own tags", "features"],
)
def test_the_planted_cause_ranks_first(kind, settings):
    rows = [row[:2] for row in planted(kind, 240, 0, "abu")]
    model = dt.fit("classify", rows, **QUICK | settings)
    trees, labels, causes = zip(*planted(kind, 10, 1), strict=True)
    explained = dt.explain(model, list(trees)).examples
    assert tuple(each.prediction["label"] for each in explained) == labels
    assert tuple(each.causes[0].node for each in explained) == causes
    assert all(each.unexplained < 0.03 for each in explained)


@pytest.mark.parametrize(
    ("encoder", "method"), [(SumEncoder, attribution.GRADIENTS), (Normalising, attribution.SHAPLEY)]
)
def test_the_cause_ranks_first_in_a_larger_tree(encoder, method):
    rows = [row[:2] for row in planted("node_words", 240, 0)]
    model = dt.fit("classify", rows, model=encoder, **QUICK)
    words = ["u", "v", "w"] * 18
    trees = [T(f"(U {' '.join(f'(U {w})' for w in [*words[:20], x, *words[20:]])})") for x in "ab"]
    for each, sign in zip(dt.explain(model, trees).examples, "ab", strict=True):
        assert each.method == method
        assert each.causes[0 if each.prediction["label"] == sign else -1].node == 20


def test_the_cause_is_found_in_the_second_tree_of_a_pair():
    def pairs(*arguments):
        return [(T("(S (U u) (V v))"), *row) for row in planted("node_words", *arguments)]

    model = dt.fit("match", [row[:3] for row in pairs(240, 0, "abu")], cell="child-sum", **QUICK)
    explained = dt.explain(model, [row[:2] for row in pairs(6, 1)]).examples
    assert [each.causes[0][:2] for each in explained] == [(1, row[3]) for row in pairs(6, 1)]


@pytest.fixture(params=[attribution.SHAPLEY, attribution.GRADIENTS])
def method(request, monkeypatch):
    if request.param == attribution.GRADIENTS:
        monkeypatch.setattr(attribution, "_CHEAP", 0)
    return request.param


def test_a_linear_model_gets_its_own_terms(method):
    model = dt.fit("classify", examples("classify"), model="linear", word_width=6, epochs=1)
    tree = T("(S (A yes) (P (B no) (C w1)))")
    (explained,) = dt.explain(model, [tree]).examples
    assert explained.method == method
    best = model.labels.index(explained.prediction["label"])
    weight = model.network.head[-1].weight.detach()
    words = model.network.encoder.words.weight.detach()[model.vocabularies["words"].ids(tree.words)]
    a, b, c = (words @ (weight[best] - weight[1 - best]) / 3).tolist()
    assert explained.attributions[0] * model.network.temperature.item() == pytest.approx(
        [a, b, c, 0, 0], abs=1e-6
    )
    shares = np.array([a, b, c, b + c, a + b + c]) / (abs(a) + abs(b) + abs(c))
    assert explained.shares[0] == pytest.approx(shares, abs=1e-4)


def test_a_subtrees_prediction_is_the_models_for_it_alone():
    model = dt.fit("match", examples("match"), readout="mean", **TINY)
    parts = ["(A yes)", "(B no)", "(C w1)", "(P (B no) (C w1))", "(S (A yes) (P (B no) (C w1)))"]
    other = T("(S (A no) (B no))")
    (explained,) = dt.explain(model, [(other, T(parts[-1]))]).examples
    rows = model.predict([(other, T(part)) for part in parts])
    assert [row["probability"] for row in explained.subtrees[1]] == pytest.approx(
        [max(row["probabilities"].values()) for row in rows], abs=1e-6
    )


def test_of_too_many_subtrees_the_weightiest_are_run(monkeypatch):
    monkeypatch.setattr(subtrees, "_MOST_NODES", 30)
    monkeypatch.setattr(subtrees, "NODES_AT_ONCE", 4)
    tree = T("(S" + " (A yes)" * 10 + ")")
    (explained,) = dt.explain(dt.load(SAVED / "classify"), [tree]).examples
    assert explained.subtrees[0][-1]["label"] == explained.prediction["label"]
    assert 1 < sum(row is not None for row in explained.subtrees[0]) < 19


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("regress", {}),
        ("tag", {}),
        ("tag", {"model": "tag-hyper"}),
        ("classify", {"multi_label": True}),
        ("classify", {"model": "gumbel"}),
        ("classify", {"model": "lstm", "engine": "prop_nodes"}),
    ],
    ids=str,
)
def test_shares_add_up_and_the_model_is_left_as_it_was(task, settings, monkeypatch):
    monkeypatch.setattr(attribution, "_CHEAP", 16)  # Shapley values for a single node only.
    rows = examples(task, 12)
    if "multi_label" in settings:
        rows = [(tree, [label, "any"]) for tree, label in rows]
    model = dt.fit(task, rows, hidden_width=6, word_width=6, epochs=1, **settings)
    trees = [T("(S (X (A yes)) (B no) (C w1))"), T("(A no)")]
    before, randomness = model.predict(trees), torch.get_rng_state()
    explanation = dt.explain(model, trees)
    (row,) = model.predict(trees[:1])
    assert explanation.examples[0].prediction == {key: row[key] for key in row.keys() - {"unknown"}}
    assert model.predict(trees) == before
    assert torch.equal(randomness, torch.get_rng_state())
    assert torch.tensor(1e-30) * 1e-10 > 0
    for each in json.loads(json.dumps(explanation.to_dict(), allow_nan=False))["examples"]:
        values = np.array([node["attribution"] for node in each["trees"][0]["nodes"]])
        assert values.any()
        assert values.sum() == pytest.approx(each["effect"], abs=0.02 * abs(values).sum() + 1e-5)
    if task == "tag" and not settings:
        assert [row["label"] for row in explanation.examples[0].subtrees[0]] == before[0]["labels"]
    assert explanation.examples[0].headline in explanation.to_html()


def test_the_table_counts_each_inner_nodes_most_active_neuron():
    model = dt.fit("classify", examples("classify"), **TINY)
    trees = [
        T("(NP-P1 (NN-T1 a) (NN-T2 b))"),
        T("(NP-P1 (NN-T1 c) (NN-T2 d))"),
        T("(NP-P2 (NN-T3 e) (NP-P1 (NN-T1 a) (NN-T2 b)))"),
    ]
    explanation = dt.explain(model, trees, limit=1, batch_size=2)
    z = model.network.encoder.scaling_vectors(model.collator(trees[:1]))[-1]
    first, second = explanation.table
    assert (first.tag, first.children, first.neuron, first.count, first.phrases) == (
        "NP-P1",
        ("NN-T1", "NN-T2"),
        z.argmax(),
        3,
        ["a + b", "c + d"],
    )
    assert (second.phrases, explanation.count, len(explanation.examples)) == (["e + a b"], 3, 1)


def test_the_command_writes_json_for_pairs(cli, write, tmp_path):
    dt.fit("match", examples("match"), out=tmp_path / "run", **TINY)
    pairs = write("a.csv", "tree_a,tree_b\n(A a),(S (A a) (B b))\n")
    cli("explain", tmp_path / "run", pairs, "--out", tmp_path / "a.json")
    (example,) = json.loads((tmp_path / "a.json").read_text())["examples"]
    assert [[row and len(row) for row in tree["scaling"]] for tree in example["trees"]] == [
        [None],
        [None, None, 8],
    ]
    assert [node["word"] for node in example["trees"][1]["nodes"]] == ["a", "b", None]


@pytest.mark.parametrize("name", ["translate", "tree2tree", "reconstruct", "rae"])
def test_the_steps_of_a_grown_tree_multiply_to_its_probability(name):
    model, tree = dt.load(SAVED / name), T("(S (A yes) (P (B no) (C w1)))")
    (row,), (growth,) = model.predict([tree]), dt.explain(model, [tree]).examples
    assert growth.prediction | {"unknown": 0.4} == row
    assert growth.grown == T(row["tree"])
    assert growth.steps[0].node == len(growth.grown) - 1
    assert np.log([step.probability for step in growth.steps]).sum() == pytest.approx(
        row["score"], abs=1e-4
    )
    assert (growth.steps[0].attention is not None) == (name == "translate")


def test_a_sequence_models_steps_are_its_words_and_attend_to_words():
    tree = T("(S (A yes) (P (B no) (C w1)))")
    settings = {"model": "lstm-attention", "targets": "sentences", "hidden_width": 8, "epochs": 3}
    model = dt.fit("translate", examples("translate"), learning_rate=0.05, **settings)
    explanation = dt.explain(model, [tree])
    (example,) = json.loads(json.dumps(explanation.to_dict()))["examples"]
    words = [example["grown"]["nodes"][step["node"]]["word"] for step in example["steps"]]
    assert words == T(example["prediction"]["tree"]).words != []
    for step in example["steps"]:
        assert sum(step["attention"][:3]) == pytest.approx(1, abs=1e-3)


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="torch has one precision API")
def test_explaining_leaves_the_users_cudnn_settings_alone(request):
    cudnn = torch.backends.cudnn
    request.addfinalizer(partial(setattr, cudnn.conv, "fp32_precision", cudnn.conv.fp32_precision))
    cudnn.conv.fp32_precision = "ieee"
    tree = T(f"(S {'(A yes) (B no) ' * 20})")
    (example,) = dt.explain(dt.fit("classify", examples("classify"), **TINY), [tree]).examples
    assert example.method == "integrated gradients"
    assert (cudnn.conv.fp32_precision, cudnn.enabled) == ("ieee", True)


class Scored(Grouped):
    def scores_to_explain(self, program):
        return self.head(program.vectors)


class Gaps(Ranked):
    def scores_to_explain(self, *inputs):
        return self.gaps(*inputs)


def test_a_task_of_ones_own_says_what_its_shares_are_of(monkeypatch):
    model = dt.fit(Scored, [row[:2] for row in planted("node_words", 120, 0)], **QUICK)
    trees, labels, causes = zip(*planted("node_words", 6, 1), strict=True)
    explained = dt.explain(model, list(trees)).examples
    assert [each.headline for each in explained] == [f"group: {label}" for label in labels]
    pairs = zip(explained, causes, strict=True)
    found = [each.causes[0].node == node for each, node in pairs if each.effect > 1]
    assert (explained[0].quantity, len(found) > 1, all(found)) == ("log-odds", True, True)
    monkeypatch.setattr(Scored, "scores_to_explain", lambda self, program: 1.0)
    with pytest.raises(dt.InputError, match=r"Scored\.scores_to_explain must return a tensor"):
        dt.explain(model, list(trees))


@pytest.mark.parametrize(("task", "quantity"), [(Gaps, "score"), (Ranked, "its own vector")])
def test_a_task_with_three_inputs_is_explained(task, quantity):
    explanation = dt.explain(dt.fit(task, triples(12), **TINY), [triples()[1][:3]])
    (example,) = json.loads(json.dumps(explanation.to_dict()))["examples"]
    values = [node["attribution"] for tree in example["trees"] for node in tree["nodes"]]
    assert (len(example["trees"]), example["quantity"].endswith(quantity)) == (3, True)
    assert sum(values) == pytest.approx(example["effect"], abs=1e-4)
    assert ("scores_to_explain" in explanation.to_html()) == (task is Ranked)


class Doubled(Scored):
    quantity_to_explain = "doubled logit"

    def support_to_explain(self, logits, decided):
        return 2 * logits[:, 0]


def test_a_task_of_ones_own_has_the_members_that_built_in_tasks_use(monkeypatch):
    model, tree = dt.fit(Doubled, examples("classify", 12), **TINY), T("(S (A yes) (B no))")
    (doubled,) = dt.explain(model, [tree]).examples
    assert doubled.quantity == "doubled logit"
    monkeypatch.delattr(Doubled, "support_to_explain")
    monkeypatch.setattr(Doubled, "scores_to_explain", lambda self, x: self.head(x.vectors)[:, 0])
    (single,) = dt.explain(model, [tree]).examples
    assert doubled.effect == pytest.approx(2 * single.effect) != 0
