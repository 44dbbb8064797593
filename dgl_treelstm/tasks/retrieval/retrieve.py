"""A vector for each tree, such that alike trees have a high cosine."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dgl_treelstm.data.parsing.tree_sitter_parser import PREFIX
from dgl_treelstm.data.vectors.presence import PRESENCE
from dgl_treelstm.data.vectors.words import WordEmbedding
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.support.errors import InputError
from dgl_treelstm.support.logs import log
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.encoded import Encoded
from dgl_treelstm.tasks.protocol import Metrics, Row, Setup
from dgl_treelstm.tasks.reader import ONE
from dgl_treelstm.tasks.recipes import recipes_from
from dgl_treelstm.tasks.summary import FOR_DAGS, Default, Summary, pretrained_vectors
from dgl_treelstm.trees.tree import Tree

from .cosines import Rows, group_numbers, ranking_scores
from .detectors import Detectors
from .neighbours import neighbours
from .patterns import blended, sketch_terms
from .reader import RetrieveReader
from .settings import RetrieveSettings
from .views import views
from .whitening import Whitening

Labels = Sequence[str | None]

_TUNED: Values = {
    "anonymize": True,
    "cell": "child-sum",
    "hidden_width": 128,
    "word_width": 64,
    "tag_width": 32,
    "input_dropout": 0.1,
    "batch_size": 64,
    "batch_nodes": 30_000,
    "learning_rate": 6e-3,
    "schedule": "linear",
    "weight_decay": 0.1,
}
#: The loss is taken on each so many detectors apart, so that each set must suffice.
_DETECTORS_A_LOSS = 128
#: A tree without a label is paired with one that is so many steps away among the neighbours.
_STEPS = 2
#: The epochs of a run are about so many examples.
_EXAMPLES, _MOST_EPOCHS = 60_000, 20
#: Among fewer trees, the nearest are mostly unrelated. Training on them as pairs teaches the model
#: to ignore what trees have in common, and to tell each by its names.
_FEW = 2000
#: With labels; without; and without, among few programs, from which little can be learned.
_PATTERN_SHARES = 0.02, 0.2, 0.8


def _groups(labels: Labels, otherwise: Sequence[int]) -> list[Hashable]:
    """Each example's group: its label or, if it has none, its number in ``otherwise``."""
    pairs = zip(labels, otherwise, strict=True)
    return [number if label is None else str(label) for label, number in pairs]


def _within_groups(order: list[int], labels: Labels) -> Rows:
    """Pairs of rows of the same group, ``(pairs, 2)``.

    A tree alone in its group is paired with itself, and so with another view of itself.
    """
    groups: dict[Hashable, list[int]] = {}
    for row, name in zip(order, _groups([labels[row] for row in order], order), strict=True):
        groups.setdefault(name, []).append(row)
    rows = [row for own in groups.values() for row in own + own[: len(own) % 2]]
    return np.reshape(rows, (-1, 2))


def contrastive_loss(vectors: Tensor, groups: Sequence[Hashable], temperature: float) -> Tensor:
    """The supervised contrastive loss (Khosla et al. 2020). Every row needs another of its group.

    For each row i, it is the mean over those others p of::

        -log( exp(cos(v_i, v_p) / τ) / Σ_{k ≠ i} exp(cos(v_i, v_k) / τ) )
    """
    group = group_numbers(groups).to(vectors.device)
    is_self = torch.eye(len(group), dtype=torch.bool, device=vectors.device)
    is_alike, units = (group.unsqueeze(1) == group) & ~is_self, functional.normalize(vectors, dim=1)
    logits = (units @ units.T / temperature).masked_fill(is_self, -torch.inf)
    return -(logits.log_softmax(1).where(is_alike, 0).sum(1) / is_alike.sum(1)).mean()


