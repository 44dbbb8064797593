import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm import InputError
from dgl_treelstm.support.files import replacing, write_rows, write_text
from dgl_treelstm.support.outputs import Output, check_output
from dgl_treelstm.support.precision import has_fast_bfloat16
from dgl_treelstm.tools.cli.main import parser

from .helpers import ROOT, TINY, examples


def test_an_input_is_no_output_by_any_name(write, tmp_path, monkeypatch):
    given, other = write("data/deep/a.txt", "a"), write("b.txt", "")
    (tmp_path / "soft").symlink_to(given)
    (tmp_path / "hard").hardlink_to(given)
    with given.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        for source in (given, tmp_path / "data", "-"):
            for out in (given, tmp_path / "soft", tmp_path / "hard"):
                with pytest.raises(InputError, match="also an input"):
                    check_output(out, Output.PAGE, None, "missing", source)
            for out in (other, tmp_path / "data/new", os.devnull):
                check_output(out, Output.PAGE, source, os.devnull)


@pytest.mark.parametrize("out", [".", "", "new/"])
def test_a_folder_is_no_output(out):
    with pytest.raises(InputError, match="a folder"):
        check_output(out, Output.PAGE)


def test_links_and_permissions_stay(write, tmp_path):
    target, link = write("elsewhere/a", "old"), tmp_path / "link"
    target.chmod(0o640)
    link.symlink_to(target)
    write_text(link, "new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)
    write_text(tmp_path / ("n" * 250), "new")
    assert (tmp_path / ("n" * 250)).stat().st_mode == write("plain", "").stat().st_mode


def test_rows_go_through_a_named_pipe(tmp_path):
    pipe, rows = tmp_path / "pipe", np.eye(3, dtype=np.float32)
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        write_rows(pipe, [rows[:1], rows[1:]])
    assert np.array_equal(np.load(BytesIO(received.result())), rows)
    assert pipe.is_fifo()


def test_redirected_standard_output_is_added_to(write):
    code = "from dgl_treelstm.support.files import write_text; write_text('/dev/stdout', 'new')"
    path = write("log", "old ")
    with path.open("a") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
    assert path.read_text() == "old new"


def test_a_failure_names_the_users_path_and_keeps_the_old_file(write, tmp_path):
    path = write("a", "old")
    with pytest.raises(OSError) as full, replacing(path):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert full.value.filename == str(path)
    for out, kind in ((path / "b", NotADirectoryError), (tmp_path, IsADirectoryError)):
        with pytest.raises(kind) as refused:
            write_text(out, "new")
        assert refused.value.filename == str(out)
    assert (os.listdir(tmp_path), path.read_text()) == (["a"], "old")


def test_bfloat16_counts_only_on_the_cards_that_have_it(monkeypatch):
    t4, a100 = SimpleNamespace(major=7), SimpleNamespace(major=8)
    monkeypatch.setattr(torch.version, "hip", None)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda on: [t4, a100][on.index])
    found = [has_fast_bfloat16(torch.device(name)) for name in ("cuda:0", "cuda:1", "mps")]
    assert found == [False, True, False]


@pytest.fixture(scope="module")
def writers(tmp_path_factory):
    """Every way to write a file that the user names, and the folder of the model behind them."""
    pytest.importorskip("onnxruntime")
    pytest.importorskip("torch", minversion="2.9", reason="export needs torch 2.9")
    run = tmp_path_factory.mktemp("writers") / "run"
    rows = examples("classify", 12)
    model = dt.fit("classify", rows, out=run, engine="planned", cell="child-sum", **TINY)
    trees = [tree for tree, _ in rows]
    (data := run.parent / "trees.txt").write_text(trees[1].to_brackets())

    def command(name):
        def write(out):
            arguments = parser().parse_args(
                [name, str(run), str(data), "--engine=planned", "--out", str(out)]
            )
            arguments.run(arguments)

        return write

    return {
        "x.onnx": model.export,
        "x.index": lambda out: dt.Index.build(model, trees, out, overwrite=True),
        "x.npy": command("embed"),
        "x.json": command("explain"),
        "x.html": dt.explain(model, trees[:2]).save,
        "x.svg": lambda out: dt.draw(trees, out),
        "x.png": lambda out: dt.learning_curve(model, out),
        "collator.json": dt.Collator.from_trees(trees).save,
        "words.json": dt.Vocabulary(["a", 'b"\n']).save,
    }, run


def test_a_writer_replaces_its_own_kind_of_file_and_no_other(writers, write, tmp_path):
    writers, run = writers
    for name, writer in [*writers.items()] * 2:
        writer(tmp_path / name)
    np.save(tmp_path / "labels.npy", np.arange(3))
    others = [tmp_path / "labels.npy", *run.glob("[a-z]*"), *(tmp_path / name for name in writers)]
    for name, text in {
        "notes.csv": "a,b\n",
        "mine.html": "<!doctype html><p>Mine",
        "mine.svg": '<svg xmlns="http://www.w3.org/2000/svg"></svg>',
        "mine.json": '["a", "b"]',
        "mine.onnx": "\x08\x09\x12\x07pytorch",
    }.items():
        others.append(write(name, text))
    before = [path.read_bytes() for path in others]
    for name, writer in writers.items():
        for path in others:
            # The command explain also writes pages.
            if path.name != name and (name, path.name) != ("x.json", "x.html"):
                with pytest.raises(InputError, match="never replaced"):
                    writer(path)
    assert [path.read_bytes() for path in others] == before


@pytest.mark.parametrize("name", ["curves.svg", "curves.pdf"])
def test_a_plot_of_any_format_is_written_again(writers, name, tmp_path):
    writers[0]["x.png"](tmp_path / name)
    assert Output.PLOT.describes(tmp_path / name)


def test_what_the_last_release_wrote_is_known_as_ours():
    stored = ROOT / "tests" / "saved_models"
    for kind, pattern in {
        Output.ONNX: "*.onnx",
        Output.INDEX: "*.index",
        Output.COLLATOR: "collator.json",
        Output.CONFIG: "config.json",
        Output.METRICS: "metrics.json",
        Output.CHECKPOINT: "checkpoint.safetensors",
    }.items():
        assert {kind.describes(file) for file in stored.rglob(pattern)} == {True}, kind
