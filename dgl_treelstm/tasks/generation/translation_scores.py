"""BLEU and chrF, as sacreBLEU computes them."""

from __future__ import annotations

from typing import Any

from dgl_treelstm.support.logs import advise
from dgl_treelstm.tasks.protocol import Metrics


def bleu_for(language: str | None) -> Any:
    """sacreBLEU's scorer for a language. None stands for text that is tokenised already."""
    from sacrebleu.metrics import BLEU

    if language is None:
        return BLEU(tokenize="none", force=True)
    try:
        return BLEU(trg_lang=language, force=True)
    except RuntimeError:  # Japanese and Korean need MeCab and a dictionary.
        advise(
            "sacreBLEU's tokeniser for %s cannot be loaded, so BLEU counts characters, and does "
            "not compare with published figures: pip install 'sacrebleu[%s]'",
            *(language, language),
        )
        return BLEU(tokenize="char", force=True)


def translation_scores(
    hypotheses: list[str], references: list[str], language: str | None
) -> Metrics:
    """BLEU and chrF with their signatures, and BLEU over unigrams and bigrams alone."""
    from sacrebleu.metrics import CHRF

    bleu, chrf = bleu_for(language), CHRF()
    whole = bleu.corpus_score(hypotheses, [references])
    metrics: Metrics = {
        "bleu": whole.score,
        "bleu_signature": str(bleu.get_signature()),
        "chrf": chrf.corpus_score(hypotheses, [references]).score,
        "chrf_signature": str(chrf.get_signature()),
    }
    for order in (1, 2):
        counts = whole.counts[:order], whole.totals[:order], whole.sys_len, whole.ref_len
        score = bleu.compute_bleu(*counts, smooth_method="exp", max_ngram_order=order)
        metrics[f"bleu{order}"] = score.score
    return metrics
