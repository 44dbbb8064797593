"""The parts of a search that compiled code does, where it applies."""

from __future__ import annotations

import logging
from collections.abc import Callable

import torch

from dgl_treelstm.compiler.expressions import Unfusable, Unsuited
from dgl_treelstm.compiler.torch_internals import is_autocasting, is_ordinary, require_plain_torch
from dgl_treelstm.engines.dispatch import fused_engine, report_once
from dgl_treelstm.models.decoders.attention import EncodedSource
from dgl_treelstm.models.decoders.decoder import Decoder

from .columns import Columns
from .hypotheses import Search
from .stepping import PlainStepper, Stepper


def _check(decoder: Decoder, source: EncodedSource) -> None:
    if isinstance(reason := fused_engine(), str):
        raise Unsuited(reason)
    require_plain_torch()
    if is_autocasting() or decoder.training:
        raise Unsuited("it runs under autocast, or in training mode")
    tensors = [source.h, source.c, source.nodes, *decoder.parameters()]
    if not all(x.is_cpu and is_ordinary(x) and x.is_contiguous() for x in tensors[3:]) or {
        x.dtype for x in tensors
    } not in ({torch.float32}, {torch.float64}):
        raise Unsuited("no compiled code serves its kind of tensor")


def parts(
    decoder: Decoder, source: EncodedSource, columns: Columns, search: Search
) -> tuple[Stepper, Callable[..., None] | None]:
    """What runs the decoder, and what finds the best of its choices if torch does not."""
    given = decoder, source, columns, len(source.h) * search.width
    if search.engine in ("auto", "fused") and source.h.is_cpu:
        try:
            _check(decoder, source)
            from dgl_treelstm.compiler.cpu.ranking import rank

            from .folding import FoldedStepper

            return (FoldedStepper if decoder.left_context else PlainStepper)(*given), rank
        except Unfusable as refusal:
            report_once(logging.INFO, f"the decoder runs layer by layer, because {refusal}")
    return PlainStepper(*given), None
