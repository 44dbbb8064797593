import itertools
import math
import runpy
from collections import Counter
from pathlib import Path

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.tasks.generation.reconstruct import matching_labels
from dgl_treelstm.tasks.generation.translate import translation_scores

from .helpers import ENGINES, TINY, T, examples, needs_english, parses, training_batches

VARIANTS = {
    "plus": {},
    "printed": {"model": "tree2tree"},
    "frontier with labels and attention": {"left_context": False},
    "rae": {"model": "rae"},
    "lstm": {"model": "lstm"},
    "lstm-attention": {"model": "lstm-attention"},
}
SOURCES = parses(5)


def random_model(task, rows, **options):
    """Random weights, large enough that choices depend on everything."""
    model = dt.fit(
        task,
        rows,
        rows[:1],
        **TINY | {"epochs": 1, "max_nodes": 9, "length_penalty": 0.0, "device": "cpu"} | options,
    )
    torch.manual_seed(1)
    for parameter in model.network.double().parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    return model


@pytest.fixture(scope="module", params=VARIANTS)
def translator(request):
    targets = ["(S (X a) (S (X b) (X a)))", "(P (X b) (X b))", "(X a)"]
    model = random_model(
        "translate",
        [(source, T(target)) for source in SOURCES for target in targets],
        target_lang="en",
        **VARIANTS[request.param],
    )
    if request.param.startswith("lstm"):
        model.network.decoder.shape_head.bias.data[0] -= 6  # Or it would end before any word.
    return model


@pytest.mark.parametrize("beam", [1, 4])
def test_batched_decoding_equals_unbatched_and_its_own_rescoring(translator, beam):
    search = {"beam": beam, "length_penalty": 1.5}  # Else a beam finds the empty sentence.
    together, alone = (translator.predict(SOURCES, batch_size=n, **search) for n in (5, 1))
    assert [row["tree"] for row in together] == [row["tree"] for row in alone]
    pairs = [
        (source, T(row["tree"]))
        for source, row in zip(SOURCES, together, strict=True)
        if row["text"]
    ]
    assert len(pairs) > 2
    assert translator.score(pairs) == pytest.approx(
        [row["score"] for row in together if row["text"]]
    )


def best_trees(model, engine, sources=SOURCES, **options):
    model.network.engine = engine
    rows = model.predict(sources, n_best=4, length_penalty=1.5, **options)
    model.network.engine = "auto"
    return [{x["tree"]: pytest.approx(x["score"]) for x in row["n_best"]} for row in rows]


def test_the_compiled_search_is_the_plain_one(translator):
    assert best_trees(translator, "auto") == best_trees(translator, "planned")


@pytest.mark.parametrize("without", ["memory_maps", "label_feeding"])
def test_so_it_is_with_three_children_and_a_plainer_cell(without):
    trees = [T("(A (B) (C (A) (B)) (A))"), T("(B (C))")]
    model = random_model("reconstruct", trees, max_children=3, **{without: False})
    assert model.network.decoder.cell.positions == 3
    assert best_trees(model, "auto", trees) == best_trees(model, "planned", trees)


def test_so_it_is_with_copying_many_words_and_a_hook(said):
    """Many labels' rows are made late, and long outputs outgrow the first store of states."""
    rows = [
        (source, f"(f w{n} {source.words[0]} (g w{n + 1}))")
        for n, source in enumerate(SOURCES * 40)
    ]
    model = random_model("translate", rows, copy=True, batch_size=200, grammar="none")
    decoder = model.network.decoder
    for parameter in model.network.parameters():
        parameter.data *= 0.4  # Or most words tie at the least chance.
    decoder.shape_head.bias.data[0] -= 99
    plain = best_trees(model, "planned", max_nodes=99)
    assert min(len(tree.split()) for row in plain for tree in row) > 32
    assert best_trees(model, "auto", max_nodes=99) == plain
    assert "layer by layer" not in str(said())
    decoder.word_head.register_forward_hook(lambda *given: -given[2])
    assert best_trees(model, "auto", max_nodes=9) == best_trees(model, "planned", max_nodes=9)
    assert "layer by layer, because it has a Linear" in str(said())


def test_samples_are_seeded_and_rescore(translator):
    rows = translator.sample(SOURCES * 4, seed=3)
    assert rows == translator.sample(SOURCES * 4, seed=3) != translator.sample(SOURCES * 4, seed=4)
    kept = [(source, row) for source, row in zip(SOURCES * 4, rows, strict=True) if row["text"]]
    assert len(kept) > 10
    assert translator.score([(source, T(row["tree"])) for source, row in kept]) == pytest.approx(
        [row["score"] for _, row in kept]
    )


