"""Growing all the trees of a batch together."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ...engines.fields import Tensors
from ..decoders.attention import EncodedSource, Memory, Owners
from ..decoders.decoder import Decoder
from .hypotheses import Beam, Choices, Generated, Options, Search


class _States:
    """The state of every node computed so far, in tensors that double as they fill."""

    def __init__(self) -> None:
        self._fields: Tensors = {}
        self.count = 0

    def append(self, state: Tensors) -> None:
        end = self.count + len(state["h"])
        for key, rows in state.items():
            stored = self._fields.get(key, rows[:0])
            if len(stored) < end:
                stored = self._fields[key] = torch.cat([stored, rows.new_empty(end, rows.shape[1])])
            stored[self.count : end] = rows
        self.count = end

    def gather(self, rows: Tensor) -> Tensors:
        return {key: stored[rows] for key, stored in self._fields.items()}


def _choices(
    logits: Tensor,
    allowed: list[int] | None,
    first: int,
    count: int,
    sampler: torch.Generator | None,
) -> list[Choices]:
    """The best allowed columns first; with a sampler, in an order drawn by their chances.

    Without ``allowed``, all columns but the first, which is the unknown label's.
    """
    chances = logits.log_softmax(1)[:, slice(1, None) if allowed is None else allowed]
    keys = chances
    if sampler is not None:
        keys = chances - torch.empty(chances.shape).exponential_(generator=sampler).log().to(
            chances.device
        )
    picked = keys.topk(min(count, chances.shape[1]), dim=1).indices
    columns = picked + 1 if allowed is None else picked.new_tensor(allowed)[picked]
    rows = zip(chances.gather(1, picked).tolist(), (columns + first).tolist(), strict=True)
    return [list(zip(*row, strict=True)) for row in rows]


def _options(
    decoder: Decoder,
    features: Tensor,
    memory: Memory | None,
    owners: Owners,
    width: int,
    sampler: torch.Generator | None,
) -> tuple[list[Choices], list[tuple[Choices, ...]], list[Choices]]:
    """Each node's shapes, its tags for each number of children, and its words."""
    labels = decoder.labels
    shapes = _choices(decoder.shape_head(features), labels.allowed, 0, len(labels.allowed), sampler)
    logits, nothing = decoder.tag_head(features), list[Choices]([[]] * len(features))
    if labels.nested:
        tags = [
            _choices(logits.masked_fill(~fitting, -1e4), allowed, 0, width, sampler)
            if allowed
            else nothing
            for fitting, allowed in zip(decoder.fitting_tags, labels.fitting_tags, strict=True)
        ]
    else:
        tags = [_choices(logits, None, 0, width, sampler)] * (labels.max_children + 1)
    words = nothing
    if labels.words.items:
        logits = decoder.word_logits(features, memory, owners)
        words = _choices(logits, None, len(labels.tags), width, sampler)
    return shapes, list(zip(*tags, strict=True)), words


@contextmanager
def _uncollected() -> Iterator[None]:
    """A search makes many small tuples and no cycles, so looking for garbage only takes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@torch.no_grad()
@_uncollected()
def generate(
    decoder: Decoder, source: EncodedSource, search: Search, sampler: torch.Generator | None = None
) -> list[list[Generated]]:
    """One network call a round: every hypothesis's frontier, or depth first its next node."""
    labels, device = search.labels, source.h.device
    beams = [Beam(search, labels.copies(tree)) for tree in source.batch.trees]
    states, memory, growing = _States(), decoder.memory(source), list(enumerate(beams))
    while growing:
        counts = []
        requests: dict[tuple[int, ...], int] = {}
        asked = []
        for tree, beam in growing:
            start = len(requests)
            asked.append(
                [
                    [
                        requests.setdefault(
                            (
                                tree,
                                slot.parent_row,
                                h.before[0],
                                slot.parent_label * decoder.feeds_labels,
                                slot.position,
                                *h.before[1:],
                            ),
                            len(requests),
                        )
                        for slot in (h.slots[:1] if search.depth_first else h.slots)
                    ]
                    for h in beam.active
                ]
            )
            counts.append(len(requests) - start)
        table, owners = torch.tensor(list(requests), device=device), Owners.of(counts, device)
        state, features = decoder.step(
            source,
            memory,
            owners,
            table[:, 0],
            states.gather(table[:, 1]),
            states.gather(table[:, 2]),
            table[:, 3:],
        )
        columns = _options(decoder, features, memory, owners, search.width, sampler)
        rows = range(states.count, states.count + len(table))
        options = [Options(*row) for row in zip(rows, *columns, strict=True)]
        states.append(state)
        for (_, beam), numbers in zip(growing, asked, strict=True):
            beam.advance([tuple([options[n] for n in own]) for own in numbers])
        left = [place for place, (_, beam) in enumerate(growing) if beam.active]
        if memory is not None and 0 < len(left) < len(growing):
            memory = memory.select(torch.tensor(left, device=device))
        growing = [growing[place] for place in left]
    return [beam.results() for beam in beams]
