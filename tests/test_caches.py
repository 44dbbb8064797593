import dataclasses
import hashlib
import os
import runpy
import shutil

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.data import cache as corpus_cache
from dgl_treelstm.data.corpus import corpus_in_memory, open_corpus, write_corpus, write_info
from dgl_treelstm.data.reading.examples import Example
from dgl_treelstm.data.vectors.vectors import static_vectors
from dgl_treelstm.support import cached_folders, hashes
from dgl_treelstm.support.cached_folders import cached_entry
from dgl_treelstm.support.database import remembered, storing
from dgl_treelstm.support.files import cache_folder, read_json

from .helpers import ROOT, T, needs_english


def test_several_labels_come_back_as_a_tuple(tmp_path):
    labels = [("a", "b"), (), ("a",), "a", 1.0]
    examples = [Example((T("(A a)"),), label, "f", 1) for label in labels]
    write_info(tmp_path, write_corpus(examples, "name", tmp_path))
    for corpus in (corpus_in_memory(examples, "name"), open_corpus(tmp_path)):
        assert (list(corpus), corpus.labels) == (examples, labels)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DGL_TREELSTM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def table(word):
    return "tree,label\n" + f"(S (A {word}) (B b)),x\n(S (A c) (B b)),y\n" * 3


def trained_words(path):
    model = dt.fit("classify", path, examples_of_both_labels(), hidden_width=4, epochs=1)
    model.save(path.parent / "model")
    return set(read_json(path.parent / "model" / "vocabularies.json")["words"])


def examples_of_both_labels():
    return [(T("(S (A c) (B b))"), label) for label in "xy"]


