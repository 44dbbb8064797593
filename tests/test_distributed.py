"""Two real processes under torchrun, on loopback."""

import json
import os
import signal
import socket

import psutil
import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.tasks import TASKS

from .dags import random_dag
from .helpers import TINY, T, as_jsonl, examples, flags, python, tensors_in, triples
from .own_tasks import Contrastive, Grouped, Ranked
from .test_resuming import NOISY, ROWS, same_files, start, steps_saved

QUIET = TINY | {
    "dropout": 0.0,
    "input_dropout": 0.0,
    "word_dropout": 0.0,
    "relabel": 0.0,
    "device": "cpu",
    "batch_size": 5,
    "learning_rate": 0.0,
}


class Paired(Grouped):
    @staticmethod
    def survey(group):
        """The processes must go by the first one's facts."""
        return {"groups": sorted(set(group), reverse=os.environ.get("RANK") == "1")}


def torchrun():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]


def train_everything(folder):
    """Batches of 5, 5 and 1 leave uneven shards and an empty one. Most trees are one word."""
    for task in TASKS:
        own = QUIET | ({"renaming": 0.0, "subtree_dropout": 0.0} if task == "retrieve" else {})
        own |= {"copy": False} if task == "translate" else {}  # It hides names at random.
        dt.fit(task, examples(task, 11), examples(task, 7), out=f"{folder}/{task}", **own)
    rows = triples(11)
    pairs = [row[:2] for row in rows]
    dt.fit(Ranked, rows, rows[:7], out=f"{folder}/ranked", **QUIET)
    dt.fit(Contrastive, pairs, pairs[:7], out=f"{folder}/contrastive", **QUIET)
    dt.fit(
        Paired, examples("classify", 11), examples("classify", 7), out=f"{folder}/paired", **QUIET
    )
    dags = [dag.replace(targets=dag.levels) for dag in map(random_dag, range(11))]
    dags[4] = dt.Dag([], features=[[0.0, 1.0]], targets=[0])
    own = {name: value for name, value in QUIET.items() if name != "relabel"}
    dt.fit("regress", dags, dags[:7], out=f"{folder}/dags", engine="planned", **own)
    words = [(T(f"(A w{n})"), n % 2) for n in range(10)]
    dt.fit(
        "classify",
        [*words, (T("(S (A a) (B b))"), 0)],
        words[:1],
        out=f"{folder}/words",
        engine="prop_nodes",
        **QUIET,
    )


@pytest.mark.slow
def test_two_processes_have_the_gradients_of_one(write, tmp_path):
    """At a learning rate of zero, Adam's first moment averages every step's gradient."""
    script = write(
        "script.py",
        "from tests.test_distributed import train_everything\n"
        f"train_everything({str(tmp_path / 'two')!r})\n",
    )
    done = python(*torchrun(), script)
    assert done.returncode == 0, done.stderr
    assert "FutureWarning" not in done.stderr
    train_everything(tmp_path / "one")
    for name in (*TASKS, "ranked", "contrastive", "paired", "dags", "words"):
        one, two = (
            tensors_in(tmp_path / run / name / "checkpoint.safetensors") for run in ("one", "two")
        )
        moments = [key for key in one if key.endswith("/exp_avg")]
        assert any(one[key].any() for key in moments)
        for key in moments:
            torch.testing.assert_close(
                two[key], one[key], atol=1e-6, rtol=1e-3, msg=f"{name} {key}"
            )
        said = [
            json.loads((tmp_path / run / name / "metrics.json").read_text())
            for run in ("one", "two")
        ]
        losses = [each["history"][-1]["train_loss"] for each in said]
        assert losses[1] == pytest.approx(losses[0], rel=1e-4), name
        counts = [each["dev"]["examples"] for each in said]
        assert counts == [1 if name == "words" else 7] * 2


@pytest.mark.slow
@pytest.mark.skipif(not psutil.LINUX, reason="threads' names are read from /proc")
def test_no_thread_of_the_team_outlives_the_program(write):
    script = write(
        "script.py",
        "import atexit, pathlib\n"
        "def show():\n"
        "    print([x.read_text() for x in pathlib.Path('/proc/self/task').glob('*/comm')])\n"
        "atexit.register(show)\n"
        "import dgl_treelstm as dt\n"
        "from tests.helpers import TINY, examples\n"
        "dt.fit('classify', examples('classify', 11), **TINY | {'device': 'cpu'})\n"
        "show(); print('finished')\n",
    )
    done = python(*torchrun(), script)
    assert done.returncode == 0, done.stderr
    during, _, after = done.stdout.rpartition("finished")
    assert "gloo" in during
    assert "gloo" not in after


@pytest.mark.slow
def test_a_killed_run_of_two_resumes(write, tmp_path):
    data = write("a.jsonl", as_jsonl("classify", ROWS))  # Both ranks ask the cache for it at once.
    command = [
        "-m",
        "dgl_treelstm",
        "train",
        "classify",
        "--train",
        data,
        "--resume",
        *flags(**NOISY),
        "--out",
    ]
    out = tmp_path / "broken"
    process = start([*torchrun(), *command, out, "--checkpoint-seconds=0"], out, 20)
    for member in [*psutil.Process(process.pid).children(), process]:
        os.kill(member.pid, signal.SIGKILL)
    process.communicate()
    stopped_at = steps_saved(out)
    for folder in (out, tmp_path / "whole"):
        done = python(*torchrun(), *command, folder)
        assert (done.returncode, done.stdout.count("saved")) == (0, 1), done.stderr
    assert stopped_at < steps_saved(out)
    assert same_files(out, tmp_path / "whole")
