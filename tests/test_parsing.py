import sys

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.parsing import spacy_dependencies as parser
from dgl_treelstm.data.parsing.tagging import transfer_tags
from dgl_treelstm.support.database import storing
from dgl_treelstm.trees.dependencies import dependency_tree

from .helpers import TINY, T, examples, json_lines, needs_chinese, needs_english, python


def analysed(text):
    """From ``word/tag/head/relation`` with heads counted from 1."""
    words, tags, heads, relations = zip(*(token.split("/") for token in text.split()), strict=True)
    return dependency_tree(words, tags, [int(head) - 1 for head in heads], relations)


SITS = (
    "(ROOT (S (NP (NNS cats)) (VP (MD can) (VP (VB sit) (PP (IN on) (NP (DT the) (NN mat))))) (. "
    ".)))"
)
SPACY = (
    "cats/NNS/3/nsubj can/MD/3/aux sit/VB/0/ROOT on/IN/3/prep the/DT/6/det mat/NN/4/pobj "
    "././3/punct"
)


@pytest.mark.parametrize(
    ("dependencies", "expected"),
    [
        (SPACY, SITS),
        (
            "cats/NNS/3/nsubj can/MD/3/aux sit/VB/0/root on/IN/6/case the/DT/6/det "
            "mat/NN/3/obl ././3/punct",
            SITS,
        ),
        (
            "it/PRP/3/nsubj is/VBZ/3/cop red/JJ/0/root",
            "(ROOT (S (NP (PRP it)) (VP (VBZ is) (ADJP (JJ red)))))",
        ),
        (
            "who/WP/2/nsubj won/VBD/0/ROOT ?/./2/punct",
            "(ROOT (SBARQ (WHNP (WP who)) (SQ (VP (VBD won))) (. ?)))",
        ),
        (
            "men/NNS/0/ROOT who/WP/3/nsubj ran/VBD/1/relcl",
            "(ROOT (NP (NP (NNS men)) (SBAR (WHNP (WP who)) (S (VP (VBD ran))))))",
        ),
    ],
)
def test_projection_rules(dependencies, expected):
    assert analysed(dependencies).to_constituents().to_brackets() == expected


def test_a_bracketing_keeps_its_shape_and_targets_and_gains_tags():
    given = T("(1 (2 cats) (3 (2 (2 (2 can) (2 sit)) (2 (2 on) (2 (2 the) (2 mat)))) (2 .)))")
    tagged = transfer_tags(given, analysed(SPACY))
    assert (
        tagged.to_brackets()
        == "(ROOT (NP cats) (@S (VP (VP (MD can) (VB sit)) (PP (IN on) (NP (DT the) (NN mat)))) "
        "(. .)))"
    )
    assert tagged.targets == given.targets


@needs_english
def test_one_line_gives_one_binary_tree(cli, write):
    lines = [
        "It rains. We stay home! Do you?",
        "Wow",
        "f ( x ) :-)",
        "Is e-mail n't old ?",
        "a\u2028b   c",
    ]
    trees = [T(line) for line in cli("parse", write("a.txt", "\n".join(lines))).out.splitlines()]
    assert ["".join(tree.words) for tree in trees] == ["".join(line.split()) for line in lines]
    assert all(set(tree.child_counts) <= {0, 2} for tree in trees)
    assert trees[3].words == lines[3].split()
    assert {"NP", "VP"} <= set(trees[0].tags)


@needs_english
@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.csv", 'label,text\ngood,"Yes, it works"\nbad,It broke\n', []),
        ("a.txt", "id\treview\n1\tYes, it works\n2\tIt broke\n", ["--text-column=review"]),
        ("a.jsonl", '{"text": "Yes, it works"}\n{"text": "It broke"}\n', []),
        ("a.txt", "Yes, it works\nIt broke\n", []),
        ("a.csv", "Yes, it works\nIt broke\n", ["--format=text"]),
    ],
)
def test_of_a_table_only_the_text_is_parsed(cli, write, name, content, flags):
    printed = cli("parse", write(name, content), *flags).out.splitlines()
    assert [T(line).words for line in printed] == [["Yes", ",", "it", "works"], ["It", "broke"]]


