"""Choosing compiled code for the parts of a search where it applies. Results stay the same."""

from __future__ import annotations

import logging
from collections.abc import Callable

import torch

from dgl_treelstm.compiler.expressions import Unfusable, Unsuited
from dgl_treelstm.compiler.torch_internals import is_ordinary
from dgl_treelstm.engines.dispatch import report_once
from dgl_treelstm.engines.fused import require_compiled_code
from dgl_treelstm.models.decoders.attention import EncodedSource
from dgl_treelstm.models.decoders.decoder import Decoder

from .columns import Columns
from .hypotheses import Search
from .stepping import Stepper


def _require_compilable(decoder: Decoder, source: EncodedSource) -> None:
    """Raise ``Unsuited`` unless compiled code can read the decoder's weights and the source."""
    require_compiled_code()
    if decoder.training:
        raise Unsuited("it runs in training mode")
    weights = list(decoder.parameters())
    are_plain = all(x.is_cpu and is_ordinary(x) and x.is_contiguous() for x in weights)
    dtypes = {x.dtype for x in (source.h, source.c, source.nodes, *weights)}
    if not are_plain or dtypes not in ({torch.float32}, {torch.float64}):
        raise Unsuited("no compiled code serves its kind of tensor")


def fastest_parts(
    decoder: Decoder, source: EncodedSource, columns: Columns, search: Search
) -> tuple[Stepper, Callable[..., None] | None]:
    """The stepper, and the compiled function that ranks its choices or None for torch's."""
    given = decoder, source, columns, len(source.h) * search.width
    if search.engine in ("auto", "fused") and source.h.is_cpu:
        try:
            _require_compilable(decoder, source)
            from dgl_treelstm.compiler.cpu.ranking import rank

            from .folding import FoldedStepper

            return (FoldedStepper if decoder.left_context else Stepper)(*given), rank
        except Unfusable as refusal:
            report_once(logging.INFO, f"the decoder runs layer by layer, because {refusal}")
    return Stepper(*given), None
