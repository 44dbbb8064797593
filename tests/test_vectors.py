import gzip
import hashlib
import io
import os
import zipfile

import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.vectors import vectors
from dgl_treelstm.data.vectors.settings import WordSettings
from dgl_treelstm.data.vectors.sources import word_source

from .helpers import TINY, T, examples

GLOVE = 'yes 1 2 3\nno -1 0.5 1e-2\n. . . 4 5 6\nroute 66 7 8 9\n" 0 0 1\n'


def zipped(text, name="vectors.txt"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "5 3\n" + GLOVE.replace("\n", " \n"),
        "\ufeff" + GLOVE.replace("\n", "\r\n"),
        gzip.compress(GLOVE.encode()),
        zipped(GLOVE),
        GLOVE.encode("utf-16"),
        GLOVE.replace("\n", "\r").replace(" 1 2", "\t1\t2"),
    ],
    ids=["glove", "fasttext", "windows", "gzip", "zip", "UTF-16", "tabs and CR"],
)
def test_vector_files(write, content):
    found = vectors.static_vectors(str(write("v", content))).lookup(
        ["Yes", ". . .", "route 66", "``", "absent"]
    )
    assert {word: vector.tolist() for word, vector in found.items()} == {
        "Yes": [1, 2, 3],
        ". . .": [4, 5, 6],
        "route 66": [7, 8, 9],
        "``": [0, 0, 1],
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [("short 1 2", "v:6: expected a word and 3"), ("bad 1 x 3", "v:6: "), ("bad 1 nan 3", "v:6: ")],
)
def test_a_bad_row_is_named(write, row, message):
    with pytest.raises(dt.InputError, match=message):
        vectors.static_vectors(str(write("v", GLOVE + row))).lookup(["yes"])


def test_the_cache_is_used_until_the_file_changes(write, monkeypatch):
    path = str(write("v", "a 1 2\n"))
    vectors.static_vectors(path).lookup(["a"])
    with monkeypatch.context() as patch:
        patch.delattr(vectors, "read_vectors")
        assert vectors.static_vectors(path).lookup(["a"])["a"].tolist() == [1, 2]
    write("v", "a 3 4\n")
    assert vectors.static_vectors(path).lookup(["a"])["a"].tolist() == [3, 4]


def test_an_unseen_word_gets_its_vector_while_the_source_lasts(write, tmp_path):
    path = write("v", GLOVE + "aye 1 2 3\n")
    trained = dt.fit(
        "classify",
        examples("classify"),
        vectors=path,
        model="tag-hyper",
        out=tmp_path / "model",
        **TINY,
    )
    assert trained.network.encoder.words.weight[trained.collator.words.ids(["yes"])].tolist() == [
        [1, 2, 3]
    ]
    assert 0 < trained.metrics["vector_coverage"] < 1
    trees = [T(f"(S (A {word}) (B no))") for word in ("yes", "aye", "zzz")]
    yes, aye, unknown = dt.load(tmp_path / "model").embed(trees)
    assert np.array_equal(yes, aye)
    assert not np.allclose(aye, unknown)

    moved = path.rename(tmp_path / "moved")
    with pytest.raises(dt.InputError, match=r"vectors are gone \(.*No such file.*--vectors"):
        dt.load(tmp_path / "model")
    without = dt.load(tmp_path / "model", vectors="none")
    assert np.array_equal(without.embed(trees), [yes, unknown, unknown])
    write("v", GLOVE + "aye 3 2 1\n")
    with pytest.raises(dt.InputError, match=r"with the vectors v@\w+, but these are v@.*--vectors"):
        dt.load(tmp_path / "model")
    assert np.array_equal(dt.load(tmp_path / "model", vectors=moved).embed(trees)[1], aye)


ROWS = {"yes": [1.0, 2.0, 3.0], "café": [-1.0, 0.5, 0.25], "猫": [0.0, 0.0, 0.0], "7": [7, 8, 9]}


def word2vec(rows=ROWS, end=b"\n"):
    records = (
        word.encode(errors="surrogateescape") + b" " + np.array(row, "<f4").tobytes() + end
        for word, row in rows.items()
    )
    return b"%d 3\n" % len(rows) + b"".join(records)


def looked_up(path, words):
    found = vectors.static_vectors(str(path)).lookup(list(words))
    return {word: vector.tolist() for word, vector in found.items()}


@pytest.mark.parametrize(
    "content",
    [word2vec(), word2vec(end=b""), gzip.compress(word2vec()), zipped(word2vec(), "model.bin")],
    ids=["original", "gensim", "gzip", "zip"],
)
def test_binary_word2vec(write, content):
    assert looked_up(write("v", content), [*ROWS, "absent"]) == ROWS