@needs_english
def test_given_tokens_are_kept_and_blank_lines_reported(cli, write):
    assert dt.parse([["New York", "can't", "``"]])[0].words == ["New York", "can't", "``"]
    path = write("a.txt", "well-known can't\n\nb\n")
    assert ":2: the text is empty" in cli("parse", path, code=2).err
    first, blank, _ = cli(
        "parse", path, "--tokenizer=whitespace", "--skip-invalid"
    ).out.splitlines()
    assert (T(first).words, blank) == (["well-known", "can't"], "")


@needs_english
@storing()
def test_the_cache_goes_by_text_options_and_version(monkeypatch):
    text = ["A well-known cached sentence"]
    first = dt.parse(text)
    assert dt.parse(text, tokenizer="whitespace") != first
    monkeypatch.setattr(parser.SpacyParser, "_parse", None)
    assert dt.parse(text) == first
    monkeypatch.setattr(parser.SpacyParser, "signature", "another version")
    with pytest.raises(TypeError):
        dt.parse(text)


@needs_english
def test_spacy_documents_and_sentiment_trees():
    tree = dt.from_spacy(parser.load_spacy(parser.SpacyParser().model)("Cats sleep. Dogs bark."))
    assert (tree.words, tree.node_words[-1]) == (
        ["Cats", "sleep", ".", "Dogs", "bark", "."],
        "sleep",
    )
    assert dt.add_tags([T("(3 (2 (2 The) (2 film)) (4 shines))")])[0].tags[:3] == ("DT", "NN", "NP")


@needs_english
def test_raw_text_for_another_parsers_model_warns(caplog, cli, write, tmp_path):
    dt.fit("classify", examples("classify"), **TINY).predict(["Cats sleep."])
    assert "100.0% of its tags are unknown" in caplog.text
    data = write("a.csv", "text,label\n" + "Cats sleep.,a\nDogs bark loudly.,b\n" * 3)
    cli("train", "classify", "--train", data, "--epochs=1", "--out", tmp_path / "run")
    printed = cli("predict", tmp_path / "run", write("b.txt", "Birds sing.\n"))
    assert (len(json_lines(printed.out)), "warning" in printed.err) == (1, False)


@needs_chinese
@pytest.mark.parametrize("tokenizer", ["spacy", "jieba"])
def test_chinese(tokenizer):
    if tokenizer == "jieba":
        pytest.importorskip("jieba")
    (tree,) = dt.parse(["我喜欢熊猫。"], language="zh", tokenizer=tokenizer)
    assert tree.words == ["我", "喜欢", "熊猫", "。"]
    assert "VP" in tree.tags


def test_a_missing_model_says_how_to_get_it():
    with pytest.raises(dt.SetupError, match="spacy download xx_absent"):
        dt.parse(["text"], language="xx_absent")


@pytest.mark.parametrize(
    ("sentence", "options", "message"),
    [
        (None, {}, "expected text or a list of words"),
        (["a", ""], {}, "expected text or a list of words"),
        ("a \ud83d", {}, "U.D83D"),
        ("a " * 50_001, {}, "limit of 100,000 characters"),
        ("a", {"processes": 0}, "at least 1"),
    ],
    ids=range(5),
)
def test_what_cannot_be_parsed_is_refused(sentence, options, message):
    with pytest.raises(dt.InputError, match=message):
        dt.parse([sentence], **options)


ANALYSIS = {
    "pos": ["DET", "NOUN", "VERB", "ADP", "DET", "NOUN"],
    "heads": [1, 2, 2, 5, 5, 2],
    "deps": ["det", "nsubj", "ROOT", "case", "det", "obl"],
}
GERMAN = "die Katze sitzt auf der Matte"
STTS = ["ART", "NN", "VVFIN", "APPR", "ART", "NN"]


