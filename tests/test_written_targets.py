"""Targets as people write them: their files, their brackets and their spacing."""

import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dgl_treelstm as dt
from dgl_treelstm.data.kinds import kind_of_targets
from dgl_treelstm.data.parsing import forms, spacing
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.tasks.generation.translation_scores import bleu_for
from dgl_treelstm.trees.spans import token_spans

from .helpers import TINY, T, needs_english

ROWS = [("how deep is orva", "depth(orva)"), ("is kell a town", "town(kell)")] * 2


def read(file, inputs="translation", **options):
    source = open_source(
        file, Needs(inputs, lenient=inputs == "source"), ReadingSettings(**options)
    )
    return [item.inputs for item in source.read()]


def table(*rows, delimiter="\t"):
    return "".join(delimiter.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("header", [("Question", "Logical Form"), ("src", "tgt"), ("en", "sql")])
def test_a_usual_header_is_not_trained_on(header, delimiter, write):
    file = write("pairs.csv", table(header, *ROWS, delimiter=delimiter))
    assert read(file) == read(file, text_column="1,2") == ROWS


@pytest.mark.parametrize(
    "header", [("vraag", "vorm"), ("output", "input"), ("id", "utterance", "semantic_parse")]
)
def test_a_header_that_leaves_doubt_is_refused_with_its_columns(header, write):
    file = write("pairs.tsv", table(header, *(("7", *row)[-len(header) :] for row in ROWS)))
    with pytest.raises(dt.InputError, match=f":1: .*{', '.join(header)}.*--text-column"):
        read(file)
    assert read(file, text_column=",".join(header[-2:])) == ROWS


@pytest.mark.parametrize("first", [("Hello", "Salut"), ("the question", "la question")])
def test_a_short_first_pair_is_kept(first, write):
    rows = [first, *[("Good night.", "Bonne nuit.")] * 3]
    assert read(write("pairs.tsv", table(*rows))) == rows


def test_a_file_to_translate_needs_only_the_sources_column(write):
    file = write("new.csv", "n,Vraag\n1,how deep is orva\n")
    assert read(file, "source", text_column="Vraag,Vorm") == [("how deep is orva",)]


@pytest.mark.parametrize(
    ("targets", "kind"),
    [
        (["select name from town", "SELECT name FROM lake ORDER BY depth"], "forms"),
        (["Select a card from the deck.", "Delete from here?"], "sentences"),
    ],
)
def test_sql_is_a_form(targets, kind):
    assert kind_of_targets([Example(("a", target)) for target in targets], {}) == kind


def marks(text, **options):
    """The brackets that are words, of a form that comes back as it was written."""
    nested = forms.nest_form(text, **options)
    assert forms.form_text(nested) == text
    return "".join(re.findall(r"[][(){}]", "".join(nested.words[::-1])))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[IN:SAY say ' [SL:TEXT hi ] ' ]", ""),
        ('[in:say say "[sl:text hi ]" ]', ""),
        ("[IN:SAY [SL:TEXT ' hi ] to [SL:NAME jo ' ] ]", ""),
        ("[IN:SAY hi :) ' [SL:NAME jo ] ' ]", ")"),
        ("""(S (`` ") (NP jo) ('' "))""", ""),
        ('(print "f(x)")', "()"),
        ('( print " ( " )', "("),
        ("SELECT f(a) FROM t WHERE b = 'O''Dell (UK'", "("),
        ("SELECT f(a) FROM t WHERE b = 'O''Dell  (UK)' OR b IN ('', 'a''(')", "()("),
        (r"SELECT f(a) FROM t WHERE b = 'C:\' OR b = ':('", "("),
        ("SELECT f(`a (`) FROM t WHERE b = N'(UK'", "(("),
        ("f''(x) + g'(x)", ""),
        (r"t \in ( a , b ]", "(]"),
        (r"]0,5;1[ \cup [2, 3]", "]["),
        (r"\sqrt [ 3 ] { t } , t \in [ f ( 0 ) , \frac { 1 } { 2 } )", "[)"),
        (r"\left\{ f ( t ) \right.", "{"),
        (r"\left] a , b \right) ^ { 2 }", "])"),
    ],
)
def test_only_brackets_that_give_no_structure_are_words(text, expected):
    assert sorted(marks(text)) == sorted(expected)


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_model_reads_doubled_quotation_marks_as_it_did(version):
    assert marks("b = 'O''Dell (UK)'", version=version) == ""
    assert marks("b = 'O''Dell (UK'", version=version) == "("


