"""The task retrieve, against brute force."""

import json
import random
import runpy
import sys
import tarfile
from collections import Counter

import numpy as np
import pytest
import torch
from scipy.linalg import eigh

import dgl_treelstm as dt
from dgl_treelstm.tasks.retrieval import cosines, neighbours
from dgl_treelstm.tasks.retrieval.detectors import Detectors
from dgl_treelstm.tasks.retrieval.retrieve import contrastive_loss
from dgl_treelstm.tasks.retrieval.views import renamed, thinned
from dgl_treelstm.tasks.retrieval.whitening import Whitening

from .helpers import TINY, flags, parses

SMALL = TINY | {"detectors": 32, "vector_width": 12, "parser": "python", "engine": "planned"}
OPERATORS = ["+", "-", "*", "/", "%", "<<"]


def program(kind, rng):
    """Those of a kind share two operators, among lines of noise."""
    a, b = rng.sample("abcdefg", 2)
    first, second = OPERATORS[kind % 6], OPERATORS[kind // 6]
    lines = [f"{a} = ({a} {first} {b}) {second} 2"]
    lines += rng.sample([f"print({a})", f"del {b}", f"{b} = [{a}]", f"assert {b}", "pass"], 2)
    return "\n".join(rng.sample(lines, 3))


def programs(kinds, each=4, seed=0):
    rng = random.Random(seed)
    return [(program(kind, rng), f"kind {kind}") for kind in kinds for _ in range(each)]


def brute_force(vectors, groups):
    found = []
    for query, group in enumerate(groups):
        others = [row for row in range(len(groups)) if row != query]
        others.sort(key=lambda row: (-vectors[query] @ vectors[row], groups[row] == group))
        if ranks := [rank for rank, row in enumerate(others, 1) if groups[row] == group]:
            hits = [n / rank for n, rank in enumerate(ranks, 1) if rank <= len(ranks)]
            found.append((sum(hits) / len(ranks), ranks[0] <= 1, ranks[0] <= 10, 1 / ranks[0]))
    names = ("map_at_r", "recall_at_1", "recall_at_10", "mrr")
    return dict(zip(names, np.mean(found, 0), strict=True))


@pytest.mark.parametrize("levels", [1, 2, 100])
def test_scores_equal_brute_force_in_any_blocks_and_ties_count_against(monkeypatch, levels):
    monkeypatch.setattr(cosines, "BLOCK", 300)
    rng = np.random.default_rng(levels)
    vectors = rng.integers(levels, size=(60, 4)).astype(np.float32)
    groups = [*rng.geometric(0.3, 59).tolist(), "alone"]
    scores = cosines.ranking_scores(lambda rows: vectors[rows] @ vectors.T, groups)
    assert scores == pytest.approx(brute_force(vectors, groups))


def test_the_loss_is_the_formula():
    vectors, groups = torch.randn(7, 5), list("aabbbcc")
    terms = []
    for i, group in enumerate(groups):
        odds = (torch.cosine_similarity(vectors[i : i + 1], vectors) / 0.2).exp()
        alike = [p for p in range(7) if p != i and groups[p] == group]
        terms.append(-(odds[alike] / (odds.sum() - odds[i])).log().mean())
    torch.testing.assert_close(contrastive_loss(vectors, groups, 0.2), torch.stack(terms).mean())


def test_detectors_have_the_values_and_gradients_of_a_plain_maximum():
    batch, detectors = dt.batch(parses()), Detectors(5, 9)
    table = torch.randn(6, 5, requires_grad=True)
    states = table[torch.randint(6, (batch.num_nodes,))]
    plain = detectors.readout(batch, detectors.linear(states))
    weights, inputs = torch.randn_like(plain), (table, detectors.linear.weight)
    found, expected = (
        (values, *torch.autograd.grad(values, inputs, weights, retain_graph=True))
        for values in (detectors(batch, states), plain)
    )
    torch.testing.assert_close(found, expected)


def test_whitening_is_discriminant_analysis():
    vectors = (torch.randn(50, 1, 6) * torch.arange(1, 7) + torch.randn(50, 2, 6)).flatten(0, 1) + 3
    whitening = Whitening(6, 3)
    whitening.observe(vectors)
    found, rows = whitening.eval()(vectors).numpy(), vectors.double().numpy()
    differences = rows[::2] - rows[1::2]
    within = differences.T @ differences / 50
    directions = eigh(np.cov(rows.T), within + 0.5 * within.trace() / 6 * np.eye(6))[1][:, -3:]
    expected = (rows - rows.mean(0)) @ directions
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, rtol=0.01, atol=0.05)


