"""What the tasks that generate a tree share: an encoder, a decoder and a search."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from dgl_treelstm.data.vectors.words import WordInput
from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.models.decoders.attention import EncodedSource
from dgl_treelstm.models.decoders.cells import reads_memory
from dgl_treelstm.models.decoders.node_labels import NodeLabels
from dgl_treelstm.models.search.beams import generate
from dgl_treelstm.models.search.hypotheses import Generated, Search
from dgl_treelstm.support.errors import InputError, RowError
from dgl_treelstm.support.settings import Values
from dgl_treelstm.tasks.encoded import Encoded
from dgl_treelstm.tasks.inputs import extended
from dgl_treelstm.tasks.objectives import mean_loss
from dgl_treelstm.tasks.protocol import Call, Row, Setup
from dgl_treelstm.trees.tree import UNTAGGED, Tree

from .constraints import Constraints
from .targets import TargetCollator, Targets

GENERATING: Values = {"batch_size": 64, "schedule": "linear", "clip": 5.0, "learning_rate": 2e-3}


def survey_targets(targets: Iterable[Tree], earlier: Values) -> Values:
    """The tags, words and shapes that a decoder needs for these targets, after any earlier ones."""
    tags, words, shapes = dict[str, None](), dict[str, None](), set[tuple[int, bool]]()
    for tree in targets:
        for tag, word, count in zip(
            tree.tags, tree.node_words, tree.child_counts.tolist(), strict=True
        ):
            (words if word else tags)[word or tag] = None
            shapes.add((count, word is not None))
    return {
        "target_tags": extended(earlier.get("target_tags", ()), tags),
        "target_words": extended(earlier.get("target_words", ()), words),
        "shapes": sorted(shapes),
    }


class EncodedTrees(Encoded):
    """The sources of a batch, with all that the decoder reads of them in ``for_decoder``."""

    def __init__(self, source: EncodedSource, embeds_memory: bool = False) -> None:
        super().__init__(source.c if embeds_memory else source.h, source.nodes, source.batch)
        self.for_decoder = source


class GeneratingTask(nn.Module):
    """The base of a task whose target is a tree. It follows :class:`protocol.Task`.

    Attributes:
        engine: What runs the cells. It may be changed at any time.
    """

    targets: ClassVar = ("target",)
    builds_encoder = separable = costly_metrics = reports_unknown = True

    def __init__(
        self,
        words: WordInput | None,
        tag_count: int,
        setup: Setup,
        labels: NodeLabels,
        names: dict[str, float] | None = None,
    ) -> None:
        super().__init__()
        self.settings, self.engine, self.labels = setup.settings, setup.engine, labels
        self.architecture = architecture = setup.architecture
        self.encoder, self.decoder = architecture.build(
            labels, words, tag_count, self.settings.dropout, self.engine
        )
        self.embed_width = architecture.hidden_width
        self._embeds_memory = getattr(architecture, "embed_memory", False)
        self.prepare_batch = TargetCollator(
            labels, None if labels.nested else architecture.to_decoded, names or {}
        )
        # A loss that is a module stays out of the weights.
        self._own_losses = setup.loss and partial(_each_own_loss, setup.loss)

    def encode_batch(self, batch: Batch) -> EncodedTrees:
        """Run the encoder on the sources."""
        return EncodedTrees(self.encoder(batch, self.engine), self._embeds_memory)

    def from_vectors(self, vectors: Tensor) -> EncodedTrees:
        """Stand-ins for sources with these embeddings, if the decoder reads nothing else."""
        decoder, cell, h = self.decoder, self.encoder.cell, vectors
        if decoder.attention is not None or decoder.pointer is not None:
            raise InputError(
                "this decoder attends to the source's nodes or copies them, so a vector is not "
                "enough: use predict, or train with attention=False and copy=False"
            )
        if self._embeds_memory:
            h = vectors * cell.output_gate(vectors).sigmoid()
        elif reads_memory(decoder.cell) and self.encoder.has_memory:
            raise InputError(
                "this decoder starts from the encoder's memory c, which the embeddings lack: use "
                "predict, or train with the default cell or with a decoder_cell"
            )
        batch = Batch([Tree([-1], [UNTAGGED])] * len(vectors)).to(vectors.device)
        visible = vectors.new_ones(len(vectors), 1, dtype=torch.bool)
        return EncodedTrees(EncodedSource(h, vectors, h, visible, batch), self._embeds_memory)

    def forward(self, source: Batch, target: Batch) -> tuple[Tensor, Tensor]:
        """Each target node's structure loss and content loss, for a loop of your own."""
        losses: tuple[Tensor, Tensor] = self.decoder(
            self.encoder(source, self.engine), target, self.engine
        )
        return losses

    def row_names(self) -> dict[str, list[Hashable]]:
        """What each row of some weights stands for, so that ``init_from`` can match them."""
        labels = self.labels
        names: list[Hashable] = [("tag", tag) for tag in (None, *labels.tags)]
        names += [("word", word) for word in (None, *labels.words)]
        shapes: list[Hashable] = [labels.describe(shape) for shape in range(labels.shape_count)]
        return {
            "decoder.embedding": names,
            "decoder.shape_head.weight": shapes,
            "decoder.shape_head.bias": shapes,
            "decoder.shapes.weight": [None, *shapes],
        }

    def loss(self, source: EncodedTrees, target: Targets) -> Tensor:
        """For each tree, the sum over its nodes of structure + λ · content."""
        smoothing = self.settings.label_smoothing if self.training else 0.0
        structure, content = self.decoder(
            source.for_decoder, target.batch, self.engine, smoothing, self._own_losses
        )
        loss: Tensor = structure.sum() + self.settings.content_weight * content.sum()
        return loss / len(target.batch)

    def scores(self, source: EncodedTrees, target: Targets) -> list[Row]:
        """Each target's log-probability (equation 6, with its shape), as ``score``."""
        structure, content = self.decoder(source.for_decoder, target.batch, self.engine)
        totals = structure.new_zeros(len(target.batch))
        totals = totals.index_add(0, target.batch.tree_ids, -structure - content)
        return [{"score": score} for score in totals.tolist()]

    # Generating.

    def constraints(self, call: Call) -> Constraints | None:
        """The grammar that outputs keep to, if there is one."""
        return None

    @torch.no_grad()
    def generate(self, source: EncodedTrees, call: Call) -> list[list[Generated]]:
        """For each source, the best trees first."""
        if call.sampler is not None and call.settings.n_best:
            raise InputError("a sample is one tree, so n_best does not apply to it")
        constraints = self.constraints(call)
        results = self._search(source, constraints, call)
        may_yield = constraints and constraints.gathered.yields and call.sampler is None
        if constraints and may_yield and any(ranked[0].overruled for ranked in results):
            again = zip(
                results, self._search(source, constraints.without_counts(), call), strict=True
            )
            results = [freer if ranked[0].overruled else ranked for ranked, freer in again]
        if self.labels.nested:
            return results
        from_decoded = self.architecture.from_decoded
        return [[each._replace(tree=from_decoded(each.tree)) for each in own] for own in results]

    def _search(
        self, source: EncodedTrees, constraints: Constraints | None, call: Call
    ) -> list[list[Generated]]:
        """One search that keeps to the constraints, as far as the limits leave it a tree.

        Between epochs it is greedy, as a beam would take longer than the epoch.
        """
        settings, is_single = call.settings, call.sampler is not None or bool(call.selecting)
        search = Search(
            grammar=None,
            sampler=call.sampler,
            temperature=call.temperature,
            width=1 if is_single else max(settings.beam, settings.n_best),
            max_nodes=settings.max_nodes,
            max_depth=settings.max_depth,
            length_penalty=settings.length_penalty,
            results=1 if is_single else max(settings.n_best, 1),
            engine=self.engine,
            forbid=call.forbid,
            syntax=constraints.in_force.syntax if constraints and call.forbid else None,
        )
        results: list[list[Generated]] = [[] for _ in source.vectors]
        for tries, grammar in enumerate(constraints.automata() if constraints else [None]):
            found = generate(self.decoder, source.for_decoder, replace(search, grammar=grammar))
            for row, ranked in enumerate(found):
                cut = [each._replace(truncated=each.truncated or tries > 0) for each in ranked]
                results[row] = results[row] or cut
            if all(results) or call.forbid:
                break
        if not all(results):
            cause = "forbid left no tree that is whole" if call.forbid else "no tree has any chance"
            raise RowError(f"{cause}; a wider beam may find one", results.index([]))
        return results

    def written(self, grown: Tree) -> Row:
        """A generated tree as brackets and as text."""
        return {"tree": grown.to_brackets(), "text": " ".join(grown.words)}

    def row(self, ranked: list[Generated], call: Call) -> Row:
        """What ``predict`` says of one source, given its best trees."""
        rows = [
            self.written(each.tree) | {"score": each.score, "truncated": each.truncated}
            for each in ranked
        ]
        best = rows[0] | ({"overruled": True} if ranked[0].overruled else {})
        if not call.settings.n_best:
            return best
        return best | {"n_best": [row | {"probability": math.exp(row["score"])} for row in rows]}

    def predict(self, source: EncodedTrees, *, call: Call) -> list[Row]:
        return [self.row(ranked, call) for ranked in self.generate(source, call)]


def _each_own_loss(loss: Any, logits: Tensor, right: Tensor) -> Tensor:
    """A user's mean loss, repeated for each row, as the decoder sums over nodes."""
    return mean_loss(loss, logits, right).float().expand(len(right))
