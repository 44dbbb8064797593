"""The weights' update, against torch's optimisers, schedulers and averaging used by hand."""

import copy

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

import dgl_treelstm as dt
from dgl_treelstm.training.epochs.weights import Weights
from dgl_treelstm.training.settings import TrainingSettings

from .helpers import TINY, examples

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
        weights.update(step, 0.5)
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
def test_only_adagrad_takes_a_sparse_gradient():
    table = torch.nn.Embedding.from_pretrained(torch.zeros(3, 1), freeze=False, sparse=True)
    table(torch.tensor([1])).sum().backward()
    with pytest.raises(dt.InputError, match=r"the optimiser adam .* sparse gradients"):
        weights_of(table).update(0, 0.5)
    weights_of(table, optimizer="adagrad", learning_rate=1.0).update(0, 0.5)
    assert table.weight.flatten().tolist() == [0, -1, 0]