def test_a_renamed_variable_is_renamed_everywhere_and_a_call_is_kept():
    trees = [dt.from_ast("x = sqrt(x) + x"), dt.from_ast("a, b, c, d, e")]
    seen = {tuple(renamed(trees, 1, np.random.default_rng(n))[0].words) for n in range(30)}
    assert seen == {(name, "sqrt", name, "+", name) for name in "xabcde"}


def test_a_thinned_tree_keeps_each_nodes_ancestors_and_columns():
    for seed, tree in enumerate(parses(20, 30, most=4, least=1)[1:]):
        numbers = np.arange(len(tree))
        tree = tree.replace(targets=numbers.tolist(), features=numbers[:, None])
        view = thinned(tree, 0.3, np.random.default_rng(seed)).replace()
        kept = list(view.targets)
        assert [kept[parent] for parent in view.parents[:-1]] == tree.parents[kept[:-1]].tolist()
        assert (view.tags, view.features[:, 0].tolist()) == (
            tuple(tree.tags[n] for n in kept),
            kept,
        )
        assert view.words
        assert len(view) < len(tree) or len(tree) < 20


def test_neighbours_share_rare_subtrees_whatever_their_variables(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK", 10)
    texts = ["a = b % 400", "open(c, 'r')", "x = y % 400", "open(d, 'r')", "pass"]
    assert neighbours.neighbours(list(map(dt.from_ast, texts)), 1).tolist() == [
        *([2], [3], [0], [1], [4])
    ]


@pytest.fixture(scope="module")
def model():
    wider = {"hidden_width": 32, "detectors": 64, "epochs": 20, "dev_share": 0, "batch_size": 32}
    return dt.fit("retrieve", programs(range(0, 36, 2), 8), **SMALL | wider)


def test_it_finds_groups_that_it_never_saw_and_evaluate_agrees_with_embed(model):
    rows = programs(range(1, 36, 4), seed=1)
    texts, groups = map(list, zip(*rows, strict=True))
    scores, vectors = model.evaluate(rows), model.embed(texts)
    assert scores == pytest.approx(brute_force(vectors, groups) | {"examples": 36})
    assert scores["map_at_r"] > 0.7
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(model.predict(texts[:1])[0]["vector"], vectors[0], atol=1e-5)


def test_a_saved_model_gives_the_same_vectors(model, tmp_path):
    model.save(tmp_path)
    assert (dt.load(tmp_path, engine="planned").embed(["a = 1"]) == model.embed(["a = 1"])).all()


def test_batches_are_pairs_of_one_group_and_leave_out_no_example(model):
    labels = ["a"] * 5 + ["b", "b", "c", None, None]
    batches = model.network.compose_batches(list(range(10)), 6, [], labels)
    pairs = [tuple(batch[n : n + 2]) for batch in batches for n in range(0, len(batch), 2)]
    assert {row for pair in pairs for row in pair} == set(range(10))
    assert max(map(len, batches)) == 6
    assert {pair for pair in pairs if max(pair) > 4} == {(5, 6), (7, 7), (8, 8), (9, 9)}


def test_development_data_are_whole_groups():
    held = Counter()
    counted = {"count": lambda gold, _: held.update(gold) or 0}
    dt.fit("retrieve", programs(range(10), 3), metrics=counted, **SMALL | {"epochs": 1})
    assert list(held.values()) == [6, 6]  # They are scored before training, and after it.


def test_pairs_score_as_the_groups_that_they_chain(model, write, said):
    a, b, c, d, e, f = (f"x = y {operator} 2" for operator in OPERATORS)
    expected = model.evaluate(list(zip([a, b, c, d, e, f], "111223", strict=True)))
    pairs = [(a, b, 1), (c, b, "yes"), (d, e, True), (a, f, 0), (a, c, 0)]
    assert model.evaluate(pairs) == expected
    assert any("unlike pairs that count as alike" in note for note in said())
    table = write("pairs.csv", f"text_a,text_b\n{a},{b}\n{c},{b}\n{d},{e}\n{f},{f}\n")
    assert model.evaluate(table) == expected
    assert sum("all count as alike" in note for note in said()) == 1
    assert dt.fit("retrieve", table, **SMALL).metrics["train_examples"] == 6
    with pytest.raises(dt.InputError, match=r"<examples>:1: a pair's label .* not '4.5'"):
        model.evaluate([(a, b, 4.5)])


def test_without_labels_it_says_so_and_learns_the_same_from_any_form(write, said):
    rows = programs(range(6))
    texts = [text for text, _ in rows]
    for number, text in enumerate(texts):
        folder = write(f"code/{'x/' * (number > 9)}{number:02}.py", text).parents[number > 9]
    write("code/logo.png", b"\x89PNG\0")
    models = [dt.fit("retrieve", data, **SMALL) for data in (iter(texts), folder)]
    models.append(dt.fit("retrieve", rows, learn_from="trees", **SMALL))
    assert sum("learns from the trees alone" in note for note in said()) == 3
    assert all((each.embed(texts) == models[0].embed(texts)).all() for each in models)
    assert 0 < models[2].evaluate(rows)["map_at_r"] <= 1
    with pytest.raises(dt.InputError, match="<examples>:1: to be scored, examples need labels"):
        models[0].evaluate(texts)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([("a", "b"), ("c", "d")], {}, "no two examples have the same label"),
        ([("a", "x"), ("c", "x")], {}, "all examples are in one group"),
        ([("a", "x"), ("b", "x"), ("c", "")], {}, "<examples>:3: the label is empty"),
        (["a", "b"], {"learn_from": "groups"}, "expected a tuple of 2"),
        (["a", "b"], {"unit": "function", "parser": "spacy"}, "needs a parser of code"),
    ],
)
def test_data_that_teach_nothing_are_refused(rows, settings, message):
    with pytest.raises(dt.InputError, match=message):
        dt.fit("retrieve", rows, **SMALL | settings)


