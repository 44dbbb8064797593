"""Bytes become the text that was saved, or an error."""

import gzip

import pytest

from dgl_treelstm import InputError
from dgl_treelstm.support import lines

LONG = b"plain words\n" * 30_000


def text_of(path, encoding=None):
    return [line for _, line in lines.read_lines(path, encoding)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    ["label,text\nx,naïve — “so” €5\n", "Hi, you.\t嗨\n", "a smile 😀 here\n" * 40, "(A a)\n"],
)
def test_unicode(write, text, encoding):
    for content in (text.encode(encoding), gzip.compress(text.encode(encoding))):
        assert text_of(write("a", content)) == text.splitlines()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("so… on\nit’s £5\n", "cp1252"),
        ("Žižek\n", "cp1252"),
        ("text\nnaïve — “x” €5\n", "cp1252"),
        ("text\n…\n£\n", "utf-8"),
        ("(A é)\n", "utf-32"),
        ("(NP (DT the) (NN presence)) (PP (IN of) (NP (NN γH2AX)))\n", "utf-8"),
        ("(A ∀x∃y→∧)\n", "utf-8"),
        ("a,Ça a été créé à Noël\n", "cp1252"),
        ("今天的天气很好" * 40 + "\n", "utf-16"),
    ],
)
def test_short_and_unusual_text(write, text, encoding):
    assert text_of(write("a", text.encode(encoding))) == text.split("\n")[:-1]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_byte_beyond_ascii_may_come_late(write, encoding):
    assert text_of(write("a", LONG + "a café".encode(encoding)))[-1] == "a café"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("label,text\npos,Łódź", "cp1250"),
        ("a,Příliš žluťoučký kůň", "cp1250"),
        ("(ROOT (IP (NP (PN 我们)) (VP (VV 喜欢) (NP (NN 音乐)))))", "gbk"),
        ("a,Привет мир как дела", "cp1251"),
        ("a,これは文章です。", "shift_jis"),
    ],
)
def test_older_encodings_are_recognised_with_a_warning(write, caplog, text, encoding):
    assert text_of(write("a", text.encode(encoding))) == text.split("\n")
    assert "--encoding" in caplog.text


def test_a_named_encoding_overrules(write):
    assert text_of(write("a", "Łódź".encode("cp1250")), "cp1252") == ["£ódŸ"]


@pytest.mark.parametrize("encoding", ["utf-8", None])
def test_bytes_that_the_encoding_lacks_are_refused_by_line(write, monkeypatch, encoding):
    monkeypatch.setattr(lines, "_BUFFER", 1000)
    with pytest.raises(InputError, match=r":30001: the text is not UTF-8.*--encoding"):
        text_of(write("a", LONG + b"caf\xe9\n" + LONG), encoding)


def test_python_source_is_decoded_as_python_does_it(write):
    source = "# -*- coding: cp1251 -*-\nprint('Да')"
    assert text_of(write("a.py", source.encode("cp1251"))) == source.split("\n")
    with pytest.raises(InputError, match=":3: the text is not UTF-8"):
        text_of(write("b.py", b"\n\nprint('caf\xe9')"))
    with pytest.raises(InputError, match="unknown encoding"):
        text_of(write("c.py", "# coding: none\n"))


def test_a_line_has_a_limit(write, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 20)
    with pytest.raises(InputError, match=":2: the line is longer"):
        text_of(write("a", "a\n" + "a" * 21))


@pytest.mark.parametrize("line", ["Le café était très bon.", "这部电影很好看。"])
def test_one_stray_byte_does_not_garble_a_file_in_utf8(line, write):
    path = write("mixed.txt", f"{line}\n".encode() * 50 + b"caf\xe9\n")
    with pytest.raises(InputError, match=r"mixed\.txt:1: this line is UTF-8, but a later"):
        list(lines.read_lines(path))
    with pytest.raises(InputError, match=r"mixed\.txt:51: the text is not UTF-8"):
        list(lines.read_lines(path, "utf-8"))
