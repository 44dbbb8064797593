"""The processes that make batches, under each way of starting processes."""

import json
import multiprocessing
import os
import pickle
import signal
import time

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.data.vectors.pretrained_encoder import PretrainedEncoder
from dgl_treelstm.training.epochs import steps

from .helpers import ROOT, TINY, examples, python

#: As users write it: with lambdas, and without a guard against being imported.
SCRIPT = """
import json, multiprocessing, os, signal, sys, threading, time
import psutil, torch
import dgl_treelstm as dt
from tests.helpers import TINY, examples

print("the script runs", file=sys.stderr)
multiprocessing.set_start_method(sys.argv[1])
seen, lock = [], threading.Lock()  # No lock can be pickled.


def workers():
    children = psutil.Process().children(recursive=True)
    return [child.pid for child in children if "resource_tracker" not in str(child.cmdline())]


def note():
    seen.append(workers())
    for pid in seen[-1]:
        os.kill(pid, signal.SIGINT), os.kill(pid, signal.SIGTERM)


def weights(**settings):
    model = dt.fit(
        "classify",
        examples("classify"),
        engine="planned",
        batch_size=8,
        metrics={"one": lambda gold, predicted, lock=lock: 1.0},
        **TINY | {"epochs": 3} | settings,
    )
    return torch.nn.utils.parameters_to_vector(model.network.parameters())


same = torch.equal(weights(), weights(workers=1, callbacks=[lambda end, lock=lock: note()]))
left = workers()
del sys.modules["__main__"].__file__  # The process below is not to run this script either.
own = multiprocessing.Process(target=time.sleep, args=(60,))
own.start()
own.terminate()
own.join(30)
print(json.dumps({"same": same, "seen": seen, "left": left, "exit": own.exitcode}))
own.kill()
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_last_for_the_run_and_leave_nothing_behind(method, write):
    done = python(write("script.py", SCRIPT), method, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    assert (done.stderr.count("the script runs"), "Warning" in done.stderr) == (1, False)
    report = json.loads(done.stdout)
    (worker,) = report["seen"][0]
    assert report == {"same": True, "seen": [[worker]] * 3, "left": [], "exit": -signal.SIGTERM}


def sleep_once_ready(ready):
    ready.set()
    time.sleep(60)


def test_a_process_that_a_callback_forks_can_be_terminated():
    context, ends = multiprocessing.get_context("fork"), []

    def callback(_):
        ready = context.Event()
        child = context.Process(target=sleep_once_ready, args=(ready,))
        child.start()
        ready.wait(30)
        child.terminate()
        child.join(10)
        ends.append(child.exitcode)
        child.kill()

    dt.fit("classify", examples("classify"), engine="planned", callbacks=[callback], **TINY)
    assert ends == [-signal.SIGTERM] * 2


@pytest.mark.parametrize(
    "task", ["classify", "match", "regress", "tag", "reconstruct", "translate"]
)
def test_a_worker_is_sent_neither_weights_nor_the_callers_code(task, monkeypatch):
    sent, loader = [], steps.DataLoader

    def spy(maker, **options):
        sent.append(pickle.dumps(maker))
        return loader(maker, **options)

    monkeypatch.setattr(steps, "DataLoader", spy)
    dt.fit(task, examples(task, 12), engine="planned", callbacks=[lambda _: None], **TINY)
    (payload,) = sent
    assert b"torch.nn" not in payload and b"_rebuild_tensor" not in payload


@pytest.mark.slow
def test_only_the_main_process_runs_a_frozen_encoder(tmp_path, monkeypatch):
    """The views that retrieve learns from are sentences that are not in the cache."""
    pytest.importorskip("transformers")
    from . import tiny_encoders

    tiny_encoders.write("bert", tmp_path / "bert")
    forward, callers = PretrainedEncoder.forward, tmp_path / "callers"

    def spy(*arguments):
        with callers.open("a") as file:
            print(os.getpid(), file=file)
        return forward(*arguments)

    def weights(workers):
        model = dt.fit(
            "retrieve",
            examples("retrieve"),
            vectors=f"hf:{tmp_path / 'bert'}",
            workers=workers,
            subtree_dropout=0.5,
            **{"hidden_width": 8, "detectors": 16, "vector_width": 4},
            **{"epochs": 2, "engine": "planned"},
        )
        return torch.nn.utils.parameters_to_vector(model.network.parameters())

    monkeypatch.setattr(PretrainedEncoder, "forward", spy)
    assert torch.equal(weights(1), weights(0))
    pids = callers.read_text().split()
    assert len(pids) > 2 and set(pids) == {str(os.getpid())}
