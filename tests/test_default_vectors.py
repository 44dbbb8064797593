"""Text gets the word vectors of the pipeline that parses it, unless something speaks against it."""

import string
from itertools import cycle

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.parsing import spacy_models
from dgl_treelstm.data.parsing.spacy_models import installed_model
from dgl_treelstm.training.reading import read_training_data
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.settling import settle

from .helpers import needs_chinese

pytestmark = pytest.mark.skipif(
    installed_model("en") != "en_core_web_lg", reason="en_core_web_lg is not installed"
)
LARGE = "spacy:en_core_web_lg"
SMALL = {"hidden_width": 8, "tag_width": 4, "epochs": 1}
REVIEWS = [
    (f"The {thing} was {how}.", how) for thing in ("film", "plot") for how in ("good", "bad")
]


def settled(rows=REVIEWS, task="classify", **settings):
    request = Request.of(task, settings)
    return settle(request, read_training_data(request, rows))


def test_text_gets_the_vectors_of_its_parser_and_the_log_says_so(said, tmp_path):
    dt.fit("classify", REVIEWS, out=tmp_path, **SMALL)
    (line,) = [line for line in said() if line.startswith("defaults: ")]
    assert f"for words with pretrained vectors, --vectors {LARGE}" in line
    model = dt.load(tmp_path)
    assert model.settings["vectors"] == LARGE
    superb, awful = model.embed(["The film was superb.", "The film was awful."])
    assert (superb != awful).any()  # Training saw neither word.


@pytest.mark.parametrize("task", ["classify", "match", "regress", "retrieve"])
def test_every_task_that_encodes_text_gets_them(task):
    rows = {
        "match": [(text, text, label) for text, label in REVIEWS],
        "regress": [(text, len(label)) for text, label in REVIEWS],
    }
    assert settled(rows.get(task, REVIEWS), task)["vectors"] == LARGE


@pytest.mark.parametrize(
    "settings",
    [
        {"vectors": "none"},
        {"word_width": 300},
        {"inputs": "tags"},
        {"model_options": {"inputs": "tags"}},
        {"parser": "brackets"},
    ],
)
def test_a_setting_that_leaves_no_room_for_them_turns_them_off(settings, said):
    assert settled(**settings)["vectors"] == "none"
    assert not any("--vectors" in line for line in said())


def test_named_vectors_are_kept(write):
    path = str(write("vectors.txt", "good 1 0\nbad 0 1\n"))
    assert settled(vectors=path)["vectors"] == path
    request = Request.of("classify", {"recipe": "contextual"})
    data = read_training_data(Request.of("classify", {}), REVIEWS)
    assert settle(request, data)["vectors"].startswith("hf:")


def test_words_that_they_do_not_cover_are_learned():
    rows = [(f"xqzv{number} qqzzt wvvkx the", label) for number, label in enumerate("abab")]
    assert settled(rows)["vectors"] == "none"


def parsed(count):
    """Sentences of a treebank, each with two words of its own."""
    vocabulary = [a + b for a in string.ascii_lowercase for b in string.ascii_lowercase]
    texts = (f"(S (NP (NN {word.title()})) (VP (VBZ {word})))" for word in vocabulary[:count])
    trees = map(dt.Tree.from_brackets, texts)
    return list(zip(trees, cycle("ab")))


@pytest.mark.parametrize(("count", "vectors"), [(500, LARGE), (400, "none")])
def test_parsed_sentences_get_them_unless_they_have_few_words(count, vectors):
    assert settled(parsed(count))["vectors"] == vectors


def test_parsed_sentences_need_no_pipeline(monkeypatch):
    monkeypatch.setitem(spacy_models._MODELS, "en", ("en_not_installed",))
    assert settled(parsed(500))["vectors"] == "none"


@needs_chinese
@pytest.mark.skipif(installed_model("zh") != "zh_core_web_sm", reason="it has vectors")
def test_a_pipeline_without_vectors_gives_none():
    assert settled([("这部电影很好。", "good"), ("这部电影很差。", "bad")])["vectors"] == "none"


def test_a_run_that_goes_on_from_another_keeps_its_learned_vectors(tmp_path):
    dt.fit("classify", REVIEWS, out=tmp_path, vectors="none", **SMALL)
    started = dt.fit("classify", REVIEWS, init_from=str(tmp_path), epochs=1)
    resumed = dt.fit("classify", REVIEWS, out=tmp_path, resume=True, epochs=2)
    assert started.settings["vectors"] == resumed.settings["vectors"] == "none"


@pytest.mark.parametrize(
    ("copies", "settings", "dropout"),
    [
        (50, {}, 0.45),
        (50, {"recipe": "tuned"}, 0.45),
        (50, {"input_dropout": 0.1}, 0.1),
        (50, {"vectors": "none"}, 0.3),
        (50, {"recipe": "paper"}, 0.0),
        (501, {}, 0.3),
    ],
)
def test_few_sentences_on_pretrained_vectors_get_more_dropout(copies, settings, dropout):
    assert settled(REVIEWS * copies, **settings)["input_dropout"] == dropout


@pytest.mark.parametrize(
    ("settings", "both_ways", "readout"),
    [
        ({}, True, "max"),
        ({"model": "lstm"}, True, "max"),
        ({"cell": "binary"}, False, "root"),
        ({"model": "gumbel"}, False, "root"),
        ({"recipe": "paper"}, False, "root"),
    ],
)
def test_an_lstm_over_the_words_reads_both_ways(settings, both_ways, readout):
    config = settled(REVIEWS * 50, **settings)
    assert (config["bidirectional"], config["readout"]) == (both_ways, readout)


@pytest.mark.parametrize(("target", "weight", "readout"), [("a", 0.3, "root"), ("c", 0, "max")])
def test_phrases_are_trained_on_if_they_have_the_classes_of_sentences(target, weight, readout):
    rows = [(tree.replace(targets=[target] * len(tree)), label) for tree, label in parsed(500)]
    config = settled(rows)
    assert (config["node_loss"], config["readout"]) == (weight, readout)
