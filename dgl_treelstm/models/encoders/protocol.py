"""The protocol of an encoder, and the checks that hold a class to it."""

from __future__ import annotations

from typing import Any, Protocol

from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.fields import dense
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.edges import EdgeInput
from dgl_treelstm.models.inputs import NodeInput
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.user_code import blaming, shape_of

#: In ``batch.data``, the term that an encoder in training has added to the loss.
ADDED_LOSS = "added_loss"


class Encoder(Protocol):
    """An ``nn.Module`` from each node's input to each node's state.

    Its constructor takes the keywords ``input_width`` and ``hidden_width``, then ``model_options``.
    If it names them, it also gets ``engine``, ``tag_width``, and ``tags``: how many ids there are
    in ``batch.data["tag_ids"]``. Class attributes ``min_children`` and ``max_children`` shape its
    trees as a cell's do, and a dict ``defaults`` replaces settings of the recipe. With
    ``labels_nodes = False``, it says that its rows do not stand for the given nodes, so the task
    ``tag`` and ``node_loss`` refuse it. To reconstruct or translate, it stands before the decoder
    of ``tree2tree-plus``. The Gumbel Tree-LSTM of ``--model gumbel`` is such a class.

    On DAGs it may name ``edge_width``. Unless that is 0, ``batch.data["edge"]`` then has a vector
    of this width for each of ``batch.edges``, made of the edge's kind and features.

    >>> import torch, dgl_treelstm as dt
    >>> class TreeSum(torch.nn.Module):
    ...     def __init__(self, *, input_width, hidden_width, bias=True):
    ...         super().__init__()
    ...         self.w = torch.nn.Linear(input_width, hidden_width, bias)
    ...         self.output_width = hidden_width
    ...     def forward(self, batch, x):
    ...         sums = x.new_zeros(len(batch), x.shape[1]).index_add(0, batch.tree_ids, x)
    ...         return self.w(sums)[batch.tree_ids]
    >>> rows = dt.datasets.questions()[::9]
    >>> model = dt.fit("classify", rows, model=TreeSum, model_options={"bias": False}, epochs=1)
    >>> model.embed([rows[0][0]]).shape
    (1, 100)
    """

    output_width: int

    def forward(self, batch: Batch, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        """From ``(nodes, input_width)`` to ``(nodes, output_width)``.

        It may return a pair of these states and a scalar, which training adds to the batch's loss.
        That should be a mean over the batch's trees.
        """


def output_width(encoder: Any) -> int:
    """An encoder's ``output_width``, after checking that it is a module and has one."""
    name, width = type(encoder).__name__, getattr(encoder, "output_width", None)
    if not isinstance(encoder, nn.Module):
        raise InputError(f"{name} must be a torch.nn.Module, so that its weights are trained")
    if not isinstance(width, int) or width < 1:
        raise InputError(
            f"{name} needs the attribute output_width: a positive integer, with which "
            "forward(batch, x) returns the shape (nodes, output_width)"
        )
    return width


def checked_states(encoder: Any, batch: Batch, x: Tensor) -> Tensor:
    """Call an encoder, and check the shape of the states that it returns.

    A term that it adds to the loss is left in ``batch.data``, for the step that trains on it.
    """
    wanted = (batch.num_nodes, encoder.output_width)
    contract = (
        f"{type(encoder).__name__}.forward(batch, x) must return a tensor of the shape "
        f"(nodes, output_width), here {wanted}"
    )
    with blaming(contract):
        states = encoder(batch, x)
    if isinstance(states, tuple) and len(states) == 2:
        states, added = states
        if not isinstance(added, Tensor) or added.dim():
            raise InputError(
                f"{contract}. A second result is added to the loss, so it must be a scalar "
                f"tensor, not {shape_of(added)}"
            )
        if encoder.training:
            batch.data[ADDED_LOSS] = added
    if not isinstance(states, Tensor) or states.shape != wanted:
        raise InputError(f"{contract}, not {shape_of(states)}")
    return states


class EncoderBackbone(Backbone):
    """Gives an encoder its inputs and a read-out."""

    def __init__(
        self,
        module: Encoder,
        inputs: NodeInput,
        readout: str,
        engine: str,
        edges: EdgeInput | None = None,
    ) -> None:
        super().__init__(output_width(module), readout, engine)
        self.module, self.inputs, self.edges = module, inputs, edges

    def node_states(self, batch: Batch) -> Tensor:
        if self.edges is not None:
            batch.data.update(self.edges(batch))
        return checked_states(self.module, batch, dense(self.inputs.lookup(batch)))
