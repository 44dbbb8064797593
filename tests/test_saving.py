"""Nothing is lost, and what loads is what was saved."""

import itertools
import linecache
import os
import shutil
import sys
from pathlib import Path

import pytest

import dgl_treelstm as dt

from . import own_parts
from .helpers import TINY, as_jsonl, examples, flags, triples
from .own_cells import MeanCell
from .own_tasks import Ranked
from .releases.runs import ROWS as ROWS_OF_RELEASE

ROWS = examples("classify", 12)
TREES = [tree for tree, _ in ROWS[:2]]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("run") for _ in range(2)]
    for seed, folder in enumerate(folders):
        dt.fit("classify", ROWS[::-1] if seed else ROWS, out=folder, seed=seed, **TINY)
    return folders


@pytest.fixture
def run(runs, tmp_path):
    return shutil.copytree(runs[0], tmp_path / "run")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("flag", ["--overwrite", "--resume", "--plot"])
@pytest.mark.parametrize("name", ["log.csv", "config.json", "metrics.json", "model.safetensors"])
def test_a_users_file_is_never_replaced(name, flag, cli, write):
    data, mine = write("a.jsonl", as_jsonl("classify", ROWS)), write(f"mine/{name}", '{"a": 1}')
    printed = cli("train", "classify", "--train", data, "--out", mine.parent, flag, code=2)
    assert f"{name}: this file is not part of a run" in printed.err
    assert contents(mine.parent) == {name: b'{"a": 1}'}


def test_saving_spares_another_programs_model(run, write):
    mine = write("bert/config.json", '{"model_type": "bert"}')
    with pytest.raises(dt.InputError, match="never replaced"):
        dt.load(run).save(mine.parent)
    assert list(contents(mine.parent)) == ["config.json"]


def test_the_old_run_stays_until_the_new_one_is_whole(run):
    before = contents(run)
    with pytest.raises(dt.TrainingError, match="earlier run is untouched"):
        dt.fit("classify", ROWS, out=run, overwrite=True, learning_rate=1e30, batch_size=2, **TINY)

    def interrupt(end):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dt.fit("classify", ROWS, out=run, overwrite=True, seed=5, callbacks=[interrupt], **TINY)
    assert contents(run) == before
    model = dt.fit("classify", ROWS, out=run, resume=True, seed=5, **TINY)
    assert dt.load(run).predict(TREES) == model.predict(TREES)
    assert {path.name for path in run.iterdir()} == before.keys()


def test_a_save_that_is_killed_at_any_point_leaves_one_of_the_two_models(runs, run, monkeypatch):
    """A copy of the folder before each change to it is what a kill there would leave."""
    old, new = map(dt.load, runs)
    copies, busy = [], []

    def watched(change):
        def act(*arguments, **options):
            if not busy:
                busy.append(True)
                copies.append(shutil.copytree(run, run.parent / f"copy {len(copies)}"))
                busy.clear()
            return change(*arguments, **options)

        return act

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir", "fsync"):
            patch.setattr(os, name, watched(getattr(os, name)))
        new.save(run)
    wanted = [(model.predict(TREES), model.metrics) for model in (old, new)]
    found = [wanted.index((model.predict(TREES), model.metrics)) for model in map(dt.load, copies)]
    assert [key for key, _ in itertools.groupby(found)] == [0, 1]
    for copy in copies:
        old.save(copy)
        assert dt.load(copy).predict(TREES) == wanted[0][0]


@pytest.mark.parametrize("name", ["model.safetensors", "vocabularies.json"])
def test_a_file_of_another_run_is_refused(runs, run, name):
    shutil.copy(runs[1] / name, run)
    with pytest.raises(dt.InputError, match=f"{name}: .* do not belong together"):
        dt.load(run)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("model.safetensors", lambda data: data[:-4] + b"\0\0\0\1"),
        ("config.json", lambda data: data.replace(b'"tanh"', b'"sigmoid"')),
        ("checkpoint.safetensors", lambda data: data[:-4] + b"\0\0\0\1"),
    ],
)
def test_damage_that_keeps_a_files_form_is_refused(run, name, change):
    (run / name).write_bytes(change((run / name).read_bytes()))
    with pytest.raises(dt.InputError, match=f"{name}: .*damaged"):
        dt.fit("classify", ROWS, out=run, resume=True, **TINY) if "check" in name else dt.load(run)


def test_windows_line_endings_are_no_damage(runs, run):
    for path in run.glob("*.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert dt.load(run).predict(TREES) == dt.load(runs[0]).predict(TREES)


def test_weights_of_format_1_that_are_not_finite_are_refused(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "saved_models/v1/classify", tmp_path / "old")
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-8] + b"\xff" * 8)
    with pytest.raises(dt.InputError, match=r"model.safetensors: .*not finite"):
        dt.load(folder)


@pytest.mark.parametrize("command", ["embed", "explain"])
def test_an_output_is_never_an_input(command, run, cli, write):
    data, before = write("x.txt", "(A yes)\n"), contents(run)
    for out, cause in (
        (data, "input"),
        (run / "config.json", "never replaced"),
        (run, "is a folder"),
    ):
        assert cause in cli(command, run, data, "--out", out, code=2).err
    assert (data.read_text(), contents(run)) == ("(A yes)\n", before)


def test_mistyped_vectors_are_an_error(cli, write, tmp_path):
    data, vectors = (
        write("a.jsonl", as_jsonl("classify", ROWS)),
        write("v.txt", "yes 1 2\nno 2 1\n"),
    )
    out = tmp_path / "run"
    cli("train", "classify", "--train", data, "--out", out, *flags(epochs=1, vectors=vectors))
    assert "w.txt" in cli("predict", out, data, "--vectors", tmp_path / "w.txt", code=2).err


