"""What ``poj104_search`` is compared with. Both read a program as the sequence of its tokens."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

import dgl_treelstm as dt
from dgl_treelstm.models.encoders.token_models import TokenBiLSTM
from dgl_treelstm.tasks.retrieval.cosines import ranking_scores
from dgl_treelstm.tasks.retrieval.views import variable_nodes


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


def _grams(example: Any, anonymous: bool) -> list[str]:
    (tree,) = dt.parse(example.inputs, parser="tree-sitter:cpp", binarize=False)
    words = list(tree.node_words)
    for node in variable_nodes(tree) * anonymous:
        words[node] = "a variable"
    tokens = [word for word in words if word is not None]
    longer = ("\0".join(tokens[at : at + n]) for n in (2, 3) for at in range(len(tokens) - n + 1))
    return [*tree.words, *longer]


def tfidf(train: Iterable[Any], searched: Iterable[Any], plain: bool) -> dict[str, Any]:
    """TF-IDF of 1- to 3-grams, each counted once. If ``plain``, it is fitted on the searched ones.

    Otherwise all variables are alike in 2- and 3-grams, and a gram's weight comes from a quarter of
    the training programs. It is left out unless as many searched programs have it as half a problem
    has, which takes knowing how large the groups are.
    """
    examples = list(searched)
    labels = [example.label for example in examples]
    fewest = 1 if plain else max(len(labels) // len(set(labels)) // 2, 1)
    grams = partial(_grams, anonymous=not plain)
    counter = CountVectorizer(analyzer=grams, binary=True, min_df=fewest, dtype=np.float32)
    counts = counter.fit_transform(examples)
    others = counts if plain else counter.transform(islice(train, 0, None, 4))
    table = TfidfTransformer().fit(others).transform(counts).astype(np.float32)
    turned = table.T.tocsr()
    scores = ranking_scores(lambda rows: (table[rows] @ turned).toarray(), labels)
    return {"examples": len(labels)} | scores