def test_engines_give_one_loss_and_gradient(translator):
    inputs = training_batches(translator, [(s, T("(S (X a) (P (X b) (X a)))")) for s in SOURCES])
    results = []
    for translator.network.engine in (*ENGINES[:2], "auto"):
        loss = translator._runner.loss(inputs)
        results.append(
            [
                loss,
                *torch.autograd.grad(
                    loss,
                    list(translator.network.parameters()),
                    allow_unused=True,
                    materialize_grads=True,
                ),
            ]
        )
    torch.testing.assert_close(results[0], results[1])
    torch.testing.assert_close(results[0], results[2])


def all_trees(depth):
    below = all_trees(depth - 1) if depth else []
    children = [
        "",
        *(f" {a}" for a in below),
        *(f" {a} {b}" for a, b in itertools.product(below, below)),
    ]
    return [f"({label}{rest})" for label in "AB" for rest in children]


@pytest.fixture(
    scope="module", params=[{}, {"model": "tree2tree"}, {"left_context": False}], ids=str
)
def small(request):
    model = random_model("reconstruct", [T(tree) for tree in all_trees(1)], **request.param)
    model.network.decoder.shape_head.bias.data += torch.tensor([-1.0, 1, 2])
    return model


def test_a_wide_beam_finds_what_enumeration_finds(small):
    candidates = [T(tree) for tree in all_trees(2)]
    for source in candidates[5:400:99]:
        scores = small.score([(source, candidate) for candidate in candidates], batch_size=500)
        for penalty in (0.0, 1.0):
            best = max(
                zip(scores, candidates, strict=True),
                key=lambda pair: pair[0] / len(pair[1]) ** penalty,
            )
            (found,) = small.predict([source], beam=1000, max_depth=2, length_penalty=penalty)
            assert found["score"] == pytest.approx(best[0])


def test_a_beam_of_one_is_greedy(small):
    """Under teacher forcing, no other shape or label is likelier at any node of the result."""
    decoder, seen = small.network.decoder, {}
    sources = [T(tree) for tree in all_trees(2)[::40]]
    rows = small.predict(sources, beam=1, max_depth=3, max_nodes=99)
    hooks = [
        getattr(decoder, name).register_forward_hook(
            lambda _, __, out, name=name: seen.update({name: out})
        )
        for name in ("shape_head", "tag_head")
    ]
    target = decoder.labels.annotate(dt.batch([T(row["tree"]) for row in rows]))
    small.network(small.collator(sources), target)
    for hook in hooks:
        hook.remove()
    above_limit = torch.cat(target.frontiers("down")[:3])
    assert torch.equal(
        seen["shape_head"].argmax(1)[above_limit], target.data["shapes"][above_limit]
    )
    assert torch.equal(seen["tag_head"][:, 1:].argmax(1) + 1, target.data["labels"])


def test_limits_hold_and_are_reported(small):
    bias = small.network.decoder.shape_head.bias.data
    bias[2] += 1000
    (by_nodes,), (by_depth,) = (
        small.predict([T("(A)")], beam=1, **limit)
        for limit in ({"max_nodes": 6}, {"max_depth": 2, "max_nodes": 99})
    )
    bias[2] -= 1000
    assert by_nodes["truncated"]
    assert by_depth["truncated"]
    assert len(T(by_nodes["tree"])) in (5, 6)
    assert len(T(by_depth["tree"])) == 7


def test_samples_follow_the_tree_probability():
    model = dt.fit("reconstruct", [T("(A)"), T("(B)"), T("(A (B))")] * 9, **TINY)
    model.network.decoder.tag_head.bias.data[0] = -99  # The unknown label is never generated.
    model.network.decoder.shape_head.bias.data[2] = -99
    counts = Counter(row["tree"] for row in model.sample([T("(A)")] * 3000, batch_size=3000))
    for tree in ("(A)", "(B)", "(A (B))"):
        assert counts[tree] / 3000 == pytest.approx(
            math.exp(model.score([(T("(A)"), T(tree))])[0]), abs=0.03
        )