def test_binary_numbers_may_hold_spaces_and_line_ends(write):
    rows = {"a": np.frombuffer(b"\n \n\x3f \r\n\xbf1 2\x3e", "<f4").tolist(), "b": [1, 2, 3]}
    assert looked_up(write("v", word2vec(rows)), rows) == rows


def test_text_below_a_header_is_not_taken_for_binary(write):
    assert looked_up(write("v", "2 3\n新 猫 1 2 3\né 4 5 6\n"), ["新 猫", "é"]) == {
        "新 猫": [1, 2, 3],
        "é": [4, 5, 6],
    }


def test_a_binary_word_that_was_cut_within_a_character_is_counted(write, caplog):
    assert looked_up(write("v", word2vec(ROWS | {"caf\udcc3": [1, 1, 1]})), ROWS) == ROWS
    assert "left out 1 of 5 words" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (word2vec()[:-5], "damaged at word 4 of 4"),
        (word2vec(ROWS | {"bad": [1, np.nan, 1]}), "damaged at word 5 of 5"),
        (word2vec() + b"more 1234", "goes on after its 4 words"),
        ((793712314).to_bytes(4, "little") + bytes(50), "fastText .bin model"),
        (gzip.compress(GLOVE.encode())[:-9], "damaged"),
        (zipped(b"a 1 2\ncaf\xe9 3 4\n"), "v:2: .*not UTF-8"),
        ("", "empty"),
        ("just some words\n", "v:1: expected a word and its numbers"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_is_refused_by_name(write, content, message):
    with pytest.raises(dt.InputError, match=message):
        looked_up(write("v", content), ["yes"])


def source_of(path):
    return word_source(WordSettings(vectors=str(path)), torch.device("cpu"))


def long_file(middle):
    """Longer than a mebibyte on each side of the row that differs."""
    filler = "".join(f"{'w' * 1000}{n} 1 2 3\n" for n in range(1100))
    return f"{GLOVE}{filler}aye {middle} 2 3\n{filler}"


def test_a_change_anywhere_in_the_file_is_reported(write, tmp_path, caplog):
    path = write("v", long_file(1))
    dt.fit("classify", examples("classify"), vectors=path, out=tmp_path / "model", epochs=1)
    trees = [T("(S (A aye) (B no))")]
    dt.load(tmp_path / "model", vectors=write("copy", long_file(1))).predict(trees)
    assert "was trained with the vectors" not in caplog.text
    before = path.stat()
    os.utime(write("v", long_file(9)), ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(dt.InputError, match="was trained with the vectors"):
        dt.load(tmp_path / "model")
    assert looked_up(path, ["aye"]) == {"aye": [9, 2, 3]}


def test_signatures_of_format_1_are_understood(write):
    data = long_file(1).encode()
    ends = hashlib.sha256(data[: 2**20] + data[-(2**20) :] + str(len(data)).encode())
    recorded = f"old-name.txt@{ends.hexdigest()[:12]}"
    assert source_of(write("v", data)).matches(recorded)
    assert not source_of(write("v", data + b"z 1 2 3\n")).matches(recorded)
    assert not source_of(write("v", data)).matches(None)
    assert source_of("none").matches(None)
    assert not source_of("none").matches(recorded)


def test_a_named_place_that_is_missing_or_does_not_fit_is_an_error(write, tmp_path, cli):
    path = write("v", GLOVE)
    dt.fit("classify", examples("classify"), vectors=path, out=tmp_path / "model", epochs=1)
    trees = write("trees.txt", "(S (A yes) (B no))\n")
    printed = cli("predict", tmp_path / "model", trees, "--vectors", tmp_path / "typo", code=2)
    assert "typo: No such file" in printed.err
    printed = cli("predict", tmp_path / "model", trees, "--vectors", write("w", "a 1 2\n"), code=2)
    assert "has 2 numbers a word, not 3" in printed.err


@pytest.mark.parametrize("mode", ["default", "floret"])
def test_a_spacy_folders_vectors_are_spacys_own(tmp_path, mode):
    import spacy

    nlp, table = spacy.blank("en"), np.random.default_rng(0).normal(size=(50, 3)).astype("f4")
    options = (
        {"minn": 2, "maxn": 3, "hash_count": 2} if mode == "floret" else {"keys": ["a", "cat"]}
    )
    nlp.vocab.vectors = spacy.vectors.Vectors(
        strings=nlp.vocab.strings, data=table, mode=mode, **options
    )
    nlp.to_disk(tmp_path)
    found = looked_up(f"spacy:{tmp_path}", ["cat", "unheard"])
    assert list(found) == ["cat", "unheard"][: 1 + (mode == "floret")]
    for word, vector in found.items():
        assert vector == pytest.approx(nlp.vocab.get_vector(word).tolist())
        assert any(vector)
