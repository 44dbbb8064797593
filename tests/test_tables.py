import pytest

import dgl_treelstm as dt
from dgl_treelstm.reading.columns import Needs
from dgl_treelstm.reading.examples import Example
from dgl_treelstm.reading.settings import ReadingSettings
from dgl_treelstm.reading.sources import open_source

from .helpers import T

CLEAN = 'label,text\npos,"Good, ""very"" good"\nneg,café; no\n'
EXPECTED = [('Good, "very" good', "pos"), ("café; no", "neg")]


def read(data, needs=None, **settings):
    items = open_source(data, needs or Needs("one", "label"), ReadingSettings(**settings)).read()
    return [(*item.inputs, item.label) if isinstance(item, Example) else None for item in items]


@pytest.mark.parametrize("name", ["a.csv", "no-ending"])
@pytest.mark.parametrize(
    "content",
    [
        *(
            CLEAN.encode(encoding)
            for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
        ),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n"),
        f"```csv\n{CLEAN}```\n",
        "My survey, 2024\n\n" + CLEAN,
        "sep=;\n" + 'label;text\npos;"Good, ""very"" good"\nneg;"café; no"\n',
        ' Text , LABEL ,id,\n "Good, ""very"" good" , pos ,1,\ncafé; no,neg,2,\n',
        'label\tsentence\npos\tGood, "very" good\nneg\tcafé; no',
        'label\ttext\npos\t"Good, ""very"" good"\nneg\tcafé; no\n',
        CLEAN.replace("neg", "label,text\nneg"),
        '{"Label": "pos ", "text": "Good, \\"very\\" good"}\n\n{"label": "neg", "sentence": '
        '"café; no"}\n',
    ],
    ids=lambda content: repr(content[:20]),
)
def test_every_way_of_saving_gives_the_clean_result(write, name, content):
    assert read(write(name, content)) == EXPECTED


def test_quotes_in_a_tsv_are_text(write):
    texts = ['"opens', 'closes"', '"whole"', '"a" and "b"']
    assert read(write("a.tsv", "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts))) == [
        (text, "x") for text in texts
    ]


def test_a_quoted_cell_may_span_lines(write):
    for mark in ",\t":
        assert read(write("a", f'text{mark}label\n"two\nlines"{mark}x\n')) == [("two\nlines", "x")]


def test_a_tree_wins_over_text_and_flags_name_columns(write):
    path = write("a.csv", "question,kind,text,tree,label\nq,k,t,(A a),l\nr,k,u,,l\n")
    assert read(path) == [(T("(A a)"), "l"), ("u", "l")]
    assert read(path, text_column="Question", label_column="kind") == [("q", "k"), ("r", "k")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,text\na,b\nc,\n", ":3: the text is empty"),
        ("label,text\na,b\n#DIV/0!,c\n", ":3: the label is missing: #DIV/0!"),
        ("label,text\nNaN,b\n", ":2: the label is missing: NaN"),
        ("label,tree\na,( b c )\nd,#REF!\n", ":3: a tree starts with"),
        ("label,text\n,b\n", ":2: the label is empty"),
        ("label,text\na,b, c\n", ":2: 3 cells under 2 columns"),
        ('label,text\na,"b\nc,d\n', ":2: a quotation mark is not closed"),
        ("kind,text\na,b\n", ":1: no column 'label'; the columns are kind, text"),
        ("label,text,Text\na,b,c\n", ":1: two columns are called 'text'"),
        ("label,text\n", ":1: the file holds no examples"),
        ("label,tree\na,(S (N a)\n", ":2: the tree that opens here is never closed"),
    ],
)
def test_bad_tables_name_line_and_cause(write, content, message):
    with pytest.raises(dt.InputError) as raised:
        read(write("a.csv", content))
    assert f"a.csv{message}" in str(raised.value)


def test_skipped_rows_keep_their_place_and_are_counted(write, caplog):
    assert read(write("a.csv", "label,text\na,\nb,c\n"), skip_invalid=True) == [None, ("c", "b")]
    assert "skipped 1 row;" in caplog.text


def test_a_spreadsheets_error_as_text_gets_a_warning(write, caplog):
    assert read(write("a.csv", "label,text\nnan,#NAME?\n")) == [("#NAME?", "nan")]
    assert "#NAME? is read as it stands" in caplog.text


def test_scores_with_a_decimal_comma(write):
    needs = Needs("either", "score")
    assert read(write("a.csv", "text_a;text_b;score\nx;y;3,5\n"), needs) == [("x", "y", 3.5)]
    with pytest.raises(dt.InputError, match=":2: the comma in 1,234"):
        read(write("b.csv", "text;score\nx;1,234\n"), needs)


def test_translations_without_a_header_and_from_aligned_files(write):
    needs, expected = Needs("translation"), [("Hi, you.", "嗨", None)]
    assert read(write("cmn.txt", "\ufeffHi, you.\t嗨\tCC-BY\n\n"), needs) == expected
    assert read([write("a.en", "Hi, you.\n"), write("a.zh", "嗨\n")], needs) == expected
    with pytest.raises(dt.InputError, match=r"b.en:2: .* not aligned"):
        read([write("b.en", "a\nb\n"), write("a.zh", "嗨\n")], needs)


def test_brackets_in_a_text_column_are_trees(write):
    path = write("a.tsv", "source\ttarget\n(S (A a) (B b))\t(1)\n(a) (b\t( so be it )\n")
    assert read(path, Needs("translation")) == [
        (T("(S (A a) (B b))"), "(1)", None),
        ("(a) (b", "( so be it )", None),
    ]


def test_plain_text_is_not_mistaken_for_anything_else(write):
    sentences = ["(Reuters) Prices rose, text, and fell.", "text", "[sic] {x}"]
    assert read(write("a.txt", "\n".join(sentences) + "\n\n"), Needs()) == [
        (text, None) for text in sentences
    ]
