"""The defaults that ``translate`` takes from its pairs."""

import string

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.parsing.spacy_models import installed_model
from dgl_treelstm.training.reading import read_training_data
from dgl_treelstm.training.request import Request
from dgl_treelstm.training.settling import settle

TOWNS = [(f"go to town{n}", f"move(here, town{n})") for n in range(120)]
#: No target has a word of its source, and each source word has a label of its own.
CODES = [(f"go to town{n}", f"move(HERE, T{n})") for n in range(600)]
PROBLEMS = [(f"name{n} has number0 and gets number1", "+ number0 number1") for n in range(500)]


def settled(pairs, **settings):
    request = Request.of("translate", settings)
    return settle(request, read_training_data(request, pairs))


def test_a_name_that_training_never_saw_is_copied_with_no_flag():
    model = dt.fit("translate", TOWNS, hidden_width=32, epochs=4)
    assert model.predict(["go to town777"])[0]["text"] == "move(here, town777)"


def test_nothing_is_copied_where_few_targets_repeat_a_word():
    assert not settled(CODES + TOWNS, parser="brackets")["copy"]
    assert not settled([(f"f ( a{n} )", f"g ( b{n} )") for n in range(9)], parser="brackets")[
        "copy"
    ]
    assert not settled(TOWNS, parser="brackets", copy=False)["copy"]


def test_a_closed_list_of_names_is_learned_and_not_copied():
    assert not settled(TOWNS[:5] * 24)["copy"]


def test_rare_words_are_hidden_only_where_targets_have_no_labels_for_them():
    assert settled(PROBLEMS, parser="brackets")["min_count"] == 8
    assert settled(PROBLEMS[:200], parser="brackets")["min_count"] == 1
    assert settled(CODES, parser="brackets")["min_count"] == 1


@pytest.mark.parametrize(
    ("given", "share"), [({}, 0), ({"patience": 2}, 0.05), ({"select": "perplexity"}, 0.05)]
)
def test_few_pairs_are_all_trained_on_unless_a_setting_needs_some_held_out(given, share):
    assert settled(TOWNS, parser="brackets", **given)["dev_share"] == share


def test_wordy_prose_is_read_as_words_unless_a_tree_was_asked_for():
    prose = [(f"{question} .", equation) for question, equation in PROBLEMS]
    assert not settled(prose)["source_tree"]
    for given in ({"cell": "gru"}, {"parser": "brackets"}, {"recipe": "paper"}):
        assert settled(prose, **given)["source_tree"], given


@pytest.mark.skipif(installed_model("en") != "en_core_web_lg", reason="it has no vectors")
def test_wordy_prose_gets_frozen_vectors():
    names = [a + b for a in string.ascii_lowercase for b in string.ascii_lowercase]
    config = settled([(f"Then {name} has 1 and gets 2 .", "+ 1 2") for name in names])
    assert (config["vectors"], config["train_vectors"]) == ("spacy:en_core_web_lg", False)


def test_bare_words_are_not_parsed_as_english():
    assert settled(TOWNS)["parser"] == "brackets"
    assert settled([*TOWNS, ("go home :(", "move(here, home)")])["parser"] == "spacy"
    for given in ({"parser": "spacy"}, {"tokenizer": "whitespace"}):
        assert settled(TOWNS, **given)["parser"] == "spacy", given


def test_the_papers_model_stays_as_it_is_printed():
    config = settled(PROBLEMS, parser="brackets", model="tree2tree")
    assert not config["copy"]
    assert not config["mark_repeats"]


def test_sentences_as_targets_get_none_of_this():
    config = settled([(f"Go to town {n}.", f"Please go to town {n}.") for n in range(12)])
    assert (config["copy"], config["source_tree"], config["dev_share"]) == (False, True, 0.05)


@pytest.mark.parametrize(("parser", "reads_them"), [("python", True), ("brackets", False)])
def test_a_sequence_model_reads_inner_nodes_that_say_more_than_the_tokens(parser, reads_them):
    pairs = [(f"f(x{n}, 1)", f"g(x{n})") for n in range(12)]
    assert settled(pairs, parser=parser, model="lstm-attention")["inner_nodes"] == reads_them
