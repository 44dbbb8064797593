"""Tables without a header, workbooks, folders, and Python's containers."""

import csv
import io
import sys

import numpy as np
import pytest
from hypothesis import given, strategies

import dgl_treelstm as dt
from dgl_treelstm.data.reading.columns import Needs
from dgl_treelstm.data.reading.settings import ReadingSettings
from dgl_treelstm.data.reading.sources import open_source
from dgl_treelstm.support.errors import SetupError

from .helpers import T
from .test_tables import read

AB, C = T("( a b )"), T("(X c)")
LABELLED = Needs("one", "label")


def examples(data, needs, **settings):
    return list(open_source(data, needs, ReadingSettings(**settings)).read())


@pytest.mark.parametrize("name", ["a.tsv", "a.txt"])
@pytest.mark.parametrize(
    ("content", "needs", "expected"),
    [
        ("1\t( a b )\n2\tc\n", LABELLED, [(AB, "1"), (C, "2")]),
        ("( a b )\tx\nc\ty\n", LABELLED, [(AB, "x"), (C, "y")]),
        ("x\t( a b )\ny\tc\n", Needs(), [(AB, None), (C, None)]),
        ("#\tc\t( a b )\n#\tc\tc\n", Needs("pair", "label"), [(C, AB, "#"), (C, C, "#")]),
        (
            "x\tso good\ny\ttext\nx\tnot bad\n",
            LABELLED,
            [("so good", "x"), ("text", "y"), ("not bad", "x")],
        ),
        (
            "a b\tc d\t0.5\ne f\tg h\t1\n",
            Needs("either", "score"),
            [("a b", "c d", 0.5), ("e f", "g h", 1)],
        ),
    ],
)
def test_a_table_without_a_header(write, name, content, needs, expected):
    assert read(write(name, content), needs) == expected


@pytest.mark.parametrize(
    "content",
    [
        "kind\tsome remark\nx\tso good\ny\tso bad\n",
        "1\tx\tso good\n2\ty\tso bad\n",
        "".join(f"{n}\tit is number {n}\n" for n in range(5)),
    ],
)
def test_doubt_names_the_flags(write, content):
    with pytest.raises(dt.InputError, match=r":1: found no header.*--label-column.*numbers"):
        read(write("a.tsv", content))


def test_columns_by_number(write):
    path = write("a.csv", "7,2,so good\n8,3,so bad\n")
    expected = [("so good", "2"), ("so bad", "3")]
    assert read(path, label_column="2", text_column="3") == expected
    assert read(path, label_column="2") == expected
    assert (
        read(write("b.csv", ",0,1\n7,2,so good\n"), label_column="0", text_column="1")
        == expected[:1]
    )
    remembered = Needs(lenient=True)
    assert read(write("c.txt", "so so\n"), remembered, text_column="3") == [("so so", None)]


def test_a_word_among_penn_trees_is_no_tree(write):
    with pytest.raises(dt.InputError, match=":3: a tree starts with"):
        read(write("a.csv", "label,tree\nx,(S (N a))\ny,failed\n"))
    with pytest.raises(dt.InputError, match=":3: the brackets of this tree do not balance"):
        read(write("a.csv", "label,text\nx,(S (N a))\ny,(S (N a)\n"))


@pytest.mark.parametrize(
    "text",
    ["[S [N we] [V go]]", "((1 + 2) * 3)", "1+2", "( ( a b ) c )", "f(a, b)", "(a,b);", "(or p q)"],
)
def test_formulas_are_not_taken_for_prose(write, caplog, text):
    path = write("a.tsv", f"label\ttext\nx\t{text}\n")
    with pytest.raises(dt.InputError, match=r":2: the text is not prose.*--tree-column"):
        read(path)
    assert read(path, Needs("one", "label", raw_text=True)) == [(text, "x")]
    assert not caplog.text
    assert read(path, text_column="text") == [(text, "x")]
    assert "not prose" in caplog.text