@pytest.fixture
def pipeline(tmp_path):
    """A folder with a spaCy pipeline that gives every sentence the same analysis."""
    import spacy

    def fixed_analysis(nlp, name, analysis):
        return lambda doc: spacy.tokens.Doc(doc.vocab, **{"words": GERMAN.split()} | analysis)

    if not spacy.Language.has_factory("fixed_analysis"):
        spacy.Language.factory("fixed_analysis", func=fixed_analysis)

    def save(**analysis):
        nlp = spacy.blank("de")
        nlp.add_pipe("fixed_analysis", config={"analysis": analysis})
        nlp.to_disk(tmp_path / "own")
        return str(tmp_path / "own")

    return save


def test_other_tags_give_way_to_universal_ones(pipeline):
    (tree,) = dt.parse([GERMAN], language=pipeline(tags=STTS, **ANALYSIS), binarize=False)
    assert tree.to_brackets() == (
        "(ROOT (S (NP (DET die) (NOUN Katze)) (VP (VERB sitzt) (PP (ADP auf) (NP (DET der) "
        "(NOUN Matte))))))"
    )
    penn = ["DT", "NN", "VBZ", "IN", "DT", "NN"]
    (tree,) = dt.parse([GERMAN], language=pipeline(tags=penn, **ANALYSIS), binarize=False)
    assert [tree.tags[node] for node in tree.word_nodes] == penn


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (ANALYSIS | {"deps": ["nk", "sb", "ROOT", "mo", "nk", "nk"]}, r"own \(ROOT, mo, nk, sb\)"),
        (ANALYSIS | {"pos": None, "tags": STTS}, "own gives no Penn.*APPR, ART"),
        ({"pos": ANALYSIS["pos"]}, "own has no dependency parser"),
        ({"words": ["merged"]}, "own merges or splits tokens"),
    ],
)
def test_a_pipeline_that_the_rules_cannot_read_is_refused_by_name(pipeline, analysis, message):
    with pytest.raises(dt.SetupError, match=message):
        dt.parse([GERMAN], language=pipeline(**analysis))


def test_universal_tags_binarise_as_penns_do():
    penn = T("(VP (RB now) (VBZ sees) (NP (DT a) (NN cat) (RB too)) (ADJP (RB so) (JJ red) (. !)))")
    names = {"RB": "ADV", "VBZ": "VERB", "DT": "DET", "NN": "NOUN", "JJ": "ADJ", ".": "PUNCT"}
    universal = penn.replace(tags=[names.get(tag, tag) for tag in penn.tags])
    assert universal.binarize().parents.tolist() == penn.binarize().parents.tolist()


def test_the_tokeniser_never_gets_a_long_stretch_without_spaces(pipeline, monkeypatch):
    """Its time grows with the square of such a stretch."""
    nlp, texts = parser.load_spacy(pipeline()), []
    real = nlp.make_doc
    monkeypatch.setattr(nlp, "make_doc", lambda text: texts.append(text) or real(text))
    assert parser.SpacyParser()._tokens(nlp, "Wow" + "!" * 20_000)[0] == ["Wow", *"!" * 20_000]
    assert max(map(len, texts[0].split())) == 1000


WITH_WORKERS = """
import multiprocessing, signal, sys, time
import dgl_treelstm as dt
from dgl_treelstm.data.parsing import spacy_dependencies

multiprocessing.set_start_method(sys.argv[1])
spacy_dependencies._CHUNK = 3
print("started")
texts = [f"Sentence number {n} is for {sys.argv[1]}" for n in range(11)]
print([" ".join(tree.words) for tree in dt.parse(texts, processes=2)] == texts)
print(len(multiprocessing.active_children()), signal.pthread_sigmask(signal.SIG_BLOCK, []))

del __file__  # The script's own process would run it again.
own = multiprocessing.Process(target=time.sleep, args=(200,), daemon=True)
own.start()
own.terminate()
own.join(60)
print(own.exitcode == -signal.SIGTERM)
own.kill()
"""


@pytest.mark.slow
@needs_english
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal masks")
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_several_processes_keep_the_order_need_no_main_guard_and_block_no_signal(write, method):
    ended = python(write("script.py", WITH_WORKERS), method)
    assert (ended.stdout, ended.stderr) == ("started\nTrue\n2 set()\nTrue\n", "")
