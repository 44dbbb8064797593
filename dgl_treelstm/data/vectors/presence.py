"""Fading the inputs of a batch's nodes, by which an explanation finds those that matter."""

from __future__ import annotations

import torch

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.engines.fields import Lookup, dense

#: In ``batch.data``, only while explaining: a factor for each node, 1 for its input as it is.
PRESENCE = "presence"


def faded_if_explaining(x: Lookup, batch: Batch) -> Lookup:
    """The nodes' inputs, each scaled by its presence if the batch is being explained."""
    if PRESENCE not in batch.data:
        return x
    vectors = dense(x) * batch.data[PRESENCE].unsqueeze(1)
    return Lookup(vectors, torch.arange(len(vectors), device=vectors.device))
