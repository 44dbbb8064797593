"""Logical forms and whole trees as targets: written back exactly, copied into, and scored."""

import itertools
import json
import math
import random

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.parsing import forms
from dgl_treelstm.tools.cli.main import main
from dgl_treelstm.trees.writing import to_object

from .helpers import TINY, T, flags

FITS = {
    "parser": "brackets",
    "engine": "planned",
    "hidden_width": 24,
    "word_width": 12,
    "epochs": 12,
    "batch_size": 8,
    "learning_rate": 0.02,
    "dropout": 0.0,
    "input_dropout": 0.0,
    "word_dropout": 0.0,
}
FORMS = {
    "height": "(answer (height (hill tor)))",
    "ships": "lambda $0 e ( and ( ship $0 ) ( from:t $0 p0 ) )",
    "sum": "add ( a , mul(b, 'c d') , e , f )",
    "port": "p0",
}
TREES = {
    "chain": T("(neg (neg (neg (var x))))"),
    "wide": T("(call (f) (X a) (X b) (arg c) (X d))"),
    "word": dt.Tree([-1], ["X"], ["two words"]),
}


@pytest.fixture(scope="module")
def parser():
    return dt.fit("translate", list(FORMS.items()) * 8, list(FORMS.items()), **FITS)


@pytest.mark.slow
def test_a_file_without_a_header_gives_a_model_that_writes_its_forms(tmp_path, capsys):
    file, out = tmp_path / "pairs.txt", str(tmp_path / "model")
    file.write_text("\n".join([f"{source}\t{form}" for source, form in FORMS.items()] * 8))
    main(
        [
            "train",
            "translate",
            "--train",
            str(file),
            "--dev",
            str(file),
            "--out",
            out,
            *flags(**FITS),
        ]
    )
    assert "development exact match 1.0" in capsys.readouterr().out
    main(["predict", out, str(file), "--n-best", "2"])
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [row["text"] for row in rows] == list(FORMS.values()) * 8
    assert len(rows[0]["n_best"]) == 2
    main(["evaluate", out, str(file), "--json"])
    metrics = json.loads(capsys.readouterr().out)
    assert (metrics["exact_match"], metrics["bleu"]) == pytest.approx((1, 100))


@pytest.mark.parametrize("given", ["objects", "json"])
@pytest.mark.slow
def test_whole_trees_come_back(given, tmp_path):
    pairs = list(TREES.items()) * 8
    if given == "json":
        rows = [json.dumps({"source": a, "target_tree": to_object(b)}) for a, b in pairs]
        (pairs := tmp_path / "pairs.jsonl").write_text("\n".join(rows))
    model = dt.fit("translate", pairs, pairs, **FITS | {"epochs": 16})
    assert [T(row["tree"]) for row in model.predict(list(TREES))] == list(TREES.values())
    assert model.evaluate(pairs)["exact_match"] == 1


def test_no_score_is_perfect_where_only_the_leaves_are_right(parser):
    metrics = parser.evaluate([("height", "(answer (width (hill tor)))"), ("port", "p0")])
    assert metrics["exact_match"] == 0.5
    assert metrics["bleu"] < 80


def test_named_arguments_may_come_in_any_order(parser):
    swapped = [("ships", "lambda $0 e (and (from:t $0 p0) (ship $0))")]
    assert parser.evaluate(swapped)["exact_match"] == 0
    assert parser.evaluate(swapped, unordered="and,or")["exact_match"] == 1


def test_a_form_that_does_not_balance_is_refused_with_its_line(parser):
    with pytest.raises(dt.InputError, match=r":2.*do not balance"):
        parser.evaluate([("port", "p0"), ("sum", "add ( a , b")])


def test_a_limit_is_reported_and_leaves_a_form_that_balances(parser):
    (cut,), (shallow,) = (
        parser.predict(["ships"], beam=1, **limit) for limit in ({"max_nodes": 8}, {"max_depth": 1})
    )
    assert cut["truncated"]
    assert len(forms.nest_form(cut["text"])) <= 8
    assert shallow["truncated"]
    assert "( and (" not in shallow["text"]
    # Depth is counted in brackets, not in arguments.
    assert parser.predict(["sum"], max_depth=2)[0]["text"] == FORMS["sum"]
    assert parser.evaluate(list(FORMS.items()), beam=1, max_nodes=8)["truncated"] == 3


@pytest.mark.parametrize(
    ("targets", "kind"),
    [
        (["It rains (again).", "Yes", "We go."], "sentences"),
        (["(S (NP we) (VP go))", "(S (VP go))"], "sentences"),
        (["(PLUS (NUM 1) (NUM 2))", "(NEG (NUM 1))"], "forms"),
        (["( ( a b ) c )", "a"], "forms"),
        (["2*x+1", "x", "3"], "forms"),
        ([T("(f (g a))"), T("(A (B))")], "trees"),
    ],
)
def test_the_kind_of_targets_is_told_from_the_data(targets, kind):
    from dgl_treelstm.data.kinds import kind_of_targets
    from dgl_treelstm.data.reading.columns import Needs
    from dgl_treelstm.data.reading.settings import ReadingSettings
    from dgl_treelstm.data.reading.sources import open_source

    rows = [{"source": "a", "target": target} for target in targets]
    source = open_source(rows, Needs("translation"), ReadingSettings())
    assert kind_of_targets(list(source.read()), {}) == kind