def flip(path, at):
    """Change one byte, and keep the size and the date."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("undone", [False, True])
def test_a_file_edited_while_it_is_prepared_leaves_no_wrong_entry(write, monkeypatch, undone):
    path, real = write("a.csv", table("old")), corpus_cache.write_corpus

    def meanwhile(items, *rest):
        write("a.csv", table("new"))
        about = real(
            [dataclasses.replace(item, inputs=(T("(S (A new) (B b))"),)) for item in items], *rest
        )
        if undone:
            write("a.csv", table("old"))
        return about

    with monkeypatch.context() as patch:
        patch.setattr(corpus_cache, "write_corpus", meanwhile)
        trained_words(path)
    assert trained_words(write("a.csv", table("old"))) == {"old", "b", "c"}


@pytest.mark.parametrize("name", ["records", "index", "info.json"])
def test_a_damaged_corpus_is_rebuilt(write, cache, caplog, name):
    caplog.set_level("INFO", "dgl_treelstm")
    path = write("a.csv", table("a"))
    trained_words(path)
    whole = {file: file.read_bytes() for file in cache.glob(f"corpora/*/{name}")}
    for file in whole:
        flip(file, 8)
    assert trained_words(path) == {"a", "b", "c"}
    assert {file: file.read_bytes() for file in whole} == whole
    assert caplog.text.count("is rebuilt") == len(whole) > 0
    assert "from the cache" not in caplog.text
    trained_words(path)
    assert "from the cache" in caplog.text


def test_damaged_vectors_are_rebuilt(write, cache):
    path = str(write("v", "a 1.25 2.5\n"))
    static_vectors(path).lookup(["a"])
    (file,) = cache.glob("vectors/*/*.sqlite")
    flip(file, file.read_bytes().index(np.float32([1.25, 2.5]).tobytes()) + 2)
    assert static_vectors(path).lookup(["a"])["a"].tolist() == [1.25, 2.5]


def test_a_model_outlives_its_cache(write, cache):
    vectors = static_vectors(str(write("v", "a 1 2\nb 3 4\n")))
    vectors.lookup(["a"])
    shutil.rmtree(cache)
    assert vectors.lookup(["b"])["b"].tolist() == [3, 4]


def shouted(texts):
    return [text.upper().encode() for text in texts]


@storing()
def test_only_missing_results_are_computed(tmp_path):
    asked = []
    for texts in (["a", "b", "a"], ["c", "b"], ["a", "c"]):
        found = remembered(tmp_path / "t", texts, lambda new: asked.append(new) or shouted(new))
        assert found == shouted(texts)
    assert asked == [["a", "b"], ["c"]]


@storing()
def test_no_damaged_byte_of_a_table_changes_a_result(tmp_path):
    path, texts = tmp_path / "t", ["first text", "second text"]
    remembered(path, texts, shouted)
    whole = path.read_bytes()
    for at in [at for at, byte in enumerate(whole) if byte][::5]:
        path.write_bytes(whole)
        flip(path, at)
        assert remembered(path, texts, shouted) == shouted(texts), at


def test_a_failed_build_leaves_no_entry(write):
    source = write("a", "a")

    def broken(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached_entry("things", [source], 1, broken)
    folder, reused = cached_entry("things", [source], 1, lambda new: (new / "whole").touch())
    assert ([file.name for file in folder.iterdir()], reused) == (["whole"], False)


def test_a_large_files_hash_is_remembered_only_until_it_is_written(write, monkeypatch):
    monkeypatch.setattr(hashes, "_LARGE", 1)
    monkeypatch.setattr(hashes, "_SETTLED_SECONDS", -1)
    path = write("a", "abc")
    hashes.file_digest(path)
    with monkeypatch.context() as patch:
        patch.delattr(hashes, "_sha256")
        assert hashes.file_digest(path) == hashlib.sha256(b"abc").hexdigest()
    flip(path, 1)
    assert hashes.file_digest(path) == hashlib.sha256(b"acc").hexdigest()


def test_work_goes_on_where_the_cache_cannot_be_written(write, monkeypatch, caplog):
    monkeypatch.setenv("DGL_TREELSTM_CACHE", str(write("a-file", "") / "cache"))
    assert trained_words(write("a.csv", table("a"))) == {"a", "b", "c"}
    assert caplog.text.count("the cache cannot be written") == 1


def test_a_change_to_the_code_that_reads_data_retires_the_cache(tmp_path, monkeypatch):
    copy = tmp_path / "package"
    shutil.copytree(ROOT / "dgl_treelstm", copy, ignore=shutil.ignore_patterns("__pycache__"))

    def code():
        path = str(copy / "support" / "hashes.py")
        return runpy.run_path(path, run_name=hashes.__name__)["DATA_CODE"]

    digests = [code()]
    assert digests == [hashes.DATA_CODE]
    for package in ("support", "trees/phrases", "data", "data/formats", "data/parsing", "datasets"):
        with max((copy / package).glob("*.py")).open("a") as file:
            file.write("CHANGED = True\n")
        digests.append(code())
    assert len(set(digests)) == len(digests)

    reused = []
    for digest in (digests[0], digests[0], digests[1]):
        monkeypatch.setattr(cached_folders, "DATA_CODE", digest)
        reused.append(cached_entry("things", [], 1, lambda _: None)[1])
    assert reused == [False, True, False]


def test_training_skips_rows_that_do_not_parse_only_when_asked(write):
    path = write("a.csv", "text,label\n" + "a + b,x\nf(c),y\n" * 3 + "1 +,x\n")
    options = {"parser": "python", "hidden_width": 4, "epochs": 1}
    with pytest.raises(dt.InputError, match=r"a\.csv:8"):
        dt.fit("classify", path, **options)
    assert dt.fit("classify", path, skip_invalid=True, **options).metrics["skipped"] == 1


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@needs_english
@pytest.mark.parametrize("encoder", [False, True])
def test_only_training_stores_anything(cli, write, cache, tmp_path, encoder):
    settings = {"hidden_width": 8, "epochs": 1, "engine": "planned", "cell": "child-sum"}
    if encoder:
        pytest.importorskip("transformers")
        from . import tiny_encoders

        tiny_encoders.write("bert", tmp_path / "bert")
        settings |= {"vectors": f"hf:{tmp_path / 'bert'}"}
    rows = [(f"The cat {verb} here.", verb) for verb in ("sleeps", "purrs")] * 3
    model = dt.fit("classify", rows, out=(run := tmp_path / "run"), **settings)
    stored = contents(cache)
    assert any(b"purrs" in data for data in stored.values())
    assert bool(list(cache.glob("features/*"))) == encoder

    asked = write("asked.csv", "text,label\nMy secret dog barks.,purrs\n")
    index, engine = tmp_path / "index", "--engine=planned"
    cli("predict", run, asked, engine)
    cli("evaluate", run, asked, engine)
    cli("embed", run, asked, engine, "--out", tmp_path / "x.npy")
    cli("explain", run, asked, engine, "--out", tmp_path / "x.html")
    cli("index", run, asked, engine, "--out", index)
    cli("search", index, asked, engine)
    model.collator(["Another secret."])
    model.predict(dt.parse(["A third secret."]))
    if not encoder:
        pytest.importorskip("onnxruntime")
        model.export(tmp_path / "x.onnx")
        cli("predict", tmp_path / "x.onnx", asked)
    assert contents(cache) == stored


def test_the_requests_that_earlier_releases_kept_are_deleted(write):
    old = [write(f"cache/{name}/{'0a' * 16}.sqlite", "secret") for name in ("parses", "features")]
    mine = write("cache/features/mine.sqlite", "mine")
    cache_folder("code")
    assert [file.exists() for file in (*old, mine)] == [False, False, True]


def test_one_command_shows_and_clears_the_cache_and_spares_other_files(cli, write, cache):
    trained_words(write("a.csv", table("a")))
    static_vectors(str(write("v", "a 1 2\n"))).lookup(["a"])
    write(f"cache/parses/{'0a' * 16}.db", "x" * 2_500_000)
    kept = {write(f"cache/{name}", "mine") for name in ("a", "code/a.py", "datasets/trec/a")}
    lines = cli("cache").out.splitlines()
    assert (lines[0], lines[2].split()[:3]) == (str(cache), ["parses", "2.5", "MB"])
    assert "2.5" not in cli("cache", "--clear").out
    assert set(contents(cache)) == kept
