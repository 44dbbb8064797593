"""The models of a comparison, each as the settings that make it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dgl_treelstm.data.vectors.settings import WordSettings
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.encoders.token_models import TokenBiLSTM
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks import TASKS
from dgl_treelstm.training.request import Request

#: A model that names the key does not inherit these settings from the tree model.
_REPLACES = {
    "model": {"model_options", "cell", "cell_options", "init_from"},
    "cell": {"cell_options", "init_from"},
}


class Contestant(NamedTuple):
    """A model to train and test."""

    #: What ``fit`` would be given.
    settings: Values
    #: ``constant`` or ``flat``, where no network is trained.
    learner: str = ""
    #: Is added to each run's seed.
    seed: int = 0


class Blind(nn.Module):
    """An encoder that gives every node the same learned state, whatever the input.

    It asks for ``tags`` so that sentences are tagged as they are for the default model.
    """

    def __init__(self, *, input_width: int, hidden_width: int, tags: int) -> None:
        super().__init__()
        self.state, self.output_width = nn.Parameter(torch.zeros(hidden_width)), hidden_width

    def forward(self, batch: Batch, x: Tensor) -> Tensor:
        return self.state.expand(len(x), -1)


def candidate(task: Any, shared: Values, own: Mapping[str, Any]) -> Contestant:
    """The tree model with some settings changed. Another model drops those that it cannot read."""
    replaced = set().union(*(names for key, names in _REPLACES.items() if key in own))
    settings = {name: value for name, value in shared.items() if name not in replaced} | dict(own)
    if "cell" in own and "model" not in own and Request.of(task, shared).task_kind.models.with_cell:
        settings.pop("model", None)  # Only the default model gives way to a cell.
    unread = Request.of(task, settings).so_far().unread if replaced else {}
    return Contestant(
        {name: x for name, x in settings.items() if name in own or name not in unread}
    )


def baseline(name: str, task: Any, shared: Values) -> Contestant | None:
    """The baseline of this name, or None if it does not apply to a task of the user's."""
    request = Request.of(task, shared)
    named, generates = request.task_kind.models.named, request.task_kind.declared.builds_encoder
    if name == "sequence":
        known = next((model for model in ("lstm-attention", "bilstm") if model in named), None)
        applies = known or request.task in TASKS
        return candidate(task, shared, {"model": known or TokenBiLSTM}) if applies else None
    if name == "constant" or generates:
        shared = {key: x for key, x in shared.items() if key not in WordSettings.specs}
        shared |= {"vectors": "none"}
    if request.task not in TASKS:
        applies = name == "constant" and not generates
        return candidate(task, shared, {"model": Blind}) if applies else None

    own: Values = {
        "dev_share": 0.0,
        "hidden_width": 2 if generates else 1,
        "calibrate": False,
        "interval": 0.0,
    }
    own |= {"model": next(iter(named)) if generates else Blind}
    own |= {"node_loss": 0.0} if request.task == "classify" else {}
    own |= {"scale": "linear"} if shared.get("scale") == "levels" else {}
    read = request.so_far().of_the_task
    return Contestant(
        candidate(task, shared, {k: own[k] for k in own.keys() & read}).settings, name
    )
