import pytest

import dgl_treelstm as dt
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source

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


def scores(write, cells, mark=";"):
    rows = "".join(f'x{mark}"{cell}"\n' for cell in cells.split("|"))
    path = write("a.csv", f'"text"{mark}"score"\n{rows}')
    return [score for _, score in read(path, Needs("one", "score"))]


@pytest.mark.parametrize(
    ("cells", "mark", "expected"),
    [
        ("980|1.250|760,5|12.000", ";", [980, 1250, 760.5, 12000]),
        ("1.250|0.5|980", ";", [1.25, 0.5, 980]),
        ("1,250|1,250.5|-2,000,000", ",", [1250, 1250.5, -2e6]),
        ("1,250|1.250,5|1 250,5|1\u202f000", ";", [1.25, 1250.5, 1250.5, 1000]),
        ("2.400|1.000.000|1'250", ";", [2400, 1e6, 1250]),
        ("4.500|3.125|1.000", ",", [4.5, 3.125, 1]),
        ("1.125|2|1e-3", "\t", [1.125, 2, 0.001]),
        ("９８０．５|2", ",", [980.5, 2]),
        ("3,5|4.5", ";", [3.5, 4.5]),
    ],
)
def test_a_column_of_numbers_has_one_reading(write, cells, mark, expected):
    assert scores(write, cells, mark) == expected


@pytest.mark.parametrize(
    ("cells", "mark"),
    [("980|1.250|12", ";"), ("980|1.250", ","), ("7|1,251", ","), ("0,5|1.250|0.5", ";")],
)
def test_a_column_with_two_readings_is_refused(write, cells, mark):
    with pytest.raises(dt.InputError, match=r"a.csv:3: .* thousands"):
        scores(write, cells, mark)


def test_a_row_of_totals_is_no_example(write):
    path = write("a.csv", "text,score\nx,1.5\ntotal,2\ny,3.5\nTotal,7\n")
    rows = read(path, Needs("one", "score"), skip_invalid=True)
    assert rows == [("x", 1.5), ("total", 2), ("y", 3.5), None]


def test_typed_spellings_of_a_label_are_merged_and_named(write, caplog):
    path = write("a.csv", "label;text\nPOS;a\npos;b\npos;c\n1;d\n1.0;e\n1,000;f\n")
    assert [label for _, label in read(path)] == ["pos", "pos", "pos", "1", "1", "1,000"]
    assert "read the labels 'POS' as 'pos', '1.0' as '1'" in caplog.text
    path = write("b.csv", "labels,text\na;b,x\nA;c,y\n")
    assert read(path, Needs("one", "labels")) == [("x", ("a", "b")), ("y", ("a", "c"))]


@pytest.mark.parametrize("header", ["", "label\ttext\n"])
@pytest.mark.parametrize("others", [0, 1, 20])
def test_a_quoted_cell_of_a_tsv_may_hold_a_tab(write, header, others):
    content = header + 'a\t"it is one\tcell, all of it"\n' + "b\tsome more plain words\n" * others
    expected = [("it is one\tcell, all of it", "a")] + [("some more plain words", "b")] * others
    assert read(write("a.tsv", content)) == expected


@pytest.mark.parametrize("others", [0, 5, 3000])
def test_a_quoted_tab_does_not_shift_the_columns_of_pairs(write, others):
    path = write("a.tsv", "go on\tweiter\n" * others + '"one\ttwo three"\teins zwei\n')
    assert read(path, Needs("translation"))[-1] == ("one\ttwo three", "eins zwei", None)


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


def test_a_table_of_nodes_has_one_reading_for_each_column(write):
    path = write("a.csv", "id;parent;kg;label\na;;1.250;Yes\nb;a;0,5;yes\nc;a;2;yes\n")
    (tree,) = dt.read_trees(path, keys={"features": "kg"})
    assert tree.features[:, 0].tolist() == [0.5, 2, 1250]
    assert tree.targets == ("yes",) * 3
