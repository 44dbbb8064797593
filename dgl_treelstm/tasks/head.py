"""What the built-in tasks that encode share: a small network from their inputs to logits."""

from __future__ import annotations

import copy
from functools import partial
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.backbone import Backbone
from dgl_treelstm.models.heads import feed_forward, pair_features
from dgl_treelstm.support.settings import Settings, Values

from .encoded import Encoded, by_input, encode
from .objectives import Loss, mean_loss


class HeadTask(nn.Module):
    """Follows :class:`protocol.Task`. In place of ``task_options``, it has flat settings."""

    settings_type: ClassVar[type[Settings]]
    #: The defaults of all owners' settings, by recipe.
    recipes: ClassVar[dict[str, Values]]
    separable = True

    encoder: Backbone

    def __init__(
        self,
        *,
        outputs: int,
        width: int,
        settings: Any,
        own_loss: Loss | None,
        input_count: int,
        deep_head: bool,
    ) -> None:
        super().__init__()
        self.settings, self.input_count = settings, input_count
        # A loss that is a module stays out of the weights.
        self.own_loss = None if own_loss is None else partial(mean_loss, own_loss)
        self.add_module("encoder", None)  # Its weights come first, as in a Classifier.
        features = width if input_count == 1 else 4 * width
        hidden_width = settings.head_width * deep_head
        self.head = feed_forward(features, hidden_width, outputs, settings.dropout)

    def logits(self, *inputs: Encoded) -> Tensor:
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

    def around(self, network: nn.Module) -> Self:
        """This task with the logits of any network that a user puts in its place."""
        other = copy.copy(self)
        vars(other).update(
            {
                part: getattr(network, part)
                for part in ("encoder", "head")
                if hasattr(network, part)
            },
            forward=lambda first, *_: network(first._whole or first.batch),
        )
        return other

    def support(self, logits: Tensor, decided: Tensor) -> Tensor:
        """How much each row of logits speaks for what the same row of ``decided`` predicts."""
        raise NotImplementedError