@pytest.mark.parametrize("settings", [{"cell": "binary"}, {"model": "bilstm"}])
def test_other_encoders_take_views(settings):
    settings |= SMALL | {"subtree_dropout": 0.3}
    found = dt.fit("retrieve", programs(range(3)), **settings).embed(["a", "b = 1"])
    assert (found.shape, np.isfinite(found).all()) == ((2, 12), True)


def test_a_resumed_run_equals_one_that_never_stopped(tmp_path):
    texts, settings = [text for text, _ in programs(range(6))], SMALL | {"batch_size": 8}
    dt.fit("retrieve", texts, out=tmp_path, callbacks=[lambda end: end.stop()], **settings)
    resumed = dt.fit("retrieve", texts, out=tmp_path, resume=True, **settings)
    assert (resumed.embed(texts) == dt.fit("retrieve", texts, **settings).embed(texts)).all()


@pytest.mark.parametrize(
    "own", ["", "--searched-only", "--baseline bilstm --scored dev", "--baseline tfidf"]
)
def test_the_pipeline_scores_problems_that_it_never_trained_on(
    own, write, tmp_path, monkeypatch, capsys
):
    pytest.importorskip("tree_sitter_cpp")
    with tarfile.open(tmp_path / "programs.tar", "w") as archive:
        for problem in (1, 64, 65, 80, 81, 99, 104):
            for name in "ab":
                file = write("program", f"int main() {{ return {name} + {problem}; }}")
                archive.add(file, f"ProgramData/{problem}/{name}.txt")
    settings = flags(
        data_dir=tmp_path, out=tmp_path / "run", **SMALL | {"parser": "tree-sitter:cpp"}
    )
    monkeypatch.setattr(sys, "argv", ["poj104_search", *settings, *own.split()])
    runpy.run_module("pipelines.poj104_search", run_name="__main__")
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert metrics["examples"] == (4 if "dev" in own else 6)
    assert (
        metrics["map_at_r"] == 1
        if "tfidf" in own
        else metrics["train_examples"] == (6 if "only" in own else 4)
    )
    assert ("from the trees alone" in capsys.readouterr().err) == ("only" in own)
