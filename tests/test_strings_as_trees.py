"""A string that looks like markup or JSON is read as the rest of its data set is."""

import json

import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source

ODD = ["<br /> great film <br />", "<b>great</b>", '{"tag": "great", "word": "film"}']
PLAIN = ["a fine film", "a dull film", "so good", "so bad"]
SMALL = {"epochs": 1, "hidden_width": 4, "word_width": 4}


def inputs(data, **needs):
    source = open_source(data, Needs(target="label", **needs), ReadingSettings())
    return [example.inputs[0] for example in source.read()]


def test_odd_rows_among_sentences_are_sentences():
    texts = ODD + PLAIN
    assert inputs([(text, "a") for text in texts]) == texts
    assert inputs([{"text": text, "label": "a"} for text in texts]) == texts


def test_odd_files_in_a_folder_of_texts_are_texts(tmp_path):
    (tmp_path / "a").mkdir()
    for number, text in enumerate(ODD + PLAIN):
        (tmp_path / "a" / f"{number}.txt").write_text(text)
    assert inputs(tmp_path) == ODD + PLAIN


def test_an_unclosed_page_among_pages_is_a_page():
    trees = inputs([(page, "a") for page in ("<p>a</p>", "<p>b</p>", "<p>c<br>d")])
    assert trees[2].to_brackets() == "(p (X c) (br) (X d))"


def test_odd_cells_in_a_task_s_own_column_of_sentences_are_sentences():
    rows = [{"review": text, "label": "a"} for text in ODD + PLAIN]
    assert inputs(rows, input_names=("review",)) == ODD + PLAIN


@pytest.mark.parametrize("is_exported", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_model_of_text_reads_markup_and_json_as_text(tmp_path, is_exported):
    model = dt.fit("classify", [(text, n % 2) for n, text in enumerate(PLAIN)], **SMALL)
    if is_exported:
        model.export(tmp_path / "model.onnx")
        model = dt.load(tmp_path / "model.onnx")
    for text in ODD:
        (expected,) = model.predict([{"text": text}])
        assert model.predict([text]) == [expected]
        (path := tmp_path / "asked.jsonl").write_text(json.dumps({"text": text}))
        assert model.predict(path) == [expected]
    (path := tmp_path / "asked.txt").write_text(ODD[0])
    assert model.predict(path) == model.predict([{"text": ODD[0]}])


@pytest.mark.parametrize(
    ("trees", "asked"),
    [
        (["<p>a</p>", "<p>b<br/>c</p>"], "<p>a<br>c"),
        (["(a:1,b:2);", "(a:3,b:1);"], "(a:2,b:2);"),
        (["(not (or p q))", "p"], "q"),
    ],
)
def test_a_model_of_trees_reads_a_string_as_a_cell_of_trees(trees, asked):
    rows = [{"tree": tree, "label": n} for n, tree in enumerate(trees)]
    model = dt.fit("classify", rows, **SMALL)
    assert model.predict([asked]) == model.predict([{"tree": asked}])


def test_a_model_of_a_treebank_takes_markup_for_a_tree_only_if_it_is_a_parse():
    parses = ["(S (NP (NN film)) (VP (VBZ runs)))", "(S (NP (NN film)) (VP (VBZ ends)))"]
    model = dt.fit("classify", list(zip(parses, "ab", strict=True)), **SMALL)
    assert model.predict(ODD[:1]) == model.predict([{"text": ODD[0]}])
    as_xml = "<S><NP><NN>film</NN></NP><VP><VBZ>runs</VBZ></VP></S>"
    assert model.predict([as_xml]) == model.predict(parses[:1])
