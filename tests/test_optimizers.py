"""The weights' update, against torch's optimisers, schedulers and averaging used by hand."""

import copy
import math
from functools import partial

import pytest
import safetensors.torch
import torch
from torch.optim import lr_scheduler
from torch.optim.optimizer import register_optimizer_step_post_hook

import dgl_treelstm as dt
from dgl_treelstm.training.epochs.weights import Weights
from dgl_treelstm.training.saving.tensor_files import tensor_bytes
from dgl_treelstm.training.settings import TrainingSettings

from .helpers import TINY, examples, tensors_in

ROWS = examples("classify", 12)
THREE_STEPS = TINY | {"batch_size": 4, "epochs": 3, "cell": "child-sum", "dropout": 0.2}

CLASSES = {"adam": "AdamW", "adadelta": "Adadelta", "adagrad": "Adagrad"}


def weights_of(network, **settings):
    return Weights(network, TrainingSettings.pick(settings), steps_an_epoch=2)


@pytest.mark.parametrize("name", CLASSES)
def test_steps_are_those_of_torchs_class_also_across_a_checkpoint(name):
    ours = torch.nn.ModuleList(torch.nn.Linear(3, 3) for _ in range(2))
    ours[1].own_learning_rate = 0.25
    theirs, x = copy.deepcopy(ours), torch.randn(4, 3)
    settings = {"optimizer": name, "learning_rate": 0.5, "weight_decay": 0.1}
    weights = weights_of(ours, **settings)
    groups = [{"params": theirs[0].parameters()}, {"params": theirs[1].parameters(), "lr": 0.25}]
    reference = getattr(torch.optim, CLASSES[name])(groups, 0.5, weight_decay=0.1)
    for step, layer in enumerate((0, 1, 0, 0)):  # The other one gets no gradient.
        for network in (ours, theirs):
            network[layer](x).square().sum().backward()
        weights.update(step, None)
        reference.step()
        reference.zero_grad()
        stored = {key: tensor.detach().clone() for key, tensor in weights.state().items()}
        weights = weights_of(ours, **settings)
        weights.load_state(stored)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_torchs_hooks_see_each_step_with_its_scheduled_rate():
    rates, rows = [], examples("classify", 20)
    settings = TINY | {"epochs": 2, "batch_size": 1, "schedule": "linear", "learning_rate": 0.01}
    with register_optimizer_step_post_hook(lambda o, *_: rates.append(o.param_groups[0]["lr"])):
        dt.fit("classify", rows, rows[:2], engine="planned", **settings)
    falling = [0.01 * (39.5 - step) / 40 / 0.97 for step in range(1, 40)]
    assert rates == pytest.approx([0.01 * 0.5 / 40 / 0.03, *falling])


@pytest.mark.parametrize("name", ["adamw", "AdamW", torch.optim.AdamW])
def test_the_default_optimiser_keeps_the_recipe_under_any_of_its_names(name):
    settings = TINY | {"epochs": 1, "engine": "planned"}
    usual = dt.fit("classify", ROWS, **settings).settings
    assert usual["weight_decay"] > 0
    assert dt.fit("classify", ROWS, optimizer=name, **settings).settings == usual


def test_a_buffer_that_a_module_replaces_is_kept_with_the_best_weights():
    network = torch.nn.Linear(1, 1)
    network.register_buffer("seen", torch.zeros(()))
    weights = weights_of(network)
    network.seen = network.seen + 1
    weights.keep_as_best()
    network.seen = network.seen + 1
    weights.restore_best()
    assert network.seen == 1


@pytest.mark.filterwarnings("ignore:Sparse invariant")
def test_adagrad_takes_a_sparse_gradient_and_adam_says_that_it_does_not():
    table = torch.nn.Embedding.from_pretrained(torch.zeros(3, 1), freeze=False, sparse=True)
    table(torch.tensor([1])).sum().backward()
    with pytest.raises(dt.InputError, match=r"the optimiser adam .* sparse gradients"):
        weights_of(table).update(0, None)
    weights_of(table, optimizer="adagrad", learning_rate=1.0).update(0, None)
    assert table.weight.flatten().tolist() == [0, -1, 0]


@pytest.mark.filterwarnings("ignore:Sparse invariant")
def test_sparse_gradients_are_clipped_and_their_momentum_is_stored():
    found = []
    for sparse in (False, True):
        table = torch.nn.Embedding.from_pretrained(torch.ones(3, 2), freeze=False, sparse=sparse)
        settings = {"optimizer": "SGD", "optimizer_options": {"momentum": 0.5}, "clip": 1.0}
        weights = weights_of(table, learning_rate=0.1, **settings)
        for step in range(2):
            table(torch.tensor([step, 2, 2])).square().sum().backward()
            if not sparse:
                torch.nn.utils.clip_grad_norm_(table.weight, 1.0)
            weights.update(step, None)
            stored = safetensors.torch.load(tensor_bytes(weights.state()))
            weights = weights_of(table, learning_rate=0.1, **settings)
            weights.load_state(stored)
        found.append(table.weight)
    torch.testing.assert_close(*found)


