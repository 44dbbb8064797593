import errno
import itertools
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import psutil
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.training.saving.checkpoints import read_checkpoint, write_checkpoint
from dgl_treelstm.training.saving.run_folder import locked

from .helpers import TINY, as_jsonl, examples, flags, process_options, tensors_in

NOISY = TINY | {
    "epochs": 4,
    "batch_size": 4,
    "dropout": 0.3,
    "input_dropout": 0.2,
    "word_dropout": 0.1,
    "averaging": 1.0,
    "device": "cpu",  # A GPU sums in no fixed order, so there a resumed run differs in rounding.
}
ROWS = examples("classify", 160)


def steps_saved(folder):
    path = folder / "checkpoint.safetensors"
    return read_checkpoint(path).progress.total_steps if path.exists() else 0


def start(command, folder, steps):
    """Start a run, and return once it has saved so many steps."""
    process = subprocess.Popen(
        [sys.executable, *map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
        **process_options(),
    )
    deadline = time.monotonic() + 240
    while steps_saved(folder) < steps:
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return process


def same_files(one, other):
    checkpoints = [tensors_in(folder / "checkpoint.safetensors") for folder in (one, other)]
    torch.testing.assert_close(*checkpoints, atol=0, rtol=0)
    return (one / "model.safetensors").read_bytes() == (other / "model.safetensors").read_bytes()


@pytest.mark.slow
def test_kills_and_signals_change_no_bit(write, tmp_path, cli):
    data = write("a.jsonl", as_jsonl("classify", ROWS))
    command = ["train", "classify", "--train", data, "--resume", *flags(**NOISY), "--out"]
    cli(*command, tmp_path / "whole")
    out = tmp_path / "broken"
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        process = start(
            ["-m", "dgl_treelstm", *command, out, "--checkpoint-seconds=0"],
            out,
            steps_saved(out) + 13,
        )
        os.kill(process.pid, number)
        error = process.communicate()[1]
        if number != signal.SIGKILL:
            assert (process.returncode, "Traceback" in error) == (128 + number, False)
            assert "--resume" in error.splitlines()[-1]
    assert steps_saved(out) < steps_saved(tmp_path / "whole")
    cli(*command, out)
    assert same_files(out, tmp_path / "whole")
    assert not list(out.glob(".*.partial"))


@pytest.mark.slow
def test_a_signal_to_the_whole_group_saves_beside_workers(write, tmp_path):
    data, out = write("a.jsonl", as_jsonl("classify", ROWS)), tmp_path / "run"
    settings = flags(**NOISY | {"epochs": 500, "workers": 2})
    process = start(
        ["-m", "dgl_treelstm", "train", "classify", "--train", data, "--out", out, *settings],
        out,
        1,
    )
    while len(psutil.Process(process.pid).children()) < 2:
        assert process.poll() is None
    before = steps_saved(out)
    os.killpg(process.pid, signal.SIGTERM)
    error = process.communicate()[1]
    assert (process.returncode, "Traceback" in error) == (128 + signal.SIGTERM, False), error
    assert "--resume" in error.splitlines()[-1]
    assert steps_saved(out) > before


def test_out_of_memory_keeps_a_checkpoint_that_takes_smaller_batches(tmp_path):
    calls = itertools.count()

    def loss(logits, targets):
        if next(calls) > 3 and len(logits) > 4:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        return torch.nn.functional.cross_entropy(logits, targets)

    settings = TINY | {"out": tmp_path, "loss": loss, "resume": True}
    with pytest.raises(dt.TrainingError, match=r"out of memory in epoch 2.*--batch-size"):
        dt.fit("classify", ROWS[:24], ROWS[:4], batch_size=8, **settings)
    first = dt.load(tmp_path).metrics["history"]
    history = dt.fit("classify", ROWS[:24], ROWS[:4], batch_size=4, **settings).metrics["history"]
    assert (len(history), history[:1]) == (2, first)


def test_a_file_that_is_being_replaced_is_read_whole(tmp_path):
    path = tmp_path / "checkpoint.safetensors"
    dt.fit("classify", ROWS[:20], out=tmp_path, engine="planned", **TINY)
    run = asdict(read_checkpoint(path).begun)

    def save(*sizes):
        for size in sizes:
            write_checkpoint(
                path, {"x": torch.arange(size)}, {"run": run, "progress": {"step": size}}
            )

    save(10)
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(save, *[1000, 10] * 100)
        finished = False
        while not finished:
            finished = saving.done()
            tensors, _, progress = read_checkpoint(path)
            assert torch.equal(tensors["x"], torch.arange(progress.step))
        saving.result()


@pytest.mark.parametrize(
    ("task", "optimizer"),
    [
        ("classify", "adadelta"),
        ("match", "adagrad"),
        ("reconstruct", "adam"),
        ("translate", "adam"),
    ],
)
def test_more_epochs_extend_a_run(tmp_path, task, optimizer):
    settings = NOISY | {"optimizer": optimizer, "schedule": "constant"}
    for name, epochs in (("whole", 2), ("extended", 1), ("extended", 2)):
        dt.fit(
            task,
            examples(task, 12),
            out=tmp_path / name,
            resume=True,
            **settings | {"epochs": epochs},
        )
    assert same_files(tmp_path / "whole", tmp_path / "extended")


def test_a_setting_that_is_left_out_keeps_the_value_that_the_run_began_with(tmp_path):
    settings = NOISY | {"schedule": "constant", "engine": "planned", "epochs": 2}
    dt.fit("classify", ROWS[:12], out=tmp_path / "whole", **settings)
    dt.fit("classify", ROWS[:12], out=tmp_path / "parts", **settings | {"epochs": 1})
    machine = {"device": "cpu", "engine": "planned"}
    dt.fit("classify", ROWS[:12], out=tmp_path / "parts", resume=True, epochs=2, **machine)
    assert same_files(tmp_path / "whole", tmp_path / "parts")


def test_a_run_is_never_overwritten_or_changed_unasked(tmp_path):
    dt.fit("classify", ROWS[:20], out=tmp_path, **TINY)
    before = (tmp_path / "model.safetensors").read_bytes()
    for rows, options, message in [
        (ROWS[:20], {}, "already holds a run"),
        (ROWS[:20], {"resume": True, "dropout": 0.125}, r"dropout was 0\.3 and is now 0\.125"),
        (ROWS[:22], {"resume": True}, "the training data was"),
        (ROWS[:20], {"resume": True, "epochs": 1}, "epochs can only grow"),
        (ROWS[:20:2], {"overwrite": True}, "two classes"),
    ]:
        with pytest.raises(dt.InputError, match=message):
            dt.fit("classify", rows, out=tmp_path, **TINY | options)
    with locked(tmp_path), pytest.raises(dt.InputError, match="another run is using"):
        dt.fit("classify", ROWS[:20], out=tmp_path, overwrite=True, **TINY)
    assert (tmp_path / "model.safetensors").read_bytes() == before
    dt.fit("classify", ROWS[:20], out=tmp_path, overwrite=True, seed=1, **TINY)
    assert (tmp_path / "model.safetensors").read_bytes() != before


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    dt.fit("classify", ROWS[:20], out=tmp_path, **TINY)
    before, write_bytes = {path: path.read_bytes() for path in tmp_path.iterdir()}, Path.write_bytes

    def fill_up(path, data):
        write_bytes(path, data[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(dt.TrainingError, match="No space left"):
        dt.fit("classify", ROWS[:20], out=tmp_path, resume=True, **TINY | {"epochs": 3})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_loss_that_is_not_finite_spares_the_best_model(tmp_path):
    factors = iter([1, 1, torch.nan])

    def loss(logits, targets):
        return torch.nn.functional.cross_entropy(logits, targets) * next(factors)

    with pytest.raises(dt.TrainingError, match=r"the loss is nan in epoch 3.*is kept"):
        dt.fit("classify", ROWS[:20], ROWS[:4], loss=loss, out=tmp_path, **TINY | {"epochs": 5})
    model = dt.load(tmp_path)
    assert model.evaluate(ROWS[:4]) == model.metrics["dev"]
