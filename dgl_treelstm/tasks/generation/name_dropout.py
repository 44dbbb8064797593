"""Teaching a decoder to copy, by treating names that it knows as unknown now and then."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterable, Sequence

import torch

from dgl_treelstm.engines.batching import Batch
from dgl_treelstm.trees.tree import Tree

#: One of these is drawn for each example, so that some have all their names and some none.
_RATES = (0.0, 0.5, 1.0)


def name_shares(pairs: Iterable[Sequence[Tree]]) -> dict[str, float]:
    """For each word that some pair has on both sides, how like a name it is, up to 1.

    A word is like a name if targets have it when sources do, and few sources have it.
    """
    sources, both, count = Counter[str](), Counter[str](), 0
    for source, target in pairs:
        words = set(source.words)
        sources.update(words)
        both.update(words.intersection(target.words))
        count += 1
    return {
        word: both[word] / sources[word] * (1 - sources[word] / (count + 1))
        for word in sorted(both)
    }


def names_to_hide(sources: Sequence[Tree], shares: dict[str, float], seed: int) -> list[set[str]]:
    """Draw, for each source, the words that count as unknown in this step."""
    rng, hidden = random.Random(seed), []
    for source in sources:
        rate = rng.choice(_RATES)
        names = [word for word in dict.fromkeys(source.words) if word in shares]
        hidden.append({word for word in names if rng.random() < rate * shares[word]})
    return hidden


def hide_words(batch: Batch, hidden: Sequence[set[str]]) -> None:
    """Give each tree's hidden words the unknown word's vector. A pretrained encoder has none."""
    data = batch.data
    if "word_ids" in data:
        pairs = zip(batch.trees, hidden, strict=True)
        mask = torch.tensor([word in own for tree, own in pairs for word in tree.node_words])
        data["word_rows"] = data["word_rows"].masked_fill(mask, len(data["word_ids"]))
        data["word_ids"] = torch.nn.functional.pad(data["word_ids"], (0, 1))