class Counting(torch.optim.Optimizer):
    """It has no lr in its constructor, and plain values in its state and in its groups."""

    def __init__(self, params):
        super().__init__(params, {"count": 0})

    def step(self):
        for group in self.param_groups:
            group["count"] += 1
            for weight in (each for each in group["params"] if each.grad is not None):
                norms = self.state[weight].setdefault("norms", [])
                norms.append(float(weight.grad.norm()) + 1)
                weight.sub_(weight.grad * group["lr"] / group["count"] / max(norms))


def halving(optimizer):
    return lr_scheduler.StepLR(optimizer, 1, 0.5)


class Crash(Exception):
    pass


def crash(end):
    if not end.ends_epoch:
        raise Crash


crash.every_steps = 5


@pytest.mark.parametrize(
    "settings",
    [
        {
            "optimizer": torch.optim.SGD,
            "optimizer_options": {"momentum": 0.9},
            "schedule": "cosine",
        },
        {"optimizer": "lbfgs", "optimizer_options": {"max_iter": 3}},
        {"optimizer": "torch.optim:NAdam", "schedule": lambda done: 1 - done},
        {"optimizer": Counting, "schedule": f"{__name__}:halving"},
        {"optimizer": "Adam", "schedule": lr_scheduler.OneCycleLR},
        {"schedule": "ReduceLROnPlateau", "schedule_options": {"patience": 0, "threshold": 9}},
    ],
    ids=["sgd", "lbfgs", "nadam", "own", "cycle", "plateau"],
)
def test_a_run_resumes_bit_for_bit(settings, tmp_path):
    def run(name, **more):
        dt.fit("classify", ROWS, ROWS, out=tmp_path / name, **THREE_STEPS | settings | more)
        return tensors_in(tmp_path / name / "checkpoint.safetensors")

    whole = run("whole")
    with pytest.raises(Crash):
        run("broken", callbacks=crash, checkpoint_seconds=0)
    torch.testing.assert_close(run("broken", resume=True), whole, rtol=0, atol=0)


def rates(**settings):
    seen = []
    with register_optimizer_step_post_hook(lambda o, *_: seen.append(o.param_groups[0]["lr"])):
        dt.fit("classify", ROWS, ROWS, **THREE_STEPS | settings)
    return seen


@pytest.mark.parametrize(
    ("settings", "factors"),
    [
        ({"schedule": lambda done: done}, [(step + 0.5) / 9 for step in range(9)]),
        (
            {"schedule": "cosine"},
            [(1 + math.cos(math.pi * ((n + 0.5) / 9 - 0.03) / 0.97)) / 2 for n in range(9)],
        ),
        ({"schedule": halving}, [1] * 3 + [0.5] * 3 + [0.25] * 3),
        ({"schedule": lr_scheduler.CosineAnnealingLR}, [1] * 3 + [0.75] * 3 + [0.25] * 3),
        (
            {"schedule": partial(lr_scheduler.CosineAnnealingLR, T_max=2)},
            [1] * 3 + [0.5] * 3 + [0] * 3,
        ),
        (
            {"schedule": "ExponentialLR", "schedule_options": {"gamma": 0.5, "interval": "step"}},
            [0.5**step for step in range(9)],
        ),
        (
            {"schedule": "ReduceLROnPlateau", "schedule_options": {"patience": 0, "threshold": 9}},
            [1] * 6 + [0.1] * 3,
        ),
    ],
)
def test_the_rates_of_a_schedule(settings, factors):
    assert rates(learning_rate=0.01, **settings) == pytest.approx([x / 100 for x in factors])


def test_an_optimiser_brings_its_own_rate():
    assert rates(optimizer="sgd", epochs=1, schedule="constant") == [0.1] * 3
    assert rates(optimizer=torch.optim.RMSprop, epochs=1, schedule="constant") == [0.01] * 3
    assert (
        rates(optimizer="sgd", optimizer_options={"lr": 0.3}, epochs=1, schedule="constant")
        == [0.3] * 3
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "sdg"}, "one of adam, .*SGD"),
        ({"optimizer": "sgd", "optimizer_options": {"moment": 1}}, "optimiser SGD .* 'moment'"),
        ({"optimizer_options": {"lr": 1}, "learning_rate": 1}, "not both"),
        ({"schedule": "StepLR"}, "schedule_options.* 'step_size'"),
        ({"schedule": lambda done: -1}, "a factor of at least 0"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(dt.InputError, match=message):
        dt.fit("classify", ROWS, **THREE_STEPS | settings)
