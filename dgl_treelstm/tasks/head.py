"""What the built-in tasks that encode share: a small network from their inputs to logits."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any, ClassVar

from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.heads import feed_forward, pair_features
from dgl_treelstm.support.settings import Settings, Values

from .encoded import Encoded, by_input, encode
from .objectives import mean_loss
from .protocol import Setup
from .reader import UsualColumns


class HeadTask(nn.Module):
    """Follows :class:`protocol.Task`. In place of ``task_options``, it has flat settings."""

    settings_type: ClassVar[type[Settings]]
    #: The defaults of all owners' settings, by recipe.
    recipes: ClassVar[dict[str, Values]]
    reader_type = UsualColumns
    separable = reports_unknown = True
    lower_is_better: Collection[str] = ("loss",)

    encoder: Backbone

    def __init__(self, *, outputs: int, width: int, setup: Setup) -> None:
        super().__init__()
        self.settings, self.input_count = setup.settings, setup.facts.arity
        # A loss that is a module stays out of the weights.
        self.own_loss = None if setup.loss is None else partial(mean_loss, setup.loss)
        self.add_module("encoder", None)  # Its weights come first, as in a Classifier.
        features = width if self.input_count == 1 else 4 * width
        hidden_width = self.settings.head_width * setup.architecture.deep_head
        self.head = feed_forward(features, hidden_width, outputs, self.settings.dropout)

    def logits(self, *inputs: Encoded) -> Tensor:
        """The head's output for each example, from its tree's vector or from a pair's two."""
        vectors = [each.vectors for each in inputs]
        logits: Tensor = self.head(vectors[0] if len(vectors) == 1 else pair_features(*vectors))
        return logits

    def forward(self, *inputs: Any) -> Tensor:
        """The logits, from an :class:`Encoded` for each input or from a collated batch.

        A batch of pairs has each pair's two trees one after the other.
        """
        if isinstance(inputs[0], Batch):
            return self.logits(*by_input(encode(self.encoder, inputs[0]), self.input_count))
        return self.logits(*inputs)

    def scores_to_explain(self, *inputs: Encoded) -> Tensor:
        """The logits, of which an explanation divides the largest one's log-odds among nodes."""
        return self.forward(*inputs)