@pytest.mark.parametrize("task", ["reconstruct", "translate"])
def test_a_decoders_checkpoint_of_format_1_goes_on_without_later_defaults(task, tmp_path):
    shutil.copy(
        Path(__file__).parent / f"saved_models/v1/{task}-run/checkpoint.safetensors", tmp_path
    )
    rows, settings = ROWS_OF_RELEASE[task], {"hidden_width": 2, "word_width": 2, "epochs": 2}
    model = dt.fit(task, rows, rows, out=tmp_path, resume=True, **settings)
    assert [row["epoch"] for row in model.history] == [1, 2]
    assert (model.settings["batch_size"], model.settings["inverse_start"]) == (64, False)


ENCODER = '''
import torch
import helpers_of_mine
SCALE = 2.0
x = 7

def flip(x):
    return x + 1

def unused():
    return 1

class Base(torch.nn.Module):
    def pool(self, x):
        """Pools
all."""
        return x * 3

class Mine(Base):
    """An encoder."""
    def __init__(self, *, input_width, hidden_width):
        super().__init__()
        self.w, self.output_width = torch.nn.Linear(input_width, hidden_width), hidden_width

    def forward(self, batch, x):
        return helpers_of_mine.shift(self.pool(flip(+self.w(x)))) * SCALE
'''


@pytest.fixture
def own_code(write, tmp_path, monkeypatch):
    """Writes the user's two files, with a change, as a new process would find them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    files = {"encoder_of_mine": ENCODER, "helpers_of_mine": "def shift(x):\n    return x + 5\n"}

    def store(old="", new=""):
        assert any(old in text for text in files.values())
        for name, text in files.items():
            write(f"{name}.py", text.replace(old, new))
            sys.modules.pop(name, None)
        linecache.clearcache()
        return "encoder_of_mine:Mine"

    yield store
    store()


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("+self.w", "-self.w", True),
        ("x + 1", "x - 1", True),
        ("x * 3", "x / 3", True),
        ("2.0", "-2.0", True),
        ("x + 5", "x - 5", True),
        ("x = 7", "x = 8", False),
        ("return 1", "return 2", False),
        ("An encoder.", "The best one.", False),
        ("x + 1\n", "(x+1)  # Why not?\r\n", False),
    ],
)
def test_loading_tells_when_a_users_code_has_changed(old, new, differs, own_code, caplog):
    before = dt.fit("classify", ROWS, model=own_code(), out="run", **TINY).predict(TREES)
    model = dt.load("run", model=own_code(old, new))
    said = "the code of the model encoder_of_mine:Mine differs" in caplog.text
    assert said == (model.predict(TREES) != before) == differs


def test_changed_code_is_told_on_resuming_and_after_saving_again(own_code, caplog):
    dt.fit("classify", ROWS, model=own_code(), out="run", **TINY | {"epochs": 1})
    changed = own_code("+self.w", "-self.w")
    dt.load("run", model=changed).save("copy")
    dt.load("copy", allow_code=True)
    dt.fit("classify", ROWS, model=changed, out="run", resume=True, **TINY)
    dt.load("run", model=changed)
    assert [text.split(":")[0] for text in caplog.messages if "differs" in text] == [
        "run",
        "copy",
        "run",
    ]


@pytest.mark.parametrize("role", ["task", "cell", "parser"])
def test_every_kind_of_code_that_loading_takes_is_compared(role, tmp_path, caplog):
    class OtherTask(Ranked):
        def predict(self, *inputs):
            return []

    class OtherCell(MeanCell):
        def unneeded(self):
            return 1

    trained, now = {
        "task": (Ranked, OtherTask),
        "cell": (MeanCell, OtherCell),
        "parser": (own_parts.letters, own_parts.mistakes),
    }[role]
    named = {role: trained}
    dt.fit(
        **{"task": "classify"} | named,
        train=triples(8) if role == "task" else ROWS,
        out=tmp_path,
        **TINY,
    )
    dt.load(tmp_path, **named)
    assert "differs" not in caplog.text
    dt.load(tmp_path, **{role: now})
    assert f"the code of the {role}" in caplog.text


@pytest.mark.parametrize("loaded", [False, True])
def test_metrics_are_saved_only_with_the_weights_that_they_measured(loaded, run):
    model = dt.load(run) if loaded else dt.fit("classify", ROWS, **TINY)
    model.save(run)
    assert dt.load(run).metrics == model.metrics and model.metrics["dev"]
    model.network.head[-1].bias.data[0] += 1
    model.save(run)
    assert (dt.load(run).metrics, dt.load(run).history) == ({}, [])
    model.metrics["test"] = model.evaluate(ROWS)
    for _ in range(2):
        model.save(run)
    assert dt.load(run).metrics.keys() == {"test", "signature", "parameters"}


@pytest.mark.parametrize("content", [b"", b" \n", b'{"task": "cla', b"[]", b"\xff\x00"])
def test_a_model_opens_without_metrics_that_are_damaged(content, runs, run, caplog):
    (run / "metrics.json").write_bytes(content)
    model = dt.load(run)
    assert (model.metrics, model.predict(TREES)) == ({}, dt.load(runs[0]).predict(TREES))
    assert "metrics.json" in caplog.text and "without its metrics" in caplog.text


@pytest.mark.parametrize("name", ["metrics.json", "log.csv"])
def test_an_emptied_file_does_not_keep_a_run_from_going_on(name, run):
    (run / name).write_bytes(b"")
    dt.fit("classify", ROWS, out=run, resume=True, **TINY | {"epochs": 3})
    assert len(dt.load(run).history) == len((run / "log.csv").read_text().splitlines()) - 1 == 3