def test_an_own_parser_gets_the_text_as_it_stands(write):
    needs, texts = Needs(raw_text=True), ["(S (N a))", " if a:\n\n  b"]
    expected = [(text, None) for text in texts]
    assert read(write("a.csv", 'text\n(S (N a))\n" if a:\n\n  b"\n'), needs) == expected
    assert read(texts, needs) == expected
    assert read(write("a.txt", texts[0]), needs) == expected[:1]
    assert read(write("a.py", texts[1]), needs) == expected[1:]


def test_targets_keep_their_own_text(write):
    targets = ["f ( a , b )", "(g  (NP-SBJ a))", "( and ( p $0 ) )", "c0"]
    table = write("a.tsv", "source\ttarget\n" + "".join(f"a b\t{text}\n" for text in targets))
    aligned = [write("a.in", "a b\n" * 4), write("a.out", "\n".join(targets))]
    for data in (table, aligned, [("a b", text) for text in targets]):
        found = examples(data, Needs("translation"))
        assert [example.raw for example in found] == [("a b", text) for text in targets]
        assert found[0].inputs[1] == targets[0]


def test_aligned_files_of_trees_pair_tree_by_tree(write):
    source = write(
        "a", "# one\n1\ta\t_\tN\t_\t_\t0\troot\t_\t_\n\n1\tb\t_\tN\t_\t_\t0\troot\t_\t_\n"
    )
    found = read([source, write("b", "(S\n (N c))\n(S\n (N d))\n")], Needs("translation"))
    assert [a.words + b.words for a, b, _ in found] == [["a", "c"], ["b", "d"]]


@given(
    strategies.lists(
        strategies.text('ab ,;"\n', max_size=8).map(str.strip), min_size=1, max_size=6
    ),
    strategies.booleans(),
    strategies.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_rows_stay_aligned(tmp_path_factory, texts, with_numbers, quoting):
    file = io.StringIO()
    rows = enumerate(["text", *texts])
    csv.writer(file, quoting=quoting).writerows([t, f"n{n}"][: 1 + with_numbers] for n, t in rows)
    path = tmp_path_factory.getbasetemp() / "rows.csv"
    path.write_bytes(file.getvalue().encode())
    assert read(path, Needs(), skip_invalid=True) == [(t, None) if t else None for t in texts]


def test_one_column(write, caplog):
    expected = [("Well, fine", None), ('"No," I said', None), ("text", None)]
    rows = 'Well, fine\n\n"No," I said\ntext\n'
    assert read(write("a.csv", f"text\n{rows}"), Needs()) == expected
    assert "passed over 1 blank row" in caplog.text
    with pytest.raises(dt.InputError, match=r":1: found no header.*'remark'.*--text-column"):
        read(path := write("a.csv", f"remark\n{rows}"), Needs())
    assert read(path, Needs(), text_column="remark") == expected
    path = write("b.csv", "remark,\nso so,\n  \nand so on and on,\n")
    assert read(path, Needs(), text_column="remark")[0] == ("so so", None)


@pytest.mark.parametrize(
    "lines",
    [
        ["text, they say, counts", "and so it does"],
        ["(laughs) It was good (really)", "(sighs) Was it (though)"],
        ["from to", "is no sentence"],
        ["[Update] It works [yes]", "# so there"],
    ],
)
def test_prose_that_looks_like_something_else(write, lines):
    assert read(write("a.txt", "\n".join(lines)), Needs()) == [(line, None) for line in lines]


def test_columns_that_are_left_out_are_named(write, caplog):
    caplog.set_level("INFO", "dgl_treelstm")
    read(write("a.csv", "id,label,text,\n1,x,a,\n"))
    read(write("a.jsonl", '{"label": "x", "text": "a"}\n{"label": "x", "text": "a", "by": 1}\n'))
    assert [note.split("columns ")[1] for note in caplog.messages if "left out" in note] == [
        "id",
        "by",
    ]


def test_parquet(tmp_path, monkeypatch):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    path = tmp_path / "a.parquet"
    parquet.write_table(arrow.table({"Label": [0, None], "text": [["a", "b"], ["c"]]}), path)
    assert read(path, skip_invalid=True) == [(["a", "b"], "0"), None]
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(SetupError, match="pip install pyarrow"):
        read(path)


def test_only_the_columns_in_use_are_converted(tmp_path, monkeypatch, caplog):
    """Python has no value for these: a time in nanoseconds needs pandas."""
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    caplog.set_level("INFO", "dgl_treelstm")
    table = arrow.table(
        {
            "at": arrow.array([1], arrow.timestamp("ns")),
            "Label": ["x"],
            "until": arrow.array([2**31 - 1], arrow.date32()),
            "text": ["a"],
        }
    )
    parquet.write_table(table, path := tmp_path / "a.parquet")
    monkeypatch.setitem(sys.modules, "pandas", None)
    for data in (path, table, table.to_batches()[0]):
        assert read(data) == [("a", "x")]
        with pytest.raises(dt.InputError, match="the column 'until' cannot be read"):
            read(data, label_column="until")
    assert caplog.text.count("left out the columns at, until") == 3


def test_a_workbook(tmp_path, caplog):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["About these data"])
    sheet = book.create_sheet("data")
    for row in (["A title"], [], ["Label", "Text"], [1, 'say "a",\nthen b'], [0, None]):
        sheet.append(row)
    book.save(path := tmp_path / "a.xlsx")
    assert read(path, skip_invalid=True) == [('say "a",\nthen b', "1"), None]
    assert "read the sheet 'data', not 'Sheet'" in caplog.text
    assert "a.xlsx:5: the text is empty" in caplog.text


