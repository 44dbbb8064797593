"""A decoder's cell of the user's, decoding from vectors, and the temperature of samples."""

import math
import random
from collections import Counter

import numpy as np
import pytest
import torch
from torch import nn

import dgl_treelstm as dt
from dgl_treelstm.cells import SplitGatedCell, UnfoldingCell

from .helpers import T, json_lines

SMALL = {"hidden_width": 24, "batch_size": 16, "learning_rate": 0.02, "dev_share": 0}


class Down(nn.Module):
    """No field is like a built-in one: a matrix, a count, one never written and one made late."""

    output_field = "out"

    def __init__(self, *, hidden_width, max_children, label_width=0, gain=1.0):
        super().__init__()
        self.label_width, self.gain = label_width, gain
        self.place, self.level = (nn.Embedding(n, hidden_width) for n in (max_children, 4))
        self.gru = nn.GRUCell(2 * hidden_width + label_width, hidden_width)

    def initial_state(self, vectors):
        return {
            "out": vectors,
            "code": vectors,
            "halves": vectors.unflatten(1, (2, -1)),
            "depth": torch.zeros(len(vectors), dtype=torch.long),
        }

    def message_func(self, edges):
        x = self.place(edges.data["position"]) + self.level(edges.src["depth"].clamp(max=3))
        x = x + 0.1 * edges.src["halves"].flip(1).flatten(1)
        x = torch.cat([x, edges.src["label"]], 1) if self.label_width else x
        return {"x": x, "above": edges.src["out"], "depth": edges.src["depth"] + 1}

    def reduce_func(self, nodes):
        mail = {key: nodes.mailbox[key][:, 0] for key in ("x", "above", "depth")}
        out = self.gru(torch.cat([mail["x"], nodes.data["code"]], 1), mail["above"]) * self.gain
        return {"out": out, "halves": out.unflatten(1, (2, -1)), "depth": mail["depth"], "new": out}


class Applying(nn.Module):
    output_field = "h"

    def __init__(self, *, hidden_width, max_children):
        super().__init__()
        self.place = nn.Embedding(max_children, hidden_width)
        self.w = nn.Linear(hidden_width, hidden_width)

    def initial_state(self, vectors):
        return {"h": vectors}

    def message_func(self, edges):
        return {"m": edges.src["made"] + self.place(edges.data["position"])}

    def reduce_func(self, nodes):
        return {"h": nodes.mailbox["m"][:, 0]}

    def apply_node_func(self, nodes):
        return {"h": self.w(nodes.data["h"]).tanh(), "made": nodes.data["h"].sin()}


def formula(rng, depth=2):
    if not depth or rng.random() < 0.2:
        return f"(V {rng.choice('ab')})"
    return f"({rng.choice(['ADD', 'MUL'])} {formula(rng, depth - 1)} {formula(rng, depth - 1)})"


RNG = random.Random(0)
TREES = [T(text) for text in dict.fromkeys(formula(RNG) for _ in range(1500))]


def same_rows(found, wanted):
    assert [row["tree"] for row in found] == [row["tree"] for row in wanted]
    assert [r["score"] for r in found] == pytest.approx([r["score"] for r in wanted], abs=1e-3)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    settings = SMALL | {"hidden_width": 32, "epochs": 25, "decoder_cell": Down}
    return dt.fit("reconstruct", TREES[20:], out=tmp_path_factory.mktemp("run"), **settings)


@pytest.fixture(scope="module")
def unsure():
    return dt.fit("reconstruct", TREES, epochs=2, max_nodes=15, **SMALL)


@pytest.mark.slow
def test_it_learns_to_write_unseen_formulas(learned):
    assert learned.evaluate(TREES[:20])["exact_match"] >= 0.9


@pytest.mark.slow
def test_it_is_loaded_only_if_it_is_named(learned, cli, write):
    with pytest.raises(dt.InputError, match=r"--decoder-cell \(in Python, decoder_cell=\)"):
        dt.load(learned.folder)
    rows = learned.predict(TREES[:3])
    for named in ({"decoder_cell": Down}, {"allow_code": True}):
        same_rows(dt.load(learned.folder, **named).predict(TREES[:3]), rows)
    path = write("a.txt", "".join(tree.to_brackets() + "\n" for tree in TREES[:3]))
    flags = "--decoder-cell", f"{__name__}:Down", "--sample", "1", "--temperature", "0"
    same_rows(json_lines(cli("predict", learned.folder, path, *flags).out), rows)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("reconstruct", {"decoder_cell": Down, "decoder_cell_options": {"gain": 0.5}}),
        ("reconstruct", {"decoder_cell": Down, "left_context": False}),
        ("reconstruct", {"decoder_cell": Applying, "model": "rae"}),
        ("translate", {"decoder_cell": Down, "copy": True, "length_penalty": 0}),
    ],
)
def test_searches_agree_with_scoring_and_do_not_depend_on_the_batch(task, settings):
    rows = TREES[:48] if task == "reconstruct" else [(tree, tree) for tree in TREES[:48]]
    model = dt.fit(task, rows, epochs=3, max_nodes=40, **SMALL | settings)
    assert isinstance(model.network.decoder.cell, settings["decoder_cell"])
    sources = TREES[50:56]
    best = model.predict(sources, n_best=3)
    same_rows(model.predict(sources, n_best=3, batch_size=1), best)
    found = [
        (tree, each) for tree, row in zip(sources, best, strict=True) for each in row["n_best"]
    ]
    found += zip(sources, model.sample(sources, temperature=1.5), strict=True)
    scores = model.score([(tree, T(row["tree"])) for tree, row in found])
    assert scores == pytest.approx([row["score"] for _, row in found], abs=1e-3)