@pytest.mark.parametrize(
    "text",
    [
        *("f ( a , b ]", "f(0, 1]", "f ( [ a , b )", "[ a , [ b , [ c ]"),
        *("[IN:SAY ' [SL:TEXT hi ' ]", "[IN:A [SL:B a , b [ SL:C c ]"),
        *(r"\frac { [ 0 , 1 ) } { 2", r"\left( t"),
    ],
)
def test_a_missing_bracket_is_still_an_error(text):
    with pytest.raises(dt.InputError, match="do not balance"):
        forms.nest_form(text)


def flat(text, words):
    size = len(words)
    spans = [*token_spans(text, words), (0, len(text))]
    return dt.Tree([size] * size + [-1], ["X"] * (size + 1), [*words, None], spans=spans)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", " ", "\xa0", "\u3000"]),
            st.text("aZ1'.«猫" + spacing.JOINER, min_size=1, max_size=2),
        ),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from(["fr", "zh"]),
)
def test_any_spacing_comes_back(tokens, language):
    text = "".join(gap + word for gap, word in tokens).strip()
    tree = flat(text, [word for _, word in tokens])
    spaced = spacing.with_spacing(tree, text, language)
    assert spacing.spaced_text(spaced, language) == text
    assert spacing.without_spacing(spaced) == tree


@pytest.mark.parametrize(
    ("language", "text", "noted"),
    [
        ("en", '"Jo\'s  well-off (Al)."', '"~|Jo|~\'s|well|~-~|off|(~|Al|~)|~.|~"'),
        ("fr", "«\xa0L'Orva\u202f!", "«~\xa0|L'~|Orva|\u202f~!"),
        ("zh", "我见了Jo Kell。", "我|见|了|Jo|Kell|。"),
        ("ja", "猫と Jo です", "猫|と~ |Jo| ~です"),
    ],
)
def test_names_stay_bare_and_usual_gaps_are_not_noted(language, text, noted):
    words = [word.replace("~", "").strip() for word in noted.split("|")]
    spaced = spacing.with_spacing(flat(text, words), text, language)
    assert "|".join(spaced.words).replace(spacing.JOINER, "~") == noted


@needs_english
@pytest.mark.slow
def test_english_comes_back_as_written_around_a_copied_name():
    text = "I can't see {}.".format
    pairs = [(f"miss {name}", text(name)) for name in ("Tom", "Ann", "Bob", "Sue")] * 2
    options = {"hidden_width": 16, "epochs": 16, "engine": "planned", "select": "bleu"}
    options |= {"batch_size": 16, "learning_rate": 0.04, "max_nodes": 15}
    model = dt.fit(
        "translate",
        pairs,
        pairs[:1],
        parser="brackets",
        target_lang="en",
        copy=True,
        **TINY | options,
    )
    (row,) = model.predict(["miss Orva"])
    assert row["text"] == text("Orva")
    assert T(row["tree"]).words == ["I", "ca", "n't", "see", "Orva", "."]
    assert model.evaluate(pairs[:4])["bleu"] == model.metrics["dev"]["bleu"] == pytest.approx(100)


@pytest.mark.parametrize(("language", "tokeniser"), [("zh", "zh"), ("fr", "13a"), (None, "none")])
def test_the_language_picks_the_tokeniser_of_bleu(language, tokeniser):
    assert bleu_for(language).tokenizer_signature == tokeniser


def test_japanese_without_mecab_is_scored_by_characters_after_a_warning(said, monkeypatch):
    monkeypatch.setitem(sys.modules, "MeCab", None)
    monkeypatch.setattr("sacrebleu.tokenizers.tokenizer_ja_mecab.MeCab", None)
    pairs = [("cat", T("(S (NP (N 猫) (P が)) (VP (A 好き) (V です)))"))] * 4
    options = {"hidden_width": 16, "epochs": 15, "engine": "planned", "target_lang": "ja"}
    model = dt.fit("translate", pairs, pairs, parser="brackets", **TINY | options)
    warned, started = (
        next(at for at, line in enumerate(said()) if part in line)
        for part in ("sacrebleu[ja]", "training on")
    )
    assert warned < started
    assert model.predict(["cat"])[0]["text"] == "猫が好きです"
    scores = model.evaluate(pairs)
    assert (round(scores["bleu"]), "tok:char" in scores["bleu_signature"]) == (100, True)
