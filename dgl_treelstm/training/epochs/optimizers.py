"""The optimisers, by the names that the setting gives them, and their learning rates."""

from __future__ import annotations

import inspect
from collections import defaultdict
from typing import Any

import torch
from torch import nn, optim

from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.support.start_up import without_garbage_collection
from dgl_treelstm.support.user_code import blaming, named_keywords
from dgl_treelstm.training.settings import TrainingSettings

#: Older versions of torch have no fused Adam for the CPU.
FUSED_ADAM = torch.__version__ >= "2.4"

#: Our three names come first, and then all of torch's.
OPTIMIZERS: dict[str, Any] = {"adam": optim.AdamW, "adadelta": optim.Adadelta}
OPTIMIZERS |= {"adagrad": optim.Adagrad} | {
    name: kind
    for name, kind in sorted(vars(optim).items())
    if isinstance(kind, type) and optim.Optimizer in kind.__mro__[1:]
}
#: Options that ``optimizer_options`` may overrule. LBFGS diverges on batches without a search.
_OPTIONS: dict[str, Values] = {
    "adam": {"fused": FUSED_ADAM},
    "adadelta": {"foreach": True},
    "adagrad": {"foreach": True},
    "LBFGS": {"line_search_fn": "strong_wolfe"},
}
#: The learning rates of the classes whose own default learns too slowly.
_RATES = {optim.Adagrad: 0.05, optim.SGD: 0.1}


def optimizer_defaults(name: str, own: Any) -> Values:
    """The settings that do not carry over from a recipe's optimiser to this one."""
    kind = own or OPTIMIZERS[name]
    rates: list[Any] = [rate for known, rate in _RATES.items() if issubclass(kind, known)]
    rates.append(getattr(inspect.signature(kind).parameters.get("lr"), "default", None))
    rate = {"learning_rate": float(rates[0])} if isinstance(rates[0], int | float) else {}
    return rate | {"weight_decay": 0.0, "optimizer_options": {}}


def make_optimizer(network: nn.Module, settings: TrainingSettings, own: Any) -> optim.Optimizer:
    """An optimiser of the weights that are not frozen, with a group for each learning rate.

    A module with the attribute ``own_learning_rate``, such as a pretrained one, keeps to that rate.
    ``own`` is the class, if the settings name one of the user's.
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
    groups = [{"params": some, "lr": rate, "initial_lr": rate} for rate, some in by_rate.items()]

    name, decay = settings.optimizer, {"weight_decay": settings.weight_decay}
    kind = own or OPTIMIZERS[name]
    keywords = named_keywords(kind, {"lr": settings.learning_rate} | decay)
    keywords |= (decay if settings.weight_decay else {}) | _OPTIONS.get(name, {})
    keywords |= settings.optimizer_options
    contract = f"the optimiser {name} must take the model's weights and the keywords {keywords}"
    # The first optimiser imports torch's compiler.
    with without_garbage_collection(), blaming(contract):
        optimizer = kind(groups, **keywords)
    if not isinstance(optimizer, optim.Optimizer):
        raise InputError(f"the optimiser {name} must be a subclass of torch.optim.Optimizer")
    return optimizer


def needs_closure(optimizer: optim.Optimizer) -> bool:
    """Whether a step must be able to compute the loss again, as that of LBFGS does."""
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty
