"""The index and its two commands, against embed and brute force."""

import ast
import json
import os
import shutil
import tracemalloc
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import dgl_treelstm as dt
from dgl_treelstm.tasks.retrieval import cosines
from dgl_treelstm.tasks.runner import TaskRunner
from dgl_treelstm.tools.indexing.duplicates import alike_pairs

from .helpers import json_lines
from .test_retrieve import SMALL, programs

FILES = {
    "a.py": "import os\n\n\ndef größe(x):\n    return x * 2 + 1\n\n\nclass A:\n    @property\n"
    "    def outer(self):\n        def inner(y):\n            del y\n        return inner\n",
    "empty.py": "",
    "pkg/b.py": "\n\n\x0c\nasync def other(x):\n    assert x % 2\n",
    "pkg/broken.py": "x = 1\ndef f(:\n",
    "pkg/copy.py": "# A comment.\r\n\r\ndef größe(x):\r\n    return x*2 + 1\r\n",
    "pkg/no_function.py": "x = 1\n",
    "pkg/not_text.py": b"\0\1\2\xff\xfe\0\x80" * 9,
    "pkg/notes.txt": "def not_python(): pass",
}
QUICK = {"engine": "planned"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for seed in (0, 1):
        dt.fit("retrieve", programs(range(3)), seed=seed, **SMALL).save(folder / str(seed))
    return folder


@pytest.fixture
def model(models):
    return dt.load(models / "0", **QUICK)


@pytest.fixture
def code(write, tmp_path):
    for name, text in FILES.items():
        write(f"code/{name}", text)
    return tmp_path / "code"


@pytest.fixture
def index(model, code, tmp_path):
    return dt.Index.build(model, code, tmp_path / "code.index", unit="function")


def test_each_function_has_the_place_and_the_vector_that_ast_and_embed_give(index, model, said):
    nodes = [
        (name, node)
        for name in ("a.py", "pkg/b.py", "pkg/copy.py")
        for node in ast.walk(ast.parse(FILES[name]))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    assert list(index) == [
        {"file": name, "line": node.lineno, "end_line": node.end_lineno, "name": node.name}
        for name, node in nodes
    ]
    expected = model.embed([dt.from_ast(node) for _, node in nodes])
    np.testing.assert_allclose(index.vectors, expected, atol=1e-5)


def test_what_cannot_be_read_is_named_and_skipped_each_time(cli, models, code, tmp_path):
    (code / "dangling.py").symlink_to(code / "nothing")
    for _ in range(2):
        said = cli("index", models / "0", code, "--out", tmp_path / "i", "--engine=planned").err
        for name in ("dangling.py", "empty.py", "pkg/broken.py:2", "pkg/not_text.py"):
            assert f"warning: skipped {code / name}" in said
        assert "passed over 1 files that are not python: .txt" in said
        assert "4 examples" in said


def test_functions_of_other_languages(tmp_path, write):
    pytest.importorskip("tree_sitter_cpp")
    text = "int x;\nchar *&A::one(int a)\n{ return a; }\n\nint main() { one(2); }\n"
    settings = SMALL | {"parser": "tree-sitter:cpp", "unit": "function", "cell": "binary"}
    model = dt.fit("retrieve", file := write("a.cpp", text), **settings)
    found = dt.Index.build(model, file, tmp_path / "i")
    assert [(*row.values(),) for row in found] == [
        (str(file), 2, 3, "one"),
        (str(file), 5, 5, "main"),
    ]
    assert next(found.search(["int main() { one(2); }"]))["matches"][0]["name"] == "main"


def test_the_commands_rank_rows_as_embed_does(cli, models, model, write, tmp_path):
    texts = [f"a = b {operator} 2" for operator in ("+", "-", "*", "/")] + ["del a", "a = ("]
    table = write("rows.tsv", "\n".join(["text\tlabel", *(f"{text}\tx" for text in texts)]))
    cli("index", models / "0", table, "--out", tmp_path / "i", "--engine=planned")
    *rows, last = json_lines(
        cli("search", tmp_path / "i", table, "--top=3", "--engine=planned").out
    )
    vectors = model.embed(texts[:-1])
    for line, (row, scores) in enumerate(zip(rows, vectors @ vectors.T, strict=True), 2):
        assert (row["line"], row["text"]) == (line, texts[line - 2])
        assert row["matches"] == [
            {"file": str(table), "line": n + 2, "end_line": n + 2, "text": texts[n]}
            | {"score": pytest.approx(scores[n], abs=1e-5)}
            for n in np.argsort(-scores)[:3]
        ]
    assert last["error"].startswith(f"{table}:7")


def test_duplicates_are_all_pairs_but_a_function_and_its_own_part(cli, index, tmp_path):
    rows = json_lines(cli("search", tmp_path / "code.index", "--duplicates").out)
    assert [place["file"] for place in rows[0]["pair"]] == ["a.py", "pkg/copy.py"]
    assert rows[0]["score"] == pytest.approx(1, abs=1e-5)
    assert len(rows) == 9
    assert ["outer", "inner"] not in [[place["name"] for place in row["pair"]] for row in rows]
    assert index.duplicates(min_nodes=100) == []
    assert "either a file" in cli("search", tmp_path / "code.index", code=2).err


def test_search_explains_its_results_and_spares_its_inputs(cli, index, code, tmp_path):
    search = ("search", tmp_path / "code.index", "--top=1", "--engine=planned")
    for number, queries in enumerate(("--duplicates", code / "pkg/b.py")):
        assert cli(*search, queries, "--explain", page := tmp_path / f"{number}.json").out
        assert len(json.loads(page.read_text())["examples"]) == 1
    assert "also an input" in cli(*search, "--duplicates", "--explain", code / "a.py", code=2).err


@pytest.mark.parametrize("top", [1, 7, 5000])
def test_blocks_change_no_result(monkeypatch, top):
    monkeypatch.setattr(cosines, "BLOCK", 50)
    rng = np.random.default_rng(0)
    vectors, inner = rng.normal(size=(60, 8)).astype(np.float32), rng.integers(3, size=60)
    products, chosen = vectors @ vectors.T, np.flatnonzero(rng.random(60) < 0.8)
    assert (
        cosines.nearest(vectors[:9], vectors, top)[1] == np.argsort(-products[:9])[:, :top]
    ).all()
    assert (cosines.nearest(vectors[:1], vectors, top)[1] == np.argsort(-products[0])[:top]).all()
    pairs = [[a, b] for a, b in combinations(chosen.tolist(), 2) if b > a + inner[a]]
    pairs.sort(key=lambda pair: -products[*pair])
    assert alike_pairs(vectors, chosen, inner, top)[1].tolist() == pairs[:top]


def test_a_search_holds_only_a_block(monkeypatch):
    monkeypatch.setattr(cosines, "BLOCK", 10_000)
    vectors = np.ones((100_000, 2), np.float32)
    tracemalloc.start()
    cosines.nearest(vectors[:10], vectors, 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400_000  # All the products take 4,000,000 bytes.


def test_an_update_encodes_changed_files_only_and_equals_a_new_index(
    index, model, code, write, tmp_path, monkeypatch, said
):
    write("code/pkg/b.py", "def changed(): pass")
    write("code/new.py", "def new(): pass")
    (code / "a.py").unlink()
    index.duplicates()
    assert sum("has changed since it was indexed" in note for note in said()) == 2
    fresh, encoded = dt.Index.build(model, code, tmp_path / "fresh", unit="function"), []
    vectors = TaskRunner.embed
    monkeypatch.setattr(TaskRunner, "embed", lambda *a: encoded.extend(a[1]) or vectors(*a))
    updated = dt.Index.build(model, code, tmp_path / "code.index")
    assert [example.relative_path for example in encoded] == ["new.py", "pkg/b.py"]
    assert (list(updated), updated.skipped) == (list(fresh), fresh.skipped)
    np.testing.assert_allclose(updated.vectors, fresh.vectors, atol=1e-5)
    assert (len(index), index[0]["file"]) == (5, "a.py")  # An open index stays whole.
    dt.Index.build(model, code, tmp_path / "code.index", encoding="utf-8")
    assert len(encoded) == 5


def test_an_interrupted_update_leaves_the_old_index(
    index, model, code, write, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = (tmp_path / "code.index").read_bytes()
    write("code/z.py", "def z(): pass")
    monkeypatch.setattr("dgl_treelstm.tools.indexing.index_file.asdict", interrupt)
    with pytest.raises(KeyboardInterrupt):
        dt.Index.build(model, code, tmp_path / "code.index")
    assert (tmp_path / "code.index").read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"code", "code.index"}


def test_an_index_finds_its_model_and_refuses_another(cli, models, code, tmp_path):
    shutil.copytree(models / "0", tmp_path / "old" / "model")
    cli("index", tmp_path / "old/model", code, "--out", tmp_path / "old/i", "--engine=planned")
    new = (tmp_path / "old").rename(tmp_path / "new")
    search = ("search", new / "i", code / "a.py", "--engine=planned")
    assert json.loads(cli(*search).out)["matches"][0]["file"] == "a.py"
    shutil.rmtree(new / "model")
    assert "--model-dir" in cli(*search, code=2).err
    cli(*search, "--model-dir", models / "0")
    shutil.copytree(models / "1", new / "model")
    assert "made by another model" in cli(*search, code=2).err


def test_nothing_else_is_replaced_unasked(index, models, model, code, write, tmp_path):
    path, other = tmp_path / "code.index", dt.load(models / "1", **QUICK)
    for message, arguments, options in [
        ("made by another model", (other, code, path), {}),
        ("is of each function", (model, code, path), {"unit": "example"}),
        ("is of .*code:", (model, code / "pkg", path), {}),
        ("is not an index", (model, code, write("mine.txt", "notes")), {}),
        ("is not an index", (model, code, code / "a.py"), {"overwrite": True}),
        ("no function to index", (model, ["x = 1"], path), {"unit": "function", "overwrite": True}),
    ]:
        with pytest.raises(dt.InputError, match=message):
            dt.Index.build(*arguments, **options)
    assert len(dt.Index(path)) == 5
    assert len(dt.Index.build(other, code, path, overwrite=True)) == 4


def test_numpy_opens_an_index_and_a_damaged_one_is_refused(index, write, tmp_path):
    assert (np.load(tmp_path / "code.index", mmap_mode="r") == index.vectors).all()
    data = (tmp_path / "code.index").read_bytes()
    for damaged in (b"", data[:-9], data[:200] + data[204:], data[:-40] + b"?" + data[-39:]):
        with pytest.raises(dt.InputError, match=r"no index|damaged"):
            dt.Index(write("damaged", damaged))


def test_an_update_encodes_anew_with_a_parser_that_may_have_changed(write, tmp_path):
    order = {"step": 1}

    def letters(texts):
        leaves = (" ".join(f"(L {x})" for x in text[:: order["step"]]) for text in texts)
        return [dt.Tree.from_brackets(f"(W {each})") for each in leaves]

    rows = [("abc", "x"), ("cab", "y")] * 4
    model = dt.fit("classify", rows, parser=letters, cell="binary", epochs=1, **QUICK)
    file, path = write("words.txt", "abc\nbca\n"), tmp_path / "i"
    before = dt.Index.build(model, file, path).vectors.copy()
    order["step"] = -1
    after, expected = dt.Index.build(model, file, path).vectors, model.embed(file)
    np.testing.assert_allclose(after, cosines.unit_length(expected), atol=1e-6)
    assert not np.allclose(after, before, atol=1e-4)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of maps")
@pytest.mark.parametrize("changed", ["a.py", "pkg/copy.py"])
def test_the_old_index_is_unmapped_before_it_is_replaced(model, code, changed, monkeypatch, said):
    path, replace, mapped = code.parent / "i", Path.replace, []
    dt.Index.build(model, code, path, unit="function")
    (code / changed).write_text("def new(): pass")

    def spy(scratch, target):
        mapped.append(f"{path}\n" in Path("/proc/self/maps").read_text())
        return replace(scratch, target)

    monkeypatch.setattr(Path, "replace", spy)
    dt.Index.build(model, code, path)
    assert (mapped, "6 unchanged" in said()[-1]) == ([False], True)


def test_a_files_name_need_not_be_utf8(cli, models, write, tmp_path):
    name = os.fsdecode(b"caf\xe9.py")
    folder, index = write(f"latin/{name}", "x = 1\n").parent, tmp_path / "i"
    run, engine = models / "0", "--engine=planned"
    cli("index", run, folder, "--out", index, engine)
    for page in ("x.html", "x.json"):
        (row,) = json_lines(cli("search", index, folder, "--explain", tmp_path / page, engine).out)
        assert (row["file"], row["matches"][0]["file"]) == (name, name)
    assert name in json.loads((tmp_path / "x.json").read_text())["examples"][0]["file"]
    assert json.loads(cli("predict", run, folder, engine).out)["file"] == name
