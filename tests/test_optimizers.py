import copy

import pytest
import torch

from dgl_treelstm import InputError
from dgl_treelstm.training.epochs.optimizers import Optimizer

CLASSES = {"adam": "AdamW", "adadelta": "Adadelta", "adagrad": "Adagrad"}


@pytest.mark.parametrize("name", CLASSES)
def test_an_optimizer_and_its_state_are_those_of_torchs_class(name):
    ours = torch.nn.ModuleList(torch.nn.Linear(3, 3) for _ in range(2))
    theirs, x = copy.deepcopy(ours), torch.randn(4, 3)
    own = Optimizer(name, 0.1)
    reference = getattr(torch.optim, CLASSES[name])(theirs.parameters(), 0.5, weight_decay=0.1)
    for layer in (0, 1, 0, 0):  # The other one gets no gradient.
        for network in (ours, theirs):
            network[layer](x).square().sum().backward()
        own.step(list(ours.parameters()), 0.5)
        reference.step()
        reference.zero_grad()
    for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
        torch.testing.assert_close((a, own.state[a]), (b, reference.state[b]))


@pytest.mark.filterwarnings("ignore:Sparse invariant")
def test_only_adagrad_takes_a_sparse_gradient():
    table = torch.nn.Embedding.from_pretrained(torch.zeros(3, 1), freeze=False, sparse=True)
    table(torch.tensor([1])).sum().backward()
    with pytest.raises(InputError, match="sparse gradient, which adam cannot use"):
        Optimizer("adam", 0).step([table.weight], 1)
    Optimizer("adagrad", 0).step([table.weight], 1)
    assert table.weight.flatten().tolist() == [0, -1, 0]