@pytest.mark.parametrize("kind", [Down, Applying, SplitGatedCell, UnfoldingCell])
def test_check_cell_passes_a_decoders_cell(kind):
    assert dt.testing.check_cell(kind)[-1] == "growing node by node changes nothing"


def test_check_cell_finds_a_cell_that_reads_the_label_to_be_chosen():
    class Peeking(Down):
        def reduce_func(self, nodes):
            return super().reduce_func(nodes) | {"out": nodes.data["label"]}

    with pytest.raises(dt.CellError, match=r"from its parent, .* KeyError .* 'label'"):
        dt.testing.check_cell(Peeking)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"output_field": "other"}, "the output_field 'other'"),
        ({"initial_state": lambda self, vectors: vectors}, "must return a dict"),
        ({"initial_state": lambda self, vectors: {"h": vectors[:, 1:]}}, "hidden_width"),
        ({"__init__": lambda self, *, input_width: None}, "must take the keywords hidden_width"),
    ],
)
def test_a_broken_cell_is_named(members, message):
    with pytest.raises(dt.CellError, match=f"Broken.*{message}"):
        dt.fit("reconstruct", TREES[:8], decoder_cell=type("Broken", (Applying,), members), **SMALL)


@pytest.mark.parametrize(
    "settings",
    [{}, {"model": "tree2tree"}, {"model": "rae"}, {"cell": "gru"}, {"decoder_cell": Down}],
    ids=str,
)
def test_decoding_an_embedding_is_predicting(settings):
    model = dt.fit("reconstruct", TREES[:32], epochs=2, max_nodes=15, **SMALL | settings)
    vectors = model.embed(TREES[:5])
    same_rows(model.decode(vectors, beam=3, batch_size=2), model.predict(TREES[:5], beam=3))


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [("translate", {}, "attends"), ("reconstruct", {"cell": "child-sum"}, "memory c")],
)
def test_a_decoder_that_needs_more_than_the_vector_refuses(task, settings, message):
    rows = TREES[:8] if task == "reconstruct" else [(tree, tree) for tree in TREES[:8]]
    model = dt.fit(task, rows, epochs=1, **SMALL | settings)
    with pytest.raises(dt.InputError, match=message):
        model.decode(model.embed(TREES[:2]))


def test_vectors_are_checked(unsure):
    vectors = unsure.embed(TREES[:2])
    for form in (vectors.tolist(), list(vectors), torch.tensor(vectors).double()):
        same_rows(unsure.decode(form), unsure.decode(vectors))
    assert unsure.decode(vectors[:0]) == []
    for bad in (vectors[0], vectors[:, 1:], TREES[:2], vectors * np.nan):
        with pytest.raises(dt.InputError, match=r"\(trees, 24\)|row 1 .* not finite"):
            unsure.decode(bad)


@pytest.mark.parametrize("temperature", [0.4, 3.0])
def test_a_temperature_is_a_power_of_the_probabilities(temperature):
    trees = [T("(V a)"), T("(V b)")]
    pairs = [(trees[0], target) for target in [trees[0]] * 3 + [trees[1]]] * 4
    model = dt.fit("translate", pairs, targets="sentences", parser="brackets", epochs=12, **SMALL)
    a, b = model.score([(trees[0], target) for target in trees])
    drawn = model.sample(trees[:1] * 3000, temperature=temperature, batch_size=1000, max_nodes=1)
    counts = Counter(row["text"] for row in drawn)
    assert a - b > 0.5
    assert math.log(counts["a"] / counts["b"]) == pytest.approx((a - b) / temperature, abs=0.2)


def test_at_a_temperature_of_zero_a_sample_is_greedy(unsure):
    same_rows(unsure.sample(TREES[:6], temperature=0), unsure.predict(TREES[:6], beam=1))
    with pytest.raises(dt.InputError, match="temperature must be"):
        unsure.sample(TREES[:1], temperature=-1)
