"""A variational autoencoder of trees, which walks from one formula to another."""

import random

import numpy as np
import torch
from torch import nn

import dgl_treelstm as dt

CODE, BETA = 32, 0.1  # The width of a formula's code, and the weight of the KL term.


class Gaussian(nn.Module):
    """Encodes a tree as a Gaussian. Its code is a draw in training, and otherwise the mean."""

    def __init__(self, *, input_width, hidden_width):
        super().__init__()
        self.cell = dt.cells.TreeMemoryCell(
            input_width=input_width, hidden_width=64, memory_maps=True
        )
        self.moments, self.output_width = nn.Linear(64, 2 * hidden_width), hidden_width
        nn.init.constant_(self.moments.bias[hidden_width:], -4)  # Little noise at the start.

    def forward(self, batch, x):
        states = dt.propagate(batch, self.cell, self.cell.initial_state(x))["h"]
        mean, log_variance = self.moments(states).chunk(2, dim=1)
        codes = mean + (log_variance / 2).exp() * torch.randn_like(mean) if self.training else mean
        kl = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1) / 2
        return codes, BETA * kl[batch.roots].mean()  # The second result is added to the loss.


class Unfold(nn.Module):
    """Gives each child a state from its parent's state, its own place and the tree's code."""

    output_field = "h"

    def __init__(self, *, hidden_width, max_children):
        super().__init__()
        self.place = nn.Embedding(max_children, hidden_width)
        self.gru = nn.GRUCell(2 * hidden_width, hidden_width)

    def initial_state(self, vectors):
        return {"h": vectors, "code": vectors}

    def message_func(self, edges):
        inputs = torch.cat([edges.src["code"], self.place(edges.data["position"])], dim=1)
        return {"h": self.gru(inputs, edges.src["h"])}

    def reduce_func(self, nodes):
        return {"h": nodes.mailbox["h"][:, 0]}


def formula(rng, depth=2):
    if depth == 0 or (depth == 1 and rng.random() < 0.3):
        return f"(X {rng.choice('xy12')})"
    return f"({rng.choice('+-*')} {formula(rng, depth - 1)} {formula(rng, depth - 1)})"


def text(tree, node=-1):
    if not (children := tree.children[node]):
        return tree.node_words[node]
    return "(" + f" {tree.tags[node]} ".join(text(tree, child) for child in children) + ")"


if __name__ == "__main__":
    rng, read = random.Random(0), dt.Tree.from_brackets
    trees = [read(formula(rng)) for _ in range(3000)]
    settings = {"hidden_width": CODE, "epochs": 15, "learning_rate": 0.01, "dev_share": 0}
    model = dt.fit("reconstruct", trees, model=Gaussian, decoder_cell=Unfold, **settings)

    ends = [read("(+ (X x) (X 1))"), read("(* (- (X y) (X 2)) (+ (X x) (X y)))")]
    shares, (first, last) = np.linspace(0, 1, 11), model.embed(ends)
    rows = model.decode([(1 - share) * first + share * last for share in shares])
    for share, row in zip(shares, rows, strict=True):
        print(f"{share:.1f}  {text(read(row['tree']))}")