def test_a_source_that_is_no_sentence_keeps_its_chains():
    pairs = [(T("(top (neg (var x)))"), "no(x)"), (T("(top (neg (neg (var x))))"), "x")]
    model = dt.fit("translate", iter(pairs * 8), pairs, **FITS | {"parser": "spacy"})
    assert [row["text"] for row in model.predict([a for a, _ in pairs])] == ["no(x)", "x"]


def routes(names, count):
    rng, pairs = random.Random(0), []
    for _ in range(count):
        a, b = rng.sample(names, 2)
        pairs.append((rng.choice([f"from {a} to {b}", f"to {b} from {a}"]), f"go({a}, {b})"))
    return pairs


@pytest.mark.parametrize("name", ["tree2tree-plus", "lstm-attention"])
@pytest.mark.slow
def test_copying_brings_unseen_names_through(name, tmp_path):
    known, new = routes(list("abcdef"), 200), routes(["orva", "kell", "tor"], 20)
    settings = FITS | {"model": name, "copy": True, "epochs": 6}
    dt.fit("translate", known, known[:8], out=tmp_path, **settings)
    assert dt.load(tmp_path).evaluate(new)["exact_match"] == 1


def test_pointing_at_an_operator_writes_it_with_its_spaces():
    model = dt.fit("translate", [("a < b", "(< a b)")] * 2, parser="brackets", copy=True, **TINY)
    batch, labels = model.collator(["( new < a ) >"]), model.network.decoder.labels
    pointed = [label for label in batch.data["copy_labels"].tolist() if label >= 0]
    assert [labels.piece(label, ["new"]).text for label in pointed] == ["new", "< ", "a"]


def test_copying_needs_a_word_on_both_sides():
    with pytest.raises(dt.InputError, match="nothing to copy"):
        dt.fit("translate", [("a", "f(b)")] * 3, parser="brackets", copy=True)


@pytest.fixture(
    scope="module",
    params=[{}, {"left_context": False}, {"model": "tree2tree"}, {"model": "lstm-attention"}],
    ids=str,
)
def untrained(request):
    pairs = [("a b", "f(a)"), ("b", "(b)")]
    model = dt.fit(
        "translate",
        pairs,
        pairs,
        parser="brackets",
        copy=True,
        device="cpu",
        **TINY | request.param,
    )
    torch.manual_seed(1)
    for parameter in model.network.double().parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return model


def test_the_n_best_are_what_enumeration_finds(untrained):
    """All forms of up to four pieces, over the known words and one that must be copied."""
    words = ["f", "a", "b", "new"]
    runs = [" ".join(run) for n in (1, 2, 3) for run in itertools.product(words, repeat=n)]
    texts = [*runs, "()", *(f"{w}()" for w in words), *(f"({w})" for w in words)]
    texts += [f"() {w}" for w in words]
    scores = untrained.score([("new b ( ) new", text) for text in texts], batch_size=200)
    assert sum(map(math.exp, scores)) < 1
    expected = sorted(zip(scores, texts, strict=True), reverse=True)[:30]
    (row,) = untrained.predict(
        ["new b ( ) new"], n_best=30, beam=1000, max_nodes=4, length_penalty=0, grammar="none"
    )
    assert [each["text"] for each in row["n_best"]] == [text for _, text in expected]
    assert [each["probability"] for each in row["n_best"]] == pytest.approx(
        [math.exp(score) for score, _ in expected]
    )
    assert row["text"] == row["n_best"][0]["text"]


def test_copying_in_a_batch_equals_copying_alone(untrained):
    sources = ["x y z a", "b", "( y )", "z z"]
    together = untrained.sample(sources, max_nodes=12)
    pairs = [(source, row["text"]) for source, row in zip(sources, together, strict=True)]
    alone = untrained.score(pairs, batch_size=1)
    assert [row["score"] for row in together] == pytest.approx(alone)


def test_defaults_follow_the_size_of_the_data_and_a_run_resumes_with_them(tmp_path):
    pairs, settings = list(FORMS.items()), {"parser": "brackets", "hidden_width": 8}

    def stop(end):
        end.stop()

    first = dt.fit("translate", pairs, pairs, out=tmp_path, callbacks=[stop], **settings).settings
    assert first["epochs"] > 7
    assert (first["batch_size"], first["hidden_width"]) == (4, 8)
    again = dt.fit(
        "translate", pairs, pairs, out=tmp_path, resume=True, callbacks=[stop], **settings
    )
    assert (again.settings, again.metrics["epochs"]) == (first, 2)


def test_init_from_keeps_the_kind_of_targets(parser, tmp_path):
    parser.save(tmp_path)
    words = [("port", "p0"), ("quay", "p1")]
    model = dt.fit("translate", words, words, init_from=tmp_path, epochs=1, learning_rate=1e-5)
    assert model.predict(["height"])[0]["text"] == FORMS["height"]
