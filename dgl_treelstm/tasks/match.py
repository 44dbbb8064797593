"""One label for each pair of trees."""

from __future__ import annotations

from ..reading.columns import Needs
from .classify import Classify
from .encoding import LIGHTLY_REGULARISED, recipes_from
from .settings import MatchSettings


class Match(Classify):
    settings_type = MatchSettings
    # A pair is judged by where its words differ. An encoder's lower layers keep a word's identity,
    # and dropout would make the same word differ between the two sentences.
    recipes = recipes_from(
        LIGHTLY_REGULARISED, encoder_layers="all", input_dropout=0.0, readout="max"
    )

    @property
    def node_loss(self) -> float:
        return 0.0

    def needs(self, labelled: bool) -> Needs:
        return Needs("pair", "label" * labelled)
