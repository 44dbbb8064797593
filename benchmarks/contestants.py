"""Every implementation under one interface, from the same trees and the same weights."""

from __future__ import annotations

import copy
import importlib.util
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import dgl_treelstm as dt
from dgl_treelstm.training.epochs.optimizers import FUSED_ADAM
from dgl_treelstm.trees.generators import random_parse

from . import baselines
from .own_cells import CELLS

WORDS, HIDDEN, TAGS, CLASSES = 300, 100, 50, 5
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def load_trees(data_dir: Path) -> tuple[list[dt.Tree], str]:
    path = data_dir / "sst_tagged" / "test.jsonl"
    if path.exists():
        trees, source = list(dt.read_trees(path)), "SST's tagged test trees"
    else:
        rng = random.Random(0)
        trees, source = (
            [random_parse(rng.randint(2, 37), rng) for _ in range(2210)],
            "generated trees",
        )
    random.Random(0).shuffle(trees)
    return trees, source


class Ours(nn.Module):
    """Prepares nothing: batching and scheduling are part of every timed call."""

    def __init__(self, encoder: Any, collator: dt.Collator, engine: str) -> None:
        super().__init__()
        self.encoder, self.collator, encoder.engine = encoder, collator, engine

    def prepare(self, trees: list[dt.Tree]) -> list[dt.Tree]:
        return trees

    def forward(self, trees: list[dt.Tree]) -> Tensor:
        return self.encoder(self.collator(trees).to(next(self.parameters()).device))


def make_encoder(family: str, collator: dt.Collator) -> Any:
    torch.manual_seed(0)
    words = dt.models.WordEmbedding(words=len(collator.words), width=WORDS).requires_grad_(False)
    if family == "tag-hyper":
        return dt.models.TagHyperTreeLSTM(
            words=words, tags=len(collator.tags), hidden_width=HIDDEN, tag_width=TAGS
        )
    kind = CELLS.get(family, dt.cells.ChildSumTreeLSTMCell)
    cell = kind(input_width=WORDS, hidden_width=HIDDEN)
    return dt.models.CellEncoder(cell, width=HIDDEN, inputs=words)


def contestants(family: str, encoder: Any, collator: dt.Collator) -> dict[str, Any]:
    """The tutorial's version first. Each has its own copy of the encoder's weights."""
    makers: dict[str, Callable[[Any, dt.Collator], nn.Module]]
    if family == "tag-hyper":
        makers = {
            "DGL tutorial": baselines.TutorialTagHyper,
            "recursive PyTorch": baselines.RecursiveTagHyper,
        }
        makers |= {
            "prop_nodes": partial(Ours, engine="prop_nodes"),
            "planned": partial(Ours, engine="planned"),
        }
    elif family in CELLS:
        makers = {
            "DGL tutorial": baselines.TutorialAnyCell,
            "planned": partial(Ours, engine="planned"),
            "auto, by hand": partial(baselines.TutorialAnyCell, engine="auto"),
        }
    else:
        makers = {"DGL tutorial": baselines.TutorialChildSum}
        if importlib.util.find_spec("treelstm"):
            makers["pytorch-tree-lstm"] = baselines.PackageChildSum
        for engine in ("planned", "auto"):
            makers[f"{engine}, the tutorial's cell"] = partial(
                baselines.TutorialChildSum, engine=engine
            )
    makers["auto"] = partial(Ours, engine="auto")
    return {name: make(copy.deepcopy(encoder), collator) for name, make in makers.items()}


def operations(family: str, trees: list[dt.Tree]) -> float:
    """Floating-point operations in the equations' matrix products, for one tree on average."""
    words = sum(len(tree.words) for tree in trees) / len(trees)
    if family == "tag-hyper":
        leaf, inner = (
            4 * HIDDEN * (WORDS + HIDDEN) + 2 * TAGS * TAGS,
            15 * TAGS * TAGS + TAGS * HIDDEN + 10 * HIDDEN * HIDDEN,
        )
    else:
        leaf, inner = 3 * HIDDEN * WORDS, 5 * HIDDEN * HIDDEN
    return 2 * (words * leaf + (words - 1) * inner)


def training_step(encoder: nn.Module, device: torch.device) -> Callable[[Any], None]:
    """Forward through a classifier, backward, and Adam."""
    head = nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, CLASSES)).to(
        device
    )
    optimizer = torch.optim.Adam(
        [p for p in (*encoder.parameters(), *head.parameters()) if p.requires_grad],
        fused=FUSED_ADAM,
    )

    def step(prepared: Any) -> None:
        logits = head(encoder(prepared))
        nn.functional.cross_entropy(
            logits, torch.arange(len(logits), device=device) % CLASSES
        ).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step
