"""What the encoder made of a batch, as a task gets it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor, distributed

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.trees.tree import Tree

#: In ``batch.data``, the result of :func:`given_nodes`.
GIVEN_NODES = "given_nodes"


class Encoded:
    """One input of a task, for a whole batch of examples, after the encoder has read it.

    A task's methods get these. You make one yourself only to test a task.

    Args:
        vectors: The attribute ``vectors``.
        states: The attribute ``states``, or a function that makes it when it is first used.
        batch: The attribute ``batch``, or such a function.
        trees: The attribute ``trees``, if they are not the batch's.

    Attributes:
        vectors: ``(trees, width)``: a row for each tree, in the order of the examples.
    """

    def __init__(
        self,
        vectors: Tensor,
        states: Tensor | Callable[[], Tensor],
        batch: Batch | Callable[[], Batch],
        trees: Sequence[Tree] = (),
    ) -> None:
        self.vectors, self._states, self._batch, self._trees = vectors, states, batch, trees

    @cached_property
    def states(self) -> Tensor:
        """``(nodes, width)``: a row for each node of ``batch``, tree by tree in post-order."""
        return self._states() if callable(self._states) else self._states

    @cached_property
    def batch(self) -> Batch:
        """The trees in the shape in which the encoder read them, which may be binarised."""
        return self._batch() if callable(self._batch) else self._batch

    @property
    def trees(self) -> Sequence[Tree]:
        """For a task with ``per_node``, the trees as they were given; otherwise the batch's."""
        return self._trees or self.batch.trees

    @property
    def node_rows(self) -> Tensor:
        """For each node of ``trees``, its row in ``states``."""
        if GIVEN_NODES in self.batch.data:
            return self.batch.data[GIVEN_NODES][:, 0]
        return torch.arange(self.batch.num_nodes, device=self.batch.device)


def encode(encoder: Backbone, batch: Batch, trees: Sequence[Tree] = ()) -> Encoded:
    """Run an encoder on a batch. ``trees`` are those that were given, if they are not its own."""
    if type(encoder).forward is not Backbone.forward:  # It has a read-out of its own.
        return Encoded(encoder(batch), lambda: encoder.node_states(batch), batch, trees)
    states = encoder.node_states(batch)
    return Encoded(encoder(batch, states), states, batch, trees)


def by_input(
    whole: Encoded, count: int, collate: Callable[[Sequence[Tree]], Batch] = Batch
) -> list[Encoded]:
    """Divide a batch, which has each example's ``count`` trees in a row, into its inputs."""

    def side(number: int) -> Encoded:
        return Encoded(
            whole.vectors[number::count].contiguous(),
            lambda: whole.states[whole.batch.tree_ids % count == number],
            lambda: collate(whole.batch.trees[number::count]).to(whole.batch.device),
        )

    return [whole] if count == 1 else list(map(side, range(count)))


def gathered(own: Encoded, whole: Batch, count: int, trees: Sequence[Tree]) -> Encoded:
    """All processes' shares of a batch, of which each encoded every n-th example.

    Gradients flow into this process's share alone. They count n times, so that the processes' mean
    is their sum.
    """
    rank, size = distributed.get_rank(), distributed.get_world_size()
    is_own = torch.arange(len(whole), device=whole.device) // count % size == rank

    def of_all(values: Tensor, mask: Tensor) -> Tensor:
        rows = mask.nonzero().flatten()
        placed = values.new_zeros(len(mask), values.shape[1], dtype=torch.float32)
        placed = placed.index_copy(0, rows, values[: len(rows)].float())
        distributed.all_reduce(total := placed.detach().clone())
        return (total + size * (placed - placed.detach())).to(values.dtype)

    vectors, states = of_all(own.vectors, is_own), of_all(own.states, is_own[whole.tree_ids])
    return Encoded(vectors, states, whole, trees)
