"""An encoder's term in the loss, and the example that builds a VAE of it."""

import runpy

import pytest
import torch

import dgl_treelstm as dt
from dgl_treelstm.tasks import TASKS

from .helpers import ROOT, examples, python, tensors_in, triples
from .own_tasks import Ranked
from .test_distributed import torchrun

STILL = {"hidden_width": 8, "epochs": 1, "batch_size": 5, "learning_rate": 0.0, "device": "cpu"}


class Penalised(torch.nn.Module):
    """Its term is the trees' mean size times a weight that nothing else reads."""

    def __init__(self, *, input_width, hidden_width, weight=1.0):
        super().__init__()
        self.output_width, self.w = hidden_width, torch.nn.Linear(input_width, hidden_width)
        self.weight = torch.nn.Parameter(torch.tensor(weight))

    def forward(self, batch, x):
        return self.w(x), self.weight * batch.num_nodes / len(batch)


class Constant(Penalised):
    def forward(self, batch, x):
        return self.w(x), self.weight * 1


@pytest.mark.parametrize("task", [*TASKS, Ranked])
def test_the_term_counts_once_a_batch(task):
    rows = triples(10) if task is Ranked else examples(task, 10)
    without, added = (
        dt.fit(task, rows, rows, model=Constant, model_options={"weight": weight}, **STILL)
        for weight in (0.0, 3.0)
    )
    assert added.history[0]["train_loss"] - without.history[0]["train_loss"] == pytest.approx(3)
    assert added.metrics["dev"] == without.metrics["dev"]


def test_a_term_that_is_no_scalar_is_refused():
    class Rows(Penalised):
        def forward(self, batch, x):
            return self.w(x), x.sum(1)

    with pytest.raises(dt.InputError, match=r"Rows\.forward.* must be a scalar tensor"):
        dt.fit("classify", examples("classify"), model=Rows)


def train_both(folder):
    """One task shares out its examples, and one gathers them. A batch of 1 leaves a share empty."""
    for name, task, rows in (("a", "match", examples("match", 11)), ("b", Ranked, triples(11))):
        dt.fit(task, rows, rows, model=Penalised, out=f"{folder}/{name}", clip=0.0, **STILL)


@pytest.mark.slow
def test_two_processes_give_the_term_the_gradient_of_one(write, tmp_path):
    code = f"from {__name__} import train_both\ntrain_both({str(tmp_path / 'two')!r})\n"
    done = python(*torchrun(), write("script.py", code))
    assert done.returncode == 0, done.stderr
    train_both(tmp_path / "one")
    for name in "ab":
        one, two = (
            [
                x
                for key, x in tensors_in(tmp_path / run / name / "checkpoint.safetensors").items()
                if key.endswith("/exp_avg") and not x.dim()
            ]
            for run in ("one", "two")
        )
        assert one[0] > 1
        torch.testing.assert_close(two, one)


@pytest.mark.slow
def test_the_vae_walks_from_one_formula_to_another(capsys):
    path = ROOT / "examples" / "tree_vae.py"
    assert len(path.read_text().splitlines()) < 80
    names = runpy.run_path(str(path), run_name="__main__")
    walk = [line.split(maxsplit=1)[1] for line in capsys.readouterr().out.splitlines()]
    assert [walk[0], walk[-1]] == [names["text"](tree) for tree in names["ends"]]
    assert len(set(walk)) >= 4
    # The codes fill the prior: its draws decode to many different formulas.
    codes = torch.randn(50, names["CODE"], generator=torch.Generator().manual_seed(0))
    rows = names["model"].decode(codes)
    assert len({row["tree"] for row in rows}) >= 30