class Retrieve(nn.Module):
    """The task ``retrieve``. A label names a group of alike trees, and None stands alone.

    A training batch is a list of pairs: each even row is like the next.
    """

    inputs = ONE
    targets: ClassVar = {"label": str}
    select, hold_out_together = "map_at_r", "label"
    reports_unknown = True
    settings_type, reader_type = RetrieveSettings, RetrieveReader
    recipes: ClassVar = {
        name: values for name, values in recipes_from(_TUNED).items() if name != "paper"
    }

    lower_is_better = ()
    explains_pairs = True

    encoder: Any

    @staticmethod
    def defaults_for(summary: Summary, settings: RetrieveSettings) -> list[Default]:
        """Without labels nothing can be scored, so nothing is held out."""
        corpus = summary.corpus
        epochs = min(max(round(_EXAMPLES / len(corpus)), 1), _MOST_EPOCHS)
        is_unlabelled, is_few = not any(corpus.labels), len(corpus) < _FEW
        are_programs = (corpus.info.parser or "").startswith(("python ", PREFIX))
        share = _PATTERN_SHARES[is_unlabelled + (is_unlabelled and is_few)]
        return [
            pretrained_vectors(summary),
            Default(summary.kind == "dags", "DAGs", FOR_DAGS),
            Default(True, f"{len(corpus):,} examples", {"epochs": epochs}),
            Default(is_unlabelled, "examples without labels", {"dev_share": 0.0}),
            Default(is_unlabelled and is_few, "few examples without labels", {"neighbours": 0}),
            Default(are_programs, "programs", {"pattern_share": share}),
        ]

    @staticmethod
    def survey(whole: dict[str, Labels]) -> Values:
        names = {str(label) for label in whole["label"] if label is not None}
        if not names:
            log.warning("no label says which examples are alike, so it learns from the trees alone")
        if len(names) == len(whole["label"]):
            raise InputError(
                "no two examples have the same label. If these are pairs of alike examples, set "
                "--learn-from pairs; to ignore the labels, --learn-from trees"
            )
        if len(names) == 1 or len(whole["label"]) == 1:
            raise InputError(
                "all examples are in one group, so there is nothing to tell apart. To ignore the "
                "labels, set --learn-from trees"
            )
        return {}

    def __init__(self, *, width: int, setup: Setup) -> None:
        super().__init__()
        self.settings = settings = setup.settings
        self.detectors = Detectors(width, settings.detectors)
        self.whitening = Whitening(settings.detectors, settings.vector_width)
        self.augment = partial(views, renaming=settings.renaming, dropping=settings.subtree_dropout)
        self._neighbours: Rows | None = None
        self.embed_width = self.whitening.projection.shape[1]

    def reset_encoder(self) -> None:
        """Words start as large as tags do, which lets the detectors tell them apart at once."""
        for part in self.encoder.modules():
            if isinstance(part, WordEmbedding):
                part.weight.data.normal_()

    def compose_batches(
        self, order: list[int], usual_size: int, tree: Sequence[Tree], label: Labels
    ) -> list[list[int]]:
        """Pairs, with about as many rows in all as there are examples."""
        rng = np.random.default_rng(order[:100])
        if any(label):
            pairs = rng.permutation(_within_groups(order, label))
        else:
            pairs = self._with_neighbours(order, tree, rng)
        count = -(-len(pairs) // max(usual_size // 2, 2))
        return [batch.flatten().tolist() for batch in np.array_split(pairs, count)]

    def _with_neighbours(
        self, order: list[int], trees: Sequence[Tree], rng: np.random.Generator
    ) -> Rows:
        """Half of the trees, each with one that is a short random walk away."""
        first = other = np.array(order[: max(len(order) // 2, 2)])
        if self.settings.neighbours:
            if self._neighbours is None:
                self._neighbours = neighbours(trees, self.settings.neighbours)
            for columns in rng.integers(self._neighbours.shape[1], size=(_STEPS, len(first))):
                further = self._neighbours[other, columns]
                other = np.where(np.isin(further, order), further, other)
        return np.stack([first, other], axis=1)

    def loss(self, tree: Encoded, label: Labels) -> Tensor:
        if len(label) % 2:
            raise InputError("a batch for retrieve is a list of pairs, as compose_batches makes it")
        found = self.detectors(tree.batch, tree.states).float()
        with nullcontext() if found.is_meta else torch.autocast(found.device.type, enabled=False):
            self.whitening.observe(found)
            standard = functional.batch_norm(found, None, None, training=True)
            parts = standard.tensor_split(max(found.shape[1] // _DETECTORS_A_LOSS, 1), dim=1)
            groups = _groups(label, [row // 2 for row in range(len(label))])
            losses = [contrastive_loss(part, groups, self.settings.temperature) for part in parts]
        return torch.stack(losses).mean()

    def embed(self, tree: Encoded) -> Tensor:
        """A vector for each tree. It has length 1, so that a product of two is their cosine."""
        batch, share = tree.batch, self.settings.pattern_share
        learned = functional.normalize(self.whitening(self.detectors(batch, tree.states)), dim=1)
        # An exported graph cannot hash a word, so whoever runs it adds the patterns.
        if not share or type(batch) is not Batch:
            return learned
        terms = sketch_terms(batch.trees, learned.shape[1])
        nodes, places, values = (torch.as_tensor(x, device=learned.device) for x in terms)
        if PRESENCE in batch.data:
            values = values * batch.data[PRESENCE][nodes]
        sketches = values.new_zeros(learned.numel()).index_add(0, places, values)
        vectors: Tensor = blended(learned, sketches.view_as(learned), share)
        return vectors

    def predict(self, tree: Encoded) -> list[Row]:
        return [{"vector": vector} for vector in self.embed(tree).tolist()]

    def metrics(self, rows: list[Row], label: Labels) -> Metrics:
        vectors = np.array([row["vector"] for row in rows], np.float32)
        return ranking_scores(
            lambda own: vectors[own] @ vectors.T, _groups(label, range(len(label)))
        )
