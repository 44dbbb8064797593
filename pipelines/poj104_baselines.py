"""What ``poj104_search`` is compared with. Both read a program as the sequence of its tokens."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer

import dgl_treelstm as dt
from dgl_treelstm.models.encoders.token_models import TokenBiLSTM
from dgl_treelstm.reading.examples import Example
from dgl_treelstm.tasks.cosines import ranking_scores
from dgl_treelstm.tasks.views import variable_nodes


class TokenStates(TokenBiLSTM):
    """Each leaf keeps its own token's state, for the detectors to read as they read a tree's.

    An inner node repeats the leaf before it, which changes no maximum.
    """

    def forward(self, batch: dt.Batch, x: torch.Tensor) -> torch.Tensor:
        leaves = batch.leaves
        by_tree = leaves.split(batch.tree_ids[leaves].bincount().tolist())
        by_length = sorted(by_tree, key=len)
        rows, states = [], []
        for start in range(0, len(by_length), 16):
            padded = torch.nn.utils.rnn.pad_sequence(by_length[start : start + 16], True, -1)
            is_token = padded >= 0
            tokens = torch.nn.functional.embedding(padded.clamp(min=0), x)
            states.append(self.read(tokens, ~is_token)[is_token])
            rows.append(padded[is_token])
        last_leaf = (
            torch.searchsorted(leaves, torch.arange(len(x), device=x.device), right=True) - 1
        )
        return torch.cat(states).index_select(0, torch.cat(rows).argsort()[last_leaf]).float()


def _grams(tree: dt.Tree, anonymous: bool) -> list[Any]:
    words = list(tree.node_words)
    for node in variable_nodes(tree) * anonymous:
        words[node] = "a variable"
    tokens = [word for word in words if word is not None]
    return [*tree.words, *zip(tokens, tokens[1:]), *zip(tokens, tokens[1:], tokens[2:])]  # noqa: RUF007, B905


def tfidf(examples: Iterable[Any], plain: bool = False) -> dict[str, Any]:
    """TF-IDF of 1- to 3-grams, with the frequencies of the programs that are searched.

    Unless it is ``plain``, a gram counts once, and all variables are alike in 2- and 3-grams.
    """
    labels = []

    def grams(example: Example) -> list[str]:
        labels.append(example.label)
        (tree,) = dt.parse(example.inputs, parser="tree-sitter:cpp", binarize=False)
        return list(map(str, _grams(tree, not plain)))

    table = TfidfVectorizer(analyzer=grams, binary=not plain, dtype=np.float32).fit_transform(
        examples
    )
    turned = table.T.tocsr()
    scores = ranking_scores(lambda rows: (table[rows] @ turned).toarray(), labels)
    return {"examples": len(labels)} | scores