def test_the_loss_is_structure_plus_lambda_content():
    model = random_model(
        "reconstruct", [T("(A (B) (A))")] * 2, content_weight=0.25, model="tree2tree"
    )
    decoder = model.network.decoder
    # With no weights, each choice has the softmax of its bias. Tag 0 is the unknown one.
    for head, chances in (
        (decoder.shape_head, [0.5, 0.3, 0.2]),
        (decoder.tag_head, [0.1, 0.6, 0.3]),
    ):
        head.weight.data.zero_()
        head.bias.data = torch.tensor(chances).double().log()
    assert decoder.labels.tags.items == ["B", "A"]
    loss = model._runner.loss(training_batches(model, [T("(A (B) (A))")]))
    assert loss.item() == pytest.approx(
        -math.log(0.2 * 0.5 * 0.5) - 0.25 * math.log(0.3 * 0.6 * 0.3)
    )
    # Equation 2: n + 1 counts from [c; h].
    assert model.network.decoder.shape_head.weight.shape == (3, 16)


def test_a_missing_node_is_wrong():
    assert matching_labels(T("(A (B (C) (D)) (E))"), T("(A (X (C)) (E (F)))")) == 3


@pytest.mark.slow
def test_reconstruction_is_learned():
    trees = dt.random_trees(700, depth=2, labels=4)
    model = dt.fit(
        "reconstruct",
        trees[:600],
        trees[600:630],
        hidden_width=48,
        epochs=14,
        batch_size=32,
        learning_rate=0.015,
    )
    metrics = model.evaluate(trees[630:])
    assert min(metrics["label_accuracy"], metrics["structure_accuracy"]) > 0.9


@pytest.mark.parametrize("name", ["tree2tree-plus", "lstm-attention"])
@pytest.mark.slow
def test_translation_is_learned(name):
    rows = examples("translate", 100)
    model = dt.fit(
        "translate",
        rows,
        model=name,
        target_lang="en",
        targets="sentences",
        **TINY | {"hidden_width": 24, "epochs": 12, "batch_size": 16, "learning_rate": 0.02},
    )
    assert [row["text"] for row in model.predict([source for source, _ in rows[:6]])] == [
        "no no",
        "yes yes",
    ] * 3


def test_bleu_is_sacrebleus_on_characters():
    scores = translation_scores(["我喜欢熊猫。"], ["我喜欢熊猫！"], "zh")
    assert scores["bleu"] == pytest.approx(100 * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25)
    assert scores["bleu1"] == pytest.approx(100 * 5 / 6)
    assert "tok:zh" in scores["bleu_signature"]


@needs_english
@pytest.mark.slow
def test_bleu_compares_with_the_text_as_it_was_written():
    pairs = [("one", "I can't go, you're late."), ("two", "We don't know what's right.")]
    settings = {"hidden_width": 24, "epochs": 30, "learning_rate": 0.02, "dropout": 0.0}
    model = dt.fit("translate", pairs * 8, pairs, target_lang="en", **TINY | settings)
    written = [row["text"] for row in model.predict([source for source, _ in pairs])]
    assert written == [target for _, target in pairs]
    assert model.evaluate(pairs)["bleu"] == pytest.approx(100)


@pytest.mark.parametrize("name", ["tree2tree-plus", "rae"])
def test_an_inverse_start_undoes_the_encoders_maps(name):
    settings = {"model": name, "inverse_start": True, "learning_rate": 0.0}
    network = dt.fit("reconstruct", dt.random_trees(9), **TINY | settings).network
    up, down, x = network.encoder.cell, network.decoder.cell, torch.randn(3, 8)
    if name == "rae":
        torch.testing.assert_close(x @ down.unfold.weight.T @ up.from_children.weight.T, x)
    else:
        torch.testing.assert_close(down.memory_maps[1](up.memory_maps[1](x)), x)
        assert min(down.split_gates.bias.min(), up.from_input.bias[8:].min()).sigmoid() > 0.85


def test_no_held_out_tree_is_trained_on():
    trees = dt.random_trees(300, depth=1, labels=3)
    separate = runpy.run_path(str(Path(__file__).parents[1] / "pipelines/reconstruction.py"))[
        "separate"
    ]
    splits = separate(trees[:280], trees[280:290], trees[290:])
    assert splits["test"] == trees[290:]
    assert set(splits["train"]) == set(trees[:280]) - set(trees[280:]) != set(trees[:280])


def test_reconstruction_never_attends():
    with pytest.raises(dt.InputError, match="root vector alone"):
        dt.fit("reconstruct", dt.random_trees(9), attention=True)
