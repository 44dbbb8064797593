"""The optimisers and the schedules of the learning rate, by the names that settings give them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import torch
from torch import nn, optim

from dgl_treelstm.support.start_up import without_garbage_collection
from dgl_treelstm.training.settings import TrainingSettings

#: Older versions of torch have no fused Adam for the CPU.
FUSED_ADAM = torch.__version__ >= "2.4"
#: The share of a run in which the linear schedule rises.
_WARM_UP = 0.03

#: Any of torch's optimisers fits here, if its state is tensors and its step needs no closure.
_CLASSES: dict[str, Callable[..., optim.Optimizer]] = {
    "adam": partial(optim.AdamW, fused=FUSED_ADAM),
    "adadelta": partial(optim.Adadelta, foreach=True),
    "adagrad": partial(optim.Adagrad, foreach=True),
}

#: From the share of the run that is done to a factor for the learning rate. Torch's schedulers
#: count steps, but an epoch's steps are known only when it begins, and a resumed run may grow.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "linear": lambda done: min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)),
}


def make_optimizer(network: nn.Module, settings: TrainingSettings) -> optim.Optimizer:
    """An optimiser of the weights that are not frozen, with a group for each learning rate.

    A module with the attribute ``own_learning_rate``, such as a pretrained one, keeps to that rate.
    """
    own_rates = {
        weight: rate
        for module in network.modules()
        if isinstance(rate := getattr(module, "own_learning_rate", None), int | float)
        for weight in module.parameters()
    }
    by_rate = defaultdict(list)
    for weight in network.parameters():
        if weight.requires_grad:
            by_rate[own_rates.get(weight, settings.learning_rate)].append(weight)
    groups = [{"params": weights, "initial_lr": rate} for rate, weights in by_rate.items()]
    with without_garbage_collection():  # The first optimiser imports torch's compiler.
        return _CLASSES[settings.optimizer](groups, weight_decay=settings.weight_decay)
