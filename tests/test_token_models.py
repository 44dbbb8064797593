"""The baselines that read a tree as a sequence."""

import random

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.models.encoders.token_models import TokenBiLSTM, TokenTransformer, tokens_of

from .helpers import T, parses

SMALL = {"hidden_width": 16, "tag_width": 8, "word_width": 8, "learning_rate": 0.02}
SMALL |= {"batch_size": 16, "dropout": 0.0, "input_dropout": 0.0}
both_models = pytest.mark.parametrize("model", ["bilstm", "transformer"])


def program(rng, loops):
    """Its leaves say nothing of whether it loops."""
    tags = [rng.choice(["If", "With", "Call"]) for _ in range(4)]
    if loops:
        tags[rng.randrange(4)] = "While"
    a, b, c, d = (f"(Name {rng.choice('xyz')})" for _ in range(4))
    return T(f"(Module ({tags[0]} {a} ({tags[1]} {b})) ({tags[2]} ({tags[3]} {c} {d})))")


def programs(count, seed):
    rng = random.Random(seed)
    return [(program(rng, n % 2), ("plain", "loops")[n % 2]) for n in range(count)]


def test_tokens_are_those_of_the_text():
    text = "( ( not a ) ( and ( b ( or c ) ) ) )"
    tree = T(text, format="unlabelled")
    assert [("(", ")", tree.node_words[n])[kind] for n, kind in tokens_of(tree)] == text.split()


@pytest.mark.parametrize("kind", [TokenBiLSTM, TokenTransformer])
@pytest.mark.parametrize("inner_nodes", [False, True])
def test_padding_changes_no_state(kind, inner_nodes):
    model = kind(input_width=3, hidden_width=4, inner_nodes=inner_nodes, brackets=True)
    trees = parses(6, 15)
    inputs = [torch.randn(len(tree), 3) for tree in trees]
    alone = [model(dt.batch([tree]), x) for tree, x in zip(trees, inputs, strict=True)]
    torch.testing.assert_close(model(dt.batch(trees), torch.cat(inputs)), torch.cat(alone))


@pytest.mark.parametrize("kind", [TokenBiLSTM, TokenTransformer])
def test_every_node_of_a_long_input_is_read(kind):
    chain = dt.Tree([*range(1, 1500), -1], ["A"] * 1500)
    x = torch.randn(len(chain), 3, requires_grad=True)
    states = kind(input_width=3, hidden_width=4)(dt.batch([chain]), x)
    (states * torch.randn_like(states)).sum().backward()
    assert x.grad.abs().sum(1).all()


@both_models
def test_an_inner_nodes_tag_is_found(model):
    rows = programs(96, 0)
    trained = dt.fit("classify", rows, model=model, epochs=10, dev_share=0, **SMALL)
    assert trained.evaluate(programs(50, 1))["accuracy"] >= 0.96


@both_models
def test_nodes_are_tagged(model):
    def tagged(rows):
        return [
            tree.replace(targets=[str(tag == "While") for tag in tree.tags]) for tree, _ in rows
        ]

    trained = dt.fit("tag", tagged(programs(64, 0)), model=model, epochs=14, dev_share=0, **SMALL)
    assert trained.evaluate(tagged(programs(30, 1)))["accuracy"] >= 0.99


@pytest.mark.parametrize("inner_nodes", [False, True])
def test_only_inner_nodes_tell_shapes_apart(inner_nodes):
    trees = [T("(A (A (B x) (B y)) (B z))"), T("(A (B x) (A (B y) (B z)))")]
    rows = list(zip(trees, "ab", strict=True))
    model = dt.fit("classify", rows, model="bilstm", inner_nodes=inner_nodes, epochs=1, dev_share=0)
    left, right = map(torch.as_tensor, model.embed(trees))
    assert torch.allclose(left, right, atol=1e-6) != inner_nodes


def test_the_attentive_lstm_reads_a_source_trees_tags():
    def pairs(rows):
        return [(tree, f"( {label} )") for tree, label in rows]

    settings = {name: value for name, value in SMALL.items() if name != "tag_width"}
    model = dt.fit(
        "translate",
        pairs(programs(96, 0)),
        model="lstm-attention",
        epochs=15,
        **settings,
    )
    assert model.evaluate(pairs(programs(50, 1)))["exact_match"] >= 0.96