@pytest.mark.parametrize(("name", "library"), [("a.parquet", "pyarrow"), ("a.xlsx", "openpyxl")])
def test_a_damaged_binary_table(write, name, library):
    pytest.importorskip(library)
    with pytest.raises(dt.InputError, match="cannot be read as"):
        read(write(name, "label,text\n"))


def test_a_folder_of_labelled_files(write, caplog):
    caplog.set_level("INFO", "dgl_treelstm")
    files = {
        "good/deep/b.txt": "text\n\nand more\n",
        "good/a": "(S (N a))",
        "bad/c.md": "",
        "bad/d": "x\ty",
    }
    for name, content in {**files, ".git/e": "e", "bad/.f": "f", "README": "g"}.items():
        folder = write(f"data/{name.replace('.md', '')}", content).parents[name.count("/")]
    expected = [None, ("x\ty", "bad"), (T("(S (N a))"), "good"), ("text\n\nand more", "good")]
    assert read(folder, skip_invalid=True) == expected
    assert "passed over 2 hidden" in caplog.text
    unlabelled = examples(folder, Needs(raw_text=True), skip_invalid=True)[1:]
    assert [(example.relative_path, *example.inputs) for example in unlabelled] == [
        ("bad/d", "x\ty"),
        ("good/a", "(S (N a))"),
        ("good/deep/b.txt", "text\n\nand more"),
    ]
    write("data/a-stray", "words")
    with pytest.raises(dt.InputError, match="a-stray:1: the file has no label"):
        read(folder)


def test_a_folder_of_tables_keeps_their_labels(write):
    write("data/part/1.txt", "label\ttext\nx\ta\n")
    folder = write("data/part/2.txt", "(3 (2 b))").parents[1]
    assert [row[-1] for row in read(folder)] == ["x", "3"]


def test_columns_in_python():
    expected = [("a", "0"), ("b", "1")]
    assert read({"Text": np.array(["a", "b"]), "label": np.arange(2)}) == expected
    assert read(np.array(expected)) == expected
    assert read({"tree": [np.nan], "text": ["a"], "label": [0]}) == expected[:1]
    assert read(["a", "b"], Needs("either")) == [("a", None), ("b", None)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"text": "a b", "label": "x"}, "'text' is no list"),
        ({"text": ["a"], "label": []}, "differ in length"),
        ({"words": ["a"], "label": ["x"]}, "no column 'text'"),
        ({("a", "x")}, "not a set"),
    ],
)
def test_what_is_neither_columns_nor_examples(data, message):
    with pytest.raises(dt.InputError, match=message):
        read(data)
